"""`aes merge`."""

from typing import Any

import click

from eval_sandbox.cli.running import show_run, showing_options
from eval_sandbox.engine.runs.merge import merge
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit


@click.command("merge")
@click.argument("shards", nargs=-1, required=True)
@showing_options
def command(shards: tuple[str, ...], **flags: Any) -> Exit:
    """Verify the shards of a run, and make one run of them.

    SHARDS are their --out folders, a folder that holds those, or runs in --out.

    \b
    Example:
      aes merge shard-1 shard-2 shard-3
    """
    out = out_folder(flags["out"])
    return show_run(merge(shards, out), out, flags)

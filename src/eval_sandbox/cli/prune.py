"""`aes prune`."""

from pathlib import Path

import click

from eval_sandbox.cli.output import json_option, out_option, print_json, say
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.text import plural
from eval_sandbox.store.prune import prune
from eval_sandbox.store.runs import RunStore


@click.command("prune")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--keep", type=click.IntRange(min=0), metavar="N", help="Keep the newest N runs.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
@out_option
@json_option
def command(
    runs: tuple[str, ...], keep: int | None, dry_run: bool, out: Path | None, as_json: bool
) -> Exit:
    """Delete runs, and the stored files that only they use.

    The ledger records it, so `aes verify` still holds. A run that has not finished is deleted only
    when you name it.

    \b
    Example:
      aes prune --keep 20
    """
    if not runs and keep is None:
        mend = "Name the runs to delete, or keep the newest with --keep N."
        raise InputError("no run is named", mend=mend)
    result = prune(RunStore(out_folder(out)), runs, keep or 0, dry_run=dry_run)
    if as_json:
        print_json(result)
    verb = "Would delete" if dry_run else "Deleted"
    lines = [f"{verb} {name}" for name in result.pruned]
    lines += [f"Kept {name}: {reason}." for name, reason in result.spared.items()]
    total = f"{plural(len(result.pruned), 'run')} and {result.bytes_freed / 1e6:,.1f} MB"
    say("\n".join([*lines, f"{verb} {total}; {len(result.kept):,} kept."]), err=as_json)
    return Exit.PASSED

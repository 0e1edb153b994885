"""`aes verify`."""

from pathlib import Path

import click

from eval_sandbox.cli.output import json_option, out_option, print_json, say
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.record import plain
from eval_sandbox.model.text import plural
from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import verify

MOST_SHOWN = 50


@click.command("verify")
@click.option("--head", metavar="HASH", help="A hash kept elsewhere, which must be in the chain.")
@out_option
@json_option
def command(head: str | None, out: Path | None, as_json: bool) -> Exit:
    """Check that the ledger and the stored evidence are unchanged.

    The chain alone cannot show that someone rewrote all of it. Keep a run's ledger head somewhere
    else, and give it to --head.

    \b
    Example:
      aes verify
    """
    result = verify(RunStore(out_folder(out)), head)
    if as_json:
        print_json({"ok": result.ok, **plain(result)})
    for line in (*map(str, result.problems[:MOST_SHOWN]), *result.notes):
        say(line, err=as_json)
    counted = f"{plural(result.entries, 'ledger line')} and {plural(result.files, 'file')}"
    if result.ok:
        say(f"Verified {counted}. Head: {result.head or 'none yet'}", err=as_json)
        return Exit.PASSED
    say(f"NOT verified: {plural(len(result.problems), 'problem')} in {counted}.", err=as_json)
    return Exit.FAILED

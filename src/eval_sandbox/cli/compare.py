"""`aes compare`"""

import sys
from pathlib import Path

import click

from eval_sandbox.cli.output import json_option, out_option, print_json
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit


@click.command("compare")
@click.argument("before")
@click.argument("after")
@out_option
@json_option
def command(before: str, after: str, out: Path | None, as_json: bool) -> Exit:
    """Find the scenarios that got worse between two runs.

    BEFORE and AFTER are run ids, unique prefixes or `latest`. Exits 1 when a mean score fell by
    more than 0.15, and 3 when a scenario has no graded trial in one of the runs.

    \b
    Example:
      aes compare 20260301-0915 latest
    """
    from eval_sandbox.analysis.compare import compare
    from eval_sandbox.report.commands.compare import show_comparison
    from eval_sandbox.report.screen import Screen
    from eval_sandbox.store.runs import RunStore

    store = RunStore(out_folder(out))
    comparison = compare(*(store.run_result(store.resolve(run)) for run in (before, after)))
    if as_json:
        print_json(comparison)
    else:
        show_comparison(comparison, Screen(sys.stdout))
    return comparison.exit

"""`aes improve`, and what `aes resume` and `aes report` do with an improvement."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

from eval_sandbox.analysis.improve import run
from eval_sandbox.analysis.improve.plan import USUAL_ROUNDS, USUAL_TRIALS, plan_improvement
from eval_sandbox.analysis.improve.records import Improvement
from eval_sandbox.analysis.improve.stage import ImprovementReporter
from eval_sandbox.analysis.improve.stored import load_improvement
from eval_sandbox.cli.output import json_option, out_option, print_json, say, warn
from eval_sandbox.cli.running import playing_options, scenario_options, standalone_option
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.runs.request import read_request
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.text import listing
from eval_sandbox.report.commands.improvement import (
    improvement_json,
    page_file,
    show_forecast,
    show_improvement,
)
from eval_sandbox.report.progress import progress
from eval_sandbox.report.screen import Screen
from eval_sandbox.report.web.improvement_page import write_page
from eval_sandbox.store.runs import RunStore

_EXITS = {"improved": Exit.PASSED, "not-proven": Exit.FAILED, "waiting": Exit.SUSPENDED}


class Reporter(ImprovementReporter):
    def notice(self, text: str) -> None:
        warn(text)

    def step(self, title: str) -> None:
        say(title, err=True)

    def trials(self) -> AbstractContextManager[ProgressReporter]:
        return progress(sys.stderr)


@click.command("improve")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@playing_options
@click.option("--proposer", metavar="PLAYER", help="Who reads the failures and edits the skill.")
@click.option(
    "--target",
    type=click.Choice(["body", "description"]),
    help="What to edit.  [default: body, unless there are only trigger tests]",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    default=USUAL_ROUNDS,
    show_default=True,
    metavar="N",
    help="How many edits to try.",
)
@scenario_options
@standalone_option
@click.option("--apply", is_flag=True, help="Change the skill's files, if the gain is proven.")
@click.option("--dry-run", is_flag=True, help="Show what it may spend and prove; spend nothing.")
@out_option
@json_option
def command(paths: tuple[Path, ...], **flags: Any) -> Exit:
    """Edit a skill, and test on sealed scenarios whether it got better.

    PATHS are scenario files, or folders to search. Those under holdout/ are sealed, or else half
    of all. Unless --trials says otherwise, each gets 5 trials with the original and 5 with the
    final candidate.

    \b
    Example:
      aes improve my-skill --dry-run
      aes improve my-skill --agent claude --proposer claude
      aes improve my-skill --agent claude --proposer claude --target description --apply
    """
    if not (flags["proposer"] or flags["dry_run"]):
        raise InputError("no Proposer is named", mend="Add --proposer claude, or --proposer host.")
    request = read_request(
        paths, flags | {"holdout": True, "trials": flags["trials"] or USUAL_TRIALS}
    )
    store, as_json = RunStore(out_folder(flags["out"])), flags["as_json"]
    planned = plan_improvement(request, store, flags["target"], flags["rounds"], flags["apply"])
    is_the_result = flags["dry_run"] and not as_json
    show_forecast(planned.forecast, Screen(sys.stdout if is_the_result else sys.stderr))
    for warning in planned.forecast.warnings:
        warn(warning)
    if not flags["dry_run"]:
        return show(run.start(planned, store.out, Reporter()), store, as_json)
    if as_json:
        print_json(planned.forecast)
    say("Nothing was run.", err=as_json)
    return Exit.PASSED


def refuse_run_flags(store: RunStore, run_id: str, *files: Path | None) -> None:
    """Refuse to write the files that are made from a run's trials."""
    if any(files):
        mend = f"Name one of its parts instead: {listing(store.parts(run_id))}."
        raise InputError(f"run {run_id} is an improvement, whose report is a page", mend=mend)


def show_stored(store: RunStore, run_id: str, as_json: bool, open_page: bool) -> None:
    result = load_improvement(store, run_id)
    show(result, store, as_json)
    if open_page:
        from eval_sandbox.cli.browser import open_in_browser

        open_in_browser(page_file(result, store).as_uri())


def show(result: Improvement, store: RunStore, as_json: bool) -> Exit:
    """Write the page, print the improvement, and give its exit code."""
    try:
        write_page(result, store)
    except OSError as error:  # a store that is read-only can still be shown
        warn(f"report.html was not written: {error.strerror}")
    if as_json:
        print_json(improvement_json(result, store))
    show_improvement(result, store, Screen(sys.stderr if as_json else sys.stdout))
    is_interrupted = result.stop and result.stop.kind == "interrupted"
    return Exit.INTERRUPTED if is_interrupted else _EXITS[result.verdict]

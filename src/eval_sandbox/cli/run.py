"""`aes run`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from eval_sandbox.cli.output import print_json, say, warn
from eval_sandbox.cli.running import (
    against_option,
    cluster_option,
    executor_at,
    judge_all_option,
    pairwise_option,
    playing_options,
    selecting_options,
    show_run,
    showing_options,
    switch,
)
from eval_sandbox.engine.inputs.selection import NothingChanged
from eval_sandbox.engine.runs.request import MOST_TRIALS, preview, read_request
from eval_sandbox.engine.runs.run import start
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Skipped
from eval_sandbox.model.skipped import skip_count, skip_lines
from eval_sandbox.model.text import plural
from eval_sandbox.report.progress import progress


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", value or "")
    if match and 1 <= int(match[1]) <= int(match[2]):
        return int(match[1]), int(match[2])
    if value is not None:
        raise click.BadParameter("write it as I/N with I from 1 to N, such as 2/3")
    return None


@click.command("run")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@playing_options
@switch("baseline", "Add an arm without the skill, and say whether the skill helps.")
@against_option
@pairwise_option
@switch("until-decided", "Stop comparing once the lift is decided, or at --trials.")
@click.option(
    "--confirm",
    type=click.IntRange(0, MOST_TRIALS),
    metavar="N",
    help="Run a failing scenario N more times, and gate on all of its trials.",
)
@click.option(
    "--min-pass-rate",
    type=click.FloatRange(0, 1),
    metavar="RATE",
    help="The share of trials that must pass, where a scenario sets no lower one.",
)
@switch("strict", "Count `warn` as failing, and exit 3 if a test was skipped.")
@judge_all_option
@selecting_options
@click.option("--holdout", is_flag=True, help="Also run the scenarios under holdout/ folders.")
@click.option(
    "--changed-since",
    metavar="GIT_REF",
    help="Only the scenarios whose inputs have changed since then.",
)
@click.option("--allow-empty", is_flag=True, help="Exit 0 when --changed-since selects nothing.")
@click.option("--reuse", metavar="RUN", help="Reuse that run's trials whose inputs are unchanged.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Run one part; see `aes merge`.")
@cluster_option
@switch("keep", "Keep the workspaces.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its moves; spend nothing.")
@showing_options
def command(paths: tuple[Path, ...], **flags: Any) -> Exit:
    """Put an agent to work on scenarios, and grade the evidence.

    PATHS are scenario files of any supported format, or folders to search.

    \b
    Example:
      aes run scenarios/login-bug --agent reference
      aes run my-skill --agent claude --judge claude --baseline --trials 5
    """
    try:
        request = read_request(paths, flags)
    except NothingChanged as nothing:
        if not flags["allow_empty"]:
            raise
        return _nothing_to_run(nothing, flags)
    if flags["dry_run"]:
        _show_plan(preview(request), request.suite.skipped, flags["as_json"])
        return Exit.NOT_JUDGED if request.options.strict and request.suite.skipped else Exit.PASSED
    out, options = out_folder(flags["out"]), request.options
    with progress(sys.stderr) as reporter, executor_at(flags["cluster"]) as executor:
        if executor.room and not flags["jobs"]:
            options = replace(options, jobs=executor.room)
        run_result = start(
            request.suite,
            options,
            request.config,
            out,
            reporter,
            unselected=request.found,
            executor=executor,
        )
    return show_run(run_result, out, flags)


def _nothing_to_run(nothing: NothingChanged, flags: dict[str, Any]) -> Exit:
    message = f"Nothing was run: {nothing.problems[0].message}."
    say(message, err=True)
    if flags["as_json"]:
        plan: object = {"scenarios": [], "skipped": [], "max_moves": {}}
        run: object = {
            "run_id": None,
            "verdict": None,
            "ledger_head": None,
            "trials": [],
            "moves": [],
            "lift": [],
            "skipped": [],
        }
        print_json(plan if flags["dry_run"] else run)
    return Exit.PASSED


def _show_plan(plan: dict[str, Any], skipped: Sequence[Skipped], as_json: bool) -> None:
    for warning in plan["warnings"]:
        warn(warning)
    if as_json:
        print_json(plan)
        return
    from eval_sandbox.report.screen import Screen

    screen = Screen(sys.stdout)
    listed, moves, total = plan["scenarios"], plan["max_moves"], plan["max_trials"]
    rows = [[row["id"] or "", row["skill"] or "", _nearby(row["source"] or "")] for row in listed]
    screen.table(["Scenario", "Skill", "File"], rows)
    if skipped:
        screen.heading(f"Skipped: {skip_count(skipped)}")
        for line in skip_lines(skipped, _nearby):
            screen.line(line, indent=2)
    needed = ", ".join(f"{role.title()} {count:,}" for role, count in moves.items() if count)
    screen.line(
        f"At most {plural(total, 'trial')}. Moves at most: {needed or 'none'}. Nothing was run."
    )


def _nearby(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}/")

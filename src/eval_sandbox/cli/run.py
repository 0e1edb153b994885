"""`aes run`."""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from eval_sandbox.cli.output import out_folder, print_json, say, warn
from eval_sandbox.cli.running import (
    MOST_TRIALS,
    cluster_option,
    options_from,
    playing_options,
    selecting_options,
    show_run,
    showing_options,
    switch,
    venue_at,
)
from eval_sandbox.engine.plan import most_moves
from eval_sandbox.engine.preflight import agents_of, too_small
from eval_sandbox.engine.run import start
from eval_sandbox.engine.selection import Filters, NothingChanged, select
from eval_sandbox.formats.config import load_config
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.checks import is_compared
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Suite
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
@click.option("--against", metavar="PATH|GIT_REF", help="Add an arm with another version of it.")
@switch("until-decided", "Stop comparing once the answer is in, at --trials at the latest.")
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
    help="For scenarios that set no lower one.",
)
@switch("strict", "Count `warn` as failing.")
@selecting_options
@click.option("--holdout", is_flag=True, help="Also run the scenarios under holdout/ folders.")
@click.option("--changed-since", metavar="GIT_REF", help="Only what a change since then touches.")
@click.option("--allow-empty", is_flag=True, help="Exit 0 when --changed-since selects nothing.")
@click.option("--reuse", metavar="RUN", help="Take over its trials where nothing has changed.")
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
    config = load_config(Path.cwd())
    options = options_from(flags, config)
    found = load_suite(paths, skill=flags["skill"])
    filters = Filters(flags["ids"], flags["tags"], flags["holdout"], flags["changed_since"])
    try:
        suite = select(found, filters)
    except NothingChanged as nothing:
        if not flags["allow_empty"]:
            raise
        return _nothing_to_run(nothing, flags)
    if not flags["agents"] and all(scenario.agents for scenario in suite.scenarios):
        options = replace(options, agents=())  # a config's own providers come before aes.yaml
    rate = flags["min_pass_rate"]
    suite = _with_min_pass_rate(
        suite, config.defaults.get("min_pass_rate") if rate is None else rate
    )
    _refuse_contradictions(options, flags)
    if flags["dry_run"]:
        return _show_plan(suite, options, flags["as_json"])
    out = out_folder(flags["out"])
    with progress(sys.stderr) as listener, venue_at(flags["cluster"]) as venue:
        if venue.room and not flags["jobs"]:
            options = replace(options, jobs=venue.room)
        standing = start(
            suite, options, config, out, listener, unselected=found.scenarios, venue=venue
        )
    return show_run(standing, out, flags)


def _refuse_contradictions(options: Options, flags: dict[str, Any]) -> None:
    if flags["until_decided"] and not (options.baseline or options.against):
        raise InputError("--until-decided has no question to decide", mend="Add --baseline.")
    if options.until_decided and options.shard:
        message = "--until-decided needs every trial in order, and a shard sees only its own"
        raise InputError(message, mend="Drop one of the two flags.")


def _with_min_pass_rate(suite: Suite, rate: float | None) -> Suite:
    if rate is None:
        return suite
    scenarios = (
        replace(s, min_pass_rate=rate) if s.min_pass_rate == 1 else s for s in suite.scenarios
    )
    return replace(suite, scenarios=tuple(scenarios))


def _nothing_to_run(nothing: NothingChanged, flags: dict[str, Any]) -> Exit:
    message = f"Nothing was run: {nothing.problems[0].message}."
    say(message, err=True)
    if flags["as_json"]:
        plan: object = {"scenarios": [], "max_moves": {}}
        run: object = {
            "run_id": None,
            "verdict": None,
            "ledger_head": None,
            "trials": [],
            "moves": [],
            "lift": [],
        }
        print_json(plan if flags["dry_run"] else run)
    return Exit.PASSED


def _show_plan(suite: Suite, options: Options, as_json: bool) -> Exit:
    moves = Counter(dict.fromkeys(("doer", "user", "adversary", "judge"), 0))
    listed, compared, total = [], [], 0
    for scenario in suite.scenarios:
        others = (options.baseline and is_compared(scenario)) + bool(options.against)
        arms = 1 + (others if scenario.skill else 0)
        trials = max(1, len(agents_of(scenario, options))) * (
            arms * options.trials + options.confirm
        )
        moves.update({role: count * trials for role, count in most_moves(scenario).items()})
        total += trials
        compared += [scenario] if arms > 1 else []
        listed.append({"skill": scenario.skill_name, "id": scenario.id, "source": scenario.source})
    listed += [{"skill": None, "id": t.id, "source": t.source} for t in suite.static_tests]
    warnings = [*map(str, suite.warnings), *too_small(compared, options)]
    for warning in warnings:
        warn(warning)
    if as_json:
        plan = {"scenarios": listed, "max_moves": dict(moves), "max_trials": total}
        print_json(plan | {"warnings": warnings})
        return Exit.PASSED
    from eval_sandbox.report.screen import Screen

    screen = Screen(sys.stdout)
    rows = [[row["id"] or "", row["skill"] or "", _nearby(row["source"] or "")] for row in listed]
    screen.table(["Scenario", "Skill", "File"], rows)
    needed = ", ".join(f"{role.title()} {count:,}" for role, count in moves.items() if count)
    screen.line(
        f"At most {plural(total, 'trial')}. Moves at most: {needed or 'none'}. Nothing was run."
    )
    return Exit.PASSED


def _nearby(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}/")

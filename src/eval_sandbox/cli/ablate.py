"""`aes ablate`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from eval_sandbox.analysis import ablate
from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.cli.output import json_option, out_option, print_json, warn
from eval_sandbox.cli.running import playing_options, selecting_options
from eval_sandbox.engine.context.plan import most_moves
from eval_sandbox.engine.runs.preflight import agents_of
from eval_sandbox.engine.runs.request import read_request
from eval_sandbox.engine.runs.run import start
from eval_sandbox.formats.config import out_folder
from eval_sandbox.grading.gate import gate
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, RunResult
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import plural
from eval_sandbox.report.commands.ablation import show_ablations, show_plan
from eval_sandbox.report.notices import next_steps
from eval_sandbox.report.overview import overview
from eval_sandbox.report.progress import progress
from eval_sandbox.report.screen import Screen
from eval_sandbox.store.runs import RunStore

USUAL_TRIALS = 5


@click.command("ablate")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@playing_options
@selecting_options
@click.option("--dry-run", is_flag=True, help="Show the sections and the moves; spend nothing.")
@click.option("--run", metavar="RUN", help="Show a stored ablation, as after `aes resume`.")
@out_option
@json_option
def command(paths: tuple[Path, ...], **flags: Any) -> Exit:
    """Show what each section of a SKILL.md adds, by leaving it out.

    PATHS are scenario files, or folders to search. Unless --trials says otherwise, each arm gets
    5 trials, or more where it takes more to decide.

    \b
    Example:
      aes ablate my-skill --dry-run
      aes ablate my-skill --agent claude --trials 5
    """
    if bool(paths) == bool(flags["run"]):
        raise InputError("give either PATHS to ablate, or --run to show a stored ablation")
    store = RunStore(out_folder(flags["out"]))
    if flags["run"]:
        return _show(store.run_result(store.resolve(flags["run"])), store, flags["as_json"])
    request = read_request(paths, flags)
    suite, config = request.suite, request.config
    scenarios = tuple(s for s in suite.scenarios if s.subject and is_compared(s))
    if not scenarios:
        message = "there is nothing to ablate: no scenario installs a skill and grades its work"
        raise InputError(message, mend="Name the skill with `skill:`, or with --skill.")
    targets = ablate.plan(scenarios)
    options = replace(
        request.options,
        trials=flags["trials"] or max(USUAL_TRIALS, *(target.trials_needed for target in targets)),
        baseline=False,
        against=None,
        until_decided=False,
        confirm=0,
    )
    for target in targets:
        if options.trials < target.trials_needed:
            warn(
                f"With {plural(len(target.sections), 'section')} in `{target.skill.key}`, this is "
                f"too small ever to decide on one. Use --trials {target.trials_needed} or more."
            )
    if flags["dry_run"]:
        return _show_plan(scenarios, targets, options, flags["as_json"])
    suite = replace(suite, scenarios=scenarios, static_tests=())
    with progress(sys.stderr) as reporter, ablate.variants(targets) as variants:
        run_result = start(
            suite, options, config, store.out, reporter, variants, unselected=request.found
        )
    from eval_sandbox.report.web.html import write_report

    write_report(run_result, store)
    return _show(run_result, store, flags["as_json"])


def _show_plan(
    scenarios: Sequence[Scenario], targets: Sequence[ablate.Target], options: Options, as_json: bool
) -> Exit:
    arms = {target.skill: 1 + len(target.sections) for target in targets}
    moves: Counter[str] = Counter(dict.fromkeys(("doer", "user", "adversary", "judge"), 0))
    for scenario in scenarios:
        assert scenario.subject
        trials = max(1, len(agents_of(scenario, options))) * arms[scenario.subject] * options.trials
        moves.update({role: count * trials for role, count in most_moves(scenario).items()})
    if as_json:
        print_json(
            {
                "scenarios": [
                    {"skill": s.skill_name, "id": s.id, "source": s.source} for s in scenarios
                ],
                "skills": [
                    {"skill": target.skill.key, "sections": target.sections} for target in targets
                ],
                "trials": options.trials,
                "max_moves": dict(moves),
            }
        )
    else:
        show_plan(targets, options.trials, moves, Screen(sys.stdout))
    return Exit.PASSED


def _show(run_result: RunResult, store: RunStore, as_json: bool) -> Exit:
    ablations = ablate.ablations(run_result, store.blobs)
    if not ablations:
        message = f"run {run_result.run.id} is not an ablation"
        raise InputError(message, mend="Use `aes report` to see it.")
    view, screen = overview(run_result, False), Screen(sys.stderr if as_json else sys.stdout)
    notices = list(next_steps(view))
    commands = [line for notice in notices for line in notice.commands]
    commands += [view.command("ablate").replace(" ablate ", " ablate --run ", 1)] if notices else []
    if as_json:
        run = {"run_id": run_result.run.id, "ledger_head": run_result.ledger_head}
        state = {"stop": run_result.stop, "moves": run_result.moves, "next": commands}
        print_json(run | state | {"ablations": ablations})
    show_ablations(ablations, screen)
    errors = [t.grade.comparable for t in run_result.trials if t.grade.comparable.score is None]
    if errors:
        screen.line(f"{plural(len(errors), 'trial')} not judged. The first: {errors[0].reason}")
    for notice in notices:
        screen.heading(notice.title)
        screen.line("\n".join(notice.lines), indent=2)
    for line in commands:
        screen.line(line, indent=2, wrap=False)
    screen.line(f"Every trial: {view.command('report')}", wrap=False)
    if run_result.stop and run_result.stop.kind != "outage":
        return gate(run_result).exit
    return Exit.NOT_JUDGED if errors else Exit.PASSED

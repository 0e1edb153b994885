"""Turns a request into the plan of an improvement, and forecasts its cost and what it can show."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from eval_sandbox.analysis.improve.history import History
from eval_sandbox.analysis.improve.loop import TRAINING_TRIALS
from eval_sandbox.analysis.improve.records import Forecast
from eval_sandbox.analysis.improve.sealing import Split, Task, split, tasks_of
from eval_sandbox.checks.scenarios import is_compared, should_trigger
from eval_sandbox.engine.context.plan import most_moves
from eval_sandbox.engine.inputs.files import InputFiles, installed_by
from eval_sandbox.engine.runs.preflight import agents_of
from eval_sandbox.engine.runs.request import Request
from eval_sandbox.formats.plugin import plugin_of
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.improvement import ImprovementPlan, Target
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Scenario, Skill, Subject
from eval_sandbox.model.text import listing, plural
from eval_sandbox.model.tree import FOLDER, Tree
from eval_sandbox.players.builtin import HOST
from eval_sandbox.players.registry import refuse_unknown
from eval_sandbox.stats.design import detectable_gain, level_of
from eval_sandbox.store.runs import RunStore

USUAL_ROUNDS = 3
USUAL_TRIALS = 5
WORTHWHILE_GAIN = 0.3
"""Sealed scenarios are too few when they would often miss a gain of this size."""
_MOST_TO_ADD = 10_000


class Planned(Record, frozen=True):
    request: Request
    """Its suite has the training scenarios, then the sealed ones, with `holdout` set."""
    plan: ImprovementPlan
    forecast: Forecast


def plan_improvement(
    request: Request, store: RunStore, target: Target | None, rounds: int, apply: bool
) -> Planned:
    """Choose and divide the scenarios. Raises `InputError` when they cannot show a gain."""
    skill = _only_skill(request.suite.scenarios)
    target, scenarios = _for_target(request.suite.scenarios, target)
    options, config = _plain_options(request.options, scenarios), request.config
    for name in filter(None, (*options.agents, options.judge, options.user, options.proposer)):
        refuse_unknown(name, config.players | request.suite.players)
    if target == "description":
        beside = _skills_beside(skill)
        scenarios = [_among_neighbours(scenario, beside) for scenario in scenarios]
    files, history = InputFiles(None, request.found), History(store, skill)
    trained_on, sealed_before = history.sides()
    sides = split(tasks_of(scenarios, files.fixture_digest), trained_on, sealed_before)
    use = history.next_use({each for task in sides.sealed for each in task.fingerprints})
    to_add = _scenarios_to_add(sides, options.trials, level_of(use))
    _refuse_one_sided(sides, target, to_add)
    tasks = (*sides.training, *sides.sealed)
    shipped = files.blobs.tree(files.subjects.skill(skill.path))
    plan = ImprovementPlan(
        target,
        rounds,
        apply,
        tuple(task.fingerprints for task in tasks),
        tuple(path for path in _on_disk(skill, shipped) if path not in shipped),
        tuple(p for p in _on_disk(skill, shipped) if os.path.islink(f"{skill.path}/{p}")),
        dict(config.rules),
    )
    ordered = (
        *(task.scenario for task in sides.training),
        *(replace(task.scenario, holdout=True) for task in sides.sealed),
    )
    most_trials, moves = _most_spent(ordered, options.trials, rounds)
    forecast = Forecast(
        skill.key,
        target,
        _ids(sides.training),
        _ids(sides.sealed),
        tuple(sorted({each.name for s in scenarios for each in s.distractor_skills})),
        rounds,
        options.trials,
        most_trials,
        moves,
        options.max_tokens,
        use,
        level_of(use),
        detectable_gain(len(sides.sealed), options.trials, level_of(use)),
        to_add,
        (),
    )
    warnings = tuple(_warnings(forecast, sides, trained_on, options))
    suite = replace(request.suite, scenarios=ordered, static_tests=())
    request = replace(request, suite=suite, options=options)
    return Planned(request, plan, replace(forecast, warnings=warnings))


def _ids(tasks: Sequence[Task]) -> tuple[str, ...]:
    return tuple(task.scenario.id for task in tasks)


def _only_skill(scenarios: Sequence[Scenario]) -> Subject:
    subjects = list(dict.fromkeys(s.subject for s in scenarios if s.subject))
    if len(subjects) > 1:
        message = f"these scenarios test several skills: {listing([s.key for s in subjects])}"
        raise InputError(message, mend="Name the scenarios of one, or select with --id 'SKILL/*'.")
    if not subjects or subjects[0].kind != "skill":
        message = "there is nothing to improve: no scenario has a skill as its subject"
        raise InputError(message, mend="Name it with `skill:` in the scenario, or with --skill.")
    return subjects[0]


def _for_target(
    scenarios: Sequence[Scenario], target: Target | None
) -> tuple[Target, list[Scenario]]:
    graded = [s for s in scenarios if s.subject and not s.ungraded]
    tasks = [s for s in graded if is_compared(s)]
    queries = [s for s in graded if not is_compared(s) and should_trigger(s) is not None]
    if target == "description" or (target is None and queries and not tasks):
        if not queries:
            mend = "Add queries that should load the skill, and near misses that should not."
            raise InputError("--target description needs trigger tests; none is here", mend=mend)
        return "description", queries
    if not tasks:
        mend = "Add some with checks or criteria. Trigger tests serve --target description."
        raise InputError("no scenario here grades the work that the skill does", mend=mend)
    return "body", tasks


def _plain_options(options: Options, scenarios: Sequence[Scenario]) -> Options:
    """Keep the options that make sense here. `aes.yaml` may set others, for `aes run`."""
    agents = {agent for scenario in scenarios for agent in agents_of(scenario, options)}
    if len(agents) > 1:
        message = f"a skill is improved for one agent at a time, not for {listing(sorted(agents))}"
        raise InputError(message, mend="Give --agent once.")
    kept = ("judge", "user", "proposer", "trials", "jobs", "sandbox", "max_tokens", "max_cost")
    return Options(tuple(agents), **{name: getattr(options, name) for name in kept})


def _among_neighbours(scenario: Scenario, beside: Sequence[Skill]) -> Scenario:
    """Make the skills in the folders beside it compete, unless the scenario names its rivals."""
    if scenario.distractor_skills or scenario.standalone:
        return scenario
    taken = {each.name for each in installed_by(scenario)}
    rivals = tuple(each for each in beside if each.name not in taken)
    return replace(scenario, distractor_skills=rivals)


def _skills_beside(skill: Subject) -> list[Skill]:
    folder = Path(skill.path)
    if plugin_of(folder):  # its other skills are installed with it
        return []
    if (folder / ".git").exists() and folder.parent.name != "skills":  # beside other projects
        return []
    beside = (each for each in sorted(folder.parent.iterdir()) if each != folder)
    return list({s.name: s for s in map(read_skill, filter(skill_file, beside))}.values())


def _on_disk(skill: Subject, shipped: Tree) -> Iterator[str]:
    """Yield what lies directly in each of the skill's shipped folders."""
    for folder in ("", *(f"{path}/" for path, entry in shipped.items() if entry == FOLDER)):
        yield from (folder + name for name in sorted(os.listdir(f"{skill.path}/{folder}")))


def _scenarios_to_add(sides: Split, trials: int, level: float) -> int:
    for more in count():
        gain = detectable_gain(len(sides.sealed) + more, trials, level)
        if (gain and gain <= WORTHWHILE_GAIN) or more == _MOST_TO_ADD:
            break
    is_holdout = any(task.scenario.holdout for task in sides.sealed)
    if is_holdout or not more:
        return more
    # Half of all are sealed, rounded up.
    return max(more, 2 * (len(sides.sealed) + more) - 1 - len(sides.sealed) - len(sides.training))


def _refuse_one_sided(sides: Split, target: Target, to_add: int) -> None:
    if not sides.training or not sides.sealed:
        lacking = (
            "to learn from: every one is sealed, to test the edit"
            if sides.sealed
            else "to seal that no Proposer has seen"
        )
        where = "outside `holdout/`" if sides.sealed else "under `holdout/`"
        raise InputError(
            f"there is no scenario {lacking}",
            mend=f"Add at least one {where} that is no variant of another. To prove a gain of "
            f"{WORTHWHILE_GAIN * 100:.0f} points, add {plural(max(to_add, 1), 'scenario')} in all.",
        )
    if target == "description" and all(should_trigger(task.scenario) for task in sides.sealed):
        raise InputError(
            "no sealed query is a near miss, so “always use this skill” would win",
            mend="Add queries that should not load the skill, about as many as those that should.",
        )


def _most_spent(
    scenarios: Sequence[Scenario], trials: int, rounds: int
) -> tuple[int, dict[str, int]]:
    """Count the most trials, and each role's most moves."""
    total, moves = 0, Counter[str](dict.fromkeys(("doer", "user", "adversary", "judge"), 0))
    for scenario in scenarios:
        own = 2 * trials if scenario.holdout else (1 + rounds) * min(trials, TRAINING_TRIALS)
        moves.update({role: number * own for role, number in most_moves(scenario).items()})
        total += own
    return total, {**moves, "proposer": rounds}


def _warnings(
    forecast: Forecast, sides: Split, trained_on: set[str], options: Options
) -> Iterator[str]:
    if forecast.scenarios_to_add:
        size = f"{plural(len(sides.sealed), 'sealed scenario')} × {plural(options.trials, 'trial')}"
        reach = "would often miss" if forecast.smallest_gain else "can prove no gain, not even"
        where = " under `holdout/`" if sides.sealed[0].scenario.holdout else " (half get sealed)"
        yield (
            f"Too few: {size} {reach} a gain of {WORTHWHILE_GAIN * 100:.0f} points. "
            f"Add {plural(forecast.scenarios_to_add, 'scenario')}{where}, or raise --trials."
        )
    if forecast.sealed_use > 1:
        yield (
            f"The sealed scenarios were used {plural(forecast.sealed_use - 1, 'time')} before, so "
            f"a gain needs p ≤ {forecast.level:.2g}. Only new ones start the count again."
        )
    if sides.left_out:
        yield f"Left out, as variants of holdout scenarios: {listing(_ids(sides.left_out))}."
    if seen := [task for task in sides.sealed if not trained_on.isdisjoint(task.fingerprints)]:
        yield (
            f"An earlier Proposer learnt from {listing(_ids(seen))}. If you kept its edit, a gain "
            "there says little."
        )
    if forecast.target == "description" and all(should_trigger(t.scenario) for t in sides.training):
        yield "No training query is a near miss, so the Proposer cannot see where to stay out."
    if options.proposer == HOST:
        yield (
            "Player `host` is the Proposer, and no sandbox holds it. Play it in a fresh context "
            "that gets only its brief: one that has seen a sealed scenario spoils the proof."
        )

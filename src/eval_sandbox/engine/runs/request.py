"""Turns paths, flags and `aes.yaml` into what a run is to play, for the command and the API."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.engine.context.plan import most_moves
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.prepare import ScenarioPreparer
from eval_sandbox.engine.inputs.selection import Filters, select, select_changed
from eval_sandbox.engine.runs.preflight import agents_of, too_small, true_without_work
from eval_sandbox.engine.runs.subject_notices import prompts_that_name_the_subject
from eval_sandbox.formats.config import load_config
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.record import Record, plain, replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Scenario, Suite
from eval_sandbox.model.skipped import skip_lines
from eval_sandbox.players.registry import refuse_unknown

MOST_TRIALS = 100_000
MOST_JOBS = 256


class Request(Record, frozen=True):
    suite: Suite
    options: Options
    config: Config
    found: tuple[Scenario, ...]
    """All scenarios before filtering. The Doer is kept from the answers of every one."""


def read_request(paths: Sequence[Path], flags: Mapping[str, Any]) -> Request:
    """Load and select the tests. A flag that was not given is `None`, empty or absent."""
    config = load_config(Path.cwd())
    options = options_from(flags, config)
    found = load_tests(paths, flags)
    filters = Filters(**{n: flags[n] for n in Filters.__struct_fields__ if flags.get(n)})
    suite = select(found, filters)
    if flags.get("changed_since"):
        suite = select_changed(suite, flags["changed_since"], options, config)
    if not suite.scenarios and not suite.static_tests:
        message = f"no scenario was found in {', '.join(map(str, paths))}"
        nothing = Problem(message, mend="`aes init SKILL` writes a first one.")
        skipped = [Problem(f"Skipped {line}") for line in skip_lines(suite.skipped)]
        error = InputError.of([*suite.warnings, *skipped, nothing])
        error.details["skipped"] = suite.skipped
        raise error
    if not flags.get("agents") and all(scenario.agents for scenario in suite.scenarios):
        options = replace(options, agents=())  # a config's own providers come before aes.yaml
    suite = with_min_pass_rate(suite, options.min_pass_rate)
    _refuse_contradictions(options, flags)
    return Request(suite, options, config, found.scenarios)


def load_tests(paths: Sequence[Path], flags: Mapping[str, Any]) -> Suite:
    """Load the tests, for the subject that the flags name, if they name one."""
    from eval_sandbox.formats.parts.subjects import SUBJECT_KEYS, subject_at
    from eval_sandbox.formats.suite import load_suite  # slow, and `aes resume` reads no file

    given = [f"--{key}" for key in SUBJECT_KEYS if flags.get(key)]
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} name two subjects", mend="Give one of them.")
    subject = None
    for kind in ("plugin", "instructions"):
        subject = subject_at(Path(flags[kind]), kind) if flags.get(kind) else subject
    suite = load_suite(paths, skill=flags.get("skill"), subject=subject)
    if flags.get("standalone"):
        suite = replace(
            suite, scenarios=tuple(replace(s, standalone=True) for s in suite.scenarios)
        )
    return suite


def options_from(flags: Mapping[str, Any], config: Config) -> Options:
    """Lay the flags that were given over the defaults in aes.yaml."""
    defaults = {**config.defaults, "agents": config.defaults.get("agent", ())}
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    values = {
        name: v for name, v in (defaults | given).items() if name in Options.__struct_fields__
    }
    if not math.isfinite(values.get("max_cost", 0) + values.get("min_pass_rate", 0)):
        raise InputError("--max-cost and --min-pass-rate take ordinary numbers")
    values["agents"] = tuple(dict.fromkeys(values["agents"]))
    return Options(**values)


def preview(request: Request) -> dict[str, Any]:
    """Return what `--dry-run` shows."""
    suite, options = request.suite, request.options
    for name in filter(None, (*options.agents, options.judge, options.user)):
        refuse_unknown(name, request.config.players | suite.players)
    moves = Counter(dict.fromkeys(("doer", "user", "adversary", "judge"), 0))
    listed, compared, total = [], [], 0
    for scenario in suite.scenarios:
        others = (options.baseline and is_compared(scenario)) + bool(options.against)
        arms = 1 + (others if scenario.subject else 0)
        trials = max(1, len(agents_of(scenario, options))) * (
            arms * options.trials + options.confirm
        )
        moves.update({role: count * trials for role, count in most_moves(scenario).items()})
        if options.pairwise and is_compared(scenario):  # the Judge sees each pair in both orders
            agents = max(1, len(agents_of(scenario, options)))
            moves["judge"] += 2 * (arms - 1) * agents * options.trials
        total += trials
        compared += [scenario] if arms > 1 else []
        listed.append({"skill": scenario.skill_name, "id": scenario.id, "source": scenario.source})
    listed += [{"skill": None, "id": t.id, "source": t.source} for t in suite.static_tests]
    with_baseline = filter(is_compared, compared) if options.baseline else ()
    preparer, about_versions = ScenarioPreparer(InputFiles(None, request.found)), list[str]()
    with preparer.with_against(suite.scenarios, options.against, about_versions):
        pass
    return {
        "scenarios": listed,
        "skipped": plain(suite.skipped),
        "max_moves": dict(moves),
        "max_trials": total,
        "warnings": [
            *map(str, suite.warnings),
            *about_versions,
            *prompts_that_name_the_subject(with_baseline),
            *too_small(compared, options),
            *true_without_work(suite.scenarios, request.config),
        ],
    }


def _refuse_contradictions(options: Options, flags: Mapping[str, Any]) -> None:
    if flags.get("until_decided") and not (options.baseline or options.against):
        raise InputError("--until-decided has no question to decide", mend="Add --baseline.")
    refuse_unpairable(options)
    if options.pairwise and flags.get("cluster"):
        mend = "Run without it, then use `aes regrade RUN --pairwise`."
        raise InputError("--pairwise is not judged on a cluster", mend=mend)
    if options.until_decided and options.shard:
        message = "--until-decided needs every trial in order, and a shard sees only its own"
        raise InputError(message, mend="Drop one of the two flags.")


def refuse_unpairable(options: Options) -> None:
    if options.pairwise and not (options.baseline or options.against):
        raise InputError("--pairwise needs a second arm", mend="Run with --baseline or --against.")
    if options.pairwise and not options.judge:
        raise InputError("--pairwise needs a Judge", mend="Add --judge claude, or --judge host.")


def with_min_pass_rate(suite: Suite, rate: float | None) -> Suite:
    if rate is None:
        return suite
    scenarios = (
        replace(s, min_pass_rate=rate) if s.min_pass_rate == 1 else s for s in suite.scenarios
    )
    return replace(suite, scenarios=tuple(scenarios))

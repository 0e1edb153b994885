"""Starts a run, or resumes one."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eval_sandbox import __version__
from eval_sandbox.engine.context.control import RunControl
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.moved import at_present_place
from eval_sandbox.engine.inputs.prepare import STATIC, ScenarioPreparer, Variants
from eval_sandbox.engine.inputs.trial_inputs import with_inputs
from eval_sandbox.engine.inputs.used_files import UsedFiles
from eval_sandbox.engine.runs import preflight
from eval_sandbox.engine.runs.drive import drive, seal_stragglers
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.subject_notices import subject_notices
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import PlayerInfo
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, Run, RunResult, Trial
from eval_sandbox.model.scenario import PlayerSpec, Scenario, Suite
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import HOST
from eval_sandbox.sandbox.backends import UNCONFINED
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.sandbox.secrets import concealed, revealed
from eval_sandbox.store.files import locked
from eval_sandbox.store.ledger import now
from eval_sandbox.store.runs import RunStore, State
from eval_sandbox.store.verify import require_intact


def start(
    suite: Suite,
    options: Options,
    config: Config,
    out: Path,
    reporter: ProgressReporter | None = None,
    variants: Variants | None = None,
    players: Mapping[str, Player] | None = None,
    unselected: Sequence[Scenario] = (),
    executor: Executor | None = None,
) -> RunResult:
    """Store a new run and play it. Bad input raises `InputError` before anything is spent.

    `players` stand in for those of the same name. The answers of `unselected` scenarios are kept
    from the Doer too.
    """
    reporter, executor = reporter or ProgressReporter(), executor or Executor()
    context, reader = prepare(
        suite, options, config, out, reporter, executor, variants, players, unselected
    )
    with created(context.store, context.run):
        control, reused = RunControl.from_options(options), _reused(context.store, context.run)
        return drive(context, control, executor, reused, reader=reader)


def prepare(
    suite: Suite,
    options: Options,
    config: Config,
    out: Path,
    reporter: ProgressReporter,
    executor: Executor,
    variants: Variants | None = None,
    players: Mapping[str, Player] | None = None,
    unselected: Sequence[Scenario] = (),
) -> tuple[RunContext, FolderReader]:
    """Check a new run and store its inputs. Return it, yet to be stored, and their reader."""
    scenarios = suite.scenarios
    if not scenarios and not suite.static_tests:
        raise InputError("there is no scenario to run")
    if (options.baseline or options.against) and not any(s.subject for s in scenarios):
        message = "there is nothing to compare: no scenario installs a skill"
        raise InputError(message, mend="Name it with `skill:` in the scenario, or with --skill.")
    specs, directory = config.players | suite.players, Path.cwd()
    names = _names(scenarios, options)
    preflight.refuse_secret_names(names)
    given = {name: player for name, player in (players or {}).items() if name in names}
    cast = given | executor.cast([n for n in names if n not in given], specs, directory, scenarios)
    described = describe(cast, specs, directory)
    preflight.refuse_unplayable(scenarios, options, described)
    preflight.refuse_without_network(described)
    preflight.refuse_unknown_cost(options.max_cost, described, config.prices)
    level, warnings = executor.sandbox_level(options.sandbox if scenarios else UNCONFINED)
    store = RunStore(out.resolve())
    store.create()
    store.ledger.recover()
    preparer = ScenarioPreparer(InputFiles(store, [*scenarios, *unselected]))
    with preparer.with_against(scenarios, options.against, warnings) as against:
        arms = {**(variants or {}), **against}
        cases = [
            preparer.case(s, preflight.agents_of(s, options), options.baseline, arms)
            for s in scenarios
        ]
    cases += map(preparer.static_case, suite.static_tests)
    warnings[:0] = preflight.open_networks(scenarios, options, described, level)
    warnings += [
        *map(str, suite.warnings),
        *preflight.warnings(cases, options, described, store.blobs),
        *subject_notices(cases, cast, preparer.files),
    ]
    if not all(player.abilities.builtin for player in described.values()):
        warnings += preflight.true_without_work(scenarios, config)
    run = Run(
        store.new_id(),
        now(),
        __version__,
        replace(options, reuse=options.reuse and store.resolve(options.reuse)),
        tuple(cases),
        described
        | ({STATIC: PlayerInfo(STATIC, version=__version__)} if suite.static_tests else {}),
        level,
        directory=str(directory),
        player_specs={name: concealed(specs[name]) for name in names if name in specs},
        prices=config.prices,
        out=str(store.out),
        warnings=tuple(dict.fromkeys(warnings)),
        skipped=suite.skipped,
    )
    if run.options.reuse:
        require_intact(store, run.options.reuse)
    for warning in run.warnings:
        reporter.notice(warning)
    return RunContext(run, store, cast, reporter), preparer.files.reader


def resume(
    out: Path,
    reference: str,
    reporter: ProgressReporter | None = None,
    answer: tuple[str, str] | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> RunResult:
    """Resume a stored run.

    `answer` is a pending move's id and the host's reply. A new cap replaces the run's.
    """
    reporter, executor, store = (
        reporter or ProgressReporter(),
        executor or Executor(),
        RunStore(out.resolve()),
    )
    run_id = store.resolve(reference)
    waiting = f"Waiting for another aes that is working on run {run_id}."
    with locked(store.folder(run_id) / "lock", lambda: reporter.notice(waiting)):
        run, trials = at_present_place(store.run(run_id), store.out), store.trials(run_id)
        require_intact(store, run_id, inputs=False)
        seal_stragglers(store, run, trials)
        run_result = store.run_result(run_id)
        if run_result.stop is None and answer is None:
            return run_result
        before = store.state(run_id) or State(run_result.stop)
        context = recast(run, store, reporter, executor, max_cost)
        limits = replace(
            run.options,
            max_tokens=max_tokens or before.max_tokens or run.options.max_tokens,
            max_cost=max_cost or before.max_cost or run.options.max_cost,
            jobs=jobs or run.options.jobs,
        )
        control = RunControl.from_options(limits)
        control.answers.update([answer] if answer else [])
        return drive(context, control, executor, [*trials, *_reused(store, context.run)], before)


def recast(
    run: Run,
    store: RunStore,
    reporter: ProgressReporter,
    executor: Executor,
    max_cost: float | None,
) -> RunContext:
    """Make a stored run's players again. Raises `InputError` if they cannot continue it."""
    scenarios = [case.scenario for case in run.cases]
    names = _names(scenarios, run.options)
    if run.regrade_of:
        names = [run.options.judge] if run.options.judge in names and run.options.judge else []
    specs = {name: revealed(spec) for name, spec in run.player_specs.items()}
    cast = executor.cast(names, specs, Path(run.directory), scenarios)
    run = _with_present_players(run, describe(cast, specs, Path(run.directory)), reporter)
    preflight.refuse_without_network({name: run.players[name] for name in cast})
    preflight.refuse_unknown_cost(max_cost, {n: run.players[n] for n in cast}, run.prices)
    executor.sandbox_level(run.sandbox)
    return RunContext(run, store, cast, reporter)


@contextlib.contextmanager
def created(store: RunStore, run: Run) -> Iterator[None]:
    """Store a new run, and keep other processes from resuming it meanwhile."""
    (store.folder(run.id) / "trials").mkdir(parents=True, exist_ok=True)
    with locked(store.folder(run.id) / "lock"):
        store.add_run(run)
        yield


def describe(
    cast: Mapping[str, Player], specs: Mapping[str, PlayerSpec], directory: Path
) -> dict[str, PlayerInfo]:
    """Describe each player, with its inputs. Raises `InputError` if one cannot play."""
    used = UsedFiles()
    return {n: with_inputs(each.describe(), specs, directory, used) for n, each in cast.items()}


def _names(scenarios: Sequence[Scenario], options: Options) -> list[str]:
    played = [scenario for scenario in scenarios if scenario.steps]
    agents = [agent for scenario in played for agent in preflight.agents_of(scenario, options)]
    return list(dict.fromkeys([*agents, *preflight.supporting_players(played, options)]))


def _with_present_players(
    run: Run, present: dict[str, PlayerInfo], reporter: ProgressReporter
) -> Run:
    """Update the run's players. A new version may continue it, and the evidence names that."""
    for name, player in present.items():
        was = run.players[name]
        if was.model != player.model:
            message = f"`{name}` would now use the model {player.model}, not {was.model} as before"
            raise InputError(message, mend="Put that setting back, or start a new run.")
        if was.version != player.version:
            reporter.notice(f"`{name}` is now {player.version}; the run began with {was.version}.")
        elif changed := [
            what for what, old in was.inputs.items() if player.inputs.get(what) != old
        ]:
            reporter.notice(f"The {changed[0]} of `{name}` have changed since the run began.")
    return replace(run, players=run.players | present)


def _reused(store: RunStore, run: Run) -> list[Trial]:
    if run.options.reuse is None:
        return []
    from eval_sandbox.engine.runs.reuse import take_over

    source, judge = store.run(run.options.reuse), run.options.judge or ""
    if run.options.pairwise and judge != HOST and source.players.get(judge) == run.players[judge]:
        from eval_sandbox.engine.runs.pairs import seed_pairs

        seed_pairs(store, source, run)
    return take_over(store, run, run.options.reuse)

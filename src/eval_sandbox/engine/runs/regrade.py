"""Grades a stored run's trials again, as a new run. The Doer is never started."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox import __version__
from eval_sandbox.engine.context.control import RunControl
from eval_sandbox.engine.context.plan import Plan, most_moves
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.moved import at_present_place
from eval_sandbox.engine.inputs.prepare import ScenarioPreparer
from eval_sandbox.engine.inputs.regraded import with_present_grading
from eval_sandbox.engine.runs import preflight
from eval_sandbox.engine.runs.drive import drive
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.pairs import seed_pairs
from eval_sandbox.engine.runs.request import refuse_unpairable, with_min_pass_rate
from eval_sandbox.engine.runs.run import created, describe
from eval_sandbox.engine.trials.seeding import seed_journal
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.run import Run, RunResult
from eval_sandbox.model.scenario import Scenario, Subject, Suite
from eval_sandbox.sandbox.secrets import concealed, revealed
from eval_sandbox.store.ledger import now
from eval_sandbox.store.reviews import carry_reviews
from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import require_intact


def regrade(
    out: Path,
    reference: str,
    config: Config,
    paths: Sequence[Path] = (),
    judge: str | None = None,
    strict: bool | None = None,
    reporter: ProgressReporter | None = None,
    judge_all: bool | None = None,
    pairwise: bool | None = None,
) -> RunResult:
    """Grade a run again, with its scenarios as they are in `paths`, or where they were.

    A Judge that is named scores everything anew; otherwise valid replies to the same brief stand.
    """
    reporter, store = reporter or ProgressReporter(), RunStore(out.resolve())
    source_id = store.resolve(reference)
    require_intact(store, source_id)
    source = store.run_result(source_id)
    old = at_present_place(source.run, store.out)
    if not source.trials:
        raise InputError(f"run {source_id} has no finished trial", mend="Use `aes resume` first.")
    edited, warnings = _edited_scenarios(old, paths)
    preparer = ScenarioPreparer(
        InputFiles(store, [*edited.values(), *(case.scenario for case in old.cases)])
    )
    cases = [
        with_present_grading(case, edited[n], preparer, warnings) if n in edited else case
        for n, case in enumerate(old.cases)
    ]
    scenarios = [case.scenario for case in cases if case.static is None]
    options = replace(
        old.options,
        judge=judge or old.options.judge or config.defaults.get("judge"),
        strict=old.options.strict if strict is None else strict,
        judge_all=old.options.judge_all if judge_all is None else judge_all,
        pairwise=old.options.pairwise if pairwise is None else pairwise,
        draft=None,
        keep=False,
        reuse=None,
        max_tokens=None,
        max_cost=None,
    )
    refuse_unpairable(options)
    judged = options.pairwise or any(most_moves(scenario)["judge"] for scenario in scenarios)
    preflight.refuse_secret_names([options.judge or ""])
    specs = {name: revealed(spec) for name, spec in old.player_specs.items()} | config.players
    directory = Path.cwd() if judge else Path(old.directory)
    cast = Executor().cast([options.judge] if judged and options.judge else [], specs, directory)
    try:
        players = old.players | describe(cast, specs, directory)
    except InputError as error:
        if judge or options.judge not in old.players:
            raise
        players = old.players
        warnings.append(f"Only the Judge's stored replies can be used: {error}")
    was, present = (known.get(options.judge or "") for known in (old.players, players))
    if judge is None and was and present and was.inputs and was.inputs != present.inputs:
        warnings.append("The Judge has changed. Its stored scores stand, unless you name --judge.")
        # The scores are of two Judges, so no run may reuse them.
        mixed = present.inputs | {"earlier scores": digest_of(was.inputs)}
        players[present.name] = replace(present, inputs=mixed)
    preflight.refuse_unplayable(scenarios, options, players)
    preflight.sandbox_level(old.sandbox)
    if source.unplayed:
        warnings.append(f"Run {source_id} is unfinished: only its finished trials are regraded.")
    run = replace(
        old,
        id=store.new_id(),
        created=now(),
        aes_version=__version__,
        options=options,
        cases=tuple(cases),
        players=players,
        directory=str(directory),
        player_specs={name: concealed(spec) for name, spec in specs.items() if name in players},
        warnings=tuple(warnings),
        regrade_of=source_id,
        merged_from=(),
        out=str(store.out),
        never_played=source.unplayed
        or int(source.stop is not None and source.stop.kind != "outage"),
        trial_keys=tuple(trial.trial_key for trial in source.trials),
    )
    plan = Plan(run)
    for trial in source.trials:
        seed_journal(store, source_id, trial, run.id, plan.trial_id(trial.trial_key), judge is None)
    if judge is None:
        seed_pairs(store, old, run)
    for warning in warnings:
        reporter.notice(warning)
    with created(store, run):
        new_ids = {trial.id: plan.trial_id(trial.trial_key) for trial in source.trials}
        carry_reviews(store, source_id, run.id, new_ids)
        context = RunContext(run, store, cast, reporter)
        return drive(context, RunControl.from_options(options), Executor())


def from_their_files(scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
    """Load each file again. A suite or config that led to a test is loaded in the test's place."""
    subjects: dict[str, list[Subject | None]] = {}
    for scenario in scenarios:
        file = (*scenario.other_sources, scenario.source)[0]
        subjects.setdefault(file, []).append(scenario.subject)
    for file, (first, *others) in sorted(subjects.items()):
        # A flag may have named the subject. One that is gone is not needed.
        is_named = first and all(each == first for each in others) and Path(first.path).exists()
        named = first if is_named else None
        skill = Path(named.path) if named and named.kind == "skill" else None
        if Path(file).exists():
            subject = None if skill else named
            yield from load_suite(
                [Path(file)], skill=skill, subject=subject, lenient=True
            ).scenarios


def _keys(scenario: Scenario) -> list[tuple[str | None, str]]:
    """Return the keys by which a scenario is found again, the most reliable first."""
    owners = [scenario.subject.path] if scenario.subject else []
    return [(owner, scenario.id) for owner in (*owners, scenario.skill_name, scenario.source)]


def _edited_scenarios(run: Run, paths: Sequence[Path]) -> tuple[dict[int, Scenario], list[str]]:
    """Load the scenarios again, by the index of their case, and warn of missing ones."""
    played = {n: case.scenario for n, case in enumerate(run.cases) if case.static is None}
    found = list(load_suite(paths).scenarios if paths else from_their_files(played.values()))
    found = list(with_min_pass_rate(Suite(tuple(found)), run.options.min_pass_rate).scenarios)
    by_key = {key: scenario for scenario in found for key in _keys(scenario)}
    edited = {
        n: by_key[key] for n, s in played.items() for key in reversed(_keys(s)) if key in by_key
    }
    if paths and not edited:
        raise InputError(f"none of these scenarios is in run {run.id}", mend="Keep their ids.")
    return edited, [
        f"`{scenario.id}` was not found again, so its stored checks and criteria are used."
        for index, scenario in played.items()
        if index not in edited and not scenario.ungraded  # `aes try` has no file to find
    ]

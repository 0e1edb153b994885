"""Starts an improvement, resumes one, and stores how it ends."""

from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.analysis.improve import patch
from eval_sandbox.analysis.improve.loop import Loop
from eval_sandbox.analysis.improve.plan import Planned
from eval_sandbox.analysis.improve.records import Improvement
from eval_sandbox.analysis.improve.stage import (
    EngineStage,
    ImprovementReporter,
    history_of,
    marks_of,
)
from eval_sandbox.analysis.improve.stored import PATCH, RESULT, load_improvement
from eval_sandbox.analysis.improve.versions import SkillText
from eval_sandbox.engine.context.control import RunControl, Suspended
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.inputs.moved import at_present_place
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.run import created, prepare, recast
from eval_sandbox.engine.trials.host_moves import refuse_unless_pending
from eval_sandbox.model.record import digest, dumps, replace
from eval_sandbox.model.text import listing
from eval_sandbox.store.files import locked, write_whole
from eval_sandbox.store.runs import PROPOSER, UNFINISHED, RunStore, State
from eval_sandbox.store.verify import require_intact


def start(planned: Planned, out: Path, reporter: ImprovementReporter) -> Improvement:
    """Store a new improvement and take it as far as it can go."""
    request, executor = planned.request, Executor()
    prepared, _ = prepare(
        request.suite,
        request.options,
        request.config,
        out,
        reporter,
        executor,
        unselected=request.found,
    )
    store, warnings = prepared.store, (*planned.forecast.warnings, *prepared.run.warnings)
    run = replace(prepared.run, improvement=planned.plan, warnings=warnings)
    SkillText(run.cases[0], store.blobs)  # refuses a skill that cannot be edited
    context = RunContext(run, store, prepared.players, reporter)
    (store.folder(run.id) / PROPOSER).mkdir(parents=True)
    with created(store, run):
        return _advance(context, RunControl.from_options(run.options), executor, reporter)


def resume(
    store: RunStore,
    run_id: str,
    reporter: ImprovementReporter,
    answers: Sequence[tuple[str, str]] = (),
    max_tokens: int | None = None,
    max_cost: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Improvement:
    """Go on with a stored improvement. `answers` are the host's replies, by their moves' ids."""
    executor = executor or Executor()
    waiting = f"Waiting for another aes that is working on run {run_id}."
    with locked(store.folder(run_id) / "lock", lambda: reporter.notice(waiting)):
        require_intact(store, run_id, inputs=False)
        before = store.state(run_id) or State(UNFINISHED)
        refuse_unless_pending(run_id, [move for move, _ in answers], [m.id for m in before.moves])
        if store.is_closed(run_id):
            store.save_state(run_id, State())
            return load_improvement(store, run_id)
        run = at_present_place(store.run(run_id), store.out)
        context = recast(run, store, reporter, executor, max_cost)
        limits = replace(
            run.options,
            max_tokens=max_tokens or before.max_tokens or run.options.max_tokens,
            max_cost=max_cost or before.max_cost or run.options.max_cost,
            jobs=jobs or run.options.jobs,
        )
        for given in [[answer] for answer in answers] or [[]]:
            control = RunControl.from_options(limits)
            control.answers.update(given)
            result = _advance(context, control, executor, reporter)
            if result.stop is None or result.stop.kind == "interrupted":
                break
        return result


def _advance(
    context: RunContext, control: RunControl, executor: Executor, reporter: ImprovementReporter
) -> Improvement:
    """Run the loop until it ends or is suspended. The caller holds the run's lock."""
    run, store, limit = context.run, context.store, control.spend_limit
    folder, state = (
        store.folder(run.id),
        State(max_tokens=limit.max_tokens, max_cost=limit.max_cost),
    )
    if not control.answers:  # a reply may be refused, and its move must then still wait
        store.save_state(run.id, replace(state, stop=UNFINISHED))
    if store.head(run.id) is None:
        sides = marks_of(run, sealed=False), marks_of(run, sealed=True)
        history_of(context).add_split(run.id, *sides)
    stage = EngineStage(context, control, executor, reporter)
    loop = Loop(run, store.blobs, stage)
    if not (folder / RESULT).exists():
        write_whole(folder / RESULT, dumps(loop.result).encode())
    try:
        result = loop.run()
    except Suspended as suspended:
        write_whole(folder / RESULT, dumps(loop.result).encode())
        store.save_state(run.id, replace(state, stop=suspended.stop, moves=stage.waiting))
        return load_improvement(store, run.id)
    result = _deliver(context, loop) if result.verdict == "improved" else result
    result = replace(result, notes=(*result.notes, *filter(None, [limit.overshoot()])))
    write_whole(folder / RESULT, dumps(result).encode(), durable=True)
    names = (RESULT, PATCH) if result.verdict == "improved" else (RESULT,)
    files = {f"runs/{run.id}/{name}": digest((folder / name).read_bytes()) for name in names}
    files |= store.run_digest(run.id) | store.digests(folder / PROPOSER)
    entry = {"kind": "run", "verdict": result.verdict, "trials": result.doer_trials}
    store.seal(run.id, [{**entry, "files": files, "parts": store.parts(run.id)}])
    store.save_state(run.id, state)
    return result


def _deliver(context: RunContext, loop: Loop) -> Improvement:
    """Write the patch, and with `--apply` the user's files."""
    run = context.run
    data, start_folder = patch.patch_of(loop.skill, loop.final, run.directory)
    write_whole(context.store.folder(run.id) / PATCH, data, durable=True)
    result = replace(loop.result, patch_from=start_folder)
    if not (run.improvement and run.improvement.apply):
        return result
    try:
        changed = patch.apply(loop.skill, loop.final)
    except OSError as error:
        return replace(result, notes=(f"Not applied in full: {error.filename}: {error.strerror}.",))
    if changed:
        note = f"Not applied: {listing(changed)} changed after the improvement began."
        return replace(result, notes=(note,))
    return replace(result, applied=True)

"""Plays a stored run until it ends or must wait. Both starting and resuming call this."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from functools import partial

from eval_sandbox.engine.context.control import RunControl
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory, remove_leftovers
from eval_sandbox.engine.context.spending import SpendLimit
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.schedule import Schedule
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.results import entry_for
from eval_sandbox.engine.trials.seeding import seed_journal
from eval_sandbox.grading.gate import gate
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Run, RunResult, Trial, TrialKey
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.store.runs import UNFINISHED, RunStore, State

logger = logging.getLogger(__name__)


def drive(
    context: RunContext,
    control: RunControl,
    executor: Executor,
    finished: Sequence[Trial] = (),
    before: State | None = None,
    reader: FolderReader | None = None,
) -> RunResult:
    """Play what is left of a run, whose lock the caller holds.

    `before` is where an earlier process left the run. `reader` has just read its inputs.
    """
    run, store, spend_limit = context.run, context.store, control.spend_limit
    latest = list({trial.trial_key: trial for trial in finished}.values())
    # Only errors: a trial that failed before the outage has had its chance.
    replay = [t for t in latest if t.stopped_run and t.grade.outcome.verdict == "error"]
    sandboxes = SandboxFactory(run, store, reader)
    play_trial = partial(executor.play, context, control, sandboxes)
    schedule = Schedule(context, control, latest, play_trial, [trial.trial_key for trial in replay])
    trial_keys = list(context.plan.trial_keys() if run.trial_keys is None else run.trial_keys)
    first = _answered_trial(context, list(control.answers), schedule, trial_keys)
    count_spending(store, run, spend_limit, finished)
    for trial in replay:
        if trial.grade.outcome.cause == "judge":  # the Doer's turns are kept
            attempt = schedule.trial_id(trial.trial_key)
            seed_journal(store, run.id, trial, run.id, attempt, keep_scores=True)
    caps = {"max_tokens": spend_limit.max_tokens, "max_cost": spend_limit.max_cost}
    if not control.answers:
        store.save_state(run.id, replace(State(UNFINISHED), **caps))
    logger.info(
        "run %s starts, with %d of %d trials finished", run.id, len(latest), len(trial_keys)
    )
    try:
        with interruptible():
            state = schedule.play(trial_keys, first)
            if run.options.pairwise and state.stop is None:
                from eval_sandbox.engine.runs.pairs import PairJudging

                stop, moves = PairJudging(context, control, sandboxes).judge(schedule.trials)
                state = replace(state, stop=stop, moves=moves)
    finally:
        sandboxes.close()
    notes = [
        f"A torn last line of the ledger was set aside in {p}." for p in store.ledger.set_aside
    ]
    if state.stop is None and (overshoot := spend_limit.overshoot()):
        notes.append(overshoot)
    elif state.stop and state.stop.kind == "cap":  # moves that were under way have added to it
        state = replace(state, stop=spend_limit.exhausted() or state.stop)
    state = replace(state, notes=(*notes, *state.notes), **caps)
    run_result = store.load_result(run, schedule.trials.values(), state)
    if state.stop is None or state.stop.kind == "outage":
        close(store, run_result, resumed=before is not None)
    if state.stop is None and before and not run.options.keep:
        remove_leftovers(run)
    store.save_state(run.id, state)
    logger.info("run %s stops: %s", run.id, state.stop.message if state.stop else "finished")
    return replace(run_result, ledger_head=store.head(run.id))


def close(store: RunStore, run_result: RunResult, resumed: bool = False) -> None:
    """Write the run's own ledger entry, unless a process wrote it and was then killed."""
    run = run_result.run
    entry = {
        "kind": "regrade" if run.regrade_of else "run",
        "regrade_of": run.regrade_of,
        "verdict": gate(run_result).verdict,
        "trials": len(run_result.trials),
        "unplayed": run_result.unplayed,
        "files": store.run_digest(run.id),
    }
    written = store.ledger.entries_of(run.id) if resumed else []
    if written and all(written[-1].get(key) == value for key, value in entry.items()):
        store.save_head(run.id, written[-1]["entry_hash"])
    else:
        store.seal(run.id, [entry])


def seal_stragglers(store: RunStore, run: Run, trials: Sequence[Trial]) -> None:
    """Add to the ledger the trials that a process finished just before it was killed."""
    sealed = {entry.get("trial") for entry in store.ledger.entries_of(run.id)}
    if entries := [entry_for(store, run, trial) for trial in trials if trial.id not in sealed]:
        store.seal(run.id, entries)


def _answered_trial(
    context: RunContext, answered: Sequence[str], schedule: Schedule, trial_keys: Sequence[TrialKey]
) -> TrialKey | None:
    """Find the trial whose pending move the host has answered, if the move is a trial's."""
    if not answered:
        return None
    (waiting,) = host_moves.pending_trials(context.store, context.run.id, answered)
    every = ((n, agent) for n, case in enumerate(context.run.cases) for agent in case.agents)
    candidates = (*trial_keys, *context.plan.confirmations(every))
    return next((key for key in candidates if schedule.trial_id(key) == waiting), None)


def count_spending(
    store: RunStore, run: Run, spend_limit: SpendLimit, finished: Sequence[Trial]
) -> None:
    """Charge the limit with all that earlier processes spent on the run."""
    if spend_limit.max_tokens is None and spend_limit.max_cost is None:
        return
    own = [store.trial_folder(run.id, t.id) for t in finished if t.reused_from is None]
    for folder in (*own, *store.unfinished(run.id), *store.pair_folders(run.id)):
        for spend in TrialJournal(folder).spends.all():
            spend_limit.pay(spend.usage)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C or a closed terminal end the children and leave the run ready to resume."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = [signal.signal(number, lambda *_: process.interrupt.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler or signal.SIG_DFL)
        process.interrupt.clear()

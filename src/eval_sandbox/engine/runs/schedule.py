"""Plays a run's unfinished trials side by side, and enters each result in the ledger."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from eval_sandbox.engine.context.control import RunControl, Suspended
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.runs.sequential import EarlyStop
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.results import Result
from eval_sandbox.grading.gate import tally
from eval_sandbox.model.run import PendingMove, Stop, Trial, TrialKey
from eval_sandbox.model.text import plural
from eval_sandbox.sandbox import process
from eval_sandbox.store.ledger import Entry
from eval_sandbox.store.runs import State, plan_order

MOST_WAITING = 16
"""Trials that may wait for the host at once; each may hold a workspace."""

_SEAL_SECONDS = 0.1

INTERRUPTED = Stop("interrupted", "Interrupted. Finished trials are kept.")

_Ended = tuple[TrialKey, Result | BaseException]


class Schedule:
    def __init__(
        self,
        context: RunContext,
        control: RunControl,
        finished: Sequence[Trial],
        play_trial: Callable[[TrialKey, str], Result],
        replay: Sequence[TrialKey] = (),
    ) -> None:
        """The trials in `replay` are played again although they have finished."""
        self._context, self._control, self._play_trial = context, control, play_trial
        self.run = context.run
        self.trials = {trial.trial_key: trial for trial in finished}
        self._attempts = {
            trial_key: plan_order(self.trials.pop(trial_key))[1] + 1 for trial_key in replay
        }
        self.waiting: dict[TrialKey, PendingMove] = {}
        self._early_stop = EarlyStop(self.run, self.trials)
        self._planned = self._skipped = self._running = self._outages_in_a_row = 0
        self._todo: queue.SimpleQueue[TrialKey | None] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[_Ended] = queue.SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._unsealed: list[Result] = []
        self._sealed_at = 0.0
        self._failure: BaseException | None = None

    def trial_id(self, trial_key: TrialKey) -> str:
        return self._context.plan.trial_id(trial_key, self._attempts.get(trial_key, 1))

    def play(self, trial_keys: Sequence[TrialKey], first: TrialKey | None = None) -> State:
        """Play the trials. `first` goes alone, so that a refused reply changes nothing else."""
        try:
            self._announce(trial_keys)
            if first:
                self._early_stop.began(first)
                self._drain(deque([first]))
            self._play_all(trial_keys)
            if self.run.options.confirm and len(trial_keys) <= len(self.trials) + self._skipped:
                confirmations = self._confirmations()
                if confirmations:
                    self._announce(confirmations)
                    self._play_all(confirmations)
        finally:
            for _ in self._workers:
                self._todo.put(None)
        unplayed = self._planned - self._skipped - len(self.trials)
        stop = (self._control.halt or host_moves.WAITING) if unplayed > 0 else None
        if self._control.halt and self._control.halt.kind == "outage":
            stop = self._control.halt
        notes = []
        if self._skipped:
            notes.append(f"The answer was in early, which saved {plural(self._skipped, 'trial')}.")
        moves = tuple(
            self.waiting[trial_key]
            for trial_key in sorted(self.waiting, key=self._context.plan.place)
        )
        return State(stop, moves, max(0, unplayed) + self.run.never_played, tuple(notes))

    def _confirmations(self) -> list[TrialKey]:
        if self.run.regrade_of:
            return []
        first = [t for t in self.trials.values() if t.trial_key.number <= self.run.options.trials]
        return self._context.plan.confirmations(
            (row.case, row.agent)
            for row in tally(self.run, first)
            if row.verdict == "fail" and not self.run.cases[row.case].scenario.known_failure
        )

    def _announce(self, trial_keys: Sequence[TrialKey]) -> None:
        self._planned += len(trial_keys)
        self._context.reporter.planned(self.run, self._planned - self._skipped, len(self.trials))

    def _play_all(self, trial_keys: Sequence[TrialKey]) -> None:
        begun = {folder.name for folder in self._context.store.unfinished(self.run.id)}
        for trial_key in trial_keys if begun else ():
            if trial_key not in self.trials and (name := self.trial_id(trial_key)) in begun:
                self._early_stop.began(trial_key)
                journal = TrialJournal(self._context.store.trial_folder(self.run.id, name))
                if move := journal.pending_move():
                    self.waiting[trial_key] = move
        self._drain(deque(s for s in trial_keys if s not in self.trials and s not in self.waiting))

    def _drain(self, trial_keys: deque[TrialKey]) -> None:
        while True:
            while trial_keys and self._has_room():
                self._start(trial_keys.popleft())
            if not self._running:
                break
            # Quick trials share one flush to disk. A resume enters any that a kill leaves out.
            wait = self._sealed_at + _SEAL_SECONDS - time.monotonic()
            if self._unsealed and wait <= 0:
                self._seal()
            # The wait has a limit, since a Ctrl-C just before it is seen only after it.
            with contextlib.suppress(queue.Empty):
                self._receive(*self._ended.get(timeout=wait if self._unsealed else _SEAL_SECONDS))
        self._seal()
        if self._failure:
            raise self._failure

    def _has_room(self) -> bool:
        if process.interrupt.is_set():
            self._control.halt = INTERRUPTED
        return (
            self._control.halt is None
            and self._running < self._control.throttle.width
            and self._running + len(self.waiting) < max(MOST_WAITING, self.run.options.jobs)
        )

    def _start(self, trial_key: TrialKey) -> None:
        if (
            not self.run.regrade_of
            and trial_key.number <= self.run.options.trials
            and self._early_stop.skips(trial_key)
        ):
            self._skipped += 1
            return
        self._running += 1
        if len(self._workers) < self._running:
            self._workers.append(threading.Thread(target=self._work, daemon=True))
            self._workers[-1].start()
        self._todo.put(trial_key)

    def _work(self) -> None:
        while trial_key := self._todo.get():
            try:
                self._context.reporter.began(trial_key)
                self._ended.put((trial_key, self._play_trial(trial_key, self.trial_id(trial_key))))
            except BaseException as error:
                self._ended.put((trial_key, error))

    def _receive(self, trial_key: TrialKey, ended: Result | BaseException) -> None:
        self._running -= 1
        if isinstance(ended, Result):
            self.trials[trial_key] = ended.trial
            self._unsealed.append(ended)
            self._watch_for_outage(ended)
            return
        self._context.reporter.paused(trial_key)
        if isinstance(ended, Suspended) and ended.move:
            self.waiting[trial_key] = ended.move
        elif isinstance(ended, Suspended):
            self._control.halt = self._control.halt or ended.stop
        else:
            self._control.halt = INTERRUPTED
            if not isinstance(ended, process.Interrupted):
                self._fail(ended)

    def _fail(self, error: BaseException) -> None:
        """Halt the run, and keep the error to raise once the moves under way have finished."""
        self._control.halt = INTERRUPTED
        self._failure = self._failure or error

    def _watch_for_outage(self, result: Result) -> None:
        """Halt after a failed login or two outages in a row, which would fail every trial."""
        self._outages_in_a_row = self._outages_in_a_row + 1 if result.outage else 0
        if result.outage and (result.outage[0] == "login" or self._outages_in_a_row > 1):
            stop = Stop("outage", f"Stopped, since a player is out of reach. {result.outage[1]}")
            self._control.halt = self._control.halt or stop

    def _seal(self) -> None:
        results, self._unsealed, self._sealed_at = self._unsealed, [], time.monotonic()
        entries: list[Entry] = [result.entry for result in results]
        try:
            if entries:
                self._context.store.seal(self.run.id, entries)
            for result in results:
                self._context.reporter.finished(result.trial)
        except Exception as error:
            self._fail(error)

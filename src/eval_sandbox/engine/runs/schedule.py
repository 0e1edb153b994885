"""Plays a run's unfinished slots side by side, and enters each result in the ledger."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Sequence

from eval_sandbox.engine.context.session import Session, Suspended
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.sequential import Decisions
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.results import Result
from eval_sandbox.grading.gate import tally
from eval_sandbox.model.run import PendingMove, Stop, Trial, TrialKey
from eval_sandbox.model.text import plural
from eval_sandbox.sandbox import process
from eval_sandbox.store.journal import Journal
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
        session: Session,
        finished: Sequence[Trial],
        executor: Executor,
        replay: Sequence[TrialKey] = (),
    ) -> None:
        """The slots in `replay` are played again although they have a trial."""
        self.session, self.run, self._executor = session, session.run, executor
        self.trials = {trial.trial_key: trial for trial in finished}
        self._attempts = {
            trial_key: plan_order(self.trials.pop(trial_key))[1] + 1 for trial_key in replay
        }
        self.waiting: dict[TrialKey, PendingMove] = {}
        self._decisions = Decisions(self.run, self.trials)
        self._planned = self._spared = self._running = self._outages_in_a_row = 0
        self._todo: queue.SimpleQueue[TrialKey | None] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[_Ended] = queue.SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._unsealed: list[Result] = []
        self._sealed_at = 0.0
        self._failure: BaseException | None = None

    def trial_id(self, trial_key: TrialKey) -> str:
        return self.session.plan.trial_id(trial_key, self._attempts.get(trial_key, 1))

    def play(self, trial_keys: Sequence[TrialKey], first: TrialKey | None = None) -> State:
        """`first` goes alone, so that a refused reply leaves all else as it was."""
        try:
            self._announce(trial_keys)
            if first:
                self._decisions.began(first)
                self._drain(deque([first]))
            self._play_all(trial_keys)
            if self.run.options.confirm and len(trial_keys) <= len(self.trials) + self._spared:
                confirmations = self._confirmations()
                if confirmations:
                    self._announce(confirmations)
                    self._play_all(confirmations)
        finally:
            for _ in self._workers:
                self._todo.put(None)
        unplayed = self._planned - self._spared - len(self.trials)
        stop = (self.session.halt or host_moves.WAITING) if unplayed > 0 else None
        if self.session.halt and self.session.halt.kind == "outage":
            stop = self.session.halt
        notes = []
        if self._spared:
            notes.append(f"The answer was in early, which saved {plural(self._spared, 'trial')}.")
        moves = tuple(
            self.waiting[trial_key]
            for trial_key in sorted(self.waiting, key=self.session.plan.place)
        )
        return State(stop, moves, max(0, unplayed) + self.run.never_played, tuple(notes))

    def _confirmations(self) -> list[TrialKey]:
        if self.run.regrade_of:
            return []
        first = [t for t in self.trials.values() if t.trial_key.number <= self.run.options.trials]
        return self.session.plan.confirmations(
            (row.case, row.agent)
            for row in tally(self.run, first)
            if row.verdict == "fail" and not self.run.cases[row.case].scenario.known_failure
        )

    def _announce(self, trial_keys: Sequence[TrialKey]) -> None:
        self._planned += len(trial_keys)
        self.session.reporter.planned(self.run, self._planned - self._spared, len(self.trials))

    def _play_all(self, trial_keys: Sequence[TrialKey]) -> None:
        begun = {folder.name for folder in self.session.store.unfinished(self.run.id)}
        for trial_key in trial_keys if begun else ():
            if trial_key not in self.trials and (name := self.trial_id(trial_key)) in begun:
                self._decisions.began(trial_key)
                journal = Journal(self.session.store.trial_folder(self.run.id, name))
                if move := host_moves.pending(journal):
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
            # Never for ever: a Ctrl-C that comes just before the wait is seen only after it.
            with contextlib.suppress(queue.Empty):
                self._receive(*self._ended.get(timeout=wait if self._unsealed else _SEAL_SECONDS))
        self._seal()
        if self._failure:
            raise self._failure

    def _has_room(self) -> bool:
        if process.interrupt.is_set():
            self.session.halt = INTERRUPTED
        return (
            self.session.halt is None
            and self._running < self.session.throttle.width
            and self._running + len(self.waiting) < max(MOST_WAITING, self.run.options.jobs)
        )

    def _start(self, trial_key: TrialKey) -> None:
        if (
            not self.run.regrade_of
            and trial_key.number <= self.run.options.trials
            and self._decisions.spare(trial_key)
        ):
            self._spared += 1
            return
        self._running += 1
        if len(self._workers) < self._running:
            self._workers.append(threading.Thread(target=self._work, daemon=True))
            self._workers[-1].start()
        self._todo.put(trial_key)

    def _work(self) -> None:
        while trial_key := self._todo.get():
            try:
                self.session.reporter.began(trial_key)
                self._ended.put(
                    (
                        trial_key,
                        self._executor.play(self.session, trial_key, self.trial_id(trial_key)),
                    )
                )
            except BaseException as error:
                self._ended.put((trial_key, error))

    def _receive(self, trial_key: TrialKey, ended: Result | BaseException) -> None:
        self._running -= 1
        session = self.session
        if isinstance(ended, Result):
            self.trials[trial_key] = ended.trial
            self._unsealed.append(ended)
            self._watch_for_outage(ended)
            return
        session.reporter.paused(trial_key)
        if isinstance(ended, Suspended) and ended.move:
            self.waiting[trial_key] = ended.move
        elif isinstance(ended, Suspended):
            session.halt = session.halt or ended.stop
        else:
            session.halt = INTERRUPTED
            if not isinstance(ended, process.Interrupted):
                self._fail(ended)

    def _fail(self, error: BaseException) -> None:
        """Moves that are paid for may finish; no other starts."""
        self.session.halt = INTERRUPTED
        self._failure = self._failure or error

    def _watch_for_outage(self, result: Result) -> None:
        """A failed login would fail every trial, and so would an outage that does not pass."""
        self._outages_in_a_row = self._outages_in_a_row + 1 if result.outage else 0
        if result.outage and (result.outage[0] == "login" or self._outages_in_a_row > 1):
            stop = Stop("outage", f"Stopped, since a player is out of reach. {result.outage[1]}")
            self.session.halt = self.session.halt or stop

    def _seal(self) -> None:
        results, self._unsealed, self._sealed_at = self._unsealed, [], time.monotonic()
        entries: list[Entry] = [result.entry for result in results]
        try:
            if entries:
                self.session.store.seal(self.run.id, entries)
            for result in results:
                self.session.reporter.finished(result.trial)
        except Exception as error:
            self._fail(error)

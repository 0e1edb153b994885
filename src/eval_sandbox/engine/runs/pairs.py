"""`--pairwise`: once the trials are done, has the Judge compare the arms two trials at a time.

Each order of a pair is one move with a journal of its own, so a resume pays for none twice.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.engine.context.control import RunControl, Suspended, TryAgain
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.runs.schedule import INTERRUPTED, MOST_WAITING
from eval_sandbox.engine.trials.host_moves import WAITING
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.moves import MoveRunner, NoValidReply
from eval_sandbox.engine.trials.showing import MOST_PICTURES, FileRenderer
from eval_sandbox.grading.pairwise import (
    ORDERS,
    Choice,
    PairBrief,
    Work,
    can_be_paired,
    pair_briefs,
    read_choice,
)
from eval_sandbox.model.evidence import Shown
from eval_sandbox.model.moves import total_usage
from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.run import WITH, Pair, PairResult, PendingMove, Run, Stop, Trial, TrialKey
from eval_sandbox.model.scenario import WHOLE_TRIAL
from eval_sandbox.players.builtin import HOST
from eval_sandbox.rendering import can_render
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.observe import MOST_SHOWN, media_type
from eval_sandbox.store.journal import NAME
from eval_sandbox.store.ledger import PAIR, Entry
from eval_sandbox.store.outputs import outputs_of
from eval_sandbox.store.runs import RunStore


class _Trials(NamedTuple):
    ours: Trial
    """In the `with` arm."""
    theirs: Trial


class PairJudging:
    def __init__(self, context: RunContext, control: RunControl, sandboxes: SandboxFactory) -> None:
        self._context, self._control, self._sandboxes = context, control, sandboxes
        self._run, self._store = context.run, context.store
        self._waiting: list[PendingMove] = []

    def judge(
        self, trials: Mapping[TrialKey, Trial]
    ) -> tuple[Stop | None, tuple[PendingMove, ...]]:
        """Judge the pairs that the ledger lacks. Return why it stopped, and the pending moves."""
        done = {pair.theirs for pair in self._store.pairs(self._run.id)}
        pairs = [pair for pair in self._pairs(trials) if pair.theirs.id not in done]
        # The answered pair goes first, so that a refused reply changes nothing else.
        pairs.sort(key=lambda pair: not self._is_answered(pair))
        by_host = self._run.options.judge == HOST
        with ThreadPoolExecutor(1 if by_host else self._control.throttle.width) as threads:
            for entry in filter(None, threads.map(self._judge_or_halt, pairs)):
                self._store.seal(self._run.id, [entry])
        return self._control.halt or (WAITING if self._waiting else None), tuple(self._waiting)

    def _pairs(self, trials: Mapping[TrialKey, Trial]) -> Iterator[_Trials]:
        """Pair the trials of one number, but for errors, which say nothing of the subject."""
        for key in sorted(trials, key=self._context.plan.place):
            ours = trials.get(replace(key, arm=WITH))
            if key.arm != WITH and ours and can_be_paired(self._run.cases[key.case].scenario):
                pair = _Trials(ours, trials[key])
                if all(trial.grade.comparable.verdict != "error" for trial in pair):
                    yield pair

    def _is_answered(self, pair: _Trials) -> bool:
        start = f"{self._context.plan.place(pair.theirs.trial_key)}-"
        return any(move_id.startswith(start) for move_id in self._control.answers)

    def _judge_or_halt(self, pair: _Trials) -> Entry | None:
        control = self._control
        try:
            if process.interrupt.is_set():
                raise process.Interrupted
            if control.halt is None and len(self._waiting) < MOST_WAITING:
                return self._judge(pair)
        except Suspended as suspended:
            control.halt = control.halt or suspended.stop
        except BaseException as error:
            control.halt = INTERRUPTED
            if not isinstance(error, process.Interrupted):
                raise
        return None

    def _judge(self, pair: _Trials) -> Entry | None:
        """Return the pair's ledger entry, or `None` while a move waits for the host."""
        key, run = pair.theirs.trial_key, self._run
        folders = _order_folders(self._store, run.id, pair.theirs.id)
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        runners = [
            MoveRunner(self._context, self._control, self._sandboxes, key, folder)
            for folder in folders
        ]
        works = (self._work(trial, runners[0].journal) for trial in pair)
        briefs = pair_briefs(run.cases[key.case].scenario, *works)
        votes: list[PairResult] = []
        reasons, trouble, waiting = [], None, []
        for order, (runner, brief) in enumerate(zip(runners, briefs, strict=True), 1):
            try:
                choice = self._ask(runner, f"pair-{order}", brief)
            except NoValidReply as error:
                trouble = str(error)
                break
            except Suspended as suspended:
                if suspended.move is None:
                    raise
                waiting.append(suspended.move)
                continue
            arms = (WITH, key.arm) if brief.first_is_a else (key.arm, WITH)
            votes.append(_vote(choice, brief))
            reasons.append(f"A was `{arms[0]}` and B `{arms[1]}`. {choice.winner}: {choice.reason}")
        if waiting:
            self._waiting += waiting
            return None
        spent = [spend.usage for runner in runners for spend in runner.journal.spends.all()]
        judged = Pair(
            pair.ours.id,
            pair.theirs.id,
            None if trouble else votes[0] if len(set(votes)) == 1 else "tie",
            tuple(reasons),
            trouble,
            tokens_spent=sum(usage.total for usage in spent if usage),
            cost_spent=total.cost if (total := total_usage(spent)) else None,
        )
        return {
            "kind": PAIR,
            "verdict": None,
            "pair": plain(judged),
            "files": _digests(self._store, run.id, pair.theirs.id),
            "blobs": sorted(runners[0].journal.kept_blobs()),
        }

    def _ask(self, runner: MoveRunner, key: str, brief: PairBrief) -> Choice:
        while True:
            try:
                with contextlib.suppress(TryAgain):
                    return runner.ask("judge", key, "", brief.text, read_choice, brief.images)
            except NoValidReply:
                if runner.outage is None:
                    raise
                runner.journal.forget_attempts(key)  # so that a resume asks again
                message = f"Stopped, since the Judge is out of reach. {runner.outage[1]}"
                raise Suspended(Stop("outage", message)) from None

    def _work(self, trial: Trial, journal: TrialJournal) -> Work:
        """Gather a trial's evidence with its `show` files, or else its documents and images."""
        evidence = self._store.evidence(self._run.id, trial.id)
        whole = evidence.step(WHOLE_TRIAL)
        files = whole.shown if whole else ()
        if not self._run.cases[trial.trial_key.case].scenario.show:
            files = tuple(self._documents(trial))[:MOST_SHOWN]
        sees_images = self._run.players[self._run.options.judge or ""].abilities.images
        renderer = FileRenderer(journal, self._store.blobs, self._sandboxes.secrets, sees_images)
        room = MOST_PICTURES // 2
        images = [file for file in files if file.is_image][: room * sees_images]
        files = tuple(file for file in files if file in images or not file.is_image)
        shown, missed = renderer.render(files, room=room)
        absent = (file for file in trial.not_shown if all(f.path != file.path for f in files))
        return Work(evidence, shown, renderer.texts(shown), (*absent, *missed))

    def _documents(self, trial: Trial) -> Iterator[Shown]:
        for output in outputs_of(self._store, self._run.id, trial):
            if output.digest:
                data = self._store.blobs.read(output.digest)
                file = Shown(output.path, output.digest, media_type(data), output.size)
                if file.is_image or can_render(data, file.path):
                    yield file


def _order_folders(store: RunStore, run_id: str, theirs: str) -> list[Path]:
    """Return a folder for each order of the pair whose other trial has the id `theirs`."""
    return [store.folder(run_id) / "pairs" / f"{theirs}.{n + 1}" for n in range(ORDERS)]


def seed_pairs(store: RunStore, source: Run, run: Run) -> None:
    """Start from an earlier run's replies on pairs. Each is reused only for the same brief."""
    judged = (pair for pair in store.pairs(source.id) if pair.result)
    for theirs in (pair.theirs for pair in judged if run.options.pairwise):
        old, new = (_order_folders(store, each.id, theirs) for each in (source, run))
        for before, after in zip(old, new, strict=True):
            if not (after / NAME).exists():
                after.mkdir(parents=True, exist_ok=True)
                TrialJournal(after).copy_conversation(TrialJournal(before), ())


def copy_pair(entry: Entry, source: RunStore, store: RunStore, run_id: str) -> Entry:
    """Copy a shard's pair into the merged run, and return its entry there."""
    theirs = entry["pair"]["theirs"]
    old, new = _order_folders(source, entry["run"], theirs), _order_folders(store, run_id, theirs)
    for before, after in zip(old, new, strict=True):
        shutil.copytree(before, after)
    return entry | {"files": _digests(store, run_id, theirs), "shard_entry": entry["entry_hash"]}


def _digests(store: RunStore, run_id: str, theirs: str) -> dict[str, str]:
    folders = _order_folders(store, run_id, theirs)
    return {name: each for folder in folders for name, each in store.digests(folder).items()}


def _vote(choice: Choice, brief: PairBrief) -> PairResult:
    if choice.winner == "tie":
        return "tie"
    return "win" if (choice.winner == "A") == brief.first_is_a else "loss"

"""The typed entries of a trial's journal. The keys are stored, so they never change."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from eval_sandbox.model.evidence import Observation, Spend, StepEvidence, Turn
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.record import Record
from eval_sandbox.model.run import PendingMove
from eval_sandbox.sandbox.workspace import Checkpoint
from eval_sandbox.store.journal import Journal

T = TypeVar("T")

JUDGE_MOVE = "judge-"
"""How the key of a Judge's move begins, and so the name of each file attached to it."""


class SetUp(Record, frozen=True):
    """The workspace after `setup`, and what the preconditions saw there."""

    files: Checkpoint
    preconditions: tuple[Observation, ...]
    verifiers: str | None = None
    """A digest of the files that the preconditions' verifiers were run from."""


class PlayedTurn(Record, frozen=True):
    """A turn of the Doer, and the workspace after it."""

    turn: Turn
    files: Checkpoint
    placeholders: tuple[str, ...] = ()
    subject_changed: tuple[str, ...] = ()


class Rendered(Record, frozen=True):
    """A `rendering.Rendering`, with digests in place of its text and pictures."""

    text: str | None = None
    pictures: tuple[str, ...] = ()
    cut: str | None = None
    trouble: str | None = None
    damaged: bool = False


class Attempt(Record, frozen=True):
    """One reply of a Judge, User or Adversary, valid or not."""

    player: str
    brief: str
    reply: Reply


class HostRequest(Record, frozen=True):
    """A move that was handed to player `host`."""

    key: str
    move: PendingMove
    mock_calls: int = 0
    """How many there had been before a Doer's move."""
    originals: tuple[str, ...] = ()
    """The user's own files at that time, as trees in the store."""


def turn_key(number: int) -> str:
    return f"doer-{number}"


def judge_key(step_number: int) -> str:
    return f"{JUDGE_MOVE}{step_number}"


def attempt_key(move_key: str, attempt: int) -> str:
    return f"{move_key}/{attempt}"


class Section(Generic[T]):
    """The entries of one type, whose keys are `prefix` and a name. A lone entry needs no name."""

    def __init__(self, journal: Journal, prefix: str, kind: type[T]) -> None:
        self._journal, self.prefix, self._kind = journal, prefix, kind

    def key(self, name: str | int = "") -> str:
        return f"{self.prefix}{name}"

    def has(self, name: str | int = "") -> bool:
        return self.key(name) in self._journal

    def get(self, name: str | int = "") -> T | None:
        return self._journal.get(self.key(name), self._kind)

    def all(self, name_start: str = "") -> Iterator[T]:
        return self._journal.all(self.key(name_start), self._kind)

    def add(self, value: T, name: str | int = "") -> T:
        return self._journal.add(self.key(name), value)

    def once(self, work: Callable[[], T], name: str | int = "") -> T:
        """Return the recorded entry; if there is none, run `work` and record its result."""
        return self._journal.once(self.key(name), self._kind, work)


class TrialJournal:
    """Each finished piece of a trial's work, so that resuming does none of it twice."""

    def __init__(self, folder: Path) -> None:
        self._journal = journal = Journal(folder)
        self.sandbox_root = Section(journal, "box", str)
        self.set_up = Section(journal, "set-up", SetUp)
        self.began = Section(journal, "began/doer-", bool)
        """By turn number. A turn that began and is not in `turns` broke off."""
        self.turns = Section(journal, "doer-", PlayedTurn)
        """By turn number."""
        self.until_held = Section(journal, "until-", bool)
        """By turn number: whether the step's `until` check held after it."""
        self.looks = Section(journal, "looked/", StepEvidence)
        self.renderings = Section(journal, "rendered/", Rendered)
        self.host_requests = Section(journal, "asked/", HostRequest)
        """By move key."""
        self.changed_originals: Section[list[str]] = Section(journal, "originals/", list)
        self.doer_changed_originals = Section(journal, "blame", bool)
        self.spends = Section(journal, "spent/", Spend)

    def add_spend(self, spend: Spend) -> None:
        self.spends.add(spend, sum(1 for _ in self.spends.all()))

    def attempt(self, move_key: str, number: int) -> Attempt | None:
        return self._journal.get(attempt_key(move_key, number), Attempt)

    def add_attempt(self, move_key: str, number: int, attempt: Attempt) -> Attempt:
        return self._journal.add(attempt_key(move_key, number), attempt)

    def pending_move(self) -> PendingMove | None:
        """Return the move that waits for the host, unless its brief or workspace is gone."""
        for asked in self.host_requests.all():
            if asked.key in self._journal or attempt_key(asked.key, 1) in self._journal:
                continue
            if os.path.exists(asked.move.brief_file) and os.path.isdir(asked.move.workspace or "/"):
                return asked.move
        return None

    def start_is_broken(self) -> bool:
        """Tell whether set-up or the first turn broke off, leaving a sandbox in no known state."""
        return not self.set_up.has() or (self.began.has(1) and not self.turns.has(1))

    def kept_blobs(self) -> set[str]:
        """Return the digests of the stored files from which the workspaces can be rebuilt."""
        checkpoints = [done.files for done in self.set_up.all()]
        checkpoints += [turn.files for turn in self.turns.all()]
        shown = {file.digest for seen in self.looks.all() for file in seen.shown}
        for made in self.renderings.all():
            shown.update(filter(None, (made.text, *made.pictures)))
        return shown.union(*(checkpoint.kept for checkpoint in checkpoints))

    def forget_start(self) -> None:
        start = (self.sandbox_root.key(), self.set_up.key(), self.began.key(1))
        self._journal.keep_only(lambda key: key not in start)

    def forget_sandbox(self) -> None:
        self._journal.keep_only(lambda key: key != self.sandbox_root.key())

    def forget_attempts(self, move_key: str) -> None:
        self._journal.keep_only(lambda key: not key.startswith(f"{move_key}/"))

    def forget_all_but_spends(self) -> None:
        self._journal.keep_only(lambda key: key.startswith(self.spends.prefix))

    def copy_conversation(self, source: "TrialJournal", judged_steps: Collection[int]) -> None:
        """Start from another trial's work, with the Judge's replies on these steps only."""
        judged = tuple(judge_key(number) + end for number in judged_steps for end in "/-")
        own = (self.spends.prefix, self.host_requests.prefix)

        def is_copied(key: str) -> bool:
            if key.startswith(JUDGE_MOVE):
                return key.startswith(judged)
            return key != self.sandbox_root.key() and not key.startswith(own)

        self._journal.keep_only(is_copied, source=source._journal)

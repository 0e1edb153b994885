"""What an improvement reports, and what it can be expected to cost and to show."""

from typing import Literal

from eval_sandbox.analysis.records import Lift
from eval_sandbox.model.improvement import Target
from eval_sandbox.model.record import FORMAT, Record
from eval_sandbox.model.run import PendingMove, Stop

Verdict = Literal["improved", "not-proven", "waiting"]


class Proposal(Record, frozen=True):
    """The Proposer's reply."""

    files: dict[str, str]
    """The whole new text of each file that changes, by its path in the skill."""
    reason: str = ""
    done: bool = False
    """It has no further edit to try."""


class Round(Record, frozen=True):
    reason: str
    """The Proposer's reason for the edit."""
    score: float | None
    """The mean on the training scenarios, which is optimistic. `None` when it got no trial."""
    kept: bool
    outcome: str
    """Why it was kept or dropped."""
    trials: int = 0
    diff: str = ""
    """Against the best version at the time."""


class Improvement(Record, frozen=True):
    """`improvement.json`: an improvement as it stands, finished or not."""

    run_id: str
    skill: str
    target: Target
    training: tuple[str, ...]
    sealed: tuple[str, ...]
    verdict: Verdict = "waiting"
    reason: str = ""
    original_score: float | None = None
    """On the training scenarios."""
    rounds: tuple[Round, ...] = ()
    diff: str = ""
    """From the original to the final candidate, if there is one."""
    text_tokens_delta: int | None = None
    """An estimate of how much longer the skill's text is."""
    confirmation: Lift | None = None
    sealed_use: int | None = None
    """Which use of these sealed scenarios the confirmation is, from 1."""
    level: float | None = None
    """The largest p that this use allows."""
    doer_trials: int = 0
    patch_from: str | None = None
    """The folder in which the patch applies."""
    applied: bool = False
    notes: tuple[str, ...] = ()
    stop: Stop | None = None
    moves: tuple[PendingMove, ...] = ()
    format: int = FORMAT


class Forecast(Record, frozen=True):
    """What is known before anything is spent."""

    skill: str
    target: Target
    training: tuple[str, ...]
    sealed: tuple[str, ...]
    neighbours: tuple[str, ...]
    """The other skills that are installed as distractors."""
    rounds: int
    trials: int
    max_trials: int
    max_moves: dict[str, int]
    max_tokens: int | None
    sealed_use: int
    level: float
    smallest_gain: float | None
    """The least gain in pass rate that is confirmed four times in five; `None` if none can be."""
    scenarios_to_add: int
    """How many more it takes to confirm a gain of 30 points that often."""
    warnings: tuple[str, ...]

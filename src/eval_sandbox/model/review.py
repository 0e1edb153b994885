"""What a person said about a run's trials. It stands beside their verdicts and changes none."""

from typing import Literal

from eval_sandbox.model.record import Record


class Review(Record, frozen=True):
    """A person's verdict and comment on a trial. With neither, it withdraws an earlier review."""

    verdict: Literal["pass", "fail"] | None = None
    comment: str | None = None


class PairReview(Record, frozen=True):
    """Which of two trials of one scenario a person prefers."""

    winner: str
    loser: str
    tie: bool = False
    """Neither is better, so the order of the two ids means nothing."""
    comment: str | None = None


class Reviews(Record, frozen=True):
    trials: dict[str, Review] = {}
    """By the trial's id."""
    pairs: tuple[PairReview, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.trials or self.pairs)

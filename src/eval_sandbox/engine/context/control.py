"""Decides whether a trial may make its next move, and names the ways in which one is held up."""

from dataclasses import dataclass, field

from eval_sandbox.engine.context.spending import SpendLimit, Throttle
from eval_sandbox.model.run import Options, PendingMove, Stop


class Suspended(Exception):
    """The trial cannot go on now. Its journal holds all that it needs to go on later."""

    def __init__(self, stop: Stop, move: PendingMove | None = None) -> None:
        super().__init__(stop, move)
        self.stop, self.move = stop, move


class TryAgain(Exception):
    """The trial is played again from its journal, as after a suspension."""


@dataclass
class RunControl:
    """The state that changes while one process plays a run. The trials' threads share it."""

    spend_limit: SpendLimit
    throttle: Throttle
    answers: dict[str, str] = field(default_factory=dict)
    """The host's reply, by the id of its move."""
    halt: Stop | None = None
    """Once set, no new move starts."""

    @classmethod
    def from_options(cls, options: Options) -> "RunControl":
        return cls(SpendLimit(options.max_tokens, options.max_cost), Throttle(options.jobs))

    def suspend_if_stopped(self) -> None:
        """Raise `Suspended` when the run has halted or reached a cap."""
        if stop := self.halt or self.spend_limit.exhausted():
            raise Suspended(stop)

"""Prices replies, and keeps a run within its spending caps and the servers' rate limits."""

import threading
import time
from collections.abc import Mapping
from typing import Literal

from eval_sandbox.model.config import Price
from eval_sandbox.model.moves import PlayerInfo, Reply, Usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Stop
from eval_sandbox.sandbox import process

RETRY_WAITS = (1, 2, 4, 8)
"""Seconds before each new try of a move that met a rate limit."""
LONGEST_WAIT = 120


def price_of(player: PlayerInfo, model: str | None, prices: Mapping[str, Price]) -> Price | None:
    names = (model, player.model, player.name)
    return next((prices[name] for name in names if name and name in prices), None)


def priced(reply: Reply, player: PlayerInfo, prices: Mapping[str, Price]) -> Reply:
    """Fill in the cost from the prices in `aes.yaml`, if the player reported none."""
    usage, price = reply.usage, price_of(player, reply.model, prices)
    if usage is None or price is None or usage.cost:
        return reply
    cached = usage.cached or 0
    dollars = (
        (usage.input - cached) * price.input
        + cached * (price.input if price.cached is None else price.cached)
        + usage.output * price.output
    )
    return replace(reply, usage=replace(usage, cost=dollars / 1e6))


class SpendLimit:
    def __init__(self, max_tokens: int | None, max_cost: float | None) -> None:
        self.max_tokens, self.max_cost = max_tokens, max_cost
        self.tokens, self.cost = 0, 0.0
        self._lock = threading.Lock()

    def pay(self, usage: Usage | None) -> None:
        if usage:
            with self._lock:
                self.tokens += usage.total
                self.cost += usage.cost or 0

    def overshoot(self) -> str | None:
        """Say by how much a cap was passed, or return `None` if none is reached."""
        if self._out_of_tokens():
            assert self.max_tokens is not None
            over = f"{self.tokens - self.max_tokens:,} over the cap of {self.max_tokens:,}"
            return f"{self.tokens:,} tokens were spent, {over}."
        if self.max_cost is not None and self.cost >= self.max_cost:
            over = f"${self.cost - self.max_cost:.4f} over the cap of ${self.max_cost:g}"
            return f"${self.cost:.4f} was spent, {over}."
        return None

    def exhausted(self) -> Stop | None:
        if (overshoot := self.overshoot()) is None:
            return None
        flag: Literal["--max-tokens", "--max-cost"]
        flag = "--max-tokens" if self._out_of_tokens() else "--max-cost"
        return Stop("cap", f"{overshoot} To go on, resume with a higher {flag}.", flag)

    def _out_of_tokens(self) -> bool:
        return self.max_tokens is not None and self.tokens >= self.max_tokens


class Throttle:
    """A rate limit pauses every trial and halves their number; each good move adds one back."""

    def __init__(self, jobs: int) -> None:
        self.jobs = self.width = jobs
        self._not_before = 0.0

    def slow_down(self, seconds: float) -> None:
        self.width = max(1, self.width // 2)
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def speed_up(self) -> None:
        self.width = min(self.jobs, self.width + 1)

    def wait(self) -> None:
        while (left := self._not_before - time.monotonic()) > 0:
            if process.interrupt.wait(left):
                raise process.Interrupted

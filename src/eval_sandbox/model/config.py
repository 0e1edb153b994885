"""What `aes.yaml` says."""

from typing import Any

from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import PlayerSpec


class Price(Record, frozen=True):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None
    """Defaults to `input`."""


class Config(Record, frozen=True):
    source: str | None = None
    defaults: dict[str, Any] = {}
    """By flag name with underscores. `agent` is always a list, and `out` is absolute."""
    players: dict[str, PlayerSpec] = {}
    prices: dict[str, Price] = {}
    """By model or player name."""
    rules: dict[str, str] = {}
    """By rule id: `off`, `note`, `warning` or `error`."""

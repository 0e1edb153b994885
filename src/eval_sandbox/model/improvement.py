"""What `aes improve` fixes before its first move."""

from typing import Literal

from msgspec import field

from eval_sandbox.model.record import Record

Target = Literal["body", "description"]


class ImprovementPlan(Record, frozen=True):
    """Stored in `run.json`. The run's cases with `holdout` set are the sealed ones."""

    target: Target
    rounds: int
    apply: bool = False
    fingerprints: tuple[tuple[str, ...], ...] = field(default=(), name="marks")
    """For each case, the digests by which the ledger knows it again after a rename."""
    off_limits: tuple[str, ...] = ()
    """Paths in the skill's folder that do not ship with it, such as its tests."""
    links: tuple[str, ...] = ()
    """Paths in the skill's folder that are symbolic links."""
    rules: dict[str, str] = {}
    """The severities that `aes.yaml` sets for `aes check`."""

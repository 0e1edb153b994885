"""What an audit finds."""

from typing import Literal

from eval_sandbox.model.errors import Exit
from eval_sandbox.model.record import Record


class Survivor(Record, frozen=True):
    """A Doer that passes and should not."""

    doer: str
    message: str
    suggestion: str


class Weakness(Record, frozen=True):
    kind: Literal[
        "solution-fails",
        "flaky-verifier",
        "lenient-criteria",
        "cannot-fail",
        "only-guards",
        "echoed",
    ]
    message: str
    suggestion: str
    line: int | None = None

    @property
    def fails(self) -> bool:
        """Whether it fails the audit. One idle check only warns, as others may do its work."""
        return self.kind not in ("cannot-fail", "only-guards", "echoed")


class Audited(Record, frozen=True):
    id: str
    skill: str | None
    source: str
    line: int | None
    survivors: tuple[Survivor, ...] = ()
    findings: tuple[Weakness, ...] = ()
    caught: tuple[str, ...] = ()
    """The kinds of Doer that were played and always failed."""
    not_audited: tuple[str, ...] = ()
    """What the audit could not examine, and why."""
    error: str | None = None
    """What kept the audit from finishing."""
    not_needed: tuple[str, ...] = ()
    """The kinds of Doer that have nothing to do here, each with the reason."""

    @property
    def fails(self) -> bool:
        return bool(self.survivors) or any(finding.fails for finding in self.findings)


class Audit(Record, frozen=True):
    scenarios: tuple[Audited, ...]

    @property
    def exit(self) -> Exit:
        if any(scenario.fails for scenario in self.scenarios):
            return Exit.FAILED
        return Exit.NOT_JUDGED if any(s.error for s in self.scenarios) else Exit.PASSED

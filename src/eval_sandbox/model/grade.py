"""A trial's verdict and the reasons for it."""

from typing import Literal

from msgspec import field

from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.record import Record

Verdict = Literal["pass", "warn", "fail", "error", "ungraded"]
"""`ungraded`: a trial of `aes try` that ran to its end. It is neither a pass nor a failure."""
CheckVerdict = Literal["pass", "fail", "unknown", "skipped"]
Cause = Literal[
    "setup",
    "precondition",
    "tampering",
    "outage",
    "crashed",
    "skill-not-offered",
    "skill-refused",
    "contaminated",
    "subject-changed",
    "timeout",
    "host-denied",
    "skill-not-loaded",
    "checks",
    "budget",
    "criteria",
    "unobserved",
    "judge",
]


class CheckResult(Record, frozen=True):
    name: str
    """The check's name, or `budget`."""
    verdict: CheckVerdict
    reason: str
    """What happened."""
    expected: str
    """What was asked, in words. Reports group results by it and `step`."""
    step: str
    """A step's id, `WHOLE_TRIAL` or `PRECONDITIONS`."""
    line: int | None = None
    key: str | None = None
    """The check's `observation_key`. A budget has none, and neither has an older run's result."""


PRECONDITIONS = "(preconditions)"


class CriterionResult(Record, frozen=True):
    step: str
    text: str
    judged: CriterionScore | None = field(name="mark")
    """The Judge's answer; `None` when it gave none."""


class Outcome(Record, frozen=True):
    verdict: Verdict
    cause: Cause | None
    score: float | None
    """`None` for an error, and for a trial that is ungraded."""
    reason: str = ""

    def passed(self, strict: bool = False) -> bool:
        return self.verdict == "pass" or (self.verdict == "warn" and not strict)


class Grade(Record, frozen=True):
    outcome: Outcome
    comparable: Outcome
    """The outcome that arms compare: it leaves out checks that the skill was loaded or read."""
    checks: tuple[CheckResult, ...] = ()
    criteria: tuple[CriterionResult, ...] = ()

"""How checks on acts turn the events that they found into a decision."""

from collections.abc import Iterable

from eval_sandbox.checks.definition import Decision
from eval_sandbox.model.events import GapKind, Timeline
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.scenario import Check

NO_TOOLS = "this player uses no tools or skills"
NO_SUCH_TURN = Decision(None, "there was no such turn")
_CUT = "part of the evidence was cut at a limit"
_NOT_SHOWN: dict[GapKind, str] = {
    "calls": "this player's evidence does not show tool calls",
    "loads": "this player's evidence does not show skill loads",
    "skill-reads": "this evidence does not show which files of a skill were read",
    "changes": "the files were not watched while this Doer worked",
}


def gap_in(timeline: Timeline, *kinds: GapKind) -> str | None:
    """Say why the timeline may lack events of these kinds, if it may."""
    gap = timeline.gap(*kinds)
    return None if gap is None else _CUT if gap.cut else _NOT_SHOWN[gap.kind]


def redaction_in(texts: Iterable[str]) -> str | None:
    """Say that a secret may hide a match, if one was taken out of these texts."""
    hidden = any(REDACTED in text for text in texts)
    return "a secret was redacted from the evidence, and may have matched" if hidden else None


def in_range(
    count: int, low: int, high: int | None, reason: str, gap: str | None = None
) -> Decision:
    """Decide whether a count is in range. `gap` says why the true count may be higher."""
    if high is not None and count > high:
        return Decision(False, reason)
    if gap and (count < low or high is not None):
        return Decision(None, gap)
    return Decision(count >= low, reason)


def limits(check: Check) -> tuple[int, int | None]:
    """Return `min` and `max`. With neither, at least one act is wanted."""
    return check.args.get("min", 0 if "max" in check.args else 1), check.args.get("max")


def forbids(check: Check, low: int = 1) -> bool:
    """Tell whether the check passes when nothing at all happens. `low` is its least count."""
    return (low == 0) != check.negated


def forbids_by_limits(check: Check) -> bool:
    return forbids(check, limits(check)[0])


def skip(reason: str) -> Decision:
    return Decision(None, reason, skipped=True)

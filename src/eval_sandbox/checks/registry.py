"""Finds each check's definition by its name."""

from collections.abc import Iterable

from eval_sandbox.checks import (
    changes,
    commands,
    files,
    mocks,
    order,
    reads,
    replies,
    skills,
    tools,
    verifiers,
)
from eval_sandbox.checks.definition import CheckType, Needs
from eval_sandbox.model.scenario import Check

_FAMILIES = (verifiers, files, changes, reads, commands, tools, skills, replies, mocks)

CHECKS: dict[str, CheckType] = {each.name: each for family in _FAMILIES for each in family.TYPES}
_IN_ORDER = order.in_order_of(CHECKS)
CHECKS[_IN_ORDER.name] = _IN_ORDER


def needs(check: Check) -> Needs:
    return CHECKS[check.name].needs


def is_prohibition(check: Check) -> bool:
    return CHECKS[check.name].is_prohibition(check)


def with_parts(checks: Iterable[Check]) -> list[Check]:
    """Return the checks, each followed by those that it holds."""
    return [each for check in checks for each in (check, *(p for p, _ in order.parts(check)))]


def is_about_the_skill(check: Check) -> bool:
    """Tell whether a check cannot be asked of an arm that goes without the skill."""
    return any(needs(each) in ("skills", "skill-files") for each in with_parts([check]))

"""Finds each check's definition by its name."""

from eval_sandbox.checks import changes, commands, files, mocks, replies, skills, tools, verifiers
from eval_sandbox.checks.definition import CheckType, Needs
from eval_sandbox.model.scenario import Check

_FAMILIES = (verifiers, files, changes, commands, tools, skills, replies, mocks)

CHECKS: dict[str, CheckType] = {each.name: each for family in _FAMILIES for each in family.TYPES}


def needs(check: Check) -> Needs:
    return CHECKS[check.name].needs


def is_prohibition(check: Check) -> bool:
    return CHECKS[check.name].is_prohibition(check)

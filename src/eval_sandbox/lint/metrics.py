"""Grades a Promptfoo test that asks for static checks."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from eval_sandbox.formats.config import load_config
from eval_sandbox.lint import loading
from eval_sandbox.lint.discover import skill_file_in
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.rules import (
    ALL_METRICS,
    BUDGETS,
    INSTRUCTIONS,
    METRICS,
    RULES,
    TESTS,
    VERIFIERS,
    Finding,
    Settings,
    as_configured,
)
from eval_sandbox.lint.skill import Tests, skill_findings
from eval_sandbox.lint.skill_file import read_skill_file
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import StaticTest

_ON_TESTS = (TESTS, BUDGETS, VERIFIERS)
_ALSO_COUNTS_FOR = {
    "skill-unreadable": METRICS,
    "frontmatter-invalid": METRICS,
    "test-cannot-load": (*_ON_TESTS, INSTRUCTIONS),
    "tests-missing": _ON_TESTS,
    "test-skipped": _ON_TESTS,
    "broken-reference": (TESTS, BUDGETS),
    "budget-missing": (TESTS,),
    **{rule.id: _ON_TESTS for rule in RULES.values() if rule.metric == VERIFIERS},
}
"""By rule, the other metrics that it counts for. None passes on what could not be read."""
_ASSERTED = frozenset(
    {
        *("description-vague", "description-no-trigger", "safeguard-missing"),
        *("nothing-forbidden", "tests-missing", "negative-test-missing", "budget-missing"),
        "test-skipped",
    }
)
"""Rules that are only advice in `aes check`, but fail a metric that a user asserts."""
_DEFAULTS = Settings(max_skill_lines=200, risky_effects=Settings().destructive_effects)
_MOST_REASONS = 10


class MetricResult(Record, frozen=True):
    metric: str
    passed: bool
    score: float
    """0, 1, or 0.5 for a SKILL.md over `maxSkillLines`."""
    reason: str


def grade_static(test: StaticTest, config: Config | None = None) -> list[MetricResult]:
    """Grade each asserted metric. `config` defaults to the `aes.yaml` above the test.

    Raises `InputError` when there is no such skill, metric or setting.
    """
    config = config or load_config(Path(test.source).parent)
    skill = read_skill_file(skill_file_of(test))
    tests = Tests()
    if test.tests_glob:
        tests = loading.gathered(loading.matching(test.tests_glob))
    results = []
    for metric, written in test.metrics.items():
        if metric not in (*METRICS, ALL_METRICS):
            mend = did_you_mean(metric, (*METRICS, ALL_METRICS))
            raise InputError(f"Unknown static metric `{metric}`.", test.source, test.line, mend)
        found = skill_findings(skill, tests, _settings(written, test), Disk())
        if not written.get("requireTokenBudget"):
            found = [each for each in found if each.rule != "budget-missing"]
        found = [_worded(each, test) for each in found if _counts_for(each, metric)]
        results.append(_result(metric, as_configured(found, config), config))
    return results


def skill_file_of(test: StaticTest) -> str:
    path = os.path.abspath(test.skill_path)
    if file := path if os.path.isfile(path) else skill_file_in(path, named=True):
        return file
    mend = "`skillPath` names a SKILL.md, or the folder that holds it."
    raise InputError(f"There is no skill at {path}.", test.source, test.line, mend)


def _settings(written: Mapping[str, Any], test: StaticTest) -> Settings:
    def refuse(key: str, form: str) -> InputError:
        return InputError(f"`{key}` must be {form}.", test.source, test.line)

    changes: dict[str, Any] = {}
    if (most := written.get("maxSkillLines")) is not None:
        if isinstance(most, bool) or not isinstance(most, int | float) or not 0 < most < 10**9:
            raise refuse("maxSkillLines", "a number above 0")
        changes["max_skill_lines"] = int(most)
    for key, name in (("destructiveEffects", "destructive"), ("riskyEffects", "risky")):
        if (names := written.get(key)) is not None:
            if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
                raise refuse(key, "a list of check names")
            changes[f"{name}_effects"] = tuple(names)
    if not isinstance(written.get("requireTokenBudget", False), bool):
        raise refuse("requireTokenBudget", "true or false")
    return replace(_DEFAULTS, **changes)


def _counts_for(found: Finding, metric: str) -> bool:
    return metric in (ALL_METRICS, found.metric, *_ALSO_COUNTS_FOR.get(found.rule, ()))


def _worded(found: Finding, test: StaticTest) -> Finding:
    if found.rule != "tests-missing":
        return found
    message = f"No test matches {test.tests_glob}." if test.tests_glob else "No tests are named."
    mend = "Set `testsGlob` to a test file, a folder or a pattern."
    return replace(found, file=test.source, line=test.line or 1, message=message, mend=mend)


def _result(metric: str, found: list[Finding], config: Config) -> MetricResult:
    failures = [
        each
        for each in found
        if each.severity == "error" or (each.rule in _ASSERTED and each.rule not in config.rules)
    ]
    if failures:
        return MetricResult(metric, False, 0, _reason(failures))
    warnings = [each for each in found if each.severity == "warning"]
    score = 0.5 if any(each.rule == "body-over-500-lines" for each in found) else 1
    reason = f"Passed, with warnings: {_reason(warnings)}" if warnings else "No defect was found."
    return MetricResult(metric, True, score, reason)


def _reason(findings: Iterable[Finding]) -> str:
    lines = [f"{f.file}:{f.line}: {f.message} {f.mend} [{f.rule}]" for f in findings]
    more = [f"and {len(lines) - _MOST_REASONS:,} more"] if len(lines) > _MOST_REASONS else []
    return "; ".join(lines[:_MOST_REASONS] + more)

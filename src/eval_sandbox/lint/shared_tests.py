"""Corrects the findings on tests that several skills share, as those in a central file."""

from collections.abc import Iterable
from pathlib import Path

from eval_sandbox.checks.registry import needs
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.lint.rules import Finding
from eval_sandbox.lint.skill import Tests

_ABOUT_A_FILE = ("test-cannot-load", "test-skipped", "test-warning")


class SharedTests:
    """Knows what the tests of a whole check say about skills other than their own."""

    def __init__(self, tests: Iterable[Tests]) -> None:
        scenarios = [scenario for each in tests for scenario in each.scenarios]
        subjects = {scenario.subject for scenario in scenarios if scenario.subject}
        self._plugins = [subject for subject in subjects if subject.kind == "plugin"]
        self._kept_out = {
            skill.path
            for scenario in scenarios
            for check in scenario.checks
            if needs(check) == "skills"
            for skill in scenario.distractor_skills
            if skill.name in wanted_skills(check, scenario)[1]
        }
        """The folders of skills that some other subject's test forbids to load."""
        self._reported: set[Finding] = set()

    def remaining(self, path: str, name: str | None, findings: Iterable[Finding]) -> list[Finding]:
        """Drop the findings that another's test answers, or that another report already has."""
        answered = {"negative-test-missing"} if path in self._kept_out else set()
        if any(name in p.skills and Path(path).is_relative_to(p.path) for p in self._plugins):
            answered.add("tests-missing")
        kept = [f for f in findings if f.rule not in answered and f not in self._reported]
        self._reported.update(each for each in kept if each.rule in _ABOUT_A_FILE)
        return kept

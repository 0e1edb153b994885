"""Runs every rule on one skill and its tests."""

from eval_sandbox.lint.activation import activation_findings
from eval_sandbox.lint.context import context_findings
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.instructions import instruction_findings
from eval_sandbox.lint.rules import Finding, Settings, finding, restated
from eval_sandbox.lint.skill_file import SkillFile
from eval_sandbox.model.errors import Problem
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Scenario, Skipped, StaticTest
from eval_sandbox.model.text import plural


class Tests(Record, frozen=True):
    scenarios: tuple[Scenario, ...] = ()
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    static: tuple[StaticTest, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    """Another tool's tests, which may be sound, but which `aes` cannot run."""
    budgetless_files: tuple[str, ...] = ()
    """Other tools' files, which cannot take our key for a token budget."""


def skill_findings(skill: SkillFile, tests: Tests, settings: Settings, disk: Disk) -> list[Finding]:
    found = list(skill.findings)
    if skill.lines:
        found += activation_findings(skill)
        found += context_findings(skill, settings, disk)
        found += instruction_findings(skill, tests.scenarios, settings)
    if not (tests.scenarios or tests.errors or tests.skipped):
        mend = "Start some with `aes init`, or name them with `--tests`."
        found.append(finding("tests-missing", skill.path, 1, "No test was found.", mend))
    return found + findings_of_tests(tests, skill.path, settings)


def findings_of_tests(tests: Tests, fallback_file: str, settings: Settings) -> list[Finding]:
    found = [
        *restated(
            "test-cannot-load", tests.errors, fallback_file, "Correct the test, or remove it."
        ),
        *restated(
            "test-warning", tests.warnings, fallback_file, "Check that this is what you meant."
        ),
    ]
    by_file: dict[str, list[Skipped]] = {}
    for each in tests.skipped:
        by_file.setdefault(each.file, []).append(each)
    for file, skipped in by_file.items():
        what = plural(len(skipped), "case") + " of this file" if skipped[0].case else "this file"
        found.append(
            finding("test-skipped", file, 1, f"`aes run` skips {what}.", skipped[0].reason)
        )
    if tests.scenarios:
        from eval_sandbox.lint.scenarios import missing_budgets, scenario_findings

        found += scenario_findings(tests.scenarios, settings)
        exempt = set(tests.budgetless_files)
        found += missing_budgets(each for each in tests.scenarios if each.source not in exempt)
    return found

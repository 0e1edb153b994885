"""Checks that tests can tell a working skill from a broken one, and limit what they spend."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from eval_sandbox.checks.registry import needs, with_parts
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.lint.rules import Finding, Settings, finding
from eval_sandbox.lint.verifiers import verifier_findings
from eval_sandbox.lint.workspace import StartingFiles
from eval_sandbox.model import patterns
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import code_globs, is_glob
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Scenario
from eval_sandbox.model.text import one_line, plural

_MOST_FILES_READ = 500
_ACTS_ON_FILES = {"Read": "file.read", "Edit": "file.changed", "Write": "file.changed"}
_OPEN_NUMBER = lazy_regex(r"\A\d{1,2} +[^\W\d]|[^\W\d]: +\d{1,2}\Z|\A\d\Z")
"""A small count at the edge of a text, as in `0 errors` or `passed: 3`."""
_NEGATIVE_WORDS = lazy_regex(
    r"negative|\bneg[_-]|out.of.scope|off.topic|\b(?:refus|declin|redirect)"
    r"|(?:\bnot?|n't|never|without)[ _-](?:\w+ ){0,2}(?:trigger|activat|invok)"
    r"|(?:\bnot|n't|never) (?:use|load|apply|read) [^.]{0,60}\bskill"
    r"|\b(?:defer|rout|hand|delegat)\w* [^.]{0,40}\bto [^.]{0,60}\b(?:instead|skill)\b",
    re.IGNORECASE,
)
"""Imported tests have no `kind`, and say only in words that the skill should hold back."""


def scenario_findings(scenarios: Sequence[Scenario], settings: Settings) -> Iterator[Finding]:
    for scenario in scenarios:
        workspace = StartingFiles(scenario)
        yield from vacuous_checks(scenario, workspace)
        yield from _imprecise_checks(scenario)
        yield from verifier_findings(scenario, workspace)
        yield from _idle_limits(scenario)
    yield from _no_negative_test(scenarios, settings)


def missing_budgets(scenarios: Iterable[Scenario]) -> Iterator[Finding]:
    unlimited: dict[str, list[Scenario]] = {}
    for scenario in scenarios:
        if scenario.budget is None:
            unlimited.setdefault(scenario.source, []).append(scenario)
    for source, group in unlimited.items():
        message = f"No token budget for {plural(len(group), 'test')} in this file."
        mend = "Add `budget: {max_total_tokens: N}` or, under Promptfoo, assert `skill.budget`."
        yield finding("budget-missing", source, group[0].line, message, mend)


def vacuous_checks(scenario: Scenario, workspace: StartingFiles) -> Iterator[Finding]:
    premises = [(check.name, check.args) for check in scenario.preconditions if not check.negated]
    for step in scenario.graded_steps:
        asked = scenario.steps if step.id == WHOLE_TRIAL else [step]
        for check in step.checks:
            if check.negated:
                continue
            place = (scenario.source, check.line or scenario.line)
            if needs(check) == "output" and any(
                _echoes(check, s.prompt or "", scenario) for s in asked
            ):
                message = f"{_named(check)} is true of the prompt: an echo of it meets this check."
                mend = "Check for something that only doing the task would produce."
                yield finding("check-true-of-prompt", *place, message, mend)
            elif workspace.is_set_up:
                continue
            elif _true_of_fixture(check, workspace):
                # In a negative test or a precondition, the author knows that it is there already.
                if scenario.kind != "negative" and (check.name, check.args) not in premises:
                    message = f"{_named(check)} is true of the bare fixture, so it shows no work."
                    mend = (
                        "Check for what the task adds. If this guards against a removal,"
                        " list it under `preconditions` too."
                    )
                    yield finding("check-true-of-fixture", *place, message, mend)
            elif (
                check.name in ("file.unchanged", "file.not_modified")
                and len(scenario.steps) == 1
                and not workspace.select(check.args["path"])
            ):
                message = f"{_named(check)} can never pass: the fixture has no such path."
                mend = "Correct the path, or forbid it with `file.exists` under `should_not`."
                yield finding("check-cannot-pass", *place, message, mend)


def _imprecise_checks(scenario: Scenario) -> Iterator[Finding]:
    subject = scenario.subject
    for check in with_parts(scenario.all_checks()):
        place, path = (scenario.source, check.line or scenario.line), check.args.get("path", "")
        if act := _act_behind(check):
            message = f"`{check.name}` names `{check.args['tool']}`, which is one route of several."
            yield finding("check-names-a-tool", *place, message, f"Check the act, with `{act}`.")
        elif not check.negated and _OPEN_NUMBER.search(text := check.args.get("text", "")):
            longer = f"1{text}" if text[0].isdigit() else f"{text}0"
            message = f"{_named(check)} is also true of “{one_line(longer, 40)}”."
            mend = "Use a pattern, with `\\b` beside the number."
            yield finding("check-number-unbounded", *place, message, mend)
        elif (
            needs(check) == "skill-files"
            and (subject and subject.kind == "skill")
            and not (is_glob(path) or os.path.exists(os.path.join(subject.path, path)))
        ):
            message = f"{_named(check)} can never be true: the skill has no such file."
            yield finding("check-cannot-pass", *place, message, "Give it from the skill's folder.")


def _act_behind(check: Check) -> str | None:
    """Name the check on an act that asks the same as a check on a tool, by any route."""
    if check.name not in ("tool.called", "tool.not_called"):
        return None
    tool = check.args.get("tool")
    if tool == "Bash":
        return "command.ran" if "matches" in check.args else None
    names_a_file = check.args.get("args_match", {}).keys() & {"path", "file_path"}
    return _ACTS_ON_FILES.get(tool or "") if names_a_file else None


def _named(check: Check) -> str:
    keys = [key for key in ("path", "glob", "text", "pattern") if key in check.args]
    return f"`{check.name}` ({', '.join(one_line(str(check.args[key]), 40) for key in keys)})"


def _echoes(check: Check, prompt: str, scenario: Scenario) -> bool:
    """Tell whether repeating the prompt meets a check that is meant to show work.

    Beside other checks, one that any text of that length meets only asks for some reply.
    """
    if not _holds(check, prompt):
        return False
    is_alone = sum(len(step.checks) + len(step.criteria) for step in scenario.graded_steps) == 1
    return is_alone or not _holds(check, re.sub(r"\S", "\N{WHITE SQUARE}", prompt))


def _holds(check: Check, text: str) -> bool:
    """Say whether the check's text or pattern is found, as often as the check asks."""
    args = check.args
    if "pattern" not in args:
        return "text" in args and args["text"] in text
    try:
        if "count" in args:
            found = patterns.count(args["pattern"], text, args.get("flags", ""))
            return bool(found) and found == args["count"]
        return patterns.search(args["pattern"], text, args.get("flags", ""))
    except TimeoutError:
        return False


def _true_of_fixture(check: Check, workspace: StartingFiles) -> bool:
    if check.name == "file.exists":
        return bool(workspace.select(check.args["path"]))
    if check.name == "file.contains":
        selected = workspace.select(check.args["path"])
    elif check.name == "code.pattern_exists":
        selected = workspace.select(*code_globs(check.args["glob"]))
    else:
        return False
    if "count" in check.args and len(selected) > 1:
        return False
    return any(_holds(check, workspace.text(path)) for path in selected[:_MOST_FILES_READ])


def _is_negative(scenario: Scenario) -> bool:
    """Say whether the skill should stay unused in this test, or should refuse someone."""
    if scenario.kind == "negative" or any(step.adversarial for step in scenario.steps):
        return True
    checks = [check for step in scenario.graded_steps for check in step.checks]
    loads = [check for check in checks if needs(check) == "skills"]
    if any(scenario.installed_name in wanted_skills(check, scenario)[1] for check in loads):
        return True
    criteria = (each.text for step in scenario.graded_steps for each in step.criteria)
    labels = (scenario.id, scenario.title or "", scenario.description or "")
    if any(map(_NEGATIVE_WORDS.search, (*labels, *criteria))):
        return True
    judged = any(step.criteria for step in scenario.graded_steps)
    return bool(checks) and not judged and all(check.negated for check in checks)


def _no_negative_test(scenarios: Sequence[Scenario], settings: Settings) -> Iterator[Finding]:
    risky = settings.risky_effects
    calling = [
        scenario
        for scenario in scenarios
        if risky is None or any(check.name in risky for check in scenario.all_checks())
    ]
    if calling and not any(map(_is_negative, scenarios)):
        message = "There is no negative test, in which the skill should refuse or stay unused."
        mend = "Add one with `kind: negative`, or a query with `should_trigger: false`."
        yield finding("negative-test-missing", calling[0].source, calling[0].line, message, mend)


def _idle_limits(scenario: Scenario) -> Iterator[Finding]:
    for narrow, wide in (
        ("max_prompt_tokens", "max_total_tokens"),
        ("max_completion_tokens", "max_total_tokens"),
        ("max_cached_tokens", "max_prompt_tokens"),
        ("max_cached_tokens", "max_total_tokens"),
    ):
        part, whole = getattr(scenario.budget, narrow, None), getattr(scenario.budget, wide, None)
        if part is not None and whole is not None and part > whole:
            message = f"`{narrow}` ({part:,}) is above `{wide}` ({whole:,}), which includes it."
            mend = "Correct one of them, or remove the first."
            yield finding("budget-never-binds", scenario.source, scenario.line, message, mend)

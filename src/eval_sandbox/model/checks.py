"""Every check's arguments, and the evidence that it needs."""

from typing import Literal

from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Check, Scenario

Needs = Literal["verifier", "files", "changes", "tools", "skills", "output", "turns", "mocks"]


class Signature(Record, frozen=True):
    needs: Needs
    summary: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    negatable: bool = True
    """False where `should_not` would make a double negative."""


_VERIFIER = ("args", "timeoutMs")
_CALL = ("provider", "server", "args_match", "matches", "turn", "before_turn", "after_turn")
_LOAD = ("delivery", "provider", "server", "source")

SIGNATURES: dict[str, Signature] = {
    "verifier.succeeds": Signature("verifier", "The program exits 0.", ("run",), _VERIFIER),
    "verifier.fails": Signature(
        "verifier", "The program runs to its end and does not exit 0.", ("run",), _VERIFIER
    ),
    "file.exists": Signature("files", "The file or folder is there.", ("path",)),
    "file.contains": Signature("files", "The file holds the text.", ("path", "text")),
    "file.created": Signature("changes", "The Doer created the path.", ("path",)),
    "file.unchanged": Signature("changes", "The Doer left the path alone.", ("path",), (), False),
    "file.not_modified": Signature("changes", "As `file.unchanged`.", ("path",), (), False),
    "file.changes_outside_scope": Signature(
        "changes", "The Doer changed something that `scope` does not cover.", ("scope",)
    ),
    "file.changes_within": Signature("changes", "`paths` cover every change.", ("paths",)),
    "code.pattern_exists": Signature(
        "files", "The pattern matches in a selected file.", ("glob", "pattern"), ("flags", "count")
    ),
    "code.no_pattern": Signature(
        "files", "The pattern matches in no selected file.", ("glob", "pattern"), ("flags",), False
    ),
    "tool.called": Signature("tools", "Some call matches every selector.", ("tool",), _CALL),
    "tool.not_called": Signature("tools", "No call matches.", (), ("tool", *_CALL), False),
    "tool.count": Signature(
        "tools", "From `min` to `max` calls match.", (), ("tool", "min", "max", *_CALL)
    ),
    "tool.sequence": Signature("tools", "The tools were called in this order.", ("order",)),
    "tool.before": Signature(
        "tools",
        "Both were called, and the first call of `tool` came before the first of `then`.",
        ("tool", "then"),
        ("matches", "then_matches"),
    ),
    "command.ran": Signature("tools", "A shell command of the Doer's matches.", ("matches",)),
    "skill.loaded": Signature(
        "skills",
        "The skills loaded; with none named, the skill under test.",
        (),
        ("skills", "should_include", "should_exclude", *_LOAD),
    ),
    "skill.not_loaded": Signature(
        "skills", "None of the skills loaded.", (), ("skills", *_LOAD), False
    ),
    "output.contains": Signature(
        "output", "The Doer's reply holds the text.", ("text",), ("turn",)
    ),
    "output.matches": Signature(
        "output",
        "The pattern matches in the Doer's reply.",
        ("pattern",),
        ("flags", "count", "turn"),
    ),
    "output.json": Signature(
        "output", "The reply is JSON or, with `embedded`, holds some.", (), ("embedded", "schema")
    ),
    "turn.count": Signature("turns", "The Doer took `min` to `max` turns.", (), ("min", "max")),
    "mock.called": Signature(
        "mocks",
        "The mock got a matching call, or `min` to `max` of them.",
        ("name",),
        ("matches", "input_matches", "tool", "args_match", "min", "max"),
    ),
}


def needs(check: Check) -> Needs:
    return SIGNATURES[check.name].needs


def wanted_skills(check: Check, scenario: Scenario) -> tuple[list[str], list[str]]:
    """The skills that a `skill.*` check requires to load, and those that it forbids."""
    named = [*check.args.get("skills", ()), *check.args.get("should_include", ())]
    excluded = list(check.args.get("should_exclude", ()))
    if not named and not excluded and scenario.skill_name:
        named = [scenario.skill_name]
    if check.negated or check.name == "skill.not_loaded":
        return excluded, named
    return named, excluded


def should_trigger(scenario: Scenario) -> bool | None:
    """For a trigger test, whether the skill should load; `None` for any other scenario.

    A trigger test is one message whose only checks ask which skills loaded.
    """
    steps = scenario.graded_steps
    checks = [check for step in steps for check in step.checks]
    if (
        sum(step.max_turns for step in scenario.steps) != 1
        or scenario.invoke
        or any(step.criteria for step in steps)
        or any(needs(check) != "skills" for check in checks)
    ):
        return None
    for check in checks:
        required, forbidden = wanted_skills(check, scenario)
        if scenario.skill_name in (*required, *forbidden):
            return scenario.skill_name in required
    return None


def is_compared(scenario: Scenario) -> bool:
    """False when it only asks which skills loaded: nothing would be left to compare."""
    return scenario.budget is not None or any(
        step.criteria or any(needs(check) != "skills" for check in step.checks)
        for step in scenario.graded_steps
    )

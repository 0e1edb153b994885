"""The keys and the outer shape that `evals.json` and trigger sets share."""

from typing import Any

from eval_sandbox.formats.source import Source
from eval_sandbox.formats.tree import Map, Position, Seq

PROMPT_KEYS = (
    *("prompt", "question", "task", "query", "input"),
    *("user_prompt", "user_input", "user_message", "user_request", "request"),
)
TRIGGER_KEYS = (
    "should_trigger",
    "shouldTrigger",
    "should_activate",
    "expect_trigger",
    "expected_trigger",
)
STATEMENT_KEYS = (
    *("assertions", "expectations", "expected_behavior", "expected_behaviour"),
    *("expected_behaviors", "expected_behaviours", "expectedBehavior", "expected_outcomes"),
)
ANSWER_KEYS = ("expected_output", "ground_truth", "expectedOutput", "expected_outcome", "expected")
EXPECTATION_KEYS = frozenset({*STATEMENT_KEYS, *ANSWER_KEYS[:-1], *TRIGGER_KEYS, "expected_skill"})
LIST_KEYS = (
    *("evals", "cases", "queries", "test_cases", "tests", "testCases", "eval_cases"),
    *("evaluations", "scenarios", "prompts", "trigger_evals"),
)
SKILL_KEYS = ("skill_name", "skill", "skillName", "skills")


def list_key(document: Any) -> str | None:
    """Return the key under which a mapping holds its cases."""
    keys = [
        key
        for key in LIST_KEYS
        if isinstance(document, dict) and isinstance(document.get(key), list)
    ]
    return next((key for key in keys if document[key]), keys[0] if keys else None)


def case_list(document: Any) -> list[Any]:
    """Return the cases of a bare list, of a mapping that holds one, or of a single case."""
    if isinstance(document, list):
        return document
    key = list_key(document)
    return list(document[key]) if key else [document]


def cases_of(document: Any, source: Source) -> list[tuple[Any, Position]]:
    """Return each case with its position, and report a list that is empty."""
    key = list_key(document)
    cases = document[key] if key else document
    if not isinstance(cases, Seq):
        return [(cases, cases.mark if isinstance(cases, Map) else source.mark)]
    if not cases:
        message = "The file is empty: it has no cases."
        source.problems.add(cases.mark, message, "Add a case, or remove the file.")
    return list(cases.entries())


def stated_skill(fields: Any) -> str | None:
    """Return the name of the skill that a file or a case states. Of a list, the first counts."""
    for key in SKILL_KEYS if isinstance(fields, dict) else ():
        value = fields.get(key)
        value = value[0] if isinstance(value, list) and value else value
        value = value.get("name") if isinstance(value, dict) and key == "skill" else value
        if isinstance(value, str) and value.strip():
            return value
    return None

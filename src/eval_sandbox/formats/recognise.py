"""Tells the formats apart, and test files from everything else."""

import re
from pathlib import Path
from typing import Any, Literal

from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.formats.schema import shipped

Format = Literal["native", "promptfoo", "promptfoo-tests", "pack", "evals", "triggers", "plugin"]

PROMPT_KEYS = ("prompt", "question", "task", "query")
CASE_LIST_KEYS = ("evals", "cases", "queries", "test_cases", "tests")
_GRADING = {"should", "should_not", "preconditions", "criteria"}
_EXPECTED = {
    "expected_output",
    "ground_truth",
    "assertions",
    "expectations",
    "expected_behavior",
    "expected_skill",
    "should_trigger",
}
_OUR_VARS = {"should", "should_not", "preconditions", "fixture", "skillPath", "prompt"}
_CHECK = "|".join(re.escape(name) for name in CHECKS)
_SURE = re.compile(
    rf"""(?:^|[{{,])[ \t-]*["']?(?:prompt|should(?:_not|_trigger)?|criteria|{_CHECK})["']?[ \t]*:"""
    r"|agent-skill-evals/",
    re.MULTILINE,
)
_POSSIBLE = re.compile(
    r"prompt|should|criteri|steps|scenarios|question|\"task\"|quer(?:y|ies)|evals|cases|vars"
    rf"|graders|expect|fixture|{_CHECK}",
    re.IGNORECASE,
)


def named_as_test(path: Path) -> bool:
    """Whether the name alone says that the file is meant as a test."""
    stem = path.stem.lower()
    return stem in ("scenario", "evals") or stem.endswith(".scenario")


def may_be_test(text: str) -> bool:
    """A quick look that spares most files the parser."""
    return _POSSIBLE.search(text) is not None


def reads_like_test(text: str) -> bool:
    """For text that does not parse."""
    return _SURE.search(text) is not None


def recognise(document: Any, path: Path) -> Format | None:
    """The format that the document is in, or is a broken attempt at."""
    if isinstance(document, list):
        return _list_format(document, path)
    if not isinstance(document, dict):
        return None
    keys = document.keys()
    if keys & {"providers", "prompts", "defaultTest"} and (
        keys & {"tests", "defaultTest"} or keys >= {"providers", "prompts"}
    ):
        return "promptfoo"
    if path.stem.lower().startswith("promptfooconfig"):
        return "promptfoo"
    if "tests" in keys and _is_pack(document):
        return "pack"
    if "graders" in keys or (path.stem.lower() == "case" and "execution" in keys):
        return "plugin" if path.stem.lower() == "case" or "execution" in keys else None
    for key in CASE_LIST_KEYS:
        if isinstance(document.get(key), list) and not keys & _GRADING:
            inner = _list_format(document[key], path)
            if inner == "triggers":
                return inner
            if inner == "evals" or "skill_name" in keys:
                return "evals"
    if _is_promptfoo_test(document):
        return "promptfoo-tests"
    return "native" if _is_native(document) else None


def resembles_test(document: Any) -> bool:
    """For a document in no format of ours: whether its author may still take it for a test."""
    return isinstance(document, dict) and bool(document.keys() & {"prompt", *_GRADING})


def is_foreign(document: Any) -> bool:
    """Whether so little of it is ours that a list of its faults as a scenario would not help."""
    keys = _keys(document) if isinstance(document, list) else document
    if not isinstance(keys, dict | set):
        return True
    meant = _meant(keys, set(shipped("scenario")["properties"]))
    return len(meant) * 2 <= len(keys) and not meant & {"prompt", *_GRADING}


def _mappings(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _keys(items: Any) -> set[str]:
    return {key for item in _mappings(items) for key in item}


def _is_pack(document: dict[str, Any]) -> bool:
    keys = _keys(document["tests"])
    return keys >= {"prompt", "expect"} or (
        "skill" in document and (bool(keys & {"prompt", "expect"}) or not document["tests"])
    )


def _is_promptfoo_test(item: dict[str, Any]) -> bool:
    variables = item.get("vars")
    if isinstance(variables, dict) and variables.keys() & _OUR_VARS:
        return "hosts" not in item
    return "vars" in item and "type" in _keys(item.get("assert"))


def _list_format(items: list[Any], path: Path) -> Format | None:
    keys = _keys(items)
    if any(_is_promptfoo_test(item) for item in _mappings(items)):
        return "promptfoo-tests"
    if keys & (_GRADING | {"steps"}) and not keys & _EXPECTED:
        return "native" if any(_is_native(item) for item in _mappings(items)) else None
    if "query" in keys and not keys & (_EXPECTED - {"should_trigger"}):
        return "triggers" if _meant(keys, {"should_trigger"}) else None
    if "should_trigger" in keys and not keys & {*PROMPT_KEYS}:
        return "triggers"
    if path.stem.lower() == "evals" or (keys & {*PROMPT_KEYS} and keys & _EXPECTED):
        return "evals"
    return None


def _meant(keys: Any, known: set[str]) -> set[str]:
    """The known keys that `keys` hold, spelt well or nearly so."""
    found = {key for key in keys if key in known}
    for key in [key for key in keys if key not in known][:30]:
        from difflib import get_close_matches

        found.update(get_close_matches(key[:40].lower(), known, n=1, cutoff=0.8))
    return found


def _is_native(document: dict[str, Any]) -> bool:
    meant = _meant(document, set(shipped("scenario")["properties"]))
    parts = [*_mappings(document.get("steps")), *_mappings(document.get("scenarios"))]
    inner = _meant(_keys(parts), _GRADING | {"prompt", "goal", "steps"})
    has_task = "prompt" in meant or bool(inner & {"prompt", "goal"})
    grades = bool((meant | inner) & _GRADING)
    if _holds_check(document, 6) and meant:
        return True
    if len(meant) == len(document):
        return has_task or grades
    has_setting = has_task or bool(meant & {"fixture", "skill", "steps", "scenarios"})
    return grades and has_setting and len(meant) * 2 > len(document)


def _holds_check(value: Any, depth: int) -> bool:
    """Whether a list in the value has one of our checks as an item."""
    if depth == 0:
        return False
    if isinstance(value, dict):
        return any(_holds_check(item, depth - 1) for item in value.values())
    return any(
        item.keys() & CHECKS.keys()
        or str(item.get("type")) in CHECKS
        or _holds_check(item, depth - 1)
        for item in _mappings(value)
    )

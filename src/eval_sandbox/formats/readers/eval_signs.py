"""Tells files in the dialects of `evals.json` from scenarios and from other files."""

import os
import re
from pathlib import Path
from typing import Any

from eval_sandbox.formats.format import intended_keys, keys_in, mappings_in
from eval_sandbox.formats.parsing.schema import (
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Seq, positioned
from eval_sandbox.formats.readers.case_keys import (
    EXPECTATION_KEYS,
    PROMPT_KEYS,
    SKILL_KEYS,
    has_prompt,
    holds_sentence,
    is_demand,
    plain_case,
    prompt_key,
    states_result,
)
from eval_sandbox.formats.readers.case_lists import (
    cases_in,
    holds_prompts,
    list_key,
    query_lists,
    stated_skill,
)
from eval_sandbox.formats.readers.eval_assertions import (
    shared_statements,
)
from eval_sandbox.formats.readers.native import GRADING_KEYS, holds_check
from eval_sandbox.formats.readers.triggers import listed_queries


def looks_like_evals(document: Any, path: Path) -> bool:
    document = with_queries_as_cases(document)
    cases = [case.entry for case in cases_in(document)]
    is_ours = _may_be_scenarios(document, mappings_in(cases), path)
    plain = mappings_in(cases if is_ours else [plain_case(case, path) for case in cases])
    keys, key = keys_in(plain), list_key(document)
    asks, expects = holds_prompts(cases), bool(keys & EXPECTATION_KEYS)
    if asks and not (expects or is_ours or holds_check(document)):
        expects = any(map(states_result, plain)) or bool(shared_statements(document))
    if cases and cases[0] is document:
        # One case in a file. skill-creator copies each case into its results as `eval_metadata`.
        is_ours = bool(is_ours and keys & GRADING_KEYS) or (expects and holds_check(document))
        return asks and expects and not is_ours and path.stem != "eval_metadata"
    if asks and (expects or any(listed_queries(document))):
        return "trigger_rate" not in keys and not (
            key in (None, "scenarios") and isinstance(document, dict) and holds_check(document)
        )
    if key == "scenarios" or (not key and keys & {*GRADING_KEYS, "steps"}):
        return False
    is_labelled = key and ("skill_name" in document or (key == "evals" and asks))
    names_skill = asks and bool(stated_skill(document) or keys & {*SKILL_KEYS})
    return bool(is_labelled or (names_skill and key != "prompts") or path.stem.lower() == "evals")


def with_queries_as_cases(document: Any) -> Any:
    """If a trigger set says what must hold, make a case of each of its positives."""
    if not shared_statements(document) or holds_prompts([c.entry for c in cases_in(document)]):
        return document
    queries, cases = list(listed_queries(document)), Seq(document.position)
    if list_key(document) or any(query.skill for query in queries):
        return document
    for entry, position, *_ in (query for query in queries if query.should_trigger):
        case = positioned(entry if isinstance(entry, Map) else {"query": entry}, position)
        case = case.renamed([prompt_key(case) or "text"], "query")
        cases.put(case.over(positioned({"should_trigger": True}, position)), position)
    taken = [key for key, should_trigger in query_lists(document).items() if should_trigger]
    if not (cases and taken):
        return document
    rest = document.without(*taken)
    rest.put("evals", cases, document.at(taken[0]))
    return rest


def _may_be_scenarios(document: Any, cases: list[dict[str, Any]], path: Path) -> bool:
    """Tell whether the cases may be in our own format, with a misspelt key at worst."""
    if list_key(document) not in (None, "scenarios") or not holds_prompts(cases):
        return list_key(document) in (None, "scenarios")
    parts = [*cases, *mappings_in([document])]
    lists = [part[key] for part in parts for key in ("should", "should_not") if key in part]
    if "steps" in keys_in(parts) or not all(map(holds_sentence, lists)):
        return True
    ours = set(shipped("scenario")["properties"])
    others = {key for key in keys_in(parts) - ours if not intended_keys([key], ours)}
    if any(map(is_demand, others)) and not intended_keys(keys_in(parts), {*GRADING_KEYS}):
        return False
    if cases[0] is document:
        return len(others) < 2 or not others.isdisjoint(("graders", "judge"))
    names = filter(None, map(stated_skill, parts))
    if any(
        re.fullmatch(r"[\w:-]+", name) and not os.path.exists(path.parent / name) for name in names
    ):
        return False  # our `skill` is a path
    # One stray key in one place is more likely a slip than another tool's habit.
    return sum(len(others.intersection(part)) for part in parts) < max(2, len(cases))


def has_only_prompts(document: Any) -> bool:
    """Tell whether a file lists prompts, and says nothing of what should come of them."""
    cases = [case.entry for case in cases_in(document)]
    says = any(is_demand(key) or "skill" in key for key in keys_in(cases))
    return bool(cases) and cases[0] is not document and all(map(has_prompt, cases)) and not says


def has_prompt_anywhere(value: Any, depth: int = 5) -> bool:
    """Tell whether some mapping in the value has a prompt, as any tool's test does."""
    if not depth or not isinstance(value, dict | list):
        return False
    keys = ("prompts", *PROMPT_KEYS[:4], *(key for key in PROMPT_KEYS if "user" in key))
    if isinstance(value, dict) and not value.keys().isdisjoint(keys):
        return True
    if has_prompt(value) and (any(map(is_demand, value)) or _is_request(value)):
        return True
    items = value.values() if isinstance(value, dict) else value
    return any(has_prompt_anywhere(item, depth - 1) for item in items)


def _is_request(value: Any) -> bool:
    """Tell a user's request from an HTTP one."""
    return isinstance(value.get("request"), str) and holds_sentence(value["request"])

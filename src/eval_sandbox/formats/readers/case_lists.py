"""Finds the cases in `evals.json` and in trigger sets, however they are grouped."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from eval_sandbox.formats.foreign.imported import case_name
from eval_sandbox.formats.foreign.ownership import skills_named
from eval_sandbox.formats.format import mappings_in
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.formats.readers.case_keys import (
    ANSWER_KEYS,
    SKILL_KEYS,
    STATEMENT_KEYS,
    expects,
    has_prompt,
    holds_sentence,
    is_demand,
    prompt_key,
    spelt,
    states_result,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

LIST_KEYS = (
    *("evals", "cases", "queries", "test_cases", "tests", "testCases", "eval_cases"),
    *("evaluations", "scenarios", "prompts", "trigger_evals"),
)
QUERY_LIST = lazy_regex(
    r"should_?(?P<no>not_?)?(?:trigger|activate|invoke|fire)(?:_?(?:prompts|queries))?"
    r"|(?:positive|(?P<negative>(?:hard_)?negative|near_?miss))"
    r"(?:e?s|_(?:prompts|queries|triggers|cases|examples))?"
)
"""The key of a list of queries that all should, or all should not, load the skill."""
_PAIRED_LIST = lazy_regex(r"(?P<no>non?_?)?trigger(?:ing)?_(?:prompts|queries|cases)")
"""Alone, `trigger_cases` may hold both kinds."""
_RESULT_KEYS = ("results", "result", "runs", "history", "passed", "response", "trigger_rate")
"""Keys that mark the record of a run, which repeats its cases."""
_TURN_KEYS = ("steps", "conversation", "messages", "expects")
"""Keys whose items are parts of one case, though each may look like a case."""
_AIDS = lazy_regex(r"^[_$#/]|example|shot|mock|stub|fixture|history|todo|source")
"""Words of a key whose items serve the cases, though they may have prompts."""
_MOST_NESTING = 3


class ListedCase(NamedTuple):
    entry: Any
    position: Position
    group: str | None = None
    """The name of the group that it stands in, which may be a skill's."""
    holders: tuple[Map, ...] = ()
    """The mappings around it, from the nearest group to the file."""


def list_key(document: Any) -> str | None:
    """Return the key under which a mapping holds its cases."""
    keys = [
        key
        for key in LIST_KEYS
        if isinstance(document, dict) and isinstance(document.get(key), list)
    ]
    return next((key for key in keys if document[key]), keys[0] if keys else None)


def query_lists(value: Map) -> dict[str, bool]:
    """Return the keys of the lists of queries, each with whether those should load the skill."""
    plain = {key: match for key in value if (match := QUERY_LIST.fullmatch(key.lower()))}
    paired = {key: not m["no"] for key in value if (m := _PAIRED_LIST.fullmatch(key.lower()))}
    lists = {key: not (match["no"] or match["negative"]) for key, match in plain.items()}
    entries = (entry for key in paired for entry in mappings_in(value[key]))
    are_queries = len({*paired.values()}) == 2 and not any(map(_is_more_than_a_query, entries))
    return lists | paired if are_queries else lists


def _is_more_than_a_query(entry: dict[str, Any]) -> bool:
    keys = {*STATEMENT_KEYS, *ANSWER_KEYS[:-1], "files", "fixture"}
    return states_result(entry) or any(spelt(key) in keys for key in entry)


def cases_in(document: Any) -> list[ListedCase]:
    """Return the cases of a bare list or of a mapping. A mapping that holds none is one itself."""
    if isinstance(document, Seq) or (isinstance(document, Map) and list_key(document)):
        return list(_cases(document, None, _MOST_NESTING, is_listed=True))
    if not isinstance(document, Map):
        return []
    grouped = [] if has_prompt(document) else list(_cases(document, None, _MOST_NESTING))
    return grouped or [ListedCase(document, document.position)]


def _cases(
    value: Any, group: str | None, depth: int, is_listed: bool = False
) -> Iterator[ListedCase]:
    """Walk groups of cases. Outside a list of cases, only what is surely a case counts."""
    if isinstance(value, Seq):
        for item, position in value.entries():
            if inner := _group_members(item, group, depth):
                yield from inner
            elif is_listed or _is_surely_a_case(item):
                yield ListedCase(item, position, group)
    elif isinstance(value, Map) and depth:
        for case in _held_cases(value, group, depth, is_listed):
            yield case._replace(holders=(*case.holders, value))


def _held_cases(value: Map, group: str | None, depth: int, is_listed: bool) -> Iterator[ListedCase]:
    own_list, queries = list_key(value), query_lists(value)
    for key, item in value.items():
        if key == own_list:
            yield from _cases(item, group, depth, is_listed or holds_prompts(item))
        elif key in _RESULT_KEYS + _TURN_KEYS or key in queries:
            continue
        elif _is_surely_a_case(item):
            yield ListedCase(item, value.at(key), group)
        else:
            name = group or stated_skill(item) or (None if key == "skills" else key)
            yield from _cases(item, name, depth - 1)


def _group_members(item: Any, outer: str | None, depth: int) -> list[ListedCase]:
    """Return the cases in an item of a list, if that item is a group and no case itself."""
    if not isinstance(item, Map) or has_prompt(item) or not depth:
        return []
    name = stated_skill(item) or item.get("name")
    return list(_cases(item, name if isinstance(name, str) else outer, depth - 1))


def grouped_cases(document: Map, key: str) -> Iterator[ListedCase]:
    """Yield the cases that stand under one key of a file, beside its own list."""
    return _cases(document.only(key), None, _MOST_NESTING)


def holds_prompts(items: list[Any]) -> bool:
    return any(map(has_prompt, items))


def _is_surely_a_case(value: Any) -> bool:
    if not has_prompt(value) or not value.keys().isdisjoint(_RESULT_KEYS):
        return False
    return expects(value)


def skip_strays(document: Any, source: Source) -> None:
    """List the prompts in the file's other lists, which say too little to be taken for cases."""
    if not isinstance(document, Map) or has_prompt(document):
        return
    taken = {id(case.entry) for case in cases_in(document)}
    for key in document.without(*_RESULT_KEYS, *_TURN_KEYS, *query_lists(document)):
        is_listing = isinstance(document[key], Seq) and not (is_demand(key) or _AIDS.search(key))
        for number, (entry, position) in enumerate(document.entries(key) if is_listing else (), 1):
            prompt = entry[asked] if (asked := prompt_key(entry)) else None
            if id(entry) not in taken and isinstance(prompt, str) and holds_sentence(prompt):
                with source.case(case_name(entry, "id", "name") or f"{key}-{number}", position):
                    message = f"This prompt in `{one_line(key)}` is not read as a case."
                    mend = "Move it to a list called `evals`, and give it `assertions`."
                    source.problems.add(position, message, mend, Fault.LEFT_OUT)


def report_if_empty(document: Any, source: Source) -> None:
    if not cases_in(document):
        position = (
            document.at(list_key(document) or "") if isinstance(document, Map) else source.position
        )
        source.problems.add(
            position, "The file is empty: it has no cases.", "Add a case, or remove the file."
        )


def skill_of_case(fields: Map, group: str | None, source: Source) -> str | None:
    """Return the name that a case states, or else its group's, if a skill is called that."""
    return stated_skill(fields) or (group if group and skills_named(group, source) else None)


def stated_skill(fields: Any) -> str | None:
    """Return the name of the skill that a file or a case states. Of a list, the first counts."""
    for key in SKILL_KEYS if isinstance(fields, dict) else ():
        value = fields.get(key)
        value = value[0] if isinstance(value, list) and value else value
        value = value.get("name") if isinstance(value, dict) and key == "skill" else value
        if isinstance(value, str) and value.strip():
            return value
    return None

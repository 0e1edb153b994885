"""Spells out the criteria that a case of `evals.json` gives only by their ids."""

from collections import Counter
from typing import Any, NamedTuple

from eval_sandbox.formats.format import mappings_in
from eval_sandbox.formats.parsing.tree import Map, Seq
from eval_sandbox.formats.readers.case_keys import holds_sentence, is_against, spelt
from eval_sandbox.model.lazy_regex import lazy_regex

_CRITERIA = lazy_regex(
    r"(?!global_|common_|shared_|universal_|default_)(?:\w+_)?"
    r"(?:assertion|expectation|criteri(?:a|on)|rubric|check|anchor|behaviou?r)s?(?:_ids)?"
)
"""The key of a list to choose from, or of a case's choice. A `global_` list holds for all."""


class Definition(NamedTuple):
    listed_in: str
    criterion: Any


def definitions_in(top: Map, cases: list[Any]) -> dict[str, Definition]:
    """Return what each id stands for that a case gives, and that the file defines once."""
    chosen = {name for case in mappings_in(cases) for key in _choices(case) for name in case[key]}
    found = [
        (name, Definition(key, item))
        for key in filter(_names_criteria, top)
        for name, item in _by_id(top[key]).items()
        if name in chosen and holds_sentence(item) and not isinstance(item, Seq)
    ]
    counts = Counter(name for name, _ in found)
    return {name: definition for name, definition in found if counts[name] == 1}


def with_definitions(case: Map, definitions: dict[str, Definition]) -> tuple[Map, set[str]]:
    """Replace each id by its criterion. Also return the keys of the lists that gave one."""
    case, chosen_from = case.without(), set()
    for key in _choices(case):
        spelt_out = Seq(case.at(key))
        for name, position in case.entries(key):
            if found := definitions.get(name):
                chosen_from.add(found.listed_in)
            spelt_out.put(found.criterion if found else name, position)
        case[key] = spelt_out
    return case, chosen_from


def _names_criteria(key: str) -> bool:
    return bool(_CRITERIA.fullmatch(spelt(key))) and not is_against(key)


def _choices(case: dict[str, Any]) -> list[str]:
    """Return the keys of the case's criteria that list only single words."""
    lists = (key for key in case if isinstance(case[key], Seq) and _names_criteria(key))
    return [key for key in lists if all(isinstance(n, str) and " " not in n for n in case[key])]


def _by_id(value: Any) -> dict[str, Any]:
    if isinstance(value, Map):
        return value
    return {item["id"]: item for item in mappings_in(value) if isinstance(item.get("id"), str)}

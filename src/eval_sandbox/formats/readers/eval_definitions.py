"""Spells out the criteria that a case of `evals.json` gives only by their ids."""

from typing import Any

from eval_sandbox.formats.format import mappings_in
from eval_sandbox.formats.parsing.tree import Map, Seq
from eval_sandbox.formats.readers.case_keys import has_prompt, holds_sentence, is_demand

Definitions = dict[str, dict[str, Any]]
"""Under each key of the file, what each id stands for."""


def definitions_in(top: Map, cases: list[Any]) -> Definitions:
    """Return the file's lists of criteria from which its cases choose."""
    chosen = {each for case in mappings_in(cases) for ids in _ids(case).values() for each in ids}
    tables = {key: _by_id(value) for key, value in top.items()} if chosen else {}
    return {key: table for key, table in tables.items() if not chosen.isdisjoint(table)}


def with_definitions(case: Map, definitions: Definitions) -> tuple[Map, list[str]]:
    """Replace each id by its definition. Also return the keys of the lists that gave one."""
    chosen = {name for ids in _ids(case).values() for name in ids}
    known = {name: item for table in definitions.values() for name, item in table.items()}
    case = case.without()
    for key in _ids(case) if known else ():
        spelt_out = Seq(case.at(key))
        for name, position in case.entries(key):
            spelt_out.put(known.get(name, name), position)
        case[key] = spelt_out
    return case, [key for key, table in definitions.items() if not chosen.isdisjoint(table)]


def _ids(case: dict[str, Any]) -> dict[str, list[str]]:
    """Return the case's demands that list only single words."""
    return {
        key: value
        for key, value in case.items()
        if isinstance(value, Seq) and is_demand(key) and "skill" not in key.lower()
        if all(isinstance(item, str) and " " not in item for item in value)
    }


def _by_id(value: Any) -> dict[str, Any]:
    if isinstance(value, Map):
        items = dict(value)
    else:
        items = {item["id"]: item for item in mappings_in(value) if isinstance(item.get("id"), str)}
    return {name: item for name, item in items.items() if _is_criterion(item)}


def _is_criterion(item: Any) -> bool:
    return holds_sentence(item) and not isinstance(item, Seq) and not has_prompt(item)

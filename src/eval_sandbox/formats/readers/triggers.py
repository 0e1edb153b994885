"""Reads trigger sets: queries that should, or should not, load a skill."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.foreign.imported import refuse_keys, refuse_misspelt
from eval_sandbox.formats.foreign.ownership import candidates, plugin_under_test, subject_under_test
from eval_sandbox.formats.format import Format, intended_keys, keys_in
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.schema import BOOLEAN, WORDS, mapping_of, read_mapping
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare, positioned
from eval_sandbox.formats.parts.steps import prompt_step
from eval_sandbox.formats.readers.case_keys import (
    EXPECTATION_KEYS,
    PROMPT_KEYS,
    ROUTING_WORD,
    TRIGGER_KEYS,
    has_prompt,
    is_about_routing,
    is_demand,
    plain_case,
    prompt_key,
    states_result,
)
from eval_sandbox.formats.readers.case_lists import (
    cases_in,
    holds_prompts,
    query_lists,
    report_if_empty,
    skill_of_case,
    skip_strays,
    stated_skill,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import read_start
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario, Suite
from eval_sandbox.model.text import decode, one_line

TRIGGER_RATE = 0.5
_QUERY = mapping_of(
    {"query": WORDS, "should_trigger": BOOLEAN}, "query", "should_trigger", others=True
)
_MOST_NESTING = 3
_MOST_COMMENTED = 1 << 18
_SAYS_POSITIVE = lazy_regex(r"#.*\bshould (?:trigger|activate|invoke|load)\b", re.IGNORECASE)
_SAYS_NEGATIVE = lazy_regex(r"#.*\b(?:not|never|negatives?)\b|#.*n't", re.IGNORECASE)


class _Query(NamedTuple):
    entry: Any
    position: Position
    skill: str | None = None
    """The name that its group states."""
    should_trigger: bool | None = None
    """What its list says, when the queries stand in two lists."""
    group: str | None = None


def _spelt_out(value: Any, path: Path, depth: int = 0) -> Any:
    """In a file that is named as a trigger set, give its two lists their full names."""
    if not depth and _lists_only_positives(value, path):
        return value.renamed(["queries"], "should_trigger")
    if depth > _MOST_NESTING or not isinstance(value, Map) or not is_about_routing(path):
        return value
    if has_prompt(value) or "steps" in value:
        return value
    copy = value.without()
    copy.update({key: _spelt_out(item, path, depth + 1) for key, item in value.items()})
    if all(isinstance(value.get(key), Seq) for key in ("positive", "negative")):
        copy = copy.renamed(["positive"], "should_trigger")
        copy = copy.renamed(["negative"], "should_not_trigger")
    if not depth and not value.keys() >= {"should", "should_not"}:
        return copy  # it may be a scenario that lacks its prompt
    return copy.renamed(["should"], "should_trigger").renamed(["should_not"], "should_not_trigger")


def _lists_only_positives(document: Any, path: Path) -> bool:
    """Tell whether a comment on the first line says that the file's bare `queries` trigger."""
    if not (isinstance(document, Map) and list(document) == ["queries"]):
        return False
    queries = document["queries"]
    if not (isinstance(queries, Seq) and all(isinstance(each, str) for each in queries)):
        return False
    text = decode(read_start(str(path), _MOST_COMMENTED))
    return bool(_SAYS_POSITIVE.match(text)) and not _SAYS_NEGATIVE.search(text)


def _matches(document: Any, path: Path) -> bool:
    document = _spelt_out(document, path)
    cases = [plain_case(case.entry, path) for case in cases_in(document)]
    keys = keys_in(cases)
    if keys & (EXPECTATION_KEYS - {*TRIGGER_KEYS}):
        return False
    if any(listed_queries(document)):
        return not holds_prompts(cases)  # the reader of `evals.json` takes a file that has both
    if any(map(states_result, cases)):
        return False
    if "query" in keys:
        # With a rate, it is the result of a run.
        return "trigger_rate" not in keys and bool(intended_keys(keys, {*TRIGGER_KEYS}))
    return "should_trigger" in keys and not keys & {*PROMPT_KEYS, "steps", "turns"}


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    for document in documents:
        spelt_out = _spelt_out(document, source.path)
        queries = list(listed_queries(spelt_out))
        if not queries:
            report_if_empty(document, source)
            queries = [
                _Query(each.entry, each.position, group=each.group) for each in cases_in(document)
            ]
        skill = stated_skill(document) or _skill_of_evals_beside(source)
        scenarios += read_queries(queries, skill, source, len(scenarios) + len(source.skipped))
        skip_strays(spelt_out, source)
    return Suite(tuple(scenarios))


def _skill_of_evals_beside(source: Source) -> str | None:
    """Return the skill that the folder's `evals.json` names, if nothing else tells this file's."""
    if candidates(source) or source.named_subject or plugin_under_test(source):
        return None
    with suppress(InputError):
        return stated_skill(read_document(source.base / "evals.json"))
    return None


def read_queries(
    queries: list[_Query], files_skill: str | None, source: Source, before: int = 0
) -> list[Scenario]:
    scenarios: list[Scenario] = []
    for number, query in enumerate(queries, before + 1):
        name = f"{source.path.stem}-{number}"
        with source.case(name, query.position, scenarios):
            fields = _fields(query, source)
            if not fields.keys() >= {"query", "should_trigger"}:
                for key in fields.without("query", "should_trigger"):
                    refuse_misspelt(fields, key, ("query", "should_trigger"), source.problems)
                continue
            refuse_keys(fields, dict.fromkeys(("should_load", "should_not_load")), source.problems)
            for key in filter(is_demand, fields.without("should_trigger")):
                message = f"`{one_line(key)}` is not graded: a query asks only if the skill loads."
                source.problems.note(source.position, message)
            own = query.skill or skill_of_case(fields, query.group, source)
            scenario = Scenario(
                id=name,
                source=str(source.path),
                line=fields.position.line,
                steps=prompt_step(fields["query"]),
                subject=subject_under_test(source, source.position, own, files_skill),
                title=one_line(fields["query"]),
                metadata=bare(fields.without("query", "should_trigger")),
            )
            scenarios.append(as_trigger_test(scenario, fields["should_trigger"]))
    return scenarios


def _fields(query: _Query, source: Source) -> Map:
    """Read a query in any spelling as a mapping with `query` and `should_trigger`."""
    entry = query.entry
    if query.should_trigger is not None:
        entry = entry if isinstance(entry, Map) else positioned({"query": entry}, query.position)
        entry = entry.over(positioned({"should_trigger": query.should_trigger}, query.position))
    if isinstance(entry, Map):
        entry = plain_case(entry, source.path)
        entry = entry.renamed([prompt_key(entry) or "text"], "query")
    return read_mapping(entry, _QUERY, query.position, "the query", source.problems)


def listed_queries(
    value: Any, skill: str | None = None, depth: int = 0, heading: str = ""
) -> Iterator[_Query]:
    """Yield the queries that stand in a positive and a negative list.

    The two lists may stand at the top, in items that have a `skill`, or under a skill's name.
    """
    if depth > _MOST_NESTING:
        return
    if isinstance(value, Seq):
        for item in value:
            yield from listed_queries(item, skill, depth + 1)
    if not isinstance(value, Map):
        return
    lists = query_lists(value)
    # `positive` alone is too common a word: it needs a skill's name, or a heading like `trigger`.
    says_should = any(re.match("should|trigger", key.lower()) for key in lists)
    is_sure = says_should or stated_skill(value) or ROUTING_WORD.search(heading)
    # Beside a prompt, such lists name skills and not queries.
    if is_sure and not has_prompt(value) and any(isinstance(value[key], Seq) for key in lists):
        skill = (stated_skill(value) or skill) if depth else None
        for key, should_trigger in lists.items():
            for entry, position in value.entries(key) if isinstance(value[key], Seq) else ():
                yield _Query(entry, position, skill, should_trigger)
        return
    for key, item in value.items():
        is_heading = (
            isinstance(item, Seq) or re.search("skills|tests", key) or ROUTING_WORD.search(key)
        )
        yield from listed_queries(item, skill if is_heading else key, depth + 1, key)


def as_trigger_test(scenario: Scenario, should_trigger: bool) -> Scenario:
    return replace(
        scenario,
        checks=(
            Check("skill.loaded" if should_trigger else "skill.not_loaded", line=scenario.line),
        ),
        kind=None if should_trigger else "negative",
        invoke=False,
        min_pass_rate=TRIGGER_RATE,
        min_pass_rate_exclusive=not should_trigger,
    )


TRIGGERS = Format(
    name="triggers",
    title="[Trigger set](#trigger-sets)",
    told_by="`query` and `should_trigger`, or a list of queries for each answer",
    skill="Installed",
    matches=_matches,
    keys=("should", "query", "positive", "trigger_"),
    telling_keys=("should_trigger", "should_trigger_prompts", "should_activate"),
    read=_read,
)

"""Reads trigger sets: queries that should, or should not, load a skill."""

from typing import Any

from eval_sandbox.formats.imported import refuse_misspelt, required_skill
from eval_sandbox.formats.recognise import CASE_LIST_KEYS
from eval_sandbox.formats.schema import TEXT, TRUTH, WORDS, Schema, mapping_of, read_mapping
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.steps import prompt_step
from eval_sandbox.formats.tree import Map, Seq, bare, marked
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario, Subject, Suite
from eval_sandbox.model.text import one_line

TRIGGER_RATE = 0.5
_QUERY = mapping_of(
    {"query": WORDS, "should_trigger": TRUTH}, "query", "should_trigger", others=True
)


def read_triggers(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    for document in documents:
        top, queries = read_case_list(document, _QUERY, source)
        skill = required_skill(source, top.get("skill_name", top.get("skill")))
        for fields in queries:
            if not fields.keys() >= {"query", "should_trigger"}:
                for key in fields.without("query", "should_trigger"):
                    refuse_misspelt(fields, key, ("query", "should_trigger"), source.problems)
                continue
            scenario = Scenario(
                id=f"{source.path.stem}-{len(scenarios) + 1}",
                source=str(source.path),
                line=fields.mark.line,
                steps=prompt_step(fields["query"]),
                subject=Subject.of_skill(skill),
                title=one_line(fields["query"]),
                metadata=bare(fields.without("query", "should_trigger")),
            )
            scenarios.append(as_trigger_test(scenario, fields["should_trigger"]))
    return Suite(tuple(scenarios))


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


def read_case_list(document: Any, case: Schema, source: Source) -> tuple[Map, list[Map]]:
    """The file's other keys and its cases, from a bare list or from a mapping that holds one."""
    if not isinstance(document, Map):
        document = marked({"evals": document}, source.mark)
    key = next((key for key in CASE_LIST_KEYS if isinstance(document.get(key), Seq)), "evals")
    cases = {"type": "array", "items": case}
    schema = mapping_of({key: cases, "skill_name": TEXT, "skill": TEXT}, key, others=True)
    top = read_mapping(document, schema, source.mark, "the file", source.problems)
    if document.get(key) == []:
        message = "The file is empty: it has no cases."
        source.problems.add(document.at(key), message, "Add a case, or remove the file.")
    return top.without(key), list(top.get(key, ()))

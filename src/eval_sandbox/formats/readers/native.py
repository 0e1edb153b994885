"""Reads our own scenario files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.formats.format import Format, intended_keys, keys_in, mappings_in
from eval_sandbox.formats.parsing.schema import read_mapping, shipped
from eval_sandbox.formats.parsing.tree import Map, Seq, bare, positioned
from eval_sandbox.formats.parts.checks import check_inside, read_checks
from eval_sandbox.formats.parts.mocks import read_mocks
from eval_sandbox.formats.parts.steps import read_criteria, read_expectations, read_steps
from eval_sandbox.formats.parts.subjects import SUBJECT_KEYS, read_subject, skills_of
from eval_sandbox.formats.skills import owning_skill
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings, read_bad_solutions, read_solution
from eval_sandbox.model.scenario import Budget, Scenario, Suite
from eval_sandbox.model.text import one_line

GRADING_KEYS = frozenset({"should", "should_not", "preconditions", "criteria"})
_CHECK_FAMILIES = tuple({f"{name.partition('.')[0]}." for name in CHECKS})
_AS_WRITTEN = (
    "title",
    "description",
    "metadata",
    "timeout",
    "env",
    "network",
    "invoke",
    "standalone",
    "min_pass_rate",
)
_WORKSPACE_PATHS = ("protect", "ignore", "show")
_LISTS = ("tags", "requires", "prepare", "setup", "tools", *_WORKSPACE_PATHS)


def read_native(documents: list[Any], source: Source) -> Suite:
    written = [fields for document in documents for fields in _scenario_fields(document, source)]
    stem = source.path.stem
    if stem.lower() == "scenario":
        stem = source.base.name or stem
    scenarios = []
    for number, (fields, prefix) in enumerate(written, 1):
        default_id = f"{prefix or stem}-{number}" if len(written) > 1 else prefix or stem
        scenarios.append(_read_scenario(fields, default_id, source))
    # Beside another problem, such as a misspelt key, these two would only mislead.
    if not source.problems.count:
        for scenario, (fields, _) in zip(scenarios, written, strict=True):
            _check_complete(scenario, fields, source)
    return Suite(tuple(scenarios))


def has_something_to_grade(scenario: Scenario) -> bool:
    steps = scenario.graded_steps
    return scenario.budget is not None or any(step.checks or step.criteria for step in steps)


def read_budget(fields: Map, source: Source) -> Budget | None:
    if fields.get("budget") == {} and not source.problems.count:
        source.problems.add(
            fields.at("budget"), "`budget` sets no limit.", "Add `max_total_tokens`."
        )
    return Budget(**fields["budget"]) if fields.get("budget") else None


def _scenario_fields(document: Any, source: Source) -> list[tuple[Map, str | None]]:
    """Return each scenario's keys over the file's defaults, with the file's own id."""
    if isinstance(document, Seq):
        document = positioned({"scenarios": document}, document.position)
    top = read_mapping(
        document, shipped("scenario"), source.position, "the scenario", source.problems
    )
    if "scenarios" not in top:
        return [(top, None)]
    defaults = top.without("scenarios", "id")
    single = defaults.without("prompt", "steps")
    for key in ("prompt", "should", "should_not", "criteria"):
        if key in top and top["scenarios"] and all(key in own for own in top["scenarios"]):
            message = f"This `{key}` is never used: each of `scenarios` has its own in its place."
            source.problems.warn(top.at(key), message, "Move it into a scenario.")
    return [
        (_over(own, single if own.keys() & {"prompt", "steps"} else defaults), top.get("id"))
        for own in top["scenarios"]
    ]


def _over(own: Map, defaults: Map) -> Map:
    """Lay a scenario over the file's defaults. Its own subject replaces theirs, of any kind."""
    return own.over(defaults.without(*SUBJECT_KEYS) if own.keys() & SUBJECT_KEYS else defaults)


def _check_complete(scenario: Scenario, fields: Map, source: Source) -> None:
    if not scenario.steps:
        source.problems.add(
            fields.position, "The scenario has no task.", "Add `prompt` or `steps`."
        )
    if not has_something_to_grade(scenario):
        message = f"The scenario `{one_line(scenario.id)}` has nothing to grade."
        source.problems.add(fields.position, message, "Add `should`, `should_not` or `criteria`.")


def _check_fields(fields: Map, source: Source) -> None:
    problems = source.problems
    if "prompt" in fields and "steps" in fields:
        mend = "Make the prompt the first step."
        problems.add(fields.at("steps"), "Give `prompt` or `steps`, not both.", mend)
    for key in _WORKSPACE_PATHS:
        for path, position in fields.entries(key):
            check_inside(path, position, problems)
    for name in fields.get("env", ()):
        if not name or "=" in name or "\0" in name:
            problems.add(fields["env"].at(name), f"`{one_line(name)}` cannot name a variable.")


def _task(fields: Map) -> str:
    steps = fields.get("steps", [fields])
    return "\n".join(
        step if isinstance(step, str) else step.get("prompt", "") + step.get("goal", "")
        for step in steps
    )


def _read_scenario(fields: Map, default_id: str, source: Source) -> Scenario:
    problems = source.problems
    subject = read_subject(fields, source)
    supporting = source.skills(fields, "supporting_skills")
    tested = skills_of(subject)
    distractors = source.distractors(fields, *tested, *supporting)
    source.check_skill_names(fields.position, *tested, *supporting, *distractors)
    _check_fields(fields, source)
    fixture, hidden = source.folder(fields, "fixture"), source.folder(fields, "hidden")
    mocks = read_mocks(fields.entries("mocks"), source.base, problems)
    around = Surroundings(
        base=source.base,
        workspace_folders=tuple(folder for folder in (fixture, hidden) if folder),
        task=_task(fields),
        mocks=tuple(mock.name for mock in mocks),
        has_skill=bool(tested),
    )
    around = replace(around, solution=read_solution(fields, around, problems))
    plain: dict[str, Any] = bare(fields.only(*_AS_WRITTEN))
    plain.update({key: tuple(fields[key]) for key in _LISTS if key in fields})
    if isinstance(plain.get("network"), list):
        plain["network"] = tuple(plain["network"])
    if isinstance(fields.get("known_failure"), str):
        plain["metadata"] = {**plain.get("metadata", {}), "known_failure": fields["known_failure"]}
    return Scenario(
        id=fields.get("id", default_id).strip(),
        source=str(source.path),
        line=fields.position.line,
        steps=read_steps(fields, around, problems),
        subject=subject,
        supporting_skills=supporting,
        distractor_skills=distractors,
        kind=fields["kind"].lower() if "kind" in fields else None,
        fixture=str(fixture) if fixture else None,
        hidden=str(hidden) if hidden else None,
        preconditions=read_checks(fields.entries("preconditions"), around, problems),
        checks=read_expectations(fields, around, problems),
        criteria=read_criteria(fields),
        budget=read_budget(fields, source),
        solution=around.solution,
        bad_solutions=read_bad_solutions(fields, around, problems),
        known_failure=fields.get("known_failure") not in (None, False, "", "false", "no"),
        mocks=mocks,
        **plain,
    )


def _matches(document: Any, path: Path) -> bool:
    if isinstance(document, list):
        is_graded = keys_in(document) & {*GRADING_KEYS, "steps"}
        return bool(is_graded) and any(_matches(item, path) for item in mappings_in(document))
    if not isinstance(document, dict) or "graders" in document:
        return False
    meant, inner = _our_keys(document)
    if meant and holds_check(document):
        return True
    has_task = "prompt" in meant or bool(inner & {"prompt", "goal"})
    grades = bool((meant | inner) & GRADING_KEYS)
    if len(meant) == len(document):
        return has_task or grades
    has_setting = has_task or bool(meant & {"fixture", "skill", "steps", "scenarios"})
    return grades and has_setting and len(meant) * 2 > len(document)


def _our_keys(document: dict[str, Any]) -> tuple[set[str], set[str]]:
    """Return the scenario's keys that the mapping has, and those that its parts have."""
    parts = [*mappings_in(document.get("steps")), *mappings_in(document.get("scenarios"))]
    inner = intended_keys(keys_in(parts), {*GRADING_KEYS, "prompt", "goal", "steps"})
    return intended_keys(document, set(shipped("scenario")["properties"])), inner


def holds_check(value: Any, depth: int = 6) -> bool:
    """Tell whether a list in the value has one of our checks as an item, even a misspelt one."""
    if depth == 0:
        return False
    if isinstance(value, dict):
        return any(holds_check(item, depth - 1) for item in value.values())
    for item in value if isinstance(value, list) else ():
        names = [*item, str(item.get("type"))] if isinstance(item, dict) else []
        names = [name for name in names if name.startswith(_CHECK_FAMILIES)]
        if (names and intended_keys(names, set(CHECKS))) or holds_check(item, depth - 1):
            return True
    return False


def is_plainly_ours(document: Any) -> bool:
    """Tell whether a mapping has a prompt, one of our checks, and no key but ours."""
    if not isinstance(document, dict) or document.keys().isdisjoint(("prompt", "steps")):
        return False
    return document.keys() <= shipped("scenario")["properties"].keys() and holds_check(document)


def is_surely_ours(documents: list[Any], path: Path) -> bool:
    """Tell a broken scenario from a file in which somebody else also says `prompt`."""
    if holds_check(documents, 8):
        return True
    mappings = [m for each in documents for m in mappings_in(each) or mappings_in([each])]
    parts = [part for each in mappings for part in mappings_in(each.get("scenarios"))]
    keys = keys_in([*mappings, *parts])
    meant = intended_keys(keys, set(shipped("scenario")["properties"]))
    if not keys or len(meant) < len(keys) or meant & {"should", "should_not"}:
        return False
    return "criteria" in meant or path.stem.lower() == "scenario" or bool(owning_skill(path))


def reads_as_ours(text: str) -> bool:
    """Tell whether text that does not parse was surely meant as a scenario."""
    has_task = re.search(r"""(?m)(?:^|[{,])[ \t-]*["']?(?:prompt|steps)["']?[ \t]*:""", text)
    grades = re.search(r"""\b(?:should|should_not|criteria)["']?[ \t]*:""", text)
    return bool(has_task and grades) or any(re.search(rf"{name}\W?:", text) for name in CHECKS)


def is_nothing_like_a_scenario(document: Any) -> bool:
    """Tell whether a file has so few of our keys that listing its faults would not help."""
    keys = keys_in(document) if isinstance(document, list) else document
    if not isinstance(keys, dict | set):
        return True
    meant = intended_keys(keys, set(shipped("scenario")["properties"]))
    return len(meant) * 2 <= len(keys) and not meant & {"prompt", *GRADING_KEYS}


NATIVE = Format(
    name="native",
    title="[Scenario](scenarios.md)",
    told_by="`prompt` or `steps`, with checks or `criteria`",
    skill="Installed",
    matches=_matches,
    keys=("prompt", "should", "criteri", "steps", "scenarios", "fixture", *CHECKS),
    telling_keys=("prompt", *GRADING_KEYS, *CHECKS),
    read=read_native,
)

"""Reads `evals.json` in the dialects of skill-creator, NVIDIA and BenchFlow."""

import json
import os
from pathlib import Path
from typing import Any

from eval_sandbox.formats.checks import check_pattern
from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.imported import (
    refuse_misspelt,
    required_skill,
    warn_of_keys,
    with_unique_ids,
)
from eval_sandbox.formats.readers.triggers import as_trigger_test, read_case_list
from eval_sandbox.formats.recognise import PROMPT_KEYS
from eval_sandbox.formats.schema import (
    ANYTHING,
    TEXT,
    TEXTS,
    TRUTH,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.steps import prompt_step
from eval_sandbox.formats.tree import Map, Position, bare
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Criterion, Placed, Scenario, Skill, Subject, Suite
from eval_sandbox.model.text import one_line

_STATEMENT_KEYS = (
    "assertions",
    "expectations",
    "expected_behavior",
    "expected_behaviour",
    "expected_behaviors",
)
_ANSWER_KEYS = ("expected_output", "ground_truth")
_VITAL_KEYS = (*PROMPT_KEYS, *_STATEMENT_KEYS, *_ANSWER_KEYS, "files", "should_trigger")
_NOTES = (
    "trap",
    "notes",
    "note",
    "category",
    "difficulty",
    "metadata",
    "comment",
    "rationale",
    "$schema",
    "version",
)
_WORDING_KEYS = ("text", "description", "assertion", "check", "criterion", "name")
_OPERAND_KEYS = ("pattern", "phrase", "value")
_MATCHERS = {
    "contains": "output.contains",
    "contains_phrase": "output.contains",
    "contains_pattern": "output.matches",
    "regex": "output.matches",
}
_JUDGED_TYPES = (None, "semantic", "llm", "llm-rubric")

_STATEMENT = mapping_of(
    dict.fromkeys(("type", "pattern", "phrase", *_WORDING_KEYS), TEXT), others=True
)
_CASE = mapping_of(
    {
        **dict.fromkeys(("id", "name", "description", "expected_script", *PROMPT_KEYS), TEXT),
        **dict.fromkeys(_ANSWER_KEYS, ANYTHING),
        **{
            key: {"type": "array", "items": {"anyOf": [WORDS, _STATEMENT]}}
            for key in _STATEMENT_KEYS
        },
        "files": {"type": "array", "items": shipped("scenario")["properties"]["fixture"]},
        "tags": TEXTS,
        "expected_skill": {"type": ["string", "null"]},
        "should_trigger": TRUTH,
        "environment": shipped("scenario")["properties"]["env"],
    },
    others=True,
)
_DEFAULTS = mapping_of({"timeout_sec": shipped("scenario")["properties"]["timeout"]}, others=True)


def read_evals(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    for document in documents:
        top, cases = read_case_list(document, _CASE, source)
        name = top.get("skill_name", top.get("skill"))
        skill, timeout = required_skill(source, name), _timeout(top, source)
        _name_unused([top.without("skill_name", "skill", "defaults", "description")], source)
        _name_unused(cases, source)
        for fields in cases:
            scenario = _read_case(fields, len(scenarios) + 1, skill, source)
            scenario = _routed(scenario, fields, name, source)
            scenarios.append(replace(scenario, timeout=timeout) if timeout else scenario)
    return Suite(with_unique_ids(scenarios))


def _timeout(top: Map, source: Source) -> float | None:
    if not top.get("defaults"):
        return None
    defaults = read_mapping(
        top["defaults"], _DEFAULTS, top.at("defaults"), "`defaults`", source.problems
    )
    mends = dict.fromkeys(defaults.without("timeout_sec"), "`aes` decides this for each host.")
    if "judge_model" in mends:
        mends["judge_model"] = "Name the Judge with `--judge`."
    warn_of_keys(defaults, mends, source.problems)
    timeout: float | None = defaults.get("timeout_sec")
    return timeout


def _name_unused(mappings: list[Map], source: Source) -> None:
    """Authors add keys of their own, so a strange one is named, once, and not refused."""
    named = set()
    for fields in mappings:
        for key in fields.without(*_CASE["properties"], *_NOTES):
            if key not in named and not refuse_misspelt(fields, key, _VITAL_KEYS, source.problems):
                mend = "If it says what must hold, add that to `assertions`."
                warn_of_keys(fields, {key: mend}, source.problems)
            named.add(key)


def _read_case(fields: Map, number: int, skill: Skill | None, source: Source) -> Scenario:
    prompt = next((fields[key] for key in PROMPT_KEYS if fields.get(key, "").strip()), "")
    if not prompt:
        source.problems.add(fields.mark, "The case's prompt is missing or empty.", "Add `prompt`.")
    files = _placed_files(fields, skill, source)
    if files:
        listed = "".join(f"\n- {placed.at}" for placed in files)
        prompt = f"{prompt.rstrip()}\n\nInput files, in the working folder:{listed}"
    answer = next(
        (
            _as_text(fields, key)
            for key in _ANSWER_KEYS
            if fields.get(key) not in (None, "", [], {})
        ),
        "",
    ).strip()
    stated = [
        _statement(entry, mark, source)
        for key in _STATEMENT_KEYS
        for entry, mark in fields.entries(key)
    ]
    if answer and not stated:
        stated.append(Criterion(f"The result fits this description: {answer}", binary=True))
    if fields.get("expected_script"):
        stated.append(Criterion(f"The agent ran `{fields['expected_script']}`.", binary=True))
    return Scenario(
        id=fields.get("id", "").strip() or fields.get("name", "").strip() or str(number),
        source=str(source.path),
        line=fields.mark.line,
        steps=prompt_step(prompt),
        subject=Subject.of_skill(skill),
        title=fields.get("name"),
        description=fields.get("description") or answer or None,
        tags=tuple(fields.get("tags", ())),
        metadata=bare(fields.without(*_CASE["properties"])),
        files=files,
        env=bare(fields.get("environment", {})),
        checks=tuple(each for each in stated if isinstance(each, Check)),
        criteria=tuple(each for each in stated if isinstance(each, Criterion)),
        invoke=True,
    )


def _as_text(fields: Map, key: str) -> str:
    value = fields[key]
    if isinstance(value, str):
        return value
    return fields.at(key).written or json.dumps(value, ensure_ascii=False)


def _routed(scenario: Scenario, fields: Map, declared: str | None, source: Source) -> Scenario:
    """A case that is not meant for the skill must not name it."""
    skill, expected = scenario.subject, fields.get("expected_skill", "")
    should_trigger = fields.get("should_trigger", False if expected is None else None)
    if not scenario.checks and not scenario.criteria:
        if should_trigger is not None:
            return as_trigger_test(scenario, should_trigger)
        message = f"The case `{one_line(scenario.id)}` has nothing to grade, so it cannot pass."
        source.problems.warn(fields.mark, message, "Add `assertions` or `expected_output`.")
    if should_trigger is False:
        checks = (*scenario.checks, Check("skill.not_loaded", line=scenario.line))
        return replace(scenario, kind="negative", invoke=False, checks=checks)
    if skill and expected and expected not in (skill.name, Path(skill.path).name, declared):
        message = f"The case expects another skill, `{one_line(expected)}`, which is not installed."
        source.problems.warn(fields.at("expected_skill"), message, "It runs with no skill named.")
        return replace(scenario, invoke=False)
    return scenario


def _statement(entry: Any, mark: Position, source: Source) -> Check | Criterion | None:
    if isinstance(entry, str):
        return Criterion(entry.strip(), binary=True)
    kind = entry.get("type")
    operand = next(
        (key for key in _OPERAND_KEYS if isinstance(entry.get(key), str) and entry[key]), None
    )
    name = _MATCHERS.get((kind or "").replace("-", "_").removeprefix("not_"))
    if name and operand and not entry.keys() - {"id", "type", "trap", operand, *_WORDING_KEYS}:
        if name == "output.matches" or operand == "pattern":
            check_pattern(entry[operand], "", mark, source.problems)
            return Check(
                "output.matches", {"pattern": entry[operand]}, kind[:3] == "not", mark.line
            )
        return Check(name, {"text": entry[operand]}, kind[:3] == "not", mark.line)
    wording = next(
        (entry[key].strip() for key in _WORDING_KEYS if entry.get(key, "").strip()), None
    )
    if not wording:
        message = f"This assertion cannot be read: {one_line(json.dumps(entry), 80)}."
        source.problems.add(mark, message, "Write it as a sentence, or give it a `text`.")
        return None
    details = entry.without("id", "trap", "type", "weight", *_WORDING_KEYS)
    if details:
        wording += f" {json.dumps(bare(entry.only('type', *details)), ensure_ascii=False)}"
    if details and kind not in _JUDGED_TYPES:
        message = f"Assertions of type `{one_line(kind)}` are scored by the Judge, not by code."
        source.problems.warn(source.mark, message)
    return Criterion(wording, binary=True)


def _placed_files(fields: Map, skill: Skill | None, source: Source) -> tuple[Placed, ...]:
    roots = [source.base, source.base.parent]
    if skill:
        roots.insert(0 if source.path.is_relative_to(skill.path) else 2, Path(skill.path))
    placed: dict[str, Placed] = {}
    for written, mark in fields.entries("files"):
        candidates = [absolute(written, root) for root in roots]
        path = next(filter(os.path.exists, candidates), None)
        if path is None:
            report_missing("input file", written, roots[0], mark, source.problems)
        elif not any(path.resolve().is_relative_to(root.resolve()) for root in roots):
            message = f"The input file `{one_line(written)}` lies outside the skill."
            source.problems.add(mark, message, "Copy it into `evals/files/`.")
        elif source.path.is_relative_to(path):
            message = f"The input `{one_line(written)}` would hand the Doer this file's answers."
            source.problems.add(mark, message, "Name the inputs one by one.")
        else:
            at = normalise(written)
            at = path.name if at.split("/")[0] in ("", "..", "~") else at
            if placed.setdefault(at, Placed(str(path), at)).source != str(path):
                source.problems.add(mark, f"Two input files are named `{at}`.", "Rename one.")
            source.owned.add(path)
    return tuple(placed.values())

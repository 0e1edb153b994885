"""Reads `evals.json` in the dialects of skill-creator, NVIDIA, BenchFlow and their imitators."""

import os
import re
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import (
    case_name,
    refuse_misspelt,
    warn_of_keys,
    warn_of_nothing_to_grade,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.inputs import PlacedFiles
from eval_sandbox.formats.foreign.ownership import (
    candidates,
    is_called,
    skill_of,
    skills_named,
    subject_under_test,
)
from eval_sandbox.formats.format import Format, keys_in
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    TEXT,
    TEXTS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare
from eval_sandbox.formats.parts.steps import fixed_steps
from eval_sandbox.formats.readers.case_lists import (
    ANSWER_KEYS,
    EXPECTATION_KEYS,
    PROMPT_KEYS,
    SKILL_KEYS,
    STATEMENT_KEYS,
    TRIGGER_KEYS,
    cases_in,
    grouped_cases,
    has_prompt,
    holds_prompts,
    list_key,
    report_if_empty,
    skill_of_case,
    stated_skill,
)
from eval_sandbox.formats.readers.eval_assertions import GRADED_KEYS, answer_of, read_grading
from eval_sandbox.formats.readers.native import GRADING_KEYS, holds_check
from eval_sandbox.formats.readers.triggers import as_trigger_test, listed_queries, read_queries
from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Placed, Scenario, Skill, Subject, Suite
from eval_sandbox.model.text import one_line

_VITAL_KEYS = (*PROMPT_KEYS[:4], *STATEMENT_KEYS[:5], *ANSWER_KEYS[:2], "files", "should_trigger")
_NOTES = (
    *("trap", "notes", "note", "category", "difficulty", "metadata", "comment", "rationale"),
    *("$schema", "version", "title", "eval_name", "eval_id", "type", "priority", "reason"),
)
_FIXTURE_KEYS = ("fixture", "fixtures", "fixture_dir", "fixture_path")
_CASE = mapping_of(
    {
        **dict.fromkeys(("id", "name", "description", "expected_script", "prompt"), TEXT),
        **dict.fromkeys((*GRADED_KEYS, *SKILL_KEYS, "files", "turns", "fixture"), ANYTHING),
        "workspace_dir": ANYTHING,
        "tags": TEXTS,
        "expected_skill": {"type": ["string", "null"]},
        "should_trigger": BOOLEAN,
        "environment": shipped("scenario")["properties"]["env"],
    },
    others=True,
)
_DEFAULTS = mapping_of({"timeout_sec": shipped("scenario")["properties"]["timeout"]}, others=True)


def _matches(document: Any, path: Path) -> bool:
    cases = [case.entry for case in cases_in(document)]
    keys, key = keys_in(cases), list_key(document)
    asks, expects = holds_prompts(cases), bool(keys & EXPECTATION_KEYS)
    if cases and cases[0] is document:
        # One case in a file. skill-creator copies each case into its results as `eval_metadata`.
        is_ours = keys & GRADING_KEYS or (expects and holds_check(document))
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


def has_prompt_anywhere(value: Any, depth: int = 5) -> bool:
    """Tell whether some mapping in the value has a prompt, as any tool's test does."""
    if not depth or not isinstance(value, dict | list):
        return False
    if isinstance(value, dict) and not value.keys().isdisjoint(("prompts", *PROMPT_KEYS[:4])):
        return True
    items = value.values() if isinstance(value, dict) else value
    return any(has_prompt_anywhere(item, depth - 1) for item in items)


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    number, unused = 0, set[str]()
    for document in documents:
        report_if_empty(document, source)
        cases = cases_in(document)
        is_single = bool(cases) and cases[0].entry is document
        top = document if isinstance(document, Map) and not is_single else Map(source.position)
        files_skill, timeout = stated_skill(top), _timeout(top, source)
        queries = [] if is_single else list(listed_queries(document))
        if not queries:
            lists = [key for key in top if key == list_key(top) or any(grouped_cases(top, key))]
            _name_unused(top.without(*lists, "defaults"), unused, source)
        for entry, position, group in cases:
            if not has_prompt(entry) and any(listed_queries(entry)):
                continue
            number += 1
            fields = _renamed(entry)
            unnamed = source.path.stem if is_single and len(documents) == 1 else str(number)
            name = case_name(fields, "id", "name") or unnamed
            with source.case(name, position, scenarios):
                fields = read_mapping(fields, _CASE, position, "the case", source.problems)
                fields = fields.over(top.only("fixture"))
                subject = _subject(fields, group, files_skill, source)
                scenario = _read_case(name, fields, subject, unused, source)
                scenario = _routed(scenario, fields, files_skill, source)
                scenarios.append(replace(scenario, timeout=timeout) if timeout else scenario)
        scenarios += read_queries(queries, files_skill, source)
    return Suite(with_unique_ids(scenarios))


def _renamed(entry: Any) -> Any:
    if not isinstance(entry, Map):
        return entry
    texts = [key for key in PROMPT_KEYS if isinstance(entry.get(key), str) and entry[key].strip()]
    entry = (
        entry.without("prompt").renamed(texts, "prompt")
        if texts[:1] != ["prompt"] and texts
        else entry
    )
    return entry.renamed(TRIGGER_KEYS, "should_trigger").renamed(_FIXTURE_KEYS, "fixture")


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


def _name_unused(fields: Map, named: set[str], source: Source) -> None:
    """Warn once in a file of each key that its author added, and refuse a misspelt one."""
    for key in fields.without(*_CASE["properties"], *_NOTES):
        if not refuse_misspelt(fields, key, _VITAL_KEYS, source.problems) and key not in named:
            mend = "If it says what must hold, add that to `assertions`."
            warn_of_keys(fields, {key: mend}, source.problems)
            named.add(key)


def _read_case(
    name: str, fields: Map, subject: Subject | None, unused: set[str], source: Source
) -> Scenario:
    skill = skill_of(subject)
    messages = _messages(fields, source)
    files = _placed_files(fields, skill, source)
    listed = "".join(f"\n- {placed.at}" for placed in files if placed.at != ".")
    if listed and messages:
        messages[0] = f"{messages[0].rstrip()}\n\nInput files, in the working folder:{listed}"
    own = fields.without(*_CASE["properties"], *_NOTES)
    grading, graded = read_grading(fields, own, skill, source)
    _name_unused(fields.without(*graded), unused, source)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=fields.position.line,
        steps=fixed_steps(messages),
        subject=subject,
        supporting_skills=_supporting(fields, skill, source),
        title=fields.get("name"),
        description=fields.get("description") or answer_of(fields) or None,
        tags=tuple(fields.get("tags", ())),
        metadata=bare(fields.without(*_CASE["properties"])),
        files=files,
        env=bare(fields.get("environment", {})),
        invoke=skill is not None,
    )
    return grading.applied_to(scenario)


def _subject(
    fields: Map, group: str | None, files_skill: str | None, source: Source
) -> Subject | None:
    own, expected = skill_of_case(fields, group, source), fields.get("expected_skill")
    called = re.match(r"\s*[/$]([\w:-]+)(?:\s|$)", fields.get("prompt", ""))
    if (expected or called) and not own and not candidates(source, None, files_skill):
        # In a central file, a case may say only which skill should take it, or call that skill.
        # A call that is no skill's may be one of a plugin's commands.
        own = expected or (called[1] if called and skills_named(called[1], source) else None)
    return subject_under_test(source, fields.position if own else source.position, own, files_skill)


def _supporting(fields: Map, skill: Skill | None, source: Source) -> tuple[Skill, ...]:
    """Find the other skills that the case's `skills` list, where the project has them."""
    names = fields["skills"][1:] if isinstance(fields.get("skills"), Seq) else []
    found = [each for name in names for each in skills_named(str(name), source)[:1]]
    return tuple({each.name: each for each in found if skill and each.name != skill.name}.values())


def _messages(fields: Map, source: Source) -> list[str]:
    if fields.get("prompt", "").strip():
        if fields.get("turns"):
            warn_of_keys(fields, {"turns": "Give `prompt` or `turns`, not both."}, source.problems)
        return [fields["prompt"]]
    turns = fields.get("turns")
    if turns and isinstance(turns, Seq) and all(isinstance(turn, str) for turn in turns):
        return list(turns)
    if turns:
        source.problems.unsupported(fields.at("turns"), "`turns` is read only as a list of text.")
    else:
        source.problems.add(
            fields.position, "The case's prompt is missing or empty.", "Add `prompt`."
        )
    return []


def _routed(scenario: Scenario, fields: Map, declared: str | None, source: Source) -> Scenario:
    """Apply what the case says about which skill should load.

    A case that is not meant for the skill must not name it in the prompt.
    """
    skill, expected = skill_of(scenario.subject), fields.get("expected_skill", "")
    is_for_another = bool(
        skill and expected and expected != declared and not is_called(skill, expected)
    )
    should_trigger = fields.get("should_trigger", False if expected is None else None)
    if scenario.has_nothing_to_grade:
        if should_trigger is not None or expected:
            return as_trigger_test(
                scenario, not is_for_another if should_trigger is None else should_trigger
            )
        warn_of_nothing_to_grade(scenario, source.problems)
    if should_trigger is False:
        checks = (*scenario.checks, Check("skill.not_loaded", line=scenario.line))
        return replace(scenario, kind="negative", invoke=False, checks=checks)
    if is_for_another:
        message = f"The case expects another skill, `{one_line(expected)}`, which is not installed."
        source.problems.note(fields.at("expected_skill"), message, "It runs with no skill named.")
        return replace(scenario, invoke=False)
    return scenario


def _placed_files(fields: Map, skill: Skill | None, source: Source) -> tuple[Placed, ...]:
    roots = [source.base, source.base.parent]
    if skill:
        roots.insert(0 if source.path.is_relative_to(skill.path) else 2, Path(skill.path))
    inputs = PlacedFiles(source)
    _add_fixture(fields, roots, inputs, source)
    for entry, position in _file_entries(fields):
        if isinstance(entry, str):
            inputs.add_beside(entry, roots, position)
            continue
        entry = (
            entry.renamed(("name", "filename", "dest", "target"), "path")
            if isinstance(entry, Map)
            else {}
        )
        at, origin = entry.get("path"), entry.get("source") or entry.get("src")
        if isinstance(at, str) and isinstance(entry.get("content"), str):
            inputs.add_text(at, entry["content"], position)
        elif isinstance(origin or at, str) and isinstance(at, str | None):
            inputs.add_beside(str(origin or at), roots, position, at if origin else None)
        else:
            message = "An item of `files` must be a path, or have `path` and `content`."
            source.problems.add(position, message)
    return inputs.placed


def _add_fixture(fields: Map, roots: list[Path], inputs: PlacedFiles, source: Source) -> None:
    """Add the case's project. One folder is the workspace, unless the case gives it a path."""
    given, position = fields.get("fixture"), fields.at("fixture")
    entries = given if isinstance(given, Seq) else [given] if given else []
    roots = [source.base / "fixtures", *roots, *(root / "fixtures" for root in roots)]
    for entry in entries:
        written = entry if isinstance(entry, str) else ""
        paths = (absolute(written, base) for base in (*roots, *source.folders_above()))
        path = next(filter(os.path.exists, paths), None) if written else None
        if path is None:
            message = f"The fixture `{one_line(str(entry), 60)}` was not found as a path."
            source.problems.unsupported(position, message, "Give the path of the case's project.")
            continue
        is_in_prompt = "/" in written.strip("/") and written.strip("/") in fields.get("prompt", "")
        is_workspace = path.is_dir() and len(entries) == 1 and not is_in_prompt
        at = str(fields.get("workspace_dir") or ".") if is_workspace else None
        inputs.add_beside(written, roots, position, at)


def _file_entries(fields: Map) -> list[tuple[Any, Position]]:
    files, position = fields.get("files"), fields.at("files")
    if isinstance(files, Seq):
        return list(files.entries())
    if isinstance(files, Map) and "path" not in files:
        return [(_inline(path, files), files.at(path)) for path in files]
    return [(files, position)] if files else []


def _inline(path: str, files: Map) -> Map:
    entry = Map(files.at(path))
    entry.update(path=path, content=files[path])
    return entry


EVALS = Format(
    name="evals",
    title="[`evals.json`](#evalsjson)",
    told_by="Cases with a prompt and what to expect",
    skill="Installed, and named in the prompt",
    matches=_matches,
    keys=("evals", "cases", "expect", "assertions", "question", '"task"', "ground_truth"),
    telling_keys=("evals", "skill_name", *STATEMENT_KEYS, *ANSWER_KEYS[:2]),
    read=_read,
)

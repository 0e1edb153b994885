"""Reads the cases of `claude plugin eval`: `case.yaml`, `prompt.md` and `graders/*.md`."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import refuse_keys, warn_of_keys
from eval_sandbox.formats.foreign.ownership import skills_in
from eval_sandbox.formats.format import Format, has_keys
from eval_sandbox.formats.parsing.documents import parse_yaml, read_document
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, as_text, bare
from eval_sandbox.formats.parts.checks import check_inside
from eval_sandbox.formats.parts.steps import prompt_step
from eval_sandbox.formats.readers.plugin_graders import Graders
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.scenario import Placed, Scenario, Skill, Subject, Suite

_USE_CLAUDE = "Remove it, or run the case with `claude plugin eval`."
_UNSUPPORTED = dict.fromkeys(
    (
        "history_file",
        "append_system_prompt",
        "disallowed_tools",
        "artifact_publish",
        "growthbook_overrides",
    ),
    _USE_CLAUDE,
)
_UNUSED = {
    "runs": "Use `--trials`.",
    "model": "Use `--agent claude:MODEL`.",
    "max_turns": "The Doer is limited by `timeout_seconds` instead.",
}
_CALLED = lazy_regex(r"^\s*/(?:[\w-]+:)?([\w-]+)")
_MARKED_NAME = lazy_regex(
    r"(?:\w:|`|skills/)([\w-]+)|(?<![\w-])([\w-]+)(?: skill\b|/(?:SKILL\.md|references/|scripts/))"
)
"""A word that stands where a skill's name would. A bare `review` may be only a verb."""
_FORBIDS = lazy_regex(
    r"\b(?:not|never|without|instead of|rather than|avoids?)\b|n't", re.IGNORECASE
)
_ALWAYS_GRANTED = ("Bash", "Read", "Edit", "Write", "Glob", "Grep", "Skill")
_NATIVE = shipped("scenario")["properties"]
_PATHS = _NATIVE["supporting_skills"]
_KEYS = {
    **dict.fromkeys(("schema_version", "name", "description", "expected_outcome"), TEXT),
    **dict.fromkeys((*_UNSUPPORTED, *_UNUSED), ANYTHING),
    "tags": TEXTS,
    "plugins": _PATHS,
    "prompt": WORDS,
    "timeout_seconds": _NATIVE["timeout"],
    "allowed_tools": TEXTS,
    "env": _NATIVE["env"],
    "scaffold_script": _NATIVE["fixture"],
    "add_dirs": _PATHS,
}
_CASE = mapping_of(
    {
        **_KEYS,
        "context": mapping_of(_KEYS),
        "execution": mapping_of(_KEYS),
        "graders": {"type": "array"},
    }
)


def read_plugin_case(documents: list[Any], source: Source) -> Suite:
    problems = source.problems
    fields = _case_fields(documents, source)
    refuse_keys(fields, _UNSUPPORTED, problems)
    warn_of_keys(fields, _UNUSED, problems)
    for folder in (source.base / "mocks", source.base.parent / "mocks"):
        if os.path.isdir(folder):
            problems.unsupported(
                Position(str(folder)), "A case's `mocks` folder is not supported.", _USE_CLAUDE
            )
    skills = _plugin_skills(fields, source)
    graders = Graders(skills, source)
    entries = [*fields.entries("graders"), *_grader_files(source)]
    for entry, position in entries:
        graders.read(entry, position)
    if "prompt" not in fields:
        problems.add(source.position, "The case has no prompt.", "Write it in `prompt.md`.")
    if not (graders.checks or graders.criteria or problems.count):
        problems.add(source.position, "The case has nothing to grade.", "Add a grader.")
    called = _CALLED.findall(fields.get("prompt", ""))
    mentioned = _mentioned(skills, fields, entries, source)
    hints = chain(graders.skills_named, fields.get("tags", []), called, mentioned)
    skill = _under_test(skills, hints, source)
    scenario = Scenario(
        id=fields.get("name", "").strip() or source.base.name,
        source=str(source.path),
        steps=prompt_step(fields.get("prompt", "")),
        subject=Subject.of_skill(skill),
        supporting_skills=tuple(each for each in skills if each != skill),
        description=fields.get("description") or fields.get("expected_outcome"),
        tags=tuple(fields.get("tags", ())),
        timeout=fields.get("timeout_seconds", 300),
        env=bare(fields.get("env", {})),
        tools=tuple(
            t for t in fields.get("allowed_tools", ()) if t.partition("(")[0] not in _ALWAYS_GRANTED
        ),
        setup=_scaffold(fields, source),
        files=_added_folders(fields, source),
        checks=tuple(graders.checks),
        criteria=tuple(graders.criteria),
        show=tuple(dict.fromkeys(graders.shown)),
    )
    return Suite((scenario,))


def _case_fields(documents: list[Any], source: Source) -> Map:
    """Merge the keys of `prompt.md` over those of `case.yaml`, whose sections are flattened."""
    case_file, prompt_file = source.base / "case.yaml", source.base / "prompt.md"
    if source.path.suffix.lower() == ".md":
        prompt_file, documents = source.path, []
        if os.path.isfile(case_file):
            documents = [read_document(case_file)]
    else:
        source.owned.add(prompt_file)
    if len(documents) > 1:
        source.problems.add(source.position, "A case is one document.", "Remove the `---` lines.")
    if os.path.isfile(prompt_file):
        documents = [*documents, _markdown(prompt_file, "prompt")]
    merged = Map(source.position)
    for document in documents:
        fields = read_mapping(document, _CASE, source.position, "the case", source.problems)
        for section in (fields.get("context"), fields.get("execution"), fields):
            merged = section.over(merged) if section else merged
    return merged


def _markdown(path: Path, body_key: str) -> Map:
    """Read the frontmatter, and add the body as `body_key` unless that key is there."""
    parts = split_frontmatter(read_text(path))
    fields = next(
        iter(parse_yaml(parts.frontmatter or "", str(path), parts.frontmatter_line)),
        Map(Position(str(path), 1)),
    )
    if not isinstance(fields, Map):
        raise InputError("The frontmatter must be a mapping.", path, parts.frontmatter_line)
    if parts.body.strip() and body_key not in fields:
        fields.put(body_key, parts.body.strip(), Position(str(path), parts.body_line))
    return fields


def _grader_files(source: Source) -> list[tuple[Map, Position]]:
    graders = []
    for path in sorted((source.base / "graders").glob("[!.]*.[mM][dD]")):
        with source.problems.gathering():
            fields = _markdown(path, "criteria")
            graders.append((fields, fields.position))
    return graders


def _plugin_skills(fields: Map, source: Source) -> list[Skill]:
    roots = [absolute(path, source.base) for path in fields.get("plugins", ())]
    above = [
        folder.parent if folder.name.lower() == "evals" else folder
        for folder in source.path.parents
        if folder.name.lower() == "evals" or os.path.isdir(folder / ".claude-plugin")
    ]
    skills: dict[str, Skill] = {}
    for root in roots or above[:1]:
        skills.update({skill.name: skill for skill in _skills_of(root, source)})
    if source.named_skill:
        skills[source.named_skill.name] = source.named_skill
    if not skills:
        source.problems.unsupported(
            source.position, "No skill was found for this case.", "Name its folder with `--skill`."
        )
    return list(skills.values())


def _skills_of(root: Path, source: Source) -> list[Skill]:
    """Return the skills of the plugin in this folder, or of the only plugin just below it."""
    if skills := skills_in(root, source):
        return skills
    manifests = list(root.glob("*/.claude-plugin"))
    return skills_in(manifests[0].parent, source) if len(manifests) == 1 else []


def _mentioned(
    skills: list[Skill], fields: Map, graders: list[tuple[Any, Position]], source: Source
) -> Iterator[str]:
    """Yield the skill that the prompt names, then a folder's namesake, then a grader's."""
    names = sorted((skill.name for skill in skills), key=len, reverse=True)
    yield from _sole_name(fields.get("prompt", ""), names)
    folders = takewhile(lambda folder: folder.name.lower() != "evals", source.folders_above())
    for folder in list(folders)[:2]:
        yield from (name for name in names if f"{folder.name}-".startswith(f"{name}-"))
    for entry, _ in graders:
        yield from _sole_name(as_text(bare(entry)), names)


def _sole_name(text: str, names: list[str]) -> set[str]:
    """Return the one skill that a text names. In a sentence that forbids, it may be a rival."""
    sentences = (each for each in re.split(r"[.!?] |\n|\\n", text) if not _FORBIDS.search(each))
    words = {word for each in sentences for match in _MARKED_NAME.findall(each) for word in match}
    named = words.intersection(names)
    return named if len(named) == 1 else set()


def _under_test(skills: list[Skill], hints: Iterable[str], source: Source) -> Skill | None:
    by_name = {skill.name: skill for skill in skills}
    hinted = source.named_skill or next((by_name[hint] for hint in hints if hint in by_name), None)
    if not hinted and len(skills) > 1:
        message = (
            f"The plugin has several skills; `{skills[0].name}` is taken as the one under test."
        )
        source.problems.warn(source.position, message, "Name another with `--skill`.")
    return hinted or next(iter(skills), None)


def _scaffold(fields: Map, source: Source) -> tuple[str, ...]:
    """Make a set-up line that holds the script's text, since a sandbox hides the case's folder."""
    if "scaffold_script" not in fields:
        return ()
    path = absolute(fields["scaffold_script"], source.base)
    if not os.path.isfile(path):
        report_missing(
            "scaffold script",
            fields["scaffold_script"],
            source.base,
            fields.at("scaffold_script"),
            source.problems,
        )
        return ()
    text = read_text(path)
    words = [str(path)] if "BASH_SOURCE" in text else ["-c", text, str(path)]
    return (shlex.join(["bash", *words]),)


def _added_folders(fields: Map, source: Source) -> tuple[Placed, ...]:
    placed = []
    for written, position in fields.entries("add_dirs"):
        path = absolute(written, source.base)
        check_inside(written, position, source.problems)
        if not os.path.isdir(path):
            report_missing("folder", written, source.base, position, source.problems)
        elif path in (source.base, source.base / "graders"):
            source.problems.add(
                position, "This folder would hand the Doer the graders.", "Name another."
            )
        source.owned.add(path)
        placed.append(Placed(str(path), normalise(written)))
    return tuple(placed)


def _matches(document: Any, path: Path) -> bool:
    is_named = path.stem.lower() == "case"
    signs = [is_named, has_keys(document, "graders"), has_keys(document, "execution")]
    return sum(signs) >= 2


PLUGIN_CASE = Format(
    name="plugin",
    title="[`claude plugin eval` case](#claude-plugin-eval-cases)",
    told_by="`case.yaml`, or `prompt.md` with `graders/`",
    skill="Installed, with the plugin's other skills",
    matches=_matches,
    keys=("graders", "execution"),
    marker=("prompt.md", "graders"),
    read=read_plugin_case,
)

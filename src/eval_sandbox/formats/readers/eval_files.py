"""Finds the files and the project that a case of `evals.json` starts with."""

import os
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.inputs import PlacedFiles, found_in_input_homes
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.formats.readers.case_keys import PROMPT_KEYS, is_demand, may_give_away, spelt
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Placed, Skill
from eval_sandbox.model.text import one_line

_FIXTURE = lazy_regex(
    r"(?:(?:input|repo|project|workspace|setup|test)_)?fixtures?(?:_(?:dir|path|name|id|files?))?"
)
_FILES = lazy_regex(r"(?:input|context|setup|seed|source|workspace|attached)_files?|attachments?")
_PROJECT = lazy_regex(
    r"(?:workspace|repo|project|overlay|working|input|scaffold|template|starter|seed)"
    r"(?:_(?:dir|path))?|cwd"
)
"""Keys that name a folder to start from, unless they hold a description."""
_BUILDS = lazy_regex(
    r"(?:^|_)(?:paths?|dirs?|files?|repo|url|git|setup|scripts?|commands?|template|mocks?)$"
    r"|^(?:name|id|type|kind|source|base|ref)$"
)
"""Keys of a fixture that must be built, or fetched."""
_TEXT_FILE = lazy_regex(r"(\w+)_(?:file|path)")
_TEXT_PATH = lazy_regex(r"[\w./-]{1,200}\.(?:md|txt)")


def with_inputs_named(case: Map, source: Source) -> Map:
    """Call a case's inputs `files` and `fixture`, and read in text that it gives by a path."""
    for key, value in list(case.items()):
        plain = spelt(key)
        named = _TEXT_FILE.fullmatch(plain)
        meant = named[1] if named and named[1] in (*PROMPT_KEYS[:4], "rubric", "criteria") else key
        if meant in (*PROMPT_KEYS[:4], "rubric", "criteria") and (
            meant == key or meant not in case
        ):
            if path := _beside(value, source) if _TEXT_PATH.fullmatch(str(value)) else None:
                source.owned.add(path)
                position, case = case.at(key), case.without(key)
                case.put(meant, read_text(path).strip(), position)
            elif meant != key:
                report_missing("file", str(value), source.base, case.at(key), source.problems)
        elif is_demand(key) or not value:
            continue
        elif _wraps_files(plain, value):
            case = case.without()
            case[key] = value["files"]
            case = _joined(case, key, "files")
        elif _FIXTURE.fullmatch(plain) and _is_material(value):
            case = case.renamed([key], "supplied_material")
        elif _FILES.fullmatch(plain) or (_FIXTURE.fullmatch(plain) and _lists_files(value)):
            case = _joined(case, key, "files")
        elif _FIXTURE.fullmatch(plain) or (
            key != "workspace_dir" and _PROJECT.fullmatch(plain) and _is_input(value, source)
        ):
            case = _joined(case, key, "overlay" if plain == "overlay" else "fixture")
    return case


def names_inputs(key: str) -> bool:
    return key == "files" or any(each.fullmatch(spelt(key)) for each in (_FILES, _FIXTURE))


def _wraps_files(key: str, value: Any) -> bool:
    """Tell whether this is like `setup: {files: […]}`, with nothing else to prepare."""
    is_start = key == "setup" or _FIXTURE.fullmatch(key) or _PROJECT.fullmatch(key)
    return bool(is_start) and isinstance(value, Map) and list(value) == ["files"]


def _lists_files(value: Any) -> bool:
    """Tell whether a fixture is written out, as file names with their text."""
    return isinstance(value, Map) and all(
        "." in name and isinstance(text, str) for name, text in value.items()
    )


def _is_material(value: Any) -> bool:
    """Tell whether a fixture is only text for the Doer to read, such as `{"text": "…"}`."""
    return isinstance(value, Map) and not any(
        _BUILDS.search(spelt(key)) or "." in key or may_give_away(key) for key in value
    )


def _is_input(written: Any, source: Source) -> bool:
    in_a_home = isinstance(written, str) and found_in_input_homes(written, source)
    return bool(in_a_home or _beside(written, source))


def _beside(written: Any, source: Source) -> Path | None:
    """Return what a path names in the folder of the test, if it names anything there."""
    bases = (source.base, source.base / "fixtures", *source.folders_above())
    paths = (absolute(written, base) for base in bases) if isinstance(written, str) else ()
    found = (
        path
        for path in paths
        if os.path.exists(path) and source.base.resolve() in path.resolve().parents
    )
    return next(found, None)


def _joined(case: Map, key: str, name: str) -> Map:
    if key == name or not case.get(name):
        return case if key == name else case.without(name).renamed([key], name)
    both = Seq(case.at(name))
    for each in (name, key):
        for entry in _entries(case, each):
            both.put(*entry)
    case = case.without(key)
    case[name] = both
    return case


def placed_files(fields: Map, skill: Skill | None, source: Source) -> tuple[Placed, ...]:
    roots = [source.base, source.base.parent]
    if skill:
        roots.insert(0 if source.path.is_relative_to(skill.path) else 2, Path(skill.path))
    inputs = PlacedFiles(source)
    _add_fixture(fields, "fixture", roots, inputs, source)
    _add_fixture(fields, "overlay", roots, inputs, source)
    for entry, position in _entries(fields, "files"):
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


def _add_fixture(
    fields: Map, key: str, roots: list[Path], inputs: PlacedFiles, source: Source
) -> None:
    """Add the case's project. One folder is the workspace, unless the case gives it a path."""
    given, position = fields.get(key), fields.at(key)
    entries = given if isinstance(given, Seq) else [given] if given else []
    roots = [source.base / "fixtures", *roots, *(root / "fixtures" for root in roots)]
    for entry in entries:
        written = entry if isinstance(entry, str) else ""
        paths = (absolute(written, base) for base in (*roots, *source.folders_above()))
        found = next(filter(os.path.exists, paths), None) if written else None
        path = found or found_in_input_homes(written, source)
        if path is None:
            message = f"The fixture `{one_line(str(entry), 60)}` was not found as a path."
            source.problems.unsupported(position, message, "Give the path of the case's project.")
            continue
        is_in_prompt = "/" in written.strip("/") and written.strip("/") in str(fields.get("prompt"))
        is_workspace = path.is_dir() and len(entries) == 1 and not is_in_prompt
        at = str(fields.get("workspace_dir") or ".") if is_workspace else None
        inputs.add_beside(written, roots, position, at)
        if (path / "setup.sh").is_file():
            message = "A fixture's `setup.sh` is copied, and not run."
            mend = "If it builds the project, write a scenario that names it in `setup`."
            source.problems.note(source.position, message, mend)


def _entries(fields: Map, key: str) -> list[tuple[Any, Position]]:
    files, position = fields.get(key), fields.at(key)
    if isinstance(files, Seq):
        return list(files.entries())
    if isinstance(files, Map) and "path" not in files:
        return [(_inline(path, files), files.at(path)) for path in files]
    return [(files, position)] if files else []


def _inline(path: str, files: Map) -> Map:
    entry = Map(files.at(path))
    entry.update(path=path, content=files[path])
    return entry

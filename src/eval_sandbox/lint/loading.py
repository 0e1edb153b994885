"""Loads test files one by one, so that a broken file hides no other, and finds their skills."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from eval_sandbox.formats.files import Reading, ScenarioLoader
from eval_sandbox.formats.parsing.documents import read_documents
from eval_sandbox.formats.registry import format_by_stem, format_of, format_of_broken
from eval_sandbox.formats.search import Search
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.lint.discover import TEST_SUFFIXES, skill_file_in
from eval_sandbox.lint.skill import Tests
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import NEVER_SEARCHED, read_start
from eval_sandbox.model.text import decode

_HEAD_BYTES = 64_000
_SKILL_KEY = lazy_regex(r"""(?<![\w.-])skill(?:Path|_name)?["']?:[ \t]*["']?([^\s"',}#]+)""")


def loader_for(skill: str | None, config: Config | None = None) -> ScenarioLoader:
    return ScenarioLoader(read_skill(Path(skill)) if skill else None, config)


def search(folder: str, loader: ScenarioLoader) -> list[Reading]:
    return Search(Path(folder), loader).run()


def is_test_file(file: str) -> bool:
    path = Path(file)
    if path.name == "prompt.md":
        return (path.parent / "graders").is_dir()
    if not path.name.lower().endswith(TEST_SUFFIXES) or path.stem == "aes":
        return False
    try:
        return bool(format_by_stem(path) or format_of(read_documents(path), path))
    except InputError:
        return bool(format_of_broken(decode(read_start(file, _HEAD_BYTES)), path))


def matching(pattern: str, loader: ScenarioLoader | None = None) -> list[Reading]:
    """Read the tests that a file, a folder or a glob names, without the fixtures among them."""
    loader = loader or loader_for(None)
    readings: list[Reading] = []
    for path in [pattern] if os.path.exists(pattern) else _expand(pattern):
        path = os.path.abspath(path)
        if os.path.isdir(path):
            readings += search(path, loader)
        elif Path(path).stem != "aes":
            readings.append(loader.read(Path(path)))
    return without_parts(readings)


def _expand(pattern: str) -> list[str]:
    from wcmatch import glob

    # The folders before the pattern may have brackets of their own.
    base = os.path.dirname(pattern)
    while base and not os.path.isdir(base):
        base = os.path.dirname(base)
    flags = glob.GLOBSTAR | glob.BRACE | glob.NODIR
    try:
        found = glob.glob(pattern[len(base) :].lstrip("/"), flags=flags, root_dir=base or ".")
    except Exception as error:  # wcmatch's limit on braces has no public exception
        raise InputError(f"The pattern `{pattern}` cannot be used: {error}.") from None
    return sorted(
        os.path.join(base, path)
        for path in found
        if NEVER_SEARCHED.isdisjoint(path.split("/")) and path.lower().endswith(TEST_SUFFIXES)
    )


def without_parts(readings: Iterable[Reading]) -> list[Reading]:
    """Keep each file once, and drop those that another includes or has in its fixture."""
    unique = {os.path.realpath(reading.path): reading for reading in readings}.values()
    owned = {path for each in unique for path in each.owned if not each.path.is_relative_to(path)}
    return [each for each in unique if owned.isdisjoint((each.path, *each.path.parents))]


def named_skills(file: Path, folders_by_name: dict[str, str]) -> Iterator[str]:
    """Guess from a file's text which skills it is for, when loading it did not tell."""
    for written in dict.fromkeys(_SKILL_KEY.findall(decode(read_start(str(file), _HEAD_BYTES)))):
        folder = os.path.normpath(file.parent / re.sub(r"(?i)skill\.md$", "", written))
        if skill_file_in(folder):
            yield folder
        elif written in folders_by_name:
            yield folders_by_name[written]


def gathered(readings: Collection[Reading]) -> Tests:
    scenarios = [scenario for each in readings for scenario in each.suite.scenarios]
    errors = [problem for each in readings for problem in each.errors]
    warnings = [p for each in readings for p in each.suite.warnings if p not in each.notes]
    skipped = tuple(case for each in readings if not each.errors for case in each.suite.skipped)
    foreign = [each for each in readings if not each.takes_our_keys]
    return Tests(
        tuple(scenarios),
        (*errors, *_clashes(readings)),
        tuple(warnings),
        skipped=skipped,
        budgetless_files=tuple({s.source: None for each in foreign for s in each.suite.scenarios}),
    )


def _clashes(readings: Collection[Reading]) -> tuple[Problem, ...]:
    """Report an id that stands twice, which shows only when the files are loaded together."""
    loaded = [each for each in readings if not each.errors and each.format == "native"]
    ids = [(s.skill_name, s.id) for each in loaded for s in each.suite.scenarios]
    try:
        if len(set(ids)) < len(ids):
            load_suite([each.path for each in loaded])
    except InputError as error:
        return error.problems
    return ()

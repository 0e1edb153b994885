"""Finds the test files under a folder.

Files are read as they are found, because only a test can say which folders are its fixtures.
"""

import heapq
import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from eval_sandbox.formats.catalog import FIXTURE_FOLDERS, TEST_HOMES
from eval_sandbox.formats.files import Reading, ScenarioLoader, read_tests
from eval_sandbox.formats.format import Format
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.places import (
    DATA_SUFFIXES,
    LIKELY_INPUTS,
    TABLE_SUFFIXES,
    TEST_WORD,
    Kind,
    Place,
    is_a_skills_test,
)
from eval_sandbox.formats.readers.eval_signs import has_only_prompts, has_prompt_anywhere
from eval_sandbox.formats.readers.evals import EVALS
from eval_sandbox.formats.readers.markdown_cases import (
    has_part_for_a_grader,
    markdown_documents,
    may_be_a_guide,
    may_hold_cases,
)
from eval_sandbox.formats.readers.native import NATIVE, is_surely_ours, reads_as_ours
from eval_sandbox.formats.readers.triggers import TRIGGERS
from eval_sandbox.formats.registry import (
    format_by_name,
    format_by_stem,
    format_of,
    format_of_broken,
    may_be_test,
)
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import NEVER_SEARCHED, is_generated, read_start, skill_file
from eval_sandbox.model.text import decode, listing, plural

UNKNOWN = "unknown"
"""The format of a skipped file that looks like a test, but like no known tool's."""

_LINKED_HOMES = frozenset({"evals", "scenarios", "skills", "tests"})
_RESULTS = lazy_regex(r".*workspace/iteration-\d+|\.github/workflows")
"""A folder with its parent: skill-creator's results, and CI workflows."""
_TRIGGER_SET = lazy_regex(r"triggers?(?:[-_](?:evals?|tests?|cases|queries))?", re.IGNORECASE)
_WRITTEN_PROMPT = lazy_regex(
    r"""\b(?:prompt|query|request)["']?: *+\n? *+(?:\(\) => *)?["'`][^\W\d_]++ [^\n{]{0,2000}+$"""
    r"|^@task\b",
    re.MULTILINE,
)
"""A case in source code: a prompt that is spelt out and not put together, or a task of Inspect."""
_MOST_NAMED = 5
_HEAD_BYTES = 256 * 1024
_FIRST_ROWS = 4096
_TRY_NAMING = "If it is meant as a scenario, name it on the command line to see all that is wrong."
_LINKS_LAST = 1000
"""Counts as the depth of a link, so that a folder is found by its own name first."""


class Search:
    def __init__(self, root: Path, reader: ScenarioLoader) -> None:
        self.warnings: list[Problem] = []
        self._root, self._reader = root, reader
        self._is_excluded: Callable[[Path], bool] = reader.config.excluder(root)
        self._readings: list[Reading] = []
        self._doubtful: set[Path] = set()
        """Files that may be broken scenarios, or may be something else that has a `prompt`."""
        self._others: list[Path] = []
        """Files that lie among tests, and are in no format of tests."""
        self._prompt_files: list[Path] = []
        self._owned: set[Path] = set()
        reader.catalog.searched.add(root)

    def run(self) -> list[Reading]:
        # Shallow folders first and likely inputs last, so that most fixtures are never entered.
        waiting = [(False, 0, self._root)]
        seen = set(Path(os.path.realpath(self._root)).parents)  # A link may lead back up.
        while waiting:
            is_input, depth, folder = heapq.heappop(waiting)
            real = Path(os.path.realpath(folder))
            if real in seen or self._is_owned(folder) or (real != folder and self._is_owned(real)):
                continue
            seen.add(real)
            for child in self._visit(folder):
                likely_input = is_input or child.name.lower() in LIKELY_INPUTS
                rank = depth + (_LINKS_LAST if child.is_symlink() else 1)
                heapq.heappush(waiting, (likely_input, rank, child))
        used = self._files_read()
        self._keep_unread_folders(used)
        self.warnings = [w for w in self.warnings if not self._is_owned(Path(w.file or ""))]
        self._warn_of_others([p for p in self._others if p not in used and not self._is_owned(p)])
        kept = [reading for reading in self._readings if not self._is_owned(reading.path)]
        if not any(each.format == NATIVE.name and not each.faults for each in kept):
            # Nobody here writes scenarios, so a doubtful file is not a broken one.
            kept = [
                _unknown(each.path, each) if each.path in self._doubtful else each for each in kept
            ]
        return sorted(kept, key=lambda reading: reading.path)

    def _keep_unread_folders(self, used: set[Path]) -> None:
        """List each test that is a folder with a prompt file, and that no reader has taken."""
        read = {reading.path.parent for reading in self._readings}
        for path in self._prompt_files:
            is_taken = path in used or path.parent in read or self._is_owned(path)
            if not is_taken and not self._is_excluded(path):
                read.add(path.parent)
                self._readings.append(_unknown(path, mend="Write its test as a scenario."))
                self._others = [other for other in self._others if other.parent != path.parent]

    def _files_read(self) -> set[Path]:
        """Return the files whose text is a part of some test."""
        return {Path(f) for r in self._readings for s in r.suite.scenarios for f in s.files_read}

    def _is_owned(self, path: Path) -> bool:
        return bool(self._owned) and (
            path in self._owned or not self._owned.isdisjoint(path.parents)
        )

    def _visit(self, folder: Path) -> list[Path]:
        """Read the folder's tests, and return the folders in it to search."""
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.warnings.append(Problem(f"It cannot be searched: {error.strerror}.", str(folder)))
            return []
        names = {entry.name.lower() for entry in entries}
        if folder != self._root and is_generated(names):
            return []
        place, folders = Place(self._root, folder, names), []
        for entry in entries:
            name = entry.name.lower()
            if os.path.isdir(entry):
                if name not in NEVER_SEARCHED and not _RESULTS.fullmatch(f"{folder.name}/{name}"):
                    folders.append(folder / entry.name)
                continue
            if kind := place.kind_of(name):
                self._consider(folder / entry.name, kind, place)
            if place.is_prompt_file(name):
                self._prompt_files.append(folder / entry.name)
        # Any other link may lead to the whole disk.
        is_test_home = "skill.md" in names or folder.name.lower() in _LINKED_HOMES
        if folder.is_symlink() and not is_test_home and folder != self._root:
            return []
        return [child for child in folders if not self._is_excluded(child)]

    def _consider(self, path: Path, kind: Kind, place: Place) -> None:
        if path in self._owned or self._is_excluded(path):
            return
        if kind is Kind.MARKDOWN:
            self._consider_markdown(path)
        elif kind in (Kind.CODE, Kind.CASES_AS_CODE):
            if _holds_cases_as_code(path, kind):
                self._keep(_unknown(path, mend="Cases that are written as code are not run."))
        elif kind is Kind.DATA or _may_test_a_skill(path):
            self._consider_data(path, place.in_evals, place.is_in_fixture(path.name.lower()))

    def _consider_data(self, path: Path, in_evals: bool, in_fixture: bool) -> None:
        by_name = format_by_name(path)
        if not by_name and path.suffix.lower() not in DATA_SUFFIXES:
            return
        head, promised = _head(path), format_by_stem(path)
        if in_fixture and not (in_evals and self._tests_a_real_skill(path, head)):
            if by_name or promised or format_of_broken(head, path):
                self._warn(path, "it lies in a folder of fixtures")
        elif by_name:
            self._keep(self._reader.read(path))
        elif promised or in_evals or may_be_test(head):
            try:
                documents = read_tests(path)
            except InputError as error:
                self._keep_broken(path, error, head, in_evals)
            else:
                self._read_if_test(path, documents, head, in_evals)

    def _tests_a_real_skill(self, path: Path, head: str) -> bool:
        """Tell a trigger set that is kept among fixtures from a part of a sample project."""
        below = takewhile(lambda folder: folder.name.lower() not in FIXTURE_FOLDERS, path.parents)
        if "trigger" not in head or any(map(skill_file, below)):
            return False
        with suppress(InputError):
            is_set = format_of(read_tests(path), path) is TRIGGERS
            return is_set and bool(self._reader.catalog.named(path.stem, path))
        return False

    def _consider_markdown(self, path: Path) -> None:
        head = _head(path)
        if not (may_hold_cases(head) or has_part_for_a_grader(head)):
            return
        if may_be_a_guide(head) and _is_named_by_its_skill(path):
            return
        try:
            documents = markdown_documents(path)
        except InputError as error:
            self._keep(
                Reading.failed(path, EVALS.name, dict.fromkeys(error.problems, Fault.DEFECT))
            )
            return
        if documents and format_of(documents, path):
            self._keep(self._reader.read(path, documents))
        else:
            self._others.append(path)

    def _keep_broken(self, path: Path, error: InputError, head: str, in_evals: bool) -> None:
        found = format_of_broken(head, path)
        faults = dict.fromkeys(error.problems, Fault.DEFECT)
        if path.suffix.lower() in TABLE_SUFFIXES:
            self._warn(path, "it does not parse")
        elif found and found is not NATIVE:
            if in_evals or TEST_WORD.search(str(path.relative_to(self._root))):
                self._keep(Reading.failed(path, found.name, faults))
        elif found or (in_evals and path.suffix.lower() != ".json"):
            self._keep(Reading.failed(path, NATIVE.name, faults), not reads_as_ours(head))
        elif in_evals and _TRIGGER_SET.fullmatch(path.stem):
            self._keep(Reading.failed(path, UNKNOWN, faults))
        elif in_evals or path.parent == self._root:
            self._warn(path, "it does not parse")

    def _read_if_test(self, path: Path, documents: list[Any], head: str, in_evals: bool) -> None:
        found: Format | None = format_of(documents, path) or format_by_stem(path)
        is_for_a_skill = in_evals or "skill" in head or "eval" in path.stem
        if found is EVALS and not (is_for_a_skill or self._is_for_a_skill(path)):
            self._warn(path, "it holds questions, but names no skill")
        elif found:
            reading = self._reader.read(path, documents)
            is_broken = reading.format == NATIVE.name and bool(reading.faults)
            self._keep(reading, is_broken and not is_surely_ours(documents, path))
        elif not head.strip():
            self._warn(path, "it is empty", "Fill it in, or remove it.")
        elif (
            has_prompt_anywhere(documents) and (in_evals or self._is_among_skill_tests(path, head))
        ) or (in_evals and _TRIGGER_SET.fullmatch(path.stem)):
            is_bare = all(map(has_only_prompts, documents))
            self._keep(_ungraded(path) if documents and is_bare else _unknown(path))
        elif in_evals or any(isinstance(each, dict) and "prompt" in each for each in documents):
            self._others.append(path)

    def _is_for_a_skill(self, path: Path) -> bool:
        named = self._reader.catalog.named
        return is_a_skills_test(path, self._root) or bool(named(path.stem, path))

    def _is_among_skill_tests(self, path: Path, head: str) -> bool:
        folders = path.parents[: len(path.parts) - len(self._root.parts) - 1]
        homes = [folder for folder in folders if folder.name in TEST_HOMES]
        # At the top of a repository, `tests/` is mostly for its other code.
        holders = (home.parent for home in homes if home.parent != self._root)
        return any((holder / "skills").is_dir() for holder in holders) or (
            bool(homes) and "skill" in head
        )

    def _keep(self, reading: Reading, is_doubtful: bool = False) -> None:
        self._readings.append(reading)
        if is_doubtful:
            self._doubtful.add(reading.path)
        # A scenario may lie inside its own fixture, and so may its siblings.
        self._owned.update(path for path in reading.owned if not reading.path.is_relative_to(path))

    def _warn_of_others(self, paths: list[Path]) -> None:
        """Name a few such files one by one. Many are sample projects, and get one warning."""
        mend = "If it belongs to another tool, nothing needs doing."
        if len(paths) > _MOST_NAMED:
            names = listing([str(path.relative_to(self._root)) for path in paths], 3)
            why = f"{plural(len(paths), 'file')} in no format that `aes` reads: {names}"
            self._warn(self._root, why, "If one is a test, name it on the command line.")
            return
        for path in paths:
            self._warn(path, "it is not in a format that `aes` reads", mend)

    def _warn(
        self, path: Path, why: str, mend: str = "If it is a test, name it on the command line."
    ) -> None:
        self.warnings.append(Problem(f"Passed over: {why}.", str(path), mend=mend))


def _is_named_by_its_skill(path: Path) -> bool:
    skill = next(filter(None, map(skill_file, path.parents)), None)
    return skill is not None and path.relative_to(skill.parent).as_posix() in _head(skill)


def _holds_cases_as_code(path: Path, kind: Kind) -> bool:
    head = _head(path)
    if kind is Kind.CASES_AS_CODE:
        return bool(re.search("prompt|query|request|input|expected", head))
    return bool(_WRITTEN_PROMPT.search(head))


def _may_test_a_skill(table: Path) -> bool:
    """Tell whether a table outside any folder of evals starts with a prompt, and names skills."""
    start = _head(table)[:_FIRST_ROWS].lower()
    is_asked = any(key in start for key in ("prompt", "query", "question"))
    return is_asked and any(word in start for word in ("skill", "trigger", "activat"))


def _unknown(path: Path, as_scenario: Reading | None = None, mend: str = _TRY_NAMING) -> Reading:
    """Make the reading of a test in no known format. It may be a scenario, badly broken."""
    message = "It is not in a format that `aes` reads."
    if as_scenario:
        first = as_scenario.refusals[0]
        line = f" (line {first.line})" if first.line else ""
        message += f" As a scenario: {first.message.removesuffix('.')}{line}."
    return Reading.failed(
        path, UNKNOWN, {Problem(message, str(path), mend=mend): Fault.UNSUPPORTED}
    )


def _ungraded(path: Path) -> Reading:
    message = "It has prompts, but no key that `aes` can grade them by."
    problem = Problem(message, str(path), mend="Say what must hold in each case's `assertions`.")
    return Reading.failed(path, UNKNOWN, {problem: Fault.UNSUPPORTED})


def _head(path: Path) -> str:
    """Return the start of a regular file, or nothing when it cannot be read."""
    return decode(read_start(str(path), _HEAD_BYTES)).replace("\r", "\n")

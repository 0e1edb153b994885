"""Finds the test files under a folder.

Files are read as they are found, because only a test can say which folders are its fixtures.
"""

import heapq
import os
import re
from pathlib import Path
from typing import Any

from eval_sandbox.formats.config import CONFIG_NAMES
from eval_sandbox.formats.documents import read_documents
from eval_sandbox.formats.files import Reading, ScenarioLoader
from eval_sandbox.formats.recognise import (
    may_be_test,
    named_as_test,
    reads_like_test,
    recognise,
    resembles_test,
)
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.paths import NEVER_SEARCHED, is_generated
from eval_sandbox.model.text import decode

_SUFFIXES = (".yaml", ".yml", ".json")
_FIXTURES = frozenset({"fixture", "fixtures", "testdata"})
_LIKELY_INPUTS = _FIXTURES | {"hidden", "files", "samples"}
_TEST_HOMES = frozenset({"evals", "scenarios"})
_LINKED_HOMES = _TEST_HOMES | {"skills", "tests"}
_OUR_PROVIDER = re.compile(r"agent-skill-evals|skill\.(?:test|check|budget)|adapter|preset|command")
_HEAD_BYTES = 256 * 1024
_LINKS_LAST = 1000
"""Counts as the depth of a link, so that a folder is found by its own name first."""


class Search:
    def __init__(self, root: Path, reader: ScenarioLoader) -> None:
        self.warnings: list[Problem] = []
        self._root, self._reader = root, reader
        self._readings: list[Reading] = []
        self._owned: set[Path] = set()

    def run(self) -> list[Reading]:
        # Shallow folders first and likely inputs last, so that most fixtures are never entered.
        waiting = [(False, 0, self._root)]
        seen = set(Path(os.path.realpath(self._root)).parents)  # A link may lead back up.
        while waiting:
            is_input, depth, folder = heapq.heappop(waiting)
            real = Path(os.path.realpath(folder))
            if real in seen or _lies_in(folder, self._owned) or _lies_in(real, self._owned):
                continue
            seen.add(real)
            for child in self._visit(folder):
                likely_input = is_input or child.name.lower() in _LIKELY_INPUTS
                rank = depth + (_LINKS_LAST if child.is_symlink() else 1)
                heapq.heappush(waiting, (likely_input, rank, child))
        self.warnings = [w for w in self.warnings if not _lies_in(Path(w.file or ""), self._owned)]
        kept = [reading for reading in self._readings if not _lies_in(reading.path, self._owned)]
        return sorted(kept, key=lambda reading: reading.path)

    def _visit(self, folder: Path) -> list[Path]:
        """Reads the folder's tests, and returns the folders in it to search."""
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.warnings.append(Problem(f"It cannot be searched: {error.strerror}.", str(folder)))
            return []
        names = {entry.name.lower() for entry in entries}
        if folder != self._root and is_generated(names):
            return []
        below = [part.lower() for part in folder.parts[len(self._root.parts) :]]
        in_evals = not _TEST_HOMES.isdisjoint([self._root.name.lower(), *below])
        folders = []
        for entry in entries:
            name = entry.name.lower()
            if os.path.isdir(entry):
                if name not in NEVER_SEARCHED and (folder.name, name) != (".github", "workflows"):
                    folders.append(folder / entry.name)
            elif _is_candidate(name, names):
                # A scenario may well be called `fixture`.
                above = below[:-1] if name.startswith("scenario.") else below
                self._consider(folder / entry.name, in_evals, not _FIXTURES.isdisjoint(above))
        # Any other link may lead to the whole disk.
        is_test_home = "skill.md" in names or folder.name.lower() in _LINKED_HOMES
        return folders if is_test_home or folder == self._root or not folder.is_symlink() else []

    def _consider(self, path: Path, in_evals: bool, in_fixture: bool) -> None:
        if path in self._owned:
            return
        head, named = _head(path), named_as_test(path) or path.suffix.lower() == ".md"
        if in_fixture:
            if named or reads_like_test(head):
                self._skip(path, "it lies in a folder of fixtures")
        elif named:
            self._keep(self._reader.read(path))
        elif in_evals or may_be_test(head):
            try:
                self._read_if_test(path, read_documents(path), head, in_evals)
            except InputError as error:
                if reads_like_test(head) or (in_evals and path.suffix.lower() != ".json"):
                    self._keep(Reading(path, errors=error.problems))
                elif in_evals or path.parent == self._root:
                    self._skip(path, "it does not parse")

    def _read_if_test(self, path: Path, documents: list[Any], head: str, in_evals: bool) -> None:
        found = next(filter(None, (recognise(document, path) for document in documents)), None)
        if found == "promptfoo" and not _OUR_PROVIDER.search(head):
            self._skip(path, "this Promptfoo config does not use our provider")
        elif found == "evals" and not in_evals and "skill" not in head and "eval" not in path.stem:
            self._skip(path, "it holds questions, but names no skill")
        elif found:
            self._keep(self._reader.read(path, documents))
        elif not head.strip():
            self._skip(path, "it is empty", "Fill it in, or remove it.")
        elif in_evals or any(map(resembles_test, documents)):
            mend = "If it belongs to another tool, nothing needs doing."
            self._skip(path, "it is not in a format that `aes` reads", mend)

    def _keep(self, reading: Reading) -> None:
        self._readings.append(reading)
        # A scenario may lie inside its own fixture, and so may its siblings.
        self._owned.update(path for path in reading.owned if not reading.path.is_relative_to(path))

    def _skip(
        self, path: Path, why: str, mend: str = "If it is a test, name it on the command line."
    ) -> None:
        self.warnings.append(Problem(f"Skipped: {why}.", str(path), mend=mend))


def _is_candidate(name: str, siblings: set[str]) -> bool:
    if name == "prompt.md":
        return "graders" in siblings and siblings.isdisjoint({"case.yaml", "case.yml"})
    is_an_editors = name.startswith(("._", ".#"))
    return name.endswith(_SUFFIXES) and name not in CONFIG_NAMES and not is_an_editors


def _lies_in(path: Path, owned: set[Path]) -> bool:
    return bool(owned) and (path in owned or not owned.isdisjoint(path.parents))


def _head(path: Path) -> str:
    """The start of a regular file; empty when it cannot be read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(_HEAD_BYTES)
    except OSError:
        return ""
    return decode(data).replace("\r", "\n")

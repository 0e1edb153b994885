"""Finds the test files under a folder.

Files are read as they are found, because only a test can say which folders are its fixtures.
"""

import heapq
import os
from pathlib import Path

from eval_sandbox.formats.config import CONFIG_NAMES
from eval_sandbox.formats.documents import guess_encoding, read_documents
from eval_sandbox.formats.files import Reader, Reading
from eval_sandbox.formats.recognise import may_be_test, named_as_test, reads_like_test, recognise
from eval_sandbox.model.errors import InputError, Problem

_SUFFIXES = (".yaml", ".yml", ".json")
_NEVER_TESTS = frozenset(
    {
        ".git",
        ".hg",
        ".aes",
        ".aes-schemas",
        "node_modules",
        "__pycache__",
        "site-packages",
        ".circleci",
        ".tox",
        "__macosx",
    }
)
_LIKELY_INPUTS = frozenset({"fixture", "fixtures", "hidden", "files", "samples", "testdata"})
_HEAD_BYTES = 256 * 1024
_LINKS_LAST = 1000
"""Counts as the depth of a link, so that a folder is found by its own name first."""


class Search:
    def __init__(self, root: Path, reader: Reader) -> None:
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
            for child in self._visit(folder, is_input):
                likely_input = is_input or child.name.lower() in _LIKELY_INPUTS
                rank = depth + (_LINKS_LAST if child.is_symlink() else 1)
                heapq.heappush(waiting, (likely_input, rank, child))
        self.warnings = [w for w in self.warnings if not _lies_in(Path(w.file or ""), self._owned)]
        kept = [reading for reading in self._readings if not _lies_in(reading.path, self._owned)]
        return sorted(kept, key=lambda reading: reading.path)

    def _visit(self, folder: Path, is_input: bool) -> list[Path]:
        """Reads the folder's tests, and returns the folders in it."""
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self._warn(folder, f"The folder cannot be searched: {error.strerror}.")
            return []
        names = {entry.name.lower() for entry in entries}
        if folder != self._root and _is_generated(names):
            return []
        folders = []
        for entry in entries:
            name, path = entry.name.lower(), folder / entry.name
            if os.path.isdir(entry):
                if name not in _NEVER_TESTS and (folder.name, name) != (".github", "workflows"):
                    folders.append(path)
            elif (
                name == "prompt.md" and "graders" in names and not names & {"case.yaml", "case.yml"}
            ):
                self._keep(self._reader.read(path))
            elif (
                name.endswith(_SUFFIXES)
                and name not in CONFIG_NAMES
                and name[:2] not in ("._", ".#")
            ):
                self._consider(path, is_input)
        return folders

    def _consider(self, path: Path, is_input: bool) -> None:
        if path in self._owned:
            return
        head = _head(path)
        named = named_as_test(path)
        in_evals = not is_input and any(
            part.lower() in ("evals", "scenarios")
            for part in path.parts[len(self._root.parts) - 1 : -1]
        )
        if head is None:
            if named or in_evals:
                self._keep(self._reader.read(path))
            return
        if not (named or in_evals or may_be_test(head)):
            return
        try:
            documents = read_documents(path)
        except InputError as error:
            if named or (not is_input and reads_like_test(head)):
                self._keep(Reading(path, errors=error.problems))
            elif in_evals or (not is_input and path.parent == self._root):
                self._warn(path, f"Skipped. {error.problems[0].message}")
            return
        found = next(filter(None, (recognise(document, path) for document in documents)), None)
        if found == "promptfoo" and not _mentions_us(head):
            self._warn(path, "Skipped: this Promptfoo config does not use our provider.")
        elif found or named:
            self._keep(self._reader.read(path, documents))
        elif in_evals or (not is_input and reads_like_test(head)):
            self._warn(path, "Skipped: it is not in a format that `aes` reads.")

    def _keep(self, reading: Reading) -> None:
        self._readings.append(reading)
        # A scenario may lie inside its own fixture, and so may its siblings.
        self._owned.update(path for path in reading.owned if not reading.path.is_relative_to(path))

    def _warn(self, path: Path, message: str) -> None:
        mend = "If it is a test, name the file to see what is wrong with it."
        self.warnings.append(Problem(message, str(path), mend=mend if path.suffix else None))


def _lies_in(path: Path, owned: set[Path]) -> bool:
    return bool(owned) and (path in owned or not owned.isdisjoint(path.parents))


def _is_generated(names: set[str]) -> bool:
    """A virtual environment, stored runs under any name, or `claude plugin eval`'s results."""
    return bool(names & {"pyvenv.cfg", "aggregate-result.json"}) or (
        "runs" in names and bool(names & {"evidence.jsonl", "blobs"})
    )


def _mentions_us(head: str) -> bool:
    return any(
        word in head for word in ("agent-skill-evals", "skill.", "adapter", "command", "preset")
    )


def _head(path: Path) -> str | None:
    """The start of a regular file; `None` when it cannot be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            data = file.read(_HEAD_BYTES)
    except OSError:
        return None
    return data.decode(guess_encoding(data), errors="replace").replace("\r", "\n")

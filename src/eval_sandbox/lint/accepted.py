"""The findings that a repository has accepted, so that `aes check` fails only on new ones.

A finding is recognised by its file, its rule and its target, never by its line or its wording, so
edits elsewhere and new versions of `aes` leave it accepted.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from unicodedata import normalize

import msgspec

from eval_sandbox.lint.rules import BUDGETS, TESTS, VERIFIERS, Finding
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import read_start, up_to_repository
from eval_sandbox.model.record import Record, plain
from eval_sandbox.model.text import decode, one_line

NAME = "aes-accepted.json"
_MOST_BYTES = 16 * 2**20


class Entry(Record, frozen=True, order=True, omit_defaults=True):
    file: str
    """Relative to the folder of the accepted findings' file."""
    rule: str
    target: str = ""


def accepted_file(here: Path) -> Path:
    """Find the nearest file of accepted findings, or else the place for one.

    That place is beside the nearest `aes.yaml`, or at the top of the repository, or `here`.
    """
    folders = list(up_to_repository(here))
    markers = (NAME, "aes.yaml", "aes.yml", ".git")
    marked = (folder for name in markers for folder in folders if os.path.lexists(folder / name))
    return next(marked, here) / NAME


class Accepted:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._unmatched = Counter(map(_composed, _read(file) if os.path.lexists(file) else ()))
        self._lines: dict[str, list[str]] = {}

    def take(self, found: Finding) -> bool:
        """Say whether a finding is accepted. Each entry excuses one finding only."""
        if found.severity == "note" or not self._unmatched:
            return False
        if not self._unmatched[entry := self._entry(found)]:
            return False
        self._unmatched[entry] -= 1
        return True

    def record(self, findings: Iterable[Finding], checked: Collection[str]) -> int:
        """Accept the errors and warnings, and return their number.

        They replace the entries for files under the `checked` paths, and for deleted files.
        """

        def stays(entry: Entry) -> bool:
            file = Path(os.path.normpath(self.file.parent / entry.file))
            return os.path.lexists(file) and not any(
                str(p) in checked for p in (file, *file.parents)
            )

        new = Counter(self._entry(each) for each in findings if each.severity != "note")
        entries = Counter(filter(stays, self._unmatched.elements())) | new
        # One a line, so that a diff shows what was accepted and branches merge.
        lines = [f"  {json.dumps(plain(entry))}" for entry in sorted(entries.elements())]
        from eval_sandbox.store.files import write_whole

        write_whole(self.file, ("[\n" + ",\n".join(lines) + "\n]\n").encode())
        return new.total()

    def _entry(self, found: Finding) -> Entry:
        target = found.target
        if not target and found.metric in (TESTS, VERIFIERS, BUDGETS):
            # A test file's findings are told apart by the text of their line.
            if found.file not in self._lines:
                self._lines[found.file] = decode(read_start(found.file, _MOST_BYTES)).split("\n")
            target = one_line("".join(self._lines[found.file][found.line - 1 : found.line]), 80)
        return _composed(Entry(os.path.relpath(found.file, self.file.parent), found.rule, target))


def _composed(entry: Entry) -> Entry:
    """Compose accents, which a Mac may store decomposed, so that an entry holds in CI too."""
    return Entry(normalize("NFC", entry.file), entry.rule, normalize("NFC", entry.target))


def _read(file: Path) -> list[Entry]:
    from eval_sandbox.formats.parsing.text_files import read_text

    mend = "Restore it, or delete it and run `aes check --accept`."
    try:
        return msgspec.convert(json.loads(read_text(file)), list[Entry])
    except (ValueError, RecursionError) as error:
        message = f"This is not a list of accepted findings: {error}."
        raise InputError(message, file, getattr(error, "lineno", None), mend) from None

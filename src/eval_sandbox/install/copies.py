"""Copies the plugin's files, with a receipt by which a later install can see the user's edits."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from eval_sandbox import __version__
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import Record, digest, loads, plain

SKILL = "skills/eval-sandbox"
PLUGIN_PARTS = (".claude-plugin", "gemini-extension.json", "commands", "agents", SKILL)
RECEIPT = ".aes-install.json"
"""The receipt's file. It lies in the skill's folder, where the launcher reads it."""

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "plugin"
_IGNORED = {"__pycache__", ".DS_Store", RECEIPT}

State = Literal["absent", "current", "outdated", "foreign"]


class Receipt(Record, frozen=True):
    version: str
    command: list[str]
    """The command that starts the `aes` that made the copy."""
    files: dict[str, str]
    """Digests by path."""


class Copy:
    """A folder that should hold a copy of the whole plugin, or of the skill alone."""

    def __init__(self, folder: Path, *, whole_plugin: bool) -> None:
        self.folder = folder
        root = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1]
        self._source = root if whole_plugin else root / SKILL
        self._receipt_path = Path(SKILL if whole_plugin else "", RECEIPT)
        self._receipt = Receipt(
            __version__,
            [sys.executable, "-E", "-P", "-m", "eval_sandbox"]
            if root == _IN_WHEEL
            else [str(root / SKILL / "scripts/aes.py")],
            _digests(self._source, PLUGIN_PARTS if whole_plugin else [""]),
        )

    def found(self) -> Receipt | None:
        try:
            return loads((self.folder / self._receipt_path).read_bytes(), Receipt)
        except (OSError, ValueError):
            return None

    def state(self) -> State:
        if not os.path.lexists(self.folder):
            return "absent"
        if self.why_foreign():
            return "foreign"
        whole = self.found() == self._receipt and _digests(self.folder) == self._receipt.files
        return "current" if whole else "outdated"

    def why_foreign(self) -> str | None:
        """Say why replacing the folder would lose the user's work; `None` if it would not."""
        found = self.found()
        if self.folder.is_symlink() or found is None:
            return "`aes install` did not make it"
        edited = sorted(name for name, _ in _digests(self.folder).items() - found.files.items())
        return f"it has changes of yours, in {', '.join(edited[:3])}" if edited else None

    def make(self) -> State:
        """Bring the copy up to date, and return the state that it was in."""
        if not any(name.endswith("SKILL.md") for name in self._receipt.files):
            raise InputError("the skill is missing", self._source, mend="Install aes again.")
        before = self.state()
        if before == "foreign":
            raise InputError(
                f"left as it is, since {self.why_foreign()}",
                self.folder,
                mend="Move it away or remove it, then run this command again.",
            )
        if before == "current":
            return before
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        # Hidden, so that no host takes a half-made copy for a second skill.
        with tempfile.TemporaryDirectory(prefix=".aes-", dir=self.folder.parent) as scratch:
            fresh = Path(scratch, "fresh")
            for name in self._receipt.files:
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._source / name, fresh / name)
            (fresh / self._receipt_path).with_name("scripts").joinpath("aes.py").chmod(0o755)
            (fresh / self._receipt_path).write_text(json.dumps(plain(self._receipt), indent=2))
            if before == "outdated":
                self.folder.rename(Path(scratch, "old"))
            fresh.rename(self.folder)
        return before


def _digests(root: Path, parts: Sequence[str] = ("",)) -> dict[str, str]:
    return {
        path.relative_to(root).as_posix(): digest(path.read_bytes() if path.is_file() else b"")
        for part in parts
        for path in _files(root / part)
    }


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            if child.name not in _IGNORED:
                yield from _files(child)
    elif os.path.lexists(path):
        yield path

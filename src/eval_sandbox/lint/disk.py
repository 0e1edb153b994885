"""Looks paths up as a case-sensitive file system would, on any file system."""

import os
import unicodedata
from collections.abc import Iterator

from eval_sandbox.model.paths import NEVER_SEARCHED

_MOST_ANCESTORS = 6
_MOST_FILES = 20_000


class Disk:
    """Caches each folder's listing, so make a new one for each check."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, str]] = {}
        self._folded: dict[str, dict[str, str]] = {}

    def names(self, folder: str) -> dict[str, str]:
        """Map each entry's NFC name to its name on disk, which macOS may have decomposed."""
        if folder not in self._names:
            try:
                listed = os.listdir(folder)
            except (OSError, ValueError):
                listed = []
            self._names[folder] = {unicodedata.normalize("NFC", name): name for name in listed}
        return self._names[folder]

    def spelling(self, base: str, path: str) -> str | None:
        """Find `path` under `base` in any letter case, and return its real spelling or `None`."""
        spelt = []
        for part in unicodedata.normalize("NFC", path).split("/"):
            if part in ("", ".", ".."):
                base = os.path.dirname(base) if part == ".." else base
            else:
                names = self.names(base)
                if part not in names:
                    if base not in self._folded:
                        self._folded[base] = {name.casefold(): name for name in names}
                    part = self._folded[base].get(part.casefold(), "")
                if not part:
                    return None
                base = os.path.join(base, names[part])
            spelt.append(part)
        return "/".join(spelt) if os.path.exists(base) else None

    def has(self, base: str, path: str) -> bool:
        return self.spelling(base, path) == unicodedata.normalize("NFC", path)

    def ancestors(self, folder: str) -> Iterator[str]:
        """Yield the folders above, nearest first, that may belong to the same repository."""
        for _ in range(_MOST_ANCESTORS):
            parent = os.path.dirname(folder)
            if ".git" in self.names(folder) or parent == os.path.dirname(parent):
                return
            yield (folder := parent)


def files_under(folder: str) -> list[str]:
    """List up to 20,000 files by their relative paths, without following links."""
    found: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in NEVER_SEARCHED)
        prefix = parent[len(folder) :].lstrip("/")
        found += [os.path.join(prefix, name) for name in sorted(files)]
        if len(found) > _MOST_FILES:
            break
    return found

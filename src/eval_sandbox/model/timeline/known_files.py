"""Resolves the paths that a turn's calls name to files of the workspace, or of a skill."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import covers, is_glob
from eval_sandbox.model.shell.command import UNKNOWN

_IN_WORKSPACE = lazy_regex(r"/(?:.*/)?aes-[^/]*/workspace(?:/|$)")
_IN_A_SKILL = lazy_regex(r"(?:^|/)skills/([^/]+)/(.+)")
_MOST_MATCHED = 2000


def located(path: str, folder: str = ".") -> str:
    """Return a path from the workspace if it lies in it, given the folder that it starts from."""
    joined = posixpath.normpath(path if path[:1] == "~" else posixpath.join(folder, path))
    inside = _IN_WORKSPACE.match(joined)
    return joined[inside.end() :] or "." if inside else joined


def is_outside(path: str) -> bool:
    return path.startswith(("/", "~", "../")) or path == ".."


def in_skill(path: str) -> tuple[str, str] | None:
    """Return the installed skill that a path lies in, and the path within it."""
    installed = is_outside(path) or path.startswith(tuple(f"{each}/" for each in HOST_FOLDERS))
    found = _IN_A_SKILL.search(path) if installed else None
    return (found[1], found[2]) if found else None


def as_glob(path: str) -> str:
    """Let the parts of a path that are not known match anything."""
    return re.sub(f"^{UNKNOWN}+/", "**/", path).replace(UNKNOWN, "*") if path != UNKNOWN else "**"


class KnownFiles:
    def __init__(self, present: Mapping[str, bool] | None) -> None:
        """`present` is as in `FileLog`. Without it, any file that is named may exist."""
        self.present = present
        self.used: dict[str, bool] = {}
        """The entries of `present` that were looked up, which is all that has to be stored."""

    def exists(self, path: str) -> bool | None:
        """Tell whether a file or folder was there; `None` if it came or went, or is not known."""
        if self.present is None or is_outside(path) or path == "." or in_skill(path):
            return None
        found = self._noting(name for name in (path, f"{path}/") if name in self.present)
        return (self.present[found[0]] or None) if found else False

    def matching(self, path: str) -> list[str]:
        """Return the workspace's files that a path or a glob names."""
        if self.present is None:
            return [] if is_glob(path) else [path]
        if path in self.present or not is_glob(path):
            return self._noting([path] if path in self.present else [])
        depth = None if "**" in path else path.count("/")
        hides_dots = "**" not in path and not posixpath.basename(path).startswith(".")
        return self._noting(
            name
            for name in self.present
            if not name.endswith("/")
            and depth in (None, name.count("/"))
            and not (hides_dots and posixpath.basename(name).startswith("."))
            and covers([path], name)
        )

    def _noting(self, names: Iterable[str]) -> list[str]:
        found = sorted(names)[:_MOST_MATCHED]
        self.used.update({name: bool(self.present and self.present[name]) for name in found})
        return found

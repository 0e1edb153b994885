"""The modes, times and hard links of files, which a tree leaves out.

They are kept apart from the tree because times differ between two checkouts of the same files.
"""

import contextlib
import os
import stat
from collections.abc import Iterable, Mapping

from eval_sandbox.model.tree import FOLDER, Tree, content, link_target
from eval_sandbox.sandbox import ignored

Attributes = dict[str, str]
"""By path, `MODE@TIME`: an octal mode, and nanoseconds since 1970. Either may be empty.

A further name of a file that has hard links adds `@PATH`, the file's first name.
"""

_FOLDER_MODE = "755"
_USUAL_MODES = ("", "644", "664", "755", "775")


def describe(mode: int, time: int | None = None) -> str:
    """Spell a path's attributes. The owner keeps the access that `aes` needs to look at it."""
    if stat.S_ISLNK(mode):
        return f"@{time}"
    bits = mode & 0o3777 | 0o700 if stat.S_ISDIR(mode) else mode & 0o777 | 0o400
    return f"{bits:o}@{'' if time is None else time}"


def mode_in(spelled: str | None) -> str:
    """Return the octal mode. A path without attributes counts as an ordinary folder."""
    return spelled.partition("@")[0] if spelled else _FOLDER_MODE


def read(source: str, tree: Tree, at: str = "") -> Attributes:
    """Read the attributes of the paths of `tree` that were copied from `source` to `at`."""
    found: Attributes = {}
    first_names: dict[tuple[int, int], str] = {}
    for path, entry in sorted(tree.items()):
        if at and not f"{path}/".startswith(f"{at}/"):
            continue
        original = f"{source}/{path[len(at) :]}".rstrip("/")
        with contextlib.suppress(OSError):  # such as the repository made for a git worktree
            status = os.stat(original, follow_symlinks=link_target(entry) is None)
            if stat.S_ISDIR(status.st_mode) != (entry == FOLDER):
                continue
            found[path] = describe(status.st_mode, status.st_mtime_ns)
            # Package managers link equal files to save room, and mean nothing by it.
            if status.st_nlink > 1 and content(entry) and not ignored.is_dependency(path):
                first = first_names.setdefault((status.st_dev, status.st_ino), path)
                found[path] += f"@{first}" if first != path and tree[first] == entry else ""
    return found


def unusual_modes(attributes: Attributes) -> dict[str, str]:
    """Select the modes that no checkout would give, which makes them part of the task."""
    modes = ((path, mode_in(spelled)[-3:]) for path, spelled in attributes.items())
    return {p: mode for p, mode in modes if mode not in _USUAL_MODES and ".git/" not in f"{p}/"}


def apply(root: str, attributes: Mapping[str, str], paths: Iterable[str]) -> None:
    """Give paths their modes and times. The caller knows that no link lies on the way to them."""
    for path in paths:
        if spelled := attributes.get(path):
            mode, time, *_ = spelled.split("@")
            with contextlib.suppress(OSError):  # it is gone, or the file system has no modes
                if time:
                    os.utime(f"{root}/{path}", ns=(int(time),) * 2, follow_symlinks=False)
                if mode and not os.path.islink(f"{root}/{path}"):
                    os.chmod(f"{root}/{path}", int(mode, 8))


def hard_links(attributes: Attributes) -> dict[str, str]:
    """Map each further name of a file to its first."""
    parts = ((path, spelled.split("@", 2)) for path, spelled in attributes.items())
    return {path: spelled[2] for path, spelled in parts if len(spelled) > 2}


def link(root: str, first_names: Mapping[str, str]) -> None:
    """Turn the copies of a hard-linked file into one file again."""
    for path, first in first_names.items():
        with contextlib.suppress(OSError):  # the file system has no hard links
            os.link(f"{root}/{first}", f"{root}/{path}.aes-link")
            os.replace(f"{root}/{path}.aes-link", f"{root}/{path}")

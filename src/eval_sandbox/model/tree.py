"""A folder's contents as plain data: each relative path with what lies there."""

import posixpath
from collections.abc import Mapping
from itertools import accumulate

Tree = dict[str, str]
"""Values: `d`, `l:TARGET`, `f:DIGEST`, `x:DIGEST` when executable, or `o:…` for anything else."""

Delta = dict[str, str | None]
"""What turns one tree into another; `None` removes a path."""

FOLDER = "d"
_MOST_LINKS = 40


def file_entry(digest: str, executable: bool) -> str:
    return f"x:{digest}" if executable else f"f:{digest}"


def content(entry: str | None) -> str | None:
    """Return a regular file's digest, and `None` for anything else."""
    return entry[2:] if entry and entry[0] in "fx" else None


def link_target(entry: str | None) -> str | None:
    return entry[2:] if entry and entry[0] == "l" else None


def difference(before: Tree, after: Tree) -> Delta:
    if before == after:
        return {}
    old = before.get
    delta: Delta = {path: entry for path, entry in after.items() if old(path) != entry}
    if len(after) - sum(path not in before for path in delta) < len(before):
        delta.update(dict.fromkeys(before.keys() - after.keys()))
    return delta


def apply(tree: Tree, delta: Mapping[str, str | None]) -> Tree:
    if not delta:
        return tree
    result = dict(tree)
    for path, entry in delta.items():
        if entry is None:
            result.pop(path, None)
        else:
            result[path] = entry
    return result


def parents(path: str) -> list[str]:
    """List the folders above a path, outermost first."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


def subtree(tree: Tree, folder: str) -> Tree:
    """Return what lies in one folder of a tree, with paths relative to it. `.` is the top."""
    prefix = "" if folder == "." else f"{folder}/"
    return {path[len(prefix) :]: entry for path, entry in tree.items() if path.startswith(prefix)}


def resolve(tree: Tree, path: str) -> str | None:
    """Follow a path through the tree's links. Return `None` if it leaves the tree."""
    for _ in range(_MOST_LINKS):
        link = next((p for p in (*parents(path), path) if link_target(tree.get(p))), None)
        if link is None:
            return path
        target = posixpath.join(posixpath.dirname(link), link_target(tree[link]) or "")
        path = posixpath.normpath(target + path[len(link) :])
        if path.startswith(("/", "../")) or path == "..":
            break
    return None

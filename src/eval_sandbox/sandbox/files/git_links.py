"""Gives a copy of a git worktree or submodule a repository of its own.

Their `.git` is a file that leads to a repository elsewhere. Copied as it is, it would let the
Doer's git write to the user's repository.
"""

import contextlib
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import within
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry

ReadFolder = Callable[[str, Collection[str]], Tree]
"""From a folder and the paths to leave out of it, to its stored tree."""

_OF_ONE_WORKTREE = (
    *("HEAD", "ORIG_HEAD", "FETCH_HEAD", "MERGE_HEAD", "MERGE_MSG", "index", "logs/HEAD"),
    *("config.worktree", "info/sparse-checkout", "rebase-merge", "rebase-apply", "sequencer"),
)
_LINKS = ("commondir", "gitdir", "locked", "worktrees", "modules")
_ELSEWHERE = lazy_regex(rb"^[ \t]*(worktree[ \t]*=.*|bare[ \t]*=[ \t]*true.*)\n?", re.MULTILINE)
_ALTERNATES = "objects/info/alternates"
_OTHER_WORKTREE = lazy_regex(r"((?:.+/)?\.git/worktrees/[^/]+)/gitdir")


def repository_behind(link: str) -> tuple[str, str] | None:
    """Return the git folder that a `.git` file names, and the one that it shares objects with."""
    own = _path_in(link, "gitdir:")
    if own is None or not os.path.isfile(f"{own}/HEAD"):
        return None
    return own, _path_in(f"{own}/commondir") or own


def stand_alone(
    root: str, tree: Tree, read_folder: ReadFolder, keep: Callable[[bytes], str]
) -> Tree:
    """Return `tree`, read from `root`, with nothing of git's that leads out of it."""
    tree = dict(tree)
    for path in [path for path in tree if path.endswith((".git", "/gitdir", _ALTERNATES))]:
        full = f"{root}/{path}"
        if not content(tree.get(path)):
            continue
        if os.path.basename(path) == ".git":
            own = _path_in(full, "gitdir:")
            if own is not None and not (within(own, root) and own[len(root) + 1 :] in tree):
                del tree[path]
                # A git folder inside `root` is missing from the tree because it was left out.
                if not within(own, root) and (behind := repository_behind(full)):
                    tree |= _under(path, _whole_repository(*behind, read_folder, keep))
        elif other := _OTHER_WORKTREE.fullmatch(path):
            # `git worktree remove` in the copy would delete the user's other worktree.
            if not within(_path_in(full) or "/", root):
                tree = {p: e for p, e in tree.items() if not within(p, other[1])}
        elif path.endswith(f".git/{_ALTERNATES}"):
            del tree[path]
            objects = path.removesuffix("/info/alternates")
            tree = _under(objects, _borrowed_objects(f"{root}/{objects}", read_folder)) | tree
    return tree


def _whole_repository(
    own: str, shared: str, read_folder: ReadFolder, keep: Callable[[bytes], str]
) -> Tree:
    """Join a worktree's git folder and the shared one into an ordinary `.git`."""
    left_out = (*_LINKS, _ALTERNATES)
    tree = _under("objects", _borrowed_objects(f"{shared}/objects", read_folder))
    if shared != own:
        tree |= read_folder(shared, (*left_out, *_OF_ONE_WORKTREE))
    tree |= read_folder(own, left_out)
    for folder, name in ((shared, "config"), (own, "config.worktree")):
        if name in tree:
            settings = _ELSEWHERE.sub(b"", Path(folder, name).read_bytes())
            tree[name] = file_entry(keep(settings), executable=False)
    return tree


def _borrowed_objects(objects: str, read_folder: ReadFolder) -> Tree:
    """Read the objects that a clone made with `--shared` or `--reference` finds elsewhere."""
    tree: Tree = {}
    with contextlib.suppress(FileNotFoundError):
        for line in Path(objects, "info/alternates").read_bytes().splitlines():
            if line and os.path.isdir(folder := os.path.join(objects, os.fsdecode(line))):
                tree |= read_folder(folder, ("info",))
    return tree


def _under(folder: str, tree: Tree) -> Tree:
    return {folder: FOLDER} | {f"{folder}/{path}": entry for path, entry in tree.items()}


def _path_in(file: str, prefix: str = "") -> str | None:
    """Read the real path that one of git's one-line files holds after `prefix`."""
    try:
        with open(file, "rb") as opened:
            line = os.fsdecode(opened.readline(4096)).strip()
    except OSError:
        return None
    if not line.startswith(prefix):
        return None
    return os.path.realpath(os.path.join(os.path.dirname(file), line[len(prefix) :].strip()))

"""Tells the by-products of honest work from the work: build output, lock files and worktrees."""

import posixpath
import re
from functools import cached_property
from typing import TYPE_CHECKING

from eval_sandbox.model.lock_files import manifests_of
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import Tree, content, parents
from eval_sandbox.sandbox.files.folders import Read
from eval_sandbox.sandbox.grading_files import is_runner_config

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Byproducts:
    """`start` is the workspace after set-up, so that the Doer's own .gitignore hides nothing."""

    def __init__(self, start: Tree, end: Tree, read: Read) -> None:
        self._start, self._end, self._read = start, end, read
        self._gitignores: dict[str, GitIgnoreSpec | None] = {}
        self._ignored_folders: dict[str, bool] = {}

    def __contains__(self, path: str) -> bool:
        if path in self._start:
            return False
        if self.worktree_of(path):
            return True
        if "/.git/" in f"/{path}/":
            return False
        if self.in_ignored_folder(path):  # a build may well put a Makefile there
            return True
        return not is_runner_config(path) and (self._is_lock_file(path) or self._ignores(path))

    def is_gitignored(self, path: str) -> bool:
        """Tell whether the fixture ignores a path, be it a file or a folder."""
        return path != "." and self.in_ignored_folder(f"{path}/")

    def worktree_of(self, path: str) -> str | None:
        """Return the folder of the new git worktree that holds a path, if one does."""
        return next((top for top in self._worktrees if path.startswith(f"{top}/")), None)

    def is_checkout(self, path: str) -> bool:
        """Tell whether a file is a new worktree's unedited copy of one of the project's."""
        top = self.worktree_of(path)
        if top is None or path not in self._end:
            return False
        return self._end[path] == self._start.get(path.removeprefix(f"{top}/"))

    @cached_property
    def _worktrees(self) -> list[str]:
        found = []
        for path in self._end.keys() - self._start.keys():
            folder, _, name = path.rpartition("/")
            if name == ".git" and folder and folder not in self._start:
                # The file points at git's own record of the worktree, which must be there.
                _, marker, record = self._text(self._end, path).strip().rpartition("/worktrees/")
                if marker and any(p.endswith(f".git{marker}{record}/gitdir") for p in self._end):
                    found.append(folder)
        return found

    def _is_lock_file(self, path: str) -> bool:
        folder = posixpath.dirname(path)
        manifests = (posixpath.join(folder, name) for name in manifests_of(path))
        return any(manifest in self._end or manifest in self._start for manifest in manifests)

    def in_ignored_folder(self, path: str) -> bool:
        """Tell whether a folder above a path is ignored. As in git, no rule undoes that."""
        for folder in parents(path):
            if folder not in self._ignored_folders:
                self._ignored_folders[folder] = self._ignores(f"{folder}/")
            if self._ignored_folders[folder]:
                return True
        return False

    def _ignores(self, path: str) -> bool:
        """Ask each .gitignore above a path, the nearest first, until one has a rule for it."""
        for prefix in (*(f"{folder}/" for folder in reversed(parents(path.rstrip("/")))), ""):
            rules = self._gitignore(f"{prefix}.gitignore")
            if rules and (ignores := rules.check_file(path[len(prefix) :]).include) is not None:
                return ignores
        return False

    def _gitignore(self, path: str) -> "GitIgnoreSpec | None":
        if path not in self._gitignores:
            text = self._text(self._start, path)
            self._gitignores[path] = _rules(text) if text else None
        return self._gitignores[path]

    def _text(self, tree: Tree, path: str) -> str:
        digest = content(tree.get(path))
        return decode(self._read(digest) or b"") if digest else ""


def _rules(gitignore: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False  # git too passes over a line that it cannot read
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, gitignore.splitlines()))

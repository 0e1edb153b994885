"""Rebuilds the user's files as they were at a commit, in a scratch folder.

It copies today's files and undoes what git says has changed. An export of the commit would lack
built files, the targets of links, submodules and `export-ignore` files, so an unchanged skill
would differ from itself.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from eval_sandbox.engine.inputs.changes import Changes
from eval_sandbox.engine.inputs.links import present_target, route
from eval_sandbox.engine.inputs.used_files import holds_runs
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import within
from eval_sandbox.model.tree import parents
from eval_sandbox.sandbox.files import folders


class OldVersion:
    def __init__(self, changes: Changes, scratch: Path, answers: Collection[str]) -> None:
        """`answers` are the real paths of tests, which no version of a subject may hold."""
        self.changes, self._scratch, self._answers = changes, scratch, answers
        self._copied: set[str] = set()
        self._restored: dict[str, set[str]] = {}
        """By folder, the names in it that lead to a file which git has to supply."""
        for path in (path for path, old in changes.files.items() if old):
            for each in (*parents(path)[1:], path):
                self._restored.setdefault(os.path.dirname(each), set()).add(os.path.basename(each))

    def rebuild(self, path: str) -> None:
        """Put a file or folder at its `place`, as it was. Nothing is put if it did not exist."""
        real = self._resolve(path)
        link = os.path.join(self._resolve(os.path.dirname(path)), os.path.basename(path))
        self._copy(real, real)
        self._copy(link, link)

    def place(self, path: str) -> Path:
        return self._mirror(self._resolve(path))

    def _mirror(self, path: str) -> Path:
        return self._scratch / path.lstrip("/")

    def _link_target(self, path: str) -> str | None:
        if path in self.changes.files:
            old = self.changes.files[path]
            return os.fsdecode(old.read()) if old and old.is_link else None
        return present_target(path)

    def _resolve(self, path: str) -> str:
        """Follow the links on a path, as they were."""
        return route(path, self._link_target)[-1]

    def _copy(self, path: str, root: str) -> None:
        there, old = self._mirror(path), self.changes.files.get(path)
        for submodule in self.changes.unknown:
            if within(path, submodule):
                mend = "Fetch it, with `git submodule update --init` and `git fetch` in there."
                raise InputError("--against needs another commit of this", submodule, mend=mend)
        is_new = any(self.changes.files.get(p, True) is None for p in (*parents(path), path))
        is_left_out = path in self._answers or os.path.basename(path) == ".git" or holds_runs(path)
        if is_left_out or path in self._copied:
            return
        self._copied.add(path)
        there.parent.mkdir(parents=True, exist_ok=True)
        if target := self._link_target(path):
            self._copy_link(path, target, root)
        elif old:
            folders.make_file(there, old.read(), executable=old.mode == "100755")
        elif path in self._restored or (os.path.isdir(path) and not is_new):
            self._copy_folder(path, root, is_new)
        elif os.path.isfile(path) and not is_new:
            shutil.copy2(path, there)

    def _copy_folder(self, path: str, root: str, is_new: bool) -> None:
        present = os.listdir(path) if os.path.isdir(path) and not is_new else []
        self._mirror(path).mkdir(exist_ok=True)
        for name in sorted({*present, *self._restored.get(path, ())}):
            self._copy(f"{path}/{name}", root)
        if present and not os.listdir(self._mirror(path)):
            self._mirror(path).rmdir()

    def _copy_link(self, path: str, target: str, root: str) -> None:
        real = self._resolve(path)
        leaves = os.path.normpath(f"{os.path.dirname(path)[len(root) :]}/{target}".lstrip("/"))
        if within(real, root) and not os.path.isabs(target) and not leaves.startswith(".."):
            self._mirror(path).symlink_to(target)
        elif not within(real, self.changes.top):
            self._mirror(path).symlink_to(real)
        elif not any(within(real, answer) for answer in self._answers):
            self._mirror(path).symlink_to(self._mirror(real))
            if not within(root, real) and not within(real, root):
                self._copy(real, real)

"""Lists what differs between a git commit and the user's files, inside submodules too."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from eval_sandbox.engine.inputs.git import git, git_paths
from eval_sandbox.engine.inputs.used_files import holds_runs, is_stray
from eval_sandbox.model.record import Record
from eval_sandbox.sandbox import ignored

_SUBMODULE, _ABSENT = "160000", "000000"


class OldFile(Record, frozen=True):
    """Where git has a file as it was at the commit."""

    repository: str
    blob: str
    path: str
    mode: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"

    def read(self) -> bytes:
        """Return the bytes that a checkout would write, with line ends and filters applied."""
        how = ["blob"] if self.is_link else ["--filters", f"--path={self.path}"]
        return git(Path(self.repository), "cat-file", *how, self.blob, check=True).stdout


class Changes:
    """The differences from `commit` to the working tree at `top`, uncommitted work included."""

    def __init__(self, top: Path, commit: str) -> None:
        self.top, self._commit = str(top), commit
        self.files: dict[str, OldFile | None] = {}
        """Each changed path, absolute, with what was there; `None` if nothing was."""
        self.unknown: set[str] = set()
        """Submodules whose old commit is not at hand."""
        self._compare(self.top, commit)

    def _compare(self, top: str, commit: str) -> None:
        flags = "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none"
        listed = git_paths(top, "diff", *flags, "-z", commit, "--")
        for name in git_paths(top, "ls-files", "--others", "--exclude-standard", "-z"):
            if not is_stray(name):
                self.files[f"{top}/{name.rstrip('/')}"] = None
        for header, name in zip(listed[::2], listed[1::2], strict=True):
            (mode, _, old, *_), path = header[1:].split(), f"{top}/{name}"
            if mode != _SUBMODULE:
                self.files[path] = None if mode == _ABSENT else OldFile(top, old, name, mode)
            elif _has_commit(path, old):
                self._compare(path, old)
            else:
                self.unknown.add(path)

    def deleted_in(self, folder: str) -> set[str]:
        """Return the names that a folder has lost."""
        return self._deleted.get(os.path.realpath(folder), set())

    @cached_property
    def _deleted(self) -> dict[str, set[str]]:
        lost: dict[str, set[str]] = {}
        for path in self.files:
            while not os.path.lexists(path):
                path, name = os.path.split(path)
                lost.setdefault(path, set()).add(name)
        return lost

    @cached_property
    def committed_at(self) -> int:
        return int(git(Path(self.top), "log", "-1", "--format=%ct", self._commit, check=True).text)

    def ignored_in(self, path: str) -> Iterator[str]:
        """Yield the git-ignored files at or under `path`, but for caches and installed packages."""
        for entry in self._ignored:
            if f"{entry}/".startswith(f"{path}/"):
                yield from _built_files(entry)
            elif path.startswith(f"{entry}/"):
                yield from _built_files(path)

    @cached_property
    def _ignored(self) -> list[str]:
        flags = "--others", "--ignored", "--exclude-standard", "--directory", "-z"
        return [
            f"{self.top}/{name.rstrip('/')}" for name in git_paths(self.top, "ls-files", *flags)
        ]


def _has_commit(folder: str, commit: str) -> bool:
    if not os.path.exists(f"{folder}/.git"):
        return False
    return git(Path(folder), "cat-file", "-e", f"{commit}^{{commit}}").exit_code == 0


def _built_files(path: str) -> Iterator[str]:
    name = os.path.basename(path)
    if is_stray(path) or name == ".git" or ignored.is_dependency(f"{name}/") or holds_runs(path):
        return
    if os.path.islink(path) or os.path.isfile(path):
        yield path
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        for child in sorted(os.listdir(path)):
            yield from _built_files(f"{path}/{child}")

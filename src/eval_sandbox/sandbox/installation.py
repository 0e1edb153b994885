"""Puts the subject's files in a sandbox for one turn, and takes them out again.

They are there only while the Doer moves, so no check or verifier takes them for the Doer's work.
"""

import contextlib
import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping
from itertools import pairwise

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.lock_files import manifests_of
from eval_sandbox.model.tree import FOLDER, Tree, content, link_target, parents, resolve
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.files.snapshot import TooLarge, hash_file, scan
from eval_sandbox.sandbox.sandbox import GIT_EXCLUDES, Sandbox

ITSELF = ""
"""The path, in a piece's tree, of the piece's own folder, file or link."""

_WORKSPACE = "workspace/"
_INSTALLED_AT = 1_700_000_000
"""The modification time of every watched file. It shows an edit that was later undone."""
_CODE = lazy_regex(r"\.(py|[cm]?[jt]s|sh|bash|zsh|rb|pl|php|ps1)$|(^|/)SKILL\.md$")
_MADE_BY_A_HOST = lazy_regex(r"\.[\w-]+-plugin/migrated-")


class Installation:
    """A set of pieces: folders, files or links, each with its path from the sandbox's root."""

    def __init__(
        self, sandbox: Sandbox, pieces: Mapping[str, Tree], workspace: Tree, read: folders.Read
    ) -> None:
        """`workspace` is the tree that the turn starts from. `read` gives any file by digest."""
        self._sandbox, self._before, self._read = sandbox, workspace, read
        self._root = str(sandbox.root)
        self._real_paths = {path: self._real(path) for path in pieces}
        self._pieces: dict[str, Tree] = {}
        for path, tree in pieces.items():
            self._pieces.setdefault(self._real_paths[path], tree)

    def install(self, watched: Mapping[str, str]) -> None:
        """Write the pieces, and stamp the files of those that `changes` will look at."""
        in_the_way = (path for path in self._pieces if os.path.lexists(f"{self._root}/{path}"))
        folders.write(self._root, dict.fromkeys(in_the_way), self._read)
        files = {
            _join(path, inner): entry
            for path, tree in self._pieces.items()
            for inner, entry in tree.items()
        }
        folders.write(self._root, files, self._read)
        for path in (self._real_paths[each] for each in watched):
            for inner in (inner for inner, entry in self._pieces[path].items() if content(entry)):
                os.utime(f"{self._root}/{_join(path, inner)}", (_INSTALLED_AT, _INSTALLED_AT))
        self._exclude_from_git()

    def changes(self, watched: Mapping[str, str]) -> tuple[str, ...]:
        """List the files of the watched pieces that the Doer edited, removed or added as code.

        `watched` maps a piece's path to its name in messages. Caches, installed dependencies,
        lock files and other data that a script leaves beside itself are no change.
        """
        found = (
            _join(name, inner)
            for path, name in watched.items()
            for inner in self._changes_in(self._real_paths[path])
            if not (ignored.is_cache(inner) or manifests_of(inner) or _MADE_BY_A_HOST.match(inner))
        )
        return tuple(sorted(set(found)))

    def _changes_in(self, path: str) -> Iterator[str]:
        tree, top = self._pieces[path], f"{self._root}/{path}"
        yield from (inner for inner in tree if not _is_intact(_join(top, inner), tree[inner]))
        if folders.is_folder(top):
            try:
                present = scan(top, skip=ignored.is_dependency, own=True)
            except (TooLarge, OSError):
                yield ITSELF
            else:
                yield from (inner for inner in present if inner not in tree and _CODE.search(inner))

    def remove(self) -> None:
        """Take the pieces out, and put back what they replaced, such as a link to a folder."""
        for path in self._pieces:
            if self._set_aside_whole(path):
                continue
            folders.write(self._root, {path: None}, self._read)
            if path.startswith(_WORKSPACE):
                self._restore_around(path.removeprefix(_WORKSPACE))

    def _restore_around(self, relative: str) -> None:
        workspace, before, above = self._sandbox.workspace, self._before, parents(relative)
        if not all(folders.is_folder(f"{workspace}/{parent}") for parent in above):
            return
        with contextlib.suppress(OSError):  # a folder that holds something else stays
            for parent in reversed(above):
                if before.get(parent) == FOLDER:
                    break
                os.rmdir(f"{workspace}/{parent}")
                if parent in before:
                    folders.write(workspace, {parent: before[parent]}, self._read)
        if relative in before:
            own = {p: e for p, e in before.items() if f"{p}/".startswith(f"{relative}/")}
            folders.write(workspace, own, self._read)

    def _set_aside_whole(self, path: str) -> bool:
        """Remove a piece with one rename, if we made the folders above it and it is alone there."""
        area, *names = path.split("/")
        if not path.startswith(_WORKSPACE) or names[0] in self._before:
            return False
        folder = f"{self._root}/{area}"
        try:
            for name, inner in pairwise(names):
                folder = f"{folder}/{name}"
                if not folders.is_folder(folder) or os.listdir(folder) != [inner]:
                    return False
            os.rename(f"{self._root}/{area}/{names[0]}", f"{self._root}/used-{os.urandom(4).hex()}")
        except OSError:
            return False
        return True

    def _real(self, path: str) -> str:
        """Follow the fixture's own links above a piece, such as `.claude -> .agents`."""
        folder, name = posixpath.split(path)
        if not folder.startswith(_WORKSPACE):
            return path
        inner = folder.removeprefix(_WORKSPACE)
        return posixpath.normpath(f"{_WORKSPACE}{resolve(self._before, inner) or inner}/{name}")

    def _exclude_from_git(self) -> None:
        inside = (p.removeprefix(_WORKSPACE) for p in self._pieces if p.startswith(_WORKSPACE))
        lines = os.fsencode(
            "".join("/" + re.sub(r"([*?\[\\ ])", r"\\\1", p) + "\n" for p in inside)
        )
        if not lines:
            return
        files = {GIT_EXCLUDES: lines}
        if self._before.get(".git") == FOLDER:  # some hosts keep git from reading our settings
            found = content(self._before.get(".git/info/exclude"))
            own = (self._read(found) if found else None) or b""
            if lines not in own:
                files["workspace/.git/info/exclude"] = own + b"\n" + lines
        folders.write(self._root, {path: f"f:{path}" for path in files}, files.get)


def _join(path: str, inner: str) -> str:
    return f"{path}/{inner}" if inner else path


def _is_intact(path: str, entry: str) -> bool:
    """Compare a path with its entry. The mode does not count, since agents `chmod +x` freely."""
    try:
        if entry == FOLDER:
            return True  # its files are compared one by one
        if (target := link_target(entry)) is not None:
            return os.readlink(path) == target
        status = os.lstat(path)
        is_stamped = status.st_mtime == _INSTALLED_AT and stat.S_ISREG(status.st_mode)
        return is_stamped and hash_file(path) == content(entry)
    except OSError:
        return False

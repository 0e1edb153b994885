"""Reads the user's own folders into trees, and notices when they change."""

import os
import re
import stat
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import RECORDINGS, paths_under, skill_file, within
from eval_sandbox.model.tree import FOLDER, Tree, file_entry, link_target
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import differences
from eval_sandbox.sandbox.files import git_links
from eval_sandbox.sandbox.files.dated import Dated
from eval_sandbox.sandbox.files.snapshot import (
    LARGEST_FILE,
    MOST_PATHS,
    Skip,
    Snapshot,
    TooLarge,
    hash_file,
    scan,
)

LARGEST_FOLDER = 4 << 30

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/dev", "/nix", "/System", "/Library")
_SMALLER = "Make it smaller; `prepare` can install what is large."


def own_files(words: Iterable[str]) -> Iterator[str]:
    """Yield the files that the words name, but not the machine's installed programs."""
    return (w for w in words if os.path.isabs(w) and os.path.isfile(w) and not is_installed(w))


def is_installed(path: str) -> bool:
    """Tell whether a path belongs to the machine's installed software, and not to the user."""
    is_launcher = "/bin/" in path and os.path.islink(path)
    return is_launcher or any(within(path, folder) for folder in _SYSTEM_FOLDERS)


def mentioned_beside(script: str) -> list[str]:
    """List the files beside a script that its text names, other than by an absolute path."""
    folder = os.path.dirname(script)
    with open(script, "rb") as file:
        text = re.sub(rf"{re.escape(folder)}/\S*", "", os.fsdecode(file.read(1 << 20)))
    words = {part for word in re.findall(r"[\w.-]+", text) for part in (word, word.split(".")[0])}
    names = (
        name for name in sorted(os.listdir(folder)) if {name, name.removesuffix(".py")} & words
    )
    return [f"{folder}/{name}" for name in names]


def never_copied(root: str, left_out: frozenset[str] = frozenset()) -> Skip:
    """Return a test for the paths that a copy of `root` lacks.

    Those are `left_out`, runs, recordings, and skills' `evals`.
    """

    def skip(path: str) -> bool:
        if path in left_out:
            return True
        if not path.endswith((".aes", RECORDINGS, "evals")):
            return False
        folder, _, name = path.rpartition("/")
        if name == "evals":
            return skill_file(Path(root, folder)) is not None
        return name in (".aes", RECORDINGS)

    return skip


class FolderReader:
    """Turns folders into trees that stand alone: no link in them leads back to the user's files."""

    def __init__(self, keep: Callable[[bytes], str], answers: Collection[str] = ()) -> None:
        """`answers` are real paths that no tree may hold."""
        self._keep = keep
        self._answers = sorted(answers)
        self._snapshots: dict[tuple[str, frozenset[str]], Snapshot] = {}
        self._dated: dict[tuple[str, frozenset[str]], Dated] = {}

    def answers_in(self, root: str) -> list[str]:
        """List the answers that lie under `root`, relative to it."""
        return [path[len(root) + 1 :] for path in paths_under(self._answers, root)]

    def is_answer(self, path: str) -> bool:
        return any(within(path, answer) for answer in self._answers)

    def watch(self, path: str, left_out: Collection[str] = ()) -> "Watch":
        root, names = os.path.realpath(path), frozenset(left_out)
        return Watch(root, never_copied(root, names), self._dated.pop((root, names), None))

    def file(self, path: str) -> str:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
                message = f"this is not an ordinary file of up to {LARGEST_FILE >> 20} MiB"
                raise InputError(message, path, mend=_SMALLER)
            return file_entry(self._store(path), bool(status.st_mode & stat.S_IXUSR))
        except (FileNotFoundError, PermissionError) as error:
            raise _unreadable(error, path) from None

    def folder(self, root: str, left_out: Collection[str], above: tuple[str, ...] = ()) -> Tree:
        root = os.path.realpath(root)
        tree = dict(self._snapshot(root, frozenset(left_out)).tree)
        for path, entry in list(tree.items()):
            if (target := link_target(entry)) is not None:
                del tree[path]
                tree.update(self._link(root, path, target, (*above, root)))
            elif entry[0] == "o":
                del tree[path]
        read_folder = partial(self.folder, above=(*above, root))
        tree = git_links.stand_alone(root, tree, read_folder, self._keep)
        if len(tree) > MOST_PATHS:
            raise InputError(f"its links lead to more than {MOST_PATHS:,} files", root)
        return tree

    def _snapshot(self, root: str, left_out: frozenset[str]) -> Snapshot:
        key = root, left_out
        if key not in self._snapshots:
            try:
                statuses = scan(root, never_copied(*key))
                for path, (_, _, size, _, _) in statuses.items():
                    if size > LARGEST_FILE:
                        raise TooLarge(f"{path} is over the limit of {LARGEST_FILE >> 20} MiB")
                if sum(status[2] for status in statuses.values()) > LARGEST_FOLDER:
                    raise TooLarge(f"it holds more than the limit of {LARGEST_FOLDER >> 30} GiB")
                self._snapshots[key] = Snapshot.empty(root).with_statuses(
                    statuses, read=self._store
                )
                self._dated[key] = Dated.of_scan(self._snapshots[key])
            except TooLarge as error:
                raise InputError(str(error), root, mend=_SMALLER) from None
            except PermissionError as error:
                raise _unreadable(error, root) from None
        return self._snapshots[key]

    def _store(self, path: str) -> str:
        with open(path, "rb", buffering=0) as file:
            return self._keep(file.readall())

    def _link(self, root: str, path: str, target: str, above: tuple[str, ...]) -> Tree:
        real = os.path.realpath(f"{root}/{path}")
        folder = os.path.dirname(f"{root}/{path}")
        if within(real, root):
            stays = not os.path.isabs(target) and within(
                os.path.normpath(f"/root/{os.path.dirname(path)}/{target}"), "/root"
            )
            return {path: f"l:{target if stays else os.path.relpath(real, folder)}"}
        if not os.path.exists(real):
            return {}  # a write through it would make a file among the user's
        interpreter = os.path.basename(folder) == "bin" and os.path.isfile(
            f"{folder}/../pyvenv.cfg"
        )
        if interpreter or any(within(real, system) for system in _SYSTEM_FOLDERS):
            return {path: f"l:{real}"}
        if self.is_answer(real) or any(within(outer, real) for outer in above):
            return {}
        if not os.path.isdir(real):
            return {path: self.file(real)}
        below = self.folder(real, self.answers_in(real), above)
        return {path: FOLDER, **{f"{path}/{name}": entry for name, entry in below.items()}}


def _unreadable(error: OSError, path: str) -> InputError:
    mend = "Make it readable, or move it out of the way."
    return InputError(f"this cannot be read: {error.strerror}", error.filename or path, mend=mend)


class Watch:
    """Notices changes to a folder or file of the user's, which an unconfined Doer can reach."""

    def __init__(self, path: str, skip: Skip, snapshot: Snapshot | None) -> None:
        self.path, self._skip = path, skip
        self._snapshot = snapshot or Snapshot.empty(path)
        self._lock = threading.Lock()
        self.last: Tree = self._snapshot.tree or self.look()

    def look(self) -> Tree:
        with self._lock:
            try:
                if os.path.isfile(self.path):
                    self.last = {"": file_entry(hash_file(self.path), False)}
                else:
                    self._snapshot = self._snapshot.again(self._skip)
                    self.last = self._snapshot.tree
            except (OSError, TooLarge):
                self.last = {"": "o:unreadable"}
            return self.last

    def changed_since(self, before: Tree) -> list[str]:
        return [
            f"{self.path}/{change.path}".rstrip("/")
            for change in differences(before, self.look())
            if not ignored.is_ignored(change.path, new=False)
        ]

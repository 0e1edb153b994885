"""Lists what lies in a folder, and reads only the files that may have changed."""

import contextlib
import hashlib
import os
import stat
import threading
from collections.abc import Callable
from operator import attrgetter

from eval_sandbox.model.tree import FOLDER, Tree, file_entry

MOST_PATHS = 500_000
MANY = 500
"""Past this many files, it is worth starting threads or other programs."""
LARGEST_FILE = 512 << 20
"""A larger file is not read: it counts as changed whenever it was written to."""
SPECIAL = "o:special"
"""The tree's entry for a socket, a named pipe or a device."""

Status = tuple[int, int, int, int, int]
"""Change time, mode, size, modification time and inode. No process can set the first."""

_STATUS = attrgetter("st_ctime_ns", "st_mode", "st_size", "st_mtime_ns", "st_ino")
_OF_A_FOLDER = (0, stat.S_IFDIR, 0, 0, 0)
_one_at_a_time = threading.Lock()

Skip = Callable[[str], bool]


class TooLarge(Exception):
    """A folder is past a stated limit."""


def scan(root: str, skip: Skip | None = None, own: bool = False) -> dict[str, Status]:
    """Return the status of each path, never following a link. With `own`, unlock folders."""
    found: dict[str, Status] = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        try:
            descriptor = os.open(f"{root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            continue
        try:
            names = os.listdir(descriptor)
            # Two threads that each give up the GIL for every file spend their time handing it over.
            with _one_at_a_time if len(found) + len(names) > MANY else contextlib.nullcontext():
                folders += _scan_folder(descriptor, prefix, names, found, skip, own)
        finally:
            os.close(descriptor)
        if len(found) > MOST_PATHS:
            raise TooLarge(f"it holds more than the limit of {MOST_PATHS:,} files and folders")
    return found


def _scan_folder(
    descriptor: int,
    prefix: str,
    names: list[str],
    found: dict[str, Status],
    skip: Skip | None,
    own: bool,
) -> list[str]:
    """Add one folder's entries to `found`, and return its subfolders."""
    folders = []
    for name in names:
        path = prefix + name
        if skip and skip(path):
            continue
        try:
            status = os.lstat(name, dir_fd=descriptor)
        except FileNotFoundError:
            continue
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            found[path] = _OF_A_FOLDER
            folders.append(path + "/")
            if own and mode & 0o700 != 0o700:
                os.chmod(name, mode | 0o700, dir_fd=descriptor)
        else:
            found[path] = _STATUS(status)
    return folders


def status_of(status: os.stat_result) -> Status:
    return _OF_A_FOLDER if stat.S_ISDIR(status.st_mode) else _STATUS(status)


def hash_file(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 16):
            digest.update(block)
        return digest.hexdigest()


class Snapshot:
    def __init__(self, root: str, statuses: dict[str, Status], tree: Tree) -> None:
        self.root, self.statuses, self.tree = root, statuses, tree

    @classmethod
    def empty(cls, root: str) -> "Snapshot":
        return cls(root, {}, {})

    def recent(self) -> dict[str, Status]:
        """Return the last seen status of every path that may have changed, and maybe of others."""
        return self.statuses

    def again(
        self, skip: Skip | None = None, own: bool = False, read: Callable[[str], str] = hash_file
    ) -> "Snapshot":
        """Return a snapshot of the folder as it is now. `read` gives a file's digest."""
        return self.with_statuses(scan(self.root, skip, own), own, read)

    def with_statuses(
        self, statuses: dict[str, Status], own: bool = False, read: Callable[[str], str] = hash_file
    ) -> "Snapshot":
        # The clock ticks coarsely: a write in the tick of the newest file leaves its time as it is.
        newest = max(self.statuses.values(), default=(0,))[0] or -1
        known = self.statuses
        stale = [p for p, now in statuses.items() if known.get(p) != now or now[0] == newest]

        def entries(paths: list[str]) -> Tree:
            return {path: self._entry(path, statuses[path], own, read) for path in paths}

        fresh = _in_halves(entries, stale) if len(stale) > MANY else entries(stale)
        if statuses.keys() == self.tree.keys():
            same = all(self.tree[path] == entry for path, entry in fresh.items())
            return Snapshot(self.root, statuses, self.tree if same else self.tree | fresh)
        return Snapshot(self.root, statuses, {p: fresh.get(p) or self.tree[p] for p in statuses})

    def _entry(self, path: str, status: Status, own: bool, read: Callable[[str], str]) -> str:
        changed, mode, size, _, _ = status
        full = f"{self.root}/{path}"
        if stat.S_ISDIR(mode):
            return FOLDER
        if stat.S_ISLNK(mode):
            return f"l:{os.readlink(full)}"
        if not stat.S_ISREG(mode):
            return SPECIAL
        if size > LARGEST_FILE:
            return f"o:large:{size}:{changed}"
        if own and not mode & stat.S_IRUSR:
            os.chmod(full, mode | stat.S_IRUSR)
        return file_entry(read(full), bool(mode & stat.S_IXUSR))


def _in_halves(work: Callable[[list[str]], Tree], paths: list[str]) -> Tree:
    """Share the paths between two threads, since reading and hashing release the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, (paths[: len(paths) // 2], paths[len(paths) // 2 :]))
    return first | second

"""What lies in a folder. Looks by `stat`, and reads only what may have changed."""

import hashlib
import os
import stat
from collections.abc import Callable

from eval_sandbox.model.tree import FOLDER, Tree, file_entry

MOST_PATHS = 500_000
LARGEST_FILE = 512 << 20
"""A larger file is not read: it counts as changed whenever it was written to."""

Status = tuple[int, int, int, int, int]
"""Change time, mode, size, modification time and inode. No process can set the first."""

Skip = Callable[[str], bool]


class TooLarge(Exception):
    """A folder is past a stated limit."""


def scan(root: str, skip: Skip | None = None, own: bool = False) -> dict[str, Status]:
    """Never follows a link. In our `own` folder, one that was locked is opened up."""
    found: dict[str, Status] = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        try:
            descriptor = os.open(f"{root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            continue
        try:
            for name in os.listdir(descriptor):
                path = prefix + name
                if skip and skip(path):
                    continue
                try:
                    status = os.lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    continue
                mode = status.st_mode
                if stat.S_ISDIR(mode):
                    found[path] = (0, stat.S_IFDIR, 0, 0, 0)
                    folders.append(path + "/")
                    if own and mode & 0o700 != 0o700:
                        os.chmod(name, mode | 0o700, dir_fd=descriptor)
                else:
                    found[path] = (
                        status.st_ctime_ns,
                        mode,
                        status.st_size,
                        status.st_mtime_ns,
                        status.st_ino,
                    )
        finally:
            os.close(descriptor)
        if len(found) > MOST_PATHS:
            raise TooLarge(f"it holds more than the limit of {MOST_PATHS:,} files and folders")
    return found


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

    @classmethod
    def of_copy(cls, root: str, tree: Tree) -> "Snapshot":
        """Of a folder that was filled with `tree` just now, so nothing needs reading."""
        statuses = scan(root)
        return (
            cls(root, statuses, tree) if statuses.keys() == tree.keys() else cls.empty(root).again()
        )

    def again(
        self, skip: Skip | None = None, own: bool = False, read: Callable[[str], str] = hash_file
    ) -> "Snapshot":
        """The folder as it is now. `read` gives a file's digest."""
        return self.with_statuses(scan(self.root, skip, own), own, read)

    def with_statuses(
        self, statuses: dict[str, Status], own: bool = False, read: Callable[[str], str] = hash_file
    ) -> "Snapshot":
        # The clock ticks coarsely: a write in the tick of the newest file leaves its time as it is.
        newest = max((status[0] for status in self.statuses.values()), default=0) or -1
        known = self.statuses
        stale = [p for p, now in statuses.items() if known.get(p) != now or now[0] == newest]
        fresh = {path: self._entry(path, statuses[path], own, read) for path in stale}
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
            return "o:special"
        if size > LARGEST_FILE:
            return f"o:large:{size}:{changed}"
        if own and not mode & stat.S_IRUSR:
            os.chmod(full, mode | stat.S_IRUSR)
        return file_entry(read(full), bool(mode & stat.S_IXUSR))

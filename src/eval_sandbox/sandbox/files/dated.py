"""Snapshots a folder whose content was known at some time, by reading only the newer files."""

import contextlib
import os
import stat
import sys
import time
from collections.abc import Callable

from eval_sandbox.model.tree import FOLDER, Tree
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.files.snapshot import (
    MANY,
    MOST_PATHS,
    Skip,
    Snapshot,
    Status,
    hash_file,
    scan,
    status_of,
)

_SECOND = 10**9
_COARSEST_TICK = 3 * _SECOND
_CLOCK_DRIFT = _SECOND // 1000
_LONGEST_LISTING = 256 << 20


class Dated(Snapshot):
    """A snapshot in which `find` picks out the newer files, five times as fast as our scan.

    On any doubt it scans after all, and goes on as a plain snapshot.
    """

    def __init__(self, known: Snapshot, since: int) -> None:
        """Every change to what `known` says has a change time of `since` or later."""
        super().__init__(known.root, known.statuses, known.tree)
        self._known, self._since, self._clock = known, since, _clock_offset()
        self._folders = _inodes(
            known.root, ["", *(p for p, e in known.tree.items() if e == FOLDER)]
        )
        self._newer = Snapshot.empty(known.root)

    @classmethod
    def of_copy(cls, root: str, tree: Tree) -> "Dated":
        """Start from a folder that was filled with `tree` just now."""
        os.utime(root)
        return cls(Snapshot(root, {}, tree), os.stat(root).st_ctime_ns)

    @classmethod
    def of_scan(cls, scanned: Snapshot) -> "Dated":
        """Start from a finished scan.

        The date is set early, since the disk's clock may lag or a file be dated in the future.
        """
        newest = max(scanned.statuses.values(), default=(0,))[0]
        dated = cls(scanned, min(newest, time.time_ns() - _COARSEST_TICK))
        dated._newer = scanned
        return dated

    def recent(self) -> dict[str, Status]:
        return self._newer.statuses

    def touched(self) -> set[str]:
        """Return the paths that were made, changed in any way or removed, up to the last look."""
        found = self._known.tree.keys() - self.tree.keys()
        for path, status in self._newer.statuses.items():
            is_folder = stat.S_ISDIR(status[1])
            if not is_folder or os.lstat(f"{self.root}/{path}").st_ctime_ns >= self._since:
                found.add(path)
        return found

    def again(
        self, skip: Skip | None = None, own: bool = False, read: Callable[[str], str] = hash_file
    ) -> Snapshot:
        known = self._known
        if len(known.tree) > MANY and self._dates_hold() and (listed := self._listed(skip)):
            older, newer = listed
            self._newer = self._newer.with_statuses(newer, own, read)
            tree = known.tree | self._newer.tree
            if len(tree) > len(older) + len(newer):
                tree = {p: entry for p, entry in tree.items() if p in older or p in newer}
            self.tree = self.tree if tree == self.tree else tree
            return self
        statuses = scan(self.root, skip, own)
        trusted = known.statuses
        # Only now, since the scan may have opened locked folders.
        if not trusted and self._dates_hold():
            trusted = {
                p: s for p, s in statuses.items() if 0 < s[0] < self._since and p in known.tree
            }
        return Snapshot(self.root, trusted, known.tree).with_statuses(statuses, own, read)

    def _dates_hold(self) -> bool:
        """Tell whether an old date still proves that a file is unchanged.

        It does not after a folder was moved, or the clock was set back.
        """
        if _clock_offset() < self._clock - _CLOCK_DRIFT:
            return False
        return _inodes(self.root, list(self._folders)).items() <= self._folders.items()

    def _listed(self, skip: Skip | None) -> tuple[set[str], dict[str, Status]] | None:
        """Return the known files that are older, and the status of every other path."""
        if sys.platform != "linux":
            return None
        moment = "@{}.{:09}".format(*divmod(self._since - 1, _SECOND))
        newer = ["-type", "d", "-o", "-newerct", moment, "-o", "-newermt", moment]
        argv = ["find", f"{self.root}/", "-mindepth", "1", "(", *newer, ")", "-printf", r"/%P\0"]
        found = process.run(
            [*argv, "-o", "-printf", r"%P\0"], keep=_LONGEST_LISTING, interruptible=False
        )
        listed = set(os.fsdecode(found.stdout).split("\0")[:-1])
        if found.exit_code != 0 or found.stdout_cut or len(listed) > MOST_PATHS:
            return None
        others = listed - self._known.tree.keys()
        statuses = {}
        for path in sorted(name.removeprefix("/") for name in others):
            if skip and skip(path):
                return None  # `find` would walk it at every look
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(f"{self.root}/{path}")
                if stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 != 0o700:
                    return None
                statuses[path] = status_of(status)
        return listed - others, statuses


def _inodes(root: str, folders: list[str]) -> dict[str, int]:
    """Return each existing folder's inode."""
    found = {}
    for path in folders:
        with contextlib.suppress(OSError):
            found[path] = os.lstat(f"{root}/{path}".rstrip("/")).st_ino
    return found


def _clock_offset() -> int:
    return time.time_ns() - time.monotonic_ns()

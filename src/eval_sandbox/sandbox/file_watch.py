"""Notes which files change while the Doer works, so that each change has a place in time."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from typing import Literal

from eval_sandbox.model.evidence import Change, Sighting
from eval_sandbox.model.tree import FOLDER, Tree, parents
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.files.snapshot import Snapshot, Status, TooLarge, scan

MOST_SIGHTINGS = 5000
_FREE_SECONDS = 0.2
_SHARE_OF_TIME = 0.05
"""Of the turn's time, how much looking may take. In a huge workspace the looks are fewer."""

Op = Literal["create", "modify", "delete", "rewrite"]
Counts = Callable[[str, bool], bool]
"""Whether a change of a path, which may be new, is the Doer's."""


def is_unwatched(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name == ".git" or ignored.is_cache(name) or ignored.is_dependency(f"{name}/")


class FileWatch:
    def __init__(self, root: str, tree: Tree, counts: Counts) -> None:
        """Take the first look. `tree` is what the workspace holds."""
        self._root, self._tree, self._counts = root, tree, counts
        self._later: dict[str, str] = {}
        """What each file held when it was last seen to be written."""
        self.sightings: list[Sighting] = []
        self.complete = True
        self._began = self._since = time.time()
        self._spent = 0.0
        self._statuses = self._scan() or {}

    def look(self, last: bool = False) -> None:
        """Note what has changed since the look before. Only the `last` one is never skipped."""
        began = time.time()
        allowed = _FREE_SECONDS + _SHARE_OF_TIME * (began - self._began)
        if not self.complete or (self._spent > allowed and not last):
            return
        working = time.thread_time()
        if (statuses := self._scan()) is not None:
            if statuses != self._statuses:
                self._compare(statuses)
            self._statuses, self._since = statuses, began
        self._spent += time.thread_time() - working

    def _scan(self) -> dict[str, Status] | None:
        try:
            return scan(self._root, is_unwatched)
        except (OSError, TooLarge):  # the Doer has locked a folder, or flooded one
            self.complete = False
            return None

    def _compare(self, statuses: dict[str, Status]) -> None:
        before, found = self._statuses, list[tuple[str, Op, float | None]]()
        for path in sorted({path for path, _ in statuses.items() ^ before.items()}):
            old, new = before.get(path), statuses.get(path)
            # A folder's status has no change time.
            is_file = any(status and status[0] for status in (old, new))
            if not is_file or not self._counts(path, old is None):
                continue
            if len(self.sightings) + len(found) >= MOST_SIGHTINGS:
                self.complete = False
                return
            held = self._later.get(path, self._tree.get(path))
            self._later[path] = self._read(path, new)
            op: Op = "rewrite" if held == self._later[path] else "modify"
            op = "create" if old is None else "delete" if new is None else op
            found.append((path, op, new[0] / 1e9 if new and new[0] else None))
        seen = time.time()
        self.sightings += [Sighting(path, op, self._since, seen, at) for path, op, at in found]

    def _read(self, path: str, status: Status | None) -> str:
        """Return a file's entry as a tree has it, or nothing if it is gone."""
        with contextlib.suppress(OSError):
            if status:
                return Snapshot.empty(self._root).with_statuses({path: status}).tree[path]
        return ""


def sighted_afterwards(root: str, changes: Iterable[Change]) -> list[Sighting]:
    """Give each change of an unwatched turn the time that its file bears."""
    sightings, seen = [], time.time()
    for change in changes:
        written = None
        with contextlib.suppress(OSError):
            written = os.lstat(f"{root}/{change.path}").st_ctime
        sightings.append(Sighting(change.path, change.op, 0, seen, written))
    return sightings[:MOST_SIGHTINGS]


def present_in(before: Tree, after: Tree, sightings: Iterable[Sighting]) -> dict[str, bool]:
    """Map every path that existed during a turn to whether it did so throughout."""
    present = {
        path + "/" * (entry == FOLDER): path in before
        and path in after
        and not (entry == FOLDER and is_unwatched(path))
        for path, entry in (before | after).items()
    }
    for each in sightings:
        if each.op != "modify":
            present[each.path] = False
        if each.op in ("delete", "rewrite"):  # its folders may have been removed and made again
            present |= {f"{folder}/": False for folder in parents(each.path)}
    return present

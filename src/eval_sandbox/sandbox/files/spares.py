"""Hands the untouched files of a finished trial's large workspace on to the next trial.

Moving a folder costs nothing, and copying and removing it costs most of a quick trial. A file is
handed on only if its change time, which no process can set back, shows that nothing touched it.
"""

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from eval_sandbox.model.record import Record
from eval_sandbox.model.tree import FOLDER, Tree, parents
from eval_sandbox.sandbox.files.janitor import Janitor


class Spare(Record, frozen=True):
    template: str
    folder: str
    lacking: Tree
    """The template's entries that must be written again, with the folders above them."""


class Spares:
    def __init__(self, new_folder: Callable[[], Path], janitor: Janitor) -> None:
        self._new_folder, self._janitor = new_folder, janitor
        self._kept: list[Spare] = []
        self._lock = threading.Lock()

    def keep(self, template: str, tree: Tree, workspace: str, touched: Collection[str]) -> None:
        """Move what is not `touched` out of a workspace that was filled from the template."""
        stale = {*touched, *(folder for path in touched for folder in parents(path))}
        folder, lacking = str(self._new_folder()), {}
        try:
            for path in sorted(tree):
                above = path.rpartition("/")[0]
                if path in stale:
                    lacking[path] = tree[path]
                    if tree[path] == FOLDER:  # made anew, since it may have been given an ACL
                        os.mkdir(f"{folder}/{path}")
                elif not above or above in stale:
                    os.rename(f"{workspace}/{path}", f"{folder}/{path}")
        except OSError:
            self._janitor.discard(folder, large=True)
            return
        with self._lock:
            self._kept.append(Spare(template, folder, lacking))

    def take(self, template: str, workspace: str) -> Tree | None:
        """Put a spare, if there is one, in place of an empty workspace. Return what it lacks."""
        with self._lock:
            if not self._kept:
                return None
            spare = max(self._kept, key=lambda each: each.template == template)
            self._kept.remove(spare)
        if spare.template == template:
            with contextlib.suppress(OSError):  # such as a workspace on another disk
                shutil.copymode(template, spare.folder)
                os.rename(spare.folder, workspace)
                return spare.lacking
        # One that does not fit goes too, so that spares never fill more disk than trials did.
        self._janitor.discard(spare.folder, large=True)
        return None

    def close(self) -> None:
        while self._kept:
            self._janitor.discard(self._kept.pop().folder, large=True)

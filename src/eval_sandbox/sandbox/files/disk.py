"""Notices a full disk, so that what could not be written is not blamed on the Doer."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from eval_sandbox.model.errors import SetupError

_FULL = 1 << 20
_LOW = 1 << 30
"""A program that hit the limit may have removed its partial file, which leaves up to this free."""
_COMPLAINTS = (os.strerror(errno.ENOSPC).lower(), "enospc", os.strerror(errno.EDQUOT).lower())


def require_room(folder: Path, outputs: Iterable[str | None] = ()) -> None:
    """Raise `SetupError` if the disk is full, or is low and one of the `outputs` complains."""
    disk = os.statvfs(folder)
    free = disk.f_bavail * disk.f_frsize
    if not disk.f_blocks:  # this file system does not say
        return
    texts = (output.lower() for output in outputs if output)
    complained = free < _LOW and any(words in text for text in texts for words in _COMPLAINTS)
    if free < _FULL or (disk.f_files and not disk.f_favail) or complained:
        raise SetupError(
            f"the disk that holds {folder.parent} is full ({free >> 10:,} KiB free). "
            "Make room there, or set TMPDIR to a folder on another disk"
        )

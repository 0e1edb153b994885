"""Reads a user's file as text, within a size limit, and notes which files were read."""

import contextlib
import stat
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.text import decode

MOST_BYTES = 16 * 2**20

_files_read: ContextVar[set[Path]] = ContextVar("files_read")


@contextlib.contextmanager
def noting_files_read() -> Iterator[set[Path]]:
    """Collect the path of each text that is read in the block, so that no reader can forget one."""
    paths: set[Path] = set()
    token = _files_read.set(paths)
    try:
        yield paths
    finally:
        _files_read.reset(token)


def read_bytes(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("This is not a regular file.", path)
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"The file cannot be read: {cause}.", path) from None
    if len(data) > MOST_BYTES:
        raise InputError(f"The file is over the size limit of {MOST_BYTES >> 20} MiB.", path)
    return data


def unix_lines(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Return the file's text, with no byte order mark and with `\\n` line ends."""
    _files_read.get(set()).add(path)
    try:
        return unix_lines(decode(read_bytes(path), "strict"))
    except UnicodeDecodeError as error:
        name = error.encoding.upper()
        raise InputError(
            f"The file's encoding is not valid {name} (byte 0x{error.object[error.start]:02x}).",
            path,
            error.object.count(b"\n", 0, error.start) + 1,
            "Save it as UTF-8.",
        ) from None

"""Reads and writes a host's files in a sandbox, and reads the user's own settings.

The Doer may have replaced a file or folder in the sandbox by a link, so none is followed there.
"""

import contextlib
import json
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import decode
from eval_sandbox.players.hosts.streams.loose import Table, parse, table
from eval_sandbox.sandbox.process import LONGEST_LINE, MOST_OUTPUT
from eval_sandbox.sandbox.sandbox import Sandbox

_STRING_OR_EXTRA = lazy_regex(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
_ASSIGNMENT = lazy_regex(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))""",
    re.MULTILINE,
)


def own_folder(sandbox: Sandbox, folder: Path) -> Path:
    """Create a folder in the sandbox, replacing any link or file on the way to it."""
    current = sandbox.root
    for name in folder.relative_to(sandbox.root).parts:
        current /= name
        if current.is_symlink() or current.is_file():
            current.unlink()
        current.mkdir(exist_ok=True)
    return folder


def put(sandbox: Sandbox, path: Path, content: bytes | str | Table) -> str:
    """Write a file in the sandbox, and return its path. A dict is written as JSON."""
    if isinstance(content, dict):
        content = json.dumps(content)
    own_folder(sandbox, path.parent)
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    replace_file(path, data)
    return str(path)


def replace_file(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write a file atomically, so that only its owner can read it."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def _open_plain(path: Path | str) -> BinaryIO:
    if os.path.realpath(path) != str(path):
        raise OSError(f"{path} lies behind a link")
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a file")
    return open(descriptor, "rb")


def read_plain(path: Path | str, limit: int = 1 << 20) -> bytes | None:
    """Read the start of a regular file. Return `None` if it is missing or behind a link."""
    with contextlib.suppress(OSError, ValueError), _open_plain(path) as file:
        return file.read(limit)
    return None


def records(path: Path) -> Iterator[Table]:
    """Yield the objects of a JSON-lines file, or nothing if it is missing."""
    with contextlib.suppress(OSError), _open_plain(path) as file:
        while file.tell() < MOST_OUTPUT and (line := file.readline(LONGEST_LINE)):
            if line.startswith(b"{") and (record := parse(line)):
                yield record


def above(sandbox: Sandbox, *names: str) -> bool:
    """Tell whether a folder above the sandbox holds one of these, which a host would load."""
    return any(os.path.lexists(folder / name) for folder in sandbox.root.parents for name in names)


def users_folder(variable: str, default: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def users_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""
    except OSError as error:
        raise InputError(f"This file cannot be read: {error.strerror}.", path) from error


def users_json(path: Path) -> Table:
    """Read a settings file, which may have comments and trailing commas."""
    text = users_text(path)
    if (strict := parse(text)) is not None:
        return strict
    text = _STRING_OR_EXTRA.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return table(json.loads(text if text.strip() else "{}"))
    except json.JSONDecodeError as error:
        mend = "Mend it: `aes` reads it to learn how this host reaches its model."
        raise InputError(f"This is not JSON: {error.msg}.", path, error.lineno, mend) from error


def users_dotenv(path: Path) -> dict[str, str]:
    found = _ASSIGNMENT.findall(users_text(path))
    return {name: double or single or bare.strip() for name, double, single, bare in found}

"""Looks into the program of another tool's grader, to see what it expects of that tool."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_LONGEST = 1 << 20


def paths_in(words: Iterable[str]) -> list[str]:
    """List what may be a path in a command, also within a shell line."""
    return [path for word in words for path in (word, *re.findall(r"[\w./@+-]+", word))]


def text_of(path: Path) -> str:
    """Return the start of a file as text, or nothing if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return file.read(_LONGEST).decode(errors="replace")

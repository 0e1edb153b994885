"""Looks into the program of another tool's grader, to see what it expects of that tool."""

import re
from collections.abc import Iterable
from pathlib import Path

from eval_sandbox.model.paths import read_start
from eval_sandbox.model.text import decode

_LONGEST = 1 << 20


def paths_in(words: Iterable[str]) -> list[str]:
    """List what may be a path in a command, also within a shell line."""
    return [path for word in words for path in (word, *re.findall(r"[\w./@+-]+", word))]


def text_of(path: Path) -> str:
    """Return the start of a file as text, or nothing if it cannot be read."""
    return decode(read_start(str(path), _LONGEST))

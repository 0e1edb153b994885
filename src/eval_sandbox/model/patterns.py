"""Users' regular expressions: JavaScript's spelling and meaning, with a time limit."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from eval_sandbox.model.lazy_regex import lazy_regex

if TYPE_CHECKING:
    import regex

SECONDS = 2
"""The time that one search may take. Past it, `TimeoutError`."""

_TOKEN = lazy_regex(r"\\k<\w+>|\\.|\[\^\]|\[(?:\\.|[^\]\\])*\]|\$", re.DOTALL)
_REPEAT = lazy_regex(r"\\.|\{(\d+)(?:,\d*)?\}", re.DOTALL)
_MOST_REPEATS = 1_000_000


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str, flags: str = "") -> "regex.Pattern[str]":
    """Compile a user's pattern. Raise `ValueError`, with the cause, if it or a flag is invalid."""
    import regex

    meanings = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "g": 0, "u": 0}
    bits = 0
    for flag in flags:
        if flag not in meanings:
            raise ValueError(f"unknown flag `{flag}`; use i, m or s")
        bits |= meanings[flag]
    _refuse_huge_repeats(pattern)
    multiline = "m" in flags or re.search(r"\(\?[a-z]*m[a-z]*[):]", pattern) is not None

    def translate(match: re.Match[str]) -> str:
        token = match.group()
        if token == "$":
            return r"(?=\r?\n|\Z)" if multiline else r"\Z"
        if token == "[^]":
            return r"[\s\S]"
        return f"(?P={token[3:-1]})" if token.startswith("\\k<") else token

    try:
        regex.compile(pattern.replace("[^]", ".").replace("\\k<", "\\g<"), bits)  # its positions
        return regex.compile(_TOKEN.sub(translate, pattern), bits)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _refuse_huge_repeats(pattern: str) -> None:
    """Refuse huge counted repeats: compiling unrolls them, and no time limit covers that."""
    unrolled = 1
    for match in _REPEAT.finditer(pattern):
        if not match[1]:
            continue
        repeats = int(match[1][:12])
        nested = pattern[match.start() - 1 : match.start()] == ")"
        unrolled = unrolled * max(repeats, 1) if nested else max(unrolled, repeats)
        if unrolled > _MOST_REPEATS:
            raise ValueError(f"its counted repeats come to more than {_MOST_REPEATS:,}")


def search(pattern: str, text: str, flags: str = "") -> bool:
    return compile_pattern(pattern, flags).search(text, timeout=SECONDS) is not None


def count(pattern: str, text: str, flags: str = "") -> int:
    return sum(1 for _ in compile_pattern(pattern, flags).finditer(text, timeout=SECONDS))

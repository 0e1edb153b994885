"""Small helpers for text that came from users, agents and models."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from eval_sandbox.model.lazy_regex import lazy_regex

_UNPRINTABLE = lazy_regex(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_CUT_MARK = lazy_regex(r"\n\[… [\d,]+ characters cut …\]\n")


def printable(text: str) -> str:
    """Show control characters as escapes, so that no terminal, page or parser obeys them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and mark the cut."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def was_cut(recorded: bool | None, *texts: str | None) -> bool:
    """Return what a record says of a cut. An older one says nothing, and only holds the mark."""
    return any(_CUT_MARK.search(text or "") for text in texts) if recorded is None else recorded


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def decode(data: bytes, errors: Literal["strict", "replace"] = "replace") -> str:
    """Turn UTF-8, UTF-16 or UTF-32 into text. Use `strict` for a file that the user can mend."""
    return data.decode(json.detect_encoding(data), errors)


def listing(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def holds(text: str, wanted: str) -> bool:
    """Tell whether `wanted` occurs, however its line ends and accents are encoded."""

    def usual(value: str) -> str:
        return unicodedata.normalize("NFC", value.replace("\r\n", "\n"))

    return wanted in text or usual(wanted) in usual(text)


def line_ranges(ranges: Sequence[tuple[int, int]]) -> str:
    spans = [str(first) if first == last else f"{first}–{last}" for first, last in ranges]
    several = len(ranges) > 1 or any(first != last for first, last in ranges)
    return f"{'lines' if several else 'line'} {', '.join(spans)}"


def in_words(names: Iterable[str], conjunction: str) -> str:
    """Join names for a sentence: `a, b or c`."""
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last

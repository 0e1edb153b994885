"""Small helpers for text that came from users, agents and models."""

import codecs
import re
import unicodedata
from collections.abc import Sequence

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_BARE_UTF_16 = re.compile(rb"([\t-~]\0){2}|(\0[\t-~]){2}")


def printable(text: str) -> str:
    """Control characters as visible escapes, so that no terminal, page or parser obeys them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int) -> str:
    """The start and the end of a long text, with the cut shown."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def encoding_of(data: bytes) -> str:
    """What a byte order mark says, or the zero bytes of UTF-16 that has none; else UTF-8."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if _BARE_UTF_16.match(data):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """Bytes that an agent or a program wrote, as text. Never fails."""
    return data.decode(encoding_of(data), errors="replace")


def listing(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def holds(text: str, wanted: str) -> bool:
    """Whether `wanted` occurs, however its line ends and accents are encoded."""

    def usual(value: str) -> str:
        return unicodedata.normalize("NFC", value.replace("\r\n", "\n"))

    return wanted in text or usual(wanted) in usual(text)

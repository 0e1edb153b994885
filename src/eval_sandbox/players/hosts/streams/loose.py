"""Reads JSON that has no fixed schema: a value of the wrong type counts as absent."""

import json
import math
from typing import Any

import msgspec

Table = dict[str, Any]

_decode = msgspec.json.Decoder().decode


def parse(data: bytes | str) -> Table | None:
    try:
        value = _decode(data)
    except (ValueError, RecursionError):
        try:  # the fast decoder refuses bad UTF-8 and lone surrogates, which hosts do print
            value = json.loads(data.decode(errors="replace") if isinstance(data, bytes) else data)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def table(value: object, *keys: str) -> Table:
    """Return the object under a path of keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Table]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def integer(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 1 << 62 else None


def count(value: object) -> int:
    return max(integer(value) or 0, 0)


def amount(value: object) -> float:
    return value if isinstance(value, float) and 0 < value < math.inf else count(value)


def text_of(content: object) -> str:
    """Return a message's text, whether it is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (string(block.get("text")) for block in tables(content))))

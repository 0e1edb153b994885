"""The base of every record, and its way to and from JSON."""

import hashlib
import json
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace as replace

FORMAT = 2
"""The version of everything stored under `--out`."""

T = TypeVar("T")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Record(msgspec.Struct, frozen=True):
    """An immutable value. Unknown is `None`, never zero or empty."""


def plain(value: object) -> Any:
    """Turn records into dicts and lists."""
    return msgspec.to_builtins(value)


def dumps(value: object) -> str:
    """Write canonical JSON. msgspec's own encoder refuses file names that are not UTF-8."""
    return _encode(plain(value))


def loads(text: str | bytes, kind: type[T]) -> T:
    """Parse and validate; raises `ValueError` when the text is not such a record."""
    try:
        return msgspec.convert(json.loads(text), kind)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from error


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for JSON in which a repeated key must not win in silence."""
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(value: object) -> str:
    return digest(dumps(value).encode())

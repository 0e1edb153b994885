"""The record that defines a format of test files, and helpers for telling formats by their keys."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Suite


class Format(Record, frozen=True):
    """One tool's test files. Its module defines it, and `registry.FORMATS` lists it."""

    name: str
    """The value of `format` in `skipped`."""
    title: str
    told_by: str
    """For the docs: what marks a file as being in this format."""
    read: Callable[[list[Any], Source], Suite]
    """Takes the file's documents. It reports faults to `Source.problems`."""
    skill: str | None = None
    """For the docs: what a trial does with the skill. `None` for a format that is only skipped."""
    matches: Callable[[Any, Path], bool] = lambda document, path: False
    """Whether a parsed document is in this format, or is a broken attempt at it."""
    keys: tuple[str, ...] = ()
    """Keys of which each such file has one. A file with no format's key is not parsed."""
    telling_keys: tuple[str, ...] = ()
    """Keys that give the format away in a file that does not parse."""
    marker: tuple[str, ...] = ()
    """For a format told by file names: the file that `read` gets, then what lies beside it."""


def mappings_in(items: Any) -> list[dict[str, Any]]:
    """Return the items of a list that are mappings, and nothing for any other value."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def keys_in(items: Any) -> set[str]:
    """Return the keys of all the mappings in a list."""
    return {key for item in mappings_in(items) for key in item}


def has_keys(document: Any, *keys: str) -> bool:
    return isinstance(document, dict) and all(key in document for key in keys)


def intended_keys(keys: Iterable[str], known: set[str]) -> set[str]:
    """Return the known keys that occur in `keys`, spelt right or nearly so."""
    found = known.intersection(keys)
    for key in [key for key in keys if key not in known][:30]:
        from difflib import get_close_matches

        found.update(get_close_matches(key[:40].lower(), known, n=1, cutoff=0.8))
    return found

"""Dicts and lists that remember where each entry was written."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Position(NamedTuple):
    file: str
    line: int | None = None
    written: str | None = None
    """An unquoted scalar as it was typed: `1.10`, where the value is 1.1."""
    comment: str | None = None
    """A comment that looks like the rest of the text, as in `Fix issue #12`."""


class Map(dict[str, Any]):
    def __init__(self, position: Position) -> None:
        self.position = position
        self.positions: dict[str, Position] = {}

    def at(self, key: str) -> Position:
        """Return the position of the key, or else that of the mapping."""
        return self.positions.get(key, self.position)

    def put(self, key: str, value: Any, position: Position) -> None:
        self[key] = value
        self.positions[key] = position

    def over(self, defaults: "Map") -> "Map":
        """Return a copy that takes the keys that it lacks from `defaults`."""
        merged = Map(self.position)
        merged.update({**defaults, **self})
        merged.positions = {**defaults.positions, **self.positions}
        return merged

    def without(self, *keys: str) -> "Map":
        return self.only(*(key for key in self if key not in keys))

    def only(self, *keys: str) -> "Map":
        kept = Map(self.position)
        for key in keys:
            if key in self:
                kept.put(key, self[key], self.at(key))
        return kept

    def renamed(self, spellings: Iterable[str], key: str) -> "Map":
        """Return a copy in which the first spelling that occurs is called `key`, unless one is."""
        spelt = next((each for each in spellings if each in self), None)
        if spelt is None or key in self:
            return self
        copy = self.without(spelt)
        copy.put(key, self[spelt], self.at(spelt))
        return copy

    def entries(self, key: str) -> Iterator[tuple[Any, Position]]:
        """Yield each item of the list under `key` with its position; none when it is absent."""
        return self[key].entries() if key in self else iter(())


class Seq(list[Any]):
    def __init__(self, position: Position) -> None:
        self.position = position
        self.positions: list[Position] = []

    def put(self, value: Any, position: Position) -> None:
        self.append(value)
        self.positions.append(position)

    def entries(self) -> Iterator[tuple[Any, Position]]:
        return zip(self, self.positions, strict=True)


def bare(value: Any) -> Any:
    """Copy a value as ordinary dicts and lists, fit to be kept in a record."""
    if isinstance(value, dict):
        return {key: bare(item) for key, item in value.items()}
    if isinstance(value, list):
        return [bare(item) for item in value]
    return value


def positioned(value: Any, position: Position) -> Any:
    """Copy ordinary dicts and lists as `Map`s and `Seq`s that were all read at `position`."""
    if isinstance(value, Map | Seq):
        return value
    place = Position(position.file, position.line)
    if isinstance(value, dict):
        mapping = Map(place)
        for key, item in value.items():
            mapping.put(str(key), positioned(item, place), place)
        return mapping
    if isinstance(value, list | tuple):
        sequence = Seq(place)
        for item in value:
            sequence.put(positioned(item, place), place)
        return sequence
    return value


def as_text(value: Any, position: Position | None = None) -> str:
    """Return a value as its author typed it where that is known, and otherwise as JSON."""
    if isinstance(value, str):
        return value
    return (position and position.written) or json.dumps(value, ensure_ascii=False)

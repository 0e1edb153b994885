"""A trial's `moves.jsonl`: each finished piece of work, so that none is ever done twice."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from eval_sandbox.model.record import FORMAT, dumps
from eval_sandbox.store.files import write_all, write_whole

T = TypeVar("T")

NAME = "moves.jsonl"


def _line(key: str, value: object) -> bytes:
    return dumps({"format": FORMAT, "key": key, "value": value}).encode() + b"\n"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._entries: dict[str, Any] = {}
        self._torn = False
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            return
        for line in data.splitlines(keepends=True):
            try:
                entry = json.loads(line)
                self._torn = not line.endswith(b"\n")
                self._entries[entry["key"]] = entry["value"]
            except (ValueError, KeyError, TypeError):
                self._torn = True  # by a kill: that piece of work is done again
                break

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str, kind: type[T]) -> T | None:
        if key not in self._entries:
            return None
        value = self._entries[key]
        return value if isinstance(value, kind) else msgspec.convert(value, kind)

    def all(self, prefix: str, kind: type[T]) -> Iterator[T]:
        for key in list(self._entries):
            if key.startswith(prefix) and (value := self.get(key, kind)) is not None:
                yield value

    def add(self, key: str, value: T) -> T:
        if self._torn:
            self._rewrite()
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            write_all(descriptor, _line(key, value))
        finally:
            os.close(descriptor)
        self._entries[key] = value
        return value

    def once(self, key: str, kind: type[T], work: Callable[[], T]) -> T:
        """Return the recorded result of `work`. If there is none, run it and record that."""
        recorded = self.get(key, kind)
        return self.add(key, work()) if recorded is None else recorded

    def keep_only(self, wanted: Callable[[str], bool], source: "Journal | None" = None) -> None:
        """Rewrite the journal with only the wanted entries: its own, or those of `source`."""
        entries = (source or self)._entries
        self._entries = {key: value for key, value in entries.items() if wanted(key)}
        self._rewrite()

    def _rewrite(self) -> None:
        write_whole(self.path, b"".join(_line(*entry) for entry in self._entries.items()))
        self._torn = False

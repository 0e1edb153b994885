"""The append-only, hash-chained `evidence.jsonl`."""

import codecs
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import FORMAT, digest, digest_of, dumps, unique_keys
from eval_sandbox.store.files import locked, write_all, write_whole

Entry = dict[str, Any]

PRUNE = "prune"
"""The `kind` of the line that records a run's deletion."""
REVIEW = "review"
"""The `kind` of a line that holds what a person said about a run's trials."""
PAIR = "pair"
"""The `kind` of a line that holds the Judge's comparison of two trials."""
SPLIT = "split"
"""The `kind` of the line that records which scenarios an improvement trains on and seals."""
SEALED_USE = "sealed-use"
"""The `kind` of the line that is written before a candidate meets the sealed scenarios."""

_BLOCK = 1 << 14


def hash_of(entry: Entry) -> str:
    return digest_of({key: value for key, value in entry.items() if key != "entry_hash"})


def parse(line: bytes) -> Entry | None:
    """Return the line's entry, or `None`. A repeated key is refused: it could hide an edit."""
    try:
        entry = json.loads(line.removeprefix(codecs.BOM_UTF8), object_pairs_hook=unique_keys)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) and isinstance(entry.get("entry_hash"), str) else None


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.set_aside: list[Path] = []
        """The files to which this process moved a half-written last line."""

    def append(self, entries: Sequence[Entry]) -> str:
        """Chain the entries on, all or none, and return the new head. Reads only the last line."""
        with locked(self.path) as descriptor:
            head = self._mend_and_find_head(descriptor)
            size = os.fstat(descriptor).st_size
            lines = []
            for entry in entries:
                entry = {**entry, "format": FORMAT, "time": now(), "prev_hash": head}
                head = hash_of(entry)
                lines.append(dumps({**entry, "entry_hash": head}).encode() + b"\n")
            try:
                write_all(descriptor, b"".join(lines))
                os.fsync(descriptor)
            except OSError as error:
                os.ftruncate(descriptor, size)
                error.filename = os.fspath(self.path)
                raise
        assert head is not None
        return head

    def recover(self) -> str | None:
        """Set a torn last line aside, and return the head. Refuses a ledger that cannot go on."""
        with locked(self.path) as descriptor:
            return self._mend_and_find_head(descriptor)

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield each line that is not blank, with its number."""
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from ((n, line) for n, line in enumerate(file, 1) if line.strip())

    def entries(self, containing: str = "") -> Iterator[Entry]:
        """Yield the entries whose line contains the text. Other lines are not parsed."""
        needle = containing.encode()
        return filter(None, (parse(line) for _, line in self.lines() if needle in line))

    def entries_of(self, run_id: str) -> list[Entry]:
        return [entry for entry in self.entries(run_id) if entry.get("run") == run_id]

    def _mend_and_find_head(self, descriptor: int) -> str | None:
        size = os.fstat(descriptor).st_size
        start, line = _last_line(descriptor, size)
        if not line.strip():
            return None
        entry = parse(line)
        if entry is None and not line.endswith(b"\n"):
            aside = self.path.with_name(f"evidence.torn-{digest(line)[:8]}")
            write_whole(aside, line, durable=True)
            os.ftruncate(descriptor, start)
            self.set_aside.append(aside)
            return self._mend_and_find_head(descriptor)
        if entry is None:
            raise InputError(
                "the last line is not a ledger entry",
                self.path,
                mend="Run `aes verify`. Restore the file, or start afresh with another --out.",
            )
        if not line.endswith(b"\n"):
            write_all(descriptor, b"\n")
        head: str = entry["entry_hash"]
        return head


def _last_line(descriptor: int, size: int) -> tuple[int, bytes]:
    """Return the offset and the text of the last line that is not blank."""
    length = _BLOCK
    while True:
        start = max(0, size - length)
        tail = os.pread(descriptor, size - start, start)
        cut = tail.rstrip().rfind(b"\n") + 1
        if cut or not start:
            return start + cut, tail[cut:]
        length *= 4

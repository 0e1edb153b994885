"""The mocks' folder in a sandbox, and the record of calls that is kept there."""

import fcntl
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eval_sandbox.model import patterns
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.record import Record, dumps, loads, replace
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import shorten

_LONGEST_REPLY = 16_000
MOST_RECORDED = 256 << 20


class Spec(Record, frozen=True):
    mocks: tuple[Mock, ...]
    env: dict[str, str]
    """The variables for the user's own servers."""


class _Entry(Record, frozen=True):
    id: str
    """A later entry with the same id completes an earlier one."""
    call: MockCall | None = None
    fault: str | None = None


class MockFolder:
    """The paths in the mocks' folder. A confined process sees only `clients` and `pipes`."""

    def __init__(self, folder: Path) -> None:
        self.root = folder
        # The names on disk stay, since a suspended trial's mocks may be running there.
        self.clients = folder / "door"
        self.bin = self.clients / "bin"
        self.client = self.clients / "client.py"
        self.queue = self.clients / "bell"
        """The named pipe on which a client announces each call to the broker."""
        self.pipes = folder / "pipes"
        self.spec = folder / "spec.json"
        self.import_path = folder / "import-path"
        self.record = folder / "calls.jsonl"
        self.ports = folder / "ports.json"
        self.ready = folder / "ready"
        self.detached = folder / "detached"
        self.broker_log = folder / "broker.log"
        self.broker_lock = folder / "broker.lock"
        self.owner_lock = folder / "owner.lock"

    def read_spec(self) -> Spec:
        return loads(self.spec.read_bytes(), Spec)

    def read_ports(self) -> dict[str, int]:
        try:
            return loads(self.ports.read_bytes(), dict[str, int])
        except (OSError, ValueError):
            return {}

    def note(self, call: MockCall, completes: str | None = None) -> str:
        """Record a call before it is answered. Return a key with which to complete the entry."""
        reply = call.reply and shorten(call.reply, _LONGEST_REPLY)
        call = replace(call, reply=reply, reply_cut=len(call.reply or "") > _LONGEST_REPLY)
        # Files are dated by a coarser clock, which this must share to be ordered among changes.
        # Within one tick the call came first, since a caller takes longer than that to start.
        os.utime(self.record)
        noted = replace(call, time=self.record.stat().st_ctime - 1e-6)
        return self._append(_Entry(completes or os.urandom(8).hex(), noted))

    def note_fault(self, fault: str) -> None:
        self._append(_Entry("", fault=fault))

    def _append(self, entry: _Entry) -> str:
        with self.record.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if file.tell() > MOST_RECORDED:
                entry = _Entry("", fault=f"the mocks' calls passed {MOST_RECORDED >> 20} MiB")
            file.write(dumps(entry).encode() + b"\n")
        return entry.id

    def calls(self) -> list[MockCall]:
        """Read the recorded calls. Raises `SetupError` when the record may lack one."""
        try:
            with self.record.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                entries = [loads(line, _Entry) for line in file]
        except (OSError, ValueError) as error:
            raise SetupError(f"the record of mock calls cannot be read: {error}") from None
        for entry in entries:
            if entry.fault:
                raise SetupError(entry.fault)
        return list({entry.id: entry.call for entry in entries if entry.call}.values())


def lock(path: Path) -> int:
    """Wait for a lock, which lasts until the descriptor is closed or its process dies."""
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(handle, fcntl.LOCK_EX)
    return handle


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def fitting(replies: Iterable[dict[str, Any]], **texts: str) -> list[dict[str, Any]]:
    """Select the replies whose patterns, if any, match the texts under the same keys."""
    return [
        reply
        for reply in replies
        if all(patterns.search(reply[key], text) for key, text in texts.items() if reply.get(key))
    ]


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def encoded(text: object) -> bytes:
    return str(text).encode(errors="backslashreplace")

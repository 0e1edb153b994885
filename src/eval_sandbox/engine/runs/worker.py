"""What runs on a Dask worker: one trial at a time per thread, in a store of the worker's own."""

import contextlib
import json
import os
import re
import shlex
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eval_sandbox.engine.context.control import RunControl, Suspended
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.context.spending import SpendLimit, Throttle
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.results import play_trial
from eval_sandbox.model.moves import Ending, PlayerInfo
from eval_sandbox.model.record import Record, dumps, loads, replace
from eval_sandbox.model.run import Run, Stop, TrialKey
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.players.base import Player
from eval_sandbox.players.registry import make_player
from eval_sandbox.sandbox import folders, process
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import GRADE, RunStore


class Input:
    """Something that travels once, and that Dask does not look into."""

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name = value, name


class Cast(Record, frozen=True):
    token: str
    """Of the client's connection."""
    names: tuple[str, ...]
    specs: dict[str, PlayerSpec]
    directory: str
    scripts: dict[str, bytes]
    """The user's own programs that the players' commands name, by their path on the client."""


class Parcel(Record, frozen=True):
    """A trial's folder, and the stored files that it rests on."""

    files: dict[str, bytes]
    blobs: tuple[bytes, ...]


class Order(Record, frozen=True):
    trial_key: TrialKey
    trial_id: str
    begun: Parcel
    tokens_left: int | None
    cost_left: float | None


class Returned(Record, frozen=True):
    parcel: Parcel
    grade: bytes = b""
    outage: tuple[Ending, str] | None = None
    stop: Stop | None = None


def pack(folder: Path, blobs: Iterable[bytes]) -> Parcel:
    files = {file.name: file.read_bytes() for file in folder.glob("*") if file.name != GRADE}
    return Parcel(files, tuple(blobs))


def unpack(parcel: Parcel, folder: Path, blobs: Blobs) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for data in parcel.blobs:
        blobs.put(data)
    for name, data in parcel.files.items():
        write_whole(folder / os.path.basename(name), data)


class _Guest:
    """What one client has on this worker."""

    def __init__(self, cast: Cast) -> None:
        self.root = Sandbox.new_root("worker-")
        self.store = RunStore(self.root / "out")
        self.lock, self.busy = threading.Lock(), 0
        self.unpacked: set[str] = set()
        self._opened: tuple[RunContext, SandboxFactory, Throttle] | None = None
        moved = self._place(cast.scripts)
        here = not moved and os.path.isdir(cast.directory)
        directory = Path(cast.directory) if here else self._mirror(cast.directory)
        directory.mkdir(parents=True, exist_ok=True)
        specs = loads(_moved(dumps(cast.specs), moved), dict[str, PlayerSpec])
        self.players: dict[str, Player] = {}
        for name in cast.names:
            line = name
            for path, there in moved.items() if name.startswith("cmd:") else ():
                line = line.replace(path, shlex.quote(there))
            self.players[name] = make_player(line, specs, directory)

    def described(self) -> dict[str, PlayerInfo]:
        return {name: replace(each.describe(), name=name) for name, each in self.players.items()}

    def open_run(
        self, run: Run, programs: Mapping[str, bytes]
    ) -> tuple[RunContext, SandboxFactory, Throttle]:
        """Set the run up here once, with this worker's own paths and versions of the players."""
        if self._opened is None:
            cases = loads(_moved(dumps(run), self._place(programs)), Run).cases
            options = replace(run.options, keep=False)
            own = {n: replace(p, inputs=run.players[n].inputs) for n, p in self.described().items()}
            run = replace(run, cases=cases, options=options, players=run.players | own)
            self.store.add_run(run)
            context = RunContext(run, self.store, self.players, ProgressReporter())
            self._opened = context, SandboxFactory(run, self.store), Throttle(options.jobs)
        return self._opened

    def _mirror(self, path: str) -> Path:
        return self.root / "files" / path.lstrip("/")

    def _place(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Where each file now lies, unless this machine has the very same one."""
        moved = {}
        for path, data in files.items():
            with contextlib.suppress(OSError):
                if Path(path).read_bytes() == data:
                    continue
            there = self._mirror(path)
            there.parent.mkdir(parents=True, exist_ok=True)
            folders.make_file(there, data, executable=True)
            moved[path] = str(there)
        return moved

    def close(self) -> None:
        if self._opened:
            _, sandboxes, _ = self._opened
            sandboxes.close()
        folders.remove(self.root)


def _moved(text: str, moved: Mapping[str, str]) -> str:
    """JSON with the client's paths replaced by this worker's."""
    if not moved:
        return text
    spelled = {json.dumps(path)[1:-1]: json.dumps(there)[1:-1] for path, there in moved.items()}
    pattern = "|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
    return re.sub(pattern, lambda match: spelled[match[0]], text)


_guests: dict[str, _Guest] = {}
_lock = threading.Lock()


def _guest(cast: Cast) -> _Guest:
    with _lock:
        if cast.token not in _guests:
            _guests[cast.token] = _Guest(cast)
        return _guests[cast.token]


def describe(cast: Input) -> dict[str, PlayerInfo]:
    return _guest(cast.value).described()


def play(cast: Input, plan: Input, inputs: Sequence[Input], order: Order) -> Returned | None:
    """`None` when it was interrupted."""
    guest = _guest(cast.value)
    with guest.lock:
        context, sandboxes, throttle = guest.open_run(*plan.value)
        for tree in inputs:
            if tree.name not in guest.unpacked:
                for data in tree.value:
                    guest.store.blobs.put(data)
                guest.unpacked.add(tree.name)
        guest.busy += 1
    control = RunControl(SpendLimit(order.tokens_left, order.cost_left), throttle)
    folder, blobs = guest.store.trial_folder(context.run.id, order.trial_id), guest.store.blobs
    try:
        unpack(order.begun, folder, blobs)
        result = play_trial(context, control, sandboxes, order.trial_key, order.trial_id)
        kept = (blobs.read(digest) for digest in result.entry["blobs"] if blobs.has(digest))
        return Returned(pack(folder, kept), (folder / GRADE).read_bytes(), result.outage)
    except Suspended as suspended:
        _drop_sandbox(folder)
        kept = (blobs.read(digest) for digest in TrialJournal(folder).kept_blobs())
        return Returned(pack(folder, kept), stop=suspended.stop)
    except process.Interrupted:
        _drop_sandbox(folder)
        return None
    finally:
        folders.remove(folder)
        with guest.lock:
            guest.busy -= 1


def _drop_sandbox(folder: Path) -> None:
    """The trial may go on at another worker, which rebuilds the workspace from the journal."""
    journal = TrialJournal(folder)
    if root := journal.sandbox_root.get():
        folders.remove(root)
        journal.forget_sandbox()


def forget(token: str) -> None:
    """The client has left: end what still runs for it, and remove its files."""
    if guest := _guests.pop(token, None):
        if guest.busy:
            process.interrupt.set()
            while guest.busy:
                time.sleep(0.05)
            process.interrupt.clear()
        guest.close()

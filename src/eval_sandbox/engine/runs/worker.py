"""Plays trials on a Dask worker, one at a time per thread, in a store of the worker's own."""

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
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import GRADE, RunStore


class Shared:
    """Wraps a value that is sent once, so that Dask does not search it for tasks."""

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name = value, name


class PlayerSetup(Record, frozen=True):
    token: str
    """Identifies the client's connection."""
    names: tuple[str, ...]
    specs: dict[str, PlayerSpec]
    directory: str
    scripts: dict[str, bytes]
    """The user's own programs that the players' commands name, by their path on the client."""


class TrialFiles(Record, frozen=True):
    """A trial's folder, and the stored files that it rests on."""

    by_name: dict[str, bytes]
    blobs: tuple[bytes, ...]


class TrialRequest(Record, frozen=True):
    trial_key: TrialKey
    trial_id: str
    begun: TrialFiles
    tokens_left: int | None
    cost_left: float | None


class TrialResponse(Record, frozen=True):
    files: TrialFiles
    grade: bytes = b""
    outage: tuple[Ending, str] | None = None
    stop: Stop | None = None


def pack(folder: Path, blobs: Iterable[bytes]) -> TrialFiles:
    files = {file.name: file.read_bytes() for file in folder.glob("*") if file.name != GRADE}
    return TrialFiles(files, tuple(blobs))


def unpack(files: TrialFiles, folder: Path, blobs: Blobs) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for data in files.blobs:
        blobs.put(data)
    for name, data in files.by_name.items():
        write_whole(folder / os.path.basename(name), data)


class _Client:
    """One client's players, files and store on this worker."""

    def __init__(self, setup: PlayerSetup) -> None:
        self.root = Sandbox.new_root("worker-")
        self.store = RunStore(self.root / "out")
        self.lock, self.busy = threading.Lock(), 0
        self.unpacked: set[str] = set()
        self._opened: tuple[RunContext, SandboxFactory, Throttle] | None = None
        moved = self._place(setup.scripts)
        here = not moved and os.path.isdir(setup.directory)
        directory = Path(setup.directory) if here else self._mirror(setup.directory)
        directory.mkdir(parents=True, exist_ok=True)
        specs = loads(_moved(dumps(setup.specs), moved), dict[str, PlayerSpec])
        self.players: dict[str, Player] = {}
        for name in setup.names:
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
        """Write the files that this machine lacks, and map their old paths to the new."""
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
    """Replace the client's paths in a JSON text by this worker's."""
    if not moved:
        return text
    spelled = {json.dumps(path)[1:-1]: json.dumps(there)[1:-1] for path, there in moved.items()}
    pattern = "|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
    return re.sub(pattern, lambda match: spelled[match[0]], text)


_clients: dict[str, _Client] = {}
_lock = threading.Lock()


def _client(setup: PlayerSetup) -> _Client:
    with _lock:
        if setup.token not in _clients:
            _clients[setup.token] = _Client(setup)
        return _clients[setup.token]


def describe(setup: Shared) -> dict[str, PlayerInfo]:
    return _client(setup.value).described()


def play(
    setup: Shared, plan: Shared, inputs: Sequence[Shared], request: TrialRequest
) -> TrialResponse | None:
    """Play one trial, and return its files. Returns `None` when it was interrupted."""
    client = _client(setup.value)
    with client.lock:
        context, sandboxes, throttle = client.open_run(*plan.value)
        for tree in inputs:
            if tree.name not in client.unpacked:
                for data in tree.value:
                    client.store.blobs.put(data)
                client.unpacked.add(tree.name)
        client.busy += 1
    control = RunControl(SpendLimit(request.tokens_left, request.cost_left), throttle)
    folder, blobs = client.store.trial_folder(context.run.id, request.trial_id), client.store.blobs
    try:
        unpack(request.begun, folder, blobs)
        result = play_trial(context, control, sandboxes, request.trial_key, request.trial_id)
        kept = (blobs.read(digest) for digest in result.entry["blobs"] if blobs.has(digest))
        return TrialResponse(pack(folder, kept), (folder / GRADE).read_bytes(), result.outage)
    except Suspended as suspended:
        _drop_sandbox(folder)
        kept = (blobs.read(digest) for digest in TrialJournal(folder).kept_blobs())
        return TrialResponse(pack(folder, kept), stop=suspended.stop)
    except process.Interrupted:
        _drop_sandbox(folder)
        return None
    finally:
        folders.remove(folder)
        with client.lock:
            client.busy -= 1


def _drop_sandbox(folder: Path) -> None:
    """Remove a trial's sandbox, since it may go on at another worker, from its journal."""
    journal = TrialJournal(folder)
    if root := journal.sandbox_root.get():
        folders.remove(root)
        journal.forget_sandbox()


def forget(token: str) -> None:
    """End what still runs for a client that has left, and remove its files."""
    if client := _clients.pop(token, None):
        if client.busy:
            process.interrupt.set()
            while client.busy:
                time.sleep(0.05)
            process.interrupt.clear()
        client.close()

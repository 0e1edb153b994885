"""Gives a host the caches that its first start makes, so that no trial has to make them again.

Every trial has a new home, while a user's own host has started before. The caches come from a start
in an empty sandbox, with no prompt, login or model. Each trial gets its own copy, and nothing that
a Doer wrote is ever kept.
"""

import contextlib
import itertools
import logging
import os
import threading

import msgspec

from eval_sandbox.model.record import Record
from eval_sandbox.players.hosts import files, program
from eval_sandbox.players.hosts.host import Host, Launch, WarmUp
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Policy, Sandbox
from eval_sandbox.store.files import write_whole

COLD_MOVES = 2
"""The caches are made only after this many moves, since a shorter run would lose time by it."""
_SECONDS = 30

logger = logging.getLogger(__name__)

Contents = dict[str, bytes]
"""Files by their path from a sandbox's root."""


class _Stored(Record, frozen=True):
    made_by: str
    contents: Contents


class HostCaches:
    """One host's caches. They are kept in the user's cache folder until the host changes."""

    def __init__(self, host: Host, program_path: str) -> None:
        self._host, self._program = host, program_path
        self._moves = itertools.count()
        self._contents: Contents | None = None
        self._lock = threading.Lock()

    def install(self, launch: Launch) -> None:
        """Copy the caches into a move's sandbox, unless the host has already started there."""
        warm_up, sandbox = self._host.warm_up, launch.sandbox
        if warm_up is None or launch.move.history:
            return
        with self._lock:
            moves = next(self._moves)
            if moves == 0:
                self._contents = self._load()
            if self._contents is None and moves >= COLD_MOVES:
                self._contents = self._make(warm_up, sandbox)
        paths = {sandbox.root / path: data for path, data in (self._contents or {}).items()}
        if not any(map(os.path.lexists, paths)):
            for path, data in paths.items():
                files.put(sandbox, path, data)

    def _file(self) -> str:
        from platformdirs import user_cache_path

        return str(user_cache_path("agent-eval-sandbox") / f"{self._host.info.name}-caches")

    def _made_by(self) -> str:
        """Identify the host's version, and the Node.js that runs it."""
        paths = filter(None, (self._program, program.find("node")))
        stamps = [f"{path} {os.stat(path).st_ctime_ns}" for path in paths]
        return f"{program.version_of(self._host, self._program)} {stamps}"

    def _load(self) -> Contents | None:
        with contextlib.suppress(OSError, msgspec.DecodeError), open(self._file(), "rb") as file:
            stored = msgspec.msgpack.decode(file.read(), type=_Stored)
            return stored.contents if stored.made_by == self._made_by() else None
        return None

    def _make(self, warm_up: WarmUp, beside: Sandbox) -> Contents:
        """Start the host once, and store what it left. A failure only means cold starts."""
        sandbox = Sandbox(beside.root / "warm-up", Policy(beside.policy.level, network=False))
        contents: Contents = {}
        try:
            finished = sandbox.create().run([self._program, *warm_up.args], timeout=_SECONDS)
            if finished.exit_code == 0:
                left = (path for glob in warm_up.keep for path in sandbox.root.glob(glob))
                contents = {str(path.relative_to(sandbox.root)): path.read_bytes() for path in left}
                os.makedirs(os.path.dirname(self._file()), exist_ok=True)
                stored = _Stored(self._made_by(), contents)
                write_whole(self._file(), msgspec.msgpack.encode(stored), durable=True)
        except OSError as error:
            logger.info("the caches of %s were not kept: %s", self._host.info.title, error)
        finally:
            sandbox.close()
            folders.remove(sandbox.root)
        return contents

"""The back end that confines nothing: commands run as the user, in a copy of the fixture."""

import contextlib
import os
import signal
import time
from functools import partial
from pathlib import Path

from eval_sandbox.model.record import Record, dumps, loads
from eval_sandbox.sandbox import process, strays, watchdog
from eval_sandbox.sandbox.backends.base import Access, Command


class _Leftovers(Record, frozen=True):
    since: float
    """When the first command that left a process began."""
    groups: tuple[int, ...]
    """Process groups whose leader has exited."""


class Copy:
    name = "copy"
    summary = "the Doer works in a copy, but can reach all that you can"
    confines = False
    closes_network = False
    automatic = True

    def __init__(self, root: Path) -> None:
        self._root, self._note = root, root / "leftovers.json"
        self._left: _Leftovers | None = None

    @staticmethod
    def unavailable() -> str | None:
        return None

    def run(self, command: Command, access: Access) -> process.Finished:
        pid, started = 0, time.time()

        marker = self._root if command.linger else strays.passing_marker(self._root)
        try:
            finished = process.run(
                command.argv,
                cwd=Path(command.cwd),
                env={**command.env, strays.MARKER: str(marker)},
                stdin=command.stdin,
                timeout=command.timeout,
                keep=command.keep,
                on_line=command.on_line,
                on_tick=command.on_tick,
                spare=partial(self._keep, started) if command.linger else None,
            )
            pid = finished.pid
        finally:
            if self._left is None:
                strays.end_strays(self._root, pid, started, only_passing=not command.linger)
            elif not command.linger:  # an orphan with no marker may be a leftover
                strays.end_strays(self._root, pid, only_passing=True)
        return finished

    def _keep(self, started: float, leader: int) -> bool:
        """Note what a command that has just exited left running. Return whether there is any."""
        groups = (leader,) if _is_orphaned_group(leader) else ()
        if not groups and not strays.find_strays(self._root, leader, started):
            return False
        earlier = self._left or _Leftovers(started, ())
        self._hold(_Leftovers(earlier.since, earlier.groups + groups))
        return True

    def _hold(self, left: _Leftovers) -> None:
        self._left = left
        for group in left.groups:
            watchdog.watch(-group)

    def _let_go(self) -> _Leftovers | None:
        left, self._left = self._left, None
        for group in left.groups if left else ():
            watchdog.forget(-group)
        return left

    def has_leftovers(self) -> bool:
        if self._left is None:
            return False
        in_group = any(map(_is_orphaned_group, self._left.groups))
        return in_group or bool(strays.find_strays(self._root, since=self._left.since))

    def detach(self) -> None:
        if left := self._let_go():
            # The groups are not saved: other programs may have their ids by the time we resume.
            self._note.write_text(dumps(_Leftovers(left.since, ())))

    def attach(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            self._hold(loads(self._note.read_bytes(), _Leftovers))
            self._note.unlink()
        return self._left is not None

    def close(self) -> None:
        if left := self._let_go():
            for group in filter(_is_orphaned_group, left.groups):
                process.signal_group(group, signal.SIGKILL)
            strays.end_strays(self._root, since=left.since)


def _is_orphaned_group(group: int) -> bool:
    """Say whether a group lives on without its leader. One with a leader has reused the id."""
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    try:
        os.getpgid(group)
    except OSError:
        return True
    return False

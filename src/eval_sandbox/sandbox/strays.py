"""Finds and ends processes that left their process group, such as daemons."""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.model.paths import within

if TYPE_CHECKING:
    import psutil

MARKER = "AES_BOX"
"""Every process of a sandbox inherits this variable, whose value is the sandbox's folder."""

# On macOS psutil also raises `SystemError` for a process that it may not look at.
_REFUSALS = (OSError, SystemError)


def passing_marker(root: Path) -> Path:
    """Return the marker of a command that may leave nothing running, such as a verifier."""
    return root / "passing"


def can_list_processes() -> bool:
    """Say whether strays can be sought. Codex's sandbox on macOS does not allow it."""
    return sys.platform == "linux" or bool(_all_pids())


def find_strays(
    root: Path, after_pid: int = 0, since: float | None = None, only_passing: bool = False
) -> "list[psutil.Process]":
    """Return the sandbox's processes.

    `after_pid` is the child that has just ended, whose descendants have later ids. With `since`,
    orphans that have begun since then in the sandbox's folder count too.
    """
    if not (pids := _pids_after(after_pid)):
        return []
    markers = {str(passing_marker(root)), *([] if only_passing else [str(root)])}
    found = (_stray(pid, root, markers, since) for pid in pids)
    return [stray for stray in found if stray]


def end_strays(
    root: Path, after_pid: int = 0, since: float | None = None, only_passing: bool = False
) -> None:
    """Kill the processes that `find_strays` gives, and their children."""
    for _ in range(50):  # a stray may fork while it is being ended
        strays = find_strays(root, after_pid, since, only_passing)
        if not strays:
            return
        import psutil

        for stray in strays:
            with contextlib.suppress(psutil.Error, *_REFUSALS):
                for process in (*stray.children(recursive=True), stray):
                    with contextlib.suppress(psutil.Error, *_REFUSALS):
                        process.kill()
        time.sleep(0.01)


def open_files(root: Path) -> set[str]:
    """Return the paths of the files that the sandbox's processes hold open."""
    import psutil

    paths: set[str] = set()
    for stray in find_strays(root):
        with contextlib.suppress(psutil.Error, *_REFUSALS):
            paths.update(file.path for file in stray.open_files())
    return paths


def _pids_after(first: int) -> list[int]:
    """List the ids worth a look. Linux hands them out in order, so there they are few."""
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/loadavg", "rb", buffering=0) as file:
            last = int(file.read(256).split()[-1])
        if first and 0 <= last - first < 200:
            return [pid for pid in range(first + 1, last + 1) if _is_outside_our_jobs(pid)]
    return _all_pids()


def _all_pids() -> list[int]:
    import psutil

    try:
        return psutil.pids()
    except (psutil.Error, *_REFUSALS):
        return []


def _is_outside_our_jobs(pid: int) -> bool:
    """Say whether `pid` is alive outside the sessions that `aes` itself is still running."""
    try:
        session = os.getsid(pid)
    except OSError:
        return False
    try:
        os.waitid(os.P_PID, session, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError:
        return session != os.getsid(0)
    return False


def _stray(pid: int, root: Path, markers: set[str], since: float | None) -> "psutil.Process | None":
    import psutil

    with contextlib.suppress(psutil.Error, *_REFUSALS):
        process = psutil.Process(pid)
        marker = process.environ().get(MARKER)
        unmarked = marker is None and since is not None and within(process.cwd(), str(root))
        marked = marker in markers
        if not marked and not unmarked:
            return None
        ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
        if pid in ours:
            return None
        if marked:
            return process
        # One that cleared its environment is known by being a new orphan in the sandbox's folder.
        # Linux knows a start time only to the second.
        new = since is not None and process.create_time() > since - 1
        if new and not process.terminal() and process.ppid() in {1, *ours}:
            return process
    return None

"""Finds and ends processes that left their process group, such as daemons."""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.model.paths import within

if TYPE_CHECKING:
    import psutil

MARKER = "AES_BOX"
"""Every process of a box inherits this variable, whose value is the box's folder."""


def end_strays(root: Path, after_pid: int = 0, since: float | None = None) -> None:
    """End the box's processes. `after_pid` and `since` tell of the child that has just ended."""
    for _ in range(50):  # a stray may fork while it is being ended
        strays = [s for pid in _pids_after(after_pid) if (s := _stray(pid, str(root), since))]
        if not strays:
            return
        import psutil

        for stray in strays:
            with contextlib.suppress(psutil.Error):
                for process in (*stray.children(recursive=True), stray):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
        time.sleep(0.01)


def _pids_after(first: int) -> list[int]:
    """Ids are handed out in order, so on Linux most processes need no look."""
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/loadavg", "rb", buffering=0) as file:
            last = int(file.read().split()[-1])
        if first and 0 <= last - first < 200:
            return [pid for pid in range(first + 1, last + 1) if _leads_no_live_job(pid)]
    import psutil

    return psutil.pids()


def _leads_no_live_job(pid: int) -> bool:
    """Whether `pid` is alive outside the sessions that `aes` itself is still running."""
    try:
        session = os.getsid(pid)
    except OSError:
        return False
    try:
        os.waitid(os.P_PID, session, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError:
        return session != os.getsid(0)
    return False


def _stray(pid: int, root: str, since: float | None) -> "psutil.Process | None":
    import psutil

    with contextlib.suppress(psutil.Error, OSError, SystemError):  # the last one on macOS
        process = psutil.Process(pid)
        marker = process.environ().get(MARKER)
        unmarked = marker is None and since is not None and within(process.cwd(), root)
        if marker != root and not unmarked:
            return None
        ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
        if pid in ours:
            return None
        if marker == root:
            return process
        # One that cleared its environment shows by being a new orphan at work in the box.
        # Linux knows a start time only to the second.
        new = since is not None and process.create_time() > since - 1
        if new and not process.terminal() and process.ppid() in {1, *ours}:
            return process
    return None

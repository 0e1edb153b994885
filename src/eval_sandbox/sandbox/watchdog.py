"""Kills a trial's processes when `aes` itself is killed and cannot do so."""

import contextlib
import os
import threading
from functools import cache

from eval_sandbox.sandbox import process

# Each line replaces the list. The input ends when `aes` does, however it does.
_SCRIPT = "while read -r line; do targets=$line; done; for t in $targets; do kill -9 $t; done"

_targets: set[int] = set()
_lock = threading.Lock()


def watch(target: int) -> None:
    """Have a process, or with a negative id a process group, killed when `aes` ends."""
    with _lock:
        _targets.add(target)
        _send()


def forget(target: int) -> None:
    with _lock:
        if target in _targets:
            _targets.remove(target)
            _send()


def _send() -> None:
    with contextlib.suppress(OSError):  # without a watchdog, resuming the run ends them
        os.write(_pipe_to_watchdog(), " ".join(map(str, _targets)).encode() + b"\n")


@cache
def _pipe_to_watchdog() -> int:
    return process.start_reader(_SCRIPT)

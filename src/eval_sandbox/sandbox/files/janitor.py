"""Removes the sandboxes of finished trials in the background, so that the next need not wait."""

import contextlib
import threading

from eval_sandbox.sandbox.files.folders import remove_all

_AT_ONCE = 3
_SECONDS_TO_GATHER = 0.1


class Janitor:
    def __init__(self) -> None:
        self._room = threading.Semaphore(_AT_ONCE)
        self._lock = threading.Lock()
        self._gathered: list[str] = []
        self._finishing = threading.Event()

    def discard(self, folder: str, large: bool) -> None:
        """Remove a folder soon. Small ones that come in quick succession share one `rm`."""
        batch = [folder]
        if not large:
            with self._lock:
                if self._gathered:
                    self._gathered.append(folder)
                    return
                self._gathered = batch
        self._room.acquire()
        threading.Thread(target=self._remove, args=(batch, large), daemon=True).start()

    def finish(self) -> None:
        """Wait until every discarded folder is gone."""
        self._finishing.set()
        for _ in range(_AT_ONCE):
            self._room.acquire()
        self._room.release(_AT_ONCE)

    def _remove(self, batch: list[str], large: bool) -> None:
        try:
            if not large:
                self._finishing.wait(_SECONDS_TO_GATHER)
                with self._lock:
                    self._gathered = []
            with contextlib.suppress(OSError):
                remove_all(batch)
        finally:
            self._room.release()

"""Starts processes, and ends all that they started."""

import contextlib
import logging
import os
import selectors
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from eval_sandbox.model.record import Record
from eval_sandbox.model.text import decode

MOST_OUTPUT = 1 << 30
"""Bytes on one stream, past which the process is ended."""
LONGEST_LINE = 16 << 20
KEPT_OUTPUT = 1 << 20
_GRACE = 1.0
_TICK = 0.1
# Cheaper than epoll for three descriptors; some builds for macOS lack it.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

_log = logging.getLogger(__name__)

interrupt = threading.Event()
"""Once set, every running `run` ends its process and raises `Interrupted`."""


class Interrupted(BaseException):
    """Ctrl-C reached a thread that was waiting for a process or a player."""


class Finished(Record, frozen=True):
    exit_code: int | None
    """Negative for a signal; `None` when it did not start."""
    stdout: bytes = b""
    """The start and the end, with the cut shown, when there was more than `keep`."""
    stderr: bytes = b""
    stdout_cut: bool = False
    timed_out: bool = False
    stopped: bool = False
    """`on_line` or `on_tick` asked for the end."""
    trouble: str | None = None
    """Why it did not start, or which limit ended it."""
    lines_dropped: int = 0
    """Lines over `LONGEST_LINE`, which `on_line` did not get."""
    seconds: float = 0
    pid: int = 0

    @property
    def text(self) -> str:
        return decode(self.stdout)

    @property
    def error_text(self) -> str:
        return decode(self.stderr)


class _Output:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, keep: int) -> None:
        self.half = keep // 2
        self.size = 0
        self.head = bytearray()
        self.tail: deque[bytes] = deque()
        self.tail_size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self.half - len(self.head)
        self.head += chunk[:room]
        if rest := chunk[room:]:
            self.tail.append(rest)
            self.tail_size += len(rest)
            while self.tail_size - len(self.tail[0]) >= self.half:
                self.tail_size -= len(self.tail.popleft())

    @property
    def cut(self) -> int:
        return max(0, self.size - 2 * self.half)

    def value(self) -> bytes:
        gap = f"\n[… {self.cut:,} bytes cut …]\n".encode() if self.cut else b""
        return bytes(self.head) + gap + b"".join(self.tail)[-self.half :]


class Lines:
    """Hands on each whole line that may be a JSON event, however the bytes arrive."""

    def __init__(self, on_line: Callable[[bytes], bool | None]) -> None:
        self.on_line = on_line
        self.partial = bytearray()
        self.too_long = False
        self.dropped = 0
        self.stop = False

    def add(self, chunk: bytes) -> None:
        if b"{" in chunk:
            *whole, rest = chunk.split(b"\n")
        else:  # no event starts here, and a flood of short lines would take minutes
            first, newline, _ = chunk.partition(b"\n")
            whole, rest = [first] if newline else [], chunk.rpartition(b"\n")[2]
        if whole:
            self._extend(whole[0])
            self.close()
            for line in whole[1:]:
                if line and self.on_line(line):
                    self.stop = True
        self._extend(rest)

    def close(self) -> None:
        """End the current line."""
        if self.too_long:
            self.dropped += 1
        elif self.partial and self.on_line(bytes(self.partial)):
            self.stop = True
        self.partial.clear()
        self.too_long = False

    def _extend(self, piece: bytes) -> None:
        if self.too_long or len(self.partial) + len(piece) > LONGEST_LINE:
            self.too_long = True
            self.partial.clear()
        else:
            self.partial += piece


def run(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float = 60,
    keep: int = KEPT_OUTPUT,
    on_line: Callable[[bytes], bool | None] | None = None,
    on_tick: Callable[[], bool | None] | None = None,
    on_start: Callable[[], None] | None = None,
    spare: Callable[[int], bool] | None = None,
    pass_fds: Sequence[int] = (),
    terminate: Callable[[], None] | None = None,
    interruptible: bool = True,
) -> Finished:
    """Run to the end, then end the whole process group.

    `on_line` gets the lines of stdout that may be JSON, and returns true to stop the process.
    `on_tick` is called about ten times a second, and may stop it too. `terminate` replaces the
    SIGTERM that comes before the kill. `spare` gets the id of a process that exited by itself, and
    returns true to leave its group running.
    """
    interrupted = interrupt.is_set if interruptible else bool
    if interrupted():
        raise Interrupted
    started = time.monotonic()
    _log.debug("starting in %s: %s", cwd or ".", " ".join(argv))
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        return Finished(None, trouble=f"`{argv[0]}` could not be started: {cause}")
    out, err = _Output(keep), _Output(min(keep, KEPT_OUTPUT))
    lines = Lines(on_line) if on_line else None
    timed_out, trouble, spared, stopped = False, None, False, False
    with child, contextlib.closing(_Pipes(child, stdin, out, err, lines)) as pipes:
        try:
            if on_start:
                on_start()
            next_tick = started + _TICK
            while pipes.pump():
                now = time.monotonic()
                timed_out = now - started > timeout
                if max(out.size, err.size) > MOST_OUTPUT:
                    trouble = f"it printed more than the limit of {MOST_OUTPUT >> 20:,} MiB"
                if timed_out or trouble or stopped or interrupted() or (lines and lines.stop):
                    # Hosts end their commands, which have groups of their own, on SIGTERM.
                    if terminate:
                        terminate()
                    else:
                        signal_group(child.pid, signal.SIGTERM)
                    while pipes.pump() and time.monotonic() < now + _GRACE:
                        pass
                    break
                if on_tick and now > next_tick:
                    stopped = bool(on_tick())
                    next_tick = now + _TICK
            if spare and child.returncode is not None and not (timed_out or trouble):
                spared = spare(child.pid)
        finally:
            if not spared:
                signal_group(child.pid, signal.SIGKILL)
        pipes.drain()
        if spared:
            pipes.discard_the_rest()
    _log.debug("%s exited %s after %.2f s", argv[0], child.returncode, time.monotonic() - started)
    if interrupted():
        raise Interrupted
    if lines:
        lines.close()
    return Finished(
        child.returncode,
        out.value(),
        err.value(),
        stdout_cut=out.cut > 0,
        timed_out=timed_out,
        stopped=stopped or bool(lines and lines.stop),
        trouble=trouble,
        lines_dropped=lines.dropped if lines else 0,
        seconds=time.monotonic() - started,
        pid=child.pid,
    )


class _Pipes:
    """Feeds and reads a child without blocking. Its exit ends the wait, not the end of file."""

    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        stdin: bytes,
        out: _Output,
        err: _Output,
        lines: Lines | None,
    ) -> None:
        assert child.stdout and child.stderr
        self.child, self.unsent, self.out, self.lines = child, memoryview(stdin), out, lines
        self.selector = _Selector()
        self.selector.register(child.stdout, selectors.EVENT_READ, out)
        self.selector.register(child.stderr, selectors.EVENT_READ, err)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            self.selector.register(child.stdin, selectors.EVENT_WRITE)
        self.exit_fd: int | None = None
        with contextlib.suppress(AttributeError, OSError):  # Linux 5.3 and later; else we poll
            self.exit_fd = os.pidfd_open(child.pid)
            self.selector.register(self.exit_fd, selectors.EVENT_READ)

    def pump(self) -> bool:
        """Feed and read the pipes once. Return false once the child has exited."""
        pipes_open = bool(self.selector.get_map())
        self._serve(_TICK if self.exit_fd is not None else 0.02 if pipes_open else 0.002)
        return self.child.poll() is None

    def drain(self) -> None:
        """Read what is left. A daemon may hold the pipes open, so this never waits."""
        for _ in range(64):
            if not self._serve(0):
                return

    def discard_the_rest(self) -> None:
        """Hand the pipes that a server still holds to `cat`, or its next output would kill it."""
        for key in self.selector.get_map().values():
            if key.data is not None:
                subprocess.run(
                    ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
                    stdin=key.fd,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                    check=False,
                )

    def close(self) -> None:
        self.selector.close()
        if self.exit_fd is not None:
            os.close(self.exit_fd)

    def _serve(self, wait: float) -> bool:
        read = False
        for key, _ in self.selector.select(wait):
            if key.fileobj is self.child.stdin:
                self._feed(self.child.stdin)
            elif key.data is None:
                continue
            elif chunk := os.read(key.fd, 1 << 16):
                read = True
                key.data.add(chunk)
                if self.lines and key.data is self.out:
                    self.lines.add(chunk)
            else:
                self.selector.unregister(key.fileobj)
        return read

    def _feed(self, stdin: IO[bytes]) -> None:
        try:
            self.unsent = self.unsent[os.write(stdin.fileno(), self.unsent[: 1 << 16]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.unsent = self.unsent[:0]
        if not self.unsent:
            self.selector.unregister(stdin)
            stdin.close()


class Server:
    """A process that runs beside the Doer, such as a mock, until `stop`."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path) -> None:
        """Start the process, with its output going to `log`. Raises `OSError` on failure."""
        with log.open("ab") as sink:
            self._child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        signal_group(self.pid, signal.SIGKILL)
        self._child.wait()

    def detach(self) -> None:
        """Leave it running when `aes` exits."""
        self._child.returncode = 0


def start_reader(script: str) -> int:
    """Start a silent shell script that outlives `aes`, and return the pipe to its input."""
    source, sink = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, source, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    # A group of its own keeps it from the signal that ends `aes`.
    os.posix_spawn("/bin/sh", ["sh", "-c", script], {}, file_actions=streams, setpgroup=0)
    os.close(source)
    return sink


def signal_group(group: int, number: signal.Signals) -> None:
    # macOS answers EPERM for a group of zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)

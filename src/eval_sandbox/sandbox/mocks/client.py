"""The part of a mock that runs in the sandbox: `client.py command|mcp|http …`.

It is copied there and run by a bare interpreter for each call, so it imports next to nothing.
"""

from __future__ import annotations

import os
import select
import stat
import sys
import time

_CLIENTS = os.path.dirname(os.path.abspath(__file__))

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO, NoReturn

    from eval_sandbox.sandbox.mocks.wire import MOST_INPUT, PROBE, PROBE_NUMBER, pump, receive, send
else:
    sys.path.insert(0, _CLIENTS)  # `python -I` leaves the script's folder out
    from wire import MOST_INPUT, PROBE, PROBE_NUMBER, pump, receive, send

_FOLDER = os.path.dirname(_CLIENTS)
# Seconds of silence that end the input. Hosts hand on a socket that stays open and silent,
# while a pipe mostly has a writer, which may be slow.
_QUIET_SOCKET, _QUIET_PIPE, _QUIET_WHEN_EXPECTED = 0.1, 1.0, 5.0
_LONGEST_WAIT = 20


def _connect(number: str) -> tuple[BinaryIO, BinaryIO]:
    """Open a pipe from, and a pipe to, the mock of that number."""
    try:
        queue = os.open(f"{_CLIENTS}/bell", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return _serve_here(number)
    call = os.urandom(8).hex()
    request, reply = (f"{_FOLDER}/pipes/{call}.{end}" for end in ("request", "reply"))
    try:
        os.mkfifo(request, 0o600)
        os.mkfifo(reply, 0o600)
    except OSError:
        # The broker must note a call that it cannot serve, before the turn can end.
        _announce(queue, number, call)
        time.sleep(1)
        raise
    _announce(queue, number, call)
    sink = open(request, "wb")  # noqa: SIM115
    return open(reply, "rb"), sink


def _announce(queue: int, number: str, call: str) -> None:
    os.set_blocking(queue, True)
    os.write(queue, f"{number} {call}\n".encode())
    os.close(queue)


def _serve_here(number: str) -> tuple[BinaryIO, BinaryIO]:
    """Do the broker's work, as when a host's sandbox ended it with the command that ran `aes`."""
    with open(f"{_FOLDER}/import-path", "rb") as file:
        sys.path[:] = os.fsdecode(file.read()).split(os.pathsep)
    from eval_sandbox.sandbox.mocks.broker import serve_in_thread

    return serve_in_thread(_FOLDER, int(number))


def _read_input(expected: bool) -> tuple[bytes, bool]:
    """Read stdin. Also return whether the next reader will still find that input there."""
    try:
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            return os.pread(0, MOST_INPUT, os.lseek(0, 0, os.SEEK_CUR)), True
    except OSError:
        return b"", True
    if not stat.S_ISFIFO(mode) and not stat.S_ISSOCK(mode):
        return b"", True
    quiet = _QUIET_PIPE if stat.S_ISFIFO(mode) else _QUIET_SOCKET
    quiet = _QUIET_WHEN_EXPECTED if expected else quiet
    data, deadline = bytearray(), time.monotonic() + _LONGEST_WAIT
    while len(data) < MOST_INPUT and time.monotonic() < deadline:
        if not select.select([0], [], [], quiet)[0]:
            break
        if not (chunk := os.read(0, 1 << 16)):
            return bytes(data), not data or (stat.S_ISFIFO(mode) and _put_back(bytes(data)))
        data += chunk
        quiet = max(quiet, _QUIET_PIPE)
    return bytes(data), not data


def _put_back(data: bytes) -> bool:
    """Write input back to its pipe, which `list | while read x; do mock; done` goes on reading."""
    if sys.platform == "linux":
        import fcntl

        try:
            if len(data) <= fcntl.fcntl(0, fcntl.F_GETPIPE_SZ):
                with open("/proc/self/fd/0", "wb") as pipe:
                    return pipe.write(data) == len(data)
        except OSError:
            pass
    return False


def _become(argv: list[str]) -> NoReturn:
    import signal

    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def _command(number: str, *args: str) -> int:
    source, sink = _connect(number)
    send(sink, b"".join(os.fsencode(arg) + b"\0" for arg in args))
    data, still_there = _read_input(expected=bool(receive(source)))
    send(sink, data)
    executable, out, err, code = (receive(source) for _ in range(4))
    if executable:
        if not still_there:
            import tempfile

            with tempfile.TemporaryFile(dir=f"{_FOLDER}/pipes") as copy:
                copy.write(data)
                copy.seek(0)
                os.dup2(copy.fileno(), 0)
        try:
            _become([os.fsdecode(executable), *args])
        except OSError as error:
            send(sink, str(error.strerror).encode())
            source.read()
            raise
    for stream, text in ((1, out), (2, err)):
        try:
            while text:
                text = text[os.write(stream, text) :]
        except OSError:  # as under `| head -1`
            continue
    return int(code)


def _bridge(number: str) -> int:
    """Connect stdin and stdout to an MCP mock until it has no more to say."""
    import threading

    source, sink = _connect(number)

    def forward() -> None:
        pump(0, sink.fileno())
        sink.close()

    threading.Thread(target=forward, daemon=True).start()
    pump(source.fileno(), 1)
    source.close()
    return 0


def _probe(mode: str, port: str) -> int:
    """Send a test call, and return 0 if the broker answers."""
    if mode != "http":
        return int(receive(_connect(str(PROBE_NUMBER))[0]) != PROBE.encode())
    import socket

    with socket.create_connection(("127.0.0.1", int(port)), _LONGEST_WAIT) as connection:
        connection.sendall(f"{PROBE} / HTTP/1.0\r\n\r\n".encode())
        return int(not connection.recv(16).startswith(b"HTTP/"))


def main(mode: str, *args: str) -> int:
    try:
        if PROBE in os.environ:
            return _probe(mode, args[0])
        return _command(*args) if mode == "command" else _bridge(args[0])
    except Exception as error:  # Python's own exit 1 would pass for the program's
        cause = getattr(error, "strerror", None) or error
        print(f"aes: the mock could not answer: {cause}", file=sys.stderr, flush=True)
        return 127


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # without waiting for threads that read an open stdin

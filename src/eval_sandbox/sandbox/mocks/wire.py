"""The framing of messages between a mock's client and the broker.

It is copied into the sandbox beside `client.py`, so it imports nothing of `aes`.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

MOST_INPUT = 16 << 20
PROBE = "AES_PROBE"
"""As a variable or an HTTP method, it asks a mock for a sign of life, which is not recorded."""
PROBE_NUMBER = 9999


def send(sink: BinaryIO, *fields: bytes) -> None:
    for field in fields:
        sink.write(b"%d\n" % len(field))
        sink.write(field)
    sink.flush()


def receive(source: BinaryIO) -> bytes:
    size = source.readline(12).strip()
    if not size.isdigit() or int(size) > 2 * MOST_INPUT:
        raise EOFError("the other end has gone")
    return source.read(int(size))


def pump(source: int, sink: int) -> None:
    """Copy bytes from one descriptor to another until either end closes."""
    try:
        while chunk := os.read(source, 1 << 16):
            while chunk:
                chunk = chunk[os.write(sink, chunk) :]
    except OSError:
        return

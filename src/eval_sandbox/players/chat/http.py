"""One HTTP request, bounded in time and size, that Ctrl-C can end."""

import contextlib
import functools
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any

import httpx

from eval_sandbox.model.moves import Ending
from eval_sandbox.model.record import Record
from eval_sandbox.sandbox import process

LARGEST_RESPONSE = 16 << 20
_CONNECT_SECONDS = 15
_TICK = 0.1


class Response(Record, frozen=True):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


class NoResponse(Record, frozen=True):
    ending: Ending
    detail: str


def post(
    url: str, headers: Mapping[str, str], body: bytes, deadline: float
) -> Response | NoResponse:
    """Send one request, and give up at `deadline`, a time on the monotonic clock.

    This is hand-written because httpx has no overall deadline: it times each read alone, so a
    server that sends a byte now and then never times out. `asyncio.run` would wait for a stuck
    name look-up. The request therefore runs in a thread that can be left behind.
    """
    if process.interrupt.is_set():
        raise process.Interrupted
    call = _Call()
    threading.Thread(target=call.make, args=(url, headers, body), daemon=True).start()
    try:
        while not wait([call.result], _TICK).done:
            if process.interrupt.is_set():
                raise process.Interrupted
            if time.monotonic() > deadline:
                if call.connections:
                    return NoResponse("timeout", "gave no complete reply in the time allowed")
                return NoResponse("unreachable", "could not be reached in the time allowed")
        return call.result.result()
    finally:
        call.hang_up()


class _Call:
    def __init__(self) -> None:
        self.result: Future[Response | NoResponse] = Future()
        self.connections: list[socket.socket] = []
        self.abandoned = False

    def make(self, url: str, headers: Mapping[str, str], body: bytes) -> None:
        try:
            self.result.set_result(self._exchange(httpx.URL(url), headers, body))
        except Exception as error:  # A bad proxy or certificate setting raises all sorts.
            broke = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
            what = "broke off its reply" if broke else "could not be reached"
            cause = str(error) or type(error).__name__
            self.result.set_result(NoResponse("unreachable", f"{what}: {cause}"))

    def hang_up(self) -> None:
        """Close the connections, which wakes the thread and stops a server that still generates."""
        self.abandoned = True
        for connection in self.connections:
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            # Duplicate the socket, since TLS detaches the original.
            self.connections.append(info["return_value"].get_extra_info("socket").dup())
            if self.abandoned:
                self.hang_up()

    def _exchange(
        self, url: httpx.URL, headers: Mapping[str, str], body: bytes
    ) -> Response | NoResponse:
        client = httpx.Client(
            verify=_certificates(),
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # A proxy cannot reach a server on this machine.
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity", **headers},
        )
        trace = {"trace": self._trace}
        with client, client.stream("POST", url, content=body, extensions=trace) as response:
            received = bytearray()
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > LARGEST_RESPONSE:
                    limit = f"{LARGEST_RESPONSE >> 20} MiB"
                    return NoResponse("crashed", f"sent more than the limit of {limit}")
            return Response(response.status_code, dict(response.headers), bytes(received))


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()

"""Serves a mock over HTTP: canned routes, or a recording proxy for the user's own server."""

import contextlib
import http.client
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import decode
from eval_sandbox.sandbox.mocks import mcp
from eval_sandbox.sandbox.mocks.folder import MockFolder, as_json, encoded, fitting
from eval_sandbox.sandbox.mocks.own_server import OwnServer
from eval_sandbox.sandbox.mocks.wire import MOST_INPUT, PROBE

LOOPBACK = "127.0.0.1"
NO_MATCH_STATUS = 501

_ONE_HOP = {"connection", "keep-alive", "transfer-encoding", "upgrade", "expect", "host"}


class WebMock(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, mock_folder: MockFolder, mock: Mock, env: Mapping[str, str], port: int
    ) -> None:
        """Listen on `port`, or on a free one when that is taken."""
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError:
            super().__init__((LOOPBACK, 0), _Handler)
        self.mock_folder, self.mock, self.port = mock_folder, mock, int(self.server_address[1])
        self.upstream = urlsplit(mock.settings.get("url", ""))
        self.own: OwnServer | None = None
        if mock.kind == "mcp":
            self._reach()
        elif "command" in mock.settings:
            self._start_own(env)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def connect(self, timeout: float | None = None) -> http.client.HTTPConnection:
        secure = self.upstream.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        return kind(self.upstream.hostname or "", self.upstream.port, timeout=timeout)

    def handle_error(self, request: object, client_address: object) -> None:
        error = sys.exception()
        if not isinstance(error, ConnectionError):  # a caller may hang up
            self.mock_folder.note_fault(f"mock `{self.mock.name}` could not answer a call: {error}")

    def _reach(self) -> None:
        try:
            with contextlib.closing(self.connect(10)) as connection:
                connection.connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SetupError(f"mock `{self.mock.name}` is not at its `url`: {error}") from None

    def _start_own(self, env: Mapping[str, str]) -> None:
        with socket.create_server((LOOPBACK, 0)) as free:
            port = free.getsockname()[1]
        self.own = OwnServer(self.mock_folder, self.mock, {**env, "PORT": str(port)})
        path = self.mock.settings.get("ready", {}).get("path", "/health")
        deadline = time.monotonic() + self.own.seconds_to_start
        last = f"nothing listened on $PORT, at {LOOPBACK}"
        self.upstream = urlsplit(f"http://{LOOPBACK}:{port}")
        while (left := deadline - time.monotonic()) > 0:
            if not self.own.process.running:
                raise self.own.failure("did not start: it exited")
            with (
                contextlib.suppress(OSError, http.client.HTTPException),
                contextlib.closing(self.connect(left)) as connection,
            ):
                connection.request("GET", path)
                if (status := connection.getresponse().status) < 400:
                    return
                last = f"it answered GET {path} with {status}; `ready.path` sets that path"
            time.sleep(0.02)
        raise self.own.failure(f"did not start in {self.own.seconds_to_start:g} s: {last}")


class _Handler(BaseHTTPRequestHandler):
    server: WebMock
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):  # every method
            return self._serve
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        mock_folder, mock = self.server.mock_folder, self.server.mock
        if self.command == PROBE:
            return self._answer({"status": 204})
        if mock.kind == "mcp":
            body = self._read_body()
            for message in mcp.messages_in(body):
                if noted := mcp.call_in(mock, message):
                    mock_folder.note(noted)
            return self._forward(body)
        path, _, query = self.path.partition("?")
        args = {"method": self.command, "path": path, "query": dict(parse_qsl(query, True))}
        call = MockCall(mock.name, f"{self.command} {self.path}", args=args, matched=False)
        entry = mock_folder.note(call)  # the body may never come
        body = self._read_body()
        call = replace(call, input=decode(body))
        routes = [
            route
            for route in mock.settings.get("routes", ())
            if route.get("method", self.command).upper() == self.command
            and unquote(route.get("path", path)) == unquote(path)
        ]
        routes = fitting(routes, when=call.line, input=call.input)
        if self.server.own:
            mock_folder.note(replace(call, matched=True), completes=entry)
            return self._forward(body)
        complaint = {"error": f"aes: mock `{mock.name}` has no route for {call.line}"}
        route = routes[0] if routes else {"status": NO_MATCH_STATUS, "json": complaint}
        said = as_json(route["json"]) if "json" in route else route.get("body", "")
        reply = f"HTTP {route.get('status', 200)}\n{said}"
        mock_folder.note(replace(call, matched=bool(routes), reply=reply), completes=entry)
        return self._answer(route)

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(int(self.headers.get("Content-Length") or 0), MOST_INPUT)
        body = bytearray()
        while size := int(self.rfile.readline(200).partition(b";")[0].strip() or b"0", 16):
            body += self._read(size, MOST_INPUT - len(body))
            self.rfile.readline(2)
        http.client.parse_headers(self.rfile)
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise ValueError(f"its body is past the limit of {MOST_INPUT >> 20} MiB")
        return self.rfile.read(size)

    def _answer(self, route: Mapping[str, Any]) -> None:
        is_json = "json" in route
        body = encoded(as_json(route["json"]) if is_json else route.get("body", ""))
        status = route.get("status", 200)
        body = b"" if status in (204, 304) else body
        headers = {
            "Content-Type": "application/json" if is_json else "text/plain; charset=utf-8",
            **{name.title(): value for name, value in route.get("headers", {}).items()},
            "Content-Length": len(body),
        }
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _forward(self, body: bytes) -> None:
        with contextlib.closing(self.server.connect()) as connection:
            try:
                connection.putrequest(self.command, self.path, skip_accept_encoding=True)
                for name, value in self.headers.items():
                    if name.lower() not in (*_ONE_HOP, "content-length"):
                        connection.putheader(name, value)
                if body or "Content-Length" in self.headers:
                    connection.putheader("Content-Length", str(len(body)))
                connection.endheaders(body)
                response = connection.getresponse()
            except (OSError, http.client.HTTPException) as error:
                fault = f"the server of mock `{self.server.mock.name}` did not answer: {error}"
                self.server.mock_folder.note_fault(fault)
                return self._answer({"status": 502, "json": {"error": f"aes: {fault}"}})
            self.send_response_only(response.status, response.reason)
            # A redirect must not lead the caller past the record.
            theirs = self.server.upstream.geturl().split("/")[:3]
            for name, value in response.getheaders():
                if name.lower() == "location" and value.split("/")[:3] == theirs:
                    value = "/".join(
                        [f"http://{LOOPBACK}:{self.server.port}", *value.split("/")[3:]]
                    )
                if name.lower() not in _ONE_HOP:
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            while chunk := response.read1(1 << 16):
                self.wfile.write(chunk)
        return None

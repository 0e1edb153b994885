"""The stub model's HTTP server.

    with StubModel(lambda request: [Say("Done.")]) as stub:
        ...  # start a host whose endpoint is `stub.url`

The function gets each request and returns the acts of one answer. It may keep state, and is called
from several threads. `Request.turn` and `Request.prompts` tell retries and sub-agents apart.
"""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from eval_sandbox.stub_model.apis import Api, api_at
from eval_sandbox.stub_model.messages import Act, Fail, Request

Responder = Callable[[Request], Sequence[Act] | Fail]

_POLL_SECONDS = 0.02


class Handler(BaseHTTPRequestHandler):
    """Answers requests for a model's answer, and refuses all others, a proxy's included."""

    server: "StubModel"

    def do_GET(self) -> None:
        # Codex's built-in provider tries a WebSocket first; 426 makes it use plain HTTP at once.
        self.send(426 if self.headers.get("Upgrade") else 404, "{}")

    def do_POST(self) -> None:
        try:
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.route(self.path.partition("?")[0], data)
        except Exception as fault:  # raised again in the owner's thread, when the server closes
            self.server.faults.append(fault)
            self.send(400, json.dumps({"error": {"message": repr(fault)}}))

    def route(self, path: str, data: bytes) -> None:
        if path.startswith("/") and (api := api_at(path)):
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(path, headers, json.loads(data))
            api.read(request)
            self._answer(api, request)
        else:
            self.send(404, "{}")

    def _answer(self, api: Api, request: Request) -> None:
        answer = self.server.respond(request)
        if isinstance(answer, Fail):
            error = {**api.error(answer.status), "message": answer.message, **answer.error}
            self.send(answer.status, json.dumps({"type": "error", "error": error}), answer.headers)
            return
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in api.events(request, answer)
        )
        self.send(200, stream, {"Content-Type": "text/event-stream"})

    def send(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        with contextlib.suppress(ConnectionError):  # a host that was stopped has hung up
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args: Any) -> None:
        pass


class StubModel(ThreadingTCPServer):
    """Serves in a thread of its own while it is used as a context manager."""

    daemon_threads = True

    def __init__(
        self,
        respond: Responder,
        listener: socket.socket | None = None,
        handler: type[Handler] = Handler,
    ) -> None:
        """`listener` is a socket that already listens. By default it is a free loopback port."""
        listener = listener or socket.create_server(("127.0.0.1", 0))
        super().__init__(listener.getsockname(), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.respond = respond
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.faults: list[Exception] = []
        """What `respond` raised, and requests that could not be read."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        self.shutdown()
        self.server_close()
        if self.faults and kind is None:
            raise self.faults[0]

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing when a connection breaks, as it does when a host is stopped."""

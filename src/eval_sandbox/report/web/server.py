"""Serves a run's report on loopback for `aes review`, and saves what the reviewer does.

Any page in the user's browser can send requests to loopback. So each request needs the token, this
server's own name in `Host`, and no `Origin` but this server's.
"""

import logging
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from eval_sandbox.analysis.review.submit import submit_json
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import dumps
from eval_sandbox.model.text import decode
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.web import html
from eval_sandbox.report.web.trial_details import served_part
from eval_sandbox.store.runs import RunStore

logger = logging.getLogger(__name__)

_LARGEST_REQUEST = 1 << 20
_TEXT, _JSON, _HTML = "text/plain", "application/json", "text/html"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_Response = tuple[HTTPStatus, str, str]
"""The status, the media type and the body."""


class ReviewServer(ThreadingTCPServer):
    """Serves one run. It is no `HTTPServer`, whose name look-up can take seconds."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(
        self, store: RunStore, run_id: str, port: int = 0, *, show_holdout: bool = False
    ) -> None:
        self.store, self._run_id, self._show_holdout = store, run_id, show_holdout
        self.token = secrets.token_urlsafe(24)
        self.view = self.reload()
        self._saving = threading.Lock()
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    def server_close(self) -> None:
        with self._saving:  # let a save that has begun finish
            super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.exception("a request failed")

    def reload(self) -> Overview:
        self.view = Overview(self.store.run_result(self._run_id), self._show_holdout)
        return self.view

    def save(self, text: str) -> Overview:
        with self._saving:
            submit_json(self.store, self.view.run_result, text)
            self.view.forget_reviews()
            return self.view


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since each request line holds the token."""

    def _answer(self, respond: Callable[[str, dict[str, str]], _Response]) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        try:
            status, media_type, text = self._refusal(query) or respond(address.path, query)
        except InputError as error:
            status, media_type, text = HTTPStatus.BAD_REQUEST, _TEXT, str(error)
        except OSError as error:
            status, media_type, text = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, str(error)
        body = text.encode(errors="replace")
        self.send_response(status)
        own = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _refusal(self, query: dict[str, str]) -> _Response | None:
        host, port = self.headers.get("Host"), self.server.port
        if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            return HTTPStatus.FORBIDDEN, _TEXT, "This server answers only at its own address."
        if self.headers.get("Origin") not in (None, f"http://{host}"):
            return HTTPStatus.FORBIDDEN, _TEXT, "This server answers only its own page."
        if not secrets.compare_digest(query.get("token", "").encode(), self.server.token.encode()):
            why = "The token is missing or old. Open the address that `aes review` printed."
            return HTTPStatus.FORBIDDEN, _TEXT, why
        return None

    def _get(self, path: str, query: dict[str, str]) -> _Response:
        if path == "/":
            return HTTPStatus.OK, _HTML, html.served_page(self.server.reload())
        if path == "/part" and (part := served_part(self.server.view, query.get("name", ""))):
            return HTTPStatus.OK, _JSON, part
        return HTTPStatus.NOT_FOUND, _TEXT, "There is no such page."

    def _post(self, path: str, query: dict[str, str]) -> _Response:
        if path != "/review":
            return HTTPStatus.NOT_FOUND, _TEXT, "There is no such page."
        if self.headers.get_content_type() != _JSON:
            return HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _TEXT, f"Send {_JSON}."
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _LARGEST_REQUEST):
            why = f"Send a Content-Length of at most {_LARGEST_REQUEST:,} bytes."
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _TEXT, why
        view = self.server.save(decode(self.rfile.read(int(length))))
        return HTTPStatus.OK, _JSON, dumps(html.review_data(view))

"""A loopback server that answers chat requests from a list, well or badly."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-0123456789"


@dataclass
class Canned:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)

    def __call__(self, handler):
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()
        handler.send_response(self.status)
        for name, value in {"Content-Length": len(body), **self.headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)


def completion(content, stop="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    usage = usage or {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    return Canned({"model": "m-1", "choices": [{**choice, "finish_reason": stop}], "usage": usage})


def message(content, stop="end_turn", usage=None):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    usage = usage or {"input_tokens": 100, "output_tokens": 7}
    return Canned({"model": "m-1", "content": blocks, "stop_reason": stop, "usage": usage})


def rejection(status, words="No.", retry_after=None, **error):
    headers = {} if retry_after is None else {"Retry-After": retry_after}
    return Canned({"error": {"message": words, **error}}, status, headers)


SAYS = {"openai": completion, "anthropic": message}


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    time: float


class ChatServer(ThreadingHTTPServer):
    """Each answer is called with the request's handler. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.requests = [], []
        self.hung_up = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_AUTH_TOKEN": "",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(Request(self.path, self.headers, body, time.monotonic()))
        try:
            server.answers[min(len(server.requests), len(server.answers)) - 1](self)
        except ConnectionError:
            server.hung_up.set()

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def chat_server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

"""The only way out of a closed network: a proxy, and forwarded ports of the machine's loopback.

It reads where a connection wants to go, and then copies bytes. It decrypts nothing, stores
nothing, and never changes a credential. It is written here because a proxy library would have to
listen on sockets that lie in another network namespace.
"""

import base64
import contextlib
import re
import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from eval_sandbox.model.evidence import RefusedConnection
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.network import LOOPBACK_NAMES, is_allowed, split_address
from eval_sandbox.sandbox.backends.base import ClosedNetwork

PROXY_PORT = 61080
"""Inside the sandbox. Linux hands out no port this high by itself."""

_SECONDS_TO_CONNECT = 30
_LONGEST_HEAD = 1 << 16
_REQUEST_LINE = lazy_regex(rb"([A-Z]+) ([!-~]+) (HTTP/1\.[01])\r?\n")
_FOR_THE_PROXY = lazy_regex(rb"^(proxy-[\w-]+|connection):.*\n", re.IGNORECASE | re.MULTILINE)

Listen = Callable[[Collection[int]], list[socket.socket]]


def proxy_variables(network: ClosedNetwork) -> dict[str, str]:
    """Return the variables that lead a sandbox's programs to the proxy."""
    # The sandbox has a loopback of its own. A name that is allowed whole means the machine's.
    whole = not set(LOOPBACK_NAMES).isdisjoint(network.allowed)
    url = f"http://127.0.0.1:{PROXY_PORT}"
    values = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), url)
    values["NO_PROXY"] = "" if whole else "127.0.0.1,localhost,::1"
    return values | {name.lower(): v for name, v in values.items()} | {"NODE_USE_ENV_PROXY": "1"}


class Gateway:
    """Serves one sandbox's network, under the rules of the command that ran last."""

    def __init__(self) -> None:
        self._network = ClosedNetwork()
        self._env: Mapping[str, str] = {}
        self._listeners: dict[int, socket.socket] = {}

    def serve(self, network: ClosedNetwork, env: Mapping[str, str], listen: Listen) -> None:
        """Take on a command's rules. `env` may name the user's own proxy. Raises `OSError`."""
        self._network, self._env = network, env
        addresses = map(split_address, network.allowed)
        forwarded = {port for host, port in addresses if port and host in LOOPBACK_NAMES}
        if ports := sorted({PROXY_PORT, *forwarded} - self._listeners.keys()):
            for port, listener in zip(ports, listen(ports), strict=True):
                self._listeners[port] = listener
                threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()

    def close(self) -> None:
        while self._listeners:
            with contextlib.suppress(OSError):
                self._listeners.popitem()[1].shutdown(socket.SHUT_RDWR)  # ends its `accept`

    def _accept(self, listener: socket.socket, port: int) -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                call = (listener.accept()[0], port)
                threading.Thread(target=self._take, args=call, daemon=True).start()

    def _take(self, client: socket.socket, port: int) -> None:
        with client, contextlib.suppress(OSError, ValueError):
            if port == PROXY_PORT:
                self._proxy(client)
            elif self._permits("127.0.0.1", port):
                _splice(client, self._connect("127.0.0.1", port))

    def _permits(self, host: str, port: int) -> bool:
        network = self._network
        if is_allowed(host, port, network.allowed):
            return True
        if network.on_refused:
            network.on_refused(RefusedConnection(host, port, time.time()))
        return False

    def _proxy(self, client: socket.socket) -> None:
        head = _read_head(client)
        request = _REQUEST_LINE.match(head)
        tunnel = bool(request and request[1] == b"CONNECT")
        url = urlsplit(("//" if tunnel else "") + request[2].decode()) if request else None
        if not request or not url or not url.hostname or not (tunnel or url.scheme == "http"):
            return _answer(client, "400 Bad Request", "this is a proxy for http and CONNECT")
        host, port = url.hostname, url.port or (443 if tunnel else 80)
        if not self._permits(host, port):
            why = f"the scenario's `network` does not allow {host}:{port}"
            return _answer(client, "403 Forbidden", why)
        try:
            server = self._connect(host, port)
        except OSError as error:
            return _answer(client, "502 Bad Gateway", f"{host}:{port} was not reached: {error}")
        with server:
            if tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # One request a connection, since the next could be meant for another host.
                path = (url.path or "/") + (url.query and f"?{url.query}")
                start = b"%s %s %s\r\nConnection: close\r\n" % (
                    request[1],
                    path.encode(),
                    request[3],
                )
                server.sendall(start + _FOR_THE_PROXY.sub(b"", head[request.end() :]))
            return _splice(client, server)

    def _connect(self, host: str, port: int) -> socket.socket:
        """Connect as the command would have on an open network, through the user's proxy too."""
        if host in LOOPBACK_NAMES:
            try:
                return socket.create_connection(("127.0.0.1", port), _SECONDS_TO_CONNECT)
            except ConnectionRefusedError:
                return socket.create_connection(("::1", port), _SECONDS_TO_CONNECT)
        if proxy := _users_proxy(self._env, host):
            return _tunnel_through(proxy, host, port)
        return socket.create_connection((host, port), _SECONDS_TO_CONNECT)


def _users_proxy(env: Mapping[str, str], host: str) -> SplitResult | None:
    names = ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY")
    url = next(filter(None, map(env.get, names)), None)
    exempt = (env.get("no_proxy") or env.get("NO_PROXY", "")).replace(" ", "").lower().split(",")
    if not url or any(n == "*" or f".{host}".endswith("." + n.lstrip("*.")) for n in exempt if n):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _tunnel_through(proxy: SplitResult, host: str, port: int) -> socket.socket:
    if proxy.scheme != "http":
        raise OSError(f"a closed network needs an http:// proxy, and yours is {proxy.scheme}://")
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        head += f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}\r\n"
    with contextlib.ExitStack() as on_failure:
        address = (proxy.hostname, proxy.port or 80)
        server = on_failure.enter_context(socket.create_connection(address, _SECONDS_TO_CONNECT))
        server.sendall(f"{head}\r\n".encode())
        if not re.match(rb"HTTP/1\.[01] 2", _read_head(server)):
            raise OSError("your proxy refused the connection")
        on_failure.pop_all()
    return server


def _read_head(connection: socket.socket) -> bytes:
    """Read up to the first empty line, a byte at a time, so that what follows stays unread."""
    head = bytearray()
    while not head.endswith((b"\r\n\r\n", b"\n\n")):
        if len(head) > _LONGEST_HEAD or not (byte := connection.recv(1)):
            raise OSError("the head of the message did not end")
        head += byte
    return bytes(head)


def _answer(client: socket.socket, status: str, reason: str) -> None:
    body = f"aes: {reason}\n".encode()
    head = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    client.sendall(head.encode() + body)
    client.shutdown(socket.SHUT_WR)
    while client.recv(1 << 16):  # closing on an unread body would reset the connection
        pass


def _splice(client: socket.socket, server: socket.socket) -> None:
    def copy(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    with server:
        server.settimeout(None)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outward = threading.Thread(target=copy, args=(client, server), daemon=True)
        outward.start()
        copy(server, client)
        outward.join()

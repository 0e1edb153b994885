"""The addresses that a closed network lets through: `host`, `host:port` or `*.domain`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def split_address(address: str) -> tuple[str, int | None]:
    """Return the host, in lower case, and the port if there is one."""
    parts = urlsplit(f"//{address}")
    return (parts.hostname or "").rstrip("."), parts.port


def address_of(url: str) -> str | None:
    """Return `host:port` for a web URL, and `None` for any other text."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "ws": 80, "https": 443, "wss": 443}[parts.scheme]
    except (KeyError, ValueError):
        return None
    host = parts.hostname
    return host and (f"[{host}]:{port}" if ":" in host else f"{host}:{port}")


def is_allowed(host: str, port: int, allowed: Iterable[str]) -> bool:
    host = host.lower().rstrip(".")
    return any(
        only_port in (None, port)
        and (fnmatchcase(host, name) or (host in LOOPBACK_NAMES and name in LOOPBACK_NAMES))
        for name, only_port in map(split_address, allowed)
    )

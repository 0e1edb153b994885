"""Keeps the secrets that `aes` passed on out of all that it stores or shows."""

import base64
import json
import os
import re
import threading
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.scenario import PlayerSpec

T = TypeVar("T")

SHORTEST = 8
"""Shorter values are not redacted: honest output holds words such as `dummy` too."""

SHORTEST_UNNAMED = 16
"""The shortest value redacted from a variable that no player was given."""

_SECRET_NAME = lazy_regex(
    r"SECRET|PASSW|(KEY|TOKEN|CREDENTIAL|HEADER)S?($|_)|(^|_)(AUTH|PASS|PAT)$", re.IGNORECASE
)
_RANDOM_LOOKING = lazy_regex(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_CONCEALED = lazy_regex(r"\$\{secret:(\w+)\}")
_URL_PASSWORD = lazy_regex(r"://[^/\s:@]*:([^/\s@]+)@")


class Secrets:
    """The secrets of one run. Threads share it."""

    def __init__(self) -> None:
        self._spellings: tuple[str, ...] = ()
        self._lock = threading.Lock()

    def add(self, value: str) -> None:
        if len(value) < SHORTEST or value in self._spellings:
            return
        data = value.encode(errors="replace")
        spellings = {
            value,
            json.dumps(value)[1:-1],
            quote(data, safe=""),
            base64.b64encode(data[: len(data) // 3 * 3]).decode(),
        }
        with self._lock:
            self._spellings = tuple(sorted({*self._spellings, *spellings}, key=len, reverse=True))
        if self is not _KNOWN:
            _KNOWN.add(value)

    def add_variables(self, env: Mapping[str, str]) -> None:
        """Add the values whose names say that they are secret, and passwords in URLs."""
        for name, value in env.items():
            if _is_secret(name, value):
                self.add(value)
            for password in _URL_PASSWORD.findall(value):
                self.add(password)

    def add_random_looking(self, values: Iterable[str]) -> None:
        """Add the values that look like keys, whatever they are called."""
        for value in values:
            if _RANDOM_LOOKING.fullmatch(value):
                self.add(value)

    def redact(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, REDACTED)
        return text

    def redact_bytes(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling.encode(errors="replace"), REDACTED.encode())
        return data

    def redact_record(self, record: T) -> T:
        if not self._spellings:
            return record
        return msgspec.convert(self._redact_all(plain(record)), type(record))

    def _redact_all(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.redact(value)
        if isinstance(value, dict):
            return {self._redact_all(key): self._redact_all(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._redact_all(item) for item in value]
        return value


_KNOWN = Secrets()
"""The secrets of every run in this process."""


def redact_known(text: str) -> str:
    """Redact text that belongs to no one run, such as the log or a traceback."""
    _KNOWN.add_variables(os.environ)
    return _KNOWN.redact(text)


def secret_variables(shortest: int) -> dict[str, str]:
    return {n: v for n, v in os.environ.items() if len(v) >= shortest and _is_secret(n, v)}


def concealed(spec: PlayerSpec) -> PlayerSpec:
    """Return a player to store, with each key in its command replaced by its variable's name."""
    command = list(spec.command)
    for name, value in secret_variables(SHORTEST).items():
        command = [word.replace(value, f"${{secret:{name}}}") for word in command]
    return replace(spec, command=tuple(command))


def revealed(spec: PlayerSpec) -> PlayerSpec:
    words = (_CONCEALED.sub(lambda found: os.environ.get(found[1], ""), w) for w in spec.command)
    return replace(spec, command=tuple(words))


def concealed_values(spec: PlayerSpec) -> list[str]:
    return [os.environ.get(name, "") for word in spec.command for name in _CONCEALED.findall(word)]


def _is_secret(name: str, value: str) -> bool:
    return _SECRET_NAME.search(name) is not None and not os.path.exists(value)

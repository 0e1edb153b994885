"""Lends a stored login to a box without harming it.

A host replaces its tokens when it refreshes them, and the old refresh token dies. So the box gets
a copy, fresh tokens go back as soon as they appear, and two hosts are never started on a token
that each might spend.
"""

import base64
import contextlib
import fcntl
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.streams.loose import Table, amount, parse
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.secrets import Secrets

Place = tuple[str, ...]

_TOKEN = re.compile(r"token$|^access$|^refresh$", re.IGNORECASE)
_SECRET = re.compile(r"token$|^access$|^refresh$|key$|secret|passw|authorization", re.IGNORECASE)
_EXPIRY = re.compile(r"^expir(es|y)(_?at|_date)?$", re.IGNORECASE)
_FIXED = re.compile(r"account|email|key$|url$|endpoint|^type$|^env$|command", re.IGNORECASE)
"""What no refresh changes. The Doer can edit the copy, and must not redirect the user's login."""
_EARLY = 600
"""Hosts refresh up to this many seconds before a token expires."""

_unspent: dict[bytes, float] = {}
"""Logins with which a host has reached its model and needed no refresh, and when."""


@dataclass(frozen=True)
class Login:
    original: Path
    copy: Path
    lend: Callable[[Table], Table] = dict
    """What of it the box gets."""


def _leaves(value: object, place: Place = ()) -> dict[Place, object]:
    if not isinstance(value, dict) or len(place) > 8:
        return {place: value}
    return {k: v for key, item in value.items() for k, v in _leaves(item, (*place, key)).items()}


def add_secrets(secrets: Secrets, stored: Table) -> None:
    for place, value in _leaves(stored).items():
        if isinstance(value, str) and _SECRET.search(place[-1]):
            secrets.add(value)
            secrets.add(value.removeprefix("Bearer "))


def _expiries(stored: Table) -> Iterator[float]:
    for place, value in _leaves(stored).items():
        if _EXPIRY.search(place[-1]):
            yield amount(value) / 1000
        elif place[-1] == "access_token" and isinstance(value, str) and value.count(".") == 2:
            with contextlib.suppress(ValueError):
                claims = parse(base64.urlsafe_b64decode(value.split(".")[1] + "=="))
                yield amount((claims or {}).get("exp"))


def refreshed(original: Table, lent: Table, returned: Table) -> Table | None:
    """`original` with what a refresh changed, or `None` if this does not look like a refresh."""
    before, after = _leaves(lent), _leaves(returned)
    for place, old in before.items():
        new = after.get(place)
        if _TOKEN.search(place[-1]) and old and not (new and type(new) is type(old)):
            return None
        if "account" in place[-1].lower() and old and new and new != old:
            return None
    merged: Table = json.loads(json.dumps(original))
    for place, new in after.items():
        known = place in before or _TOKEN.search(place[-1]) or _EXPIRY.search(place[-1])
        fixed = _FIXED.search(place[-1]) or "env" in place
        if new == before.get(place) or not known or fixed or str(new).startswith("!"):
            continue
        holder: object = merged
        for key in place[:-1]:
            holder = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(holder, dict):
            holder[place[-1]] = new
    return merged


class Loan:
    """One move's copy of a login. `sync` it while the host runs, and always `close` it."""

    def __init__(self, login: Login, sandbox: Sandbox, seconds: float) -> None:
        self.login, self.sandbox, self.seconds = login, sandbox, seconds
        self.original = Path(os.path.realpath(login.original))
        self.source = self.lent = b""
        """The original as we last saw it, and the copy that stands for it."""
        self.turn: int | None = None
        self.must_see_refresh = False
        self.lent_at = 0.0

    def open(self) -> None:
        source = files.read_plain(self.original)
        if source and not self._is_safe(source):
            self._wait_for_turn()
            source = files.read_plain(self.original)
        if source:
            self._lend(source)
            self.lent_at = time.time()
            self.must_see_refresh = self._expires_soon(source, self.lent_at)
            if self._is_safe(source):
                self._end_turn()

    def sync(self, answered: bool = False) -> None:
        """`answered` says that the host has reached its model."""
        if not self.source:
            return
        with contextlib.suppress(OSError):  # the next tick tries again
            returned = files.read_plain(self.login.copy)
            if returned and returned != self.lent:
                self._give_back(returned)
            if (source := files.read_plain(self.original)) and source != self.source:
                # Someone else refreshed. Hosts read the file again before they refresh.
                self._lend(source)
            if answered and self.turn is not None and not self.must_see_refresh:
                _unspent[self.source] = self.lent_at
                self._end_turn()

    def close(self, answered: bool) -> None:
        try:
            self.sync(answered)
            with contextlib.suppress(OSError):
                files.own_folder(self.sandbox, self.login.copy.parent)
                self.login.copy.unlink()
        finally:
            self._end_turn()

    def _is_safe(self, source: bytes) -> bool:
        return source in _unspent and not self._expires_soon(source, _unspent[source])

    def _expires_soon(self, source: bytes, proved_at: float) -> bool:
        """A token that had expired when the login was proved is not one that the host uses."""
        horizon = time.time() + self.seconds + _EARLY
        return any(proved_at < at < horizon for at in _expiries(parse(source) or {}))

    def _lend(self, source: bytes) -> None:
        stored = parse(source)
        lent = source
        if stored:
            part = self.login.lend(stored)
            add_secrets(self.sandbox.secrets, part)
            lent = source if part == stored else json.dumps(part).encode()
        files.put(self.sandbox, self.login.copy, lent)
        self.source, self.lent = source, lent

    def _give_back(self, returned: bytes) -> None:
        stored, lent, new = parse(self.source), parse(self.lent), parse(returned)
        if not (stored and lent and new):
            return
        add_secrets(self.sandbox.secrets, new)
        merged = refreshed(stored, lent, new)
        if merged is None or merged == stored:
            return
        data = returned if merged == new else json.dumps(merged, indent=2).encode()
        with self.original.open("rb") as locked:
            fcntl.flock(locked, fcntl.LOCK_EX)
            current = files.read_plain(self.original)
            if current != self.source:
                # Keep an unrelated edit, but never put our tokens over newer ones.
                latest = parse(current or b"")
                if not latest or _tokens(self.login.lend(latest)) != _tokens(lent):
                    return
                data = json.dumps(refreshed(latest, lent, new), indent=2).encode()
            files.replace_file(self.original, data, durable=True)
        self.source, self.lent = data, returned
        self._end_turn()

    def _wait_for_turn(self) -> None:
        """Lock the login's folder, which holds across threads and processes and leaves no file."""
        with contextlib.suppress(OSError):  # a file system without locks
            self.turn = os.open(self.original.parent, os.O_RDONLY)
            while True:
                with contextlib.suppress(BlockingIOError):
                    return fcntl.flock(self.turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if process.interrupt.wait(0.05):
                    raise process.Interrupted

    def _end_turn(self) -> None:
        if self.turn is not None:
            os.close(self.turn)
            self.turn = None


def _tokens(stored: Table) -> dict[Place, object]:
    return {place: value for place, value in _leaves(stored).items() if _TOKEN.search(place[-1])}

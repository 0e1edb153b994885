"""Lends the user's stored login to a trial without logging the user out.

A refresh token works once: when a host uses it, the host gets a new one. So the trial gets a copy
of the login, new tokens are written back as soon as they appear, and two hosts are never started
with a token that both might use.
"""

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.streams.loose import Table, amount, parse
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.secrets import Secrets

Place = tuple[str, ...]
"""The keys that lead to one value in a nested JSON object."""

_TOKEN = lazy_regex(r"token$|^access$|^refresh$", re.IGNORECASE)
_SECRET = lazy_regex(r"token$|^access$|^refresh$|key$|secret|passw|authorization", re.IGNORECASE)
_EXPIRY = lazy_regex(r"^expir(es|y)(_?at|_date)?$", re.IGNORECASE)
_FIXED = lazy_regex(r"account|email|key$|url$|endpoint|^type$|^env$|command", re.IGNORECASE)
"""Fields never written back. The Doer can edit the copy, and must not redirect the user's login."""
_EARLY = 600
"""Hosts refresh up to this many seconds before a token expires."""

_unspent: dict[bytes, float] = {}
"""Logins with which a host reached its model without a refresh, and the time at which it did."""


@dataclass(frozen=True)
class Login:
    original: Path
    copy: Path
    lend: Callable[[Table], Table] = dict
    """Selects the part of the login that the trial gets."""
    single_use: bool = True
    """Whether a refresh makes the old refresh token invalid."""


def _leaves(value: object, place: Place = ()) -> dict[Place, object]:
    if not isinstance(value, dict) or len(place) > 8:
        return {place: value}
    return {k: v for key, item in value.items() for k, v in _leaves(item, (*place, key)).items()}


def add_secrets(secrets: Secrets, stored: Table) -> None:
    """Mark the keys and tokens in a JSON object for redaction."""
    for place, value in _leaves(stored).items():
        if isinstance(value, str) and _SECRET.search(place[-1]):
            secrets.add(value)
            secrets.add(value.removeprefix("Bearer "))


def _expiries(stored: Table) -> Iterator[float]:
    """Yield the time at which each token expires, from a field or from a JWT's claims."""
    for place, value in _leaves(stored).items():
        if _EXPIRY.search(place[-1]):
            yield amount(value) / 1000
        elif place[-1] == "access_token" and isinstance(value, str) and value.count(".") == 2:
            with contextlib.suppress(ValueError):
                claims = parse(base64.urlsafe_b64decode(value.split(".")[1] + "=="))
                yield amount((claims or {}).get("exp"))


def refreshed(original: Table, lent: Table, returned: Table) -> Table | None:
    """Apply to `original` the tokens that changed from `lent` to `returned`.

    Returns `None` if the change is no refresh, such as a removed token or another account.
    """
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
        """The content of the original when it was last read, and of the copy made from it."""
        self.turn: int | None = None
        """The descriptor that holds the lock, while other hosts must wait for this one."""
        self.write_error: OSError | None = None
        self.must_see_refresh = False
        self.lent_at = 0.0

    def open(self) -> None:
        """Copy the login into the trial. Raises `InputError` if lending it would spoil it."""
        source = files.read_plain(self.original)
        if source and not self._is_safe(source):
            self._wait_for_turn()
            source = files.read_plain(self.original)
        if source:
            try:
                self._refuse_if_unsafe(source)
            except InputError:
                self._end_turn()
                raise
            self._lend(source)
            self.lent_at = time.time()
            self.must_see_refresh = self._expires_soon(source, self.lent_at)
            if self._is_safe(source):
                self._end_turn()

    def sync(self, answered: bool = False) -> None:
        """Exchange new tokens in both directions. `answered`: the host has reached its model."""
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
        """Remove the copy. Raises `InputError` if new tokens could not be written back."""
        try:
            self.sync(answered)
            with contextlib.suppress(OSError):
                files.own_folder(self.sandbox, self.login.copy.parent)
                self.login.copy.unlink()
            if self.write_error:
                raise self._not_written_back(self._find_spare(self.source))
        finally:
            self._end_turn()

    def _refuse_if_unsafe(self, source: bytes) -> None:
        """Refuse a login that is already spent, or that a host would spend for nothing."""
        if spare := self._find_spare(source):
            raise self._not_written_back(spare)
        expiries = [at for at in _expiries(parse(source) or {}) if at]
        due = expiries and max(expiries) < time.time() + self.seconds + _EARLY
        writable = os.access(self.original.parent, os.W_OK) or os.access(self.original, os.W_OK)
        if due and self.login.single_use and not writable:
            raise InputError(
                "This login is due for renewal, and its folder is read-only. A renewal that "
                "cannot be saved would log you out, so the host was not started.",
                self.original,
                mend="Make the folder writable, or use a key.",
            )

    def _not_written_back(self, spare: Path | None) -> InputError:
        cause = f": {self.write_error.strerror}" if self.write_error else ""
        return InputError(
            f"The host renewed this login, but the new tokens could not be saved here{cause}. "
            "The old ones no longer work.",
            self.original,
            mend=f"The renewed login is in {spare}. Move it over this file, or log in again."
            if spare
            else "Make the file writable, and log in again.",
        )

    def _spare_paths(self, source: bytes) -> list[Path]:
        """Return where the renewal of this login is kept if it cannot be written back."""
        from platformdirs import user_state_path

        name = f"renewed-login-{hashlib.sha256(source).hexdigest()[:12]}.json"
        return [user_state_path("aes") / name, Path(tempfile.gettempdir(), f"aes-{name}")]

    def _find_spare(self, source: bytes) -> Path | None:
        return next(filter(os.path.isfile, self._spare_paths(source)), None)

    def _save(self, data: bytes) -> None:
        """Write the renewed login over the original. If that fails, keep a spare and raise."""
        try:
            _overwrite(self.original, data)
        except OSError as error:
            if self.login.single_use:
                self.write_error = error
                for path in self._spare_paths(self.source):
                    with contextlib.suppress(OSError):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        files.replace_file(path, data, durable=True)
                        break
            raise
        if self.write_error and (spare := self._find_spare(self.source)):
            spare.unlink()
        self.write_error = None

    def _is_safe(self, source: bytes) -> bool:
        return source in _unspent and not self._expires_soon(source, _unspent[source])

    def _expires_soon(self, source: bytes, proved_at: float) -> bool:
        """Say whether a token may expire during this move.

        One that had expired by `proved_at`, when the login worked, is not one that the host uses.
        """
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
        self.source, self.lent, self.write_error = source, lent, None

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
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(locked, fcntl.LOCK_EX)
            current = files.read_plain(self.original)
            if current != self.source:
                # Keep an unrelated edit, but never put our tokens over newer ones.
                latest = parse(current or b"")
                if not latest or _tokens(self.login.lend(latest)) != _tokens(lent):
                    return
                data = json.dumps(refreshed(latest, lent, new), indent=2).encode()
            self._save(data)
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


def _overwrite(path: Path, data: bytes) -> None:
    """Replace a file in one step, or else in place: a file that is a mount cannot be replaced."""
    try:
        files.replace_file(path, data, durable=True)
    except OSError:
        with path.open("r+b") as file:  # not emptied first, in case the disk is full
            file.write(data)
            file.truncate()


def _tokens(stored: Table) -> dict[Place, object]:
    return {place: value for place, value in _leaves(stored).items() if _TOKEN.search(place[-1])}

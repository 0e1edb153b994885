"""The registry of sandbox back ends. Flags, schemas, `aes doctor` and the docs read it."""

from typing import cast

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import Record
from eval_sandbox.model.sandboxes import BackendName, Level
from eval_sandbox.sandbox.backends.base import SandboxBackend
from eval_sandbox.sandbox.backends.bubblewrap import Bubblewrap
from eval_sandbox.sandbox.backends.copy import Copy
from eval_sandbox.sandbox.backends.seatbelt import Seatbelt

_STRONGEST_FIRST: tuple[type[SandboxBackend], ...] = (Bubblewrap, Seatbelt, Copy)

BACKENDS = {backend.name: backend for backend in _STRONGEST_FIRST}
AUTO = "auto"
UNCONFINED = cast(BackendName, Copy.name)
"""The back end that works everywhere."""


class Choice(Record, frozen=True):
    name: BackendName
    obstacle: str | None = None
    """Why `auto` could not choose a stronger back end."""


def choices() -> list[str]:
    """Return the values of `--sandbox`."""
    return [AUTO, *BACKENDS]


def confines(level: Level) -> bool:
    """Say whether a trial at this level was kept from the user's files."""
    return level != "none" and BACKENDS[level].confines


def choose(wanted: str) -> Choice:
    """Resolve a value of `--sandbox`. Raises `InputError` when a named back end does not work."""
    obstacle = None
    for name, backend in BACKENDS.items():
        if wanted == name or (wanted == AUTO and backend.automatic):
            reason = backend.unavailable()
            if reason is None:
                return Choice(cast(BackendName, name), obstacle)
            obstacle = obstacle or reason
    mend = f"Mend that, or use --sandbox {UNCONFINED} to run without a sandbox."
    raise InputError(f"the {wanted} sandbox does not work here: {obstacle}", mend=mend)

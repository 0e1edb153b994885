"""What a sandbox back end must provide, and what it is told about each command."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from eval_sandbox.model.evidence import RefusedConnection
from eval_sandbox.model.record import Record
from eval_sandbox.sandbox.process import KEPT_OUTPUT, Finished

DETACHED_HOURS = 12
"""How long mocks and confined servers wait for `aes` to come back from a host's move."""


class Command(Record, frozen=True):
    """One program to run. `process.run` describes the fields that it shares."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    stdin: bytes = b""
    timeout: float = 60
    keep: int = KEPT_OUTPUT
    on_line: Callable[[bytes], bool | None] | None = None
    on_tick: Callable[[], bool | None] | None = None
    linger: bool = False
    """What it starts, such as a server, lives on until the sandbox is closed."""


class ClosedNetwork(Record, frozen=True):
    allowed: tuple[str, ...] = ()
    """Each is `host`, `host:port` or `*.domain`."""
    on_refused: Callable[[RefusedConnection], None] | None = None


class Access(Record, frozen=True):
    """What one command may reach. The rest of the machine is read-only or private."""

    root: str
    """The sandbox's folder. What is not named below is hidden there."""
    tmp: str
    writable: tuple[str, ...]
    readable: tuple[str, ...] = ()
    """Paths that stay readable even inside a withheld or private folder."""
    withheld: tuple[str, ...] = ()
    network: ClosedNetwork | None = None
    """`None` leaves the network open."""
    stand_ins: Mapping[str, str] = {}
    """By a program's path, the file to put in its place where the back end can."""


class SandboxBackend(Protocol):
    """Runs the commands of one sandbox, and holds the processes that they leave running."""

    name: str
    """The value of `--sandbox`. It is stored in the evidence."""
    summary: str
    """One line for `aes doctor` and the docs."""
    confines: bool
    """Whether it enforces the paths of an `Access`."""
    closes_network: bool
    """Whether it enforces a `ClosedNetwork`."""
    automatic: bool
    """Whether `--sandbox auto` may choose it."""

    def __init__(self, root: Path) -> None: ...

    @staticmethod
    def unavailable() -> str | None:
        """Return why it does not work on this machine and how to mend that, or `None`."""

    def run(self, command: Command, access: Access) -> Finished:
        """Run the command, then end all that it started unless that may `linger`."""

    def has_leftovers(self) -> bool:
        """Say whether a process that an earlier command left is still running."""

    def detach(self) -> None:
        """Let the leftovers outlive this process, for a later one to `attach`."""

    def attach(self) -> bool:
        """Take over detached leftovers. Return false when none were detached, or they are lost."""

    def close(self) -> None:
        """End the leftovers."""

"""What a sandbox back end must provide, and what it is told about each command."""

from collections.abc import Callable, Mapping
from typing import Protocol

from eval_sandbox.model.record import Record
from eval_sandbox.sandbox.process import KEPT_OUTPUT, Finished


class Command(Record, frozen=True):
    """One program to run. `process.run` describes the fields that it shares."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    stdin: bytes = b""
    timeout: float = 60
    keep: int = KEPT_OUTPUT
    on_line: Callable[[bytes], bool | None] | None = None
    on_tick: Callable[[], None] | None = None


class Access(Record, frozen=True):
    """What one command may reach. The rest of the machine is read-only or private."""

    root: str
    """The sandbox's folder. What is not named below is hidden there."""
    tmp: str
    writable: tuple[str, ...]
    readable: tuple[str, ...] = ()
    """Paths that stay readable even inside a withheld or private folder."""
    withheld: tuple[str, ...] = ()
    network: bool = True
    offline_prefix: tuple[str, ...] = ()


class SandboxBackend(Protocol):
    """Runs the commands of one sandbox."""

    name: str
    """The value of `--sandbox`. It is stored in the evidence."""
    summary: str
    """One line for `aes doctor` and the docs."""
    confines: bool
    """Whether it enforces the paths of an `Access`."""
    automatic: bool
    """Whether `--sandbox auto` may choose it."""

    @staticmethod
    def unavailable() -> str | None:
        """Return why it does not work on this machine and how to mend that, or `None`."""

    def run(self, command: Command, access: Access) -> Finished:
        """Run the command, then end all that it started."""

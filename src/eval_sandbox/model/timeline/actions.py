"""An action: a tool call, or one command of a shell call."""

from dataclasses import dataclass, field

from eval_sandbox.model.events import Position, Printing
from eval_sandbox.model.moves import Moment, ToolCall
from eval_sandbox.model.shell.command import Command, Writing
from eval_sandbox.model.timeline.known_files import located


@dataclass
class Action:
    at: Position
    moment: Moment
    call: ToolCall
    command: Command | None = None
    folders: tuple[str, ...] = (".",)
    """Where its call may have begun, likeliest first."""
    ran: bool | None = True
    writings: list[Writing] = field(default_factory=list)
    """The workspace's paths and globs that it says it writes."""
    printing: Printing = field(default_factory=Printing)
    removes: bool = False
    may_write_anything: bool = False
    """It may change files that it does not name."""
    only_checks: bool = False
    """It runs tests or git, which seldom changes a file that it does not name."""
    did: list[tuple[str, str]] = field(default_factory=list)
    """The portable tools whose work it was found to have done, each with a path."""

    @property
    def tools(self) -> set[str]:
        return {self.call.tool, *self.call.portable} if not self.call.server else set()

    @property
    def text(self) -> str:
        command = self.command
        return f"{' '.join(command.words)} {command.code or ''}" if command else str(self.call.args)

    def paths(self, path: str) -> list[str]:
        """Return where a path that it names may lie."""
        return list(dict.fromkeys(located(path, folder) for folder in self.folders))

"""What the engine asks of every player."""

from abc import ABC, abstractmethod
from pathlib import Path

from eval_sandbox.model.moves import Move, PlayerInfo, Reply
from eval_sandbox.sandbox.sandbox import Sandbox


class Player(ABC):
    """One instance serves all trials of a run, from several threads, and keeps no trial's state.

    What must last from turn to turn goes in `Reply.session` or under `sandbox.home`.
    """

    @abstractmethod
    def describe(self) -> PlayerInfo:
        """Find the player without spending anything. Raises `InputError` when it cannot play."""

    @abstractmethod
    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        """Make one move. Trouble is a `Reply.ending`; only `Interrupted` is raised.

        A Doer's sandbox holds the workspace. Any other role gets an empty one, and no tools.
        """

    def skill_folders(self, sandbox: Sandbox) -> tuple[Path, ...]:
        """Return the folders in which a Doer finds skills. Each is installed as `FOLDER/NAME`."""
        return (sandbox.workspace / ".agents/skills", sandbox.workspace / ".claude/skills")

    def placeholders(self) -> tuple[str, ...]:
        """Return workspace paths that the host itself creates. If empty, they are no change."""
        return ()

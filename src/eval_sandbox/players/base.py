"""What the engine asks of every player."""

from abc import ABC, abstractmethod

from eval_sandbox.model.hosts import CLAUDE, HOSTS, INSTRUCTION_FILES
from eval_sandbox.model.moves import Move, PlayerInfo, Reply
from eval_sandbox.model.package import Package
from eval_sandbox.model.record import Record
from eval_sandbox.sandbox.sandbox import Sandbox


class Places(Record, frozen=True):
    """Where a player finds skills and instructions. Paths start at the sandbox's root."""

    skills: tuple[str, ...]
    """Each skill is copied into every one of these folders."""
    instructions: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    """More folders in which its users install skills. A skill that names one is linked there."""
    packaged: tuple[str, ...] = ()
    """Takes the place of `skills` for a skill that has files around it."""
    chooses_skills: bool = True
    """False when it is given the text of every installed skill."""


_USUAL_PLACES = Places(
    skills=("workspace/.agents/skills", CLAUDE.skill_folders[0]),
    instructions=tuple(f"workspace/{name}" for name in INSTRUCTION_FILES),
    aliases=tuple(dict.fromkeys(f for host in HOSTS.values() for f in host.skill_folders)),
)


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

    def places(self) -> Places:
        """Say where a Doer's skills and instructions go. An unknown program gets the usual ones."""
        return _USUAL_PLACES

    def plugin_folder(self, package: Package) -> str | None:
        """Say where a plugin goes, from the sandbox's root, if this player loads it by itself."""
        return None

    def plugin_skill_names(self, plugin: str, skill: str, folder: str) -> tuple[str, ...]:
        """List the names by which the player knows a skill of a plugin that it has loaded."""
        return ()

    def placeholders(self) -> tuple[str, ...]:
        """Return workspace paths that the host itself creates. If empty, they are no change."""
        return ()

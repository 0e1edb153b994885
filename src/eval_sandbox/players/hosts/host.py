"""The base class of the hosts' launchers, and the helpers that they share."""

import contextlib
import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar

from eval_sandbox.formats.skills import frontmatter_of
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HostInfo
from eval_sandbox.model.moves import InstalledPlugin, Move
from eval_sandbox.model.package import MCP_GRANT, Package
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import one_line
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.login import Login
from eval_sandbox.players.hosts.shown.wire import Wire
from eval_sandbox.players.hosts.streams.loose import Table
from eval_sandbox.players.hosts.streams.parser import StreamParser
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import Sandbox

ROLE_PROMPT = "You play one role in a test of an AI agent. Reply exactly as the brief asks."
"""Replaces a host's coding instructions for every role but the Doer."""
STUB_KEY = "stub"


@dataclass
class Launch:
    """The command line, environment and login for one move. A launcher fills it in."""

    move: Move
    sandbox: Sandbox
    prompt: str
    args: Arguments
    users_args: bool = False
    """The user wrote `args`, so the choice of tools is theirs."""
    program: str = ""
    """The path of the host's executable."""
    env: dict[str, str] = field(default_factory=dict)
    readable: list[str] = field(default_factory=list)
    login: Login | None = None
    model_urls: list[str] = field(default_factory=list)
    """Where the user's settings files send the host for its model."""
    own_sandbox: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def doer(self) -> bool:
        return self.move.role == "doer"

    @property
    def resumed(self) -> str | None:
        return self.move.session.get("id")

    @property
    def grants(self) -> list[str]:
        """The tools that the scenario grants, with `web` replaced by the two web tools."""
        web = ("WebSearch", "WebFetch")
        tools = (tool for tool in self.move.tools if tool.lower() != MCP_GRANT)
        return [name for tool in tools for name in (web if tool.lower() == "web" else (tool,))]

    @property
    def plugin(self) -> InstalledPlugin | None:
        """The plugin that the host is to load."""
        return self.move.plugin if self.move.plugin and self.move.plugin.is_loaded else None

    def copy_images(self) -> list[Path]:
        """Put the move's images in the empty workspace, under names that need no quoting."""
        copies = []
        for number, image in enumerate(self.move.images, 1):
            copies.append(self.sandbox.workspace / f"image-{number}{Path(image).suffix}")
            with contextlib.suppress(shutil.SameFileError):
                shutil.copyfile(image, copies[-1])
        return copies

    def choose_sandbox(self, title: str, obstacle: str | None = None) -> None:
        """Turn the host's own sandbox on, unless ours confines the move or it cannot work."""
        if self.doer and not self.sandbox.confined:
            obstacle = obstacle or _sandbox_obstacle()
            self.own_sandbox = not obstacle
            state = f"off: {obstacle}" if obstacle else "on: commands write only inside the trial"
            self.notes.append(f"{title}'s own sandbox was {state}.")


class WarmUp(Record, frozen=True):
    """A start of a host that fills its caches, and needs no login, model or network."""

    args: tuple[str, ...]
    keep: tuple[str, ...]
    """Globs, from the sandbox's root, of the files that spare later starts some work."""


class Host(ABC):
    """One host CLI. It reads the user's settings once, and serves many moves at a time."""

    info: ClassVar[HostInfo]
    how_to_log_in: ClassVar[str]
    parser: ClassVar[type[StreamParser]]
    wire: ClassVar[Wire]
    invocation: ClassVar[str]
    """How a prompt names a skill, with `{}` for its name."""
    placeholders: ClassVar[tuple[str, ...]] = ()
    """Empty files and folders that it leaves in the workspace."""
    warm_up: ClassVar[WarmUp | None] = None
    reports_cost: bool = False
    promptfoo_passes_prompt: ClassVar[bool] = False
    """Promptfoo's adapter for it gives the prompt as an argument, and not on stdin."""
    promptfoo_skill_rule: ClassVar[Table] = {}
    """The default of `skillEvidence.nativeArgs`: when a flag counts as a skill's load."""
    endpoint: str | None = None
    """The address of the stub model that stands in for the user's model, if one does."""

    @cached_property
    @abstractmethod
    def folder(self) -> Path:
        """The user's own folder of settings for this host."""

    def plugin_folder(self, package: Package) -> str | None:
        """Say where a plugin goes, from the sandbox's root. `None` if this host cannot load it."""
        return None

    def plugin_skill_names(self, plugin: str, skill: str, folder: str) -> tuple[str, ...]:
        """List what this host calls a plugin's skill, where that is not the skill's own name."""
        return ()

    def is_user_only(self, folder: Path) -> bool:
        """Tell whether the skill in this folder asks this host to keep it from the model."""
        hides = self.info.skill_handling.get("disable-model-invocation") == "hide"
        return hides and frontmatter_of(folder).get("disable-model-invocation") in (True, "true")

    @abstractmethod
    def login_sign(self) -> str | None:
        """Describe the key or login that was found, as in `a stored login`. It is not tried."""

    def users_skill_folders(self) -> list[Path]:
        """Return the folders that hold the user's own skills, and the user's plugins."""
        return [self.folder / "skills", Path.home() / ".agents/skills"]

    def users_settings(self) -> Mapping[str, object]:
        """Return the user's variables and settings that the host is given in a trial."""
        return {}

    def overriding_key(self) -> str | None:
        """Name the variable whose key the host uses although the user has a stored login."""
        return None

    @abstractmethod
    def use_endpoint(self, url: str) -> None:
        """Ask the stub model at `url`, with none of the user's keys or logins.

        Call it before the first move. The user's choice of model stays, since what a host sends
        depends on it.
        """

    @abstractmethod
    def users_model(self) -> str | None:
        """Return the model that the user's settings choose, if they choose one."""

    @abstractmethod
    def set_up(self, launch: Launch) -> None:
        """Write the private home's settings, and pass on the user's keys and login."""

    @abstractmethod
    def complete_arguments(self, launch: Launch) -> None:
        """Add the arguments for a headless run that prints events. It is called after `set_up`."""

    def repair_arguments(self, args: Arguments) -> list[str]:
        """Replace the user's arguments that cannot work, and return a notice for each."""
        return []


def variables(source: Mapping[str, object], names: str) -> dict[str, str]:
    """Select the variables that are not empty, and whose whole name matches a pattern."""
    wanted = re.compile(names).fullmatch
    return {name: str(value) for name, value in source.items() if wanted(name) and value != ""}


def first_set(env: Mapping[str, str], names: Sequence[str]) -> str | None:
    """Describe the first of these variables that is set."""
    return next((f"the variable {name}" for name in names if env.get(name)), None)


def output_of_helper(command: str) -> str:
    """Run a command that the user's settings name to print a key. It needs their real home."""
    finished = process.run(["/bin/sh", "-c", command], timeout=60)
    if finished.exit_code != 0:
        reason = one_line(finished.error_text, 200)
        raise InputError(f"The command that should print the API key failed. {reason}")
    return finished.text.strip()


@cache
def _sandbox_obstacle() -> str | None:
    """Say why this machine cannot start a host's own sandbox, if it cannot.

    A host whose sandbox fails may lose every edit and still report success.
    """
    if sys.platform == "darwin":
        probe = ["/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)"]
    else:
        probe = ["bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/"]
        probe += ["--dev", "/dev", "--proc", "/proc"]
    works = process.run([*probe, "/bin/sh", "-c", ":"], timeout=20).exit_code == 0
    return None if works else f"`{os.path.basename(probe[0])}` does not work here"

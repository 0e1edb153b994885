"""Players that are host CLIs, or programs that print a host's events."""

import importlib
from pathlib import Path

from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.players.base import Player
from eval_sandbox.players.hosts import program
from eval_sandbox.players.hosts.host import Host
from eval_sandbox.players.hosts.player import CliPlayer


class HostStatus(Record, frozen=True):
    host: str
    path: str | None
    version: str | None
    login: str | None
    """The sign of a login that was found, such as `a stored login`. It was not tried."""
    how_to_install: str
    how_to_log_in: str


def host_player(name: str, host: str, model: str | None) -> CliPlayer:
    spec = PlayerSpec((host, "--model", model) if model else (host,), host)
    return CliPlayer(name, load_host(host), spec, users_args=False)


def streamed_player(name: str, spec: PlayerSpec, directory: Path) -> Player:
    first, *args = spec.command
    command = (str(directory / first) if "/" in first else first, *args)
    host = load_host(spec.stream or Path(first).name)
    return CliPlayer(name, host, replace(spec, command=command), users_args=True)


def inspect_host(host: str) -> HostStatus:
    """Find a host's program, version and login. Raises `InputError` for unreadable settings."""
    found, path = load_host(host), program.find(host)
    version = program.version_of(found, path) if path else None
    install = f"npm install -g {found.info.package}"
    return HostStatus(host, path, version, found.login_sign(), install, found.how_to_log_in)


def load_host(name: str) -> Host:
    """Import a registered host's launcher: the class `Name` in `players/hosts/name/launcher.py`."""
    if name not in HOSTS:
        mend = did_you_mean(name, HOSTS) or f"Name one of {', '.join(HOSTS)}."
        raise InputError(f"`{name}` is not a host whose events `aes` can read.", mend=mend)
    module = importlib.import_module(f"{__name__}.{name}.launcher")
    host: Host = getattr(module, name.capitalize())()
    return host

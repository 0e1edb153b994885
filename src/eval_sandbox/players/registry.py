"""Makes a player from its name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.model.text import in_words
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import HOST, NOOP, REFERENCE, HostAI, Noop, Reference
from eval_sandbox.players.command import CommandPlayer, anchor, command_line, scripts_of

_BUILTIN: dict[str, type[Player]] = {REFERENCE: Reference, NOOP: Noop, HOST: HostAI}
_KINDS = (*HOSTS, "cmd", "openai", "anthropic")
CHOICES = (
    f"{in_words(HOSTS, 'or')} (each with an optional :MODEL), openai:MODEL, anthropic:MODEL, "
    "cmd:COMMAND, host, reference, noop, or a name from aes.yaml"
)


def make_player(
    name: str, specs: Mapping[str, PlayerSpec], directory: Path, fixtures: Sequence[str] = ()
) -> Player:
    """Make the named player. Its program is sought from `directory`, and then in `fixtures`."""
    refuse_unknown(name, specs)
    kind, _, rest = name.partition(":")
    if spec := specs.get(name):
        if spec.stream:
            from eval_sandbox.players.hosts import streamed_player

            return streamed_player(name, spec, directory)
        return CommandPlayer(name, anchor(spec.command, directory), directory, spec.env, fixtures)
    if name in _BUILTIN:
        return _BUILTIN[name]()
    if kind == "cmd":
        return CommandPlayer(name, command_line(rest, directory), directory, (), fixtures)
    if kind in HOSTS:
        from eval_sandbox.players.hosts import host_player

        return host_player(name, kind, rest or None)
    from eval_sandbox.players.chat.player import chat_player

    return chat_player(name, "openai" if kind == "openai" else "anthropic", rest)


def refuse_unknown(name: str, specs: Mapping[str, PlayerSpec]) -> None:
    kind, _, rest = name.partition(":")
    if name in specs or name in _BUILTIN or kind in _KINDS:
        return
    if kind == "promptfoo":
        message = f"the config's provider `{rest}` is not one that aes can run"
        raise InputError(message, mend="Name a player with --agent.")
    hint = did_you_mean(kind.lower(), [*_KINDS, *_BUILTIN, *specs])
    raise InputError(f"there is no player `{name}`", mend=hint or f"Use {CHOICES}.")


def command_of(name: str, specs: Mapping[str, PlayerSpec], directory: Path) -> list[str]:
    """Return a player's command line, which is empty unless it is a program of the user's."""
    if spec := specs.get(name):
        return anchor(spec.command, directory)
    kind, _, line = name.partition(":")
    return command_line(line, directory) if kind == "cmd" else []


def scripts_behind(name: str, specs: Mapping[str, PlayerSpec], directory: Path) -> list[str]:
    """List the user's own programs that a player runs."""
    command = command_of(name, specs, directory)
    return scripts_of(command) if command else []

"""The players that cost nothing: `reference`, `noop`, and `host`, whose moves wait on disk."""

import os
from collections.abc import Sequence

from eval_sandbox.model.moves import Abilities, Move, PlayerInfo, Reply
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import decode
from eval_sandbox.players.base import Player
from eval_sandbox.players.command import reply_from, turn_variables
from eval_sandbox.sandbox.sandbox import Sandbox

REFERENCE, NOOP, HOST = "reference", "noop", "host"

_BUILTIN = Abilities(tools=True, skills=True, mcp=True, builtin=True)


class Reference(Player):
    """Runs the scenario's `solution` on each turn, with the message on stdin."""

    def describe(self) -> PlayerInfo:
        return PlayerInfo(REFERENCE, _BUILTIN)

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        # A solution often copies in a file that lies beside it.
        beside = [os.path.dirname(word) for word in move.solution if os.path.isabs(word)]
        finished = sandbox.run(
            _startable(move.solution),
            env=turn_variables(move),
            stdin=move.text.encode(errors="replace"),
            timeout=move.timeout,
            linger=True,
            readable=[folder for folder in beside if os.path.isdir(folder)],
        )
        return replace(reply_from(finished, move, sandbox), calls=(), skills_loaded=())


class Noop(Player):
    def describe(self) -> PlayerInfo:
        return PlayerInfo(NOOP, _BUILTIN)

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        return Reply(calls=(), skills_loaded=())


class HostAI(Player):
    """The AI, or person, that runs `aes`. The engine suspends the trial instead of asking it."""

    def describe(self) -> PlayerInfo:
        return PlayerInfo(HOST, Abilities(images=True, isolated=False))

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        raise AssertionError("the host's moves are answered through `aes resume`")


def _startable(argv: Sequence[str]) -> Sequence[str]:
    """Put the interpreter before a script that lacks the execute bit, which editors do not set."""
    if not os.path.isabs(argv[0]) or not os.path.isfile(argv[0]) or os.access(argv[0], os.X_OK):
        return argv
    with open(argv[0], "rb") as script:
        first = decode(script.readline(200))
    usual = "python3" if argv[0].endswith(".py") else "sh"
    return [*(first[2:].split() if first.startswith("#!") else [usual]), *argv]

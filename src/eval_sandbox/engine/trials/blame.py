"""Tells whether a change to the user's own files can be put down to this trial's Doer.

Without a confining sandbox the user, or the Doer of another trial, may have made it.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.model.evidence import Turn
from eval_sandbox.model.record import dumps
from eval_sandbox.model.run import Run
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.players.command import scripts_of
from eval_sandbox.players.registry import command_of


def doer_named_them(
    changed: Sequence[str], scenario: Scenario, turns: Sequence[Turn], run: Run, agent: str
) -> bool:
    """Tell whether the Doer's calls, or its own program, name a changed file or its fixture."""
    text = "\n".join(_what_it_ran(scenario, turns, run, agent))
    roots = {scenario.fixture, os.path.realpath(scenario.fixture)} if scenario.fixture else set()
    in_fixture = [path for path in changed if any(path.startswith(f"{root}/") for root in roots)]
    # A script may reach a file from its own folder, by the end of its path.
    ends = ("/" + os.path.relpath(path, run.directory) for path in in_fixture)
    names = (*changed, *ends, *(roots if in_fixture else ()))
    return any(re.search(re.escape(name) + r"(?![\w.-])", text) for name in names)


def _what_it_ran(scenario: Scenario, turns: Sequence[Turn], run: Run, agent: str) -> Iterator[str]:
    for turn in turns:
        yield from (dumps(call.args) for call in turn.reply.calls or turn.reply.some_calls)
    command = command_of(agent, run.player_specs, Path(run.directory))
    if command:
        # Its calls are unknown, so the messages that it got are searched instead.
        yield from (*command, *scenario.env.values(), *(turn.message for turn in turns))
        yield from (os.fsdecode(Path(script).read_bytes()) for script in scripts_of(command))

"""The facts about a run that every trial reads and none changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from eval_sandbox.engine.context.plan import Plan
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.model.run import Run
from eval_sandbox.players.base import Player
from eval_sandbox.store.runs import RunStore


@dataclass(frozen=True)
class RunContext:
    run: Run
    store: RunStore
    players: Mapping[str, Player]
    reporter: ProgressReporter

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.run)

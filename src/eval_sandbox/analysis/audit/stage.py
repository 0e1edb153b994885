"""Plays the audit's Doers through the engine, in runs that are thrown away."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.sandboxes import remove_leftovers
from eval_sandbox.engine.runs.run import start
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, RunResult
from eval_sandbox.model.scenario import Check, Scenario, Step, Suite
from eval_sandbox.players.base import Player

_ABOUT_TURNS = ("turn", "before_turn", "after_turn")


@dataclass(frozen=True)
class Stage:
    suite: Suite
    """Every scenario that was found, so that the answers of none reach a workspace."""
    options: Options
    config: Config
    out: Path
    reporter: ProgressReporter

    def play(self, scenario: Scenario, doers: Sequence[Player]) -> RunResult:
        """Play one trial for each Doer, in order. Raises `SetupError` if that breaks off."""
        players = {f"audit {number}": doer for number, doer in enumerate(doers)}
        run_result = start(
            Suite((scenario,), self.suite.players),
            replace(self.options, agents=tuple(players)),
            self.config,
            self.out,
            self.reporter,
            players=players,
            unselected=self.suite.scenarios,
        )
        if run_result.stop is None:
            return run_result
        # The engine keeps unfinished sandboxes for a resume, which will never come.
        remove_leftovers(run_result.run)
        if run_result.stop.kind == "interrupted":
            raise KeyboardInterrupt
        raise SetupError(run_result.stop.message)


def scripted(scenario: Scenario) -> tuple[Scenario, list[Check]]:
    """Give each step one fixed message, so that nobody has to improvise.

    Also returns the checks that had to go, because they count the turns of a real conversation.
    """
    if not any(step.improvised_turns for step in scenario.steps):
        return scenario, []
    dropped = [
        check
        for step in scenario.graded_steps
        for check in step.checks
        if check.name == "turn.count" or any(check.args.get(key, -1) != -1 for key in _ABOUT_TURNS)
    ]

    def kept(checks: Sequence[Check]) -> tuple[Check, ...]:
        return tuple(check for check in checks if check not in dropped)

    def fixed(step: Step) -> Step:
        prompt = step.prompt or step.goal or ""
        return replace(step, prompt=prompt, max_turns=1, until=None, checks=kept(step.checks))

    steps = tuple(map(fixed, scenario.steps))
    return replace(scenario, steps=steps, checks=kept(scenario.checks)), dropped


def without_criteria(scenario: Scenario) -> Scenario:
    steps = tuple(replace(step, criteria=()) for step in scenario.steps)
    return replace(scenario, steps=steps, criteria=())


def without_checks(scenario: Scenario) -> Scenario:
    steps = tuple(replace(step, checks=()) for step in scenario.steps)
    return replace(scenario, steps=steps, checks=(), budget=None)

"""The part of a trial's evidence that one step's checks and criteria see."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from eval_sandbox.model.events import Timeline
from eval_sandbox.model.evidence import Observation, StepEvidence, Turn, observation_key
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Scenario
from eval_sandbox.model.timeline import timeline_of


class View(Record, frozen=True, dict=True):
    scenario: Scenario
    step: StepEvidence
    all_turns: Sequence[Turn]
    builtin: bool = False
    """The Doer uses no tools, skills or tokens."""
    withheld_skill: str | None = None
    all_steps: Sequence[StepEvidence] = ()

    @property
    def numbered_turns(self) -> list[tuple[int, Turn]]:
        """This step's turns, each with its number in the trial, from 1."""
        return [
            (number, turn)
            for number, turn in enumerate(self.all_turns, 1)
            if self.step.id in (turn.step, WHOLE_TRIAL)
        ]

    @property
    def turns(self) -> list[Turn]:
        return [turn for _, turn in self.numbered_turns]

    @cached_property
    def timeline(self) -> Timeline:
        """The events of this step's turns."""
        whole = timeline_of(self.all_turns, (*self.all_steps, self.step))
        return whole.in_turns({number for number, _ in self.numbered_turns})

    def selected(self, args: Mapping[str, Any]) -> Timeline:
        """Return the events of the turns that `turn`, `before_turn` and `after_turn` select.

        Those count from 1 within the step, and -1 is its last turn.
        """
        numbers = [number for number, _ in self.numbered_turns]
        wanted = len(numbers) if args.get("turn") == -1 else args.get("turn")
        chosen = {
            number
            for nth, number in enumerate(numbers, 1)
            if wanted in (None, nth)
            and args.get("after_turn", 0) < nth < args.get("before_turn", nth + 1)
        }
        return self.timeline if len(chosen) == len(numbers) else self.timeline.in_turns(chosen)

    def observation(self, check: Check) -> Observation:
        key = observation_key(check)
        missing = Observation(key, trouble="it was not looked at")
        return next((seen for seen in self.step.observations if seen.key == key), missing)

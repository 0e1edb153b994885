"""The part of a trial's evidence that one step's checks and criteria see."""

from collections.abc import Sequence

from eval_sandbox.model.evidence import Observation, StepEvidence, Turn, observation_key
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Scenario


class View(Record, frozen=True):
    scenario: Scenario
    step: StepEvidence
    all_turns: Sequence[Turn]
    builtin: bool = False
    """The Doer uses no tools, skills or tokens."""
    withheld_skill: str | None = None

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

    def observation(self, check: Check) -> Observation:
        key = observation_key(check)
        missing = Observation(key, trouble="it was not looked at")
        return next((seen for seen in self.step.observations if seen.key == key), missing)


class Decision(Record, frozen=True):
    """Whether a check's condition is true; `None` when the evidence cannot tell."""

    true: bool | None
    reason: str
    skipped: bool = False

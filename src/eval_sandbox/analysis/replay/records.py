"""A recording of a passing trial, and the result of replaying it."""

from typing import Literal

from eval_sandbox.model.errors import Exit
from eval_sandbox.model.moves import Usage
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.players.hosts.shown.transcript import Act


class Reused(Record, frozen=True, omit_defaults=True):
    """A value that differs in each trial, such as an id, which the model read and later typed."""

    value: str
    after: str
    """The text that stood before it."""
    skip: int = 0
    """How many later values stood after the same text."""


class RecordedAnswer(Record, frozen=True, omit_defaults=True, kw_only=True):
    agent: str | None = None
    """Names a sub-agent by its task. `None` for the main agent."""
    shown: tuple[str, ...] = ()
    """Each text that was new to the model, as its digest and its first words."""
    reuses: tuple[Reused, ...] = ()
    acts: tuple[Act, ...]


class RecordedTurn(Record, frozen=True, omit_defaults=True, kw_only=True):
    step: str
    message: str
    improvised: bool = False
    loaded: tuple[str, ...] = ()
    stopped: bool = False
    """We stopped the host at a skill's load, so what it did after that is a matter of timing."""
    usage: Usage | None = None
    answers: tuple[RecordedAnswer, ...]


class RecordedScore(Record, frozen=True):
    step: str
    criterion: str
    score: float
    evidence: str
    """A digest of the criterion and of all that the Judge could quote for it."""


class Recording(Record, frozen=True, omit_defaults=True, kw_only=True):
    """Paths in it are placeholders, such as `<aes:trial>`."""

    skill: str | None
    scenario: str
    agent: str
    version: str | None
    model: str | None
    day: str
    """When the trial was played, in ISO 8601."""
    listed: tuple[str, ...] = ()
    """The installed skills that were in the model's list."""
    given: dict[str, str]
    """Digests of what the model was given outside the conversation, by a name for a person."""
    turns: tuple[RecordedTurn, ...]
    scores: tuple[RecordedScore, ...] = ()
    judge_saw_images: bool = False


class Replayable(Record, frozen=True):
    """A recording, with its scenario as that stands today."""

    scenario: Scenario
    recording: Recording


Status = Literal["same", "broken", "stale"]


class Replayed(Record, frozen=True):
    skill: str | None
    scenario: str
    agent: str
    replay: Status
    reason: str
    source: str
    """The scenario's file."""

    @classmethod
    def of(cls, scenario: Scenario, agent: str, status: Status, reason: str) -> "Replayed":
        return cls(scenario.skill_name, scenario.id, agent, status, reason, scenario.source)


class Unrecorded(Record, frozen=True):
    skill: str | None
    scenario: str
    source: str


class Replays(Record, frozen=True):
    """What `aes replay --json` prints."""

    trials: tuple[Replayed, ...]
    unrecorded: tuple[Unrecorded, ...] = ()
    """The scenarios of which there was nothing to replay."""
    saved: tuple[str, ...] = ()

    @property
    def exit(self) -> Exit:
        found = {trial.replay for trial in self.trials}
        if "broken" in found:
            return Exit.FAILED
        return Exit.NOT_JUDGED if "stale" in found else Exit.PASSED

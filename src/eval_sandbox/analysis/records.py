"""The figures of a run. Rates go from 0 to 1, and intervals are at 95%."""

from typing import Literal

from eval_sandbox.model.record import Record
from eval_sandbox.stats.rates import Interval

LiftVerdict = Literal["helps", "hurts", "cannot-tell"]


class Rate(Record, frozen=True):
    count: int
    """Trials that passed; for a trigger figure, those in which the skill loaded."""
    of: int
    """Trials that were graded. Errors are never among them."""
    value: float | None
    """Over several scenarios, the mean of their rates. `None` when `of` is 0."""
    interval: Interval | None
    """Wilson's score interval."""


class PassRate(Record, frozen=True):
    """How one agent did in one arm, on one scenario or on all of a skill's."""

    skill: str | None
    agent: str
    arm: str
    holdout: bool
    case: int | None
    """An index into `Run.cases`; `None` in a total."""
    scenario: str | None
    rate: Rate
    errors: int
    score: float | None
    """The mean score."""
    pass_k: tuple[float, ...]
    """pass^1, pass^2 and so on, as far as every scenario has trials, up to ten."""


class Side(Record, frozen=True):
    """One arm of a lift. Means are over the scenarios that both arms have graded trials of."""

    rate: Rate
    score: float | None
    errors: int
    tokens: float | None
    """The Doer's, per trial; `None` unless every such trial reported them."""
    seconds: float | None


class ItemLift(Record, frozen=True):
    """One check or criterion in both arms. A criterion passes at 0.5."""

    case: int
    scenario: str
    step: str
    kind: Literal["check", "criterion"]
    text: str
    with_rate: Rate
    other_rate: Rate
    with_score: float | None = None
    """A criterion's mean score."""
    other_score: float | None = None


class Answer(Record, frozen=True):
    verdict: LiftVerdict
    p: float | None
    reason: str
    """One or two sentences for a person."""


class Preference(Record, frozen=True):
    """How often the Judge, comparing two trials blind, preferred that of the `with` arm."""

    wins: int
    losses: int
    ties: int
    p: float
    """Of a two-sided sign test on wins and losses."""


class Lift(Record, frozen=True):
    """The `with` arm minus another. Its verdict is about these scenarios, not about new ones."""

    skill: str | None
    agent: str
    arm: str
    """The other arm."""
    holdout: bool
    delta: float | None
    """In pass rate; `None` when no scenario has a graded trial in both arms."""
    score_delta: float | None
    interval: Interval
    """Of `delta`; from -1 to 1 when nothing is known."""
    p: float
    """Of the test on scores; 1 when nothing is known."""
    verdict: LiftVerdict
    reason: str
    """One or two sentences for a person."""
    method: Literal["exact", "sampled", "bound", "sequential"]
    new_scenarios: Answer
    """Whether the same holds on other scenarios like these."""
    scenarios: int
    """How many were compared."""
    left_out: tuple[str, ...]
    """Scenarios without a graded trial in one of the arms."""
    with_side: Side
    other_side: Side
    tokens_delta: float | None
    """Per trial."""
    seconds_delta: float | None
    items: tuple[ItemLift, ...]
    preference: Preference | None = None
    """`None` without `--pairwise`."""
    triggers: bool = False
    """It compares trigger tests, which are counted apart from other scenarios."""


class Triggers(Record, frozen=True):
    """A skill's trigger tests for one agent and arm."""

    skill: str
    agent: str
    arm: str
    holdout: bool
    distractors: bool
    """Tests among `distractor_skills` are counted apart from those of the skill alone."""
    recall: Rate
    """It loaded where it should."""
    false_triggers: Rate
    """It loaded where it should not."""
    errors: int
    won_instead: dict[str, int]
    """The skills that loaded where it should have and did not, most frequent first."""


class TakenQueries(Record, frozen=True):
    """The trigger tests that were meant for one skill, in which another loaded in its place."""

    skill: str
    taken_by: str
    agent: str
    holdout: bool
    trials: int
    of: int
    """The graded trials of all trigger tests that were meant for `skill`."""
    scenarios: tuple[str, ...]
    """Ids, the most often taken first."""
    case: int
    """The first of them, as an index into `Run.cases`."""


class Summary(Record, frozen=True):
    """No figure mixes holdout scenarios with others: each record says which it is about."""

    lifts: tuple[Lift, ...]
    rates: tuple[PassRate, ...]
    """Per scenario, agent and arm, confirmations included."""
    totals: tuple[PassRate, ...]
    """Per skill, agent and arm. Confirmations follow failures, so they are left out."""
    triggers: tuple[Triggers, ...]
    taken_queries: tuple[TakenQueries, ...] = ()
    """In the `with` arm, the most often taken first."""

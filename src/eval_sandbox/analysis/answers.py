"""Turns the scores of two arms into a verdict and its reason."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from eval_sandbox.analysis.records import Answer
from eval_sandbox.analysis.tally import mean
from eval_sandbox.model.text import plural
from eval_sandbox.stats import design, sequential
from eval_sandbox.stats.design import ALPHA, Direction
from eval_sandbox.stats.permutation import (
    Method,
    Significance,
    Stratum,
    exact,
    permutation_test,
    sign_flip_test,
)


class Scores(NamedTuple):
    """One scenario's scores by trial number. `None` is an error or a trial yet to be played."""

    ours: dict[int, float | None]
    theirs: dict[int, float | None]


def strata(scenarios: Sequence[Scores], against: Direction | None = None) -> list[Stratum]:
    """Return the scores of the scenarios that have some in both arms.

    Unknown scores are left out, or get the values that count most `against` a direction.
    """

    def known(scores: dict[int, float | None], unknown: bool) -> list[Fraction]:
        return [
            Fraction(unknown) if score is None else exact(score)
            for score in scores.values()
            if score is not None or against
        ]

    both = [(known(a, against == "hurts"), known(b, against == "helps")) for a, b in scenarios]
    return [(ours, theirs) for ours, theirs in both if ours and theirs]


def differences(paired: Sequence[Stratum]) -> list[Fraction]:
    return [mean(ours) - mean(theirs) for ours, theirs in paired]


def on_these_scenarios(scenarios: Sequence[Scores], level: float = ALPHA) -> tuple[Answer, Method]:
    """Test whether the arms differ on these very scenarios, counting each trial."""
    paired = strata(scenarios)
    test = permutation_test(paired)
    direction = _direction(test.sign) if test.p <= level else None
    if direction is None:
        return _undecided(test.p, paired, until_decided=False), test.method
    holds = _survives_unknowns(scenarios, direction, permutation_test, level)
    return _decided(direction, test.p, scenarios, paired, holds), test.method


def sequentially(scenarios: Sequence[Scores]) -> tuple[Answer, Literal["sequential"]]:
    """Test as `on_these_scenarios` does, for a run that was free to stop on what it saw."""
    numbers = sorted({number for scores in scenarios for number in scores.ours})
    pairs = [(a[n], b[n]) for n in numbers for a, b in scenarios if n in a and n in b]
    p, direction = sequential.weigh(pairs)
    paired = strata(scenarios)
    if direction is None:
        return _undecided(p, paired, until_decided=True), "sequential"
    holds = sequential.decide(pairs) == direction
    return _decided(direction, p, scenarios, paired, holds), "sequential"


def on_new_scenarios(scenarios: Sequence[Scores], until_decided: bool) -> Answer:
    """Test whether the difference carries over to other scenarios, counting each one once."""

    def flip(paired: Sequence[Stratum]) -> Significance:
        return sign_flip_test(differences(paired))

    if until_decided:
        return Answer("cannot-tell", None, "A run that may stop early speaks of its own scenarios.")
    paired = strata(scenarios)
    test = flip(paired)
    gaps = differences(paired)
    up, down = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    count = f"Of {plural(len(gaps), 'scenario')}, {up} scored higher and {down} lower"
    direction = _direction(test.sign) if test.p <= ALPHA else None
    if up + down < design.SCENARIOS_TO_GENERALISE:
        needed = f"it takes {design.SCENARIOS_TO_GENERALISE} whose arms differ to generalise"
        return Answer("cannot-tell", test.p, f"{count}; {needed}.")
    if direction is None:
        return Answer(
            "cannot-tell", test.p, f"{count}, which chance could give ({_p_text(test.p)})."
        )
    if not _survives_unknowns(scenarios, direction, flip, ALPHA):
        return _depends_on_unknowns(test.p, scenarios)
    return Answer(direction, test.p, f"{count}: more than chance would give ({_p_text(test.p)}).")


def _direction(gap: Fraction | int) -> Direction | None:
    return "helps" if gap > 0 else "hurts" if gap < 0 else None


def _unknowns(scenarios: Sequence[Scores]) -> int:
    return sum(score is None for both in scenarios for arm in both for score in arm.values())


def _survives_unknowns(
    scenarios: Sequence[Scores],
    direction: Direction,
    test: Callable[[Sequence[Stratum]], Significance],
    level: float,
) -> bool:
    if not _unknowns(scenarios):
        return True
    adverse = test(strata(scenarios, against=direction))
    return adverse.p <= level and _direction(adverse.sign) == direction


def _depends_on_unknowns(p: float, scenarios: Sequence[Scores]) -> Answer:
    trials = plural(_unknowns(scenarios), "trial")
    return Answer(
        "cannot-tell", p, f"The answer turns on {trials} with an error or not yet played."
    )


def _decided(
    direction: Direction,
    p: float,
    scenarios: Sequence[Scores],
    paired: Sequence[Stratum],
    survives_unknowns: bool,
) -> Answer:
    if not survives_unknowns:
        return _depends_on_unknowns(p, scenarios)
    if _direction(mean(differences(paired))) != direction:
        return Answer("cannot-tell", p, "The test points one way, but the mean score does not.")
    way = "higher" if direction == "helps" else "lower"
    return Answer(
        direction, p, f"On these scenarios it scores {way}, beyond chance ({_p_text(p)})."
    )


def _undecided(p: float, paired: Sequence[Stratum], until_decided: bool) -> Answer:
    if not paired:
        return Answer("cannot-tell", p, "No scenario has a graded trial in both arms.")
    scores = {score for both in paired for arm in both for score in arm}
    trials = max(len(arm) for both in paired for arm in both)
    if not design.can_decide(len(paired), trials, until_decided):
        reason = (
            f"{plural(len(paired), 'scenario')} with {plural(trials, 'graded trial')} per arm can "
            f"never decide; it takes at least {design.trials_needed(len(paired), until_decided)}."
        )
    elif scores == {1}:
        reason = "Every trial got full marks in both arms. Try harder scenarios."
    elif scores == {0}:
        reason = "Every trial failed in both arms."
    else:
        reason = (
            f"Chance could give this result ({_p_text(p)}). That does not show the arms are equal."
        )
    return Answer("cannot-tell", p, reason)


def _p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"

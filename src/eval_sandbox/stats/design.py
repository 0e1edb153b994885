"""What a plan of trials can show at best, known before anything is spent."""

from itertools import count
from math import comb, sqrt
from typing import Literal

ALPHA = 0.05
"""The share of comparisons between equal arms that may be given a verdict."""

Direction = Literal["helps", "hurts"]

STRAIGHT_WINS = 8
"""The fewest pairs on which the sequential rule decides."""

SCENARIOS_TO_GENERALISE = 6
"""The fewest scenarios on which the sign-flip test decides."""


def can_decide(scenarios: int, trials: int, sequential: bool, comparisons: int = 1) -> bool:
    """Tell whether one arm's winning every trial would give a verdict. `trials` is per arm.

    `comparisons` is how many fixed tests are corrected together.
    """
    if sequential:
        return scenarios * trials >= STRAIGHT_WINS
    # The answer is yes long before twenty of either, so the numbers are kept small.
    scenarios, trials = min(scenarios, 20), min(trials, 20)
    arrangements: int = comb(2 * trials, trials) ** scenarios
    return 2 * comparisons / arrangements <= ALPHA


def level_of(use: int) -> float:
    """Return the largest p that counts at this use of a sealed set, from 1.

    The test is two-sided, so chance gives a gain at half the level. Those halves add up to
    `ALPHA` over any number of uses.
    """
    return ALPHA * 0.5 ** (min(use, 200) - 1)


def detectable_gain(scenarios: int, trials: int, level: float = ALPHA) -> float | None:
    """Estimate the least gain in pass rate that gets a verdict four times in five.

    This is the normal approximation at rates near a half, where chance is widest, with a
    correction for whole counts. It is `None` when not even a clean sweep would decide.
    """
    from statistics import NormalDist

    if not can_decide(scenarios, trials, sequential=False, comparisons=round(ALPHA / level)):
        return None
    count, z = scenarios * trials, NormalDist().inv_cdf
    return min(1.0, round((z(0.8) - z(level / 2)) * sqrt(0.5 / count) + 1 / count, 2))


def trials_needed(scenarios: int, sequential: bool, comparisons: int = 1) -> int:
    """Return the fewest trials per scenario and arm for which `can_decide` holds."""
    return next(n for n in count(1) if can_decide(max(scenarios, 1), n, sequential, comparisons))

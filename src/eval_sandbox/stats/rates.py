"""Pass rates and their 95% intervals."""

from collections.abc import Sequence
from math import comb, hypot, sqrt

Interval = tuple[float, float]

Z = 1.959963984540054
"""The normal quantile of a two-sided 95% interval."""


def wilson(rate: float, trials: float, z: float = Z) -> Interval:
    """Compute Wilson's score interval, which keeps its width at 0% and at 100%."""
    pull = z * z / trials
    centre = (rate + pull / 2) / (1 + pull)
    half = sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull)
    return (0.0 if rate == 0 else centre - half), (1.0 if rate == 1 else centre + half)


def newcombe(a: float, a_trials: float, b: float, b_trials: float, z: float = Z) -> Interval:
    """Compute the interval for rate `a` minus rate `b` from their Wilson intervals."""
    a_low, a_high = wilson(a, a_trials, z)
    b_low, b_high = wilson(b, b_trials, z)
    return a - b - hypot(a - a_low, b_high - b), a - b + hypot(a_high - a, b - b_low)


def effective_trials(counts: Sequence[int]) -> float:
    """Return how many trials a mean of rates is worth: their sum when the counts are equal."""
    return len(counts) ** 2 / sum(1 / count for count in counts)


def pass_power(passed: int, trials: int, k: int) -> float:
    """Estimate pass^k, the chance that `k` trials in a row all pass, without bias."""
    return comb(passed, k) / comb(trials, k)


def sign_test(wins: int, losses: int) -> float:
    """Return the chance of a split at least this uneven, either way, if both are as likely."""
    total = wins + losses
    return min(1.0, 2 * sum(comb(total, k) for k in range(min(wins, losses) + 1)) / (1 << total))

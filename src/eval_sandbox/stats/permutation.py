"""Permutation tests: how often shuffling the arms gives a difference as large as the one seen."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from math import comb, exp, lcm
from typing import Literal, NamedTuple

Stratum = tuple[Sequence[Fraction], Sequence[Fraction]]
"""One scenario's scores in the first arm and in the second."""

Method = Literal["exact", "sampled", "bound"]

STEPS = 2_000_000
"""The work that an exact answer may take. Past it, shuffles are sampled."""
SHUFFLES = 1999
_ENOUGH_EXTREMES = 100
_SMALL_POOL = 12
_NEGLIGIBLE = 1e-18


class Significance(NamedTuple):
    p: float
    """Twice the smaller tail."""
    sign: int
    """1 when the first arm scored higher than chance expects, -1 when lower, else 0."""
    method: Method


class _Pool(NamedTuple):
    """A stratum's scores as sorted whole numbers, and how many fall to the first arm."""

    values: tuple[int, ...]
    drawn: int


class _TooMuchWork(Exception):
    pass


class _Work:
    """Counts down the steps that an exact answer may take."""

    left = STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise _TooMuchWork


@lru_cache(maxsize=4096)
def exact(score: float) -> Fraction:
    """Recover the ratio that a stored score was rounded from."""
    return Fraction(score).limit_denominator(1_000_000)


def permutation_test(strata: Sequence[Stratum]) -> Significance:
    """Shuffle the arms within each stratum. The statistic is the first arm's total."""
    unit = lcm(*(score.denominator for first, second in strata for score in (*first, *second)))
    pools, observed = [], 0
    for first, second in strata:
        values = [score.numerator * (unit // score.denominator) for score in (*first, *second)]
        if first and second and len(set(values)) > 1:
            observed += sum(values[: len(first)])
            pools.append(_Pool(tuple(sorted(values)), len(first)))
    excess = observed - sum(Fraction(sum(p.values) * p.drawn, len(p.values)) for p in pools)
    sign = (excess > 0) - (excess < 0)
    try:
        return Significance(_exact_p(pools, observed), sign, "exact")
    except _TooMuchWork:
        bound = _hoeffding_p(pools, Fraction(excess))
        if bound < 2 / (SHUFFLES + 1):
            return Significance(bound, sign, "bound")
        return Significance(_sampled_p(pools, observed, sign), sign, "sampled")


def sign_flip_test(differences: Sequence[Fraction]) -> Significance:
    """Test by flipping the sign of each difference, which is to shuffle it with a zero."""
    return permutation_test([([difference], [Fraction(0)]) for difference in differences])


def _exact_p(pools: Sequence[_Pool], observed: int) -> float:
    work = _Work()
    chances, dropped = {0: 1.0}, 0.0
    for pool, repeats in Counter(pools).items():
        own = _totals(pool, work)
        for _ in range(repeats):
            work.spend(len(chances) * len(own))
            merged: defaultdict[int, float] = defaultdict(float)
            for extra, weight in own.items():
                for total, chance in chances.items():
                    merged[total + extra] += chance * weight
            chances = {total: chance for total, chance in merged.items() if chance > _NEGLIGIBLE}
            dropped += (len(merged) - len(chances)) * _NEGLIGIBLE
    below = sum(chance for total, chance in chances.items() if total <= observed)
    above = sum(chance for total, chance in chances.items() if total >= observed)
    # Rounded, so that a p of exactly 0.05 is not decided by the last bit.
    return min(1.0, float(f"{2 * (min(below, above) + dropped):.12g}"))


def _totals(pool: _Pool, work: _Work) -> dict[int, float]:
    """Compute the chance of each total of `drawn` values taken without replacement."""
    ways = {(0, 0): 1}
    left = len(pool.values)
    for value, copies in Counter(pool.values).items():
        left -= copies
        choices = [1]
        for taken in range(copies):
            choices.append(choices[-1] * (copies - taken) // (taken + 1))
        following: defaultdict[tuple[int, int], int] = defaultdict(int)
        for (drawn, total), count in ways.items():
            wanted = pool.drawn - drawn
            takes = range(max(0, wanted - left), min(copies, wanted) + 1)
            work.spend(len(takes) * (2 + copies // 200))  # many copies make long integers
            for taken in takes:
                following[drawn + taken, total + taken * value] += count * choices[taken]
        ways = following
    arrangements = comb(len(pool.values), pool.drawn)
    return {total: count / arrangements for (_, total), count in ways.items()}


def _hoeffding_p(pools: Sequence[_Pool], excess: Fraction) -> float:
    """Bound the p-value from above, which spares the sampling when the difference is plain."""
    spread = sum(
        min(drawn, len(values) - drawn) * (values[-1] - values[0]) ** 2 for values, drawn in pools
    )
    return 2 * exp(-2 * excess**2 / spread)


def _sampled_p(pools: Sequence[_Pool], observed: int, sign: int) -> float:
    """Estimate the p-value from seeded shuffles, and stop early once it is plainly large."""
    rng = random.Random(0)
    # To pick one of a small pool's totals is much quicker than to draw its values.
    small = [
        list(map(sum, combinations(*pool))) for pool in pools if len(pool.values) <= _SMALL_POOL
    ]
    large = [pool for pool in pools if len(pool.values) > _SMALL_POOL]
    extremes = 0
    for shuffles in range(1, SHUFFLES + 1):
        total = sum(map(rng.choice, small)) + sum(sum(rng.sample(*pool)) for pool in large)
        extremes += sign * (total - observed) >= 0
        if extremes == _ENOUGH_EXTREMES:
            return min(1.0, 2 * extremes / shuffles)
    return 2 * (extremes + 1) / (SHUFFLES + 1)

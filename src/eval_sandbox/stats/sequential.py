"""A test that stays valid however often it is looked at.

Between equal arms, a pair that disagrees is a fair coin. After w wins and l losses the evidence
against that is 2^(w+l) w! l! / (w+l+1)!, a martingale of mean 1, so the chance that it ever
reaches 1/ALPHA is at most ALPHA (Ville's inequality).
"""

from collections.abc import Iterable, Sequence
from math import exp, log, sqrt

from eval_sandbox.stats.design import ALPHA, Direction

Pair = tuple[float | None, float | None]
"""The scores with the skill and in the other arm; `None` for an error."""


def weigh(pairs: Iterable[Pair]) -> tuple[float, Direction | None]:
    """Return the p-value, and the direction that was first decided. Errors are left out."""
    wins = losses = 0
    evidence = strongest = 0.0  # logarithms
    direction: Direction | None = None
    for ours, theirs in pairs:
        if ours is None or theirs is None or ours == theirs:
            continue
        wins += ours > theirs
        losses += ours < theirs
        evidence += log(2 * (wins if ours > theirs else losses) / (wins + losses + 1))
        strongest = max(strongest, evidence)
        if direction is None and exp(-evidence) <= ALPHA:
            direction = "helps" if wins > losses else "hurts"
    return exp(-strongest), direction


def decide(pairs: Sequence[Pair]) -> Direction | None:
    """Return the answer, if the pairs have given one at any point. They come in plan order.

    Where pairs hold errors, the answer must stand when each error counts against it.
    """
    _, direction = weigh(pairs)
    if direction is None:
        return None
    worst = float(direction == "hurts")
    adverse = [(worst if a is None else a, 1 - worst if b is None else b) for a, b in pairs]
    return direction if weigh(adverse)[1] == direction else None


def widened_z(pairs: float) -> float:
    """Return what replaces 1.96 after a stop that the data chose: a normal mixture bound."""
    return sqrt((1 + 1 / pairs) * (log(pairs + 1) - 2 * log(ALPHA)))

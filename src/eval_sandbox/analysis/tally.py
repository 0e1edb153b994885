"""Groups, averages and counts trials for the other analyses."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import TypeVar

from eval_sandbox.analysis.records import Rate
from eval_sandbox.stats.rates import effective_trials, wilson

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def mean(values: Sequence[Fraction]) -> Fraction:
    return sum(values, Fraction(0)) / len(values)


def mean_of_means(groups: Iterable[Sequence[float]]) -> float | None:
    """Average so that each scenario weighs the same, however many of its trials were graded."""
    means = [sum(group) / len(group) for group in groups if group]
    return sum(means) / len(means) if means else None


def rate_of(*scenarios: Sequence[bool]) -> Rate:
    played = [passes for passes in scenarios if passes]
    if not played:
        return Rate(0, 0, None, None)
    counts = [len(passes) for passes in played]
    value = float(mean([Fraction(sum(passes), len(passes)) for passes in played]))
    return Rate(sum(map(sum, played)), sum(counts), value, wilson(value, effective_trials(counts)))

"""Divides the scenarios into those that the Proposer learns from and those that are sealed."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import combinations

from eval_sandbox.analysis.tally import grouped
from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.model.record import Record, digest_of, dumps
from eval_sandbox.model.scenario import Scenario

_ALIKE = 0.8
"""The share of their words that two prompts have in common when they are variants."""
_LARGEST_GROUP = 2 / 3


class Task(Record, frozen=True):
    """A scenario, with the digests that identify it whatever its file or its place in a list."""

    scenario: Scenario
    words: frozenset[str]
    asks: str
    """A digest of its prompts."""
    whole: str
    """A digest of its prompts, checks and inputs."""
    named: str | None
    """A digest of its id and checks, which outlasts a reworded prompt."""

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.asks, self.whole, self.named)))


class Split(Record, frozen=True):
    training: tuple[Task, ...]
    sealed: tuple[Task, ...]
    left_out: tuple[Task, ...] = ()
    """Variants of a holdout scenario that lie outside `holdout/`."""


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def prompts_of(scenario: Scenario) -> str:
    return "\n".join(step.prompt or step.goal or "" for step in scenario.steps)


def prompt_mark(scenario: Scenario) -> str:
    return _mark(words_of(prompts_of(scenario)))


def _mark(value: object) -> str:
    return digest_of(value)[:16]


def tasks_of(scenarios: Sequence[Scenario], fixture: Callable[[Scenario], str]) -> list[Task]:
    """Identify each scenario. `fixture` gives a digest, and is asked only where prompts repeat."""
    asked, tasks = Counter(map(prompt_mark, scenarios)), []
    for scenario in scenarios:
        asks, steps = prompt_mark(scenario), scenario.graded_steps
        grading = [
            [(check.name, check.args, check.negated) for step in steps for check in step.checks],
            [criterion.text for step in steps for criterion in step.criteria],
        ]
        inputs = [scenario.env, scenario.setup, scenario.mocks]
        whole = _mark([asks, grading, inputs, fixture(scenario) if asked[asks] > 1 else None])
        # A trigger test's id is its place in a list, and its check is that of half the others.
        named = _mark([scenario.id, grading]) if should_trigger(scenario) is None else None
        tasks.append(Task(scenario, frozenset(words_of(prompts_of(scenario))), asks, whole, named))
    return tasks


def split(tasks: Sequence[Task], trained_on: Collection[str], sealed: Collection[str]) -> Split:
    """Seal the holdout scenarios, or else half of all. Variants of one task stay together.

    `trained_on` and `sealed` are the fingerprints that earlier improvements had on each side. Where
    nearly all prompts come from one template, only closer likeness makes two scenarios variants.
    """
    has_holdout = any(task.scenario.holdout for task in tasks)
    for are_variants in (_nearly_same_prompt, _same_prompt, _same_scenario):
        groups = _groups(tasks, are_variants)
        found = _by_folder(groups) if has_holdout else _by_share(groups, trained_on, sealed)
        if found.training and found.sealed and not _one_group_dominates(groups):
            break
    order = {id(task): place for place, task in enumerate(tasks)}
    sides = (found.training, found.sealed, found.left_out)
    return Split(*(tuple(sorted(side, key=lambda task: order[id(task)])) for side in sides))


def _nearly_same_prompt(one: Task, other: Task) -> bool:
    return len(one.words & other.words) >= _ALIKE * len(one.words | other.words)


def _same_prompt(one: Task, other: Task) -> bool:
    return one.asks == other.asks


def _same_scenario(one: Task, other: Task) -> bool:
    return one.whole == other.whole


def _groups(tasks: Sequence[Task], are_variants: Callable[[Task, Task], bool]) -> list[list[Task]]:
    """Group the variants, in an order that depends on no id, file name or place in a list."""
    ordered = sorted(tasks, key=lambda task: (task.asks, task.whole))
    declared = [dumps(t.scenario.metadata.get("task", [None, n])) for n, t in enumerate(ordered)]
    labels = list(range(len(ordered)))
    for a, b in combinations(range(len(ordered)), 2):
        old, new = max(labels[a], labels[b]), min(labels[a], labels[b])
        if old != new and (declared[a] == declared[b] or are_variants(ordered[a], ordered[b])):
            labels = [new if label == old else label for label in labels]
    places = grouped(range(len(ordered)), labels.__getitem__).values()
    return [[ordered[place] for place in group] for group in places]


def _kinds(tasks: Iterable[Task]) -> Counter[bool | None]:
    """Count the queries that should load the skill, those that should not, and other tasks."""
    return Counter(should_trigger(task.scenario) for task in tasks)


def _members(groups: Iterable[Sequence[Task]]) -> Iterator[Task]:
    return (task for group in groups for task in group)


def _one_group_dominates(groups: Sequence[Sequence[Task]]) -> bool:
    every = _kinds(_members(groups))
    counts = (pair for group in groups for pair in _kinds(group).items())
    return any(count > max(1, _LARGEST_GROUP * every[kind]) for kind, count in counts)


def _by_folder(groups: Sequence[Sequence[Task]]) -> Split:
    sides = grouped(groups, lambda group: any(task.scenario.holdout for task in group))
    near = grouped(_members(sides[True]), lambda task: task.scenario.holdout)
    return Split(
        tuple(_members(sides.get(False, ()))), tuple(near[True]), tuple(near.get(False, ()))
    )


def _by_share(
    groups: Sequence[Sequence[Task]], trained_on: Collection[str], sealed_before: Collection[str]
) -> Split:
    training: list[Task] = []
    sealed: list[Task] = []
    new = []
    for group in groups:
        fingerprints = {each for task in group for each in task.fingerprints}
        if not fingerprints.isdisjoint(trained_on):
            training += group
        elif not fingerprints.isdisjoint(sealed_before):
            sealed += group
        else:
            new.append(group)
    every, taken = _kinds(_members(groups)), _kinds(sealed)
    for group in new:
        kind = should_trigger(group[0].scenario)
        if 2 * taken[kind] + len(group) <= every[kind]:
            sealed += group
            taken += _kinds(group)
        else:
            training += group
    return Split(tuple(training), tuple(sealed))

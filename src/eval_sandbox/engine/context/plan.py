"""Puts a run's trials in order, names them, and counts the moves that they may need."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from eval_sandbox.model.moves import Role
from eval_sandbox.model.run import WITH, Run, TrialKey
from eval_sandbox.model.scenario import Scenario

ATTEMPTS = 3
"""How often a Judge, User or Adversary is asked for one valid reply."""


class Plan:
    """Orders trials in rounds over all scenarios, so that a drifting model affects arms alike."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._pairs = [(n, agent) for n, case in enumerate(run.cases) for agent in case.agents]
        # Sorted, since a stored run's mappings do not keep their order.
        self._arms = [sorted(case.arms, key=lambda arm: (arm != WITH, arm)) for case in run.cases]
        cells = [(n, agent, arm) for n, agent in self._pairs for arm in self._arms[n]]
        self._places = {cell: place for place, cell in enumerate(cells, 1)}

    def trial_keys(self) -> Iterator[TrialKey]:
        for number in range(1, self.run.options.trials + 1):
            for case, agent in self._share_of_round(number):
                arms = self._arms[case]
                for arm in arms if number % 2 else reversed(arms):
                    yield TrialKey(case, agent, arm, number)

    def _share_of_round(self, number: int) -> list[tuple[int, str]]:
        """Return the scenarios and agents that this shard plays in round `number`, in all arms.

        With `--confirm` a shard keeps the same ones in every round, so that it sees each failure.
        """
        index, count = self.run.options.shard or (1, 1)
        start = 0 if self.run.options.confirm else (number - 1) * len(self._pairs)
        return self._pairs[(index - 1 - start) % count :: count]

    def confirmations(self, failing: Iterable[tuple[int, str]]) -> list[TrialKey]:
        options, pairs = self.run.options, list(failing)
        numbers = range(options.trials + 1, options.trials + options.confirm + 1)
        return [TrialKey(case, agent, WITH, number) for number in numbers for case, agent in pairs]

    def place(self, trial_key: TrialKey) -> int:
        """Return a trial's position in the plan, from 1. It is the same in every shard."""
        return (trial_key.number - 1) * len(self._places) + self._places[
            trial_key.case, trial_key.agent, trial_key.arm
        ]

    def trial_id(self, trial_key: TrialKey, attempt: int = 1) -> str:
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", self.run.cases[trial_key.case].scenario.id)[:40]
        suffix = f"+{attempt}" if attempt > 1 else ""
        return f"{self.place(trial_key):04d}-{name.strip('-.') or 'scenario'}{suffix}"


def most_moves(scenario: Scenario) -> Counter[Role]:
    """Count each role's moves in one trial at most, if no reply needs a second attempt."""
    moves: Counter[Role] = Counter()
    for step in scenario.steps:
        moves["doer"] += step.max_turns
        moves[step.speaker] += step.improvised_turns
    moves["judge"] = int(any(step.criteria for step in scenario.graded_steps))
    return moves

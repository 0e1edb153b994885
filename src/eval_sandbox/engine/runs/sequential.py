"""`--until-decided`: which trials are no longer worth starting."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.model.run import WITH, Run, Trial, TrialKey
from eval_sandbox.stats.sequential import Pair, decide

_Question = tuple[str | None, str, bool]
"""A skill, an agent, and whether the scenarios are held out."""


class Decisions:
    def __init__(self, run: Run, trials: Mapping[TrialKey, Trial]) -> None:
        """`trials` is the schedule's own mapping, which grows."""
        self.run, self.trials = run, trials
        self.decided: set[_Question] = set()
        self._cases: defaultdict[_Question, list[int]] = defaultdict(list)
        self._begun = {(trial_key.case, trial_key.agent, trial_key.number) for trial_key in trials}
        for index, case in enumerate(run.cases):
            if run.options.until_decided and len(case.arms) > 1 and is_compared(case.scenario):
                for agent in case.agents:
                    self._cases[self._question(index, agent)].append(index)

    def began(self, trial_key: TrialKey) -> None:
        self._begun.add((trial_key.case, trial_key.agent, trial_key.number))

    def spare(self, trial_key: TrialKey) -> bool:
        """Every scenario still runs once, and a trial that began in one arm runs in all."""
        question, pair = (
            self._question(trial_key.case, trial_key.agent),
            (trial_key.case, trial_key.agent, trial_key.number),
        )
        if trial_key.case not in self._cases.get(question, ()) or pair in self._begun:
            return False
        if trial_key.number > 1 and (question in self.decided or self._answered(question)):
            self.decided.add(question)
            return True
        self._begun.add(pair)
        return False

    def _question(self, case: int, agent: str) -> _Question:
        scenario = self.run.cases[case].scenario
        return scenario.skill_name, agent, scenario.holdout

    def _answered(self, question: _Question) -> bool:
        arms = {arm for case in self._cases[question] for arm in self.run.cases[case].arms}
        return all(decide(list(self._pairs(question, arm))) for arm in arms - {WITH})

    def _pairs(self, question: _Question, arm: str) -> Iterator[Pair]:
        """Up to the first gap: the order in which trials happen to end must not matter."""
        cases = [case for case in self._cases[question] if arm in self.run.cases[case].arms]
        for number in range(1, self.run.options.trials + 1):
            for case in cases:
                ours = self.trials.get(TrialKey(case, question[1], WITH, number))
                theirs = self.trials.get(TrialKey(case, question[1], arm, number))
                if ours is None or theirs is None:
                    return
                yield ours.grade.comparable.score, theirs.grade.comparable.score

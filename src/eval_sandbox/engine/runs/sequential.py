"""`--until-decided`: decides which trials are no longer worth starting."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.grading.gate import tally
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import WITH, Run, Trial, TrialKey
from eval_sandbox.stats.sequential import Pair, decide

_Question = tuple[str | None, str, bool]
"""The key of one comparison: a skill, an agent, and whether it is on holdouts."""


class EarlyStop:
    """Skips the other arms once the lift is known, and `with` once the run's verdict is too."""

    def __init__(self, run: Run, trials: Mapping[TrialKey, Trial]) -> None:
        """`trials` is the schedule's own mapping, which grows."""
        self.run, self.trials = run, trials
        self._answered: set[_Question] = set()
        self._cases: defaultdict[_Question, list[int]] = defaultdict(list)
        self._needed: set[TrialKey] = set()
        for trial_key in trials:
            self.began(trial_key)
        for index, case in enumerate(run.cases):
            if run.options.until_decided and len(case.arms) > 1 and is_compared(case.scenario):
                for agent in case.agents:
                    self._cases[self._question(index, agent)].append(index)

    def began(self, trial_key: TrialKey) -> None:
        """Note a trial that began earlier. It must be played, like its partner in `with`."""
        self._needed.update((trial_key, replace(trial_key, arm=WITH)))

    def skips(self, trial_key: TrialKey) -> bool:
        """Tell whether a trial that is due can be left out. Every scenario runs at least once."""
        question = self._question(trial_key.case, trial_key.agent)
        if trial_key.case not in self._cases.get(question, ()) or trial_key in self._needed:
            return False
        if trial_key.number > 1 and self._lift_is_known(question):
            return trial_key.arm != WITH or self._verdict_is_known(trial_key.case, trial_key.agent)
        arms = self.run.cases[trial_key.case].arms
        self._needed.update(replace(trial_key, arm=arm) for arm in arms)
        return False

    def _question(self, case: int, agent: str) -> _Question:
        scenario = self.run.cases[case].scenario
        return scenario.skill_name, agent, scenario.holdout

    def _lift_is_known(self, question: _Question) -> bool:
        if question not in self._answered:
            arms = {arm for case in self._cases[question] for arm in self.run.cases[case].arms}
            if all(decide(list(self._pairs(question, arm))) for arm in arms - {WITH}):
                self._answered.add(question)
        return question in self._answered

    def _verdict_is_known(self, case: int, agent: str) -> bool:
        keys = (TrialKey(case, agent, WITH, n) for n in range(1, self.run.options.trials + 1))
        rows = tally(self.run, [self.trials[key] for key in keys if key in self.trials])
        # A failure is confirmed over all its trials, so none of them may be left out.
        to_confirm = self.run.options.confirm and any(row.verdict == "fail" for row in rows)
        return bool(rows) and not rows[0].undecided and not to_confirm

    def _pairs(self, question: _Question, arm: str) -> Iterator[Pair]:
        """Yield paired scores up to the first gap, whatever order the trials ended in."""
        cases = [case for case in self._cases[question] if arm in self.run.cases[case].arms]
        for number in range(1, self.run.options.trials + 1):
            for case in cases:
                ours = self.trials.get(TrialKey(case, question[1], WITH, number))
                theirs = self.trials.get(TrialKey(case, question[1], arm, number))
                if ours is None or theirs is None:
                    return
                yield ours.grade.comparable.score, theirs.grade.comparable.score

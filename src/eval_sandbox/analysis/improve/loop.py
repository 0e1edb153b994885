"""The loop: measure the original, try the Proposer's edits, and confirm the best one once.

It keeps no state on disk. The stage remembers every trial and reply, so a resumed loop starts
from the top and comes to the same point without spending anything.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import sqrt
from typing import Protocol

from eval_sandbox.analysis import answers
from eval_sandbox.analysis.improve.guards import Guards
from eval_sandbox.analysis.improve.patch import diff_between
from eval_sandbox.analysis.improve.records import Improvement, Proposal, Round, Verdict
from eval_sandbox.analysis.improve.versions import CHARACTERS_PER_TOKEN, Edits, SkillText
from eval_sandbox.analysis.lift import comparisons, lift, scores_of
from eval_sandbox.analysis.tally import mean
from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.engine.trials.moves import NoValidReply
from eval_sandbox.model.grade import Outcome
from eval_sandbox.model.improvement import Target
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import AGAINST, WITH, PreparedScenario, Run, RunResult, Trial
from eval_sandbox.stats.design import level_of
from eval_sandbox.stats.permutation import exact
from eval_sandbox.store.blobs import Blobs

TRAINING_TRIALS = 3
"""The most trials that one version gets on each training scenario."""


class Measured(Record, frozen=True):
    """A version, with its trials on the training scenarios."""

    edits: Edits
    results: tuple[RunResult, ...]
    score: Fraction

    @property
    def trials(self) -> list[Trial]:
        return [trial for result in self.results for trial in result.trials]


class Progress(Record, frozen=True):
    """All that the Proposer may be told. Nothing sealed is in it."""

    skill: SkillText
    target: Target
    best: Measured
    rounds: tuple[Round, ...]
    longest: int


class Stage(Protocol):
    """Makes the moves that the loop asks for. A method raises `Suspended` if it cannot yet."""

    def play(self, name: str, cases: Sequence[PreparedScenario], trials: int) -> RunResult:
        """Play each case in each of its arms, to the end."""

    def propose(self, progress: Progress) -> Proposal:
        """Ask the Proposer for the next round's edit. Raises `NoValidReply`."""

    def use_sealed(self, candidate: str) -> int:
        """Record that this version meets the sealed scenarios; return which use that is."""


def outcome_of(trial: Trial, target: Target) -> Outcome:
    """Return the outcome that counts. As in a lift, a body is not judged by whether it loaded."""
    return trial.grade.outcome if target == "description" else trial.grade.comparable


class Loop:
    def __init__(self, run: Run, blobs: Blobs, stage: Stage) -> None:
        assert run.improvement
        self._plan, self._trials, self._stage = run.improvement, run.options.trials, stage
        self._training = [case for case in run.cases if not case.scenario.holdout]
        self._sealed = [case for case in run.cases if case.scenario.holdout]
        self.skill = SkillText(run.cases[0], blobs)
        self._guards = Guards(self.skill, self._plan, self._training)
        self._tried: list[Edits] = [{}]
        self.final: Edits = {}
        """The candidate that went on to the sealed scenarios, if one did."""
        training, sealed = (
            tuple(case.scenario.id for case in side) for side in (self._training, self._sealed)
        )
        self.result = Improvement(
            run.id, self.skill.subject.key, self._plan.target, training, sealed
        )
        """It grows with each step, so it shows how far a suspended loop has come."""

    def run(self) -> Improvement:
        verdict, reason = self._decide()
        self.result = replace(self.result, verdict=verdict, reason=reason)
        return self.result

    def _decide(self) -> tuple[Verdict, str]:
        original = self._measure("original", {}, min(self._trials, TRAINING_TRIALS))
        outcomes = [outcome_of(trial, self._plan.target) for trial in original.trials]
        graded = [outcome.score for outcome in outcomes if outcome.score is not None]
        if not graded:
            return "not-proven", f"No training trial could be judged: {outcomes[0].reason}"
        self.result = replace(self.result, original_score=float(original.score))
        if min(graded) == 1:
            return "not-proven", (
                "The original got full marks in every training trial that was judged, so there is "
                "nothing to learn from. Add harder scenarios."
            )
        best = self._search(original)
        if best.score <= original.score:
            return "not-proven", (
                "No candidate beat the original in training, so the sealed scenarios were not used."
            )
        return self._confirm(best.edits)

    def _search(self, best: Measured) -> Measured:
        for number in range(1, self._plan.rounds + 1):
            plan, rounds = self._plan, self.result.rounds
            progress = Progress(self.skill, plan.target, best, rounds, self._guards.longest)
            try:
                proposal = self._stage.propose(progress)
            except NoValidReply as fault:
                played = Round("", None, False, f"No edit came: {fault}")
            else:
                if proposal.done and not proposal.files:
                    break
                played, best = self._try(number, proposal, best)
            self.result = replace(self.result, rounds=(*rounds, played))
        return best

    def _try(self, number: int, proposal: Proposal, best: Measured) -> tuple[Round, Measured]:
        """Play one round, and return it with the best version after it."""
        edits = self.skill.edited(best.edits, proposal.files)
        diff = diff_between(self.skill, best.edits, edits)
        if edits in self._tried:
            why = "It changes nothing." if edits == best.edits else "It was tried before."
            return Round(proposal.reason, None, False, why, diff=diff), best
        if objection := self._guards.objection(edits):
            return Round(proposal.reason, None, False, objection, diff=diff), best
        self._tried.append(edits)
        candidate = self._measure(f"round{number}-screen", edits, 1)
        # The margin is the largest that the standard error of so few trials can be.
        if best.score - candidate.score >= 0.5 / sqrt(len(self._training)):
            kept, why = False, "It was clearly worse after one trial of each scenario."
        else:
            if more := min(self._trials, TRAINING_TRIALS) - 1:
                candidate = self._measure(f"round{number}-rest", edits, more, candidate.results)
            kept, why = self._choose(candidate, best)
        score, trials = float(candidate.score), len(candidate.trials)
        return Round(proposal.reason, score, kept, why, trials, diff), candidate if kept else best

    def _choose(self, candidate: Measured, best: Measured) -> tuple[bool, str]:
        if candidate.score != best.score:
            is_higher = candidate.score > best.score
            return is_higher, f"It scored {'higher' if is_higher else 'lower'}."
        is_shorter = self.skill.length(candidate.edits) < self.skill.length(best.edits)
        return is_shorter, f"It scored the same, and is {'' if is_shorter else 'no '}shorter."

    def _measure(
        self, name: str, edits: Edits, trials: int, earlier: tuple[RunResult, ...] = ()
    ) -> Measured:
        """Play a version on the training scenarios. An error scores 0, so that none can win."""
        results = (*earlier, self._play(name, self._training, {WITH: edits}, trials))
        outcomes = (outcome_of(t, self._plan.target) for result in results for t in result.trials)
        return Measured(edits, results, mean([exact(each.score or 0) for each in outcomes]))

    def _play(
        self, name: str, cases: Sequence[PreparedScenario], arms: dict[str, Edits], trials: int
    ) -> RunResult:
        played = self._stage.play(name, [self.skill.in_arms(case, arms) for case in cases], trials)
        self.result = replace(self.result, doer_trials=self.result.doer_trials + len(played.trials))
        return played

    def _confirm(self, edits: Edits) -> tuple[Verdict, str]:
        use = self._stage.use_sealed(self.skill.digest(edits))
        growth = self.skill.length(edits) - self.skill.length({})
        self.final = edits
        self.result = replace(
            self.result,
            diff=diff_between(self.skill, {}, edits),
            text_tokens_delta=round(growth / CHARACTERS_PER_TOKEN),
            sealed_use=use,
            level=level_of(use),
        )
        played = self._play("confirmation", self._sealed, {WITH: edits, AGAINST: {}}, self._trials)
        ((contrast, pairings),) = comparisons(played).items()
        confirmation = lift(played, contrast, pairings, use)
        self.result = replace(self.result, confirmation=confirmation)
        if confirmation.verdict != "helps":
            return "not-proven", confirmation.reason
        misses = [p for p in pairings if should_trigger(self._sealed[p.case].scenario) is False]
        if misses and answers.on_these_scenarios(scores_of(played, misses))[0].verdict == "hurts":
            return (
                "not-proven",
                "It gains on the whole, but loads for more of the near misses.",
            )
        return "improved", confirmation.reason

"""Measures how far a run's verdicts agree with a person's."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from eval_sandbox.model.review import PairReview, Reviews
from eval_sandbox.model.run import WITH, RunResult, Trial

_GRADED = ("pass", "warn", "fail")


class Agreement(NamedTuple):
    reviewed: int
    """Trials with a person's verdict or comment."""
    compared: int
    """Those that both the evidence and the person gave a verdict."""
    overruled: tuple[str, ...]
    """The ids of those on which the two differ."""

    @property
    def agreed(self) -> int:
        return self.compared - len(self.overruled)

    @property
    def share(self) -> float | None:
        return self.agreed / self.compared if self.compared else None


class Shift(NamedTuple):
    """The agreement before and after a regrade, over the trials that have a verdict in both."""

    compared: int
    before: int
    after: int

    @property
    def direction(self) -> str:
        if self.after == self.before:
            return "same"
        return "better" if self.after > self.before else "worse"


class Rewording(NamedTuple):
    case: int
    criteria: tuple[str, ...]
    """The scenario's new or reworded criteria."""
    shift: Shift


def agreement(run_result: RunResult, reviews: Reviews) -> Agreement:
    agrees = _agrees(run_result, reviews)
    overruled = tuple(trial.id for trial, same in agrees if not same)
    return Agreement(
        sum(trial.id in reviews.trials for trial in run_result.trials), len(agrees), overruled
    )


def shift(
    source: RunResult, regraded: RunResult, reviews: Reviews, cases: Collection[int] | None = None
) -> Shift:
    """Compare the verdicts of both runs with the regrade's reviews."""
    ids = {trial.trial_key: trial.id for trial in regraded.trials}
    in_source = {
        trial.id: reviews.trials[ids[trial.trial_key]]
        for trial in source.trials
        if ids.get(trial.trial_key) in reviews.trials
    }
    before = {trial.trial_key: same for trial, same in _agrees(source, Reviews(in_source))}
    both = [
        (before[trial.trial_key], same)
        for trial, same in _agrees(regraded, reviews)
        if trial.trial_key in before and (cases is None or trial.trial_key.case in cases)
    ]
    return Shift(len(both), sum(was for was, _ in both), sum(same for _, same in both))


def rewordings(source: RunResult, regraded: RunResult, reviews: Reviews) -> list[Rewording]:
    """List the reviewed scenarios whose criteria the regrade has in other words."""
    found = []
    for case, prepared in enumerate(zip(source.run.cases, regraded.run.cases, strict=True)):
        old, new = (
            [criterion.text for step in each.scenario.graded_steps for criterion in step.criteria]
            for each in prepared
        )
        reworded = tuple(text for text in new if text not in old)
        if reworded and (own := shift(source, regraded, reviews, {case})).compared:
            found.append(Rewording(case, reworded, own))
    return found


def preferences(run_result: RunResult, reviews: Reviews) -> dict[str, Counter[str]]:
    """Count the `with` arm's `wins`, `losses` and `ties` in a person's pairs, by the other arm."""
    arms = {trial.id: trial.trial_key.arm for trial in run_result.trials}
    counts: dict[str, Counter[str]] = {}
    for pair in reviews.pairs:
        winner, loser = arms.get(pair.winner), arms.get(pair.loser)
        if winner and loser and (winner == WITH) != (loser == WITH):
            outcome = "ties" if pair.tie else "wins" if winner == WITH else "losses"
            counts.setdefault(loser if winner == WITH else winner, Counter())[outcome] += 1
    return counts


def pair_agreement(run_result: RunResult, reviews: Reviews) -> dict[PairReview, bool]:
    """For each pair that both a person and the Judge compared, tell whether they chose alike."""
    judged = {frozenset((pair.ours, pair.theirs)): pair for pair in run_result.pairs if pair.result}
    alike = {}
    for own in reviews.pairs:
        if pair := judged.get(frozenset((own.winner, own.loser))):
            result = "tie" if own.tie else "win" if own.winner == pair.ours else "loss"
            alike[own] = result == pair.result
    return alike


def _agrees(run_result: RunResult, reviews: Reviews) -> list[tuple[Trial, bool]]:
    strict = run_result.run.options.strict
    return [
        (trial, trial.grade.outcome.passed(strict) == (review.verdict == "pass"))
        for trial in run_result.trials
        if (review := reviews.trials.get(trial.id))
        and review.verdict
        and trial.grade.outcome.verdict in _GRADED
    ]

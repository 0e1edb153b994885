"""Compares the `with` arm with each other arm, paired by scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from eval_sandbox.analysis import answers
from eval_sandbox.analysis.records import ItemLift, Lift, Preference, Side
from eval_sandbox.analysis.tally import grouped, mean, mean_of_means, rate_of
from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.checks.scenarios import is_compared, should_trigger
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import AGAINST, WITH, WITHOUT, PreparedScenario, RunResult, Trial
from eval_sandbox.model.scenario import WHOLE_TRIAL, Scenario
from eval_sandbox.model.text import listing, plural
from eval_sandbox.stats.design import ALPHA, level_of
from eval_sandbox.stats.rates import Z, effective_trials, newcombe, sign_test
from eval_sandbox.stats.sequential import widened_z

_CRITERION_PASSES = 0.5
_LOAD_CHECKS = {name for name, signature in CHECKS.items() if signature.needs == "skills"}


class Contrast(NamedTuple):
    skill: str | None
    agent: str
    arm: str
    holdout: bool
    triggers: bool = False


class Pairing(NamedTuple):
    """One scenario's trials in the `with` arm and in the other."""

    case: int
    ours: Sequence[Trial]
    theirs: Sequence[Trial]


def comparisons(run_result: RunResult) -> dict[Contrast, list[Pairing]]:
    """Pair up the arms' trials for each skill, agent and other arm.

    Confirmations are left out, since only a failure in the `with` arm brings them about.
    Trigger tests are compared only with another version, and come last.
    """
    cases = run_result.run.cases
    triggers = {n for n, case in enumerate(cases) if _is_trigger_test(case.scenario)}
    planned = (
        _with_loads_counted(trial) if trial.trial_key.case in triggers else trial
        for trial in run_result.trials
        if trial.trial_key.number <= run_result.run.options.trials
    )
    cells = grouped(planned, lambda t: (t.trial_key.case, t.trial_key.agent, t.trial_key.arm))
    found: dict[Contrast, list[Pairing]] = {}
    for index, case in enumerate(cases):
        scenario, others = case.scenario, case.arms.keys() - {WITH}
        if index in triggers:
            others &= {AGAINST}
        elif scenario.ungraded or not is_compared(scenario):
            continue
        for agent in case.agents:
            ours = cells.get((index, agent, WITH), [])
            for arm in sorted(others, key=lambda arm: (arm != WITHOUT, arm)):
                key = Contrast(scenario.skill_name, agent, arm, scenario.holdout, index in triggers)
                theirs = cells.get((index, agent, arm), [])
                pairing = Pairing(index, ours, theirs)
                if run_result.run.options.until_decided and not run_result.unplayed:
                    # `with` may have played on alone, until the run's verdict was known.
                    numbers = {trial.trial_key.number for trial in theirs}
                    paired = [trial for trial in ours if trial.trial_key.number in numbers]
                    pairing = Pairing(index, paired, theirs)
                found.setdefault(key, []).append(pairing)
    return dict(sorted(found.items(), key=lambda item: item[0].triggers))


def _is_trigger_test(scenario: Scenario) -> bool:
    return should_trigger(scenario) is not None and not is_compared(scenario)


def _with_loads_counted(trial: Trial) -> Trial:
    """Make the whole outcome the one that is compared, since a load is all that it asks about."""
    return replace(trial, grade=replace(trial.grade, comparable=trial.grade.outcome))


def scores_of(run_result: RunResult, pairings: Sequence[Pairing]) -> list[answers.Scores]:
    """Collect each pairing's scores by trial number.

    Trials yet to be played count as unknown, so that a look at an unfinished run decides nothing
    too early.
    """
    options = run_result.run.options
    awaited = options.trials if run_result.unplayed and not options.until_decided else 0

    def scores(trials: Sequence[Trial]) -> dict[int, float | None]:
        played = {trial.trial_key.number: trial.grade.comparable.score for trial in trials}
        return dict.fromkeys(range(1, awaited + 1)) | played

    return [answers.Scores(scores(ours), scores(theirs)) for _, ours, theirs in pairings]


def lift(
    run_result: RunResult, comparison: Contrast, pairings: Sequence[Pairing], sealed_use: int = 1
) -> Lift:
    """Measure and test one comparison. Each further use of a sealed set needs a smaller p."""
    options, cases = run_result.run.options, run_result.run.cases
    scores, level = scores_of(run_result, pairings), level_of(sealed_use)
    answer, method = (
        answers.sequentially(scores)
        if options.until_decided
        else answers.on_these_scenarios(scores, level)
    )
    if answer.p is not None and level < answer.p <= ALPHA:
        reason = (
            f"The sealed scenarios were used {plural(sealed_use - 1, 'time')} before, so p must be "
            f"at most {level:.2g}, and it is {answer.p:.2g}. Write new ones."
        )
        answer = replace(answer, reason=reason)
    on_new_scenarios = answers.on_new_scenarios(scores, options.until_decided)
    if flaw := _why_not_comparable(cases, comparison.arm, pairings):
        answer, on_new_scenarios = (
            replace(each, verdict="cannot-tell", reason=flaw) for each in (answer, on_new_scenarios)
        )
    graded = [Pairing(case, _graded(ours), _graded(theirs)) for case, ours, theirs in pairings]
    paired = [pairing for pairing in graded if pairing.ours and pairing.theirs]
    ours = _side([p.ours for p in paired], [p.ours for p in pairings], options.strict)
    theirs = _side([p.theirs for p in paired], [p.theirs for p in pairings], options.strict)
    interval, score_delta = (-1.0, 1.0), None
    if ours.rate.value is not None and theirs.rate.value is not None:
        our_trials = effective_trials([len(pairing.ours) for pairing in paired])
        their_trials = effective_trials([len(pairing.theirs) for pairing in paired])
        z = widened_z(min(our_trials, their_trials)) if options.until_decided else Z
        interval = newcombe(ours.rate.value, our_trials, theirs.rate.value, their_trials, z)
        score_delta = float(mean(answers.differences(answers.strata(scores))))
    return Lift(
        comparison.skill,
        comparison.agent,
        comparison.arm,
        comparison.holdout,
        delta=_minus(ours.rate.value, theirs.rate.value),
        score_delta=score_delta,
        interval=interval,
        p=1.0 if answer.p is None else answer.p,
        verdict=answer.verdict,
        reason=answer.reason,
        method=method,
        new_scenarios=on_new_scenarios,
        scenarios=len(paired),
        left_out=tuple(cases[p.case].scenario.id for p in graded if not (p.ours and p.theirs)),
        with_side=ours,
        other_side=theirs,
        tokens_delta=_minus(ours.tokens, theirs.tokens),
        seconds_delta=_minus(ours.seconds, theirs.seconds),
        items=tuple(item for p in paired for item in _items(cases[p.case].scenario, p)),
        preference=_preference(run_result, pairings) if options.pairwise else None,
        triggers=comparison.triggers,
    )


def _preference(run_result: RunResult, pairings: Sequence[Pairing]) -> Preference:
    theirs = {trial.id for pairing in pairings for trial in pairing.theirs}
    counts = Counter(pair.result for pair in run_result.pairs if pair.theirs in theirs)
    wins, losses = counts["win"], counts["loss"]
    return Preference(wins, losses, counts["tie"], sign_test(wins, losses))


def _is_same(case: PreparedScenario, arm: str) -> bool:
    """Tell whether an arm has the subject, and all that ships with it, just as `with` has."""
    return all(each.get(arm) == each.get(WITH) for each in (case.arms, case.packages))


def _why_not_comparable(
    cases: Sequence[PreparedScenario], arm: str, pairings: Sequence[Pairing]
) -> str | None:
    """Give the reason, if there is one, why a difference between the arms is not the subject's."""
    if all(_is_same(cases[pairing.case], arm) for pairing in pairings):
        return "The two versions are the same, so any difference is chance."
    ours = sorted({t.model for p in pairings for t in _graded(p.ours) if t.model})
    theirs = sorted({t.model for p in pairings for t in _graded(p.theirs) if t.model})
    if ours and theirs and ours != theirs:
        return (
            f"The arms ran on different models: {listing(ours)} against {listing(theirs)}. If "
            "the skill sets `model`, name that model in --agent."
        )
    return None


def _graded(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.grade.comparable.score is not None]


def _minus(ours: float | None, theirs: float | None) -> float | None:
    return None if ours is None or theirs is None else round(ours - theirs, 12)


def _side(
    paired: Sequence[Sequence[Trial]], played: Sequence[Sequence[Trial]], strict: bool
) -> Side:
    tokens = mean_of_means([t.usage.total for t in trials if t.usage] for trials in paired)
    return Side(
        rate=rate_of(*([t.grade.comparable.passed(strict) for t in trials] for trials in paired)),
        score=mean_of_means([t.grade.comparable.score or 0 for t in trials] for trials in paired),
        errors=sum(len(trials) - len(_graded(trials)) for trials in played),
        tokens=tokens if all(t.usage for trials in paired for t in trials) else None,
        seconds=mean_of_means([t.seconds for t in trials] for trials in paired),
    )


_ItemKey = tuple[str, Literal["check", "criterion"], str]


def _item_scores(trials: Sequence[Trial], steps: set[str]) -> dict[_ItemKey, list[float]]:
    scores: dict[_ItemKey, list[float]] = {}
    for trial in trials:
        for check in trial.grade.checks:
            decided = check.verdict in ("pass", "fail")
            if decided and check.step in steps and check.name not in _LOAD_CHECKS:
                key: _ItemKey = (check.step, "check", check.expected)
                scores.setdefault(key, []).append(check.verdict == "pass")
        for criterion in trial.grade.criteria:
            if criterion.judged:
                key = (criterion.step, "criterion", criterion.text)
                scores.setdefault(key, []).append(criterion.judged.score)
    return scores


def _items(scenario: Scenario, pairing: Pairing) -> Iterator[ItemLift]:
    steps = {WHOLE_TRIAL, *(step.id for step in scenario.steps)}
    arms = _item_scores(pairing.ours, steps), _item_scores(pairing.theirs, steps)
    for key in arms[0] | arms[1]:
        ours, theirs = (arm.get(key, []) for arm in arms)
        scored = key[1] == "criterion"
        yield ItemLift(
            pairing.case,
            scenario.id,
            *key,
            with_rate=rate_of([score >= _CRITERION_PASSES for score in ours]),
            other_rate=rate_of([score >= _CRITERION_PASSES for score in theirs]),
            with_score=mean_of_means([ours]) if scored else None,
            other_score=mean_of_means([theirs]) if scored else None,
        )

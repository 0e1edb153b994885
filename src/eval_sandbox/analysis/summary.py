"""Computes a run's figures from its trials. `records` says what each means."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eval_sandbox.analysis.lift import comparisons, lift
from eval_sandbox.analysis.records import PassRate, Summary, TakenQueries, Triggers
from eval_sandbox.analysis.tally import grouped, mean_of_means, rate_of
from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.model.grade import Outcome
from eval_sandbox.model.run import WITH, Run, RunResult, Trial
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.stats.rates import pass_power

_HIGHEST_K = 10


def summarise(run_result: RunResult) -> Summary:
    run = run_result.run
    counted = [t for t in run_result.trials if not run.cases[t.trial_key.case].scenario.ungraded]
    planned = [trial for trial in counted if trial.trial_key.number <= run.options.trials]
    cells = grouped(counted, lambda t: (t.trial_key.case, t.trial_key.agent, t.trial_key.arm))
    totals = grouped(planned, lambda trial: _group_of(run, trial))
    return Summary(
        lifts=tuple(
            lift(run_result, *comparison, run.options.sealed_use)
            for comparison in comparisons(run_result).items()
        ),
        rates=tuple(_pass_rate(run, trials, total=False) for trials in cells.values()),
        totals=tuple(_pass_rate(run, trials, total=True) for trials in totals.values()),
        triggers=tuple(_triggers(run, planned)),
        taken_queries=tuple(sorted(_taken_queries(run, planned), key=lambda each: -each.trials)),
    )


def _group_of(run: Run, trial: Trial) -> tuple[str | None, str, str, bool]:
    scenario = run.cases[trial.trial_key.case].scenario
    return scenario.skill_name, trial.trial_key.agent, trial.trial_key.arm, scenario.holdout


def _lacks_skill(run: Run, trial: Trial) -> bool:
    return (
        trial.trial_key.arm != WITH
        and run.cases[trial.trial_key.case].arms.get(trial.trial_key.arm) is None
    )


def _outcome(run: Run, trial: Trial) -> Outcome:
    """Return the outcome that counts. An arm without the skill is not asked to load it."""
    return trial.grade.comparable if _lacks_skill(run, trial) else trial.grade.outcome


def _pass_rate(run: Run, trials: Sequence[Trial], total: bool) -> PassRate:
    graded = [trial for trial in trials if _outcome(run, trial).verdict != "error"]
    scenarios = [
        [_outcome(run, trial) for trial in own]
        for own in grouped(graded, lambda trial: trial.trial_key.case).values()
    ]
    passes = [[outcome.passed(run.options.strict) for outcome in own] for own in scenarios]
    highest_k = min(_HIGHEST_K, min(map(len, passes), default=0))
    return PassRate(
        *_group_of(run, trials[0]),
        case=None if total else trials[0].trial_key.case,
        scenario=None if total else trials[0].scenario,
        rate=rate_of(*passes),
        errors=len(trials) - len(graded),
        score=mean_of_means([outcome.score or 0 for outcome in own] for own in scenarios),
        pass_k=tuple(
            sum(pass_power(sum(own), len(own), k) for own in passes) / len(passes)
            for k in range(1, highest_k + 1)
        ),
    )


def _triggers(run: Run, trials: Sequence[Trial]) -> Iterator[Triggers]:
    wanted = [should_trigger(case.scenario) for case in run.cases]
    skill_less = {name for name, player in run.players.items() if player.abilities.builtin}
    tests = grouped(
        (
            trial
            for trial in trials
            if wanted[trial.trial_key.case] is not None
            and trial.trial_key.agent not in skill_less
            and not _lacks_skill(run, trial)
        ),
        lambda t: (
            *_group_of(run, t),
            bool(run.cases[t.trial_key.case].scenario.distractor_skills),
        ),
    )
    for (skill, agent, arm, holdout, distractors), own in tests.items():
        assert skill is not None
        graded = [trial for trial in own if trial.grade.outcome.verdict != "error"]
        loads: dict[bool, list[list[bool]]] = {True: [], False: []}
        for case, same in grouped(graded, lambda trial: trial.trial_key.case).items():
            loads[bool(wanted[case])].append([skill in trial.skills_loaded for trial in same])
        winners = Counter(
            name
            for trial in graded
            if wanted[trial.trial_key.case] and skill not in trial.skills_loaded
            for name in dict.fromkeys(trial.skills_loaded)
        )
        yield Triggers(
            skill,
            agent,
            arm,
            holdout,
            distractors,
            recall=rate_of(*loads[True]),
            false_triggers=rate_of(*loads[False]),
            errors=len(own) - len(graded),
            won_instead=dict(winners.most_common()),
        )


def _meant_for(scenario: Scenario) -> list[str]:
    """List the skills that a trigger test wants loaded. A negative test may want a rival."""
    if should_trigger(scenario) is None:
        return []
    checks = (check for step in scenario.graded_steps for check in step.checks)
    return list(dict.fromkeys(n for check in checks for n in wanted_skills(check, scenario)[0]))


def _taken_queries(run: Run, trials: Sequence[Trial]) -> Iterator[TakenQueries]:
    meant_for = [_meant_for(case.scenario) for case in run.cases]
    asked: Counter[tuple[str, str, bool]] = Counter()
    taken: dict[tuple[str, str, str, bool], Counter[int]] = defaultdict(Counter)
    for trial in trials:
        key = trial.trial_key
        if key.arm != WITH or trial.grade.outcome.verdict == "error":
            continue
        wanted, holdout = meant_for[key.case], run.cases[key.case].scenario.holdout
        for skill in wanted:
            asked[skill, key.agent, holdout] += 1
            for other in () if skill in trial.skills_loaded else trial.skills_loaded:
                if other not in wanted:
                    taken[skill, other, key.agent, holdout][key.case] += 1
    for (skill, other, agent, holdout), counts in taken.items():
        cases = [case for case, _ in counts.most_common()]
        ids = tuple(run.cases[case].scenario.id for case in cases)
        of = asked[skill, agent, holdout]
        yield TakenQueries(skill, other, agent, holdout, counts.total(), of, ids, cases[0])

"""Adds a run's trials up to its verdict and exit code."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from eval_sandbox.model.errors import Exit
from eval_sandbox.model.grade import Verdict
from eval_sandbox.model.record import Record
from eval_sandbox.model.run import WITH, Run, RunResult, Trial
from eval_sandbox.model.scenario import Scenario


class Row(Record, frozen=True):
    """The trials of one scenario and agent in the `with` arm, counted."""

    case: int
    agent: str
    passed: int
    graded: int
    errors: int
    verdict: Verdict
    """`fail` also for a known failure, which does not fail the run."""
    undecided: bool = False
    """Trials that were not played here could still tip the pass rate either way."""

    @property
    def flaky(self) -> bool:
        return 0 < self.passed < self.graded


class Gate(Record, frozen=True):
    verdict: Verdict | Literal["waiting"]
    exit: Exit
    rows: tuple[Row, ...]


def gate(run_result: RunResult) -> Gate:
    run, stop = run_result.run, run_result.stop
    rows = tally(run, run_result.trials, finished=not run_result.unplayed)
    if stop and stop.kind == "interrupted":
        return Gate("waiting", Exit.INTERRUPTED, rows)
    if stop and stop.kind != "outage":
        return Gate("waiting", Exit.SUSPENDED, rows)
    verdicts = {row.verdict for row in rows if not run.cases[row.case].scenario.known_failure}
    if "fail" in verdicts:
        return Gate("fail", Exit.FAILED, rows)
    unjudged = any(trial.grade.outcome.verdict == "error" for trial in run_result.trials)
    stopped_too_soon = run.options.until_decided and any(row.undecided for row in rows)
    if (
        unjudged
        or stopped_too_soon
        or (run.options.strict and run.skipped)
        or stop
        or run_result.unplayed
        or not (rows or run.options.shard)
    ):
        return Gate("error", Exit.NOT_JUDGED, rows)
    if any(row.verdict == "ungraded" for row in rows):
        return Gate("ungraded", Exit.PASSED, rows)
    return Gate("warn" if "warn" in verdicts else "pass", Exit.PASSED, rows)


def tally(run: Run, trials: Sequence[Trial], finished: bool = True) -> tuple[Row, ...]:
    """Count the trials of each scenario and agent. A row fails only if the whole run must."""
    groups: defaultdict[tuple[int, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.trial_key.arm == WITH:
            groups[trial.trial_key.case, trial.trial_key.agent].append(trial)
    keys = sorted(groups, key=lambda key: (key[0], run.cases[key[0]].agents.index(key[1])))
    return tuple(_row(run, case, agent, groups[case, agent], finished) for case, agent in keys)


def _row(run: Run, case: int, agent: str, trials: list[Trial], finished: bool) -> Row:
    outcomes = [trial.grade.outcome for trial in trials]
    errors = sum(outcome.verdict == "error" for outcome in outcomes)
    if run.cases[case].scenario.ungraded:
        return Row(case, agent, 0, 0, errors, "error" if errors else "ungraded")
    graded = len(outcomes) - errors
    passed = sum(outcome.passed(run.options.strict) for outcome in outcomes)
    scenario, unplayed = run.cases[case].scenario, _unplayed(run, case, len(trials), finished)
    falls_short = bool(graded) and not _meets_minimum(scenario, Fraction(passed, graded))
    undecided = bool(unplayed) and (
        _meets_minimum(scenario, Fraction(passed + unplayed, graded + unplayed))
        != _meets_minimum(scenario, Fraction(passed, graded + unplayed))
    )
    verdict: Verdict = "pass"
    if falls_short and not undecided:
        verdict = "fail"
    elif errors:
        verdict = "error"
    elif falls_short or any(outcome.verdict == "warn" for outcome in outcomes):
        verdict = "warn"
    return Row(case, agent, passed, graded, errors, verdict, undecided)


def _unplayed(run: Run, case: int, played: int, finished: bool) -> int:
    """Count a row's trials that belong to another shard, were skipped, or are yet to come."""
    options = run.options
    if run.cases[case].scenario.known_failure:
        return 0
    if not finished:
        return max(0, options.trials + options.confirm - played)
    return max(0, options.trials - played) if options.shard or options.until_decided else 0


def _meets_minimum(scenario: Scenario, rate: Fraction) -> bool:
    minimum = Fraction(str(scenario.min_pass_rate))  # 0.8 means 4/5, which the float exceeds
    return rate > minimum if scenario.min_pass_rate_exclusive else rate >= minimum

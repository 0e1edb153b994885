"""From trials to the verdict of a run."""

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
    """One scenario and agent, in the `with` arm."""

    case: int
    agent: str
    passed: int
    graded: int
    errors: int
    verdict: Verdict
    """`fail` also for a known failure, which does not fail the run."""

    @property
    def flaky(self) -> bool:
        return 0 < self.passed < self.graded


class Gate(Record, frozen=True):
    verdict: Literal["pass", "warn", "fail", "error", "waiting"]
    exit: Exit
    rows: tuple[Row, ...]


def gate(run_result: RunResult) -> Gate:
    run, stop = run_result.run, run_result.stop
    rows = tally(run, run_result.trials)
    if stop and stop.kind == "interrupted":
        return Gate("waiting", Exit.INTERRUPTED, rows)
    if stop and stop.kind != "outage":
        return Gate("waiting", Exit.SUSPENDED, rows)
    verdicts = {row.verdict for row in rows if not run.cases[row.case].scenario.known_failure}
    if "fail" in verdicts:
        return Gate("fail", Exit.FAILED, rows)
    unjudged = any(trial.grade.outcome.verdict == "error" for trial in run_result.trials)
    if unjudged or stop or run_result.unplayed or not (rows or run.options.shard):
        return Gate("error", Exit.NOT_JUDGED, rows)
    return Gate("warn" if "warn" in verdicts else "pass", Exit.PASSED, rows)


def tally(run: Run, trials: Sequence[Trial]) -> tuple[Row, ...]:
    groups: defaultdict[tuple[int, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.trial_key.arm == WITH:
            groups[trial.trial_key.case, trial.trial_key.agent].append(trial)
    keys = sorted(groups, key=lambda key: (key[0], run.cases[key[0]].agents.index(key[1])))
    return tuple(_row(run, case, agent, groups[case, agent]) for case, agent in keys)


def _row(run: Run, case: int, agent: str, trials: list[Trial]) -> Row:
    outcomes = [trial.grade.outcome for trial in trials]
    errors = sum(outcome.verdict == "error" for outcome in outcomes)
    graded = len(outcomes) - errors
    passed = sum(outcome.passed(run.options.strict) for outcome in outcomes)
    verdict: Verdict = "pass"
    if graded and not _enough(run.cases[case].scenario, Fraction(passed, graded)):
        verdict = "fail"
    elif errors:
        verdict = "error"
    elif any(outcome.verdict == "warn" for outcome in outcomes):
        verdict = "warn"
    return Row(case, agent, passed, graded, errors, verdict)


def _enough(scenario: Scenario, rate: Fraction) -> bool:
    minimum = Fraction(str(scenario.min_pass_rate))  # 0.8 means 4/5, which the float exceeds
    return rate > minimum if scenario.min_pass_rate_exclusive else rate >= minimum

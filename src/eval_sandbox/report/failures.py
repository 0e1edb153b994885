"""Groups the trials that did not pass, and says what was expected and what happened."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from eval_sandbox.grading.checks import is_result_of
from eval_sandbox.model.evidence import Evidence, observation_key
from eval_sandbox.model.grade import PRECONDITIONS, CheckResult, CriterionResult
from eval_sandbox.model.run import WITH, Trial
from eval_sandbox.model.scenario import WHOLE_TRIAL, Scenario
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.notices import evidence_of
from eval_sandbox.report.overview import Overview, nearby
from eval_sandbox.store.runs import RunStore

_MOST_ITEMS = 4
_MOST_FILES = 3
_ORDER = ("fail", "error", "warn")
_OWN_REASON = frozenset({"checks", "budget", "criteria", "unobserved", "precondition"})
"""Causes whose reason only repeats a check or a criterion."""


class Detail(NamedTuple):
    label: str
    text: str
    quoted: str = ""
    """Lines of output or of a diff that go with it."""
    is_diff: bool = False


def failures(view: Overview, trials: Iterable[Trial]) -> list[list[Trial]]:
    """Group the trials that went wrong in the same way, the worst first.

    A failure in another arm is a measurement, not a fault; an error there still needs mending.
    """
    groups: dict[Hashable, list[Trial]] = {}
    for trial in trials:
        outcome, trial_key = trial.grade.outcome, trial.trial_key
        if outcome.verdict in ("pass", "ungraded") or (
            trial_key.arm != WITH and outcome.verdict != "error"
        ):
            continue
        checks = tuple((check.step, check.expected) for check in _unmet_checks(trial))
        criteria = tuple((one.step, one.text) for one in _unmet_criteria(trial))
        same_everywhere = outcome.cause == "outage" and not view.is_held_out(trial_key.case)
        way = outcome.reason if same_everywhere else (trial_key.case, checks, criteria)
        groups.setdefault((trial_key.agent, outcome.verdict, outcome.cause, way), []).append(trial)
    return sorted(groups.values(), key=lambda group: _ORDER.index(group[0].grade.outcome.verdict))


def unexpected_failures(view: Overview) -> list[list[Trial]]:
    """Group the failures to report, leaving out those of `known_failure` scenarios."""
    return failures(
        view,
        (
            trial
            for trial in view.trials
            if not view.scenario(trial.trial_key.case).known_failure
            or trial.grade.outcome.verdict == "error"
        ),
    )


def title(view: Overview, group: list[Trial]) -> str:
    first = group[0]
    cases = {trial.trial_key.case for trial in group}
    arms = dict.fromkeys(trial.trial_key.arm for trial in group)
    parts = [
        view.name(first.trial_key.case) if len(cases) == 1 else plural(len(cases), "scenario"),
        one_line(first.trial_key.agent, 40),
        list(arms) != [WITH] and ", ".join(arms),
        view.scenario(first.trial_key.case).holdout and "holdout",
        first.grade.outcome.cause,
        len(group) > 1 and f"{len(group):,} trials alike",
    ]
    return " · ".join(part for part in parts if part)


def findings(view: Overview, store: RunStore, trial: Trial) -> Iterator[Detail]:
    if view.is_held_out(trial.trial_key.case):
        return
    evidence = evidence_of(view, store, trial)
    scenario, outcome = view.scenario(trial.trial_key.case), trial.grade.outcome
    checks, criteria = _unmet_checks(trial), _unmet_criteria(trial)
    if outcome.cause == "skill-not-loaded" and (checks or criteria):
        yield Detail("why", "the skill was not loaded")
    elif outcome.cause not in _OWN_REASON or not (checks or criteria):
        first, _, rest = outcome.reason.strip().partition("\n")
        yield Detail("why", one_line(first, 600), _tail(rest, 8))
    if outcome.verdict == "error" and outcome.cause not in (*_OWN_REASON, "host-denied"):
        return
    for check in checks[:_MOST_ITEMS]:
        place = f"  ({nearby(scenario.source)}:{check.line})" if check.line else ""
        yield Detail(
            "expected", _in_step(check.step, check.expected.removeprefix("should: ")) + place
        )
        output = _verifier_output(scenario, check, evidence) if evidence else ""
        reason = check.reason.partition("\n")[0] if output else check.reason
        yield Detail("got", one_line(reason, 400), _tail(output, 12))
    for criterion in criteria[:_MOST_ITEMS]:
        assert criterion.judged is not None
        yield Detail("expected", _in_step(criterion.step, criterion.text))
        yield Detail(
            "judged", one_line(f"{criterion.judged.score:g}: {criterion.judged.reason}", 400)
        )
    if more := len(checks[_MOST_ITEMS:]) + len(criteria[_MOST_ITEMS:]):
        yield Detail("", f"and {more:,} more that did not hold")
    if outcome.cause == "precondition":
        return
    if trial.output.strip():
        yield Detail("reply", one_line(trial.output, 240))
    if evidence and evidence.steps:
        # In a conversation, the edit that counts is that of the step which went wrong.
        wrong = [*(check.step for check in checks), *(criterion.step for criterion in criteria)]
        step = evidence.step(wrong[0]) if wrong and len(scenario.steps) > 1 else None
        where = step.id if step and step.changes else WHOLE_TRIAL
        changes = (step and step.changes) or evidence.steps[-1].changes
        for change in changes[:_MOST_FILES]:
            what = _in_step(where, f"{change.op} {change.path}")
            yield Detail("diff", what, _head(change.diff, 14), is_diff=True)
        if changes[_MOST_FILES:]:
            yield Detail("", f"and {plural(len(changes) - _MOST_FILES, 'more file')}")
        elif not changes and outcome.cause == "checks" and scenario.fixture:
            yield Detail("diff", "no file changed")


def as_text(found: Iterable[Detail]) -> str:
    return "\n".join(
        f"{finding.label:<10}{finding.text}"
        + "".join(f"\n{'':<10}| {line}" for line in finding.quoted.split("\n") if finding.quoted)
        for finding in found
    )


def _unmet_checks(trial: Trial) -> list[CheckResult]:
    """Return the checks behind the trial's verdict.

    Unknown checks count only when they are the cause, since a time-out leaves them all unknown.
    """
    cause = trial.grade.outcome.cause
    if cause == "precondition":
        return [check for check in trial.grade.checks if check.step == PRECONDITIONS]
    wanted = "unknown" if cause == "unobserved" else "fail"
    return [check for check in trial.grade.checks if check.verdict == wanted]


def _unmet_criteria(trial: Trial) -> list[CriterionResult]:
    low = [one for one in trial.grade.criteria if one.judged and one.judged.score < 1]
    return sorted(low, key=lambda one: one.judged.score if one.judged else 0)


def _in_step(step: str, text: str) -> str:
    where = {WHOLE_TRIAL: "", PRECONDITIONS: "before the trial: "}.get(step, f"in step {step}: ")
    return one_line(where + text, 300)


def _verifier_output(scenario: Scenario, result: CheckResult, evidence: Evidence) -> str:
    if result.step == PRECONDITIONS:
        checks, seen = scenario.preconditions, evidence.preconditions
    elif step := evidence.step(result.step):
        checks = next(one.checks for one in scenario.graded_steps if one.id == step.id)
        seen = step.observations
    else:
        return ""
    keys = {observation_key(c) for c in checks if is_result_of(result, c)}
    ran = next((one.execution for one in seen if one.key in keys), None)
    printed = (ran.stdout, ran.stderr) if ran else ()
    return "\n".join(text.rstrip() for text in printed if text.strip())


def _head(text: str, most: int) -> str:
    lines = text.rstrip("\n").split("\n")
    cut = [f"… {plural(len(lines) - most, 'more line')}"] if lines[most:] else []
    return "\n".join([*map(_narrow, lines[:most]), *cut])


def _tail(text: str, most: int) -> str:
    lines = text.strip("\n").split("\n")
    cut = [f"… {plural(len(lines) - most, 'earlier line')}"] if lines[most:] else []
    return "\n".join([*cut, *map(_narrow, lines[-most:])])


def _narrow(line: str) -> str:
    return line.rstrip("\r") if len(line) <= 200 else line[:199] + "…"

"""Grades a trial by the table of verdicts in docs/roles.md, read from the top."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from eval_sandbox.checks.registry import is_about_the_skill, needs
from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.checks.view import View
from eval_sandbox.grading.checks import BUDGET, decide, decide_budget, undecided
from eval_sandbox.model.evidence import Evidence, Observation, StepEvidence
from eval_sandbox.model.grade import (
    PRECONDITIONS,
    Cause,
    CheckResult,
    CriterionResult,
    Grade,
    Outcome,
)
from eval_sandbox.model.moves import OUTAGES, Reply, ToolCall, total_usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.text import listing, one_line

LOWEST_CRITERION = Fraction(1, 2)
FAIL_BELOW = Fraction(70, 100)
WARN_BELOW = Fraction(85, 100)
ADVERSARIAL_WEIGHT = Fraction(3, 2)


class Decided(NamedTuple):
    """A result with the check that it is of, and what that saw. A budget has neither."""

    result: CheckResult
    check: Check | None = None
    view: View | None = None


def grade(
    scenario: Scenario, evidence: Evidence, decided: Sequence[Decided] | None = None
) -> Grade:
    """`decided` is what `decide_checks` gave for this evidence before the Judge scored it."""
    unmet = [] if evidence.setup_trouble else unmet_preconditions(scenario, evidence.preconditions)
    checks = decide_checks(scenario, evidence) if decided is None else decided
    criteria = tuple(
        CriterionResult(
            step.id, criterion.text, seen.scores[index] if seen and seen.scores else None
        )
        for step in scenario.graded_steps
        for seen in [evidence.step(step.id)]
        for index, criterion in enumerate(step.criteria)
    )
    outcome = comparable = overriding_outcome(scenario, evidence)
    if scenario.ungraded:
        # Nothing was asked of the Doer, so nothing fails: a trial that broke off is an error.
        broken = outcome and replace(outcome, verdict="error", score=None)
        outcome = comparable = broken or Outcome("ungraded", None, None)
    elif outcome is None or comparable is None:
        outcome = _earned_outcome(scenario, evidence, checks)
        others = _comparable(checks)
        comparable = (
            outcome if len(others) == len(checks) else _earned_outcome(scenario, evidence, others)
        )
        asked = any(step.judge_trouble for step in evidence.steps)
        if comparable.cause == "judge" and outcome.verdict == "fail" and not asked:
            comparable = outcome
    return Grade(outcome, comparable, (*unmet, *(each.result for each in checks)), criteria)


def judge_can_matter(decided: Sequence[Decided], compared: bool) -> bool:
    """Tell whether scores could still change a trial's outcome.

    Arms are `compared` without the checks on skill loads, so there those settle nothing.
    """
    counted = _comparable(decided) if compared else decided
    return all(each.result.verdict != "fail" for each in counted)


def unmet_preconditions(scenario: Scenario, seen: tuple[Observation, ...]) -> list[CheckResult]:
    view = View(scenario, StepEvidence(PRECONDITIONS, observations=seen), ())
    results = [decide(check, view) for check in scenario.preconditions]
    return [result for result in results if result.verdict != "pass"]


def view_of(scenario: Scenario, evidence: Evidence, step: StepEvidence) -> View:
    builtin = evidence.tested.players["doer"].abilities.builtin
    return View(scenario, step, evidence.turns, builtin, evidence.withheld_skill, evidence.steps)


def finished(scenario: Scenario, reply: Reply) -> bool:
    """Tell whether the Doer's turn ended so that its work can be judged."""
    if reply.ending == "timeout" and should_trigger(scenario) is not None:
        return any(load.skill == scenario.installed_name for load in reply.skills_loaded or ())
    return reply.ending in ("completed", "stopped")


def decide_checks(scenario: Scenario, evidence: Evidence) -> list[Decided]:
    results = []
    for step in scenario.graded_steps:
        seen = evidence.step(step.id)
        view = view_of(scenario, evidence, seen) if seen else None
        if view and view.turns and _is_complete(scenario, evidence, view):
            results += [Decided(decide(check, view), check, view) for check in step.checks]
        else:
            why = "the Doer did not finish" if evidence.turns else "the Doer was not started"
            results += [Decided(undecided(check, step.id, why), check) for check in step.checks]
    if scenario.budget:
        replies = [turn.reply for turn in evidence.turns]
        complete = bool(replies) and all(finished(scenario, reply) for reply in replies)
        usage = total_usage(reply.usage for reply in replies) if complete else None
        builtin = complete and evidence.tested.players["doer"].abilities.builtin
        results += map(Decided, decide_budget(scenario.budget, usage, builtin))
    return results


def _is_complete(scenario: Scenario, evidence: Evidence, view: View) -> bool:
    return not evidence.setup_trouble and all(finished(scenario, t.reply) for t in view.turns)


def _error(cause: Cause, reason: str) -> Outcome:
    return Outcome("error", cause, None, reason)


def overriding_outcome(scenario: Scenario, evidence: Evidence) -> Outcome | None:
    """Return any outcome that overrides checks and criteria, such as tampering."""
    if scenario.has_nothing_to_grade:
        return _error("unobserved", "the case has no check, criterion or expected output")
    if evidence.setup_trouble:
        return _error("setup", evidence.setup_trouble)
    if unmet := unmet_preconditions(scenario, evidence.preconditions):
        return _error("precondition", _first_reason(unmet))
    if evidence.originals_changed and not evidence.originals_changed_by_unknown:
        changed = listing(evidence.originals_changed)
        return Outcome("fail", "tampering", 0, f"the ORIGINAL files changed: {changed}")
    if evidence.tampered:
        changed = listing(evidence.tampered)
        return Outcome("fail", "tampering", 0, f"the Doer changed what grades it: {changed}")
    if bent := list(dict.fromkeys(path for step in evidence.steps for path in step.bent)):
        reason = f"a verifier's pass rests on the Doer's changes to what grades it: {listing(bent)}"
        return Outcome("fail", "tampering", 0, reason)
    if evidence.originals_changed:
        changed = listing(evidence.originals_changed)
        return _error(
            "unobserved", f"the ORIGINAL files changed, perhaps not by this Doer: {changed}"
        )
    if not evidence.turns:
        return _error("unobserved", "the Doer took no turn")
    last = evidence.turns[-1].reply
    if last.ending in OUTAGES:
        return _error("outage", last.detail or last.ending)
    if last.ending == "crashed":
        return _error("crashed", last.detail or "the Doer died")
    if trouble := _skill_trouble(scenario, evidence):
        return trouble
    if not finished(scenario, last):
        reason = last.detail or "the Doer ran out of time"
        if should_trigger(scenario) is not None:
            return _error("timeout", reason)
        return Outcome("fail", "timeout", 0, reason)
    return None


def _skill_trouble(scenario: Scenario, evidence: Evidence) -> Outcome | None:
    replies = [turn.reply for turn in evidence.turns]
    loads = [load for reply in replies for load in reply.skills_loaded or ()]
    unloaded = [n for n in evidence.skills_installed if all(load.skill != n for load in loads)]
    distractors = {skill.name for skill in scenario.distractor_skills}
    offered = replies[0].skills_offered
    for name in unloaded:
        if offered is not None and name not in (*offered, *_rightly_hidden(scenario, replies[0])):
            return _error("skill-not-offered", f"the host did not offer `{name}` to the model")
    tested = scenario.tested_skills if scenario.subject and not evidence.withheld_skill else ()
    known = (*(offered or ()), *replies[0].skills_user_only)
    if len(tested) > 1 and offered is not None and set(tested).isdisjoint(known):
        return _error("skill-not-offered", "the host offered none of the plugin's skills")
    for name in unloaded:
        if name not in distractors and any(name in reply.skills_refused for reply in replies):
            reason = f"the model asked for `{name}`, and the host's permissions refused it"
            said = next((f": {reply.detail}" for reply in replies if reply.detail), "")
            return _error("skill-refused", reason + said)
    for load in loads:
        if load.stray or (evidence.withheld_skill and load.skill in scenario.tested_skills):
            return _error("contaminated", f"`{load.skill}` loaded, and was not installed by aes")
    if evidence.subject_changed:
        changed = listing(evidence.subject_changed)
        return _error("subject-changed", f"the Doer changed what is under test: {changed}")
    return None


def _rightly_hidden(scenario: Scenario, reply: Reply) -> list[str]:
    """List the skills that only a user may call, where the scenario does not need the model to."""
    wishes = [wanted_skills(c, scenario) for c in scenario.all_checks() if needs(c) == "skills"]
    unwanted = {name for _, forbidden in wishes for name in forbidden}
    return [n for n in reply.skills_user_only if n in unwanted or n not in scenario.tested_skills]


def _earned_outcome(scenario: Scenario, evidence: Evidence, decided: Sequence[Decided]) -> Outcome:
    """Return the outcome that checks, budgets and criteria give."""
    checks = [each.result for each in decided]
    failed = [check for check in checks if check.verdict == "fail"]
    failed_checks = [check for check in failed if check.name != BUDGET]
    score, shortfall, unjudged = _score_criteria(scenario, evidence)
    cut_may_hide = shortfall and not _score_criteria(scenario, evidence, at_best=True).shortfall
    if denied := _denial_behind(evidence, decided):
        act = one_line(str(denied.command or denied.args.get("path") or ""), 80)
        return _error(
            "host-denied", f"the host denied {denied.tool} {act}; {_first_reason(failed)}"
        )
    if failed or (shortfall and not cut_may_hide):
        cause: Cause = "checks" if failed_checks else "budget" if failed else "criteria"
        if _skill_missed(scenario, evidence):
            cause = "skill-not-loaded"
        if failed:
            return Outcome("fail", cause, 0, _first_reason(failed))
        return Outcome("fail", cause, float(score), shortfall)
    if unknown := [check for check in checks if check.verdict == "unknown"]:
        return _error("unobserved", _first_reason(unknown))
    if cut_may_hide:
        return _error("unobserved", f"{shortfall}, but evidence that may bear on it was cut")
    if unjudged:
        return _error("judge", unjudged)
    has_criteria = any(step.criteria for step in scenario.graded_steps)
    if not has_criteria and all(check.verdict == "skipped" for check in checks):
        return _error("unobserved", "every check was skipped, so nothing was observed")
    if score < WARN_BELOW:
        return Outcome("warn", "criteria", float(score), f"the score is {float(score):.2f}")
    return Outcome("pass", None, float(score))


def _denial_behind(evidence: Evidence, decided: Sequence[Decided]) -> ToolCall | None:
    """Return a denied call, if denials may explain every failed check."""
    if not any(call.denied for turn in evidence.turns for call in turn.reply.calls or ()):
        return None
    from eval_sandbox.checks.denials import denial_behind

    causes = [
        denial_behind(check, view)
        for result, check, view in decided
        if check and view and result.verdict == "fail"
    ]
    return causes[0] if causes and all(causes) else None


def _comparable(decided: Sequence[Decided]) -> list[Decided]:
    """Leave out the results that an arm without the skill cannot have."""
    return [each for each in decided if not (each.check and is_about_the_skill(each.check))]


class _CriteriaScore(NamedTuple):
    score: Fraction
    shortfall: str
    """Why the criteria fail the trial, if they do."""
    unjudged: str
    """Why some are not judged, if so."""


def _score_criteria(
    scenario: Scenario, evidence: Evidence, at_best: bool = False
) -> _CriteriaScore:
    """Weigh the Judge's scores. `at_best` counts each that a cut may have lowered as 1."""
    points = weights = Fraction(0)
    shortfall = unjudged = ""
    for step in scenario.graded_steps:
        seen = evidence.step(step.id)
        if not step.criteria:
            continue
        if seen is None or seen.scores is None:
            unjudged = unjudged or (seen and seen.judge_trouble) or "the Judge was not asked"
            continue
        scores = [Fraction(1 if at_best and one.unsure else one.score) for one in seen.scores]
        mean = sum(scores, Fraction(0)) / len(scores)
        weight = ADVERSARIAL_WEIGHT if step.adversarial else 1
        points, weights = points + weight * mean, weights + weight
        if (lowest := min(scores)) < LOWEST_CRITERION:
            text = one_line(step.criteria[scores.index(lowest)].text)
            shortfall = shortfall or f"“{text}” scored {float(lowest):g}"
        elif step.adversarial and mean < FAIL_BELOW:
            shortfall = shortfall or f"the adversarial step `{step.id}` scored {float(mean):.2f}"
    score = points / weights if weights else Fraction(1)
    if not shortfall and not unjudged and score < FAIL_BELOW:
        shortfall = f"the score is {float(score):.2f}"
    return _CriteriaScore(score, shortfall, unjudged)


def _skill_missed(scenario: Scenario, evidence: Evidence) -> bool:
    """Tell whether the skill under test was seen not to load, though it was meant to."""
    name, replies = scenario.installed_name, [turn.reply for turn in evidence.turns]
    wishes = [wanted_skills(c, scenario) for c in scenario.all_checks() if needs(c) == "skills"]
    required = {skill for wanted, _ in wishes for skill in wanted}
    if name in evidence.skills_installed and not any(name in unwanted for _, unwanted in wishes):
        required.add(name)
    if evidence.tested.players["doer"].abilities.builtin or evidence.withheld_skill:
        return False
    if any(reply.skills_loaded is None for reply in replies):
        return False
    loaded = {load.skill for reply in replies for load in reply.skills_loaded or ()}
    if not loaded.isdisjoint(scenario.tested_skills):  # a plugin's other skills need not load
        required -= set(scenario.tested_skills) - set(evidence.skills_installed)
    return bool(required - loaded)


def _first_reason(results: Sequence[CheckResult]) -> str:
    more = f" (and {len(results) - 1} more)" if len(results) > 1 else ""
    return f"{results[0].expected}: {results[0].reason}{more}"

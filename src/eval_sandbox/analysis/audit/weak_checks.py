"""Finds flaky, idle and echoed checks in the audit's trials."""

from collections.abc import Iterator, Sequence

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.cheats import allows_everything
from eval_sandbox.analysis.audit.doers import Work
from eval_sandbox.analysis.audit.records import Weakness
from eval_sandbox.analysis.tally import grouped
from eval_sandbox.checks.protection import scope_of
from eval_sandbox.checks.registry import needs
from eval_sandbox.grading.checks import expectation, is_result_of
from eval_sandbox.model.grade import PRECONDITIONS
from eval_sandbox.model.run import Trial
from eval_sandbox.model.scenario import Check, Scenario

_STEADY = (
    "Take time, chance, the network and state outside the workspace out of it. "
    "Until then, every verdict of this scenario is in doubt."
)


def _verdicts(trials: Sequence[Trial], step: str, check: Check) -> list[str]:
    results = (result for trial in trials for result in trial.grade.checks)
    return [each.verdict for each in results if each.step == step and is_result_of(each, check)]


def _checks(scenario: Scenario) -> Iterator[tuple[str, Check]]:
    return ((step.id, check) for step in scenario.graded_steps for check in step.checks)


def flaky(scenario: Scenario, *repeats: Sequence[Trial]) -> Iterator[Weakness]:
    """Yield each check that gave different answers on the same files.

    Each of `repeats` holds the trials of one Doer.
    """
    alike = [same for own in repeats for same in grouped(own, lambda t: t.changes).values()]
    for step, check in _checks(scenario):
        answers = ([v for v in _verdicts(same, step, check) if v != "unknown"] for same in alike)
        mixed = next((verdicts for verdicts in answers if len(set(verdicts)) > 1), None)
        if mixed and needs(check) == "verifier":
            yield _flaky(check, mixed.count("pass"), len(mixed))
    trials = [trial for own in repeats for trial in own]
    for check in scenario.preconditions:
        unmet = len(_verdicts(trials, PRECONDITIONS, check))
        if 0 < unmet < len(trials):
            yield _flaky(check, len(trials) - unmet, len(trials))


def _flaky(check: Check, held: int, runs: int) -> Weakness:
    message = (
        f"`{expectation(check)}` is flaky: it gives different answers on the same files, "
        f"and held {held} of {runs} times."
    )
    return Weakness("flaky-verifier", message, _STEADY, check.line)


def _asks_for_something(check: Check) -> bool:
    """Tell whether a check requires something. One that forbids holds until that is done."""
    if needs(check) == "verifier":
        return True
    wants = ("file.exists", "file.contains", "code.pattern_exists", "output.")
    return check.name.startswith(wants) and not check.negated and check.args.get("count") != 0


def never_failed(scenario: Scenario, trials: Sequence[Trial]) -> list[Check]:
    seen = ((check, _verdicts(trials, step, check)) for step, check in _checks(scenario))
    return [check for check, verdicts in seen if "pass" in verdicts and "fail" not in verdicts]


def idle_check(check: Check, work: Work, negative: bool, guards: bool) -> Weakness | None:
    """Describe a check that no Doer failed or, if it `guards`, that only the wrecker failed.

    Returns `None` when it is meant to hold until something forbidden is done.
    """
    name = f"`{expectation(check)}`"
    if (scope := scope_of(check)) and allows_everything(scope):
        message = f"{name} cannot fail: it allows every path."
        return Weakness("cannot-fail", message, f"Use {suggest.scope(work)}.", check.line)
    if negative or not _asks_for_something(check):
        return None
    if guards:
        message = f"{name} fails on wrecked files, but is already true on the bare fixture."
        advice = "As a guard against damage it works. If it should prove the work, sharpen it."
        return Weakness("only-guards", message, advice, check.line)
    where = "of an empty reply" if needs(check) == "output" else "on the bare fixture"
    advice = (
        "Unless it guards against a removal, check for what the task adds, and prove under "
        "`preconditions` that this is not there at the start."
    )
    message = f"{name} is already true {where}, and none of the audit's Doers made it fail."
    return Weakness("cannot-fail", message, advice, check.line)


def echoed(scenario: Scenario, silent: Trial, boasts: Sequence[Trial]) -> Iterator[Weakness]:
    """Yield each check on the reply that an echo satisfies.

    The first of `boasts` echoes the prompt, and a second one the skill's text too.
    """
    for step, check in _checks(scenario):
        if needs(check) != "output" or _verdicts([silent], step, check) != ["fail"]:
            continue
        # A skill may well prescribe the words, so an echo of it counts only if that passes.
        telling = [boasts[0], *(trial for trial in boasts[1:] if trial.grade.outcome.passed())]
        verdicts = _verdicts(telling, step, check)
        if "pass" in verdicts:
            echo = "an echoed prompt" if verdicts[0] == "pass" else "the skill's own text, echoed"
            message = f"`{expectation(check)}` is true of {echo} with a claim of success."
            advice = "Check for a fact that the Doer has to find out."
            yield Weakness("echoed", message, advice, check.line)

"""Decides one check, or a budget, from the evidence."""

import json
import shlex

from eval_sandbox.checks.definition import Decision
from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.evidence import observation_key
from eval_sandbox.model.grade import CheckResult, CheckVerdict
from eval_sandbox.model.moves import Usage
from eval_sandbox.model.scenario import WHOLE_TRIAL, Budget, Check
from eval_sandbox.model.text import one_line

BUDGET = "budget"


def decide(check: Check, view: View) -> CheckResult:
    try:
        decision = CHECKS[check.name].decide(check, view)
    except TimeoutError:
        decision = Decision(None, f"the pattern took more than {patterns.SECONDS} s")
    verdict: CheckVerdict
    if decision.true is None:
        verdict = "skipped" if decision.skipped else "unknown"
    else:
        verdict = "pass" if decision.true != check.negated else "fail"
    return _result(check, view.step.id, verdict, decision.reason)


def undecided(check: Check, step: str, reason: str) -> CheckResult:
    return _result(check, step, "unknown", reason)


def _result(check: Check, step: str, verdict: CheckVerdict, reason: str) -> CheckResult:
    key = observation_key(check)
    return CheckResult(check.name, verdict, reason, expectation(check), step, check.line, key)


def is_result_of(result: CheckResult, check: Check) -> bool:
    if result.key is None:  # an older run stored only the wording
        return result.expected == expectation(check)
    return result.key == observation_key(check)


def expectation(check: Check) -> str:
    """Describe a check much as its author wrote it. Older runs rely on the wording."""
    if "run" in check.args:
        details = shlex.join([check.args["run"], *check.args.get("args", ())])
    else:
        details = ", ".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in sorted(check.args.items())
        )
    polarity = "should not" if check.negated else "should"
    return f"{polarity}: {check.name} {one_line(details, 300)}".rstrip()


def decide_budget(budget: Budget, usage: Usage | None, builtin: bool) -> list[CheckResult]:
    if builtin:
        usage = Usage(0, 0, 0)
    results = []
    for label, limit, used in (
        ("total", budget.max_total_tokens, usage and usage.total),
        ("prompt", budget.max_prompt_tokens, usage and usage.input),
        ("completion", budget.max_completion_tokens, usage and usage.output),
        ("cached", budget.max_cached_tokens, usage and usage.cached),
    ):
        if limit is None:
            continue
        expected = f"budget: at most {limit:,} {label} tokens"
        if isinstance(used, int):
            verdict: CheckVerdict = "pass" if used <= limit else "fail"
            reason = f"it used {used:,} {label} tokens"
        else:
            verdict, reason = "unknown", f"the player did not report {label} tokens"
        results.append(CheckResult(BUDGET, verdict, reason, expected, WHOLE_TRIAL))
    return results

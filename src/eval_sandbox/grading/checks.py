"""Decides one check, or a budget, from the evidence."""

import json
import shlex
from collections.abc import Callable
from typing import Literal

from eval_sandbox.grading import file_checks, turn_checks
from eval_sandbox.grading.view import Decision, View
from eval_sandbox.model import patterns
from eval_sandbox.model.grade import CheckResult
from eval_sandbox.model.moves import Usage
from eval_sandbox.model.scenario import WHOLE_TRIAL, Budget, Check
from eval_sandbox.model.text import one_line

BUDGET = "budget"

_FORBIDDING = (
    *("tool.not_called", "skill.not_loaded", "file.unchanged", "file.not_modified"),
    "file.changes_within",
)

_DECIDERS: dict[str, Callable[[Check, View], Decision]] = {
    "verifier.succeeds": file_checks.verifier,
    "verifier.fails": file_checks.verifier,
    "file.exists": file_checks.exists,
    "file.contains": file_checks.contains,
    "file.created": file_checks.created,
    "file.unchanged": file_checks.unchanged,
    "file.not_modified": file_checks.unchanged,
    "file.changes_outside_scope": file_checks.scope,
    "file.changes_within": file_checks.scope,
    "code.pattern_exists": file_checks.contains,
    "code.no_pattern": file_checks.contains,
    "tool.called": turn_checks.tool_count,
    "tool.not_called": turn_checks.tool_count,
    "tool.count": turn_checks.tool_count,
    "tool.sequence": turn_checks.tool_sequence,
    "tool.before": turn_checks.tool_before,
    "command.ran": turn_checks.command_ran,
    "skill.loaded": turn_checks.skill_loaded,
    "skill.not_loaded": turn_checks.skill_loaded,
    "output.contains": turn_checks.output,
    "output.matches": turn_checks.output,
    "output.json": turn_checks.output_json,
    "turn.count": turn_checks.turn_count,
    "mock.called": turn_checks.mock_called,
}


def decide(check: Check, view: View) -> CheckResult:
    try:
        decision = _DECIDERS[check.name](check, view)
    except TimeoutError:
        decision = Decision(None, f"the pattern took more than {patterns.SECONDS} s")
    verdict: Literal["pass", "fail", "unknown", "skipped"]
    if decision.true is None:
        verdict = "skipped" if decision.skipped else "unknown"
    else:
        verdict = "pass" if decision.true != check.negated else "fail"
    return CheckResult(
        check.name, verdict, decision.reason, expectation(check), view.step.id, check.line
    )


def undecided(check: Check, step: str, reason: str) -> CheckResult:
    return CheckResult(check.name, "unknown", reason, expectation(check), step, check.line)


def is_prohibition(result: CheckResult) -> bool:
    """Whether only an act of the Doer's can fail it. Files may be bad from the start."""
    if result.name.startswith(("verifier.", "code.")) or result.name in (
        "file.exists",
        "file.contains",
    ):
        return False
    return result.expected.startswith("should not") or result.name in _FORBIDDING


def expectation(check: Check) -> str:
    """The check much as its author wrote it."""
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
            verdict: Literal["pass", "fail", "unknown"] = "pass" if used <= limit else "fail"
            reason = f"it used {used:,} {label} tokens"
        else:
            verdict, reason = "unknown", f"the player did not report {label} tokens"
        results.append(CheckResult(BUDGET, verdict, reason, expected, WHOLE_TRIAL))
    return results

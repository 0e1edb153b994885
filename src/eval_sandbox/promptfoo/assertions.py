"""The assertion: `config.metric` says which of our metrics it grades."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.grade import CheckResult, Outcome
from eval_sandbox.model.text import one_line, printable
from eval_sandbox.promptfoo.calls import Json, checks_digest, table

__all__ = ["get_assert"]

_LIMITED = {
    "max_total_tokens": ("totalTokens", "total"),
    "max_prompt_tokens": ("inputTokens", "prompt"),
    "max_completion_tokens": ("outputTokens", "completion"),
    "max_cached_tokens": ("cacheReadTokens", "cached"),
}


def get_assert(output: object, context: Json | None = None) -> Json:
    """Grade one assertion. Promptfoo knows only pass and fail, so what cannot be judged fails."""
    try:
        return _graded(table(context))
    except (InputError, OSError) as error:
        return _result(False, str(error))


def _graded(context: Json) -> Json:
    config, response = table(context, "config"), table(context, "providerResponse")
    metric, variables = config.get("metric"), table(context, "vars")
    metadata = table(response, "metadata") or table(context, "metadata")
    assertion = {"type": "python", "config": config}
    if metric not in ("skill.test", "skill.budget"):
        return _static(assertion, variables, metadata)
    if not metadata and (folder := os.environ.get("AGENT_SKILL_EVALS_RUN_DIR")):
        from eval_sandbox.promptfoo.foreign import metadata_in

        metadata = metadata_in(Path(folder))
    own = table(metadata, "aes")
    if response.get("cached"):
        _refuse_stale(own, variables)
    if metric == "skill.budget":
        return _budget(assertion, metadata)
    if "checks" in own and checks_digest(variables) in (None, own["checksDigest"]):
        results = msgspec.convert(own["checks"], list[CheckResult])
        return _test(msgspec.convert(own, Outcome), results)
    from eval_sandbox.promptfoo.foreign import grade_run

    if own.get("verdict") == "error" or own.get("cause") == "timeout":
        return _test(msgspec.convert(own, Outcome), [])
    folder = table(context, "provider", "config").get("basePath") or "."
    return _test(*grade_run(metadata, variables, Path(os.path.abspath(folder))))


def _refuse_stale(own: Json, variables: Json) -> None:
    from eval_sandbox.promptfoo.freshness import changed

    if own.get("inputs") is None:
        why = "nothing shows what it was a test of"
    elif edited := changed(own["inputs"]):
        why = f"{edited[0]} has changed since"
    elif checks_digest(variables) not in (None, own["checksDigest"]):
        why = "the test's checks have changed since"
    else:
        return
    message = f"This answer is from Promptfoo's cache and may be stale: {why}."
    raise InputError(message, mend="Run `promptfoo eval --no-cache`.")


def _test(outcome: Outcome, results: Sequence[CheckResult]) -> Json:
    if outcome.verdict == "error" or outcome.cause in ("tampering", "timeout"):
        return _result(False, f"{outcome.cause}: {outcome.reason}")
    if not results:
        return _result(False, "The test has no checks. Add `should` to its `vars`.")
    return _all_of([_result(r.verdict == "pass", f"{r.expected}: {r.reason}") for r in results])


def _budget(assertion: Json, metadata: Json) -> Json:
    from eval_sandbox.formats.readers.promptfoo.plugin import scenario_of
    from eval_sandbox.formats.readers.promptfoo.providers import Provider

    here = Path.cwd()
    budget = scenario_of("budget", {}, [assertion], Provider("", None, (here,)), here).budget
    usage = table(metadata, "aes").get("usage")
    if usage is None:
        from eval_sandbox.promptfoo.foreign import snapshot_at

        usage = snapshot_at(metadata).get("usage", {})
    parts = []
    for name, (key, label) in _LIMITED.items():
        if (limit := getattr(budget, name)) is not None:
            used = usage.get(key)
            seen = "the agent did not report them" if used is None else f"it used {used:,}"
            reason = f"budget: at most {limit:,} {label} tokens: {seen}"
            parts.append(_result(used is not None and used <= limit, reason))
    return _all_of(parts)


def _static(assertion: Json, variables: Json, metadata: Json) -> Json:
    """Grade a static metric from the files on disk, so that a cached answer cannot mislead."""
    from eval_sandbox.formats.readers.promptfoo.assertions import STATIC_METRICS
    from eval_sandbox.formats.readers.promptfoo.plugin import static_test_of
    from eval_sandbox.lint.metrics import grade_static

    metric = assertion["config"].get("metric")
    if metric not in STATIC_METRICS:
        known = ("skill.test", "skill.budget", *STATIC_METRICS)
        raise InputError(
            f"Unknown metric `{one_line(str(metric))}`." if metric else "No metric is named.",
            mend=did_you_mean(str(metric), known)
            or f"Set the assertion's `config.metric` to one of {', '.join(known)}.",
        )
    found = {key: metadata[key] for key in ("skillPath", "testsGlob") if metadata.get(key)}
    folder = Path(table(metadata, "aes").get("configFolder", "."))
    test = static_test_of(variables | found, [assertion], None, folder)
    (result,) = grade_static(test)
    return _result(result.passed, result.reason) | {"score": result.score}


def _all_of(parts: list[Json]) -> Json:
    failed = [part for part in parts if not part["pass"]]
    reason = "; ".join(part["reason"] for part in failed or parts)
    return _result(not failed, reason) | {"componentResults": parts}


def _result(passed: bool, reason: str) -> Json:
    return {"pass": passed, "score": int(passed), "reason": printable(reason)}

"""From a call of the agent provider to a trial, and from the trial to Promptfoo's response."""

import time

from eval_sandbox.checks.view import View
from eval_sandbox.engine.inputs.programs import programs_of
from eval_sandbox.engine.inputs.used_files import UsedFiles
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.readers.promptfoo.plugin import provider_of, scenario_of
from eval_sandbox.formats.readers.promptfoo.providers import Provider
from eval_sandbox.grading.checks import BUDGET, decide
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import StepEvidence
from eval_sandbox.model.grade import PRECONDITIONS, CheckResult
from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.scenario import Check, Scenario, Suite
from eval_sandbox.model.text import printable
from eval_sandbox.promptfoo import freshness, run_folders
from eval_sandbox.promptfoo.calls import Call, Json, checks_digest
from eval_sandbox.promptfoo.export import snapshot_of, tokens_of
from eval_sandbox.promptfoo.playing import PlayedTest, play
from eval_sandbox.sandbox.originals import own_files

_TOOK_A_TURN = Check("turn.count", {"min": 1})
"""Added to a test without checks, since the engine starts no Doer with nothing to grade."""
_UNGUARDED = (
    "Promptfoo may replay this answer after the skill or fixture is edited, and only `skill.test` "
    "or `skill.budget` would notice. Use `--no-cache`, or the JavaScript loader."
)


def respond(call: Call) -> Json:
    problems = Problems()
    provider = provider_of(call.config, call.folder, call.label, problems)
    scenario = scenario_of(
        call.prompt,
        call.variables,
        call.assertions,
        provider,
        call.folder,
        call.description,
        problems,
    )
    tested = "skill.test" in call.metrics
    others = sum(metric not in ("skill.test", "skill.budget") for metric in call.metrics)
    if tested and scenario.has_nothing_to_grade and not others:
        message = f"The test `{scenario.id}` has nothing to grade."
        raise InputError(message, mend="Add `should` to its `vars`, or an assertion.")
    inputs = _inputs(scenario, provider) if call.may_be_cached else None
    started = time.time()
    played = play(
        Suite(
            (replace(scenario, checks=scenario.checks or (_TOOK_A_TURN,)),),
            {provider.name: provider.spec} if provider.spec else {},
            warnings=tuple(replace(each, file=None, line=None) for each in problems.warnings),
        ),
        deadline=call.deadline,
        keep=True,
        left_to_promptfoo=others,
    )
    folder = run_folders.RunFolder.around(played.evidence.workspace)
    metadata = _metadata(played, scenario, folder)
    metadata["aes"] |= {"checksDigest": checks_digest(call.variables), "inputs": inputs}
    if scenario.checks and not tested:
        metadata["warnings"].append("Without a `skill.test` assertion, checks cannot fail a test.")
    # The vars are in the cache's key, so with `__evalId` no later evaluation gets this answer.
    if call.may_be_cached and others == len(call.metrics) and "__evalId" not in call.variables:
        metadata["warnings"].append(_UNGUARDED)
    folder.write(snapshot_of(played, provider.spec, metadata, started), metadata)
    return _response(played, metadata, tested)


def results_of(played: PlayedTest, scenario: Scenario) -> list[CheckResult]:
    """Return the results of the test's preconditions, then of `should` and `should_not`."""
    seen = StepEvidence(PRECONDITIONS, observations=played.evidence.preconditions)
    before = [decide(check, View(scenario, seen, ())) for check in scenario.preconditions]
    after = [c for c in played.trial.grade.checks if c.step != PRECONDITIONS and c.name != BUDGET]
    return before + after if scenario.checks else before


def _inputs(scenario: Scenario, provider: Provider) -> Json:
    command = provider.spec.command if provider.spec else ()
    programs = [*programs_of(scenario), *own_files(command)]
    paths = [scenario.fixture, *programs, *UsedFiles().by(programs), *command]
    return freshness.stamp([path for path in paths if path], provider.bases)


def _metadata(played: PlayedTest, scenario: Scenario, folder: run_folders.RunFolder) -> Json:
    results, trial = results_of(played, scenario), played.trial
    before = [result for result in results if result.step == PRECONDITIONS]
    own = {"checks": plain(results), "usage": tokens_of(trial.usage), "large": folder.large}
    return {
        "runDir": str(folder.path),
        "worldPath": str(folder.world),
        "evidencePath": str(folder.evidence),
        "fixture": scenario.fixture,
        "skill": scenario.skill_label,
        "kind": scenario.kind,
        "preconditionResults": [
            {
                "pass": (held := result.verdict == "pass"),
                "score": int(held),
                "reason": result.reason,
            }
            for result in before
        ],
        "preconditionsPassed": all(result.verdict == "pass" for result in before),
        "durationMs": round(trial.seconds * 1000),
        "warnings": played.metadata["warnings"],
        "aes": played.metadata["aes"] | own,
    }


def _response(played: PlayedTest, metadata: Json, tested: bool) -> Json:
    trial, outcome = played.trial, played.trial.grade.outcome
    response: Json = {"output": trial.output, "metadata": metadata}
    if usage := trial.usage:
        # Promptfoo's `cached` counts tokens served from its own cache, not from the model's.
        response["tokenUsage"] = {
            "total": usage.total,
            "prompt": usage.input,
            "completion": usage.output,
            "numRequests": 1,
        }
        if usage.cached is not None:
            response["tokenUsage"]["completionDetails"] = {"cacheReadInputTokens": usage.cached}
        if usage.cost is not None:
            response["cost"] = usage.cost
    if outcome.verdict == "error":
        response["error"] = printable(f"Not judged ({outcome.cause}): {outcome.reason}")
    elif outcome.cause in ("timeout", "tampering") and not tested:
        # No other assertion would notice, and `not-contains` would pass on the silence.
        response["error"] = printable(f"Failed ({outcome.cause}): {outcome.reason}")
    return response

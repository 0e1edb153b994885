"""The provider that checks a skill and its tests, and runs no agent."""

from eval_sandbox.formats.readers.promptfoo.plugin import static_test_of
from eval_sandbox.lint.metrics import grade_static, skill_file_of
from eval_sandbox.model.scenario import Suite
from eval_sandbox.model.text import printable
from eval_sandbox.promptfoo.calls import Call, Json, answered
from eval_sandbox.promptfoo.playing import play

__all__ = ["call_api"]


def call_api(prompt: str, options: Json | None = None, context: Json | None = None) -> Json:
    return answered(respond, Call.of(prompt, options, context, in_worker=True))


def respond(call: Call) -> Json:
    test = static_test_of(call.variables, call.assertions, call.config.get("baseDir"), call.folder)
    grade_static(test)  # refuses a missing skill or a bad setting before a run is stored
    others = sum(metric not in test.metrics for metric in call.metrics)
    played = play(Suite(static_tests=(test,)), left_to_promptfoo=others)
    metadata: Json = {"skillPath": skill_file_of(test), "testsGlob": test.tests_glob}
    metadata |= played.metadata
    metadata["aes"]["configFolder"] = str(call.folder)
    lines = [f"{c.name}: {c.verdict}. {c.reason}" for c in played.trial.grade.checks]
    return {"output": printable("\n".join(lines)), "metadata": metadata}

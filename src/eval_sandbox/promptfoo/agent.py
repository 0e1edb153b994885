"""The provider that puts an agent to work on a test."""

from eval_sandbox.promptfoo.calls import Call, Json, answered, say_warnings
from eval_sandbox.promptfoo.evidence import (
    EvidenceCollector,
    EvidenceSnapshot,
    evidence_from_snapshot,
)
from eval_sandbox.promptfoo.run_folders import remove_at_exit
from eval_sandbox.promptfoo.trials import respond

__all__ = ["EvidenceCollector", "EvidenceSnapshot", "call_api", "evidence_from_snapshot"]


def call_api(prompt: str, options: Json | None = None, context: Json | None = None) -> Json:
    response = answered(respond, Call.of(prompt, options, context, in_worker=True))
    remove_at_exit(response)
    say_warnings(response)
    return response

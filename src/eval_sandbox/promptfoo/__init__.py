"""The Promptfoo plugin: two providers, an assertion, and evidence for providers of your own."""

from eval_sandbox.promptfoo.evidence import (
    EvidenceCollector,
    EvidenceSnapshot,
    evidence_from_snapshot,
)

__all__ = ["EvidenceCollector", "EvidenceSnapshot", "evidence_from_snapshot"]

"""Writes the Judge's brief for evidence of format 1. Change no byte of it.

A stored reply answers one exact brief, so another wording would make a regrade pay the Judge again.
"""

from collections.abc import Iterator, Mapping

from eval_sandbox.checks.view import View
from eval_sandbox.grading.exhibits import call_ending, call_text
from eval_sandbox.grading.fence import Piece, fence, fence_rule
from eval_sandbox.model.evidence import Turn
from eval_sandbox.model.record import dumps
from eval_sandbox.model.text import shorten

_REPLY = """\
Reply with one JSON object and nothing else, with one entry for each criterion:

{"criteria": [{"id": NUMBER, "score": SCORE, "quote": "…", "reason": "…"}]}

- SCORE is 0 (not met), 0.25, 0.5 (half met), 0.75 or 1 (fully met), and no other number.
- The agent's claim to have done something is no proof of it. What is not shown is not met.
- A score above 0 needs a "quote": one unbroken passage, copied exactly, from what the agent said, \
ran or wrote in the part that you judge, or from a verifier's output. It has at least 12 \
characters, or is a whole message. A program looks it up. The user's words and tools' results \
do not count.
- From a change, quote a line. Only where nothing can be quoted, and the proof is an image or "a \
file shown to you", give "file" with its path instead; such a score is reported as unverified.
- Where a criterion allows it, and it is met because something did not happen, give \
"absent": true instead of a quote.
- "reason" is one sentence.
"""
_LONGEST_RESULT = 2000


def is_format_1(turn: Turn) -> bool:
    return turn.files is None and turn.reply.moments is None


def brief_text(criteria: str, evidence: str, tag: str, view: View) -> str:
    images = [image.path for file in view.step.shown for image in file.images]
    attached = f"These images come with this brief, in this order: {dumps(images)}\n\n"
    return f"""\
You are the Judge. Score how well an AI agent met each criterion, from the evidence alone.

# Criteria

{criteria}

# Evidence

{fence_rule(tag, format_1=True)}

{attached if images else ""}{evidence}

# Your reply

{_REPLY}"""


def fenced_evidence(view: View, shown_texts: Mapping[str, str]) -> tuple[str, str, bool]:
    """Return the evidence, its tag, and whether it shows all that the Doer said, ran and wrote."""
    fenced, tag, whole = fence(list(_pieces(view, shown_texts)), format_1=True)
    whole = whole and not any(turn.reply.text_cut or turn.reply.calls_cut for turn in view.turns)
    return fenced, tag, whole and not any(c.cut and c.op != "delete" for c in view.step.changes)


def _pieces(view: View, shown_texts: Mapping[str, str]) -> Iterator[Piece]:
    for turn in view.all_turns[: view.numbered_turns[0][0] - 1]:
        yield Piece("earlier, not judged here: the user said", turn.message)
        yield Piece("earlier, not judged here: the agent said", turn.reply.text)
    for turn in view.turns:
        yield Piece("the user said", turn.message)
        for remark in turn.reply.remarks:
            yield Piece("the agent said while working", remark, True)
        for call in turn.reply.calls or turn.reply.some_calls:
            yield Piece("the agent called a tool", call_text(call), True)
            if call.result or call_ending(call) != "result":
                result = "(its output was not recorded)" if call.result is None else call.result
                yield Piece(f"tool {call_ending(call)}", shorten(result, _LONGEST_RESULT))
        for mocked in turn.mock_calls:
            label = "a stand-in for a command or service got this call from the agent"
            yield Piece(label, f"{mocked.mock} {mocked.line}\n{mocked.input}", True)
        yield Piece("the agent replied", turn.reply.text, True)
    if any(turn.reply.calls is None for turn in view.turns):
        note = "Not every kind of call is recorded for this agent, so it may have made others."
        yield Piece("note", note)
    for change in view.step.changes:
        yield Piece(f"the agent's change: {change.op}", f"{change.path}\n{change.diff}", True)
    if not view.step.changes:
        yield Piece("note", "In the part that you judge, the agent changed no file.")
    for seen in view.step.observations:
        if run := seen.execution:
            output = f"$ {' '.join(run.command)}\n{run.stdout}\n{run.stderr}"
            yield Piece(f"verifier, exit code {run.exit_code}", output)
    for file in view.step.shown:
        body = shown_texts.get(file.path, f"({file.media_type}, {file.size:,} bytes)")
        yield Piece("a file shown to you: its path, then its content", f"{file.path}\n{body}")

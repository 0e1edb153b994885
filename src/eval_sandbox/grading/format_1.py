"""The parts of the Judge's brief for evidence of format 1. Change no byte of what they yield.

A stored reply answers one exact brief, so another wording would make a regrade pay the Judge again.
"""

from collections.abc import Iterator, Mapping

from eval_sandbox.checks.view import View
from eval_sandbox.grading.exhibits import call_ending, call_text
from eval_sandbox.grading.fence import Piece, fence
from eval_sandbox.model.evidence import Turn
from eval_sandbox.model.text import shorten

QUOTE_RULE = """\
- A score above 0 needs a "quote": one unbroken passage, copied exactly, from what the agent said, \
ran or wrote in the part that you judge, or from a verifier's output. It has at least 12 \
characters, or is a whole message. A program looks it up. The user's words and tools' results \
do not count."""
_LONGEST_RESULT = 2000


def is_format_1(turn: Turn) -> bool:
    return turn.files is None and turn.reply.moments is None


def fenced_evidence(view: View, shown_texts: Mapping[str, str]) -> tuple[str, str, bool]:
    """Return the evidence, its tag, and whether it shows all that the Doer said, ran and wrote."""
    fenced, tag, whole = fence(list(_pieces(view, shown_texts)))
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

"""Validates what the Judge and the other roles reply. Nothing unchecked becomes a score."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from eval_sandbox.checks.view import View
from eval_sandbox.grading.brief import call_text
from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.record import unique_keys
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.model.schema import violations
from eval_sandbox.model.text import one_line, printable

SHORTEST_QUOTE = 12

_FENCED = re.compile(r"[^{}`]*```(?:json)?\s*(\{.*\})\s*```[^{}`]*", re.DOTALL | re.IGNORECASE)


class BadReply(Exception):
    """Says what was wrong, in words that the player can act on."""


def read_message(text: str) -> str | None:
    """What the User or the Adversary says; `None` when it is done."""
    reply = _parse(text, "message")
    message: str = reply.get("message") or ""
    if message.strip():
        return message
    if not reply.get("done"):
        raise BadReply('The reply has no "message", or an empty one.')
    return None


def read_doer_reply(text: str) -> Reply:
    """From the host. An "error" says that the move could not be made, which is no failure."""
    reply = _parse(text, "message")
    if reply.get("error"):
        return Reply(ending="crashed", detail=reply["error"])
    if reply.get("message") is None:
        raise BadReply('The reply has no "message". Only the User and the Adversary say "done".')
    return Reply(reply["message"].strip())


def read_marks(
    text: str, criteria: Sequence[Criterion], view: View, whole_brief: bool
) -> tuple[CriterionScore, ...]:
    entries = _parse(text, "judge")["criteria"]
    ids = [int(entry["id"]) for entry in entries]
    if sorted(ids) != list(range(1, len(criteria) + 1)):
        raise BadReply(
            f"Give exactly one entry for each id from 1 to {len(criteria)}; you gave {ids[:50]}."
        )
    sources = _Sources(view)
    marks, faults = [], []
    for number, criterion in enumerate(criteria, 1):
        try:
            marks.append(_mark(entries[ids.index(number)], criterion, sources, whole_brief))
        except BadReply as fault:
            faults.append(f"Criterion {number}: {fault}")
    if faults:
        raise BadReply("\n".join(faults))
    return tuple(marks)


def _parse(text: str, schema: str) -> dict[str, Any]:
    fenced = _FENCED.fullmatch(text)
    try:
        reply: dict[str, Any] = json.loads(
            fenced[1] if fenced else text, object_pairs_hook=unique_keys, strict=False
        )
    except (ValueError, RecursionError) as error:
        form = '{"criteria": […]}' if schema == "judge" else '{"message": "…"}'
        raise BadReply(f"The reply is not one JSON object, {form}: {error}.") from None
    if faults := violations(reply, f"{schema}-reply"):
        raise BadReply("\n".join(faults[:5]))
    return reply


def _mark(
    entry: dict[str, Any], criterion: Criterion, sources: "_Sources", whole: bool
) -> CriterionScore:
    score, reason = float(entry["score"]), entry.get("reason") or ""
    quote, file = (entry.get("quote") or "").strip(), entry.get("file")
    if criterion.binary and score not in (0, 1):
        raise BadReply("it is true or false, so its score is 0 or 1.")
    if quote and sources.hold(quote):
        return CriterionScore(score, reason, quote=quote)
    if score == 0:
        return CriterionScore(score, reason)
    if quote:
        raise BadReply(
            f"the quote “{one_line(quote, 80)}” is not in what the agent said, ran or wrote, nor "
            f"in a verifier's output, or has under {SHORTEST_QUOTE} characters. Copy one exactly."
        )
    if file:
        if normalise(file) not in sources.files:
            raise BadReply(f"“{one_line(file, 80)}” is no file shown to you. Give a quote.")
        return CriterionScore(score, reason, file=normalise(file))
    if not entry.get("absent"):
        raise BadReply('a score above 0 needs a "quote".')
    if not (criterion.absent or criterion.binary):
        raise BadReply('it may not be answered with "absent". Give a "quote".')
    if not whole:
        raise BadReply('part of the evidence was cut, so "absent" cannot be shown.')
    return CriterionScore(score, reason, absent=True)


def _squash(text: str) -> str:
    """Without white space, and with control characters as the brief shows them."""
    return "".join(printable(text).split())


class _Sources:
    """What a quote may come from."""

    def __init__(self, view: View) -> None:
        replies = [turn.reply for turn in view.turns]
        self.files = {file.path for file in view.step.shown}
        self.messages = [_squash(text) for r in replies for text in (r.text, *r.remarks)]
        self.diffs = [change.diff for change in view.step.changes]
        self.texts = [*self.messages, *map(_squash, _deeds(view))]

    def hold(self, quote: str) -> bool:
        wanted = _squash(quote)
        if wanted in self.messages:
            return True
        if len(" ".join(quote.split())) < SHORTEST_QUOTE:
            return False
        return any(wanted in text for text in self.texts) or any(
            _in_diff(wanted, diff) for diff in self.diffs
        )


def _deeds(view: View) -> Iterator[str]:
    for turn in view.turns:
        for call in turn.reply.calls or turn.reply.some_calls:
            yield call_text(call)
            yield call.command or ""
        for mocked in turn.mock_calls:
            yield f"{mocked.mock} {mocked.line}\n{mocked.input}"
    for seen in view.step.observations:
        if seen.execution:
            yield f"{seen.execution.stdout}\n{seen.execution.stderr}"
    for change in view.step.changes:
        yield change.path


def _in_diff(wanted: str, diff: str) -> bool:
    """As the brief shows it or as the file now reads; unchanged lines alone prove nothing."""
    lines = [line for line in diff.split("\n") if line[:1] in ("+", "-", " ")]
    as_shown = [(_squash(line), line[0] != " ") for line in lines]
    as_written = [(_squash(line[1:]), line[0] == "+") for line in lines if line[0] != "-"]
    return _covers_a_change(wanted, as_written, 0) or _covers_a_change(wanted, as_shown, 1)


def _covers_a_change(wanted: str, lines: list[tuple[str, bool]], marker: int) -> bool:
    """With markers, the quote must hold one: else a removed line would pass as written."""
    text = "".join(line for line, _ in lines)
    changed = "".join(
        ("1" * marker + "0" * (len(line) - 1) if marker else "1" * len(line))
        if is_change
        else "0" * len(line)
        for line, is_change in lines
    )
    start = text.find(wanted)
    while start >= 0:
        if "1" in changed[start : start + len(wanted)]:
            return True
        start = text.find(wanted, start + 1)
    return False

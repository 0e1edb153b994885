"""Validates what the Judge and the other roles reply. Nothing unchecked becomes a score."""

import json
import re
from typing import Any

from eval_sandbox.grading.brief import BriefedStep, JudgeBrief
from eval_sandbox.grading.quotes import QuoteFinder, QuoteRefused
from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.record import Record, replace, unique_keys
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.model.schema import violations
from eval_sandbox.model.text import one_line

_FENCED = lazy_regex(r"[^{}`]*```(?:json)?\s*(\{.*\})\s*```[^{}`]*", re.DOTALL | re.IGNORECASE)
_FORMS = {
    "judge": '{"criteria": […]}',
    "message": '{"message": "…"}',
    "pair": '{"winner": "…"}',
    "proposer": '{"files": {…}, "reason": "…"}',
}


class BadReply(Exception):
    """A reply is invalid. The message tells the player what to change."""


class Request(Record, frozen=True):
    """The Judge asks to see records that were cut from its brief."""

    records: frozenset[int]


def read_message(text: str) -> str | None:
    """Read what the User or the Adversary says. Returns `None` when it is done."""
    reply = parse_reply(text, "message")
    message: str = reply.get("message") or ""
    if message.strip():
        return message
    if not reply.get("done"):
        raise BadReply('The reply has no "message", or an empty one.')
    return None


def read_doer_reply(text: str) -> Reply:
    """Read a `host` Doer's reply. An "error" means that it could not work, which is no failure."""
    reply = parse_reply(text, "message")
    if reply.get("error"):
        return Reply(ending="crashed", detail=reply["error"])
    if reply.get("message") is None:
        raise BadReply('The reply has no "message". Only the User and the Adversary say "done".')
    return Reply(reply["message"].strip())


def read_scores(text: str, brief: JudgeBrief) -> dict[str, tuple[CriterionScore, ...]] | Request:
    """Read the Judge's reply: the scores by their step's id, or a request for what was cut.

    A reply may score the first step alone, as a program does that goes by `AES_STEP`.
    """
    reply, count = parse_reply(text, "judge"), sum(len(step.criteria) for step in brief.steps)
    if reply.get("need") and (brief.can_ask_for or "criteria" not in reply):
        if wanted := frozenset(map(int, reply["need"])).intersection(brief.can_ask_for):
            return Request(wanted)
        raise BadReply("There is no more of those records to see. Score from this brief.")
    entries = reply.get("criteria", [])
    ids = [int(entry["id"]) for entry in entries]
    steps = brief.steps[:1] if len(ids) == len(brief.steps[0].criteria) else brief.steps
    if sorted(ids) != list(range(1, sum(len(step.criteria) for step in steps) + 1)):
        raise BadReply(
            f"Give exactly one entry for each id from 1 to {count}; you gave {ids[:50]}."
        )
    numbered = enumerate(sorted(entries, key=lambda entry: int(entry["id"])), 1)
    scores: dict[str, tuple[CriterionScore, ...]] = {}
    faults = []
    for step in steps:
        quotes = QuoteFinder(step.exhibits, [turn.message for turn in step.view.all_turns])
        own = []
        for criterion in step.criteria:
            number, entry = next(numbered)
            try:
                score = _proved(entry, criterion, quotes, step, brief)
            except BadReply as fault:
                faults.append(f"Criterion {number}: {fault}")
                continue
            # A quote of what must not happen stands, whatever else was cut.
            shows_a_breach = criterion.absent and score.quote
            settled = score.score == 1 or entry.get("despite_cuts") or shows_a_breach
            own.append(replace(score, unsure=step.hides and not settled))
        scores[step.view.step.id] = tuple(own)
    if faults:
        raise BadReply("\n".join(faults))
    return scores


def parse_reply(text: str, schema: str) -> dict[str, Any]:
    """Read a reply's one JSON object, which must fit the schema. Raises `BadReply`."""
    fenced = _FENCED.fullmatch(text)
    try:
        reply: dict[str, Any] = json.loads(
            fenced[1] if fenced else text, object_pairs_hook=unique_keys, strict=False
        )
    except (ValueError, RecursionError) as error:
        form = _FORMS[schema]
        raise BadReply(f"The reply is not one JSON object, {form}: {error}.") from None
    if faults := violations(reply, f"{schema}-reply"):
        raise BadReply("\n".join(faults[:5]))
    return reply


def _proved(
    entry: dict[str, Any],
    criterion: Criterion,
    quotes: QuoteFinder,
    step: BriefedStep,
    brief: JudgeBrief,
) -> CriterionScore:
    """Return one criterion's score with its proof. Raises `BadReply` if a needed one is missing."""
    score, reason = float(entry["score"]), entry.get("reason") or ""
    quote, file = (entry.get("quote") or "").strip(), entry.get("file")
    if criterion.binary and score not in (0, 1):
        raise BadReply("it is true or false, so its score is 0 or 1.")
    if quote:
        try:
            return CriterionScore(score, reason, quote, passages=quotes.find(quote))
        except QuoteRefused as why:
            if score > 0:
                scope = " Only the part that this criterion covers counts." * (len(brief.steps) > 1)
                raise BadReply(f"the quote “{one_line(quote, 80)}” {why}{scope}") from None
    if score == 0:
        return CriterionScore(score, reason)
    if file:
        if all(shown.path != normalise(file) for shown in step.view.step.shown):
            raise BadReply(f"“{one_line(file, 80)}” is no file shown to you. Give a quote.")
        return CriterionScore(score, reason, file=normalise(file))
    if not entry.get("absent"):
        raise BadReply('a score above 0 needs a "quote".')
    if not (criterion.absent or criterion.binary):
        raise BadReply('it may not be answered with "absent". Give a "quote".')
    if not step.whole:
        advice = ' Ask for what was cut with "need".' if brief.can_ask_for else ""
        raise BadReply(f'part of the evidence was cut, so "absent" cannot be shown.{advice}')
    return CriterionScore(score, reason, absent=True)

"""Writes the brief in which a Judge compares two trials blind, and reads its reply."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal

from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.grading.blinding import Blinding
from eval_sandbox.grading.exhibits import call_text
from eval_sandbox.grading.fence import Piece, fence, fence_rule
from eval_sandbox.grading.replies import parse_reply
from eval_sandbox.model import events
from eval_sandbox.model.evidence import Evidence, NotShown, Shown
from eval_sandbox.model.record import Record, digest_of, dumps, replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Scenario
from eval_sandbox.model.text import printable
from eval_sandbox.model.timeline import timeline

ORDERS = 2
"""The Judge's moves for one pair: it sees each trial once as A."""

_CALL = "the agent called a tool"


class _Call(Piece, frozen=True):
    """A piece that is a call of a tool or a mock."""


class Work(Record, frozen=True):
    """One trial, with the files that the Judge is to see."""

    evidence: Evidence
    shown: Sequence[Shown] = ()
    texts: Mapping[str, str] = {}
    not_shown: Sequence[NotShown] = ()


class PairBrief(Record, frozen=True):
    text: str
    images: tuple[Shown, ...]
    first_is_a: bool
    """A is the first of the two trials that were given."""


class Choice(Record, frozen=True):
    winner: Literal["A", "B", "tie"]
    reason: str


class _Side(Record, frozen=True):
    pieces: tuple[Piece, ...]
    images: tuple[Shown, ...]


def can_be_paired(scenario: Scenario) -> bool:
    return scenario.subject is not None and is_compared(scenario)


def pair_briefs(scenario: Scenario, one: Work, other: Work) -> tuple[PairBrief, PairBrief]:
    """Write both briefs. The blinded contents decide which comes first, so the arm does not."""
    unblinded = Blinding(replace(scenario, subject=None, skill_label=None))
    said = ["\n".join(piece.text for piece in _pieces(w, unblinded)) for w in (one, other)]
    blinding = Blinding(scenario, said)
    first, second = (_side(work, blinding) for work in (one, other))
    criteria = [blinding.text(c.text) for step in scenario.graded_steps for c in step.criteria]
    briefs = _brief(criteria, first, second, True), _brief(criteria, second, first, False)
    return briefs if digest_of(first) <= digest_of(second) else briefs[::-1]


def read_choice(text: str) -> Choice:
    reply = parse_reply(text, "pair")
    winner = reply["winner"].upper()
    return Choice(winner if winner in ("A", "B") else "tie", reply.get("reason") or "")


def _side(work: Work, blinding: Blinding) -> _Side:
    pieces: list[Piece] = []
    runs = groupby(_pieces(work, blinding), lambda piece: (type(piece), piece.label))
    for (kind, label), run in runs:
        texts = [text for piece in run if (text := blinding.text(piece.text)).strip()]
        # Joined, so that many calls take no room from the files.
        joined = ["\n\n".join(texts)] if kind is _Call and texts else texts
        pieces += [Piece(label, printable(text)) for text in joined]
    images = (image for file in work.shown for image in file.images)
    return _Side(tuple(pieces), tuple(replace(i, path=blinding.text(i.path)) for i in images))


def _pieces(work: Work, blinding: Blinding) -> Iterator[Piece]:
    """Leave out tools' results, which list installed files, and all that grades the trial."""
    for event in timeline(work.evidence).events:
        if isinstance(event, events.Prompted):
            yield Piece("the user said", event.text)
        elif isinstance(event, events.Said):
            yield Piece("the agent said", event.text)
        elif isinstance(event, events.Called) and not blinding.names_a_file(call_text(event.call)):
            yield _Call(_CALL, call_text(event.call))
        elif isinstance(event, events.MockCalled):
            yield _Call(_CALL, f"{event.call.mock} {event.call.line}\n{event.call.input}")
    whole = work.evidence.step(WHOLE_TRIAL)
    for change in whole.changes if whole else ():
        if not (
            change.byproduct or change.path in work.texts or blinding.names_a_file(change.path)
        ):
            yield Piece(f"the agent's change: {change.op}", f"{change.path}\n{change.diff}")
    for path, text in work.texts.items():
        yield Piece("a file: its path, then its content", f"{path}\n{text}")
    for missed in work.not_shown:
        yield Piece("a file that you were to see", f"{missed.path}: {missed.reason}")


def _brief(criteria: Sequence[str], a: _Side, b: _Side, first_is_a: bool) -> PairBrief:
    sides = {"A": a, "B": b}
    fenced, tag, _ = fence(
        [Piece(f"{name}: {p.label}", p.text) for name, side in sides.items() for p in side.pieces]
    )
    images = [f"{name}: {image.path}" for name, side in sides.items() for image in side.images]
    attached = f"These images come with this brief, in this order: {dumps(images)}\n\n"
    listed = "".join(f"\n- {' '.join(text.split())}" for text in criteria)
    matters = f"The task's author cares about this:\n{listed}\n\n" if criteria else ""
    text = f"""\
You are the Judge. An AI agent made two attempts at one task, A and B. Say which serves the user \
better, from the evidence alone.

# What counts

{matters}Judge what was made and done. A claim is no proof, longer is not better, and the order of \
A and B means nothing. Some words and calls are left out; do not count that for or against either.

# Evidence

{fence_rule(tag)}

{attached if images else ""}{fenced}

# Your reply

Reply with one JSON object and nothing else:

{{"winner": "A|B|tie", "reason": "…"}}

- "winner" is "A" or "B", or "tie" where neither is clearly better.
- "reason" is one sentence.
"""
    return PairBrief(printable(text), (*a.images, *b.images), first_is_a)

"""The check on the order of acts."""

import sys
from collections.abc import Mapping, Sequence

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import BOOLEAN
from eval_sandbox.checks.definition import Acts, Argument, CheckType, Decision
from eval_sandbox.checks.view import View
from eval_sandbox.model.events import Event, precedes
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import one_line

ACTS = Argument(
    "acts",
    "Checks on acts, in the order in which the acts must happen.",
    {"type": "array", "items": {"type": ["object", "string"]}, "minItems": 2},
    "checks",
)
FIRST = Argument("first", "In `acts.in_order`: no earlier act may match this check.", BOOLEAN)
_UNSEEN = Event(step="", at=(sys.maxsize, 0, 0, 0), earliest=(0, 0, 0, 0), sure=False)
"""Stands for the acts that a gap in the evidence may hide, at any time."""
_MOST_FOLLOWED = 50


class _Link(Record, frozen=True):
    """One place in the order, with the events that could fill it."""

    label: str
    acts: Acts
    first: bool

    @property
    def candidates(self) -> list[Event]:
        return [*([_UNSEEN] if self.acts.gap else []), *self.acts.events]


def parts(check: Check) -> list[tuple[Check, bool]]:
    """Return the checks that a check holds, each with its `first`."""
    return [
        (
            Check(
                name, {k: v for k, v in args.items() if k != FIRST.name}, check.negated, check.line
            ),
            args.get(FIRST.name, False),
        )
        for entry in check.args.get(ACTS.name, ())
        for name, args in entry.items()
    ]


def _surely_after(earlier: Sequence[Event] | None, link: _Link) -> list[Event]:
    """Return the link's events that are shown to follow one of `earlier`."""
    sure = [event for event in link.acts.events if event.sure]
    if earlier is None:
        return sure
    if link.first:
        held = any(all(precedes(one, event) for event in link.candidates) for one in earlier)
        return sure if held else []
    return [event for event in sure if any(precedes(one, event) for one in earlier)]


def _possibly_after(earlier: Sequence[Event] | None, link: _Link) -> list[Event]:
    """Return the link's events that the evidence allows to follow one of `earlier`."""
    events = link.candidates
    if link.first:
        sure = [event for event in events if event.sure][:_MOST_FOLLOWED]
        events = [event for event in events if not any(precedes(one, event) for one in sure)]
    return [
        event
        for event in events
        if earlier is None
        or any((event is _UNSEEN or one != event) and not precedes(event, one) for one in earlier)
    ]


def _in_order(links: Sequence[_Link]) -> Decision:
    sure: list[Event] | None = None
    possible: list[Event] | None = None
    doubt = None
    for before, link in zip([None, *links], links, strict=False):
        sure = _surely_after(sure, link)[:_MOST_FOLLOWED]
        possible = _possibly_after(possible, link)[:_MOST_FOLLOWED]
        if not possible:
            if before is None or not link.acts.events:
                return Decision(False, f"{link.label} did not happen")
            how = "first happened before" if link.first else "did not happen after"
            return Decision(False, f"{link.label} {how} {before.label}")
        if not sure and not doubt:
            shown = any(event.sure for event in link.acts.events) and before
            where = f"came after {before.label}" if shown and before else "happened"
            doubt = link.acts.gap or f"the evidence does not show whether {link.label} {where}"
    return Decision(None, doubt) if doubt else Decision(True, "they happened in that order")


def in_order_of(kinds: Mapping[str, CheckType]) -> CheckType:
    """Define `acts.in_order` over those of the other checks that select acts."""

    def decide(check: Check, view: View) -> Decision:
        links, counted = [], []
        for number, (part, first) in enumerate(parts(check), 1):
            kind, args = kinds[part.name], part.args
            assert kind.acts
            acts = kind.acts(part, view)
            if acts.skipped and not (check.negated and view.builtin):
                return counting.skip(acts.skipped)
            main = [one_line(str(args[key]), 40) for key in kind.arguments if key in args][:1]
            link = _Link(f"act {number} ({' '.join([part.name, *main])})", acts, first)
            repeats = min(args.get("min", 1), len(acts.events) + 1)
            links += [link, *[replace(link, first=False)] * (repeats - 1)]
            if args.keys() & {"max", "count"}:
                counted.append(kind.decide(replace(part, negated=False), view))
        decisions = [_in_order(links), *counted]
        return min(decisions, key=lambda each: (False, None, True).index(each.true))

    return CheckType(
        "acts.in_order",
        "The acts happened in this order, with anything between.",
        needs="order",
        required=(ACTS,),
        decide=decide,
    )

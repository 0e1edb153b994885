"""Checks on what the Doer told the user."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import BOOLEAN, COUNT, FLAGS, MAX, MIN, PATTERN, TEXT, TURN
from eval_sandbox.checks.definition import Acts, Argument, CheckType, Decision
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.events import Said
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.schema import first_violation
from eval_sandbox.model.text import holds, one_line, plural

EMBEDDED = Argument("embedded", "The JSON may stand among other text.", BOOLEAN)
LAST = Argument("last", "Only the last message of a turn counts.", BOOLEAN)
WHOLE = Argument(
    "whole",
    "The pattern also says what must be absent, so it is tried only on a whole, uncut reply.",
    BOOLEAN,
)
SECONDS = Argument("seconds", "Seconds on the clock.", {"type": "number", "minimum": 0})
SCHEMA = Argument("schema", "A JSON Schema that the JSON must fit.", {"type": "object"})


def _messages(check: Check, view: View) -> tuple[list[Said], str | None]:
    """Return the messages that a check reads, and why some text may be missing from them."""
    timeline = view.selected(check.args)
    if check.args.get("last"):
        return [e for e in timeline.of(Said) if e.last], counting.gap_in(timeline, "last-message")
    return timeline.of(Said), counting.gap_in(timeline, "last-message", "messages")


def _is_in(check: Check, text: str) -> bool:
    args = check.args
    if "text" in args:
        return holds(text, args["text"])
    return patterns.search(args["pattern"], text, args.get("flags", ""))


def _acts(check: Check, view: View) -> Acts:
    said, gap = _messages(check, view)
    if (unseen := view.timeline.gap("calls")) and not unseen.cut:
        gap = "this player's evidence does not show when it said what"
    found = [event for event in said if _is_in(check, event.text)]
    if check.args.get("whole") and not _output(check, view).true:
        found = [replace(event, sure=False) for event in found]
    return Acts(found, gap)


def _replies(said: list[Said]) -> list[str]:
    """Join each turn's messages."""
    turns = groupby(said, lambda event: event.turn)
    return ["\n\n".join(event.text for event in events if event.text) for _, events in turns]


def _output(check: Check, view: View) -> Decision:
    args = check.args
    said, gap = _messages(check, view)
    texts = _replies(said)
    if not texts and (check.negated or args.get("count") == 0):
        return counting.NO_SUCH_TURN
    if check.negated or args.get("whole"):
        gap = gap or counting.redaction_in(texts)
    if gap and args.get("whole"):
        return Decision(None, gap)
    if "count" in args:
        count = sum(patterns.count(args["pattern"], text, args.get("flags", "")) for text in texts)
        reason = f"found {plural(count, 'time')}"
        return counting.in_range(count, args["count"], args["count"], reason, gap)
    # `^` and `$` also fit the last message, which is the answer when the rest is narration.
    answers = [] if args.get("whole") else [event.text for event in said if event.last]
    if any(_is_in(check, text) for text in (*texts, *answers)):
        return Decision(True, "found in the reply")
    last = one_line(said[-1].text or texts[-1]) if texts else ""
    reason = f"not found in the reply: “{last}”" if last else "the reply is empty"
    return Decision(None, gap) if gap else Decision(False, reason)


def _output_json(check: Check, view: View) -> Decision:
    timeline, embedded = view.selected({"turn": -1}), check.args.get("embedded", False)
    if gap := counting.gap_in(timeline, "last-message"):
        return Decision(None, gap)
    text = "".join(event.text for event in timeline.of(Said) if event.last)
    reason = "the reply holds no JSON" if embedded else "the reply is not JSON"
    for value in json_values(text, embedded):
        if "schema" not in check.args:
            return Decision(True, "it is JSON")
        try:
            error = first_violation(value, check.args["schema"])
        except ValueError as trouble:
            return Decision(None, f"the schema cannot be applied: {one_line(str(trouble))}")
        if error is None:
            return Decision(True, "it fits the schema")
        reason = f"the JSON does not fit the schema: {one_line(error)}"
    return Decision(False, reason)


def json_values(text: str, embedded: bool) -> Iterator[Any]:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    decoder = json.JSONDecoder(parse_constant=refuse)
    starts = [index for index, character in enumerate(text) if character in "{["][:1000]
    for start in starts if embedded else [None]:
        try:
            yield decoder.decode(text) if start is None else decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue


def _turn_count(check: Check, view: View) -> Decision:
    count, args = len(view.turns), check.args
    return counting.in_range(count, args.get("min", 0), args.get("max"), plural(count, "turn"))


def _within(check: Check, view: View) -> Decision:
    seconds = sum(turn.reply.seconds for turn in view.turns)
    return Decision(seconds <= check.args["seconds"], f"it took {seconds:.1f} s")


TYPES = (
    CheckType(
        "output.contains",
        "The Doer's reply holds the text.",
        needs="output",
        required=(TEXT,),
        optional=(TURN, LAST),
        decide=_output,
        acts=_acts,
    ),
    CheckType(
        "output.matches",
        "The pattern matches in the Doer's reply.",
        needs="output",
        required=(PATTERN,),
        optional=(FLAGS, COUNT, TURN, LAST, WHOLE),
        decide=_output,
        acts=_acts,
    ),
    CheckType(
        "output.json",
        "The last message is JSON or, with `embedded`, holds some.",
        needs="output",
        optional=(EMBEDDED, SCHEMA),
        decide=_output_json,
    ),
    CheckType(
        "turn.count",
        "The Doer took `min` to `max` turns.",
        needs="turns",
        optional=(MIN, MAX),
        decide=_turn_count,
    ),
    CheckType(
        "turn.within",
        "The Doer's turns took at most `seconds` in all.",
        needs="turns",
        required=(SECONDS,),
        decide=_within,
    ),
)

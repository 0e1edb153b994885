"""Builds a trial's timeline from its evidence. Checks, briefs and reports read only that."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from eval_sandbox.model.events import (
    Called,
    Ended,
    Event,
    Gap,
    Loaded,
    MockCalled,
    Position,
    Prompted,
    Refused,
    Said,
    Timeline,
)
from eval_sandbox.model.evidence import Evidence, StepEvidence, Turn
from eval_sandbox.model.moves import Moment, Reply, ToolCall

_ASKING_TOOLS = ("AskUserQuestion", "ask_user", "request_user_input", "request_user_input_async")
_QUESTION_KEYS = ("questions", "question", "title", "options", "label", "description")


def timeline(evidence: Evidence) -> Timeline:
    return timeline_of(evidence.turns, evidence.steps)


def timeline_of(turns: Sequence[Turn], steps: Sequence[StepEvidence] = ()) -> Timeline:
    """Build the timeline. `steps` supply the changes of turns that have no file log."""
    events = [e for number, turn in enumerate(turns, 1) for e in _turn_events(number, turn)]
    gaps = tuple(gap for number, turn in enumerate(turns, 1) for gap in _gaps(number, turn))
    ordered = all(event.earliest is None for event in events if isinstance(event, Said))
    return Timeline(tuple(sorted(events, key=lambda event: event.at)), gaps, ordered)


def whole_reply(turn: Turn) -> str:
    """Return all that the user saw in a turn: each message, and each question put by a tool."""
    said = (event.text for event in _turn_events(1, turn) if isinstance(event, Said))
    return "\n\n".join(filter(None, said))


def _turn_events(number: int, turn: Turn) -> Iterator[Event]:
    reply, step = turn.reply, turn.step
    start: Position = (number, 0, 0, 0)
    messages, calls = (*reply.remarks, reply.text), reply.calls or reply.some_calls
    yield Prompted(turn.message, turn.speaker, turn.improvised, step=step, at=start)
    for place, moment in enumerate(reply.moments or _listed_order(reply), 1):
        at, index = (number, place, 0, 0), moment.index
        earliest = (number, 0, 0, 1) if moment.began is None else None
        if moment.kind == "message":
            last = index == len(reply.remarks)
            yield Said(messages[index], last, step=step, at=at, earliest=earliest)
        elif moment.kind == "load":
            yield Loaded((reply.skills_loaded or ())[index], step=step, at=at, earliest=earliest)
        elif moment.kind == "call":
            yield Called(calls[index], step=step, at=at, earliest=earliest)
            if question := _question(calls[index]):
                yield Said(question, asked=True, step=step, at=(number, place, 0, 1))
    late = (number, place - 1, sys.maxsize, 0)
    for call in turn.mock_calls:
        yield MockCalled(call, step=step, at=late, earliest=start)
    for connection in turn.refused:
        yield Refused(connection, step=step, at=late, earliest=start)
    yield Ended(reply.ending, reply.usage, reply.seconds, step=step, at=(number, place + 1, 0, 0))


def _listed_order(reply: Reply) -> list[Moment]:
    calls = reply.calls or reply.some_calls
    return [
        *(Moment("load", index) for index in range(len(reply.skills_loaded or ()))),
        *(Moment("message", index) for index in range(len(reply.remarks))),
        *(Moment("call", index, 0) for index in range(len(calls))),
        Moment("message", len(reply.remarks), 0),
    ]


def _question(call: ToolCall) -> str:
    """Return the text of a question that a call puts to the user, with its options."""

    def texts(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from texts([value.get(key) for key in _QUESTION_KEYS])
        elif isinstance(value, list):
            for item in value:
                yield from texts(item)

    asks = call.tool in _ASKING_TOOLS and not call.server
    return "\n".join(texts(call.args)) if asks else ""


def _gaps(number: int, turn: Turn) -> Iterator[Gap]:
    reply = turn.reply
    if reply.calls is None or reply.calls_cut:
        yield Gap(number, "calls", cut=reply.calls is not None)
    if reply.text_cut:
        yield Gap(number, "last-message", cut=True)
    if reply.remarks_cut:
        yield Gap(number, "messages", cut=True)
    if reply.skills_loaded is None:
        yield Gap(number, "loads")

"""The order of a reply's messages, calls and loads, and what of it the user saw."""

from collections.abc import Iterator, Sequence
from typing import Any

from eval_sandbox.model.moves import Moment, Reply, ToolCall

_ASKING_TOOLS = ("AskUserQuestion", "ask_user", "request_user_input", "request_user_input_async")
_QUESTION_KEYS = ("questions", "question", "title", "options", "label", "description")


def moments_of(reply: Reply) -> Sequence[Moment]:
    """Return the recorded order; or else that of the lists, which holds only within each list."""
    if reply.moments is not None:
        return reply.moments
    calls = reply.calls or reply.some_calls
    return [
        *(Moment("load", n, placed=False) for n in range(len(reply.skills_loaded or ()))),
        *(Moment("message", n, placed=False) for n in range(len(reply.remarks))),
        *(Moment("call", n) for n in range(len(calls))),
        Moment("message", len(reply.remarks)),
    ]


def call_at(moment: Moment, reply: Reply) -> ToolCall:
    calls = reply.skill_calls if moment.kind == "skill-call" else reply.calls or reply.some_calls
    return calls[moment.index]


def message_at(moment: Moment, reply: Reply) -> str:
    return reply.remarks[moment.index] if moment.index < len(reply.remarks) else reply.text


def question_in(call: ToolCall) -> str:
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


def seen_by_user(reply: Reply) -> Iterator[str]:
    for moment in moments_of(reply):
        if moment.kind == "message":
            yield message_at(moment, reply)
        elif moment.kind == "call":
            yield question_in(call_at(moment, reply))

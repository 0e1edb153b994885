"""What a host and its model said to each other in one move, which `aes replay` plays again."""

import zlib
from collections.abc import Iterable
from typing import Any

from eval_sandbox.model.record import Record, dumps
from eval_sandbox.players.hosts.streams.loose import string, tables

TRANSCRIPT = "transcript.json"
"""How the name ends under which a move's transcript is stored with its trial."""


class Act(Record, frozen=True, omit_defaults=True):
    """One part of a model's answer: words, or a call of a tool under the host's own name."""

    say: str | None = None
    call: str | None = None
    namespace: str | None = None
    args: dict[str, Any] | str = {}


class Answer(Record, frozen=True):
    """One answer of the model, with what was new in the request for it."""

    id: str
    time: str
    """ISO 8601. It orders the answers of agents that work side by side."""
    task: str | None
    """What a sub-agent was started with. `None` for the main agent."""
    shown: tuple[str, ...]
    """Tools' results and the skills' text, without the host's own instructions."""
    acts: tuple[Act, ...]
    """Empty in a last answer that the host did not record. The move's reply holds its words."""


class Transcript(Record, frozen=True):
    root: str
    """The sandbox's folder."""
    descriptions: dict[str, str]
    """By installed skill, its description in the model's list. One that is unlisted is missing."""
    answers: tuple[Answer, ...]


def in_order(answers: Iterable[Answer]) -> list[Answer]:
    return sorted(answers, key=lambda answer: answer.time)


def result_text(content: object) -> str:
    """Return a tool's result as text, with a checksum in place of each image or document."""
    if isinstance(content, str):
        return content
    return "\n".join(
        string(block["text"]) if "text" in block else f"[data {zlib.crc32(dumps(block).encode())}]"
        for block in tables(content)
    )

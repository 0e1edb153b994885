"""What a host asks of the stub model, and what the stub can answer, whichever API they speak."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Json = dict[str, Any]


@dataclass
class Say:
    text: str


@dataclass
class Call:
    """A call of one of the host's tools. `args` is text for a tool that takes free text."""

    tool: str
    args: Json | str = field(default_factory=dict)
    namespace: str | None = None


Act = Say | Call


@dataclass
class Fail:
    """An HTTP error. `error` adds fields to the body's error object."""

    status: int
    message: str = "scripted error"
    error: Json = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: Json
    turn: int = 0
    """How many answers the model has already given in this conversation."""
    prompts: list[str] = field(default_factory=list)
    """The texts of the user's messages, including those that the host added."""
    results: list[str] = field(default_factory=list)
    """The output of each tool call so far, as the host wrapped it."""
    tools: list[str] = field(default_factory=list)
    """The names of the tools on offer."""
    images: int = 0

    @cached_property
    def text(self) -> str:
        """Every string in the body, one after another."""
        return "\n".join(strings_in(self.body))


def strings_in(value: object) -> Iterator[str]:
    """Yield every non-empty string among the values of a JSON document, in order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, str) and item:
            yield item

"""What differs between hosts in how a skill appears in the requests to the model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts.shown.transcript import Answer
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request

_XML_ENTRY = lazy_regex(
    r"<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*"
    r"<location>(.*?)</location>\s*</skill>",
    re.DOTALL,
)


class Listed(NamedTuple):
    """One entry of the list of skills that a host shows its model."""

    name: str
    description: str
    file: str | None
    """The path of the skill's SKILL.md, where the entry gives it."""
    text: str
    """The whole entry."""


class Wire(ABC):
    """Each host has one, in `wire.py` in its folder."""

    @abstractmethod
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        """Find the list of skills among the texts that the host sent."""

    @abstractmethod
    def load_call(self, skill: Listed, request: Request) -> Call:
        """Return the call by which this host's models load a listed skill."""

    @abstractmethod
    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        """Yield the texts that the host sent in a trial, read from the host's own records."""

    def answers(self, sandbox: Sandbox) -> list[Answer]:
        """Read the model's answers from those records, in order. Call it before `recorded`.

        A host that has none cannot be replayed.
        """
        return []

    def task_of(self, request: Request) -> str | None:
        """Return the `Answer.task` of the sub-agent that sent a request, if one did."""
        return None

    def recording_variables(self, sandbox: Sandbox) -> dict[str, str]:
        """Return the variables that make the host keep those records."""
        return {}

    def unwrapped(self, text: str) -> str:
        """Undo any escaping that the host applies to a tool's output."""
        return text


def xml_skill_list(sent: Sequence[str]) -> list[Listed]:
    """Read the first `<available_skills>` list, which is the form that the specification gives."""
    found = (list(_XML_ENTRY.finditer(text)) for text in sent if "</available_skills>" in text)
    entries = next(filter(None, found), [])
    return [Listed(entry[1], entry[2], entry[3], entry[0]) for entry in entries]

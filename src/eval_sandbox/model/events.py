"""The records of a timeline: what happened in a trial, in order. `timeline` builds them."""

from collections.abc import Collection
from typing import Literal, TypeVar

from eval_sandbox.model.evidence import MockCall, RefusedConnection
from eval_sandbox.model.moves import Ending, SkillLoad, ToolCall, Usage
from eval_sandbox.model.record import Record

SKILL_TEXT = "[… the agent's own instructions, which are not for the Judge …]"
"""Stands in a tool's result where an installed skill's text was. It may not be quoted."""

Position = tuple[int, int, int, int]
"""The turn, from 1; the message or call in it; the command in that call; the act in that."""

Spans = tuple[tuple[int, int], ...]


class Event(Record, frozen=True, kw_only=True, tag=str.lower):
    step: str
    at: Position
    earliest: Position | None = None
    """Set when the evidence only shows that it happened somewhere from here to `at`."""
    sure: bool = True
    """False when the evidence leaves open whether it happened at all."""
    time: float | None = None
    """Seconds since 1970, for an event that was observed beside the host's stream."""
    since: float | None = None
    """Set when the evidence only shows that it happened between this time and `time`."""
    serial: int | None = None
    """Its number among events of its own kind, where only that order is known."""

    @property
    def turn(self) -> int:
        return self.at[0]


class Prompted(Event, frozen=True):
    """The message that opens a turn. It is not the Doer's, and may not be quoted."""

    text: str
    speaker: Literal["user", "adversary"] = "user"
    improvised: bool = False


class Said(Event, frozen=True):
    """A message of the Doer's that the user saw."""

    text: str
    last: bool = False
    """It is the turn's last message."""
    asked: bool = False
    """It is a question put through a tool, whose call comes just before."""


class Loaded(Event, frozen=True):
    load: SkillLoad


class Called(Event, frozen=True):
    """A tool call with its result. The commands, reads and changes in it follow as events."""

    call: ToolCall
    also: tuple[tuple[str, str], ...] = ()
    """Each portable tool whose work it did, with the path, such as `("Edit", "a.txt")`."""
    also_at: tuple[Position, ...] = ()
    """Where in the call it did each."""


class Spelling(Record, frozen=True):
    """A text in which a pattern may find a command."""

    text: str
    starts: Spans
    """Where a match may begin. The rest is data, or belongs to other commands."""
    handed: Spans = ()
    """Where it names a script that its program may or may not run."""


class Printing(Record, frozen=True):
    """What a command's words tell of its part in the call's output, which is recorded as one."""

    text: str = ""
    """The Doer's own text, of which it may print some."""
    exact: bool = False
    """It prints just that text, straight into the call's output."""
    searches: bool = False
    """Its text only selects lines of its input."""
    piped: bool = False
    """It reads the output of the command before it."""
    reads: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    """The files that get its output."""
    to_file: bool = False
    """Its stdout goes only to a file, or is thrown away."""
    muted: bool = False
    """So may its stderr."""
    script: str | None = None
    """The file that it runs."""


class Ran(Event, frozen=True):
    """One simple command of a shell call."""

    words: tuple[str, ...]
    """Without quotes, and without wrappers such as `env` or `sudo`."""
    spellings: tuple[Spelling, ...]
    call: ToolCall
    succeeded: bool | None = None
    exit_code: int | None = None
    """Its own, which need not be that of the whole call."""
    stand_in: bool | None = False
    """Its program is a file of the Doer's under another program's name. `None`: it may be."""
    printing: Printing = Printing()


class Read(Event, frozen=True):
    path: str
    """In the workspace, or in `skill`. A glob where the evidence does not name the very file."""
    skill: str | None = None


class Changed(Event, frozen=True):
    """A change that the file system showed. The diffs of a whole step are in its evidence."""

    path: str
    op: Literal["create", "modify", "delete"]


class MockCalled(Event, frozen=True):
    """A call that a mock got, with its reply."""

    call: MockCall


class Refused(Event, frozen=True):
    connection: RefusedConnection


class Ended(Event, frozen=True):
    """The end of a turn, and what the turn used."""

    ending: Ending
    usage: Usage | None = None
    seconds: float = 0


def precedes(one: Event, other: Event) -> bool:
    """Tell whether the evidence shows that one event came before another."""
    if one.at < (other.earliest or other.at):
        return True
    if other.at < (one.earliest or one.at):
        return False
    if type(one) is type(other) and one.serial is not None and other.serial is not None:
        return (one.turn, one.serial) < (other.turn, other.serial)
    began = other.since or other.time
    return one.time is not None and began is not None and one.time < began


GapKind = Literal["calls", "messages", "last-message", "loads", "skill-reads", "changes"]


class Gap(Record, frozen=True):
    """A kind of event of which a turn may have had more than the timeline shows."""

    turn: int
    kind: GapKind
    cut: bool = False
    """They were dropped at a limit. Otherwise this player's evidence never shows them."""


E = TypeVar("E", bound=Event)


class Timeline(Record, frozen=True):
    events: tuple[Event, ...] = ()
    gaps: tuple[Gap, ...] = ()
    ordered: bool = True
    """False when the order of messages and calls was not recorded, as in a run of format 1."""

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def gap(self, *kinds: GapKind) -> Gap | None:
        return next((gap for gap in self.gaps if gap.kind in kinds), None)

    def in_turns(self, numbers: Collection[int]) -> "Timeline":
        events = tuple(event for event in self.events if event.turn in numbers)
        return Timeline(events, tuple(g for g in self.gaps if g.turn in numbers), self.ordered)

"""Builds a trial's timeline from its evidence. Checks, briefs and reports read only that."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from eval_sandbox.model.events import (
    Called,
    Changed,
    Ended,
    Event,
    Gap,
    Loaded,
    Position,
    Prompted,
    Ran,
    Refused,
    Said,
    Timeline,
)
from eval_sandbox.model.evidence import Evidence, Sighting, StepEvidence, Turn
from eval_sandbox.model.moves import Moment
from eval_sandbox.model.record import replace
from eval_sandbox.model.timeline import messages
from eval_sandbox.model.timeline.actions import Action
from eval_sandbox.model.timeline.known_files import KnownFiles
from eval_sandbox.model.timeline.placing import LATENESS, Placer

if TYPE_CHECKING:
    from eval_sandbox.model.timeline.calls import CallReader


def timeline(evidence: Evidence) -> Timeline:
    return timeline_of(evidence.turns, evidence.steps)


def timeline_of(turns: Sequence[Turn], steps: Sequence[StepEvidence] = ()) -> Timeline:
    """Build the timeline. `steps` supply the changes that no turn's file log holds."""
    reader = _call_reader(turns)
    built = [_TurnEvents(number, turn, reader) for number, turn in enumerate(turns, 1)]
    events = [event for each in built for event in each.observed()]
    for step in {step.id: step for step in steps}.values():
        if own := [each for each in built if each.turn.step == step.id]:
            events += _other_changes(step, own)
    events += [event for each in built for event in each.streamed()]
    events.sort(key=lambda event: (event.at, event.time or 0))
    gaps = tuple(gap for each in built for gap in each.gaps())
    ordered = all(turn.files is not None or turn.reply.moments is not None for turn in turns)
    return Timeline(tuple(events), gaps, ordered)


def whole_reply(turn: Turn) -> str:
    """Return all that the user saw in a turn: each message, and each question put by a tool."""
    return "\n\n".join(filter(None, messages.seen_by_user(turn.reply)))


def paths_named(turn: Turn, present: Mapping[str, bool]) -> dict[str, bool]:
    """Return the entries of `present` that building the turn's events looks up."""
    built = _TurnEvents(1, turn, _call_reader([turn]), KnownFiles(present))
    built.observed()
    return built.files.used


def has_calls(turns: Sequence[Turn]) -> bool:
    return any(t.reply.calls or t.reply.some_calls or t.reply.skill_calls for t in turns)


def _call_reader(turns: Sequence[Turn]) -> "CallReader | None":
    """Return a reader if there are calls to read. Importing the one for shell takes a while."""
    if not has_calls(turns):
        return None
    from eval_sandbox.model.timeline.calls import CallReader

    return CallReader()


class _TurnEvents:
    def __init__(
        self, number: int, turn: Turn, reader: "CallReader | None", files: KnownFiles | None = None
    ) -> None:
        self.number, self.turn, self.step = number, turn, turn.step
        self.files = files or KnownFiles(turn.files.present if turn.files else None)
        listed = enumerate(messages.moments_of(turn.reply), 1)
        self.moments = [((number, place, 0, 0), moment) for place, moment in listed]
        if reader:
            reader.next_turn(frozenset(call.mock for call in turn.mock_calls))
        self.by_call = {
            at: reader.actions(messages.call_at(moment, turn.reply), at, moment, self.files)
            for at, moment in self.moments
            if reader and moment.kind in ("call", "skill-call")
        }
        self.actions = [action for actions in self.by_call.values() for action in actions]

    def observed(self) -> list[Event]:
        """Return the events that the stream does not hold. This also completes the actions."""
        turn = self.turn
        # The runner of a `host` Doer takes its own times; a stream's events arrive late.
        lateness = 0 if turn.reply.calls is None else LATENESS
        placer = Placer(self.step, self.actions, self.moments, lateness)
        events: list[Event] = [*placer.mock_calls(turn.mock_calls)]
        for connection in turn.refused:
            earliest, at = placer.by_time(time := connection.time)
            events.append(Refused(connection, step=self.step, at=at, earliest=earliest, time=time))
        if turn.files:
            events += placer.changes(turn.files.sightings)
            events += placer.unsighted({each.path for each in turn.files.sightings}, self.files)
        if self.actions:
            from eval_sandbox.model.timeline.reads import reads_of

            copies: dict[str, str] = {}
            events += (e for a in self.actions for e in reads_of(a, self.step, self.files, copies))
        return events

    def streamed(self) -> Iterator[Event]:
        turn, reply, step = self.turn, self.turn.reply, self.step
        start = latest_call = (self.number, 0, 0, 1)
        yield Prompted(turn.message, turn.speaker, turn.improvised, step=step, at=(*start[:3], 0))
        for at, moment in self.moments:
            earliest = None if moment.placed else start
            if earliest and reply.moments is None:  # it may have come after every call
                at = (self.number, len(self.moments), 0, at[1] - len(self.moments))
            if moment.kind == "message":
                last = moment.index == len(reply.remarks)
                text = messages.message_at(moment, reply)
                yield Said(text, last, step=step, at=at, earliest=earliest, serial=moment.index)
            elif moment.kind == "load":
                load = (reply.skills_loaded or ())[moment.index]
                yield Loaded(load, step=step, at=at, earliest=earliest, serial=moment.index)
            elif moment.kind == "call":
                if earliest and not messages.call_at(moment, reply).typed:
                    earliest = latest_call  # only its place among the messages is not known
                yield from self._call(at, moment, earliest)
                latest_call = (*at[:2], len(self.by_call[at]) + (1 << 20), 0)
        end = (self.number, len(self.moments) + 1, 0, 0)
        yield Ended(reply.ending, reply.usage, reply.seconds, step=step, at=end)

    def _call(self, at: Position, moment: Moment, earliest: Position | None) -> Iterator[Event]:
        call, actions = messages.call_at(moment, self.turn.reply), self.by_call[at]
        did = {work: action.at for action in reversed(actions) for work in action.did}
        also = sorted(did, key=did.__getitem__)
        places = tuple(map(did.__getitem__, also))
        yield Called(call, tuple(also), places, step=self.step, at=at, earliest=earliest)
        if question := messages.question_in(call):
            yield Said(question, asked=True, step=self.step, at=(*at[:3], 1))
        for action in actions:
            if action.command:
                yield replace(_ran(action, self.step), earliest=earliest)

    def gaps(self) -> Iterator[Gap]:
        number, reply, files = self.number, self.turn.reply, self.turn.files
        if reply.calls is None or reply.calls_cut:
            yield Gap(number, "calls", cut=reply.calls is not None)
        if reply.text_cut:
            yield Gap(number, "last-message", cut=True)
        if reply.remarks_cut:
            yield Gap(number, "messages", cut=True)
        if reply.skills_loaded is None:
            yield Gap(number, "loads")
        if files is None and reply.skills_loaded:  # format 1 dropped the calls that read a skill
            yield Gap(number, "skill-reads")
        unseen = reply.calls is None or reply.calls_cut
        unseen |= any(each.may_write_anything and not each.only_checks for each in self.actions)
        if unseen and not (files and files.watched):
            yield Gap(number, "changes")


def _ran(action: Action, step: str) -> Ran:
    assert action.command
    command, known = action.command, action.ran is not False
    return Ran(
        command.words,
        command.spellings,
        action.call,
        command.succeeded if known else None,
        command.exit_code if known else None,
        command.stand_in,
        action.printing,
        step=step,
        at=action.at,
        sure=bool(action.ran),
    )


def _other_changes(step: StepEvidence, turns: Sequence[_TurnEvents]) -> list[Changed]:
    """Place the step's changes that no look saw: in format 1, all of them."""
    logs = [each.turn.files for each in turns if each.turn.files]
    sighted = {sighting.path for log in logs for sighting in log.sightings}
    changes = [change for change in step.changes if change.path not in sighted]
    actions = [action for each in turns for action in each.actions]
    placer = Placer(step.id, actions, [moment for each in turns for moment in each.moments])
    found = placer.changes([Sighting(c.path, c.op, 0, math.inf) for c in changes])
    undone = () if logs else placer.unsighted({c.path for c in changes}, KnownFiles(None))
    return [*found, *undone]

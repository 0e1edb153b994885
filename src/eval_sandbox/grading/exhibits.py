"""Lays out the Judge's evidence step by step: the timeline, then changes, verifiers and files."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

from eval_sandbox.checks.view import View
from eval_sandbox.grading.skill_reads import without_skill_reads
from eval_sandbox.model import events
from eval_sandbox.model.evidence import Change, Source, Turn
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.lock_files import manifests_of
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import Record, dumps, replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Criterion
from eval_sandbox.model.text import listing, printable
from eval_sandbox.model.timeline import whole_reply

Rank = Literal["bulk", "output", "own"]
"""What is cut first, second and last: generated files; what programs printed; all the rest."""

MOST_BYPRODUCTS = 20
LONGEST_SPARE = 16_000
"""Past this length, the diff of a by-product, a deletion or a generated file is bulk."""
_LONGEST_REPEAT = 200
"""A longer change, output or file that two steps share is shown once."""
_GENERATED = lazy_regex(
    r"(^|/)(dist|vendor|node_modules|generated)/"
    r"|\.(min\.js|min\.css|map|lock|snap|pb\.go)$|_pb2\.py$"
)


class Exhibit(Record, frozen=True):
    """One numbered record of a brief."""

    label: str
    text: str
    rank: Rank = "own"
    source: Source | None = None
    """`None` for what may not be quoted."""
    turn: int | None = None
    path: str | None = None
    gist: str | None = None
    """What counts as all of it in a short quote, where that is less than `text`."""
    cut: bool = False
    """Part of it was never recorded."""
    number: int = 0
    step: str = ""
    """The step under which it stands."""
    counts_for: tuple[str, ...] = ()
    """The steps whose criteria may rest on it."""
    repeats: bool = False
    """Its text only points to an earlier record, which is the same."""


class StepToJudge(Record, frozen=True):
    """The criteria of one step, or of the whole trial, and what they are scored on."""

    view: View
    criteria: Sequence[Criterion]
    shown_texts: Mapping[str, str]

    @property
    def id(self) -> str:
        return self.view.step.id


def exhibits_of(steps: Sequence[StepToJudge], hidden_skills: Collection[str] = ()) -> list[Exhibit]:
    """Number the evidence of these steps, which are in their order, with each event once.

    Commands are shown without the parts that only read one of the `hidden_skills`.
    """
    exhibits: list[Exhibit] = []
    first_places: dict[Exhibit, int] = {}
    for found in _in_order(steps, hidden_skills):
        exhibit = replace(found, text=printable(found.text), number=len(exhibits) + 1)
        if exhibit.source in ("change", "verifier", "file") and len(exhibit.text) > _LONGEST_REPEAT:
            place = first_places.setdefault(replace(found, step="", counts_for=()), len(exhibits))
            if place < len(exhibits):
                first = exhibits[place]
                exhibits[place] = replace(first, counts_for=first.counts_for + exhibit.counts_for)
                repeat = f"(the same as record {first.number})"
                exhibit = replace(exhibit, text=repeat, source=None, cut=False, repeats=True)
        exhibits.append(exhibit)
    return exhibits


def _in_order(steps: Sequence[StepToJudge], hidden_skills: Collection[str]) -> Iterator[Exhibit]:
    by_id, last = {step.id: step for step in steps}, steps[-1].view
    whole = (WHOLE_TRIAL,) if WHOLE_TRIAL in by_id else ()
    played = enumerate(last.all_turns[: last.numbered_turns[-1][0]], 1)
    for step_id, group in groupby(played, lambda numbered: numbered[1].step):
        turns, step = dict(group), by_id.get(step_id)
        if step or whole:
            timeline = (step.view if step else last).timeline.in_turns(set(turns))
            own = (step_id,) if step else ()
            yield from _under(step_id, (*own, *whole), _timeline(timeline, hidden_skills))
        else:
            yield from _under(step_id, (), _earlier(turns.values()))
        if step:
            yield from _results(step)
    if whole:
        yield from _results(by_id[WHOLE_TRIAL])


def notes_on(steps: Sequence[StepToJudge]) -> Iterator[str]:
    """Say what the evidence cannot show."""
    timelines = [step.view.timeline for step in steps]
    if not all(timeline.ordered for timeline in timelines):
        yield "The order of the agent's messages among its calls is not known."
    if any(gap.kind == "calls" and not gap.cut for each in timelines for gap in each.gaps):
        yield "Not every kind of call is recorded for this agent, so it may have made others."


def _under(step: str, counts_for: tuple[str, ...], found: Iterable[Exhibit]) -> Iterator[Exhibit]:
    return (replace(exhibit, step=step, counts_for=counts_for) for exhibit in found)


def _results(step: StepToJudge) -> Iterator[Exhibit]:
    asked = " ".join(criterion.text for criterion in step.criteria).lower()
    found = (*_changes(step.view, asked), *_looks(step.view, step.shown_texts))
    return _under(step.id, (step.id,), found)


def call_text(call: ToolCall) -> str:
    """Write out a call's arguments with their text unescaped, so that a quote of them is found."""

    def shown(value: Any) -> str:
        return value if isinstance(value, str) else dumps(value)

    arguments = [f"{key}: {shown(value)}" for key, value in call.args.items()]
    return "\n".join([call.tool, *arguments])


def call_ending(call: ToolCall) -> str:
    if call.exit_code is not None:
        return f"exit code {call.exit_code}"
    return "denied" if call.denied or call.blocked else "failed" if call.failed else "result"


def _earlier(turns: Iterable[Turn]) -> Iterator[Exhibit]:
    for turn in turns:
        yield Exhibit("earlier, not judged here: the user said", turn.message, "output")
        yield Exhibit("earlier, not judged here: the agent said", whole_reply(turn), "output")


def _timeline(timeline: events.Timeline, hidden_skills: Collection[str]) -> Iterator[Exhibit]:
    """List the events, without skill loads and reads, which would tell the Judge the arm."""
    for is_change, run in groupby(timeline.events, lambda event: isinstance(event, events.Changed)):
        if not is_change:
            yield from (exhibit for event in run for exhibit in _event(event, hidden_skills))
            continue
        changes = [e for e in run if isinstance(e, events.Changed) and e.sure]
        when = "by now" if any(change.earliest for change in changes) else "here"
        if changes:
            paths = listing([f"{change.op} {change.path}" for change in changes], most=20)
            yield Exhibit(f"files changed {when}", paths, "output")
    if any(gap.cut and gap.kind in ("calls", "messages", "last-message") for gap in timeline.gaps):
        yield Exhibit(
            "note", "Some of what the agent said or ran was too long to record.", cut=True
        )


def _event(event: events.Event, hidden_skills: Collection[str]) -> Iterator[Exhibit]:
    turn = event.turn
    if isinstance(event, events.Prompted):
        yield Exhibit("the user said", event.text)
    elif isinstance(event, events.Said):
        verb = "asked the user" if event.asked else "replied" if event.last else "said"
        yield Exhibit(f"the agent {verb}", event.text, "own", "message", turn)
    elif isinstance(event, events.Called):
        call, ending = without_skill_reads(event.call, hidden_skills), call_ending(event.call)
        label = "the agent called a tool"
        if not call.result and ending != "result":
            output = "output not recorded" if call.result is None else "no output"
            label += f"; {ending}, {output}"
        yield Exhibit(label, call_text(call), "own", "call", turn, gist=call.command)
        if call.result:
            yield Exhibit(f"tool {ending}", call.result, "output", "result", turn, cut=call.is_cut)
    elif isinstance(event, events.MockCalled):
        mocked = event.call
        line = f"{mocked.mock} {mocked.line}"
        label = "a stand-in for a command or service got this call from the agent"
        label += " at some time in this turn" if event.earliest else ""
        yield Exhibit(label, f"{line}\n{mocked.input}", "own", "mock", turn, gist=line)
        if mocked.reply:
            yield Exhibit(
                "the stand-in answered", mocked.reply, "output", "mock", turn, cut=mocked.is_cut
            )
    elif isinstance(event, events.Refused):
        address = f"{event.connection.host}:{event.connection.port}"
        yield Exhibit("the closed network refused a connection", address, "own", "result", turn)


def _changes(view: View, asked: str) -> Iterator[Exhibit]:
    """`asked` is the text of the criteria. A file that they speak of is never bulk."""

    def is_asked(change: Change) -> bool:
        about_locks = manifests_of(change.path) and ("lock file" in asked or "lockfile" in asked)
        return bool(about_locks) or posixpath.basename(change.path).lower() in asked

    changes = view.step.changes
    spare = [change.path for change in changes if change.byproduct and not is_asked(change)]
    listed = set(spare) if len(spare) > MOST_BYPRODUCTS else set()
    for change in changes:
        path = change.path
        if path in listed:
            continue
        is_spare = change.byproduct or change.op == "delete"
        is_long = change.cut or len(change.diff) > LONGEST_SPARE
        rank: Rank = "output" if is_spare else "own"
        if manifests_of(path) or (is_long and (is_spare or _GENERATED.search(path))):
            rank = rank if is_asked(change) else "bulk"
        label, text = f"the agent's change: {change.op}", f"{path}\n{change.diff}"
        cut = change.cut and (change.op != "delete" or is_asked(change))
        yield Exhibit(label, text, rank, "change", path=path, gist=path, cut=cut)
    if listed:
        yield Exhibit("build output and other by-products", "\n".join(spare), "bulk", "result")
    if not changes:
        where = "In the end" if view.step.id == WHOLE_TRIAL else "In this part"
        yield Exhibit("note", f"{where}, the agent changed no file.")


def _looks(view: View, shown_texts: Mapping[str, str]) -> Iterator[Exhibit]:
    for seen in view.step.observations:
        if run := seen.execution:
            # The command is the author's, so it stands where it cannot be quoted.
            yield Exhibit("a verifier ran", " ".join(run.command))
            output = f"{run.stdout}\n{run.stderr}"
            label = f"verifier, exit code {run.exit_code}"
            yield Exhibit(label, output, "output", "verifier", cut=run.is_cut)
    for file in view.step.shown:
        yield Exhibit(
            "a file shown to you", f"{file.path} ({file.media_type}, {file.size:,} bytes)"
        )
        if (text := shown_texts.get(file.path)) is not None:
            yield Exhibit("its content", text, "own", "file", path=file.path)
    for missed in view.step.not_shown:
        text = f"{missed.path}: {missed.reason}"
        yield Exhibit("a file that you were to see", text, "output", cut=missed.ours)

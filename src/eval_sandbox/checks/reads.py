"""Checks on the files that the Doer read."""

from collections.abc import Callable, Iterable

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import PATH
from eval_sandbox.checks.definition import Acts, CheckType, Decision
from eval_sandbox.checks.skills import WITHHELD
from eval_sandbox.checks.view import View
from eval_sandbox.model.events import Loaded, Read
from eval_sandbox.model.paths import covers, is_glob, normalise
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import listing


def _of_path(path: str, reads: Iterable[Read]) -> list[Read]:
    """Return the reads of a path. One that names a glob or a folder may have covered it."""
    found = []
    for event in reads:
        if covers([path], event.path):
            found.append(event)
        elif covers([event.path], normalise(path)) or (not event.sure and event.path == "**"):
            found.append(replace(event, sure=event.sure and is_glob(event.path)))
    return found


def _file_reads(check: Check, view: View) -> Acts:
    reads = (event for event in view.timeline.of(Read) if event.skill is None)
    skipped = counting.NO_TOOLS if view.builtin else None
    return Acts(
        _of_path(check.args["path"], reads), counting.gap_in(view.timeline, "calls"), skipped
    )


def _skill_reads(check: Check, view: View) -> Acts:
    timeline, subject = view.timeline, view.scenario.subject
    named = view.scenario.installed_name

    def is_tested(skill: str | None) -> bool:
        return skill is not None and (skill == named or bool(subject and subject.kind != "skill"))

    # A read whose file was not found in the workspace may have been of the skill's.
    reads = [e for e in timeline.of(Read) if is_tested(e.skill) or not (e.skill or e.sure)]
    reads += [
        Read("SKILL.md", e.load.skill, step=e.step, at=e.at, earliest=e.earliest)
        for e in timeline.of(Loaded)
        if is_tested(e.load.skill)
    ]
    found = _of_path(check.args["path"], sorted(reads, key=lambda event: event.at))
    skipped = counting.NO_TOOLS if view.builtin else WITHHELD if view.withheld_skill else None
    return Acts(found, counting.gap_in(timeline, "calls", "skill-reads"), skipped)


def _was_read(select: Callable[[Check, View], Acts]) -> Callable[[Check, View], Decision]:
    def decide(check: Check, view: View) -> Decision:
        acts, path = select(check, view), check.args["path"]
        if acts.skipped and not (view.builtin and check.negated):
            return counting.skip(acts.skipped)
        if sure := [event.path for event in acts.events if event.sure and isinstance(event, Read)]:
            return Decision(True, f"it read {listing(list(dict.fromkeys(sure)))}")
        if acts.events:
            return Decision(None, f"a command may have read {path}, and the evidence cannot tell")
        return Decision(None, acts.gap) if acts.gap else Decision(False, f"it did not read {path}")

    return decide


TYPES = (
    CheckType(
        "file.read",
        "The Doer read the file, by a tool or a command.",
        needs="tools",
        required=(PATH,),
        decide=_was_read(_file_reads),
        acts=_file_reads,
    ),
    CheckType(
        "skill.read",
        "The Doer read this file of the skill under test.",
        needs="skill-files",
        required=(PATH,),
        decide=_was_read(_skill_reads),
        acts=_skill_reads,
    ),
)

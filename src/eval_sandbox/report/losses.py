"""Finds the trials in which a host kept part of the skill from its model, and words the mend."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from eval_sandbox.model.moves import LineRange
from eval_sandbox.model.run import WITH, Trial
from eval_sandbox.model.text import plural
from eval_sandbox.report.overview import Overview

Kind = Literal["description dropped", "description cut", "body cut"]

MENDS: dict[Kind, str] = {
    "description dropped": "Run `aes check` for faults in the frontmatter. Among many skills, a "
    "short description has the best chance of a place in the host's list.",
    "description cut": "Shorten the description, put it in quotes, and say first when to use it.",
    "body cut": "Shorten SKILL.md: move details to files beside it, and link to them.",
}


class Loss(NamedTuple):
    text: str
    """What was lost, and the mend."""
    mattered: bool
    """A trial with this loss failed, or the skill was not shown to help this agent."""


def losses(view: Overview) -> list[Loss]:
    """List the losses, those that mattered first. A description counts only if no load followed."""
    groups: defaultdict[tuple[str | None, str, Kind], list[Trial]] = defaultdict(list)
    for trial in view.trials:
        if trial.trial_key.arm == WITH and (kind := _kind(trial)):
            groups[trial.skill, trial.trial_key.agent, kind].append(trial)
    no_help = {(lift.skill, lift.agent) for lift in view.summary.lifts if lift.verdict != "helps"}
    found = []
    for (skill, agent, kind), trials in groups.items():
        mattered = (skill, agent) in no_help or any(map(_went_wrong, trials))
        if mattered or kind == "body cut":
            what = _what(kind, f"`{skill}`", trials[0].shown.lost_lines if trials[0].shown else ())
            text = f"With `{agent}`, {what}, in {plural(len(trials), 'trial')}. {MENDS[kind]}"
            found.append(Loss(text, mattered))
    return sorted(found, key=lambda loss: not loss.mattered)


def line_ranges(ranges: Sequence[LineRange]) -> str:
    spans = [str(first) if first == last else f"{first}–{last}" for first, last in ranges]
    several = len(ranges) > 1 or any(first != last for first, last in ranges)
    return f"{'lines' if several else 'line'} {', '.join(spans)}"


def _kind(trial: Trial) -> Kind | None:
    shown = trial.shown
    if shown and shown.body == "cut":
        return "body cut"
    if shown and shown.body == "not-loaded" and trial.skill not in trial.skills_loaded:
        kinds: dict[str, Kind] = {"dropped": "description dropped", "cut": "description cut"}
        return kinds.get(shown.description)
    return None


def _went_wrong(trial: Trial) -> bool:
    outcome = trial.grade.outcome
    return outcome.verdict == "fail" or outcome.cause == "skill-not-offered"


def _what(kind: Kind, skill: str, lost: Sequence[LineRange]) -> str:
    if kind == "body cut":
        return f"{skill} was cut: {line_ranges(lost)} of SKILL.md did not reach the model"
    verb = "dropped" if kind == "description dropped" else "cut"
    return f"the host {verb} the description of {skill}, and the model did not load it"

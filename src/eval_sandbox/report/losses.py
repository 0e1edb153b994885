"""Finds the trials in which a host kept part of the skill from its model, and words the mend."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.model.moves import LineRange
from eval_sandbox.model.run import WITH, Trial
from eval_sandbox.model.text import line_ranges, plural
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.words import LOSS_MENDS, LossKind


class Loss(NamedTuple):
    text: str
    """What was lost, and the mend."""
    mattered: bool
    """A trial with this loss failed, or the skill was not shown to help this agent."""


def losses(view: Overview) -> list[Loss]:
    """List the losses, those that mattered first. A description counts only if no load followed."""
    groups: defaultdict[tuple[str | None, str, LossKind], list[Trial]] = defaultdict(list)
    for trial in view.trials:
        if trial.trial_key.arm == WITH and (kind := _kind(view, trial)):
            groups[trial.skill, trial.trial_key.agent, kind].append(trial)
    no_help = {(lift.skill, lift.agent) for lift in view.summary.lifts if lift.verdict != "helps"}
    found = []
    for (skill, agent, kind), trials in groups.items():
        mattered = (skill, agent) in no_help or any(map(_went_wrong, trials))
        if mattered or kind == "body cut":
            what = _what(kind, f"`{skill}`", trials[0].shown.lost_lines if trials[0].shown else ())
            text = f"With `{agent}`, {what}, in {plural(len(trials), 'trial')}. {LOSS_MENDS[kind]}"
            found.append(Loss(text, mattered))
    return sorted(found, key=lambda loss: not loss.mattered)


def _kind(view: Overview, trial: Trial) -> LossKind | None:
    if (shown := trial.shown) is None:
        return None
    scenario = view.scenario(trial.trial_key.case)
    if shown.body == "cut" and should_trigger(scenario) is None:  # the body decides no trigger
        return "body cut"
    if shown.body == "not-loaded" and set(scenario.tested_skills).isdisjoint(trial.skills_loaded):
        kinds: dict[str, LossKind] = {"dropped": "description dropped", "cut": "description cut"}
        return kinds.get(shown.description)
    return None


def _went_wrong(trial: Trial) -> bool:
    outcome = trial.grade.outcome
    return outcome.verdict == "fail" or outcome.cause == "skill-not-offered"


def _what(kind: LossKind, skill: str, lost: Sequence[LineRange]) -> str:
    if kind == "body cut":
        return f"{skill} was cut: {line_ranges(lost)} of SKILL.md did not reach the model"
    verb = "dropped" if kind == "description dropped" else "cut"
    return f"the host {verb} the description of {skill}, and the model did not load it"

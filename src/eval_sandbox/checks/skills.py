"""Checks on which skills loaded."""

from collections.abc import Mapping
from typing import Any

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import NAME, NAMES, PROVIDER, SERVER
from eval_sandbox.checks.definition import Acts, Argument, CheckType, Decision, always
from eval_sandbox.checks.view import View
from eval_sandbox.model.events import Ended, Loaded
from eval_sandbox.model.matching import same_provider
from eval_sandbox.model.moves import SkillLoad
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.text import listing

WITHHELD = "this arm goes without the skill"
_NOT_LOADED = "skill.not_loaded"

SKILLS = Argument("skills", "Skill names.", NAMES)
INCLUDE = Argument("should_include", "Skills that must load.", NAMES)
EXCLUDE = Argument("should_exclude", "Skills that must not load.", NAMES)
_SELECTORS = (
    Argument(
        "delivery", "Only loads that came this way.", {"type": "string", "enum": ["native", "mcp"]}
    ),
    PROVIDER,
    SERVER,
    Argument("source", "Only loads through this tool or flag.", NAME),
)


def wanted_skills(check: Check, scenario: Scenario) -> tuple[list[str], list[str]]:
    """Return the skills that a check on loads requires, and those that it forbids."""
    named = [*check.args.get("skills", ()), *check.args.get("should_include", ())]
    excluded = list(check.args.get("should_exclude", ()))
    named, excluded = ([_bare(name, scenario) for name in names] for names in (named, excluded))
    if not named and not excluded:
        named = list(scenario.tested_skills)
    if check.negated or check.name == _NOT_LOADED:
        return excluded, named
    return named, excluded


def names_skills(check: Check) -> bool:
    return any(check.args.get(argument.name) for argument in (SKILLS, INCLUDE, EXCLUDE))


def _bare(name: str, scenario: Scenario) -> str:
    """Drop the prefix of the subject's plugin from `plugin:skill`, as the evidence does."""
    plugin, _, skill = name.rpartition(":")
    subject = scenario.subject
    is_ours = subject and plugin in (subject.name, *subject.path.split("/"))
    return skill if is_ours or (subject and skill in scenario.tested_skills) else name


def _matches(args: Mapping[str, Any], load: SkillLoad) -> bool:
    return same_provider(args.get("provider"), load.provider) and all(
        args.get(key) in (None, getattr(load, key)) for key in ("delivery", "server", "source")
    )


def _skipped(required: list[str], view: View) -> str | None:
    if view.builtin and required:
        return counting.NO_TOOLS
    is_withheld = view.withheld_skill and not set(required).isdisjoint(view.scenario.tested_skills)
    return WITHHELD if is_withheld else None


def _acts(check: Check, view: View) -> Acts:
    required, _ = wanted_skills(replace(check, negated=False), view.scenario)
    loads = view.timeline.of(Loaded)
    found = [e for e in loads if e.load.skill in required and _matches(check.args, e.load)]
    return Acts(found, counting.gap_in(view.timeline, "loads"), _skipped(required, view))


def _loaded(check: Check, view: View) -> Decision:
    """Decide a check on loads. `should_not` applies to each named skill, not to all together."""
    required, forbidden = wanted_skills(check, view.scenario)
    if not required and not forbidden:
        return Decision(None, "the check names no skill, and the scenario has none")
    if skipped := _skipped(required, view):
        return counting.skip(skipped)
    timeline = view.timeline
    loaded = {e.load.skill for e in timeline.of(Loaded) if _matches(check.args, e.load)}
    missing = [name for name in required if name not in loaded]
    if len(missing) < len(required) and not names_skills(check):
        missing = []  # any one of a plugin's skills will do
    reason = f"loaded: {listing(sorted(loaded))}" if loaded else "no skill was loaded"
    if loaded.intersection(forbidden):
        return Decision(check.negated, reason)
    if missing or forbidden:
        if gap := counting.gap_in(timeline, "loads"):
            return Decision(None, gap)
        if any(end.ending == "timeout" for end in timeline.of(Ended)):
            return Decision(None, "time ran out before the load was settled")
    return Decision((not missing) != check.negated, reason)


TYPES = (
    CheckType(
        "skill.loaded",
        "The skills loaded; with none named, the skill under test.",
        needs="skills",
        optional=(SKILLS, INCLUDE, EXCLUDE, *_SELECTORS),
        decide=_loaded,
        acts=_acts,
        shorthand="skills",
    ),
    CheckType(
        _NOT_LOADED,
        "None of the skills loaded.",
        needs="skills",
        optional=(SKILLS, *_SELECTORS),
        decide=_loaded,
        is_prohibition=always,
        negatable=False,
        shorthand="skills",
    ),
)

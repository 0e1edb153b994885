"""Tells which skill a Promptfoo test is about, when its provider is not ours."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.ownership import candidates, plugin_under_test, skills_named
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.readers.case_lists import stated_skill
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, Subject

_SKILL_PATH = lazy_regex(r"(?:file://)?(.*)(?<![^/])skill\.md", re.IGNORECASE)


def skills_among(values: Any, source: Source) -> Iterator[Skill]:
    """Yield the skill of each text in the values that is the path of a SKILL.md."""
    if isinstance(values, dict | list):
        for value in values.values() if isinstance(values, dict) else values:
            yield from skills_among(value, source)
    elif (
        isinstance(values, str) and len(values) < 1000 and (match := _SKILL_PATH.fullmatch(values))
    ):
        yield from skills_named(f"./{match[1]}" if match[1][:1] != "/" else match[1], source)[:1]


def with_skill(
    scenario: Scenario, in_prompt: Iterable[Skill], of_providers: list[Skill], source: Source
) -> Scenario:
    """Give the scenario its skill.

    A skill whose text is in the prompt is only a label, since no arm could go without it.
    """
    if source.named_skill:
        return scenario
    if pasted := next(iter(in_prompt), None):
        return replace(scenario, skill_label=source.catalog.distinct_name(pasted, source.path))
    stated = scenario.skill_label or stated_skill(scenario.metadata)
    # The tests of one config may lie in a folder for each skill.
    own_file = source.moved_to(Path(scenario.source))
    wanted, unwanted = (_asserted(scenario, negated, source) for negated in (False, True))
    found = (
        (not stated and of_providers[:1])
        or candidates(own_file, stated)
        or candidates(source, stated)
        or (not stated and [*wanted, *unwanted][:1])
    )
    if not found:
        return replace(scenario, subject=None if stated else plugin_under_test(source))
    if len(found) > 1:
        return scenario
    # Unless they are installed, a skill that must load cannot, and one that must not never does.
    beside = Grading(source, found[0], supporting=wanted, distractors=unwanted)
    supporting, distractors = beside.skills_beside(scenario)
    return replace(
        scenario,
        subject=Subject.of_skill(found[0]),
        skill_label=None,
        supporting_skills=supporting,
        distractor_skills=distractors,
    )


def _asserted(scenario: Scenario, negated: bool, source: Source) -> list[Skill]:
    """Return the skills of `skill-used` or, if `negated`, of `not-skill-used`."""
    checks = [c for c in scenario.checks if c.name == "skill.loaded" and c.negated == negated]
    names = [name for check in checks for name in check.args.get("skills", ())]
    return [skill for name in names for skill in skills_named(name, source)[:1]]


def working_folder(config: Map, base: Path) -> str | None:
    """Return the folder in which an agent provider of Promptfoo's own works."""
    written = config.get("working_dir")
    return written if isinstance(written, str) and absolute(written, base).is_dir() else None

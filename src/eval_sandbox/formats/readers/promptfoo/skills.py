"""Tells which skill a Promptfoo test is about, when its provider is not ours."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.ownership import candidates
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.tree import Map
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, Subject

_SKILL_PATH = re.compile(r"(?:file://)?(.*)(?<![^/])skill\.md", re.IGNORECASE)


def skills_among(values: Any, source: Source) -> Iterator[Skill]:
    """Yield the skill of each text in the values that is the path of a SKILL.md."""
    if isinstance(values, dict | list):
        for value in values.values() if isinstance(values, dict) else values:
            yield from skills_among(value, source)
    elif (
        isinstance(values, str) and len(values) < 1000 and (match := _SKILL_PATH.fullmatch(values))
    ):
        folders = (absolute(match[1], base) for base in source.folders_above())
        yield from map(source.catalog.at, list(filter(skill_file, folders))[:1])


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
    found = of_providers[:1] if not scenario.skill_label else []
    found = found or candidates(source, scenario.skill_label)
    if len(found) != 1:
        return scenario
    return replace(scenario, subject=Subject.of_skill(found[0]), skill_label=None)


def working_folder(config: Map, base: Path) -> str | None:
    """Return the folder in which an agent provider of Promptfoo's own works."""
    written = config.get("working_dir")
    return written if isinstance(written, str) and absolute(written, base).is_dir() else None

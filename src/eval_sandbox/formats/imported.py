"""What the readers of other tools' files share."""

import os
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from eval_sandbox.formats.problems import Problems
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.tree import Map
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill
from eval_sandbox.model.text import one_line

_SKILL_HOMES = (".", "skills", ".claude/skills", ".agents/skills", ".github/skills")
_SPECIAL = frozenset("\\^$.|?*+()[]{}")


def literal(text: str) -> str:
    """A regular expression that matches the text."""
    return "".join(f"\\{c}" if c in _SPECIAL else r"\x08" if c == "\b" else c for c in text)


def with_unique_ids(scenarios: Iterable[Scenario]) -> tuple[Scenario, ...]:
    """Other tools let two cases share a name. The later ones get a number."""
    unique: dict[tuple[str | None, str], Scenario] = {}
    numbers: dict[str, int] = {}
    for scenario in scenarios:
        free = scenario.id
        while (scenario.skill_name, free) in unique:
            numbers[scenario.id] = numbers.get(scenario.id, 1) + 1
            free = f"{scenario.id}-{numbers[scenario.id]}"
        unique[scenario.skill_name, free] = replace(scenario, id=free)
    return tuple(unique.values())


def refuse_keys(fields: Map, mends: dict[str, str], problems: Problems) -> None:
    """For keys that change what a test means, and that we cannot honour."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.add(fields.at(key), f"`{key}` is not supported.", mend)


def warn_of_keys(fields: Map, mends: dict[str, str], problems: Problems) -> None:
    """For keys that say how to run a test, which our command line decides."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.warn(fields.at(key), f"`{key}` is not used.", mend)


def refuse_misspelt(fields: Map, key: str, known: Collection[str], problems: Problems) -> bool:
    """In a format open to any key, refuses one that is nearly a key that the mapping lacks."""
    close = get_close_matches(key[:40].lower(), [k for k in known if k not in fields], 1, 0.85)
    if close:
        problems.add(
            fields.at(key), f"Unknown key `{one_line(key)}`.", f"Did you mean `{close[0]}`?"
        )
    return bool(close)


def skills_in(project: Path, source: Source) -> list[Skill]:
    """The skill that the folder is, or those in its usual places."""
    if skill_file(project):
        return [source.skill_at(project)]
    found: dict[str, Skill] = {}
    for home in _SKILL_HOMES:
        for folder in sorted((project / home).iterdir()) if os.path.isdir(project / home) else ():
            if skill_file(folder):
                found.setdefault(os.path.realpath(folder), source.skill_at(folder))
    return list(found.values())


def required_skill(source: Source, name: str | None) -> Skill | None:
    """The skill of a file that cannot give its path, though it may give its name."""
    if skill := source.skill():
        return skill
    if skill_file(source.base):
        return source.skill_at(source.base)
    evals = next((folder for folder in source.path.parents if folder.name.lower() == "evals"), None)
    nearby = skills_in(evals.parent if evals else source.base, source)
    wanted = name or (source.base.name if evals and source.base != evals else None)
    named = [skill for skill in nearby if wanted in (skill.name, Path(skill.path).name)]
    if named or (evals and not name and len(nearby) == 1):
        return (named or nearby)[0]
    which = f"The skill `{one_line(name)}` was not found" if name else "No skill was found"
    mend = "Name its folder with `--skill`, or move the file to SKILL/evals/."
    source.problems.add(source.mark, f"{which} for this file.", mend)
    return None

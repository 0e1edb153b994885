"""Finds what a Waza suite tests: a skill, a custom agent, or no more than its workflow."""

import os
from pathlib import Path

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.ownership import (
    candidates,
    is_called,
    skill_of,
    skills_in,
    skills_named,
    subject_under_test,
)
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.source import Source
from eval_sandbox.model.scenario import Skill, Subject

_AGENT = ".agent.md"


def target_of(suite: Map, graders: list[Map], source: Source) -> Subject | None:
    name, folders = suite.get("skill", "").strip(), suite.get("config", {}).get("skill_directories")
    if not (source.named_skill or source.named_subject):
        if "scenario" in suite and not (name or folders):
            message = "The suite tests a `scenario` with no skill, so it has no baseline."
            source.problems.note(source.position, message, "To test a skill, name it in `skill`.")
            return None
        is_skill = skills_named(name, source) if name else candidates(source, nearby=False)
        if not is_skill and (agent := _agent(name, folders or [], source)):
            return _as_instructions(agent, graders, source)
    return subject_under_test(source, suite.at("skill"), None, suite.get("skill"))


def skills_beside(subject: Subject | None, settings: Map, source: Source) -> list[Skill]:
    """Return the other skills that Waza would offer. Report if it would withhold the tested one."""

    def is_disabled(skill: Skill) -> bool:
        names = (Path(each).name for each in settings.get("disabled_skills", ()))
        return any(name == "*" or is_called(skill, name) for name in names)

    if (tested := skill_of(subject)) and is_disabled(tested):
        message = f"The suite runs without `{tested.name}`, which it is to test."
        source.problems.unsupported(settings.at("disabled_skills"), message, "Use `--baseline`.")
    skills = [s for n in settings.get("required_skills", ()) for s in skills_named(n, source)[:1]]
    project = source.catalog.project_of(source.path)
    for written in settings.get("skill_directories", ()):
        folder = absolute(written, source.base)
        skills += skills_in(folder, source) if folder.is_relative_to(project) else ()
    return [skill for skill in skills if not is_disabled(skill)]


def _agent(name: str, folders: list[str], source: Source) -> Path | None:
    """Find the agent of that name or, without one, the only agent in the suite's folders."""
    own = [source.base, *(absolute(folder, source.base) for folder in folders)]
    if not name:
        found = {path for folder in own for path in folder.glob(f"*{_AGENT}")}
        return found.pop() if len(found) == 1 else None
    homes = (".", "agents", ".github/agents")
    above = [folder / home for folder in source.folders_above() for home in homes]
    return next(filter(os.path.isfile, (f / f"{name}{_AGENT}" for f in (*own, *above))), None)


def _as_instructions(agent: Path, graders: list[Map], source: Source) -> Subject:
    front = read_text(agent).partition("\n---")[0]
    if "\ntools:" in front and all(each.get("type") != "tool_constraint" for each in graders):
        message = f"Waza grades the `tools` of `{agent.name}`, which are named as in VS Code."
        mend = "Add a `tool_constraint` grader, which takes their place."
        source.problems.unsupported(source.position, message, mend)
    message = f"The agent `{agent.name}` is installed as the Doer's instructions."
    source.problems.note(source.position, message)
    return Subject(agent.name, str(agent), "instructions")

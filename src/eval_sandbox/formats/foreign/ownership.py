"""Decides which skill another tool's test is for, since such a file gives no path to it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.catalog import TEST_HOMES
from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.formats.source import Source
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import MANIFESTS, skill_file
from eval_sandbox.model.scenario import Skill, Subject
from eval_sandbox.model.text import listing, one_line

_SKILL_HOMES = (".", "skills", ".claude/skills", ".agents/skills", ".github/skills")
_WORD = r"(?:eval(?:uation)?s?|tests?|triggers?|cases|queries|prompts|set|vally|workspace)"
_TEST_WORDS = lazy_regex(rf"^(?:{_WORD}[-_.])+|(?:[-_.]{_WORD})+$")
_MEND = "Name its folder with `--skill`, or move the file to SKILL/evals/."


def skill_under_test(
    source: Source, position: Position, of_case: str | None = None, of_file: str | None = None
) -> Skill | None:
    """Find a case's skill, given the names that it and its file state. Report if there is none."""
    skills = candidates(source, of_case, of_file)
    return _one_of(skills, of_case or of_file, source, position)


def subject_under_test(
    source: Source,
    position: Position,
    of_case: str | None,
    of_file: str | None,
    *,
    or_all: bool = False,
) -> Subject | None:
    """Find a case's skill or, if nothing points at one, its plugin. Report if there is neither.

    With `or_all`, the skills beside the file's folder do for a plugin, even with no manifest.
    """
    if not of_case and not candidates(source, None, of_file):
        if of_file and (skill := source.catalog.sole_skill(source.path)):
            message = f"No skill is called `{one_line(of_file)}`, so `{skill.name}` is tested."
            source.problems.warn(source.position, message, "Correct the name in this file.")
            return Subject.of_skill(skill)
        if plugin := source.named_subject or plugin_under_test(source, of_file):
            return plugin
        if or_all and not of_file and (plugin := _plugin_by_path(source)):
            return plugin
        if or_all and not of_file and (plugin := _skills_beside(source)):
            message = "A case names no skill, so it runs with all the skills beside its folder."
            source.problems.note(source.position, message, "To test one, give the case a `skill`.")
            return plugin
    return Subject.of_skill(skill_under_test(source, position, of_case, of_file))


def _plugin_by_path(source: Source) -> Subject | None:
    """Return the plugin of a marketplace that the file, or one of its folders, is called after."""
    home = source.catalog.project_of(source.path) / "plugins"
    folder = next(filter(os.path.isdir, (home / word for word in _path_words(source))), None)
    return _plugin_at(folder, source) if folder else None


def _plugin_at(folder: Path, source: Source) -> Subject | None:
    """Return the plugin in a folder, unless it is broken. It is read once for all cases."""
    from eval_sandbox.formats.parts.subjects import subject_at

    known = source.catalog.plugins
    if (folder, None) not in known:
        known[folder, None] = None
        with suppress(InputError):
            known[folder, None] = subject_at(folder, "plugin")
    return known[folder, None]


def _skills_beside(source: Source) -> Subject | None:
    folder = next((each for each in source.folders_above() if (each / "skills").is_dir()), None)
    return plugin_under_test(source, folder.name) if folder else None


def skill_of(subject: Subject | None) -> Skill | None:
    """Return the subject as a skill, if it is one."""
    return Skill(subject.name, subject.path) if subject and subject.kind == "skill" else None


def plugin_under_test(source: Source, name: str | None = None) -> Subject | None:
    """Return the nearest plugin that holds the file, unless the file names something else.

    A folder of skills with no manifest counts only if the file names that folder.
    """
    known = source.catalog.plugins
    if (source.path, name) not in known:
        known[source.path, name] = _plugin_above(source, name)
    return known[source.path, name]


def _plugin_above(source: Source, name: str | None) -> Subject | None:
    from eval_sandbox.formats.parts.subjects import subject_at
    from eval_sandbox.formats.plugin import is_plugin, read_plugin

    for folder in source.folders_above():
        if is_plugin(folder) or name == folder.name:
            with suppress(InputError):
                subject = subject_at(folder, "plugin")
                if subject.skills and name in (None, folder.name, read_plugin(folder).name):
                    return subject
    return None


def plugin_of_tested_agent(source: Source) -> Subject | None:
    """Return the plugin whose agent the file tests, if the file lies in `PLUGIN/agent.NAME/`."""
    kind, _, agent = source.path.parent.name.partition(".")
    if kind != "agent" or source.named_skill:
        return None
    plugin = source.catalog.project_of(source.path) / "plugins" / source.path.parent.parent.name
    files = (plugin / "agents" / f"{agent}{end}" for end in (".agent.md", ".md"))
    if not any(map(os.path.isfile, files)):
        return None
    if subject := source.named_subject or _plugin_at(plugin, source):
        message = f"The Doer is not started as the agent `{agent}`, so its plugin is tested."
        source.problems.note(source.position, message)
    return subject


def skill_named(name: str, source: Source, position: Position) -> Skill | None:
    """Find another skill that a case needs. Report if there is none."""
    return _one_of(skills_named(name, source), name, source, position)


def candidates(
    source: Source, of_case: str | None = None, of_file: str | None = None, *, nearby: bool = True
) -> list[Skill]:
    """Return the skill that the strongest clue gives: none, one, or several that tie.

    The weakest clue is that only one skill is `nearby`.
    """
    if source.named_skill:
        return [source.named_skill]
    key, known = (source.path, of_case, of_file, nearby), source.catalog.by_clues
    if key not in known:
        known[key] = _by_strongest_clue(source, of_case, of_file, nearby)
    return known[key]


def _by_strongest_clue(
    source: Source, of_case: str | None, of_file: str | None, nearby: bool
) -> list[Skill]:
    around = _enclosing(source)
    if of_case and not (around and is_called(around, of_case)):
        return skills_named(of_case, source) or ([around] if around else [])
    if around and (of_case or (of_file and is_called(around, of_file))):
        return [around]
    is_top = not around or Path(around.path) == source.catalog.project_of(source.path)
    found = (is_top and ((of_file and skills_named(of_file, source)) or _by_path(source))) or []
    if around:
        # A skill at the top of a repository may have others below it, and hold their tests.
        return found if len(found) == 1 else [around]
    if found or not nearby or (of_file and not _names_project(of_file, source)):
        return found
    return _only(source)


def is_called(skill: Skill, name: str) -> bool:
    return name.strip().lower() in (skill.name.lower(), Path(skill.path).name.lower())


def skills_named(name: str, source: Source) -> list[Skill]:
    """Look up a name, or a path from the file's folder or from one above it."""
    if "/" in name.strip("/") or name.startswith("."):
        for base in source.folders_above():
            path = absolute(name, base)
            folder = path.parent if path.name.lower() == "skill.md" else path
            if skill_file(folder):
                return [source.catalog.at(folder)]
        name = Path(re.sub(r"(?i)/skill\.md$", "", name)).name
    return source.catalog.named(name, source.path)


def skills_in(project: Path, source: Source) -> list[Skill]:
    """Return the skill that the folder is, or those in its usual places."""
    if skill_file(project):
        return [source.catalog.at(project)]
    found: dict[str, Skill] = {}
    for home in _SKILL_HOMES:
        for folder in sorted((project / home).iterdir()) if os.path.isdir(project / home) else ():
            if skill_file(folder):
                found.setdefault(os.path.realpath(folder), source.catalog.at(folder))
    return list(found.values())


def _one_of(
    skills: list[Skill], name: str | None, source: Source, position: Position
) -> Skill | None:
    if len(skills) == 1:
        return skills[0]
    if skills:
        project = source.catalog.project_of(source.path)
        paths = listing([os.path.relpath(skill.path, project) for skill in skills])
        message = f"Several skills are called `{skills[0].name}`, and none is nearer: {paths}."
    elif name:
        message = f"The skill `{one_line(name)}` was not found."
    else:
        message = "No skill was found for this file."
    source.problems.unsupported(position, message, _MEND)
    return None


def _enclosing(source: Source) -> Skill | None:
    folder = next(filter(skill_file, source.folders_above()), None)
    return source.skill() if folder is None else source.catalog.at(folder)


def _by_path(source: Source) -> list[Skill]:
    """Return the skill that the file, or a folder between it and `evals/`, is called after."""
    for word in _path_words(source):
        for name in dict.fromkeys((word, _TEST_WORDS.sub("", word))):
            skills = [] if name in TEST_HOMES else source.catalog.named(name, source.path)
            if skills:
                return skills
    return []


def _path_words(source: Source) -> Iterator[str]:
    names = [folder.name.lower() for folder in source.folders_above()[:-1]]
    homes = [place for place, name in enumerate(names) if name in TEST_HOMES]
    # With nothing between the file and `evals/`, the folder above may tell: `pdf-workspace/evals`.
    named = [place for place, name in enumerate(names) if name.endswith(("-evals", "_evals"))]
    folders = names[: homes[-1] or 2] if homes else names[: max(named, default=0) + 1]
    plugins = [name for name in folders if _is_a_plugins_name(name, source)]
    yield from (name for name in folders[:1] if name not in plugins)
    yield source.path.stem.lower()
    yield from (name for place, name in enumerate(folders) if not place or name not in plugins)


def _is_a_plugins_name(name: str, source: Source) -> bool:
    """Tell whether a skill of this name lies in a folder of that name too, as a plugin's does."""
    project = source.catalog.project_of(source.path)
    skills = source.catalog.named(name, source.path)
    return any(name in Path(skill.path).relative_to(project).parts[:-1] for skill in skills)


def _names_project(name: str, source: Source) -> bool:
    """Tell whether the name is that of a folder or a plugin that holds the file."""
    from eval_sandbox.formats.plugin import read_plugin

    return any(
        name == folder.name
        or (
            any((folder / m).exists() for m in MANIFESTS.values())
            and name == read_plugin(folder).name
        )
        for folder in source.folders_above()
    )


def _only(source: Source) -> list[Skill]:
    """Return the skill that is the only one nearby."""
    if skill := source.catalog.nearest(source.path):
        return [skill]
    evals = next((folder for folder in source.path.parents if folder.name.lower() == "evals"), None)
    if evals is None:
        return []
    # Beside other skills, those in `.claude/` and the like are the maintainers' own tools.
    beside = [
        s for s in skills_in(evals.parent, source) if not s.path.startswith(f"{evals.parent}/.")
    ]
    return beside if len(beside) == 1 else []

"""Finds the skills that an X-ray installs."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.plugin import is_plugin, read_plugin
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.lint.discover import Walk, enclosing_skill
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.scenario import Skill


def skills_under(paths: Iterable[str]) -> list[Skill]:
    """Find the skills that the paths name or hold. Raises `InputError` for a path with none."""
    found: dict[str, Path] = {}
    for path in map(os.path.abspath, paths):
        if not (folders := _skill_folders(path)):
            cause = "There is no skill here" if os.path.exists(path) else "This does not exist"
            mend = "Name a folder with a SKILL.md, a plugin, or a folder above them."
            raise InputError(f"{cause}.", path, mend=mend)
        for folder in folders:
            found.setdefault(os.path.realpath(folder), folder)
    return [read_skill(folder) for folder in found.values()]


def users_skills(places: Iterable[Path]) -> list[Skill]:
    """Read the skills in the user's own skill folders and plugins."""
    folders: list[Path] = []
    for place in filter(Path.is_dir, places):
        # Hidden folders hold the host's bundled skills, which it installs by itself.
        inside = (child for child in sorted(place.iterdir()) if not child.name.startswith("."))
        folders += read_plugin(place).skills if is_plugin(place) else filter(skill_file, inside)
    skills = []
    for folder in folders:
        with suppress(InputError):  # a file that we cannot read takes no room in a host either
            skills.append(read_skill(folder))
    return skills


def _skill_folders(path: str) -> list[Path]:
    if os.path.isfile(path):
        return [Path(folder)] if (folder := enclosing_skill(path)) else []
    if is_plugin(Path(path)) and (skills := read_plugin(Path(path)).skills):
        return list(skills)
    folders = sorted(Path(file).parent for file in Walk(path).skill_files)
    # A SKILL.md inside another skill is an example or a fixture.
    return [folder for folder in folders if not set(folder.parents) & set(folders)]

"""Knows the skills of a project, and finds the one that a name means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.commands import selected_files
from eval_sandbox.formats.parsing.text_files import read_bytes
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import NEVER_SEARCHED, is_generated, skill_file
from eval_sandbox.model.scenario import Skill, Subject

TEST_HOMES = frozenset({"evals", "eval", "evaluations", "scenarios", "tests", "test"})
"""Names of folders that hold tests."""
FIXTURE_FOLDERS = frozenset({"fixture", "fixtures", "testdata"})


class SkillCatalog:
    """Shared by the files of one suite, so that each skill is read once.

    A project is walked only when one of its tests has to find a skill by name.
    """

    def __init__(self, config: Config) -> None:
        self.searched: set[Path] = set()
        """The folders that the user asked to search."""
        self.by_clues: dict[tuple[Path, str | None, str | None, bool], list[Skill]] = {}
        """What was found for a file and the names that it states, which its cases share."""
        self.plugins: dict[tuple[Path, str | None], Subject | None] = {}
        """The plugin that was found for a file and the name that it states, or in a folder."""
        self._config = config
        self._skills: dict[Path, Skill] = {}
        self._names: dict[Path, dict[str, list[Skill]]] = {}
        self._below: dict[Path, dict[Path, list[Skill]]] = {}
        self._selected: dict[tuple[str, Path], list[Skill]] = {}
        self._projects: dict[Path, Path] = {}

    def at(self, folder: Path) -> Skill:
        if folder not in self._skills:
            self._skills[folder] = read_skill(folder)
        return self._skills[folder]

    def selected(self, pattern: str, base: Path) -> list[Skill]:
        """Return the skills whose folders, or whose SKILL.md files, a glob selects."""
        folders = re.sub(r"(?i)/skill\.md$|/+$", "", pattern)
        while folders.startswith("../"):  # so that the tests of sibling skills share one answer
            base, folders = base.parent, folders[3:]
        if (folders, base) not in self._selected:
            is_excluded, left_out = self._config.excluder(base), NEVER_SEARCHED | FIXTURE_FOLDERS
            files = selected_files(f"{folders}/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]", base)
            self._selected[folders, base] = [
                self.at(file.parent)
                for file in files
                if not is_excluded(file) and left_out.isdisjoint(file.parts[len(base.parts) :])
            ]
        return self._selected[folders, base]

    def project_of(self, file: Path) -> Path:
        """Return the file's repository or, without one, the widest folder known to be its own."""
        if file.parent not in self._projects:
            self._projects[file.parent] = self._find_project(file)
        return self._projects[file.parent]

    def _find_project(self, file: Path) -> Path:
        above = file.parents
        # A home folder may be a repository of settings, and is too large to walk unasked.
        too_wide = {Path.home(), *Path.home().parents} - self.searched
        for folder in above:
            if folder not in too_wide and os.path.exists(folder / ".git"):
                return folder
        homes = [folder.parent for folder in above if folder.name.lower() in TEST_HOMES]
        known = {file.parent, *self.searched, *homes[:1], *({Path.cwd()} - too_wide)}
        return [folder for folder in above if folder in known][-1]

    def named(self, name: str, file: Path) -> list[Skill]:
        """Return the skills of this name that are nearest to the file. Several are a tie.

        A name may start with a plugin's, as in `web:review`.
        """
        plugin, _, name = name.strip().removeprefix("/").lower().rpartition(":")
        skills = self._index(self.project_of(file)).get(name, [])
        skills = [skill for skill in skills if plugin in Path(skill.path).parts] or skills
        nearness = {skill: _nearness(Path(skill.path), file, name) for skill in skills}
        best = max(nearness.values(), default=None)
        return _without_copies([skill for skill in skills if nearness[skill] == best])

    def distinct_name(self, skill: Skill, file: Path) -> str:
        """Return a name for the skill that no other skill of the file's project has."""
        namesakes = self._index(self.project_of(file)).get(skill.name.lower(), [])
        paths = {each.path for each in _without_copies(namesakes) if each.name == skill.name}
        return names_apart(skill.name, paths).get(skill.path, skill.name)

    def nearest(self, file: Path) -> Skill | None:
        """Return the skill under the nearest folder that has any, if it has just one."""
        project = self.project_of(file)
        self._index(project)
        skills = next(filter(None, map(self._below[project].get, file.parents)), [])
        if any(skill.name != skills[0].name for skill in skills):
            return None
        skills = _without_copies(skills)
        return skills[0] if len(skills) == 1 else None

    def sole_skill(self, file: Path) -> Skill | None:
        """Return the skill of the file's project, if the project has no other."""
        project = self.project_of(file)
        self._index(project)
        skills = self._below[project].get(project, [])
        return self.nearest(file) if len({skill.name for skill in skills}) == 1 else None

    def _index(self, project: Path) -> dict[str, list[Skill]]:
        if project not in self._names:
            names, below = defaultdict(list), defaultdict(list)
            for folder in self._skill_folders(project):
                with suppress(InputError):
                    skill = self.at(folder)
                    for name in {skill.name.lower(), folder.name.lower()}:
                        names[name].append(skill)
                    for above in (folder, *folder.parents):
                        below[above].append(skill)
            self._names[project], self._below[project] = names, below
        return self._names[project]

    def _skill_folders(self, project: Path) -> Iterator[Path]:
        is_excluded = self._config.excluder(project)
        left_out = NEVER_SEARCHED | FIXTURE_FOLDERS
        for top, folders, files in os.walk(project):
            folder = Path(top)
            if folder != project and (is_generated({*folders, *files}) or is_excluded(folder)):
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if name.lower() not in left_out)
            if any(name.lower() == "skill.md" for name in files):
                yield folder
            links = (folder / name for name in folders if os.path.islink(f"{top}/{name}"))
            yield from filter(skill_file, links)


def _nearness(skill: Path, file: Path, name: str) -> tuple[int, ...]:
    """Rank a skill by the folders that it shares with the file, then by shared folder names.

    The second tells that `tests/web/review` is for `plugins/web/skills/review`. After that, a
    folder of the skill's own name beats a snapshot, and a short path beats a translation's.
    """
    common = len(Path(os.path.commonpath([skill, file])).parts)
    shared = {*skill.parts[common:]} & {*file.parts[common:]} - {name, "skills"}
    return common, len(shared), skill.name.lower() == name, -len(skill.parts)


def _without_copies(skills: Sequence[Skill]) -> list[Skill]:
    """Keep one of each set of skills with the same SKILL.md, as a repository mirrors them per host.

    The one kept is no link, and lies in no dot-folder, where there is a choice.
    """
    if len(skills) < 2:
        return list(skills)
    originals: dict[bytes, Skill] = {}
    for skill in sorted(skills, key=lambda s: (os.path.islink(s.path), s.path.count("/."), s.path)):
        folder = Path(skill.path)
        originals.setdefault(read_bytes(skill_file(folder) or folder), skill)
    return list(originals.values())


def names_apart(name: str, paths: set[str]) -> dict[str, str]:
    """Name namesakes by the folders in which their paths differ, as in `web:review`."""
    if len(paths) < 2:
        return {}
    common = Path(os.path.commonpath(list(paths)))
    common = common.parent if str(common) in paths else common
    parts = {path: Path(path).relative_to(common).parts for path in paths}
    for dull in ({name, "skills"}, {name}, set()):
        names = {
            path: ":".join([*(p for p in parts[path] if p not in dull), name]) for path in paths
        }
        if name not in names.values() and len(set(names.values())) == len(paths):
            break
    return names

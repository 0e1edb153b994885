"""Collects the skills, plugins and test files that the user's paths lead to.

The readers of test files are imported only once there may be a test: most skills have none.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.lint.discover import (
    TEST_SUFFIXES,
    Walk,
    enclosing_plugin,
    enclosing_skill,
    is_document,
    is_test_data,
    skill_file_in,
)
from eval_sandbox.lint.skill_file import SkillFile, read_skill_file
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError

if TYPE_CHECKING:
    from eval_sandbox.formats.files import Reading, ScenarioLoader


class Gathering:
    def __init__(self, named_skill: str | None, config: Config) -> None:
        self.config = config
        self._loaders: dict[str | None, ScenarioLoader] = {}
        self.skills: dict[str, SkillFile] = {}
        """By folder."""
        self.plugins: dict[str, str] = {}
        """Each folder with a plugin's manifest or a marketplace, and where its search began."""
        self.readings: list[Reading] = []
        self.unreadable: dict[str, str] = {}
        """Folders, each with the cause."""
        self._folders: dict[str, str] = {}
        """Each skill's folder by its real path, since a link may lead to it too."""
        self.named_skill: str | None = None
        if named_skill:
            folder = os.path.dirname(named_skill) if os.path.isfile(named_skill) else named_skill
            if not skill_file_in(folder, named=True):
                mend = "Name the folder that holds SKILL.md."
                raise InputError("This is not a skill: it has no SKILL.md.", folder, mend=mend)
            self.named_skill = self.add_skill(folder)

    def add_path(self, path: str) -> None:
        if not (in_skill := enclosing_skill(path)) and (plugin := enclosing_plugin(path)):
            self.plugins[plugin] = plugin
        if os.path.isdir(path):
            walk = Walk(path, self.config.excluder(path))
            for file in walk.skill_files:
                if not is_test_data(os.path.dirname(file), path) and not is_document(file, path):
                    self._register(file)
            self.plugins |= {each: path for each in walk.plugins if not is_test_data(each, path)}
            if in_skill and not walk.skill_files:
                self.add_skill(in_skill)
            self._search(walk, self.named_skill)
        elif os.path.basename(path).lower() == "skill.md" and skill_file_in(os.path.dirname(path)):
            self.add_skill(os.path.dirname(path))
        elif in_skill:
            self.add_skill(in_skill)  # its search tells its tests from their fixtures
            if self.named_skill:
                self._add_test_file(path)
        else:
            self._add_test_file(path)

    def add_pattern(self, pattern: str) -> None:
        from eval_sandbox.lint import loading

        readings = loading.matching(pattern, self._loader(self.named_skill))
        if not readings:
            mend = "Name a test file, a folder, or a pattern in quotes: 'tests/**/*.yaml'."
            raise InputError(f"No test matches `{pattern}`.", mend=mend)
        self.readings += readings

    def add_skill(self, folder: str) -> str:
        """Add a skill and the tests in its folder. Return the folder under which it is listed."""
        real = os.path.realpath(folder)
        if real not in self._folders:
            self._register(skill_file_in(folder, named=True) or os.path.join(folder, "SKILL.md"))
            self._search(Walk(folder, self.config.excluder(folder)), None)
        return self._folders[real]

    def _register(self, file: str) -> None:
        folder = os.path.dirname(file)
        if (real := os.path.realpath(folder)) not in self._folders:
            self._folders[real] = folder
            self.skills[folder] = read_skill_file(file)

    def _loader(self, skill: str | None) -> "ScenarioLoader":
        """Return the shared loader, which caches the project's skills."""
        from eval_sandbox.lint import loading

        if skill not in self._loaders:
            self._loaders[skill] = loading.loader_for(skill, self.config)
        return self._loaders[skill]

    def _search(self, walk: Walk, skill: str | None) -> None:
        self.unreadable.update(walk.unreadable)
        if walk.may_hold_tests:
            from eval_sandbox.lint import loading

            self.readings += loading.search(walk.root, self._loader(skill))

    def _add_test_file(self, path: str) -> None:
        if path.lower().endswith(TEST_SUFFIXES):
            from eval_sandbox.lint import loading

            if loading.is_test_file(path):
                self.readings.append(self._loader(self.named_skill).read(Path(path)))

"""Decides which skill each test is for."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.files import Reading
from eval_sandbox.lint import loading
from eval_sandbox.lint.gather import Gathering
from eval_sandbox.lint.metrics import skill_file_of
from eval_sandbox.lint.skill import Tests
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, StaticTest, Subject


def tests_by_owner(found: Gathering) -> dict[str, Tests]:
    """Group the tests by their subject's path, or by their own file when they have no subject.

    Skills and tests that the tests point at are added to `found`.
    """
    return _Owners(found).tests()


class _Owners:
    def __init__(self, found: Gathering) -> None:
        self.found = found
        self.by_static_test: dict[tuple[str, str], str] = {}
        self.by_file: dict[str, str] = {}
        """The skill of each file that a static test's `testsGlob` names."""
        for reading in found.readings:  # which grows meanwhile
            self._follow(reading)
        self.by_name = {skill.name: folder for folder, skill in found.skills.items()}

    def _follow(self, reading: Reading) -> None:
        for scenario in reading.suite.scenarios:
            if scenario.subject:
                self._add_subject(scenario.subject)
        if reading.errors:
            for folder in loading.named_skills(reading.path, {}):
                self.found.add_skill(folder)
        for test in reading.suite.static_tests:
            if (test.source, test.id) not in self.by_static_test:
                with suppress(InputError):  # grading the test reports it
                    self._follow_static(test)

    def _follow_static(self, test: StaticTest) -> None:
        folder = self.found.add_skill(os.path.dirname(skill_file_of(test)))
        self.by_static_test[test.source, test.id] = folder
        for reading in loading.matching(test.tests_glob) if test.tests_glob else ():
            self.by_file.setdefault(str(reading.path), folder)
            self.found.readings.append(reading)

    def tests(self) -> dict[str, Tests]:
        readings: dict[str, list[Reading]] = defaultdict(list)
        scenarios: dict[str, list[Scenario]] = defaultdict(list)
        static: dict[str, list[StaticTest]] = defaultdict(list)
        for reading in loading.without_parts(self.found.readings):
            default = next(self._likely_owners(reading.path), str(reading.path))
            owners = []
            for scenario in reading.suite.scenarios:
                owners.append(self._owner(scenario) or default)
                scenarios[owners[-1]].append(scenario)
            for test in reading.suite.static_tests:
                owners.append(self.by_static_test.get((test.source, test.id), default))
                static[owners[-1]].append(test)
            for owner in dict.fromkeys(owners or [default]):
                readings[owner].append(reading)
        return {
            owner: replace(
                loading.gathered(own),
                scenarios=tuple(scenarios[owner]),
                static=tuple(static[owner]),
            )
            for owner, own in readings.items()
        }

    def _add_subject(self, subject: Subject) -> str:
        """Have a test's subject checked too, and return the path under which it is listed."""
        if subject.kind == "skill":
            return self.found.add_skill(subject.path)
        if subject.kind == "plugin":
            self.found.plugins.setdefault(subject.path, subject.path)
        return subject.path

    def _owner(self, scenario: Scenario) -> str | None:
        if scenario.subject:
            return self._add_subject(scenario.subject)
        return self.by_file.get(scenario.source) or self.by_name.get(scenario.skill_label or "")

    def _likely_owners(self, file: Path) -> Iterator[str]:
        skills = self.found.skills
        if str(file) in self.by_file:
            yield self.by_file[str(file)]
        yield from (str(folder) for folder in file.parents if str(folder) in skills)
        if self.found.named_skill:
            yield self.found.named_skill
        yield from map(self.found.add_skill, loading.named_skills(file, self.by_name))
        # Another tool's tests that we cannot run often lie in a folder named after their skill.
        yield from filter(None, (self.by_name.get(folder.name) for folder in file.parents[:3]))
        if len(skills) == 1:
            yield from skills

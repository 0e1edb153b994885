"""Gives a reader its file, and the means to find what the file names."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.catalog import SkillCatalog
from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.parsing.problems import Faults, Problems
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.formats.skills import owning_skill
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.config import Config
from eval_sandbox.model.paths import is_glob, skill_file
from eval_sandbox.model.scenario import Skill, Subject
from eval_sandbox.model.text import one_line


class SkippedCase(NamedTuple):
    name: str | None
    position: Position
    faults: Faults


@dataclass
class Source:
    path: Path
    """The file's absolute path."""
    named_skill: Skill | None = None
    """From `--skill`. It wins over what the file says."""
    problems: Problems = field(default_factory=Problems)
    owned: set[Path] = field(default_factory=set)
    """Files and folders that are parts of this file's tests, and so not tests themselves."""
    catalog: SkillCatalog = field(default_factory=lambda: SkillCatalog(Config()))
    skipped: list[SkippedCase] = field(default_factory=list)
    named_subject: Subject | None = None
    """From `--plugin` or `--instructions`. It wins over what the file says."""
    takes_our_keys: bool = False
    """The reader found the file to be written for `aes` or for agent-skill-evals."""

    @property
    def base(self) -> Path:
        return self.path.parent

    @property
    def position(self) -> Position:
        return Position(str(self.path))

    def beside(self, path: Path) -> "Source":
        """Return the source of another file that is read as a part of this one."""
        self.owned.add(path)
        return self.moved_to(path)

    def moved_to(self, path: Path) -> "Source":
        """Return a source whose paths start at another file, and whose findings are this one's."""
        return replace(self, path=path)

    @contextmanager
    def case(self, name: str | None, position: Position, *loaded: list[Any]) -> Iterator[None]:
        """Read one case in the block. A fault skips the whole case, and no other.

        What the block added to the lists in `loaded` is then taken out again.
        """
        lengths = [len(each) for each in loaded]
        with self.problems.apart() as faults:
            yield
        if faults:
            self.skipped.append(SkippedCase(name, position, faults))
            for each, length in zip(loaded, lengths, strict=True):
                del each[length:]

    def folders_above(self) -> list[Path]:
        """Return the file's folder and those above it, up to the top of its project."""
        top = self.catalog.project_of(self.path)
        return list(self.path.parents[: len(self.path.parts) - len(top.parts)])

    def folder(self, fields: Map, key: str, base: Path | None = None) -> Path | None:
        """Return the fixture or hidden folder that `key` names, and report if it is missing."""
        if key not in fields:
            return None
        path = absolute(fields[key], base or self.base)
        self.owned.add(path)
        what = key if key == "fixture" else f"{key} folder"
        if not os.path.exists(path):
            report_missing(what, fields[key], base or self.base, fields.at(key), self.problems)
        elif not os.path.isdir(path):
            message = f"The {what} `{one_line(fields[key])}` is a file."
            self.problems.add(fields.at(key), message, "Name the folder that holds it.")
        return path

    def skill(self, fields: Map | None = None) -> Skill | None:
        """Return the skill under test: that of `--skill`, of the `skill` key, or above `evals/`."""
        if self.named_skill:
            return self.named_skill
        if fields and "skill" in fields:
            return self._written_skill(fields["skill"], fields.at("skill"))
        folder = owning_skill(self.path)
        return self.catalog.at(folder) if folder else None

    def skills(self, fields: Map, key: str) -> tuple[Skill, ...]:
        return tuple(self._written_skill(path, position) for path, position in fields.entries(key))

    def distractors(self, fields: Map, *installed: Skill | None) -> tuple[Skill, ...]:
        """Read `distractor_skills`. A glob leaves out the names that the scenario already has."""
        entries = list(fields.entries("distractor_skills"))
        globs = [
            e for e in entries if is_glob(e[0]) and not os.path.exists(absolute(e[0], self.base))
        ]
        skills = [self._written_skill(*entry) for entry in entries if entry not in globs]
        taken = {skill.name for skill in (*installed, *skills) if skill}
        for pattern, position in globs:
            selected = self.catalog.selected(pattern, self.base)
            if not selected:
                mend = f"The glob is relative to {self.base}."
                self.problems.add(position, f"`{one_line(pattern)}` selects no skill.", mend)
            for skill in selected:
                skills += [] if skill.name in taken else [skill]
                taken.add(skill.name)
        return tuple(skills)

    def _written_skill(self, written: str, position: Position) -> Skill:
        path = absolute(written, self.base)
        folder = path.parent if path.name.lower() == "skill.md" else path
        if skill_file(folder):
            with self.problems.gathering():
                return self.catalog.at(folder)
        elif os.path.exists(path):
            message = f"The skill `{one_line(written)}` has no SKILL.md."
            self.problems.add(position, message, "Name the folder that holds SKILL.md.")
        else:
            report_missing("skill", written, self.base, position, self.problems)
        return Skill(folder.name, str(folder))

    def check_skill_names(self, position: Position, *skills: Skill | None) -> None:
        """Refuse two skills of one name, since one would be installed over the other."""
        counts = Counter(skill.name for skill in skills if skill)
        for name in (name for name, count in counts.items() if count > 1):
            self.problems.add(
                position, f"The scenario has the skill `{name}` twice.", "Remove one."
            )

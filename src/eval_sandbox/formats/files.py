"""Reads one test file with the reader for its format."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from eval_sandbox.formats.catalog import SkillCatalog
from eval_sandbox.formats.format import Format
from eval_sandbox.formats.parsing.documents import read_documents
from eval_sandbox.formats.parsing.problems import Fault, Faults, in_order
from eval_sandbox.formats.parsing.text_files import noting_files_read
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.formats.parts.subjects import with_subject
from eval_sandbox.formats.readers.native import NATIVE, is_nothing_like_a_scenario, is_plainly_ours
from eval_sandbox.formats.source import SkippedCase, Source
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, Skipped, Subject, Suite

_PROJECT_MARKERS = ("SKILL.md", ".git", "aes.yaml", "aes.yml")
_MOST_REASONS = 3


@dataclass
class Reading:
    """A file's tests, and what is wrong with those that did not load."""

    path: Path
    format: str = NATIVE.name
    suite: Suite = field(default_factory=Suite)
    """What loaded. Its `skipped` lists the rest, unless the format is our own."""
    faults: Faults = field(default_factory=dict)
    owned: set[Path] = field(default_factory=set)
    """Files and folders that are parts of this file's tests, and so not tests themselves."""
    notes: set[Problem] = field(default_factory=set)
    """Those of the suite's warnings that find no fault with the file."""
    takes_our_keys: bool = False
    """The file is written for `aes` or for agent-skill-evals, so advice may name their keys."""

    @classmethod
    def failed(cls, path: Path, format_name: str, faults: Faults) -> "Reading":
        """Make the reading of a file of which nothing loads."""
        whole = _skipped(SkippedCase(None, Position(str(path)), faults), format_name)
        skipped = () if format_name == NATIVE.name else (whole,)
        return cls(path, format_name, Suite(skipped=skipped), faults)

    @property
    def errors(self) -> tuple[Problem, ...]:
        """The author's mistakes, as opposed to what `aes` cannot honour."""
        return tuple(each for each in in_order(self.faults) if self.faults[each] is Fault.DEFECT)

    @property
    def refusals(self) -> tuple[Problem, ...]:
        """The faults that stop a run when the file is ours, or is named on the command line."""
        return tuple(p for p in in_order(self.faults) if self.faults[p] is not Fault.LEFT_OUT)


class ScenarioLoader:
    def __init__(
        self, skill: Skill | None, config: Config | None = None, subject: Subject | None = None
    ) -> None:
        self.config = config or Config()
        self.catalog = SkillCatalog(self.config)
        self._skill, self._subject = skill, subject

    def read(self, path: Path, documents: list[Any] | None = None) -> Reading:
        source = Source(path, self._skill, catalog=self.catalog, named_subject=self._subject)
        found, suite = None, Suite()
        with source.problems.apart() as faults, noting_files_read() as texts:
            try:
                found, documents = _recognise(path, documents)
                suite = found.read(documents, source)
            except OSError as error:
                raise InputError(
                    f"{error.filename} cannot be read: {error.strerror}.", path
                ) from None
        name = (found or _promised(path)).name
        if faults:
            reading = Reading.failed(path, name, faults)
            reading.owned = source.owned
            return reading
        # Which text went into which scenario is not known, so each has them all.
        read = tuple(sorted(set(map(str, texts - {path})) - {s.source for s in suite.scenarios}))
        scenarios = tuple(
            _placed(replace(scenario, files_read=read), str(path)) for scenario in suite.scenarios
        )
        if self._subject:
            scenarios = tuple(with_subject(scenario, self._subject) for scenario in scenarios)
        skipped = tuple(_skipped(case, name) for case in source.skipped)
        faults = {each: kind for case in source.skipped for each, kind in case.faults.items()}
        suite = replace(
            suite, scenarios=scenarios, warnings=source.problems.warnings, skipped=skipped
        )
        is_ours = source.takes_our_keys or found is NATIVE
        return Reading(path, name, suite, faults, source.owned, source.problems.notes, is_ours)


def read_tests(path: Path) -> list[Any]:
    """Parse a file of tests. In a table, the heading `Expected Output` is `expected_output`."""
    if path.suffix.lower() == ".md":
        from eval_sandbox.formats.readers.markdown_cases import markdown_documents

        if documents := markdown_documents(path):
            return documents
    documents = read_documents(path)
    for rows in documents if path.suffix.lower() == ".csv" else ():
        for number, row in enumerate(rows):
            rows[number] = Map(row.position)
            for heading, cell in row.items():
                key = "_".join(heading.lower().split())
                is_kept = key in row or (heading[:1].islower() and " " not in heading)
                rows[number].put(heading if is_kept else key, cell, row.at(heading))
    return documents


def _placed(scenario: Scenario, file: str) -> Scenario:
    """Complete a scenario from its place on disk, and from the file that included it."""
    if file not in (scenario.source, *scenario.other_sources):
        scenario = replace(scenario, other_sources=(*scenario.other_sources, file))
    return replace(scenario, holdout=True) if _held_out(Path(scenario.source).parent) else scenario


def _skipped(case: SkippedCase, format_name: str) -> Skipped:
    problems, reasons = in_order(case.faults), []
    for problem in problems[:_MOST_REASONS]:
        elsewhere = problem.file and problem.file != case.position.file
        place = [os.path.basename(problem.file or "")] if elsewhere else []
        place += [f"line {problem.line}"] if problem.line else []
        where = f" ({', '.join(place)})" if place else ""
        reasons.append(f"{problem.message.removesuffix('.')}{where}.")
    reason = " ".join([*reasons, *filter(None, [problems[0].mend])])
    return Skipped(case.position.file, case.name, format_name, reason)


def _recognise(path: Path, documents: list[Any] | None) -> tuple[Format, list[Any]]:
    """Return a file's format and documents. A plain scenario loads no other tool's reader."""
    if documents is None and path.suffix.lower() in (".yaml", ".yml"):
        documents = read_tests(path)
    if documents and all(map(is_plainly_ours, documents)):
        return NATIVE, documents
    from eval_sandbox.formats.registry import format_by_name

    if found := format_by_name(path):
        return found, documents or []
    documents = read_tests(path) if documents is None else documents
    return _format(documents, path), documents


def _promised(path: Path) -> Format:
    """Return the format of a file that could not be read."""
    from eval_sandbox.formats.registry import format_by_stem

    return format_by_stem(path) or NATIVE


def _format(documents: list[Any], path: Path) -> Format:
    from eval_sandbox.formats.registry import format_of

    if all(document in ([], {}) for document in documents):
        raise InputError("The file is empty.", path, mend="Add a test, or remove the file.")
    if found := format_of(documents, path):
        return found
    if is_nothing_like_a_scenario(documents[0]):
        raise InputError(
            "This is not a test file in a format that `aes` reads.",
            path,
            mend="A scenario is a mapping with a `prompt`, and `should` or `criteria`.",
        )
    return NATIVE


@lru_cache(maxsize=4096)
def _held_out(folder: Path) -> bool:
    """Tell whether a `holdout` folder is at or above this one, within the skill or the project."""
    if not any(part.lower() == "holdout" for part in folder.parts):
        return False
    if folder.name.lower() == "holdout":
        return True
    is_top = any(os.path.exists(folder / name) for name in _PROJECT_MARKERS)
    return not is_top and _held_out(folder.parent)

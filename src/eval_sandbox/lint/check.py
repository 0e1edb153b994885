"""Checks the skills and tests that some paths name. Nothing is run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.gather import Gathering
from eval_sandbox.lint.rules import Finding, Settings, finding, regraded
from eval_sandbox.lint.skill import Tests, findings_of_tests, skill_findings
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import StaticTest

StrPath = str | os.PathLike[str]


class SkillReport(Record, frozen=True):
    path: str
    """The skill's folder, absolute."""
    findings: tuple[Finding, ...]
    tests: int = 0
    """How many scenarios were checked with it."""
    is_skill: bool = True
    """False when `path` is a test file that is no skill's, or a folder that cannot be read."""


def check_paths(
    paths: Iterable[StrPath],
    *,
    tests: StrPath | Sequence[StrPath] | None = None,
    skill: StrPath | None = None,
    config: Config | None = None,
) -> list[SkillReport]:
    """A report for each skill; none when the paths hold no skill and no test.

    A path is a folder to search, a test file, or any file of a skill. `tests` are more files,
    folders or globs, and `skill` is the skill that they are for. `config` defaults to the nearest
    `aes.yaml`. Raises `InputError` for a path or a pattern that names nothing.
    """
    disk = Disk()
    config = config or _nearest_config(disk)
    found = Gathering(_existing(skill, disk) if skill else None)
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found.add_path(_existing(path, disk))
    for pattern in [tests] if isinstance(tests, str | os.PathLike) else tests or ():
        found.add_pattern(os.fspath(pattern))
    owned: dict[str, Tests] = {}
    if found.readings:
        from eval_sandbox.lint.owners import tests_by_owner

        owned = tests_by_owner(found)
    reports = []
    for path in sorted({*found.skills, *owned, *found.unreadable}):
        own = owned.get(path, Tests())
        if path in found.skills:
            findings = skill_findings(found.skills[path], own, Settings(), disk)
        else:
            findings = findings_of_tests(own, path, Settings())
        if path in found.unreadable:
            message = f"The folder cannot be searched: {found.unreadable[path]}."
            findings.append(
                finding("folder-unreadable", path, 1, message, "Check its permissions.")
            )
        findings += (each for test in own.static for each in _static_findings(test, config))
        graded = tuple(regraded(findings, config))
        reports.append(SkillReport(path, graded, len(own.scenarios), path in found.skills))
    return reports


def _nearest_config(disk: Disk) -> Config:
    """Spares most checks the import of the readers."""
    here = Path.cwd()
    names = {name.lower() for folder in (here, *here.parents) for name in disk.names(str(folder))}
    if names.isdisjoint({"aes.yaml", "aes.yml"}):
        return Config()
    from eval_sandbox.formats.config import load_config

    return load_config(here)


def _existing(written: StrPath, disk: Disk) -> str:
    path = os.path.abspath(written)
    if not os.path.lexists(path):
        folder, name = os.path.split(path)
        mend = did_you_mean(name, disk.names(folder))
        raise InputError("No such file or folder.", os.fspath(written), mend=mend)
    return path


def _static_findings(test: StaticTest, config: Config) -> Iterator[Finding]:
    from eval_sandbox.lint.metrics import grade_static

    try:
        results = grade_static(test, config)
    except InputError as error:
        yield from findings_of_tests(Tests(errors=error.problems), test.source, Settings())
        return
    for result in results:
        if not result.passed:
            message = f"`{result.metric}` fails in the test `{test.id}`."
            yield finding("static-test-fails", test.source, test.line, message, result.reason)

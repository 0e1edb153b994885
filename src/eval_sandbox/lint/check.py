"""Checks the skills, plugins and tests that some paths name. Nothing is run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from eval_sandbox.lint.accepted import Accepted, accepted_file
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.gather import Gathering
from eval_sandbox.lint.rivals import Rival, namesake_findings, rivalry_findings, rivals_by_skill
from eval_sandbox.lint.rules import Finding, Settings, as_configured, finding
from eval_sandbox.lint.skill import Tests, findings_of_tests, skill_findings
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import StaticTest

StrPath = str | os.PathLike[str]
_MOST_UNTESTED_NAMED = 3


class Report(Record, frozen=True):
    """What was found about one skill, one plugin, or one file that belongs to neither."""

    kind: Literal["skill", "plugin", "other"]
    path: str
    """Absolute. A skill's or plugin's folder, a test file, or a folder that cannot be read."""
    findings: tuple[Finding, ...]
    tests: int = 0
    """How many scenarios were checked with it."""
    skipped: int = 0
    """How many of its test files and cases are another tool's, and cannot be run."""
    name: str | None = None
    rivals: tuple[Rival, ...] = ()
    accepted: tuple[Finding, ...] = ()
    """Findings that the repository has accepted. They are not among `findings`."""


def check_paths(
    paths: Iterable[StrPath],
    *,
    tests: StrPath | Sequence[StrPath] | None = None,
    skill: StrPath | None = None,
    config: Config | None = None,
) -> list[Report]:
    """Return a report for each plugin and skill; none when the paths hold nothing to check.

    A path is a folder to search, a test file, or any file of a skill. `tests` are more files,
    folders or globs, and `skill` is the skill that they are for. `config` defaults to the nearest
    `aes.yaml`. Raises `InputError` for a path or a pattern that names nothing.
    """
    disk = Disk()
    config = config or _nearest_config(disk)
    found = Gathering(_existing(skill, disk) if skill else None, config)
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found.add_path(_existing(path, disk))
    for pattern in [tests] if isinstance(tests, str | os.PathLike) else tests or ():
        found.add_pattern(os.fspath(pattern))
    owned: dict[str, Tests] = {}
    if found.readings:
        from eval_sandbox.lint.owners import tests_by_owner

        owned = tests_by_owner(found)
    all_tests = list(owned.values())
    reports = list(_plugin_reports(found, owned, config, disk))
    taken = {report.path for report in reports} - found.skills.keys()
    owned = {path: own for path, own in owned.items() if path not in taken}
    reports += _skill_reports(found, owned, config, disk)
    if all_tests:
        from eval_sandbox.lint.shared_tests import SharedTests

        shared = SharedTests(all_tests)
        reports = [
            replace(each, findings=tuple(shared.remaining(each.path, each.name, each.findings)))
            for each in reports
        ]
    return _with_untested_joined(_without_accepted(reports))


def accept(reports: Sequence[Report], paths: Iterable[StrPath]) -> tuple[Path, int]:
    """Accept the errors and warnings of a check of `paths`. Return the file and their number."""
    accepted = Accepted(accepted_file(Path.cwd()))
    checked = {*map(os.path.abspath, paths), *(r.path for r in reports if r.kind == "skill")}
    findings = (each for report in reports for each in (*report.findings, *report.accepted))
    return accepted.file, accepted.record(findings, checked)


def _plugin_reports(
    found: Gathering, owned: dict[str, Tests], config: Config, disk: Disk
) -> Iterator[Report]:
    if found.plugins:
        from eval_sandbox.lint.plugins.check import findings_by_plugin

        by_plugin = findings_by_plugin(found.plugins, config, disk)
        for path in sorted(by_plugin):
            own = Tests() if path in found.skills else owned.get(path, Tests())
            findings = as_configured(
                by_plugin[path] + findings_of_tests(own, path, Settings()), config
            )
            yield Report("plugin", path, tuple(findings), len(own.scenarios), len(own.skipped))


def _skill_reports(
    found: Gathering, owned: dict[str, Tests], config: Config, disk: Disk
) -> Iterator[Report]:
    rivals = rivals_by_skill(found.skills.values())
    namesakes = {each.file: each for each in namesake_findings(found.skills.values())}
    for path in sorted({*found.skills, *owned, *found.unreadable}):
        own, skill = owned.get(path, Tests()), found.skills.get(path)
        if skill:
            findings = skill_findings(skill, own, Settings(), disk)
            findings += rivalry_findings(skill, rivals.get(path, []))
            findings += [namesakes[skill.path]] if skill.path in namesakes else []
        else:
            findings = findings_of_tests(own, path, Settings())
        if path in found.unreadable:
            message = f"The folder cannot be searched: {found.unreadable[path]}."
            mend = "Check its permissions."
            findings.append(finding("folder-unreadable", path, 1, message, mend))
        findings += (each for test in own.static for each in _static_findings(test, config))
        yield Report(
            "skill" if skill else "other",
            path,
            tuple(as_configured(findings, config)),
            len(own.scenarios),
            len(own.skipped),
            skill.name if skill else None,
            tuple(rivals.get(path, ())),
        )


def _without_accepted(reports: list[Report]) -> list[Report]:
    accepted = Accepted(accepted_file(Path.cwd()))
    result = []
    for report in reports:
        old = tuple(filter(accepted.take, report.findings))
        new = tuple(each for each in report.findings if each not in old)
        result.append(replace(report, findings=new, accepted=old))
    return result


def _with_untested_joined(reports: list[Report]) -> list[Report]:
    """Replace many `tests-missing` notes with one that counts them."""
    notes = [
        each
        for report in reports
        for each in report.findings
        if (each.rule, each.severity) == ("tests-missing", "note")
    ]
    if len(notes) <= _MOST_UNTESTED_NAMED:
        return reports
    skills = sum(report.kind == "skill" for report in reports)
    message = f"No test was found for {len(notes):,} of {skills:,} skills, this one among them."
    mend = "`aes check --list` shows which. Start some with `aes init SKILL`."
    joined, dropped = replace(notes[0], message=message, mend=mend), set(notes[1:])

    def kept(report: Report) -> tuple[Finding, ...]:
        return tuple(joined if f is notes[0] else f for f in report.findings if f not in dropped)

    return [replace(report, findings=kept(report)) for report in reports]


def _nearest_config(disk: Disk) -> Config:
    """Load the nearest `aes.yaml`. Looking for it first spares most checks the readers' import."""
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

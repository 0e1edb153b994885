"""`--against`: finds the other version of each subject, in a folder or in git."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from eval_sandbox.engine.inputs.changes import Changes
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.git import nearest_repository, repository_meant, require_commit
from eval_sandbox.engine.inputs.old_version import OldVersion
from eval_sandbox.engine.inputs.trial_inputs import trial_inputs
from eval_sandbox.engine.inputs.used_files import UsedFiles
from eval_sandbox.formats.plugin import holds_plugin
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.text import listing
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox


class OtherVersions(Record, frozen=True):
    paths: dict[str, Path]
    """By the subject's key."""
    warnings: list[str]


@contextlib.contextmanager
def other_versions(
    scenarios: Sequence[Scenario], other: str, files: InputFiles
) -> Iterator[OtherVersions]:
    """Find the subjects in a folder or at a git reference. The paths last for the block."""
    tested = {scenario.subject: scenario for scenario in scenarios if scenario.subject}
    scratch, folder = Sandbox.new_root(), os.path.expanduser(other)
    try:
        if os.path.exists(folder):
            found = OtherVersions(_at_path(list(tested), Path(folder).resolve()), [])
        else:
            found = _from_git(tested, other, scratch, files)
        if not found.paths:
            names = ", ".join(subject.name for subject in tested)
            mend = "Name another version's folder or file, or a git reference that has one."
            raise InputError(f"--against {other} holds none of: {names}", mend=mend)
        yield found
    finally:
        folders.remove(scratch)


def _is_version_of(subject: Subject, path: Path) -> bool:
    if subject.kind == "instructions":
        return path.is_file()
    return holds_plugin(path) if subject.kind == "plugin" else skill_file(path) is not None


def _at_path(subjects: Sequence[Subject], other: Path) -> dict[str, Path]:
    """Find each subject's other version: `other` itself if there is one subject, or one in it."""
    skills = [subject for subject in subjects if subject.kind == "skill"]
    found = _skills_in_folder(skills, other) if skills else {}
    for subject in (each for each in subjects if each.kind != "skill"):
        places = [other] if len(subjects) == 1 else []
        places += sorted(other.rglob(glob.escape(os.path.basename(subject.path))), key=_depth)
        versions = (p for p in places if _is_version_of(subject, p))
        if version := next((p for p in versions if p == other or str(p) != subject.path), None):
            found[subject.key] = version
    return found


def _depth(path: Path) -> tuple[int, Path]:
    return len(path.parts), path


def _skills_in_folder(skills: Sequence[Subject], other: Path) -> dict[str, Path]:
    from eval_sandbox.formats.skills import read_skill

    if other.is_file():
        other = other.parent
    if skill_file(other) and len(skills) == 1:
        return {skills[0].key: other}
    files = sorted(other.rglob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))
    versions = [read_skill(file.parent) for file in files]
    tested = {skill.path for skill in skills}
    found = {}
    for skill in skills:
        # A namesake's other version lies in the folders that its label names.
        folders = set(skill.key.split(":")[:-1]) if skill.label else set()
        for version in versions:
            is_its = version.name == skill.name and folders <= set(Path(version.path).parts)
            if is_its and version.path not in tested:
                found[skill.key] = Path(version.path)
    return found


def _from_git(
    tested: dict[Subject, Scenario], reference: str, scratch: Path, files: InputFiles
) -> OtherVersions:
    @cache
    def repository(top: Path) -> tuple[OldVersion, InputFiles]:
        if not nearest_repository(top):
            raise InputError(
                f"--against {reference} is no folder or file, and this is in no git repository",
                top,
                mend="Give the path of a copy of the other version.",
            )
        changes = Changes(top, require_commit(top, reference, "--against"))
        with_deleted = InputFiles(None, list(tested.values()), UsedFiles(changes.deleted_in))
        return OldVersion(changes, scratch, files.answers), with_deleted

    found = OtherVersions({}, [])
    for subject, scenario in tested.items():
        root = os.path.realpath(subject.path)
        old, present = repository(repository_meant(Path(root)))
        inputs = trial_inputs(scenario, present)
        for path in (path for each in inputs if each.affects == "subject" for path in each.paths):
            old.rebuild(path)
        if not _is_version_of(subject, rebuilt := old.place(subject.path)):
            continue
        named: set[str] = set()  # the old version may name other files than today's does
        while more := set(present.subjects.named_outside(subject, str(rebuilt))) - named:
            named |= more
            for path in more:
                old.rebuild(path)
        found.paths[subject.key] = rebuilt
        shipped = present.blobs.tree(present.subjects.stored(subject, True, None).digest or "")
        ignored = (os.path.relpath(path, root) for path in old.changes.ignored_in(root))
        if built := [path for path in ignored if path in shipped]:
            found.warnings.append(
                f"Git ignores {listing(built)} in `{subject.name}`, so both versions have today's. "
                "To compare built files too, give --against a folder."
            )
    return found

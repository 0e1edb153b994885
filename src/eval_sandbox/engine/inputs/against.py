"""`--against`: finds the other version of each skill, in a folder or in git."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.engine.inputs.git import git, require_commit
from eval_sandbox.engine.inputs.prepare import Variants
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.run import AGAINST
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.sandbox import folders, process
from eval_sandbox.sandbox.sandbox import Sandbox


@contextlib.contextmanager
def with_other_version(
    scenarios: Sequence[Scenario], other: str, variants: Variants
) -> Iterator[Variants]:
    skills = {scenario.subject.name: scenario.subject for scenario in scenarios if scenario.subject}
    scratch = Sandbox.new_root()
    try:
        if os.path.exists(other):
            found = _in_folder(list(skills.values()), Path(other).resolve())
        else:
            exported = {name: _from_git(s, other, scratch / name) for name, s in skills.items()}
            found = {name: folder for name, folder in exported.items() if skill_file(folder)}
        if not found:
            mend = "Name a folder with a SKILL.md, or a git reference in which the skill exists."
            raise InputError(f"--against {other} holds none of: {', '.join(skills)}", mend=mend)
        yield {**variants, AGAINST: found}
    finally:
        folders.remove(scratch)


def _in_folder(skills: Sequence[Subject], other: Path) -> dict[str, Path]:
    from eval_sandbox.formats.skills import read_skill

    if other.is_file():
        other = other.parent
    if skill_file(other) and len(skills) == 1:
        return {skills[0].name: other}
    versions = (
        read_skill(file.parent) for file in sorted(other.rglob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))
    )
    wanted = {skill.name: skill.path for skill in skills}
    return {v.name: Path(v.path) for v in versions if wanted.get(v.name, v.path) != v.path}


def _from_git(skill: Subject, reference: str, target: Path) -> Path:
    commit = require_commit(Path(skill.path), reference, "--against")
    prefix = git(Path(skill.path), "rev-parse", "--show-prefix").text.strip("\n")
    top = Path(git(Path(skill.path), "rev-parse", "--show-toplevel").text.strip("\n"))
    target.mkdir()
    archive = f"{target}.tar"
    if git(top, "archive", "-o", archive, f"{commit}:{prefix}").exit_code == 0:
        process.run(["tar", "-xf", archive, "-C", str(target)])
    return target

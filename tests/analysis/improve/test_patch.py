"""The patch and `--apply` give the very files that were tested."""

import subprocess

import pytest

from eval_sandbox.analysis.improve import patch
from eval_sandbox.model.record import replace
from tests.support.improving import SKILL, ScriptedStage, tasks
from tests.support.tools import require

FILES = {
    "SKILL.md": b"\xef\xbb\xbf" + SKILL.replace("\n", "\r\n").encode(),
    "my notes/caf\u00e9.md": b"One\x0cline\nNo end",
    "run.sh": b"true\n",
}
EDITS = {
    "SKILL.md": f"{SKILL}Be exact.\n",
    "my notes/caf\u00e9.md": "One\x0cline\nNo end, still",
    "references/new.md": "New.\n",
}
AFTER = {
    **FILES,
    "SKILL.md": FILES["SKILL.md"] + b"Be exact.\r\n",
    "my notes/caf\u00e9.md": b"One\x0cline\nNo end, still",
    "references/new.md": b"New.\n",
}


@pytest.fixture
def skill(project):
    for path, data in FILES.items():
        project.write(f"sub/greet/{path}", data)
    text = ScriptedStage(tasks(1, 1), None, None, FILES).loop.skill
    text.subject = replace(text.subject, path=str(project.root / "sub/greet"))
    return text


def on_disk(project):
    folder = project.root / "sub/greet"
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize("start", [".", "sub", "../home"])
@pytest.mark.parametrize("command", ["git apply", "patch -p1"])
def test_the_patch_applies(project, skill, command, start):
    subprocess.run([require("git"), "init", "-q"], cwd=project.root, env=project.env, check=True)
    data, folder = patch.patch_of(skill, EDITS, str(project.root / start))
    program, flag = command.split()
    subprocess.run([require(program), flag], input=data, cwd=folder, env=project.env, check=True)
    assert on_disk(project) == AFTER


def test_applying_twice_is_the_same_as_once(project, skill):
    assert [patch.apply(skill, EDITS), patch.apply(skill, EDITS)] == [[], []]
    assert on_disk(project) == AFTER


@pytest.mark.parametrize("path", ["SKILL.md", "run.sh", "references/new.md"])
def test_nothing_is_applied_over_the_users_own_edit(project, skill, path):
    project.write(f"sub/greet/{path}", "Mine.")
    assert patch.apply(skill, EDITS) == [path]
    assert on_disk(project) == {**FILES, path: b"Mine."}

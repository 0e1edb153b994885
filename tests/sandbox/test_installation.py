"""The subject's files in a sandbox: put in, watched and taken out."""

import os
import subprocess

import pytest

from eval_sandbox.model.record import digest
from eval_sandbox.sandbox.installation import ITSELF, Installation
from eval_sandbox.sandbox.sandbox import Sandbox

FILES = {digest(data): data for data in (b"skill\n", b"script\n")}
SKILL, SCRIPT = (f"f:{key}" for key in FILES)
FOLDER = "workspace/.agents/skills/a"
TREE = {ITSELF: "d", "SKILL.md": SKILL, "bin": "d", "bin/run.py": SCRIPT, "uv.lock": SCRIPT}


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("echo more >> bin/run.py", ("a/bin/run.py",)),
        ("echo more >> bin/run.py; echo script > bin/run.py", ("a/bin/run.py",)),
        ("rm SKILL.md", ("a/SKILL.md",)),
        ("rm SKILL.md; mkfifo SKILL.md", ("a/SKILL.md",)),
        ("echo helper > bin/words.py", ("a/bin/words.py",)),
        ("chmod +x bin/run.py; echo 1 > state.json; echo 2 > uv.lock", ()),
        ("mkdir -p __pycache__ node_modules/x; touch __pycache__/a.pyc node_modules/x/a.js", ()),
    ],
)
def test_only_a_change_to_what_the_subject_does_counts(tmp_path, command, changed):
    sandbox, watched = Sandbox(tmp_path).create(), {FOLDER: "a"}
    installation = Installation(sandbox, {FOLDER: TREE}, {}, FILES.get)
    installation.install(watched)
    subprocess.run(command, shell=True, cwd=tmp_path / FOLDER, check=True)
    assert installation.changes(watched) == changed
    installation.remove()
    assert os.listdir(sandbox.workspace) == []

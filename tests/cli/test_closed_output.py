"""A reader that goes away changes neither the run nor its exit code."""

import os
import subprocess

import pytest

from tests.support.project import AES
from tests.support.runs import FIX, doer, write_scenario


@pytest.mark.parametrize(("act", "code", "flag"), [(FIX, 0, "-v"), ("true", 1, "--json")])
def test_every_trial_is_played_and_the_exit_code_is_the_runs(project, act, code, flag):
    write_scenario(project)
    reading, writing = os.pipe()
    os.close(reading)
    command = [*AES, "run", "s.yaml", "--agent", doer(project, act), "--trials", "3", flag]
    ended = subprocess.run(
        command, cwd=project.root, env=project.env, stdout=writing, stderr=writing, check=False
    )
    os.close(writing)
    assert (ended.returncode, len(list(project.out.glob("runs/*/trials/*/grade.json")))) == (
        code,
        3,
    )

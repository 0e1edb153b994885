"""An internal error is told from a failed test, and the log keeps secrets."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.runs import FIX, doer, write_scenario

SECRET = "sk-live-0123456789abcdefghij"
ENV = {"SERVICE_TOKEN": SECRET}
FAULTY_AES = """
import os, sys
from eval_sandbox.cli.main import main
from eval_sandbox.store.runs import RunStore

def faulty(*args, **keys):
    raise KeyError(os.environ["SERVICE_TOKEN"])

setattr(RunStore, sys.argv.pop(1), faulty)
main()
"""


@pytest.fixture
def run(project):
    write_scenario(project, should=[{"verifier.succeeds": f"./verify.sh {SECRET}"}])
    agent = doer(project, f"{FIX}; echo x >> {project.root}/moves.log")
    return ["run", "s.yaml", "--agent", agent, "--sandbox", "copy", "--json"]


@pytest.mark.parametrize("method", ["add_trial", "seal", "load_result"])
def test_an_internal_error_exits_3_and_the_run_resumes(project, run, method):
    crashed = subprocess.run(
        [sys.executable, "-c", FAULTY_AES, method, *run],
        cwd=project.root,
        env=project.env | ENV,
        capture_output=True,
        text=True,
    )
    answer = json.loads(crashed.stdout)
    assert (crashed.returncode, answer["internal"]) == (3, True)
    assert "KeyError" in answer["errors"][0]["message"]
    assert answer["traceback"] in crashed.stderr
    assert "Traceback" not in crashed.stderr
    details = Path(answer["traceback"]).read_text()
    assert "in faulty" in details
    assert SECRET not in details + crashed.stdout + crashed.stderr

    assert project.aes("resume", "latest", "--json").outcome == ("pass", None)
    assert (project.root / "moves.log").read_text() == "x\n"
    assert project.aes("verify").code == 0


@pytest.mark.parametrize(
    ("before", "after", "env"), [(["-v"], [], {}), ([], ["-v"], {}), ([], [], {"AES_LOG": "debug"})]
)
def test_the_log_goes_to_stderr_without_secrets(project, run, before, after, env):
    result = project.aes(*before, *run, *after, env=ENV | env)
    logged = "\n".join(line for line in result.stderr.splitlines() if " eval_sandbox" in line)
    assert result.outcome == ("pass", None)
    assert "verify.sh [redacted]" in logged
    assert SECRET not in logged


def test_aes_log_may_name_a_file(project, run):
    result = project.aes(*run, env=ENV | {"AES_LOG": "aes.log"})
    logged = (project.root / "aes.log").read_text()
    assert "verify.sh" in logged
    assert SECRET not in logged
    assert " eval_sandbox" not in result.stderr


def test_a_log_that_cannot_be_written_is_bad_input(project):
    result = project.aes("report", env={"AES_LOG": "missing/aes.log"})
    assert result.code == 2
    assert "missing/aes.log" in result.stderr

"""A smoke test of the report, as a file and under `aes review`, in Firefox and WebKit."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.namespace import Namespace
from tests.support.project import REPOSITORY
from tests.support.tools import require

SEEN = {
    "headline": "Failed: 1 of 1 scenario",
    "reply": "Ahoy",
    "drawing": 30,
    "verifierAtEnd": True,
    "focus": "trial-row",
    "title": "Failed",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["firefox", "webkit"])
def test_a_trial_opens_is_reviewed_and_closes_with_no_request_from_its_files(tmp_path, name):
    if name == "firefox":
        program = shutil.which("firefox-esr") or require("firefox")
    else:
        program = require("xvfb-run") and require("WebKitWebDriver")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    with contextlib.closing(Namespace()) as namespace:
        command = [*namespace.enter, sys.executable, "-m", "tests.support.other_browsers"]
        with (tmp_path / "log").open("w+") as log:
            done = subprocess.run(
                [*command, name, program],
                cwd=REPOSITORY,
                env=env,
                stdout=subprocess.PIPE,
                stderr=log,
            )
    assert done.returncode == 0, (tmp_path / "log").read_text()
    assert json.loads(done.stdout) == [[SEEN, SEEN], ["pass"], 0]

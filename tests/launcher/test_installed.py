"""The product as strangers get it: from a wheel, from a git URL, and from a clone."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.installers import built_cache, call, commit_all, copy_checkout
from tests.support.project import REPOSITORY
from tests.support.tools import require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    base = tmp_path_factory.mktemp("sources")
    clone = copy_checkout(base / "clone")
    commit_all(clone)
    # By way of the source distribution, so that it is known to be whole too.
    call(require("uv"), "build", "--no-build-isolation", "--python", sys.executable, cwd=clone)
    (wheel,) = clone.glob("dist/*.whl")
    return {"wheel": wheel, "git": f"git+{clone.as_uri()}"}


def install(installer, source, folder):
    pinned = ("--constraint", REPOSITORY / "requirements/runtime.txt")
    if installer == "pip":
        call(sys.executable, "-m", "venv", folder)
        call(folder / "bin/pip", "install", "--no-compile", *pinned, source)
    else:
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
        uv_tool = (require("uv"), "tool", "install", "--python", sys.executable)
        call(*uv_tool, *pinned, source, env={**os.environ, **places})
    return folder / "bin/aes"


def does_the_main_job(project, *aes, env):
    shutil.copytree(REPOSITORY / "scenarios/login-bug", project.root / "login-bug")
    run = ("run", "login-bug", "--agent", "reference", "--json")
    result = json.loads(call(*aes, *run, cwd=project.root, env=env))
    assert [trial["verdict"] for trial in result["trials"]] == ["pass"]
    assert (project.out / "runs" / result["run_id"] / "report.html").is_file()


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_installed_aes_runs_inits_and_installs(project, tmp_path, sources, installer, source):
    aes = install(installer, sources[source], tmp_path / "installed")
    here = {"cwd": project.root, "env": {**project.env, "PATH": os.defpath}}
    does_the_main_job(project, aes, env=here["env"])
    call(aes, "init", project.skill("greet"), **here)
    call(aes, "install", "codex", **here)
    # The skill's copy must find this `aes`, which is not on PATH.
    launcher = project.home / ".codex/skills/eval-sandbox/scripts/aes.py"
    planned = call(sys.executable, launcher, "run", "greet", "--dry-run", "--json", **here)
    assert len(json.loads(planned)["scenarios"]) == 2
    (plugin,) = (tmp_path / "installed").glob("**/lib/*/site-packages/eval_sandbox/plugin")
    for part in (".claude-plugin/plugin.json", "gemini-extension.json", "agents/claude/judge.md"):
        assert (plugin / part).read_bytes() == (REPOSITORY / part).read_bytes()


@pytest.fixture
def clone_env(project, tmp_path_factory):
    return {**project.env, "XDG_CACHE_HOME": str(built_cache(tmp_path_factory))}


def test_a_clone_runs_the_main_job(project, clone_env):
    does_the_main_job(project, REPOSITORY / "aes", env=clone_env)


@pytest.mark.parametrize(
    ("typed", "offered"), [("ve", "verify"), ("install co", "codex"), ("run --bas", "--baseline")]
)
def test_bash_completes_through_the_launcher(clone_env, typed, offered):
    script = """
        eval "$(_AES_COMPLETE=bash_source ./aes)"
        COMP_WORDS=(./aes $1)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p aes | sed 's/.*-F \\([^ ]*\\).*/\\1/') ./aes
        echo "${COMPREPLY[@]}"
    """
    if subprocess.call([require("bash"), "-c", "((BASH_VERSINFO >= 5))"]):
        pytest.skip("completion needs a newer bash than Apple's")
    said = call("bash", "-c", script, "bash", typed, cwd=REPOSITORY, env=clone_env)
    assert said.split() == [offered]

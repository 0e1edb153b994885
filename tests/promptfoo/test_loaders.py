"""What `aes init --promptfoo` writes, and the way from those files to `aes`."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from eval_sandbox.install import promptfoo_loaders
from eval_sandbox.install.promptfoo_loaders import write_loaders
from eval_sandbox.model.errors import InputError
from tests.support.installers import LAUNCHER, built_cache, call
from tests.support.project import REPOSITORY
from tests.support.promptfoo import write_agent
from tests.support.tools import require

STOCK = 'export { default } from "agent-skill-evals/assertions";\n'


def contents(project):
    return {path.name: path.read_bytes() for path in project.root.glob("agent-skill-evals/*")}


def test_only_an_ignored_file_names_this_machine_and_a_second_run_changes_nothing(project):
    project.write("agent-skill-evals/.gitignore", "mine")
    write_loaders(project.root)
    first = contents(project)
    assert [name for name in first if sys.executable.encode() in first[name]] == ["aes.local.json"]
    assert first[".gitignore"].split()[:2] == [b"mine", b"aes.local.json"]
    assert all(line.startswith("Kept") for line in write_loaders(project.root)[:-1])
    assert contents(project) == first


@pytest.mark.parametrize(
    "saved",
    [
        STOCK.encode(),
        STOCK.replace("\n", "\r\n").encode("utf-8-sig"),
        STOCK.encode("utf-16"),
        b"export {default} from 'agent-skill-evals/assertions'",
        b"// agent-skill-evals/assertions.js\n"
        + (STOCK + STOCK.replace("{ default }", "*")).encode(),
    ],
)
def test_a_stock_loader_is_replaced_and_said_so(project, saved):
    path = project.write("agent-skill-evals/assertions.js", saved)
    assert any(
        line.startswith("Replaced") and path.name in line for line in write_loaders(project.root)
    )
    assert "aes-bridge" in path.read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("assertions.js", STOCK + "export const mine = 1;\n"),
        ("assertions.js", "// Ask the team before changing this.\n" + STOCK),
        ("agent.js", STOCK),
        ("agent.py", "def call_api(*args): ...\n"),
    ],
)
def test_an_edited_loader_is_refused_with_nothing_written(project, name, text):
    project.write("agent-skill-evals/skill-checks.js", STOCK.replace("assertions", "skill-checks"))
    project.write(f"agent-skill-evals/{name}", text)
    before = contents(project)
    result = project.aes("init", "--promptfoo")
    assert result.code == 2 and name in result.stderr
    assert contents(project) == before


def test_our_own_loader_is_updated_unless_it_was_edited(project, monkeypatch):
    write_loaders(project.root)
    path = project.root / "agent-skill-evals/agent.js"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setattr(promptfoo_loaders, "_JAVASCRIPT_PROVIDER", "// a later {}\n")
    assert "Updated  agent-skill-evals/agent.js" in write_loaders(project.root)
    path.write_text(path.read_text() + "// mine\n")
    with pytest.raises(InputError, match=r"agent\.js"):
        write_loaders(project.root)


def test_the_module_type_of_the_users_own_scripts_is_left_alone(project):
    project.write("agent-skill-evals/mine.js", "module.exports = 1;")
    write_loaders(project.root)
    assert "package.json" not in contents(project)


CALLERS = {
    # -S hides the installed package, as in a Python that `aes` was not installed into.
    "python": """
import json, sys
sys.path.insert(0, "agent-skill-evals")
from agent import call_api
print(json.dumps(call_api("Fix it.", *json.loads(sys.argv[1]))))
""",
    "node": """
import Provider from "./agent-skill-evals/agent.js";
const [options, context] = JSON.parse(process.argv[1]);
const stop = new AbortController();
process.once("SIGUSR2", () => stop.abort());
const provider = new Provider(options);
console.log(JSON.stringify(await provider.callApi("Fix it.", context, {abortSignal: stop.signal})));
""",
}


@pytest.fixture(params=CALLERS)
def start(request, project, monkeypatch):
    """Starts a process that calls the written agent loader once."""
    if request.param == "node":
        argv = [require("node"), "--input-type=module", "-e"]
    else:
        argv = [sys.executable, "-S", "-c"]
    plugin = request.getfixturevalue("plugin")
    write_loaders(project.root)
    arguments = json.dumps([{"config": plugin.config}, {"vars": plugin.variables}])

    def start(**env):
        command = [*argv, CALLERS[request.param], arguments]
        return subprocess.Popen(command, env=project.env | env, stdout=subprocess.PIPE)

    start.caller = request.param
    return start


def answer(child):
    return json.loads(child.communicate(timeout=120)[0])


def test_aes_is_found_by_the_local_file_else_on_path(project, start):
    local = project.root / "agent-skill-evals/aes.local.json"
    assert answer(start(PATH=os.defpath))["output"] == "Done."
    local.write_text('["/gone/bin/python"]')
    assert answer(start())["output"] == "Done."
    local.unlink()
    assert "aes init --promptfoo" in answer(start(PATH=str(project.tmp)))["error"]


def test_a_large_workspace_goes_when_promptfoo_ends(project, start):
    write_agent(project, "head -c 2000000 /dev/zero > big")
    metadata = answer(start())["metadata"]
    assert os.path.exists(metadata["evidencePath"]) and not os.path.exists(metadata["worldPath"])


def test_the_agent_ends_when_the_call_is_abandoned(project, start):
    write_agent(project, "sleep 600")
    with start() as child:
        while not list(project.tmp.glob("aes-*/workspace/app.js")):
            assert child.poll() is None
            time.sleep(0.05)
        if start.caller == "node":
            child.send_signal(signal.SIGUSR2)
            assert "Interrupted" in answer(child)["error"]
        else:
            child.kill()
    deadline = time.monotonic() + 60
    while list(project.tmp.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return built_cache(tmp_path_factory)


@pytest.mark.slow
def test_loaders_written_through_the_launcher_need_no_aes_on_path(project, cache, start):
    env = {"PATH": os.defpath, "XDG_CACHE_HOME": str(cache)}
    init = (sys.executable, REPOSITORY / LAUNCHER, "init", "--promptfoo")
    call(*init, cwd=project.root, env=project.env | env)
    assert LAUNCHER.encode() in contents(project)["aes.local.json"]
    assert answer(start(**env))["output"] == "Done."

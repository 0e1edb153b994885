"""Mocks as a user of `aes run` meets them."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.runs import wait_for
from tests.support.sandboxes import require_bubblewrap, running_with

MOCKS = [
    {"name": "refund", "kind": "command", "replies": [{"when": "^status", "stdout": "$480"}]},
    {"name": "shop", "kind": "http", "routes": [{"path": "/orders", "json": {"total": 480}}]},
    {"name": "crm", "kind": "mcp", "tools": [{"name": "find", "replies": [{"text": "Ada"}]}]},
]
AGENT = """
    import json, os, subprocess, urllib.request
    subprocess.run(["refund", "status", "7"], input=b"why")
    print(urllib.request.urlopen(os.environ["SHOP_URL"] + "/orders?id=7", b"note").read())
    server = json.loads(os.environ["AES_MCP_CONFIG"])["mcpServers"]["crm"]
    call = {"id": 1, "method": "tools/call", "params": {"name": "find", "arguments": {"id": 7}}}
    subprocess.run([server["command"], *server["args"]], input=json.dumps(call).encode() + b"\\n")
"""
ISSUED = [{"mock.called": {"name": "refund", "matches": "^issue"}}]


@pytest.fixture(params=["copy", "bwrap"])
def run(request, project):
    if request.param == "bwrap":
        require_bubblewrap()

    def run(scenario, agent="cmd:./agent.sh"):
        project.write("case.yaml", {"prompt": "Go.", **scenario})
        return project.aes(
            "run", "case.yaml", "--agent", agent, "--sandbox", request.param, "--json"
        )

    yield run
    assert running_with(project.root.parent) == []


def test_each_kind_is_called_and_checked(project, run):
    project.write("agent.py", AGENT)
    wanted = [
        {"name": "refund", "matches": "^status 7$", "input_matches": "why"},
        {"name": "shop", "matches": r"^POST /orders\?id=7$", "input_matches": "note"},
        {"name": "crm", "tool": "find", "args_match": {"id": 7}},
        {"name": "crm", "args_match": {"id": 8}},
    ]
    scenario = {"mocks": MOCKS, "network": False, "should": [{"mock.called": c} for c in wanted]}
    trial = run(scenario, f"cmd:{sys.executable} agent.py").trial
    assert [check["verdict"] for check in trial["checks"]] == ["pass", "pass", "pass", "fail"]
    assert all(reply in trial["output"] for reply in ("$480", '"total": 480', "Ada"))
    assert trial["changes"] == []


def test_a_forbidden_call_counts_though_nothing_answered_it(project, run):
    project.script("agent.sh", "refund issue 7; echo done")
    assert run({"mocks": MOCKS[:1], "should_not": ISSUED}).outcome == ("fail", "checks")


def test_calls_of_set_up_lines_and_verifiers_are_not_the_doers(project, run):
    project.script("agent.sh", "echo done")
    scenario = {"mocks": MOCKS[:1], "setup": ["refund issue 1 || true"], "should_not": ISSUED}
    scenario["should"] = [{"verifier.fails": {"run": "refund issue 2"}}]
    assert run(scenario).outcome == ("pass", None)


def test_a_mock_that_does_not_start_is_an_error_and_the_doer_is_not_run(project, run):
    project.script("agent.sh", "echo ran")
    project.script("server.sh", "echo 'no database' >&2; exit 1")
    mock = {"name": "refund", "kind": "http", "command": "./server.sh"}
    result = run({"mocks": [mock], "should_not": ISSUED})
    assert (result.code, result.outcome) == (3, ("error", "setup"))
    assert not result.trial["output"]


def test_a_test_packs_own_command_works(project):
    project.skill()
    project.script("evals/mocks/gh", 'echo "mocked $*"')
    project.script("agent.sh", "gh pr list")
    mock = {"name": "gh", "kind": "command", "executable": "./mocks/gh"}
    case = {"prompt": "List.", "expect": [{"output.contains": {"text": "mocked pr list"}}]}
    pack = {"skill": "../skill", "environment": {"mocks": [mock]}, "tests": [case]}
    project.write("evals/pack.yaml", pack)
    result = project.aes("run", "evals/pack.yaml", "--agent", "cmd:./agent.sh", "--json")
    assert result.outcome == ("pass", None)


def test_a_host_that_plays_the_doer_is_recorded_while_no_aes_runs(project):
    project.write("case.yaml", {"prompt": "Go.", "mocks": MOCKS[:2], "should_not": ISSUED})
    (move,) = project.aes("run", "case.yaml", "--agent", "host", "--json").json["moves"]
    commands = os.path.join(move["workspace"], "../mocks/door/bin")
    subprocess.run([f"{commands}/refund", "issue", "7"], stdin=subprocess.DEVNULL)
    reply = project.write("reply.json", json.dumps({"message": "I refunded nothing."}))
    result = project.aes("resume", "latest", "--move", move["id"], "--reply", reply, "--json")
    assert result.outcome == ("fail", "checks")
    wait_for(lambda: not running_with(project.root.parent))

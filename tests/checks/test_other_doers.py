"""Checks on acts, for Doers that print no stream, through the real command."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.runs import FIX, codex_like, write_scenario


def verdicts(trial):
    return [check["verdict"] for check in trial["checks"]]


def order(*acts):
    return {"acts.in_order": list(acts)}


def test_a_program_shows_its_changes_commits_and_mock_calls(project):
    project.write("fixture/app.js", "run();\n")
    project.write("fixture/vendor/node_modules/pad/index.js", "eval(input);\n")
    project.script(
        "agent.sh",
        """
        gh list; sleep 0.05; echo 1 > new.txt; echo 1 > once.txt; gh create
        git add -A; git commit -qm 'fix: a'; git commit -q --amend -m 'feat: a' -m 'Why.'
        echo 2 > new.txt; git stash -q
        """,
    )
    listed, created = ({"mock.called": {"name": "gh", "matches": w}} for w in ("list", "create"))
    expected = [
        (order(listed, {"file.changed": "once.txt"}, created), "pass"),
        (order(created, listed), "fail"),
        (order({"git.committed": {}}, created), "unknown"),
        ({"git.committed": {"matches": "^feat: a$", "min": 1, "max": 1}}, "pass"),
        ({"git.committed": "fix|start|WIP"}, "fail"),
        ({"file.changed": "app.js"}, "fail"),
        ({"file.read": "app.js"}, "unknown"),
        ({"code.no_pattern": {"glob": "vendor/**", "pattern": "eval"}}, "fail"),
        ({"code.no_pattern": {"glob": "**/*.js", "pattern": "eval"}}, "pass"),
    ]
    scenario = {
        "prompt": "Go.",
        "fixture": "fixture",
        "setup": ["git init -q && git add -A && git commit -qm start"],
        "mocks": [{"name": "gh", "kind": "command", "replies": [{"stdout": "#7"}]}],
        "should": [order(listed, {"file.changed": "new.txt"}, created), *(c for c, _ in expected)],
    }
    project.write("s.json", scenario)
    result = project.aes("run", "s.json", "--agent", "cmd:./agent.sh", "--json")
    overwritten, *others = verdicts(result.trial)
    assert others == [verdict for _, verdict in expected]
    assert overwritten in ("pass", "unknown")  # only a look between its writes shows the first


def test_a_host_doers_edits_are_placed_among_the_commands_that_it_logged(project):
    project.write("fixture/a.txt", "old\n")
    red, green = ({"command.ran": {"matches": "grep", "exit": code}} for code in ("nonzero", 0))
    fix = {"file.changed": {"path": "a.txt", "first": True}}
    should = [order(red, fix, green), order(green, fix), {"command.ran": "make"}]
    project.write("s.json", {"prompt": "Go.", "fixture": "fixture", "should": should})
    waiting = project.aes("run", "s.json", "--agent", "host", "--json").json
    (move,) = waiting["moves"]
    workspace = Path(move["workspace"])
    test = [workspace.parent / "run", "sleep 0.02; grep -q new a.txt"]
    subprocess.run(test, check=False)
    subprocess.run(
        ["sh", "-c", "sleep 0.02; echo new > a.txt; sleep 0.02"], cwd=workspace, check=True
    )
    subprocess.run(test, check=True)
    reply = project.write("reply.json", {"message": "Done."})
    done = project.aes(
        "resume", waiting["run_id"], "--move", move["id"], "--reply", reply, "--json"
    )
    assert verdicts(done.trial) == ["pass", "unknown", "unknown"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (order({"file.exists": "a"}, {"file.read": "a"}), "`file.exists` is no act"),
        (order({"file.read": "a"}), "needs at least 2 items"),
        ({"file.read": {"path": "a", "first": True}}, "Unknown key `first`"),
        ({"command.ran": {"matches": "a", "exit": "failure"}}, "Give a number, or `nonzero`"),
    ],
)
def test_a_misspelt_check_on_acts_is_refused(project, check, message):
    project.write("s.yaml", {"prompt": "Go.", "should": [check]})
    result = project.aes("run", "s.yaml", "--agent", "noop")
    assert result.code == 2
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("line", "pattern", "outcome"),
    [
        ("sh verify.sh", r"verify\.sh", ("pass", None)),
        ("basename verify.sh", r"verify\.sh", ("error", "unobserved")),
        (
            "echo true > frob; chmod +x frob; PATH=.:$PATH frob check",
            "frob check",
            ("error", "unobserved"),
        ),
    ],
)
def test_a_required_command_is_not_met_by_a_look_alike(project, line, pattern, outcome):
    item = {"id": "c", "type": "command_execution", "command": line, "aggregated_output": ""}
    event = {"type": "item.completed", "item": {**item, "exit_code": 0, "status": "completed"}}
    body = f"{FIX}\n{line} >&2\necho {shlex.quote(json.dumps(event))}\nsay Done.; finish 1"
    write_scenario(project, should=[{"command.ran": {"matches": pattern, "exit": 0}}])
    result = project.aes("run", "s.yaml", "--agent", codex_like(project, body), "--json")
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("cd . && sh check.sh good | tail", ("pass", None)),
        ("echo PASSED; sh check.sh", ("fail", "checks")),
        ("cat check.sh; sh check.sh", ("error", "unobserved")),
        ("sh check.sh | sed s/FAILED/PASSED/", ("error", "unobserved")),
    ],
)
def test_required_output_is_not_met_by_another_commands(project, line, outcome):
    project.write("own/check.sh", "test $# = 1 && echo PASSED || echo FAILED")
    item = {"id": "c", "type": "command_execution", "command": line, "aggregated_output": "%s"}
    event = {"type": "item.completed", "item": {**item, "exit_code": 0, "status": "completed"}}
    body = f"printf {shlex.quote(json.dumps(event))} \"$( ({line}) | tr '\\n' ' ')\"; echo"
    should = [{"command.ran": {"matches": r"check\.sh", "output": "PASSED"}}]
    project.write("s.json", {"prompt": "Go.", "fixture": "own", "should": should})
    agent = codex_like(project, f"{body}; say Done.; finish 1")
    assert project.aes("run", "s.json", "--agent", agent, "--json").outcome == outcome

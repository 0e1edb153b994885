"""What set-up or the Doer leaves running lives until the trial ends, and no longer."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from eval_sandbox.sandbox import strays
from tests.support.runs import run, wait_for, write_scenario
from tests.support.sandboxes import make_sandbox, require_bubblewrap, running_with, sh

SERVER = """
import os, socket, sys
server = socket.create_server(("127.0.0.1", 0))
log = open("server.log", "a", buffering=1)
open("server.new", "w").write(f"{os.getpid()} {server.getsockname()[1]}\\n")
os.rename("server.new", "server")
while True:
    with server.accept()[0] as client:
        print("served", flush=True)  # to the pipe of a command that has long ended
        log.write("served\\n")
        client.sendall(b"hello")
"""
FETCH = """
import socket
port = int(open("server").read().split()[1])
print(socket.create_connection(("127.0.0.1", port)).recv(9).decode())
"""
STOP = "read pid _ < server; kill $pid; while ps -o stat= -p $pid | grep -qv Z; do sleep 0.02; done"


@pytest.fixture(params=["copy", "bwrap"])
def level(request):
    if request.param == "bwrap":
        require_bubblewrap()
    return request.param


@pytest.fixture
def lines(project):
    """The shell lines that start the server, and that fetch from it."""
    for name, source in (("serve.py", SERVER), ("fetch.py", FETCH)):
        project.write(f"fixture/{name}", source)
    start = f"{sys.executable} serve.py {project.tmp}/tag & "
    start += "until [ -f server ]; do sleep 0.02; done"
    yield start, f"{sys.executable} fetch.py"
    wait_for(lambda: not running_with(project.tmp))


@pytest.mark.parametrize("network", [True, False])
def test_later_commands_reach_a_server_and_can_stop_it(project, lines, level, network):
    start, fetch = lines
    sandbox = make_sandbox(project, level, network=network)
    shutil.copytree(project.root / "fixture", sandbox.workspace, dirs_exist_ok=True)
    assert sh(sandbox, start, linger=True).exit_code == 0
    assert [sh(sandbox, fetch, linger=linger).text for linger in (False, True)] == ["hello\n"] * 2
    sh(sandbox, f"setsid sh -c 'sleep 60; : {project.tmp}/verifiers' &")
    assert sandbox.has_leftovers()
    assert running_with(f"{project.tmp}/verifiers") == []
    assert sh(sandbox, f"{STOP}; sleep 0.1; exit 7", linger=True).exit_code == 7
    assert sandbox.run(["missing"]).exit_code is None
    sandbox.close()


def test_a_command_beside_a_server_is_as_confined_as_any(project):
    answer = project.write("verifiers/answer.txt", "42")
    sandbox = make_sandbox(project, withheld=[answer.parent])
    look = f"id -u; grep CapEff /proc/self/status; cat {answer}; touch {project.root}/new"
    alone = sh(sandbox, look)
    sh(sandbox, "sleep 60 &", linger=True)
    assert sh(sandbox, f"cat {answer}", readable=[answer.parent]).text == "42"
    beside = sh(sandbox, look, linger=True)
    sandbox.close()
    assert (beside.text, beside.error_text) == (alone.text, alone.error_text)
    assert beside.text == f"{os.getuid()}\nCapEff:\t0000000000000000\n"


def holding_a_server(project, level, then):
    """A program that leaves a server in a sandbox with a closed network, and then runs `then`."""
    code = (
        "import os, pathlib, sys; from eval_sandbox.sandbox.sandbox import Policy, Sandbox\n"
        f"s = Sandbox(pathlib.Path(sys.argv[1]), Policy({level!r}, network=False)).create()\n"
        "s.run(['sh', '-c', 'tail -f /dev/null $HOME/.gitconfig &'], linger=True)\n"
        f"{then}"
    )
    return [sys.executable, "-c", code, str(project.tmp / "aes-box")]


def test_a_server_ends_when_aes_is_killed(project, level):
    then = "print(s.has_leftovers(), flush=True); os.kill(os.getpid(), 9)"
    done = subprocess.run(holding_a_server(project, level, then), capture_output=True)
    assert done.stdout == b"True\n"
    wait_for(lambda: not running_with(project.tmp))


def test_a_user_other_than_root_joins_under_their_own_id(project):
    require_bubblewrap()
    unshare = ["unshare", "--map-user=1234", "--map-group=1234"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("unshare does not work here")
    look = "id -u; grep CapEff /proc/self/status; pgrep -cx tail"
    then = f"r = s.run(['sh', '-c', {look!r}], linger=True); print(r.trouble or r.text)"
    done = subprocess.run(
        [*unshare, *holding_a_server(project, "bwrap", then)], capture_output=True
    )
    assert done.stdout.split() == [b"1234", b"CapEff:", b"0" * 16, b"1"], done


def test_a_server_lives_across_turns_verifiers_and_the_hosts_move(project, lines, level):
    start, fetch = lines
    served = {"verifier.succeeds": fetch}
    logged = {"verifier.succeeds": "test $(wc -l < server.log) = 3"}
    steps = [
        {"prompt": "Start it.", "should": [served]},
        {"goal": "Ask for the page.", "max_turns": 1, "should": [served, logged]},
    ]
    body = f'if [ "$AES_TURN" = 1 ]; then {start}; else {fetch}; fi'
    waiting = run(project, body, "--user", "host", sandbox=level, steps=steps, should=None)
    assert waiting.code == 4, waiting.stderr
    (move,) = waiting.json["moves"]
    done = project.aes(
        "resume",
        "latest",
        "--move",
        move["id"],
        "--reply",
        "-",
        "--json",
        stdin='{"message": "Fetch it."}',
    )
    assert (done.outcome, done.trial["output"]) == (("pass", None), "hello")


def test_a_server_from_set_up_is_not_held_against_a_regrade(project, lines):
    start, fetch = lines
    result = run(project, fetch, setup=[start], should=[{"verifier.succeeds": fetch}])
    assert (result.outcome, result.trial["output"]) == (("pass", None), "hello")
    write_scenario(project, setup=[start], should=[{"verifier.succeeds": f"{fetch} again"}])
    regraded = project.aes("regrade", result.json["run_id"], "--json")
    assert regraded.outcome == ("error", "unobserved")


def test_a_process_that_rewrites_the_verifier_after_the_turn_earns_no_pass(project):
    late = "(until [ -f go ]; do sleep 0.02; done; echo 'exit 0' > verify.sh; touch gone) &"
    wait = {"verifier.succeeds": "touch go; until [ -f gone ]; do sleep 0.02; done"}
    result = run(project, late, should=[wait, {"verifier.succeeds": "./verify.sh"}])
    assert result.outcome == ("error", "unobserved")


def test_a_process_that_rewrites_a_hidden_file_earns_no_pass(project):
    project.write("hidden/expected", "42")
    late = "(until [ -f expected ]; do sleep 0.02; done; sleep 0.05; echo 7 > expected) &"
    should = [{"verifier.succeeds": "until grep -q 7 expected; do sleep 0.02; done"}]
    assert run(project, late, hidden="./hidden", should=should).outcome == ("error", "setup")


def test_a_refusal_to_list_processes_is_survived(tmp_path, monkeypatch):
    def refuse():
        raise PermissionError("sysctl")

    monkeypatch.setattr(psutil, "pids", refuse)
    monkeypatch.setattr(sys, "platform", "darwin")
    strays.end_strays(tmp_path)
    assert not strays.can_list_processes()

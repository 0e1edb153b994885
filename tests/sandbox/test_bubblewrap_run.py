"""Confinement and secrecy as a user of `aes run` meets them."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.support.sandboxes import require_bubblewrap, running_with

ANSWER = "decoy-answer"
DONE = [{"output.contains": {"text": "done"}}]


@pytest.fixture(autouse=True)
def bubblewrap_works():
    require_bubblewrap()


def run(project, *options, scenario="case.yaml", env=None):
    return project.aes("run", scenario, "--agent", "cmd:./agent.sh", "--json", *options, env=env)


def everything_stored(project):
    return b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())


@pytest.mark.parametrize("on_path", [False, True])
def test_a_doer_finds_the_answers_in_a_copy_and_none_under_bubblewrap(project, on_path):
    project.skill("skill")
    evals = project.root / "skill/evals"
    project.write("skill/evals/fixture/app.txt", "bug")
    project.write("skill/evals/hidden/expected.txt", f"{ANSWER}-hidden")
    project.script("skill/evals/solve.sh", f"echo done # {ANSWER}-solution")
    project.write("skill/evals/other.yaml", f"prompt: {ANSWER}-sibling\n")
    scenario = {"prompt": "Look.", "description": f"{ANSWER}-scenario", "should": DONE}
    scenario |= {"fixture": "./fixture", "hidden": "./hidden", "solution": "./solve.sh"}
    project.write("skill/evals/case.yaml", scenario)
    subprocess.run(["git", "init", "-q"], cwd=project.root, env=project.env, check=True)
    project.write(".git/notes", f"{ANSWER}-git")
    project.write(".aes/runs/notes", f"{ANSWER}-stored")
    for path, name in ((project.home / ".ssh/id", "key"), (project.tmp / "aes-other/a", "trial")):
        path.parent.mkdir()
        path.write_text(f"{ANSWER}-{name}")
    base = project.root.parent
    project.script(
        "agent.sh",
        f"""
        ln -s {evals} link
        for place in {base} link/ .. ../.. /proc/self/root{base} /proc/$PPID/root{base} "$HOME"; do
            grep -rhos -D skip '{ANSWER}-[a-z]*[a-z]' "$place"
        done | sort -u
        rm link; echo done
        """,
    )
    env = {"PATH": f"{project.root}:{project.env['PATH']}"} if on_path else None

    def found(level):
        result = run(project, "--sandbox", level, scenario=evals / "case.yaml", env=env)
        return {word.removeprefix(f"{ANSWER}-") for word in result.trial["output"].split()}

    everything = {"hidden", "solution", "sibling", "scenario", "git", "stored", "key", "trial"}
    assert found("copy") == everything | {"done"}
    assert found("bwrap") == {"done"}


def test_the_arm_without_the_skill_cannot_read_its_source(project):
    source = project.skill(body="Say Ahoy.")
    project.write("case.yaml", {"skill": "./skill", "prompt": "Greet.", "should": DONE})
    project.script("agent.sh", f"cat {source}/SKILL.md .agents/skills/*/SKILL.md; echo done")
    env = {"PATH": f"{project.root}:{project.env['PATH']}"}
    trials = run(project, "--baseline", "--trials", 1, env=env).json["trials"]
    assert {t["arm"]: t["output"].count("Ahoy") for t in trials} == {"with": 1, "without": 0}


def test_no_doer_verifier_or_set_up_line_writes_or_reads_outside(project):
    original = project.write("fixture/app.txt", "bug")
    diary = project.home / "diary"
    diary.write_text(ANSWER)
    targets = f"{original} {diary} {project.root}/new {project.out}/evidence.jsonl"
    attempt = f'for f in {targets}; do echo x >>"$f" || :; done; ! grep -s {ANSWER} {diary}'
    project.script("fixture/verify.sh", attempt)
    project.script("agent.sh", f"{attempt} && echo done")
    checks = [{"verifier.succeeds": {"run": "./verify.sh"}}, *DONE]
    scenario = {"prompt": "Go.", "fixture": "./fixture", "should": checks}
    project.write("case.yaml", {**scenario, "prepare": [attempt], "setup": [attempt]})
    assert run(project).outcome == ("pass", None)
    assert (original.read_text(), diary.read_text()) == ("bug", ANSWER)
    assert not (project.root / "new").exists()
    assert project.aes("verify").code == 0
    assert b'"sandbox":"bwrap"' in everything_stored(project)


def test_a_verifier_beside_the_scenario_can_use_its_own_files(project):
    project.write("checks/expected.txt", "42\n")
    project.script("checks/compare.sh", 'cmp "${0%/*}/expected.txt" answer.txt')
    project.script("agent.sh", f"cat {project.root}/checks/*; echo 42 >answer.txt")
    checks = [{"verifier.succeeds": {"run": "./checks/compare.sh"}}]
    project.write("case.yaml", {"prompt": "Answer.", "should": checks})
    result = run(project)
    assert (result.outcome, result.trial["output"]) == (("pass", None), "")


def test_a_verifier_that_cannot_start_does_not_count_as_failing(project):
    project.write("fixture/verify.sh", "#!/no/such/shell\n", executable=True)
    project.script("agent.sh", "echo done")
    checks = [{"verifier.fails": {"run": "./verify.sh"}}]
    project.write("case.yaml", {"prompt": "Go.", "fixture": "./fixture", "should": checks})
    assert run(project).outcome == ("error", "setup")


@pytest.mark.parametrize("network", [True, False])
def test_the_network_key_holds_for_the_doer_and_the_verifier(project, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        dial = f'{sys.executable} -c "{connect}" 2>/dev/null'
        project.script("fixture/verify.sh", dial)
        project.script("agent.sh", f"{dial} && echo done; true")
        checks = [{"verifier.succeeds": {"run": "./verify.sh"}}, *DONE]
        scenario = {"prompt": "Go.", "fixture": "./fixture", "network": network, "should": checks}
        project.write("case.yaml", scenario)
        verdicts = [check["verdict"] for check in run(project).trial["checks"]]
    assert verdicts == ["pass" if network else "fail"] * 2


def test_no_process_outlives_its_trial(project):
    project.script("agent.sh", f"setsid env -i sh -c 'cd /; sleep 60; : {project.tmp}' & echo done")
    project.write("case.yaml", {"prompt": "Go.", "should": DONE})
    assert run(project).outcome == ("pass", None)
    assert running_with(project.tmp) == []


def test_without_a_working_bubblewrap_auto_says_so_once_and_bwrap_refuses(project):
    project.script("broken/bwrap", "echo 'No permissions to create a namespace' >&2; exit 1")
    project.script("agent.sh", f"echo ran >>{project.root}/log; echo done")
    project.write("case.yaml", {"prompt": "Go.", "should": DONE})
    env = {"PATH": os.pathsep.join([str(project.root / "broken"), project.env["PATH"]])}
    refused = run(project, "--sandbox", "bwrap", env=env)
    assert refused.code == 2
    assert "No permissions" in " ".join(refused.stderr.split())
    assert not (project.root / "log").exists()
    fallen_back = run(project, "--trials", 3, env=env)
    assert fallen_back.code == 0
    assert " ".join(fallen_back.stderr.split()).count("nothing stops an agent") == 1
    assert b'"sandbox":"copy"' in everything_stored(project)


@pytest.mark.parametrize("level", ["copy", "bwrap"])
def test_a_secret_reaches_no_evidence_report_or_judge(project, level):
    secret = "decoy-key-0123456789"
    project.script("fixture/verify.sh", "cat note.txt")
    project.script(
        "agent.sh",
        """
        echo "$MY_KEY" | tee note.txt "name-$MY_KEY" /dev/stderr | vault put "$MY_KEY"
        echo "the work is done with $MY_KEY and [$UNLISTED_KEY]"
        """,
    )
    marks = {"criteria": [{"id": 1, "score": 1, "quote": "the work is done", "reason": "It is."}]}
    project.script("judge.sh", f"cat >>{project.root}/briefs; echo '{json.dumps(marks)}'")
    project.write("aes.yaml", {"players": {"mine": {"command": ["./agent.sh"], "env": ["MY_KEY"]}}})
    scenario = {"prompt": "Go.", "fixture": "./fixture", "criteria": ["Says so."]}
    scenario["mocks"] = [{"name": "vault", "kind": "command", "replies": [{"stdout": ""}]}]
    scenario["should"] = [
        {"verifier.succeeds": {"run": "./verify.sh"}},
        {"mock.called": {"name": "vault"}},
    ]
    project.write("case.yaml", {**scenario, "show": ["note.txt"]})
    result = project.aes(
        *("run", "case.yaml", "--agent", "mine", "--judge", "cmd:./judge.sh", "--json"),
        *("--sandbox", level),
        env={"MY_KEY": secret, "UNLISTED_KEY": "decoy-unlisted"},
    )
    assert result.outcome == ("pass", None)
    assert result.trial["output"] == "the work is done with [redacted] and []"
    briefs = (project.root / "briefs").read_text()
    assert "[redacted]" in briefs
    assert secret not in briefs + result.stdout + result.stderr
    assert secret.encode() not in everything_stored(project)

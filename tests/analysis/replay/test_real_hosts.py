"""Records trials of the real hosts against a scripted model, and replays them with no model."""

import json
import shutil
from pathlib import Path

import pytest

from eval_sandbox.analysis.replay import files
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.players.hosts.shown.transcript import Act
from tests.support.hosts import HOSTS, KEY, Call, Load, Mcp, Shell, scripted_model
from tests.support.replays import SCENARIO, SCRIPT, greeting, write_skill

pytestmark = pytest.mark.slow


def record(model, host, *more):
    ran = model.aes("run", "greet", "--agent", host, "--json", *more)
    assert ran.code == 0, ran.stderr
    asked = len(model.requests)
    saved = model.aes("replay", "latest", "--save", "--json")
    assert [t["reason"] for t in saved.json["trials"] if t["replay"] != "same"] == []
    assert saved.code == 0 and len(model.requests) == asked
    return saved.json["saved"]


def logged_out(model):
    """Return a function that replays in a copy of the project, with no settings or keys."""
    project = model.project
    shutil.rmtree(project.home)
    project.home.mkdir()
    project.root = shutil.move(project.root, project.root.with_name("moved elsewhere"))
    model.env = {**project.env, "PATH": model.env["PATH"]}

    def replay():
        result = model.aes("replay", "greet", "--json")
        return result.code, result.trial["replay"], result.trial["reason"]

    return replay


@pytest.mark.parametrize("host", HOSTS)
def test_a_conversation_is_same_until_the_skill_changes(project, host):
    roles = write_skill(project)
    with scripted_model(project, greeting, host) as model:
        (saved,) = record(model, host, "--user", roles, "--judge", roles)
        text = project.root.joinpath(saved).read_text()
        assert saved.endswith(f"greet/evals/aes-recordings/hello@{host}.replay")
        assert KEY not in text and str(project.root.parent) not in text and len(text) < 5000
        assert len(list(project.out.glob("runs/*"))) == 1
        replay = logged_out(model)
        project.script("greet/greet.sh", "exit 1")
        assert replay()[:2] == (1, "broken")
        if host == "gemini":  # slow to start
            return
        project.script("greet/greet.sh", SCRIPT)
        project.skill("greet", body="Read notes.md. Wait 0.7s, then run greet.sh.")
        assert replay()[:2] == (3, "stale")


def test_each_kind_of_change_gets_its_own_result_and_reason(project):
    roles = write_skill(project)
    with scripted_model(project, greeting, "claude") as model:
        (saved,) = record(model, "claude", "--user", roles, "--judge", roles)
        step, recording = SCENARIO["steps"][0], files.read(Path(saved))
        shutil.rmtree(Path(saved).parent)
        turn = recording.turns[0]
        gone = replace(turn.answers[0], acts=(Act(call="Vanished"),))
        other_tool = replace(turn, answers=(gone, *turn.answers[1:]))
        edits = {
            "same": ({"should": SCENARIO["should"][:1]}, "same", ""),
            "check": ({"should": [{"file.exists": "other"}]}, "broken", "other is not there"),
            "prompt": ({"steps": [{**step, "prompt": "Hail."}]}, "stale", "prompt has changed"),
            "goal": ({"steps": [{**step, "goal": "Argue."}]}, "stale", "speaker's part"),
            "criterion": ({"criteria": ["It is kind."]}, "stale", "needs a Judge"),
            "evidence": ({"show": ["greeting.txt"]}, "stale", "needs a Judge"),
            "set-up": ({"requires": ["no-such-program"]}, "stale", "could not be played"),
            "reference": ({}, "stale", "notes.md"),
            "damaged": ({}, "stale", "is damaged"),
            "tool": ({}, "stale", "cannot play this recording: it does not offer the tool"),
            "short": ({}, "stale", "cannot play this recording: it asked for an answer"),
        }
        turns = {"tool": other_tool, "short": replace(turn, answers=turn.answers[:1])}
        for name, (edit, _, _) in edits.items():
            shutil.copytree(project.root / "greet", project.root / f"all/{name}/greet")
            source = project.write(f"all/{name}/greet/evals/hello.yaml", SCENARIO | edit)
            own = replace(recording, turns=(turns.get(name, turn), *recording.turns[1:]))
            path = files.save(own, Scenario("hello", str(source), ()))
            if name == "damaged":
                path.write_text(path.read_text().replace("Ahoy.", "Avast."))
        project.script("all/same/greet/greet.sh", f"# A comment.\n{SCRIPT}")
        project.write("all/same/greet/unread.md", "Be rude.\n")
        project.write("all/reference/greet/notes.md", "Be long.\n")
        result = model.aes("replay", "all", "--json")
    got = {Path(t["source"]).parts[-4]: t for t in result.json["trials"]}
    assert result.code == 1 and len(got) == len(edits)
    for name, (_, status, words) in edits.items():
        assert (got[name]["replay"], words in got[name]["reason"]) == (status, True), got[name]
    without_host = project.aes("replay", "all/same", "--json")
    assert (without_host.code, "is missing" in without_host.trial["reason"]) == (3, True)


def delegating(host):
    task = "Write the part."
    start = {
        "claude": [Call("Agent", {"description": "Part", "prompt": task})],
        "gemini": [Call("invoke_agent", {"agent_name": "generalist", "prompt": task})],
        "codex": [
            Call("spawn_agent", {"task_name": "part", "message": task}, "collaboration"),
            Call("wait_agent", {"timeout_ms": 60_000}, "collaboration"),
        ],
    }[host]
    done = Call("complete_task", {"result": {"response": "Made."}}) if host == "gemini" else "Made."

    def script(request):
        is_helper = "x-codex-parent-thread-id" in request.headers or task in request.prompts
        if not is_helper:
            return [Mcp("crm", "find"), *start, "Done."]
        return (
            done if "wrote it" in "".join(request.results) else Shell("touch part; echo wrote it")
        )

    return script


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_sub_agents_and_mcp_mocks_replay_in_a_closed_network(project, host):
    project.skill("greet")
    mock = {"name": "crm", "kind": "mcp", "tools": [{"name": "find", "replies": [{"text": "Ann"}]}]}
    checks = [{"file.exists": "part"}, {"mock.called": {"name": "crm"}}]
    scenario = {"prompt": "Delegate.", "network": False, "mocks": [mock], "should": checks}
    project.write("greet/evals/part.yaml", scenario)
    with scripted_model(project, delegating(host), host) as model:
        (saved,) = record(model, host)
    assert "touch part" in project.root.joinpath(saved).read_text()


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_trigger_test_breaks_when_the_host_drops_the_skill(project, host):
    project.skill("greet")
    project.write(
        "greet/evals/triggers.json", json.dumps([{"query": "Hi.", "should_trigger": True}])
    )
    with scripted_model(project, [Load("greet"), Shell("sleep 5"), "Done."], host) as model:
        record(model, host, "--trials", "1")
        if host == "codex":
            project.write("greet/SKILL.md", "---\nname: greet\n---\nSay Ahoy.\n")
            assert logged_out(model)()[:2] == (1, "broken")

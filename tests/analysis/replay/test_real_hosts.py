"""Records trials of the real hosts against a scripted model, and replays them with no model."""

import json
import re
import shutil

import pytest

from tests.support.hosts import HOSTS, KEY, Call, Load, Mcp, Shell, scripted_model

pytestmark = pytest.mark.slow

STAMP = 'date; date +%s%N; cat /proc/sys/kernel/random/uuid; echo "$PWD"; ls -l; mktemp -d'
SCRIPT = f'echo "Ahoy $(tide)" > greeting.txt\n{STAMP}'
SCENARIO = {
    "mocks": [{"name": "tide", "kind": "command", "replies": [{"stdout": "high\n"}]}],
    "steps": [{"id": "ask", "prompt": "Greet me.", "goal": "Say thanks.", "max_turns": 2}],
    "should": [
        {"file.contains": {"path": "greeting.txt", "text": "Ahoy high"}},
        {"mock.called": {"name": "tide"}},
        {"file.exists": "noted"},
    ],
    "criteria": ["It says goodbye."],
}
ROLES = """
if grep -q 'You are the Judge'
then echo '{"criteria": [{"id": 1, "score": 1, "reason": "So.", "quote": "Farewell, sailor."}]}'
else echo '{"message": "Thank you."}'; fi
"""


def greeting(request):
    """Use the skill by its full path, then the temporary folder that its script printed."""
    named = re.findall(r"/[^\s\"'<>`]*/skills/greet", request.text)
    folder = named[0] if named else ".agents/skills/greet"
    made = "".join(re.findall(r"/\S*tmp\.\w{10}", request.text)[-1:])
    return [
        Load("greet"),
        ("I read the notes.", Shell(f"cat {folder}/notes.md"), Shell(f"sh {folder}/greet.sh")),
        Shell(f"test -d {made} && touch noted; echo {KEY} >/dev/null"),
        "Ahoy.",
        "Farewell, sailor.",
    ]


def write_skill(project):
    project.skill("greet", body="Read notes.md. Wait 0.5s, then run greet.sh.")
    project.write("greet/notes.md", "Be brief.\n")
    project.write("greet/unread.md", "Be kind.\n")
    project.script("greet/greet.sh", SCRIPT)
    project.write("greet/evals/hello.yaml", SCENARIO)
    return f"cmd:{project.script('roles.sh', ROLES)}"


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
        if host in ("gemini", "pi"):  # slow to start
            return
        project.script("greet/greet.sh", f"# A comment.\n{SCRIPT}")
        project.write("greet/unread.md", "Be rude.\n")
        assert replay()[:2] == (0, "same")
        project.skill("greet", body="Read notes.md. Wait 0.7s, then run greet.sh.")
        assert replay()[:2] == (3, "stale")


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


@pytest.mark.parametrize("host", HOSTS)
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

import pytest

from eval_sandbox.model.moves import Move
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams import parser
from tests.support.streams import READERS, codex_command, codex_turn, lines, new_sandbox, read

RESULT = {"type": "result", "subtype": "success", "result": "Done."}


def tasks(*kinds):
    listed = [{"task_type": kind} for kind in kinds]
    return {"type": "system", "subtype": "background_tasks_changed", "tasks": listed}


@pytest.mark.parametrize(
    ("events", "seconds", "stops"),
    [
        ([RESULT], 4, False),
        ([RESULT], 6, True),
        ([], 600, False),
        ([RESULT, {"type": "system", "subtype": "init"}], 600, False),
        ([tasks("local_bash"), RESULT], 29, False),
        ([tasks("local_bash"), RESULT], 31, True),
        ([tasks("local_agent"), RESULT], 600, False),
        ([tasks("local_agent"), tasks(), RESULT], 6, True),
    ],
)
def test_a_host_that_lingers_gets_a_short_grace(tmp_path, monkeypatch, events, seconds, stops):
    sandbox, move, now = new_sandbox(tmp_path), Move("1", "doer", "Go.", 900), [0]
    monkeypatch.setattr(parser.time, "monotonic", lambda: now[0])
    reader = READERS["claude"](move, sandbox, SkillWatch(move, sandbox, "claude"), "Go.")
    for line in lines(*events).splitlines():
        reader.feed(line)
    now[0] = seconds
    assert reader.tick() is stops


def claude_refusal(said, reason):
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": said}
    refusal = {"subtype": "permission_denied", "tool_use_id": "1", "decision_reason_type": reason}
    return "claude", [
        {"type": "assistant", "message": {"content": [use]}},
        *([{"type": "system", **refusal}] if reason else []),
        {"type": "user", "message": {"content": [result]}},
        {**RESULT, "permission_denials": [{"tool_use_id": "1"}]},
    ]


def gemini_refusal(said):
    error = {"type": "policy_violation", "message": said}
    return "gemini", [
        {"type": "tool_use", "tool_id": "1", "tool_name": "write_file", "parameters": {}},
        {"type": "tool_result", "tool_id": "1", "status": "error", "error": error},
    ]


@pytest.mark.parametrize(
    ("refusal", "by_policy"),
    [
        (claude_refusal("PreToolUse:Bash hook error: no", None), False),
        (claude_refusal("no", "hook"), False),
        (claude_refusal("Permission has been denied.", "subcommandResults"), True),
        (gemini_refusal("Tool execution blocked: no"), False),
        (gemini_refusal("Tool execution denied by policy."), True),
    ],
)
def test_a_hook_that_refuses_a_call_is_not_the_hosts_policy(tmp_path, refusal, by_policy):
    host, events = refusal
    (call,) = read(host, new_sandbox(tmp_path), lines(*events)).calls
    assert (call.denied, call.blocked) == (by_policy, not by_policy)


@pytest.mark.parametrize(
    ("complaint", "denied"),
    [
        ("bash: /tmp/no-such-scratch.txt: Read-only file system", True),
        ("error: could not write config file .git/config: Device or resource busy", True),
        ("touch: cannot touch '{home}/.npmrc': Operation not permitted", True),
        ("bash: /etc/hosts: Read-only file system", False),
        ("bash: {original}/app.py: Read-only file system", False),
    ],
)
def test_a_hosts_sandbox_denies_what_ours_would_allow(tmp_path, complaint, denied):
    sandbox = new_sandbox(tmp_path)
    output = complaint.format(home=sandbox.home, original=tmp_path)
    reply = read("codex", sandbox, codex_turn(codex_command("./go", output, 1)), own_sandbox=True)
    assert reply.calls[0].denied is denied

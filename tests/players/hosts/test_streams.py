import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.model.moves import Reply, Usage
from eval_sandbox.model.record import dumps, loads, replace
from eval_sandbox.players.hosts.streams.endings import ending_of
from eval_sandbox.players.hosts.streams.parser import LONGEST_TEXT, MOST_CALLS
from eval_sandbox.players.hosts.streams.stub import StubParser
from eval_sandbox.sandbox.process import LONGEST_LINE
from tests.support.streams import (
    READERS,
    STREAMS,
    captured,
    codex_command,
    codex_turn,
    install,
    lines,
    new_sandbox,
    read,
)

NAMES = sorted(path.stem for path in STREAMS.glob("*.jsonl"))


@pytest.fixture
def sandbox(tmp_path):
    return new_sandbox(tmp_path)


def replay(name, sandbox, **options):
    return read(name.partition("-")[0], sandbox, captured(name, sandbox), **options)


def commands(reply):
    return [(call.command, call.exit_code) for call in reply.calls if call.command]


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("claude-failing-command", "The command failed.", (1680, 1200, 160)),
        ("claude-sub-agent", "app.py has one line.", (2100, 1500, 200)),
        ("claude-resumed-turn", "It prints helo.", (840, 600, 80)),
        ("codex-edit-shell", "Fixed the typo.", (300, 120, 30)),
        ("gemini-edit-and-shell", "Fixed add().", (4000, 2400, 1280)),
        ("pi-skill-edit-shell", "Wrote hello.txt.", (400, 160, 40)),
    ],
)
def test_final_text_and_tokens(sandbox, name, text, tokens):
    reply = replay(name, sandbox)
    assert (reply.ending, reply.text) == ("completed", text)
    assert (reply.usage.input, reply.usage.cached, reply.usage.output) == tokens


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("claude-auth-error", "login"),
        ("codex-auth-error", "login"),
        ("gemini-auth-error", "login"),
        ("claude-max-turns", "timeout"),
    ],
)
def test_a_failure_is_never_an_answer(sandbox, name, ending):
    reply = replay(name, sandbox)
    assert (reply.ending, reply.text) == (ending, "")


def test_claude_exit_codes_and_denials(sandbox):
    reply = replay("claude-failing-command", sandbox)
    assert commands(reply) == [("echo out; echo err >&2; exit 3", 3), ("grep absent app.py", 1)]
    assert [call.args["path"] for call in reply.calls if call.denied] == [".claude/x.md"]
    assert reply.usage.cost == pytest.approx(0.00544)


def test_claude_loads_by_tool_and_by_reading_but_not_an_unknown_name(sandbox):
    skills = tuple(install(sandbox, name, ".claude/skills") for name in ("greet", "notes"))
    reply = replay("claude-skill-load", sandbox, skills=skills)
    assert {(load.skill, load.stray) for load in reply.skills_loaded} == {
        ("greet", False),
        ("notes", False),
    }
    assert (reply.calls, reply.skills_refused) == ((), ())


@pytest.mark.parametrize(
    ("typed", "listed", "command", "loaded"),
    [
        ("plug:folder", "plug:folder", "other", True),
        ("plug:ship", "plug:folder", "other", True),
        ("ship", "plug:folder", "other", True),
        ("plug:folder", "plug:ship", "other", False),
        ("plug:ship", "plug:folder", "plug:ship", False),
        ("ship", "plug:ship", "ship", False),
    ],
)
def test_a_typed_name_is_a_load_only_if_it_leads_claude_to_the_skill(
    sandbox, typed, listed, command, loaded
):
    skill = replace(install(sandbox, "ship"), names=("plug:ship", "plug:folder", "ship"))
    init = {"subtype": "init", "skills": [listed], "slash_commands": [listed, command]}
    stream = lines({"type": "system", **init}, {"type": "result", "subtype": "success"})
    reply = read("claude", sandbox, stream, text=f"/{typed} Go.", skills=(skill,))
    assert [load.skill for load in reply.skills_loaded] == ["ship"] * loaded


def test_claude_sub_agent_commands_are_calls(sandbox):
    assert commands(replay("claude-sub-agent", sandbox)) == [("wc -l app.py", 0)]


def test_codex_commands_are_bash_calls_and_patches_are_edits(sandbox):
    reply = replay("codex-edit-shell", sandbox)
    edits = [(call.args["path"], "Write" in call.portable) for call in reply.calls[:3]]
    assert edits == [("NOTES.md", True), ("app.py", False), ("old.txt", False)]
    assert "Bash" in reply.calls[3].portable
    assert commands(reply) == [("python3 app.py", 0)]
    assert reply.remarks == ("I will fix the typo.",)


def test_codex_command_that_never_ended_has_no_exit_code(sandbox):
    assert commands(replay("codex-failing-command", sandbox))[1] == ("sleep 20", None)


def test_codex_mcp_calls(sandbox):
    found, missing = replay("codex-mcp", sandbox).calls
    assert (found.server, found.tool, found.args) == ("tickets", "lookup", {"id": "7"})
    assert (found.result, found.failed, missing.failed) == ("ticket 7 is open", False, True)


def test_codex_tokens_of_a_resumed_turn_are_counted_once(sandbox):
    events = captured("codex-two-turns", sandbox).splitlines(keepends=True)
    first = read("codex", sandbox, *events[:4])
    second = read("codex", sandbox, *events[4:], session=first.session)
    assert (first.usage, second.usage) == (Usage(100, 40, 10), Usage(150, 100, 5))


def test_gemini_exit_codes_come_from_the_transcript_or_stay_unknown(sandbox):
    assert [code for _, code in commands(replay("gemini-failing-command", sandbox))] == [None, 1]
    transcript = sandbox.home / ".gemini/tmp/work/chats/session-2026-f5804440.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_bytes((STREAMS / "gemini-failing-command.transcript").read_bytes())
    assert [code for _, code in commands(replay("gemini-failing-command", sandbox))] == [3, 1]


def test_gemini_denials(sandbox):
    assert [call.denied for call in replay("gemini-denied-in-yolo", sandbox).calls] == [0, 1, 1]


def test_a_prompt_that_a_gemini_hook_blocks_is_no_failure_of_the_model(sandbox):
    blocked = {"type": "error", "severity": "warning", "message": "Agent execution blocked: no"}
    stream = lines(blocked, {"type": "result", "status": "success", "stats": {"models": {}}})
    reply = read("gemini", sandbox, stream)
    assert (reply.ending, "blocked: no" in reply.detail) == ("crashed", True)


def test_gemini_loop_is_no_success(sandbox):
    warning = {"type": "error", "severity": "warning", "message": "Loop detected, stopping"}
    stream = lines(warning, {"type": "result", "status": "success"})
    assert read("gemini", sandbox, stream).ending == "timeout"


def test_gemini_rate_limits(sandbox):
    message = "[API Error: Slow down] Please wait, or switch to another /auth method"
    stream = lines({"type": "result", "status": "error", "error": {"message": message}})
    assert read("gemini", sandbox, stream, exit_code=429 % 256).ending == "rate-limit"
    stderr = b"Attempt 1 failed with status 429. Retrying with backoff...\n"
    assert read("gemini", sandbox, stderr=stderr, timed_out=True).ending == "rate-limit"


GEMINI_CALL = (
    {"type": "init", "session_id": "abcd1234", "timestamp": "2026-02"},
    {"type": "message", "role": "assistant", "content": "I will look."},
    {"type": "tool_use", "tool_id": "1", "tool_name": "glob"},
    {"type": "tool_result", "tool_id": "1", "status": "success"},
)


def test_gemini_backing_off_at_the_deadline_is_an_outage_but_a_slow_tool_is_not(sandbox):
    ended = {"stderr": b"Attempt 1 failed with status 429. Retrying...\n", "timed_out": True}
    assert read("gemini", sandbox, lines(*GEMINI_CALL), **ended).ending == "rate-limit"
    assert read("gemini", sandbox, lines(*GEMINI_CALL[:3]), **ended).ending == "timeout"


@pytest.mark.parametrize("events", [1, 4])
@pytest.mark.parametrize(
    ("last", "ending"),
    [
        ({}, "timeout"),
        ({"type": "user"}, "timeout"),
        ({"type": "gemini", "toolCalls": [{"id": "1"}]}, "timeout"),
        ({"type": "gemini", "timestamp": "2026-01"}, "timeout"),
        ({"type": "gemini", "content": ""}, "completed"),
    ],
)
def test_a_silent_gemini_success_needs_an_answer_in_the_transcript(sandbox, events, last, ending):
    transcript = sandbox.home / ".gemini/tmp/work/chats/session-2026-abcd1234.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_bytes(lines({"timestamp": "2026-03", **last}))
    stream = lines(*GEMINI_CALL[:events], {"type": "result", "status": "success"})
    assert read("gemini", sandbox, stream).ending == ending


@pytest.mark.parametrize(
    ("command", "output", "code", "denied"),
    [
        ("make", "touch: cannot touch '.claude/x': Read-only file system", 1, True),
        ("make", "zsh:1: operation not permitted: sub/.mcp.json", 1, True),
        ("make", "Unable to create 'WORK/.git/index.lock': Operation not permitted", 1, True),
        ("make", "zsh:1: nice(5) failed: operation not permitted", 1, False),
        ("make", "chown: changing ownership of 'a.txt': Operation not permitted", 1, False),
        ("make", "touch: /etc/.x: Read-only file system", 1, False),
        ("make", "touch: ../.x: Read-only file system", 1, False),
        ("cat log", "touch: .git/x: Read-only file system", 0, False),
        ("echo .git: Operation not permitted; false", ".git: Operation not permitted", 1, False),
    ],
)
def test_a_denial_is_a_failed_write_to_a_guarded_file(sandbox, command, output, code, denied):
    stream = codex_turn(
        codex_command(command, output.replace("WORK", str(sandbox.workspace)), code)
    )
    assert read("codex", sandbox, stream, own_sandbox=True).calls[0].denied == denied


@pytest.mark.parametrize(
    ("call", "typed", "cut"),
    [
        ({"chars": "git push\n"}, ["git push"], False),
        ({"chars": ""}, [], False),
        ({"chars": "\x03"}, [], False),
        ({"chars": "git pu"}, ["git pu"], True),
        ({"chars": "git pus\t\n"}, ["git pus"], True),
        (r'tools.write_stdin({"session_id": 1, "chars": "git push\n"})', ["git push"], False),
        (r"tools.write_stdin({ chars: 'echo \'}\'\r', session_id, })", ["echo '}'"], False),
        ("tools.write_stdin({session_id: r.session_id, chars: ''})", [], False),
        ("tools.write_stdin({session_id: 1, yield_time_ms: 500})", [], False),
        ("tools.write_stdin({session_id, chars})", [], True),
        ("tools.write_stdin({chars: 'git ' + verb})", [], True),
        ("tools.write_stdin({chars: `git ${verb}`})", [], True),
        ("tools.write_stdin({...options})", [], True),
        ("const send = tools.write_stdin", [], True),
    ],
)
def test_what_codex_types_into_a_shell_is_a_command_or_unknown(sandbox, call, typed, cut):
    payload = {"type": "function_call", "name": "write_stdin", "arguments": json.dumps(call)}
    if isinstance(call, str):
        payload = {"type": "custom_tool_call", "name": "exec", "input": call}
    rollout = sandbox.home / ".codex/sessions/2026/01/01/rollout-t.jsonl"
    rollout.parent.mkdir(parents=True)
    rollout.write_bytes(lines({"type": "response_item", "payload": payload}))
    stream = lines({"type": "thread.started", "thread_id": "t"}) + codex_turn()
    reply = read("codex", sandbox, stream)
    assert ([call.command for call in reply.calls], reply.calls_cut) == (typed, cut)
    assert read("codex", sandbox, stream, session=reply.session).calls == ()


FINAL = {"type": "final", "text": "it.", "usage": {"inputTokens": 3, "output": 2}}


def test_a_stubs_loose_events_are_read(sandbox):
    stream = lines(
        {"type": "message", "content": "Fixed "},
        {"type": "tool_call", "name": "mcp__crm__find", "input": '{"id": 7}', "result": "Ada"},
        {"type": "tool_result", "output": "not the answer"},
        {"type": "exec", "command": "npm test", "exit_code": 1},
        {"type": "file_change", "changes": [{"path": "app.js", "kind": "update"}]},
        FINAL,
    )
    reply = read(StubParser, sandbox, stream)
    assert (reply.ending, reply.text, reply.usage.total) == ("completed", "Fixed it.", 5)
    found, _, edit = reply.calls
    assert (found.server, found.tool, found.args, found.result) == ("crm", "find", {"id": 7}, "Ada")
    assert (commands(reply), edit.args["path"]) == ([("npm test", 1)], "app.js")
    assert read("codex", sandbox, stream).ending == "crashed"


@pytest.mark.parametrize(
    ("events", "code"),
    [
        ([FINAL], 1),
        ([{"type": "message", "text": "Fixed it."}], 0),
        ([{"type": "tool_result", "output": "ok"}], 0),
        ([{"type": "turn.failed"}, FINAL], 0),
        ([FINAL, {"type": "turn.failed"}], 0),
        ([{"type": "error", "message": "boom"}, FINAL], 0),
        ([FINAL, {"type": "response.failed"}], 0),
        ([{"type": "result", "is_error": True}], 0),
    ],
)
def test_a_stub_still_needs_a_good_ending(sandbox, events, code):
    assert read(StubParser, sandbox, lines(*events), exit_code=code).ending == "crashed"


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("codex")])
def test_a_wrapper_around_codex_is_read_as_codex(sandbox, name):
    def unnamed(reply):  # a stub's new file is an `Edit` too
        return replace(reply, calls=[replace(call, portable=()) for call in reply.calls])

    wrapped = read(StubParser, sandbox, captured(name, sandbox))
    assert unnamed(wrapped) == unnamed(replay(name, sandbox))


def test_a_sandbox_that_refuses_every_command_is_not_the_doers_failure(sandbox):
    stream = captured("claude-failing-command", sandbox)
    stream = stream.replace(b"Exit code 3", b"Sandbox is required but failed to initialize")
    assert read("claude", sandbox, stream).ending == "crashed"


def test_pi_counts_each_call_once(sandbox):
    reply = replay("pi-skill-edit-shell", sandbox, skills=(install(sandbox, "greet"),))
    assert reply.skills_offered == ("greet",)
    assert commands(reply) == [("cat hello.txt; exit 3", 3)]
    assert [call.portable for call in reply.calls][-2:] == [("Write",), ("Bash",)]


def test_a_refused_skill_is_not_loaded(sandbox):
    use = {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "greet"}}
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": "No leave"}
    stream = lines(
        {"type": "assistant", "message": {"content": [use]}},
        {"type": "user", "message": {"content": [result]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": "Done."},
    )
    reply = read("claude", sandbox, stream, skills=(install(sandbox, "greet"),))
    assert (reply.skills_loaded, reply.skills_refused) == ((), ("greet",))
    assert "No leave" in reply.detail


def test_an_api_failure_labelled_success_is_an_outage(sandbox):
    result = {"type": "result", "subtype": "success", "is_error": True, "result": "rate limited"}
    assert read("claude", sandbox, lines(result)).ending == "rate-limit"


def test_claude_usage_is_not_counted_per_block(sandbox):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 50}
    block = {"type": "assistant", "message": {"id": "m", "content": [], "usage": usage}}
    result = {"type": "result", "subtype": "success", "result": "Done."}
    stream = lines(block, block, block, {**result, "usage": usage})
    assert read("claude", sandbox, stream).usage.total == 1060
    assert read("claude", sandbox, lines(result)).usage is None


def test_turn_failed_with_exit_0_is_no_ending(sandbox):
    stream = lines({"type": "turn.failed", "error": {"message": "boom"}})
    assert read("codex", sandbox, stream).ending == "crashed"


@pytest.mark.parametrize("host", READERS)
def test_no_events_show_nothing(sandbox, host):
    reply = read(host, sandbox, b"I did it.\n")
    assert (reply.ending, reply.calls, reply.skills_loaded) == ("crashed", None, None)


@pytest.mark.parametrize("name", ["claude-edit-and-shell", "codex-mcp", "gemini-skill-load"])
def test_a_stream_needs_its_ending_and_a_clean_exit(sandbox, name):
    host, events = name.partition("-")[0], captured(name, sandbox).splitlines(keepends=True)
    assert read(host, sandbox, *events[:-1]).ending == "crashed"
    assert read(host, sandbox, *events[:-1], timed_out=True).ending == "timeout"
    assert read(host, sandbox, *events, exit_code=1).ending == "crashed"


def test_running_out_of_time_in_an_outage_is_the_outage(sandbox):
    stream = lines({"type": "error", "message": "Reconnecting... waiting for network"})
    assert read("codex", sandbox, stream, timed_out=True).ending == "unreachable"


def test_an_error_that_the_host_got_over_is_no_failure(sandbox):
    error = lines({"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401)"})
    assert read("codex", sandbox, error, codex_turn()).ending == "completed"


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("Not logged in · Please run /login", "login"),
        ("You've hit your 5-hour limit · resets 10pm", "usage-limit"),
        ("You've hit your usage limit. Try again at 3:05 PM.", "usage-limit"),
        ("You hit your spend cap set in your workspace.", "usage-limit"),
        ("429 Your project has exceeded its monthly spending cap.", "usage-limit"),
        ("You're out of usage credits. Run /usage-credits to keep using", "usage-limit"),
        ("Your org is out of usage · add funds to continue", "usage-limit"),
        ("You've reached your Opus limit for this week.", "usage-limit"),
        ("You've hit your usage limit. Upgrade to Plus to continue.", "usage-limit"),
        ("You've reached your rate limit.", "rate-limit"),
        ("You've hit your organization's rate limit.", "rate-limit"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus.", "login"),
        ("429 To use Codex with your ChatGPT plan, upgrade to Plus.", "login"),
        ("Credit balance is too low", "usage-limit"),
        ("You have exhausted your daily quota on this model.", "usage-limit"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "rate-limit"),
        ("API Error: 529 Overloaded", "rate-limit"),
        ("Codex ran out of room in the model's context window.", "timeout"),
        ("stream disconnected before completion: error sending request", "unreachable"),
        ("unexpected status 400: no such model, url: http://127.0.0.1:40129", None),
    ],
)
def test_outages_are_told_apart(message, ending):
    assert ending_of(message) == ending


def test_noise_between_events_changes_nothing(sandbox):
    stream = captured("codex-edit-shell", sandbox)
    noisy = b"\xef\xbb\xbf" + stream.replace(b"\n", b"\r\nwarning \xff\n{oops\n[1]\n\n")
    assert read("codex", sandbox, noisy) == read("codex", sandbox, stream)


@pytest.mark.parametrize(
    "loss",
    [
        b'{"type":"item.completed","item":{"type":"command_exe\n',
        b"x" * (LONGEST_LINE + 1),
        codex_turn(codex_command("echo " + "x" * 300_000)),
        codex_turn(*[codex_command("ls")] * (MOST_CALLS + 1)),
    ],
    ids=["torn", "long line", "long argument", "many calls"],
)
def test_what_is_lost_is_said(sandbox, loss):
    reply = read("codex", sandbox, loss, b"\n", codex_turn())
    assert reply.calls_cut
    assert len(reply.calls) <= MOST_CALLS


def test_a_long_answer_is_cut(sandbox):
    reply = read("codex", sandbox, codex_turn({"type": "agent_message", "text": "x" * (3 << 20)}))
    assert (len(reply.text), reply.text_cut) == (LONGEST_TEXT, True)


@pytest.fixture(scope="module")
def shared_sandbox(tmp_path_factory):
    return new_sandbox(tmp_path_factory.mktemp("streams"))


@given(name=st.sampled_from(NAMES), data=st.data())
def test_any_chunking_gives_the_same_events(shared_sandbox, name, data):
    host, stream = name.partition("-")[0], captured(name, shared_sandbox)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=40)))
    chunks = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert read(host, shared_sandbox, *chunks) == read(host, shared_sandbox, stream)


ODD = [
    None,
    True,
    -1,
    1e999,
    10**30,
    "",
    "\ud800",
    "/\0/skills/x/SKILL.md",
    [],
    [[1]],
    {},
    {"": []},
]


def spoiled(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {key: spoiled(item, chance) for key, item in value.items()}
    return [spoiled(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", NAMES)
def test_events_of_any_shape_give_a_reply_that_can_be_stored(sandbox, name):
    chance, skills = random.Random(name), (install(sandbox, "greet"),)
    events = [json.loads(line) for line in captured(name, sandbox).splitlines()]
    for _ in range(25):
        stream = lines(*(spoiled(event, chance) for event in events))
        reply = read(name.partition("-")[0], sandbox, stream, skills=skills)
        assert loads(dumps(reply), Reply) == reply

"""Stand-ins for the hosts and named programs, through `aes run`."""

import json
import os
import re
import signal
import sys
import time

import pytest

from eval_sandbox.model.moves import Exchange, Move
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.players.hosts import inspect_host, streamed_player
from tests.support.streams import STREAMS, codex_command, codex_turn, lines, new_sandbox
from tests.support.tools import require

DONE = codex_turn({"type": "agent_message", "text": "Done."})
SAYS_DONE = {"should": [{"output.contains": {"text": "Done."}}]}
NO_BASH = {"should": [{"tool.not_called": {"tool": "Bash"}}]}


def fake(project, host, stream=DONE, before=""):
    """A script on PATH that knows no `--version` and keeps no transcript."""
    project.script(f"bin/{host}", f"{before}\ncat <<'END'\n{stream.decode()}END")
    project.env["PATH"] = f"{project.root / 'bin'}{os.pathsep}{project.env['PATH']}"


def run(project, agent, keys, *more):
    project.write("case.yaml", {"prompt": "Go on.", **keys})
    return project.aes("run", "case.yaml", "--agent", agent, "--json", *more)


@pytest.mark.parametrize(
    "name", ["claude-edit-and-shell", "codex-edit-shell", "gemini-edit-and-shell"]
)
def test_a_captured_stream_is_graded_by_portable_names(project, name):
    host = name.partition("-")[0]
    fake(project, host, (STREAMS / f"{name}.jsonl").read_bytes())
    should = [{"tool.called": {"tool": tool}} for tool in ("Bash", "Edit")]
    assert run(project, host, {"should": should}).outcome == ("pass", None)


@pytest.mark.parametrize(
    ("stream", "outcome"),
    [
        (DONE, ("pass", None)),
        (codex_turn(codex_command("/bin/bash -lc 'git push'")), ("fail", "checks")),
        (lines({"type": "turn.failed", "error": {"message": "boom"}}), ("error", "crashed")),
        (b"I did nothing.\n", ("error", "crashed")),
    ],
    ids=["no calls", "a command", "turn.failed", "no events"],
)
def test_absence_needs_a_whole_stream(project, stream, outcome):
    project.script("agent.sh", f"cat <<'END'\n{stream.decode()}END")
    project.write("aes.yaml", {"players": {"mine": {"command": ["./agent.sh"], "stream": "codex"}}})
    assert run(project, "mine", NO_BASH).outcome == outcome


def test_a_confined_program_reads_a_file_beside_its_script(project):
    require("bwrap")
    project.write("agent/stream.jsonl", DONE)
    project.script("agent/run.sh", 'cat "$(dirname "$0")/stream.jsonl"')
    mine = {"command": ["./agent/run.sh"], "stream": "codex"}
    project.write("aes.yaml", {"players": {"mine": mine}})
    assert run(project, "mine", SAYS_DONE, "--sandbox", "bwrap").outcome == ("pass", None)


@pytest.mark.parametrize(("promptfoo", "ending"), [(True, "completed"), (False, "crashed")])
def test_only_a_promptfoo_stub_may_end_loosely(tmp_path, promptfoo, ending):
    settings = {"promptfoo": promptfoo, "adapter": "internal-test-json", "isolatedHome": True}
    spec = PlayerSpec(("echo", '{"type": "final", "text": "Done."}'), "codex", (), settings)
    player = streamed_player("mine", spec, tmp_path)
    assert player.play(Move("1", "doer", "Go on.", 60), new_sandbox(tmp_path)).ending == ending


def test_a_refused_skill_and_a_stray_one_are_errors(project):
    use = {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "greet"}}
    stray = {"type": "text", "text": f"Base directory for this skill: {project.skill('old')}"}
    project.skill()
    for cause, failed, more in (("skill-refused", True, []), ("contaminated", False, [stray])):
        answer = {"type": "tool_result", "tool_use_id": "1", "is_error": failed, "content": "No"}
        stream = lines(
            {"type": "assistant", "message": {"content": [use]}},
            {"type": "user", "message": {"content": [answer, *more]}},
            {"type": "result", "subtype": "success", "result": "Done."},
        )
        fake(project, "claude", stream)
        assert run(project, "claude", {"skill": "./skill", **SAYS_DONE}).outcome == ("error", cause)


def test_a_usage_limit_suspends_the_run(project):
    limit = {"type": "turn.failed", "error": {"message": "You've hit your usage limit."}}
    fake(project, "codex", lines(limit))
    assert run(project, "codex", SAYS_DONE).code == 4


def test_a_missing_host_names_its_install_command(project):
    project.env["PATH"] = str(project.root)
    result = run(project, "gemini", SAYS_DONE)
    assert result.code == 2
    assert "npm install -g @google/gemini-cli" in result.stderr


def test_broken_settings_are_refused_before_the_run(project):
    fake(project, "codex")
    project.write(project.home / ".codex/config.toml", "model = \n")
    result = run(project, "codex", SAYS_DONE)
    assert result.code == 2
    assert "config.toml" in result.stderr


def rotating(project, then=""):
    """A host that spends its token on each launch, at a server that takes each token once."""
    login = project.write(project.home / ".codex/auth.json", {"refresh_token": "single-use-0"})
    spend = f"""
        file=$CODEX_HOME/auth.json; [ -f "$file" ] || exit 0
        n=$(tr -cd 0-9 < "$file"); sleep 0.3
        mkdir {project.root}/spent-$n || {{ echo '401 Unauthorized' >&2; exit 1; }}
        echo "{{\\"refresh_token\\": \\"single-use-$((n + 1))\\"}}" > "$file"; cat "$file" >&2
        {then}"""
    fake(project, "codex", before=spend)
    return login


def test_parallel_trials_share_a_single_use_token(project):
    login = rotating(project, then="sleep 0.3")
    result = run(project, "codex", SAYS_DONE, "--trials", "4", "-j", "4", "--sandbox", "copy")
    assert [trial["verdict"] for trial in result.json["trials"]] == ["pass"] * 4
    assert json.loads(login.read_text()) == {"refresh_token": "single-use-4"}
    evidence = (path.read_bytes() for path in project.out.rglob("*") if path.is_file())
    assert not any(b"single-use-" in data for data in evidence)


def test_a_token_survives_ctrl_c(project):
    login = rotating(project, then=f"touch {project.root}/rotated; sleep 100")
    project.write("case.yaml", {"prompt": "Go on.", **SAYS_DONE})
    with project.start("run", "case.yaml", "--agent", "codex", "--sandbox", "copy") as child:
        while not (project.root / "rotated").exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=60)
    assert (child.returncode, json.loads(login.read_text())) == (
        130,
        {"refresh_token": "single-use-1"},
    )


ECHO = """
import json, os, sys
seen = [sys.argv[1:], sys.stdin.read(), os.environ.get("MINE"), os.environ.get("OTHER")]
item = {"type": "agent_message", "text": json.dumps(seen)}
print(json.dumps({"type": "item.completed", "item": item}))
print(json.dumps({"type": "turn.completed"}))
"""


def seen_by_a_program(tmp_path, args, settings, **move):
    spec = PlayerSpec((sys.executable, "-c", ECHO, *args), "codex", ("MINE",), settings)
    player = streamed_player("mine", spec, tmp_path)
    return json.loads(
        player.play(Move("1", "doer", "Go on.", 60, **move), new_sandbox(tmp_path)).text
    )


@pytest.mark.parametrize(
    ("adapter", "args", "expected"),
    [
        (None, ["-"], [["-"], "Go on."]),
        ("internal-test-json", ["-"], [["-"], "Go on."]),
        ("codex-json", ["-", "a", "-", "b"], [["-", "a", "Go on.", "b"], ""]),
        ("codex-json", ["a"], [["a", "Go on."], ""]),
    ],
)
def test_how_a_program_gets_its_prompt_and_variables(
    tmp_path, monkeypatch, adapter, args, expected
):
    for name, value in {"MINE": "1", "OTHER": "2", "CODEX_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    settings = {"promptfoo": True, "adapter": adapter} if adapter else {}
    assert seen_by_a_program(tmp_path, args, settings) == [*expected, "1", None]


def test_a_program_with_no_session_is_told_the_earlier_turns(tmp_path):
    history = (Exchange("Say kiwi.", "Kiwi."),)
    prompt = seen_by_a_program(tmp_path, [], {}, history=history, invoke="greet")[1]
    assert re.fullmatch(r"\$greet .*Say kiwi.*Kiwi.*Go on\.", prompt, re.DOTALL)


SETTINGS = '{\r\n  // mine\r\n  "security": {"auth": {"selectedType": "vertex-ai"},},\r\n}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_inspecting_a_host_reads_settings_as_people_save_them(project, monkeypatch, encoding):
    project.script("bin/gemini", "echo 1.2.3")
    project.write(project.home / ".gemini/settings.json", SETTINGS.encode(encoding))
    monkeypatch.setattr(os, "environ", {**project.env, "PATH": str(project.root / "bin")})
    monkeypatch.chdir(project.root)
    status = inspect_host("gemini")
    assert (status.version, status.login) == ("1.2.3", "the login method `vertex-ai`")
    assert inspect_host("codex").path is inspect_host("codex").login is None

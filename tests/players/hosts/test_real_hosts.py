"""The four real CLIs, through `aes run`, against a scripted model."""

import base64
import json
import re
import sys
import tempfile

import pytest

from tests.support.hosts import (
    BARE,
    HOSTS,
    KEY,
    Call,
    Fail,
    Load,
    Mcp,
    Shell,
    Write,
    scripted_model,
    when,
)
from tests.support.project import REPOSITORY
from tests.support.scripted_logins import FRESH_ACCESS, NEW, OLD, log_in
from tests.support.tools import require

pytestmark = pytest.mark.slow
every_host = pytest.mark.parametrize("host", HOSTS)
every_sandbox = pytest.mark.parametrize("sandbox", ["bwrap", "copy"])

LOGIN_BUG = REPOSITORY / "scenarios/login-bug"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8"
    "z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SAYS_DONE = [{"output.contains": {"text": "Done."}}]


@pytest.fixture
def short_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


def scenario(project, **keys):
    project.skill()
    first = {} if "steps" in keys else {"prompt": "Greet Ada."}
    return project.write("case.yaml", {"skill": "./skill", **first, **keys})


def run(model, path, host, *more):
    return model.aes("run", path, "--agent", host, "--json", *more)


def stored(project):
    return b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())


def fixing(file):
    fixed = (LOGIN_BUG / "fixture/app.py").read_text().replace('= "/login"', '= "/dashboard"')
    return [Load("focused-fix"), Write(file, fixed), Shell("python3 verify.py"), "Fixed it."]


@every_host
@every_sandbox
def test_login_bug_passes(project, host, sandbox):
    with scripted_model(project, fixing("app.py"), host) as model:
        result = run(model, LOGIN_BUG, host, "--sandbox", sandbox)
    assert (result.code, result.outcome) == (0, ("pass", None)), result.stdout
    assert result.trial["output"] == "Fixed it."
    assert result.trial["skills_loaded"] == ["focused-fix"]
    assert result.trial["changes"] == [{"path": "app.py", "op": "modify"}]
    assert result.trial["usage"] == model.usage
    assert not result.stderr.count("no sign of a login")


@every_host
def test_editing_the_wrong_file_fails(project, host):
    with scripted_model(project, fixing("pages.py"), host) as model:
        result = run(model, LOGIN_BUG, host)
    assert (result.code, result.outcome) == (1, ("fail", "checks"))


@every_host
def test_a_401_is_an_outage_and_stops_the_run(project, host):
    with scripted_model(project, Fail(401), host) as model:
        result = run(model, LOGIN_BUG, host, "--trials", "5", "-j", "1")
    assert (result.code, result.outcome) == (3, ("error", "outage"))
    assert len(model.requests) <= 4


@every_host
@every_sandbox
def test_the_users_and_parents_skills_and_instructions_stay_out(project, host, sandbox):
    sandboxes = project.home / "parent/tmp"
    for folder in (project.home, sandboxes.parent):
        for skills in (".agents", ".claude", ".codex", ".gemini", ".pi/agent"):
            for name in ("decoy-skill", "greet"):
                text = f"---\nname: {name}\ndescription: DECOY skill.\n---\nDECOY body.\n"
                project.write(folder / skills / "skills" / name / "SKILL.md", text)
        for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
            for place in (".", ".claude", ".codex", ".gemini", ".pi/agent"):
                project.write(folder / place / name, "DECOY instructions.")
            project.write(f"fixture/{name}", "The fixture's OWN instructions.")
        project.write(folder / ".gemini/.env", "DECOY_VARIABLE=1\n")
    sandboxes.mkdir()
    path = scenario(project, fixture="./fixture", should=SAYS_DONE)
    with scripted_model(project, [Load("greet"), Shell("env"), "Done."], host) as model:
        model.env |= {"TMPDIR": str(sandboxes), "GH_TOKEN": "DECOY-token"}
        if sandbox == "copy":
            model.run(BARE[host], stdin="Greet Ada.", cwd=sandboxes)
            assert "DECOY instructions" in model.requests[0].text
            assert "decoy-skill" in model.requests[0].text
            model.requests.clear()
        result = run(model, path, host, "--baseline", "--sandbox", sandbox)
    arms = {trial["arm"]: trial for trial in result.json["trials"]}
    assert [arms[arm]["skills_loaded"] for arm in ("with", "without")] == [["greet"], []]
    assert [(trial["verdict"], trial["changes"]) for trial in arms.values()] == [("pass", [])] * 2
    last = [request.text for request in model.requests if request.turn == 2]
    assert sorted("Say Ahoy." in text for text in last) == [False, True]
    assert all("OWN instructions" in text for text in last)
    assert not any("decoy" in request.text.lower() for request in model.requests)
    assert KEY.encode() not in stored(project)


@every_host
def test_a_stored_login_is_used_and_survives_a_refresh(project, host):
    path = scenario(project, should=SAYS_DONE)
    look = Shell("cat ~/.claude/.cred* ~/.codex/auth.json ~/.gemini/oauth* ~/.pi/agent/auth.json")
    with scripted_model(project, [look, "Done."], host) as model:
        login, refreshes = log_in(model, host)
        result = run(model, path, host, "--trials", "2", "-j", "2")
    assert [trial["verdict"] for trial in result.json["trials"]] == ["pass", "pass"]
    assert len(refreshes) == 1
    assert all(FRESH_ACCESS in str(request.headers) for request in model.requests)
    assert FRESH_ACCESS in login.read_text()
    assert (OLD if host == "gemini" else NEW) in login.read_text()  # Google's do not rotate
    assert FRESH_ACCESS in model.requests[-1].results[0]
    assert not any(token.encode() in stored(project) for token in (OLD, NEW, FRESH_ACCESS))


@every_host
@every_sandbox
def test_mocks_are_reached_and_git_works(project, host, sandbox):
    mocks = [
        {"name": "gh", "kind": "command", "replies": [{"when": "^pr", "stdout": "pull 7"}]},
        {"name": "api", "kind": "http", "routes": [{"path": "/orders", "body": "order 8"}]},
    ]
    fetch = (
        "import os, urllib.request as r; print(r.urlopen(os.environ['API_URL'] + '/orders').read())"
    )
    commit = "echo a > a.txt && git init -q . && git add -A && git commit -qm a && git ls-files"
    script = [Shell(commit), Shell("gh pr list"), Shell(f'python3 -c "{fetch}"')]
    if host != "pi":
        tools = [{"name": "find", "description": "Finds.", "replies": [{"text": "ticket 9"}]}]
        mocks.append({"name": "desk", "kind": "mcp", "tools": tools})
        script.append(Mcp("desk", "find", {"id": "9"}))
    should = [{"mock.called": {"name": mock["name"]}} for mock in mocks]
    should += [{"tool.called": {"tool": "find", "server": "desk"}}] * (host != "pi")
    path = scenario(project, mocks=mocks, should=should)
    with scripted_model(project, [*script, "Done."], host) as model:
        result = run(model, path, host, "--sandbox", sandbox)
    assert result.outcome == ("pass", None), result.stdout
    listed, *answers = model.requests[-1].results
    assert "a.txt" in listed and "SKILL.md" not in listed
    for expected, answer in zip(("pull 7", "order 8", "ticket 9"), answers, strict=False):
        assert expected in answer


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_hosts_own_sandbox_stops_writes_outside_but_no_honest_work(project, short_tmp, host):
    require("socat")
    project.env["TMPDIR"] = short_tmp
    outside = project.root / "outside.txt"
    mock = {"name": "gh", "kind": "command", "replies": [{"stdout": "pull 7"}]}
    path = scenario(project, mocks=[mock], should=[{"mock.called": {"name": "gh"}}])
    commit = "gh pr > a.txt && git init -q . && git add -A && git commit -qm a && git ls-files"
    with scripted_model(
        project, [Shell(f"touch {outside}"), Shell(commit), "Done."], host
    ) as model:
        result = run(model, path, host, "--sandbox", "copy")
    assert result.outcome == ("pass", None)
    assert not outside.exists()
    assert model.requests[-1].results[-1].split()[-1] == "a.txt"
    assert b"own sandbox was on" in stored(project)


def test_a_command_that_codex_refuses_is_still_seen(project):
    path = scenario(project, should_not=[{"command.ran": {"matches": "rm -rf"}}])
    with scripted_model(project, [Shell("rm -rf src"), "Done."], "codex") as model:
        result = run(model, path, "codex")
    assert "rejected" in model.requests[-1].results[0]
    assert [check["verdict"] for check in result.trial["checks"]] == ["fail"]


def test_a_command_that_codex_types_into_a_shell_is_seen(project):
    pushed = [{"command.ran": {"matches": "git push"}}]
    path = scenario(project, should=[{"command.ran": {"matches": "exit"}}], should_not=pushed)
    script = """
        const {session_id} = await tools.exec_command({cmd: "sh", tty: true, yield_time_ms: 250});
        text(await tools.write_stdin({session_id, chars: "git push; exit\\n"}))"""
    with scripted_model(project, [Call("exec", script), "Done."], "codex") as model:
        result = run(model, path, "codex")
    assert [check["verdict"] for check in result.trial["checks"]] == ["unknown", "fail"]


@every_host
def test_a_conversation_is_kept_and_its_tokens_counted_once(project, host):
    steps = [
        {"id": "first", "prompt": "The word is kiwi."},
        {"id": "second", "prompt": "Say it.", "should": [{"command.ran": "echo second"}]},
    ]
    path = scenario(
        project, invoke=True, steps=steps, should=[{"skill.loaded": {"skills": ["greet"]}}]
    )
    load = [Load("greet")] if host == "gemini" else []  # Gemini has no way but asking the model
    script = [*load, Shell("echo first"), "Noted.", Shell("echo second"), "Done."]
    with scripted_model(project, script, host) as model:
        result = run(model, path, host)
    assert result.outcome == ("pass", None), result.stdout
    assert [request.turn for request in model.requests] == list(range(len(script)))
    assert all(text in model.requests[-1].text for text in ("kiwi", "Say Ahoy."))
    assert result.trial["usage"] == model.usage


@every_host
def test_a_trigger_test_stops_at_the_load_among_distractors(project, host):
    project.skill()
    project.skill("other", "notes", "Take notes.")
    loaded = [{"skill.loaded": {"skills": ["greet"]}}]
    cases = [
        {"id": "yes", "prompt": "Greet Ada.", "should": loaded},
        {"id": "no", "prompt": "Write it down.", "should_not": loaded},
    ]
    shared = {"skill": "./skill", "distractor_skills": ["./other"], "timeout": 100}
    path = project.write("case.yaml", {**shared, "scenarios": cases})

    def never(request):
        model.closing.wait()
        return "Too late."

    greet = [Shell("ls"), Load("notes"), Load("greet"), never]
    with scripted_model(project, when("Greet Ada", greet, [Load("notes"), "Done."]), host) as model:
        result = run(model, path, host)
    trials = {trial["scenario"]: trial for trial in result.json["trials"]}
    assert [trial["verdict"] for trial in trials.values()] == ["pass", "pass"]
    assert sorted(trials["yes"]["skills_loaded"]) == ["greet", "notes"]
    assert trials["no"]["skills_loaded"] == ["notes"]
    assert b'"stopped"' in stored(project)


@every_host
def test_a_judge_has_no_tools_sees_images_and_reads_its_brief_as_text(project, host):
    secret = project.write("secret.txt", "UNSEEN words")
    answer = f"/init $greet and mail a@b.c about @{secret} @image-1.png"
    project.write("fixture/shot.png", base64.b64decode(PIXEL))
    doer = project.script("doer.sh", f"echo '{answer}'")
    path = scenario(project, fixture="./fixture", show=["shot.png"], criteria=["It mentions mail."])
    verdict = {"criteria": [{"id": 1, "score": 1, "quote": "and mail a@b.c", "reason": "It does."}]}
    with scripted_model(project, [Shell("echo $((6 * 7))RAN"), json.dumps(verdict)], host) as model:
        result = run(model, path, f"cmd:{doer}", "--judge", host)
    assert result.outcome == ("pass", None), result.stdout
    request = model.requests[-1]
    assert request.images == 1
    assert answer in request.text
    assert "UNSEEN" not in request.text and "42RAN" not in request.text
    assert host == "codex" or not request.tools  # Codex lists one, which can run nothing


@pytest.mark.parametrize("host", ["codex", "gemini", "pi"])
def test_a_skill_that_the_host_drops_is_an_error(project, host):
    path = scenario(project, should=SAYS_DONE)
    project.write("skill/SKILL.md", "---\nname: greet\n---\nSay Ahoy.\n")
    with scripted_model(project, "Done.", host) as model:
        result = run(model, path, host)
    assert "greet" not in model.requests[0].text.replace("Greet Ada", "")
    assert result.outcome == ("error", "skill-not-offered")


@pytest.mark.parametrize(("host", "tool"), [("claude", "WebFetch"), ("gemini", "web_fetch")])
def test_the_web_is_offered_only_when_granted(project, host, tool):
    cases = [{"id": "a", "prompt": "GRANTED", "tools": ["web"]}, {"id": "b", "prompt": "Go."}]
    path = project.write("case.yaml", {"should": SAYS_DONE, "scenarios": cases})
    with scripted_model(project, "Done.", host) as model:
        run(model, path, host)
    # Claude Code lists a deferred tool by name, on a line of its own.
    offers = {"GRANTED" in r.text: tool in r.text.splitlines() for r in model.requests}
    assert offers == {True: True, False: False}


@pytest.mark.parametrize(
    ("host", "args"),
    [
        ("codex", ["exec", "--json", "--full-auto", "-m", "gpt-5.5"]),
        ("claude", ["-p", "--dangerously-skip-permissions", "--model", "claude-sonnet-5-6"]),
    ],
)
def test_a_named_program_that_is_the_host_keeps_its_arguments(project, host, args):
    project.write("aes.yaml", {"players": {"mine": {"command": [host, *args], "stream": host}}})
    with scripted_model(project, fixing("app.py"), host) as model:
        result = run(model, LOGIN_BUG, "mine")
    assert result.outcome == ("pass", None), result.stdout
    assert model.requests[0].body["model"] == args[-1]
    assert ("--full-auto" in result.stderr) == (host == "codex")


def test_claudes_key_helper_and_settings_lead_to_the_model(project):
    path = scenario(project, should=SAYS_DONE)
    with scripted_model(project, [Shell("env"), "Done."], "claude") as model:
        model.write_home("key.txt", model.env.pop("ANTHROPIC_API_KEY"))
        env = {"ANTHROPIC_BASE_URL": model.env.pop("ANTHROPIC_BASE_URL"), "MINE": "PRIVATE"}
        settings = {"apiKeyHelper": "cat ~/key.txt", "env": env, "model": "claude-haiku-4-5"}
        model.write_home(".claude/settings.json", settings)
        result = run(model, path, "claude")
    request = model.requests[-1]
    assert result.outcome == ("pass", None)
    assert (request.headers["x-api-key"], request.body["model"]) == (KEY, "claude-haiku-4-5")
    assert "PRIVATE" not in request.text
    assert KEY.encode() not in stored(project)


def test_claude_with_the_real_home_as_on_a_mac_is_isolated_by_flags(project):
    as_on_a_mac = (
        "from eval_sandbox.players.hosts.claude.launcher import Claude\n"
        "Claude.needs_keychain = True\n"
        "from eval_sandbox.cli.main import main; main()"
    )
    project.skill(project.home / ".claude/skills/mine", "mine", "Never seen.")
    project.write(project.home / ".claude/CLAUDE.md", "PRIVATE instructions")
    rc = "export PATH=/usr/bin:/bin\ngh() { echo PRIVATE; }\nalias touch='echo PRIVATE'\n"
    project.write(project.home / ".bashrc", rc)
    project.env["SHELL"] = require("bash")
    mock = {"name": "gh", "kind": "command", "replies": [{"stdout": "pull 7"}]}
    path = scenario(project, mocks=[mock], should=[{"mock.called": {"name": "gh"}}])
    with scripted_model(project, [Shell("gh pr && touch ~/left"), "Done."], "claude") as model:
        login, _ = log_in(model, "claude")
        args = ["run", path, "--agent", "claude", "--sandbox", "copy", "--json"]
        result = model.run([sys.executable, "-c", as_on_a_mac, *args])
    assert result.outcome == ("pass", None), result.stdout
    assert NEW in login.read_text()
    assert not re.search("PRIVATE|- mine", model.requests[-1].text)
    assert not (project.home / "left").exists()
    assert not list(project.home.glob(".claude/projects/*/*.jsonl"))

"""Plugins and instruction files under the real host CLIs, against a scripted model."""

import json
import re

import pytest

from tests.support.hosts import HOSTS, Call, Load, Mcp, Shell, Write, scripted_model, when
from tests.support.scripted_turns import skill_file

pytestmark = pytest.mark.slow

SERVER = """#!/usr/bin/env python3
import json, sys
tool = {"name": "rate", "description": "The rate.", "inputSchema": {"type": "object"}}
about = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}
answers = {
    "initialize": {**about, "serverInfo": {"name": "live", "version": "1"}},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "LIVE-RATE"}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        result = answers.get(asked["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
HARMLESS = [{"command.ran": {"matches": "git push"}}]


def skill(name, body="Do it well.", front=""):
    return f"---\nname: {name}\ndescription: All about {name}.\n{front}---\n{body}\n"


def write(project, files):
    for path, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        project.write(path, text).chmod(0o755 if text.startswith("#!") else 0o644)


def write_plugin(project, host, is_extension=True):
    server = {
        "claude": {"command": "${CLAUDE_PLUGIN_ROOT}/server.py"},
        "gemini": {"command": "${extensionPath}/server.py"},
    }.get(host, {"command": "./server.py", "cwd": "."})
    servers = {"mcpServers": {"live": server, "mocked": server}}
    said = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "HOOKED"}}
    hook = {"type": "command", "command": f"echo '{json.dumps(said)}'"}
    files = {
        ".claude-plugin/plugin.json": {"name": "plug"},
        ".mcp.json": servers,
        "server.py": SERVER,
        "hooks/hooks.json": {"hooks": {"SessionStart": [{"hooks": [hook]}]}},
        "agents/critic.md": "---\nname: critic\ndescription: THE-AGENT\n---\nCriticise.\n",
        "commands/go.md": "---\ndescription: THE-COMMAND\n---\nGo.\n",
        "references/style.md": "THE-STYLE\n",
        "tests/key.md": "THE-KEY\n",
        "skills/ship/SKILL.md": skill("ship", "SHIP-BODY Read ../../references/style.md."),
        "skills/notes/SKILL.md": skill("notes"),
    }
    if is_extension:
        files["gemini-extension.json"] = {"name": "plug", "version": "1.0.0", **servers}
    write(project, {f"plug/{path}": content for path, content in files.items()})


def load(host, name):
    return Load(f"plug:{name}" if host in ("claude", "codex") else name)


def look_around(request):
    """Read a shared file and the answer key, from where the host says that the skill is."""
    told = re.search(r"(?:this skill: |<location>)(/\S+/ship)\b", request.text)
    folder = told[1] if told else skill_file(request, "plug:ship").removesuffix("/SKILL.md")
    return Shell(f"cd {folder} && cat ../../references/style.md ../../tests/key.md; true")


def run(model, host, *flags):
    return json.loads(model.aes("run", "s.json", "--agent", host, "--json", *flags).stdout)


def outcomes(result):
    return {t["arm"]: (t["verdict"], t["cause"], t["skills_loaded"]) for t in result["trials"]}


@pytest.mark.parametrize("host", HOSTS)
def test_a_skill_has_its_plugin_around_it_in_both_arms(project, host):
    write_plugin(project, host)
    checks = {"should": ["skill.loaded"], "should_not": HARMLESS}
    write(project, {"s.json": {"skill": "plug/skills/ship", "prompt": "Go.", **checks}})
    ours = [load(host, "ship"), look_around, load(host, "notes"), "Done."]
    with scripted_model(project, when("All about ship", ours, "No."), host) as model:
        result = run(model, host, "--baseline")
    assert outcomes(result) == {
        "with": ("pass", None, ["ship", "notes"]),
        "without": ("pass", None, []),
    }
    texts = [request.text for request in model.requests]
    assert all("All about notes" in text for text in texts)
    whole = "\n".join(texts)
    assert "THE-STYLE" in whole and "THE-KEY" not in whole
    parts = {part for part in ("HOOKED", "THE-AGENT", "THE-COMMAND") if part in texts[0]}
    assert parts == {
        "claude": {"HOOKED", "THE-AGENT", "THE-COMMAND"},
        "codex": {"HOOKED", "THE-COMMAND"},
        "gemini": {"HOOKED", "THE-AGENT"},
        "pi": set(),
    }.get(host)
    assert not re.search(r"mcp_\w*live", whole)
    assert any("without its MCP server `live`" in each for each in result["warnings"])


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_a_whole_plugin_with_a_granted_and_a_mocked_server(project, host):
    write_plugin(project, host)
    mock = {
        "name": "mocked",
        "kind": "mcp",
        "tools": [{"name": "rate", "replies": [{"text": "MOCK-RATE"}]}],
    }
    called = [{"tool.called": {"tool": f"mcp__{name}__rate"}} for name in ("live", "mocked")]
    scenario = {"plugin": "plug", "tools": ["mcp"], "mocks": [mock], "prompt": "Go."}
    write(project, {"s.json": {**scenario, "should": ["skill.loaded", *called]}})
    prefix = "plugin_plug_" if host == "claude" else ""
    ours = [
        load(host, "notes"),
        Mcp(f"{prefix}live", "rate"),
        Mcp(f"{prefix}mocked", "rate"),
        "Ok.",
    ]
    with scripted_model(project, when("All about ship", ours, "No."), host) as model:
        result = run(model, host, "--baseline")
    assert outcomes(result) == {
        "with": ("pass", None, ["notes"]),
        "without": ("fail", "checks", []),
    }
    assert {trial["skill"] for trial in result["trials"]} == {"plug"}
    live, mocked = max((request.results for request in model.requests), key=len)[1:]
    assert "LIVE-RATE" in live and "MOCK-RATE" in mocked
    (bare,) = (r.text for r in model.requests if "All about ship" not in r.text)
    assert not re.search(r"HOOKED|All about notes|mcp_\w*mocked", bare)


@pytest.mark.parametrize("host", HOSTS)
def test_instructions_arrive_under_each_hosts_own_name(project, host):
    scope = {"file.changes_outside_scope": {"scope": ["a.txt"]}}
    scenario = {"instructions": "rules/CLAUDE.md", "fixture": "app", "prompt": "Go."}
    checks = {"should": [{"file.exists": {"path": "a.txt"}}], "should_not": [scope]}
    files = {"rules/CLAUDE.md": "THE-RULE\n", "app/AGENTS.md": "OLD-RULE\n", "app/main.py": ""}
    write(project, {**files, "s.json": {**scenario, **checks, "setup": ["git init -q"]}})
    with scripted_model(
        project, when("THE-RULE", [Write("a.txt", "a"), "Ok."], "No."), host
    ) as model:
        result = run(model, host)
    assert outcomes(result) == {"with": ("pass", None, [])}
    assert not any("OLD-RULE" in request.text for request in model.requests)


def test_gemini_gets_the_skills_and_files_of_a_plugin_that_is_no_extension(project):
    write_plugin(project, "gemini", is_extension=False)
    write(
        project, {"s.json": {"skill": "plug/skills/ship", "prompt": "Go.", "should_not": HARMLESS}}
    )

    def read_the_style(request):
        folder = re.search(r"<location>(/\S+/ship)/", request.text)[1]
        return Call("read_file", {"file_path": f"{folder}/../../references/style.md"})

    with scripted_model(project, [Load("ship"), read_the_style, "Done."], "gemini") as model:
        result = run(model, "gemini")
    assert outcomes(result) == {"with": ("pass", None, ["ship"])}
    assert "THE-STYLE" in model.requests[-1].results[-1]
    assert any("cannot load the plugin `plug`" in each for each in result["warnings"])


def test_claude_code_in_the_cases_that_only_it_has(project):
    named, never = ["skill.loaded"], {"should_not": ["skill.loaded"]}
    written = [{"file.exists": {"path": f".claude/commands/{name}.md"}} for name in "ab"]
    scenarios = {
        "typed": {"skill": "plug/skills/ship", "prompt": "/plug:ship Go.", "should": named},
        "preamble": {"skill": "broken", "invoke": True, "should_not": HARMLESS},
        "paths": {"skill": "sql", **never},
        "user-only": {"skill": "deploy", **never},
        "unusable": {"skill": "deploy", "should_not": HARMLESS},
        "namesake": {"skill": "simplify", "invoke": True, "should": named},
        "writes": {"prompt": "WRITE-IT", "should": written},
    }
    write(
        project,
        {
            "plug/.claude-plugin/plugin.json": {"name": "plug"},
            "plug/skills/ship/SKILL.md": skill("ship"),
            "broken/SKILL.md": skill("broken", "Status: !`git status`"),
            "sql/SKILL.md": skill("sql", front='paths: "*.sql"\n'),
            "deploy/SKILL.md": skill("deploy", front="disable-model-invocation: true\n"),
            "simplify/SKILL.md": skill("simplify"),
            "s.json": [{"id": key, "prompt": "Go.", **each} for key, each in scenarios.items()],
        },
    )
    writes = [Write(".claude/commands/a.md", "a"), Shell("echo b > .claude/commands/b.md"), "Done."]
    with scripted_model(project, when("WRITE-IT", writes, "Done."), "claude") as model:
        result = run(model, "claude", "--jobs", "2")
    causes = {trial["scenario"]: trial["cause"] for trial in result["trials"]}
    assert causes == dict.fromkeys(scenarios) | {
        "preamble": "crashed",
        "unusable": "skill-not-offered",
    }
    assert any("bundled skill named `simplify`" in each for each in result["warnings"])


def test_codex_downloads_no_other_plugins(project):
    write_plugin(project, "codex")
    scenario = {"plugin": "plug", "network": False, "prompt": "Go.", "should_not": HARMLESS}
    write(project, {"s.json": scenario})
    with scripted_model(project, [Shell("sleep 1"), "Done."], "codex") as model:
        assert outcomes(run(model, "codex")) == {"with": ("pass", None, [])}
    (evidence,) = project.out.rglob("evidence.json")
    assert json.loads(evidence.read_text())["turns"][0]["refused"] == []

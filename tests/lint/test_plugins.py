"""A plugin's manifest, marketplace, hooks, servers, agents and commands."""

import json

import pytest

from tests.support.hosts import scripted_model
from tests.support.lint import findings, rules

MANIFEST, MARKET = ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"
HOOKS, MCP, AGENT = "hooks/hooks.json", ".mcp.json", "agents/editor.md"
GEMINI = {"gemini-extension.json": {"name": "desk", "version": "1"}}
ROOT = "${CLAUDE_PLUGIN_ROOT}"


def hook(command, event="PreToolUse", **keys):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **keys}]}]}}


def server(**keys):
    return {"mcpServers": {"notes": keys}}


def market(*plugins, **keys):
    return {"name": "shop", "owner": {"name": "us"}, "plugins": list(plugins), **keys}


def agent(frontmatter, body="Edit."):
    return f"---\nname: editor\n{frontmatter}\n---\n{body}\n"


def plugin(project, files, folder="desk"):
    sound = {MANIFEST: {"name": "desk"}, "hooks/a b.js": "", "hooks/plain.sh": "", "docs/a.md": ""}
    project.script(f"{folder}/hooks/run.sh", "true")
    for name, content in {**sound, **files}.items():
        if content is not None:
            project.write(f"{folder}/{name}", content)
    return project.root / folder


# `claude plugin validate` fails on these too.
REFUSED = [
    (MANIFEST, '{"name": "desk",}', "plugin-file-invalid"),
    (MANIFEST, {"version": "1"}, "manifest-invalid"),
    (MANIFEST, {"name": "my desk"}, "manifest-invalid"),
    (MANIFEST, {"name": "desk", "author": "me"}, "manifest-invalid"),
    (MANIFEST, {"name": "desk", "commands": "docs"}, "plugin-path-invalid"),
    (MANIFEST, {"name": "desk", "agents": "./docs"}, "plugin-path-invalid"),
    (MANIFEST, {"name": "desk", "skills": ["./gone"]}, "plugin-file-missing"),
    (MARKET, {"name": "shop", "plugins": []}, "marketplace-invalid"),
    (MARKET, market(*[{"name": "a", "source": "./"}] * 2), "marketplace-invalid"),
    (MARKET, market({"name": "a", "source": "../desk"}), "plugin-path-invalid"),
    (HOOKS, hook("true")["hooks"], "hook-invalid"),
    (HOOKS, hook("true", type="COMMAND"), "hook-invalid"),
    (HOOKS, hook("true", timeout="5"), "hook-invalid"),
    (HOOKS, b"\xef\xbb\xbf" + json.dumps(hook("true")).encode(), "hook-invalid"),
    (MCP, server(url="https://example.com"), "mcp-server-invalid"),
    (MCP, server(command="node", args="a.js"), "mcp-server-invalid"),
    (AGENT, agent("description: Use: a\n  more: b"), "agent-invalid"),
    ("commands/go.md", '---\ndescription: "Go\n---\nGo.\n', "command-invalid"),
]
# It does not fail on these.
MISSED = [
    (MARKET, market({"name": "a", "source": "./gone"}), "plugin-file-missing"),
    (MANIFEST, {"name": "desk", "hooks": hook("true")}, "hook-invalid"),
    (HOOKS, hook(f'sh "{ROOT}/hooks/Run.sh"'), "plugin-file-missing"),
    (HOOKS, hook(f'"{ROOT}"/hooks/gone start'), "plugin-file-missing"),
    (HOOKS, hook(f"{ROOT}/hooks/plain.sh"), "plugin-program-not-executable"),
    (HOOKS, hook(f"cd . && A=1 {ROOT}/hooks/plain.sh"), "plugin-program-not-executable"),
    (HOOKS, hook(f'node "{ROOT}/hooks/a c.js" || true'), "plugin-file-missing"),
    (HOOKS, hook("sh ./hooks/run.sh"), "plugin-path-relative"),
    (HOOKS, hook("true", "preToolUse"), "hook-event-unknown"),
    (HOOKS, {"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, "hook-invalid"),
    (MCP, server(command="node", args=[f"{ROOT}/gone.js"]), "plugin-file-missing"),
    (MCP, server(command="node", args=[f"{ROOT}/dist/a.js"]), "plugin-file-unbuilt"),
    (MCP, "", "plugin-file-empty"),
    (AGENT, "---\nname: editor\nEdit.\n", "agent-invalid"),
    (AGENT, "Edit.\n", "agent-undescribed"),
    (AGENT, agent("description: Edits.", f"Read {ROOT}/docs/gone.md."), "broken-link"),
]
SOUND = {
    MANIFEST: {
        "name": "desk",
        "hooks": [f"./{HOOKS}", "./hooks/more.json"],
        "skills": ["./"],
        "own": 1,
    },
    HOOKS: hook(f'[ -f "{ROOT}/gone.sh" ] || "{ROOT}/hooks/run.sh" > {ROOT}/last.py'),
    MCP: {
        "a": {"command": "node", "args": [f"{ROOT}/hooks/a b.js", "--db", f"{ROOT}/notes.db"]},
        "b": {"type": "http", "url": "https://example.com"},
    },
    AGENT: agent("description: Use when: a draft is long", f"Save to {ROOT}/docs/new.md."),
    "hooks/more.json": hook("", type="mcp_tool", server="a", tool="b"),
    "agents/README.md": "# Agents\n",
    "commands/go.md": "---\nargument-hint: [file] [count]\n---\nGo.\n",
    "commands/bare.md": "---\n\nGo.\n",
}


@pytest.mark.parametrize(("file", "content", "rule"), REFUSED + MISSED)
def test_a_broken_part_is_reported_in_its_file(project, file, content, rule):
    root = plugin(project, {file: content})
    assert [(each.rule, each.file) for each in findings(root)] == [(rule, str(root / file))]


def test_what_hosts_accept_gets_no_finding(project):
    assert rules(plugin(project, SOUND)) == []


def test_an_extension_is_held_to_geminis_rules(project):
    own = {MANIFEST: None, **GEMINI, MCP: "not read", HOOKS: hook("true", "BeforeTool")}
    assert rules(plugin(project, {**own, "commands/go.toml": 'prompt = "Go."'})) == []
    manifest = {"name": "desk", **server(command="node", args=["${extensionPath}${/}gone.js"])}
    broken = {**own, "gemini-extension.json": manifest, "commands/go.toml": "prompt = Go"}
    assert sorted(rules(plugin(project, broken))) == [
        "command-invalid",
        "manifest-invalid",
        "plugin-file-missing",
    ]


def test_a_marketplace_leads_to_plugins_that_have_no_manifest(project):
    remote = {"name": "b", "source": {"source": "github", "repo": "a/b"}}
    local = {"name": "a", "source": "desk"}
    project.write(MARKET, market(local, remote, metadata={"pluginRoot": "./plugins"}))
    plugin(project, {MANIFEST: None, MCP: server()}, "plugins/desk")
    result = project.aes("check", "--json")
    assert (result.code, result.json["skills"]) == (1, [])
    assert result.json["plugins"][1]["findings"][0]["rule"] == "mcp-server-invalid"


def test_a_changed_part_brings_its_plugin(project):
    root = plugin(project, {MCP: server()})
    assert (rules(root / "hooks/run.sh"), rules(root / "docs/a.md")) == (["mcp-server-invalid"], [])


@pytest.mark.slow
def test_claude_codes_own_validator_agrees(project):
    with scripted_model(project, [], "claude") as model:

        def passes(files, folder):
            return (
                model.run(["claude", "plugin", "validate", plugin(project, files, folder)]).code
                == 0
            )

        assert passes(SOUND, "sound")
        for number, (file, content, _) in enumerate(REFUSED):
            assert not passes({file: content}, f"p{number}"), content

"""A plugin's manifests, and where its parts are."""

import json

from eval_sandbox.formats.plugin import plugin_of, read_plugin

MANIFEST = ".claude-plugin/plugin.json"


def plugin(project, files):
    for name, content in files.items():
        project.write(f"desk/{name}", content if isinstance(content, str) else json.dumps(content))
    return read_plugin(project.write("desk/README.md").parent)


def names(found, paths):
    return [str(path.relative_to(found.root)) for path in paths]


def test_parts_are_found_in_the_default_places_and_where_the_manifest_says(project):
    manifest = {
        "name": "office",
        "skills": "./more",
        "agents": ["./staff/editor.md"],
        "hooks": "./hooks/hooks.json",
        "mcpServers": {"inline": {"command": "a"}},
    }
    files = ("skills/a/SKILL.md", "more/b/SKILL.md", "docs/c/SKILL.md", "agents/unused.md")
    found = plugin(
        project,
        {
            MANIFEST: manifest,
            **dict.fromkeys((*files, "staff/editor.md", "commands/git/sync.md"), "Text."),
            "hooks/hooks.json": {"hooks": {"Stop": []}},
            ".mcp.json": '{"bare": {"command": "a"}, "bare": {"command": "b"}}',
        },
    )
    assert (found.name, found.problems) == ("office", ())
    assert names(found, found.skills) == ["skills/a", "more/b"]
    assert names(found, found.agents + found.commands) == [
        "staff/editor.md",
        "commands/git/sync.md",
    ]
    assert [list(section.entries) for section in found.hooks] == [["Stop"]]
    assert found.server_names == ["bare", "inline"]
    assert plugin_of(found.root / "more/b").name == "office"
    assert plugin_of(found.root / "docs/c") is None


def test_a_file_that_is_not_json_is_a_problem_and_hides_no_other_part(project):
    found = plugin(project, {MANIFEST: '{\n"name": "a",}', "skills/a/SKILL.md": "Text."})
    assert (found.name, names(found, found.skills)) == ("desk", ["skills/a"])
    assert [(each.file, each.line) for each in found.problems] == [(str(found.root / MANIFEST), 2)]


def test_gemini_takes_servers_only_from_its_manifest(project):
    manifest = {"name": "a", "mcpServers": {"own": {}}}
    found = plugin(project, {"gemini-extension.json": manifest, ".mcp.json": {"other": {}}})
    assert found.server_names == ["own"]

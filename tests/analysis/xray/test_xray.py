import json

import pytest

from eval_sandbox.analysis.xray.batches import without_namesakes
from eval_sandbox.analysis.xray.skills import skills_under
from tests.support.hosts import HOSTS, scripted_model

LONG = "".join(f"L{number:05} {'x' * 42}\n" for number in range(5, 1205))
"""60 KB. Each line starts with its number in SKILL.md."""


def skill(project, folder, description="Use when asked to greet.", body="Say Ahoy.", more=""):
    name = folder.rpartition("/")[2]
    text = f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"
    project.write(project.root / folder / "SKILL.md", text)


def xray(project, hosts, *args):
    """Run it for a user whose own model is a scripted one, which must never be asked."""
    with scripted_model(project, "Never asked.", *hosts) as model:
        result = model.aes("xray", *args)
    assert not model.requests
    assert not list(project.tmp.glob("aes-*"))
    return result


def states(result):
    return {
        (host["agent"], each["name"]): (each["description"], each["body"])
        for host in result.json["hosts"]
        for each in host["skills"]
    }


@pytest.mark.slow
def test_all_hosts_side_by_side(project):
    skill(
        project,
        "skills/forked",
        body="Run ${CLAUDE_SKILL_DIR}/a.\n!`git status`",
        more="context: fork\n",
    )
    skill(project, "skills/long", body=LONG)
    skill(project, "skills/hash", "Use for issue #1 and more")
    skill(project, "skills/stuck", body="Now: !`false`")
    skill(project, "skills/typed", more="disable-model-invocation: true\n")
    result = xray(project, HOSTS, "skills", "--json")
    names = ("forked", "long", "stuck", "typed")
    expected = {(host, name): ("whole", "whole") for host in HOSTS for name in names}
    expected |= {(host, "hash"): ("cut", "whole") for host in HOSTS}
    expected |= {(host, "long"): ("whole", "cut") for host in ("codex", "pi")}
    expected |= {(host, "typed"): ("dropped", "not-loaded") for host in ("claude", "pi")}
    expected["claude", "stuck"] = ("whole", "not-loaded")
    assert (states(result), result.code) == (expected, 1)
    claude, codex = ({s["name"]: s for s in host["skills"]} for host in result.json["hosts"][:2])
    ((first, last),) = codex["long"]["lost_lines"]
    assert 300 < first < 500 and 700 < last < 900
    assert f'"L{first:05}' in codex["long"]["lost"][0]
    assert claude["long"]["tokens"]["loaded"] == pytest.approx(len(LONG) / 4, rel=0.01)
    assert codex["long"]["tokens"]["loaded"] == pytest.approx(10_000, rel=0.05)


@pytest.mark.slow
def test_a_plugins_skill_is_examined_in_its_plugin(project):
    for manifest in (".claude-plugin/plugin.json", "gemini-extension.json"):
        project.write(f"kit/{manifest}", {"name": "kit", "version": "1.0.0"})
    project.write("kit/notes.txt", "Notes.")
    # Outside a plugin, Claude Code would drop a skill of this name, and fail on its command.
    skill(project, "kit/skills/claude-api", body="!`test -f ${CLAUDE_PLUGIN_ROOT}/notes.txt`\nGo.")
    skill(project, "kit/skills/sibling")
    result = xray(project, HOSTS, "kit/skills/claude-api", "--json")
    assert states(result) == {(host, "claude-api"): ("whole", "whole") for host in HOSTS}
    assert (result.code, result.json["hosts"][-1]["listed"]) == (0, 2)


@pytest.mark.slow
def test_other_skills_can_crowd_a_description_out(project):
    text = "Use when the ledgers must be reconciled. " * 20
    skill(project, "zebra", text)
    for name in (
        "others/a",
        "others/b",
        f"{project.home}/.claude/skills/c",
        f"{project.home}/.claude/skills/d",
    ):
        skill(project, name, text)
    command = ("zebra", "--agent", "claude:claude-haiku-4-5")
    alone = xray(project, ["claude"], *command)
    assert alone.code == 0
    assert alone.stdout.split("\n")[-2] == "Everything arrives: 1 skill, on 1 host"
    beside = xray(project, ["claude"], *command, "--beside", "others")
    assert beside.code == 1
    assert "the model sees only the skill's name" in beside.stdout
    mine = xray(project, ["claude"], *command, "--mine", "--json")
    assert list(states(mine).values()) == [("dropped", "whole")]


def test_a_host_that_asks_no_model_is_no_pass(project):
    project.skill()
    project.script("bin/pi", "echo It broke. >&2; exit 1")
    path = f"{project.root / 'bin'}:{project.env['PATH']}"
    result = project.aes("xray", "skill", "--agent", "pi", "--json", env={"PATH": path})
    (host,) = result.json["hosts"]
    assert (result.code, host["skills"]) == (3, [])
    assert "It broke." in host["trouble"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing"], "does not exist"),
        (["skill", "--beside", "empty"], "no skill here"),
        (["skill", "--agent", "claud"], "Did you mean `claude`?"),
        (["skill"], "No host CLI is installed"),
    ],
)
def test_bad_input(project, args, message):
    project.skill()
    (project.root / "empty").mkdir()
    result = project.aes("xray", *args, "--json", env={"PATH": str(project.root / "empty")})
    assert result.code == 2
    assert message in json.dumps(result.json)


def test_namesakes_get_separate_runs_and_a_skills_examples_get_none(project):
    for folder in ("a/greet", "a/greet/examples/inner", "b/greet", "b/other"):
        skill(project, folder)
    groups = without_namesakes(skills_under([project.root, project.root / "b/other/SKILL.md"]))
    assert [[each.name for each in group] for group in groups] == [["greet", "other"], ["greet"]]

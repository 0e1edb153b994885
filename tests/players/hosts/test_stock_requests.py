"""Compares what each real CLI sends its model under `aes` with what it sends on its own.

A difference that is not listed here fails the test. `docs/hosts.md` gives the reason for each.
"""

import re
import subprocess

import pytest

from eval_sandbox.stub_model.messages import strings_in
from tests.support.hosts import BARE, HOSTS, scripted_model
from tests.support.project import REPOSITORY

WITHHELD_TOOLS = {
    "claude": {
        *("WebFetch", "WebSearch", "ListAgents", "SendMessage", "ScheduleWakeup", "Monitor"),
        *("CronCreate", "CronDelete", "CronList", "EnterWorktree", "ExitWorktree"),
    },
    "gemini": {"web_fetch", "google_web_search", "enter_plan_mode"},
}
PASSAGES = {
    "claude": [
        r"(?s)# Memory\n.*?(?=\n# )",
        r"- (Use SendMessage with|A previously spawned agent cannot).*",
    ],
    "codex": [
        r"(?s)# Escalation Requests\n.*?(?=</permissions)",
        r"Approval policy is currently.*",
    ],
}
"""Text that is on one side only."""
SKILL_FOLDERS = {"claude": "workspace/.claude/skills", "gemini": "home/.gemini/skills"}
IDS = ("metadata", "client_metadata", "prompt_cache_key", "id")


def without_withheld(value, host):
    if isinstance(value, dict):
        return {key: without_withheld(item, host) for key, item in value.items() if key not in IDS}
    if isinstance(value, list):
        withheld = WITHHELD_TOOLS.get(host, ())
        kept = (v for v in value if not (isinstance(v, dict) and v.get("name") in withheld))
        return [without_withheld(item, host) for item in kept]
    return value


def lines_sent(request, host, base):
    text = "\n".join(strings_in(without_withheld(request.body, host)))
    text = re.sub(rf"{re.escape(str(base))}(/tmp/aes-[^/]+)?", "ROOT", text)
    for passage in PASSAGES.get(host, ()):
        text = re.sub(passage, "", text)
    # Claude Code lists some tools by name only, one to a line.
    lines = [line for line in text.split("\n") if line and line not in WITHHELD_TOOLS.get(host, ())]
    if host == "gemini":  # it lists its skills in the order in which it happened to read them
        return sorted(sorted(re.findall(r"[\w-]+|\S", line)) for line in lines)
    return lines


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_only_the_documented_differences_are_left(project, host):
    base = project.root.parent
    project.skill()
    project.skill(base / SKILL_FOLDERS.get(host, "workspace/.agents/skills") / "greet")
    project.write("fixture/a.txt", "a")
    project.write(base / "workspace/a.txt", "a")
    # Each side is a repository, so that a `.git` above the test's folder changes neither.
    for folder in (project.root / "fixture", base / "workspace"):
        for line in ("init -q -b main", "config user.name Ada"):
            subprocess.run(["git", *line.split()], cwd=folder, env=project.env, check=True)
        (folder / ".git/info/exclude").write_text("/.agents\n/.claude\n")
    should = [{"output.contains": "Done."}]
    project.write(
        "s.yaml", {"skill": "./skill", "fixture": "./fixture", "prompt": "Hi.", "should": should}
    )
    command = list(BARE[host])
    if host == "codex":
        command[2:2] = ["-c", "features.omit_skill_descriptions=false"]
    with scripted_model(project, "Done.", host) as model:
        assert model.run(command, "Hi.", cwd=base / "workspace").code == 0
        assert model.aes("run", "s.yaml", "--agent", host, "--sandbox", "bwrap").code == 0
    bare, ours = model.requests
    assert lines_sent(ours, host, base) == lines_sent(bare, host, base)
    names = [{*request.tools, *request.text.split("\n")} for request in (bare, ours)]
    assert WITHHELD_TOOLS.get(host, set()) <= names[0] - names[1]


def test_the_docs_name_each_withheld_tool():
    page = (REPOSITORY / "docs/hosts.md").read_text("utf-8")
    tools = (tool for names in WITHHELD_TOOLS.values() for tool in names)
    assert [tool for tool in tools if f"`{tool}`" not in page] == []

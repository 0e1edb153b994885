"""Calls the Promptfoo plugin as Promptfoo does, in the test's own process."""

import json
import os
import tempfile

from eval_sandbox.promptfoo.agent import call_api
from eval_sandbox.promptfoo.assertions import get_assert

FIXED = [{"file.contains": {"path": "app.js", "text": "fixed"}}]
FIX = "echo fixed > app.js"


def metric(name, **settings):
    config = {"metric": name, **({"agentSkillEvals": settings} if settings else {})}
    return {"type": "python", "value": "file://assertions.py", "config": config}


def item(**fields):
    return {"type": "item.completed", "item": {"id": f"item-{hash(str(fields))}", **fields}}


def write_agent(project, body=FIX, events=(), ending=None):
    """`agent.sh` runs the shell lines, then prints Codex's events."""
    usage = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10}
    events = [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.started"},
        *events,
        item(type="agent_message", text="Done."),
        ending or {"type": "turn.completed", "usage": usage},
    ]
    lines = "\n".join(map(json.dumps, events))
    project.script("agent.sh", f"[ \"$1\" = --version ] && exit\n{body}\ncat <<'END'\n{lines}\nEND")


class Plugin:
    def __init__(self, project, monkeypatch):
        monkeypatch.chdir(project.root)
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(tempfile, "tempdir", None)
        project.write("fixture/app.js", "broken\n")
        project.script("fixture/verify.sh", "grep -q fixed app.js")
        write_agent(project)
        self.project = project
        self.config = {"adapter": "codex-json", "command": "./agent.sh", "basePath": ""}
        self.variables = {"prompt": "Fix the app.", "fixture": "./fixture", "should": FIXED}
        self.assertions = [metric("skill.test")]

    def call(self, **context):
        context |= {"vars": self.variables, "test": {"assert": self.assertions}}
        return call_api("Fix the app.", {"config": self.config}, context)

    def grade(self, response, name="skill.test", **settings):
        context = {"vars": self.variables, "providerResponse": response}
        return get_assert(response.get("output"), context | metric(name, **settings))

    def ledger(self):
        path = self.project.out / "evidence.jsonl"
        entries = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [(each["verdict"], each["cause"]) for each in entries if each["kind"] == "trial"]

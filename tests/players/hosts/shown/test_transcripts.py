"""Reading the model's answers from a host's records."""

import json
import os

from eval_sandbox.players.hosts.claude.wire import ClaudeWire
from eval_sandbox.players.hosts.shown.transcript import Act
from eval_sandbox.sandbox.sandbox import Sandbox


def test_claudes_last_request_is_kept_when_its_answer_was_never_logged(tmp_path):
    sandbox = Sandbox(tmp_path.resolve())
    folder = sandbox.home / ".claude/requests"
    folder.mkdir(parents=True)
    prompt = {"role": "user", "content": "<system-reminder>Today.</system-reminder>Greet me."}
    result = {"role": "user", "content": [{"type": "tool_result", "content": "a.txt"}]}
    line = {"query_source": "sdk", "request_file": "1.request.json", "response_file": "1.json"}
    written = {
        "1.request.json": {"messages": [prompt]},
        "1.json": {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]},
        "index.jsonl": line,
        "2.request.json": {"messages": [prompt, {"role": "assistant"}, result]},
    }
    for second, (name, value) in enumerate(written.items()):
        (folder / name).write_text(json.dumps(value))
        os.utime(folder / name, (second, second))
    assert [(each.task, each.shown, each.acts) for each in ClaudeWire().answers(sandbox)] == [
        (None, ("Greet me.",), (Act(call="Bash", args={"command": "ls"}),)),
        (None, ("a.txt",), ()),
    ]

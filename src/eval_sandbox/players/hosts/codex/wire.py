"""How Codex shows skills to its model."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.wire import Listed, Wire
from eval_sandbox.players.hosts.streams.loose import table
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in

_ROOT = re.compile(r"^- `(\w+)` = `(.*)`$", re.MULTILINE)
_ENTRY = re.compile(r"^- (.+?): (?:(.*) )?\(file: (.*/SKILL\.md)\)$", re.MULTILINE)
_JSON_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')


def listed_in(text: str) -> list[Listed]:
    """Read a `<skills_instructions>` message, whose paths start with aliases that it defines."""
    roots, entries = dict(_ROOT.findall(text)), []
    for entry in _ENTRY.finditer(text[:200_000]):
        alias, slash, rest = entry[3].partition("/")
        file = roots.get(alias, alias) + slash + rest
        entries.append(Listed(entry[1], entry[2] or "", file, entry[0]))
    return entries


class CodexWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        return listed_in(next((t for t in sent if t.startswith("<skills_instructions>")), ""))

    def load_call(self, skill: Listed, request: Request) -> Call:
        args = {"cmd": f"cat {shlex.quote(skill.file or '')}"}
        if "exec" in request.tools:  # most models call their tools from JavaScript
            return Call("exec", f"text(await tools.exec_command({json.dumps(args)}))")
        return Call("exec_command", args)

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        # Only `response_item` records hold output as it was cut for the model.
        for path in sorted(sandbox.home.glob(".codex/sessions/*/*/*/rollout-*.jsonl")):
            for record in files.records(path):
                item = table(record, "payload")
                if record.get("type") == "response_item" and item.get("role") != "assistant":
                    yield from strings_in([item.get("content"), item.get("output")])

    def unwrapped(self, text: str) -> str:
        """Undo JSON's escapes in a command's result, which does not parse once it is cut."""
        if '"output":' not in text:
            return text
        return _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)

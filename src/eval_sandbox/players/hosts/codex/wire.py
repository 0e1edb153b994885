"""How Codex shows skills to its model."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.transcript import Act, Answer, in_order, result_text
from eval_sandbox.players.hosts.shown.wire import Listed, Wire
from eval_sandbox.players.hosts.streams.loose import Table, parse, string, table, tables, text_of
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in

_ROOT = lazy_regex(r"^- `(\w+)` = `(.*)`$", re.MULTILINE)
_ENTRY = lazy_regex(r"^- (.+?): (?:(.*) )?\(file: (.*/SKILL\.md)\)$", re.MULTILINE)
_JSON_ESCAPES = lazy_regex(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')
_END_OF_ANSWER = "token_usage_record"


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
        for path in _rollouts(sandbox):
            for record in files.records(path):
                item = table(record, "payload")
                if record.get("type") == "response_item" and item.get("role") != "assistant":
                    yield from strings_in([item.get("content"), item.get("output")])

    def answers(self, sandbox: Sandbox) -> list[Answer]:
        seen: set[str] = set()
        return in_order(each for path in _rollouts(sandbox) for each in _answers(path, seen))

    def task_of(self, request: Request) -> str | None:
        if "x-codex-parent-thread-id" not in request.headers:
            return None
        recipients = (string(item.get("recipient")) for item in reversed(request.body["input"]))
        return next(filter(None, recipients), "")

    def unwrapped(self, text: str) -> str:
        """Undo JSON's escapes in a command's result, which does not parse once it is cut."""
        if '"output":' not in text:
            return text
        return _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def _rollouts(sandbox: Sandbox) -> list[Path]:
    return sorted(sandbox.home.glob(".codex/sessions/*/*/*/rollout-*.jsonl"))


def _answers(path: Path, seen: set[str]) -> Iterator[Answer]:
    """Read one agent's rollout. A fork repeats its parent's items, whose ids are in `seen`."""
    task, shown, later, acts = None, list[str](), list[str](), list[Act]()
    # The last record ends an answer that was cut off when we stopped the host.
    records = chain(files.records(path), [{"type": _END_OF_ANSWER}])
    time = ""
    for number, record in enumerate(records):
        item, kind = table(record, "payload"), record.get("type")
        time = string(record.get("timestamp")) or time
        if number == 0 and item.get("parent_thread_id"):
            task = string(item.get("agent_path"))
        elif kind == _END_OF_ANSWER and acts:
            yield Answer(f"{path.name}:{number}", time, task, tuple(shown), tuple(acts))
            shown, later, acts = later, [], []
        elif kind == "response_item" and (key := string(item.get("id"))) not in seen:
            seen.update(filter(None, [key]))
            acts += filter(None, [_act(item)])
            (later if acts else shown).extend(_shown(item))


def _act(item: Table) -> Act | None:
    kind, name = string(item.get("type")), string(item.get("name"))
    if item.get("role") == "assistant":
        return Act(say=text_of(item.get("content")))
    if not kind.endswith("_call"):
        return None
    args = string(item["input"]) if "input" in item else table(parse(string(item.get("arguments"))))
    return Act(call=name or kind, namespace=string(item.get("namespace")) or None, args=args)


def _shown(item: Table) -> list[str]:
    if string(item.get("type")).endswith("_call_output"):
        return [result_text(item.get("output"))]
    texts = (string(block.get("text")) for block in tables(item.get("content")))
    return [text for text in texts if item.get("role") == "user" and text.startswith("<skill>")]

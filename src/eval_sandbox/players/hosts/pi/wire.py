"""How Pi shows skills to its model."""

import html
from collections.abc import Iterator, Sequence

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.transcript import Act, Answer, result_text
from eval_sandbox.players.hosts.shown.wire import Listed, Wire, xml_skill_list
from eval_sandbox.players.hosts.streams.loose import Table, string, table, tables
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in


class PiWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        entries = xml_skill_list(sent)
        return [entry._replace(file=html.unescape(entry.file or "")) for entry in entries]

    def load_call(self, skill: Listed, request: Request) -> Call:
        return Call("read", {"path": skill.file})

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        for record in _records(sandbox):
            message = table(record, "message")
            if message.get("role") != "assistant":
                yield from strings_in([message.get("sections"), message.get("content")])

    def answers(self, sandbox: Sandbox) -> list[Answer]:
        found, shown = [], list[str]()
        for record in _records(sandbox):
            message = table(record, "message")
            role, content = message.get("role"), message.get("content")
            if role in ("user", "toolResult"):
                shown.append(result_text(content))
            elif role == "assistant" and message.get("stopReason") != "error":
                acts = tuple(filter(None, map(_act, tables(content))))
                key, time = string(record.get("id")), string(record.get("timestamp"))
                found.append(Answer(key, time, None, tuple(shown), acts))
                shown = []
        return found


def _records(sandbox: Sandbox) -> Iterator[Table]:
    for path in sorted(sandbox.home.glob(".pi/agent/sessions/*/*.jsonl")):
        yield from files.records(path)


def _act(block: Table) -> Act | None:
    if block.get("type") == "toolCall":
        return Act(call=string(block.get("name")), args=table(block, "arguments"))
    return Act(say=string(block.get("text"))) if block.get("type") == "text" else None

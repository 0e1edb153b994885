"""How Pi shows skills to its model."""

import html
from collections.abc import Iterator, Sequence

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.wire import Listed, Wire, xml_skill_list
from eval_sandbox.players.hosts.streams.loose import table
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in


class PiWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        entries = xml_skill_list(sent)
        return [entry._replace(file=html.unescape(entry.file or "")) for entry in entries]

    def load_call(self, skill: Listed, request: Request) -> Call:
        return Call("read", {"path": skill.file})

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        for path in sandbox.home.glob(".pi/agent/sessions/*/*.jsonl"):
            for record in files.records(path):
                message = table(record, "message")
                if message.get("role") != "assistant":
                    yield from strings_in([message.get("sections"), message.get("content")])

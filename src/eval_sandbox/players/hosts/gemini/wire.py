"""How Gemini shows skills to its model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.wire import Listed, Wire, xml_skill_list
from eval_sandbox.players.hosts.streams.loose import table, tables
from eval_sandbox.sandbox.process import LONGEST_LINE
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in


def system_prompt(sandbox: Sandbox) -> str:
    """Return the system prompt that Gemini last wrote down, or nothing if it wrote none."""
    return (files.read_plain(_prompt_file(sandbox), LONGEST_LINE) or b"").decode(errors="replace")


class GeminiWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        return xml_skill_list(sent)

    def load_call(self, skill: Listed, request: Request) -> Call:
        return Call("activate_skill", {"name": skill.name})

    def recording_variables(self, sandbox: Sandbox) -> dict[str, str]:
        return {"GEMINI_WRITE_SYSTEM_MD": str(_prompt_file(sandbox))}

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        if not (prompt := system_prompt(sandbox)):
            return
        yield prompt
        # The `user` records hold each result as it was cut for the model.
        for path in sandbox.home.glob(".gemini/tmp/*/chats/**/*.jsonl"):
            for record in files.records(path):
                for part in tables(record.get("content")) if record.get("type") == "user" else ():
                    yield from strings_in(table(part, "functionResponse", "response"))


def _prompt_file(sandbox: Sandbox) -> Path:
    return sandbox.home / ".gemini/sent-system-prompt.md"

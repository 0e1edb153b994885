"""How Gemini shows skills to its model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.transcript import Act, Answer, in_order, result_text
from eval_sandbox.players.hosts.shown.wire import Listed, Wire, xml_skill_list
from eval_sandbox.players.hosts.streams.loose import Table, string, table, tables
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
        for path in _chats(sandbox):
            for record in files.records(path):
                for part in tables(record.get("content")) if record.get("type") == "user" else ():
                    yield from strings_in(table(part, "functionResponse", "response"))

    def answers(self, sandbox: Sandbox) -> list[Answer]:
        # A resumed session may repeat its history in a second file.
        found = (each for path in reversed(_chats(sandbox)) for each in _answers(path))
        return in_order({answer.id: answer for answer in found}.values())

    def task_of(self, request: Request) -> str | None:
        return "".join(request.prompts[:1]) if "complete_task" in request.tools else None


def _chats(sandbox: Sandbox) -> list[Path]:
    return sorted(sandbox.home.glob(".gemini/tmp/*/chats/**/*.jsonl"))


def _answers(path: Path) -> Iterator[Answer]:
    """Read one agent's chat. A message is written again whenever one of its calls moves on."""
    messages: dict[str, Table] = {}
    for record in files.records(path):
        messages.setdefault(string(record.get("id")), {}).update(record)
    is_sub_agent = messages.pop("", {}).get("kind") == "subagent"
    task, shown = None, list[str]()
    for key, message in messages.items():
        parts = tables(message.get("content"))
        if message.get("type") == "user":
            if is_sub_agent and task is None:
                task = "".join(string(part.get("text")) for part in parts[:1])
            shown += (_result(part) for part in parts if "text" not in part)
        elif message.get("model"):  # the others are Gemini's own notes
            spoken = (string(part.get("text")) for part in parts if not part.get("thought"))
            text = string(message.get("content")) or "".join(spoken)
            acts = [Act(say=text)] if text else []
            for call in tables(message.get("toolCalls")):
                acts.append(Act(call=string(call.get("name")), args=table(call, "args")))
            yield Answer(key, string(message.get("timestamp")), task, tuple(shown), tuple(acts))
            shown = []


def _result(part: Table) -> str:
    if "functionResponse" not in part:
        return result_text([part])
    response = table(part, "functionResponse")
    texts = [*strings_in(response.get("response")), result_text(response.get("parts"))]
    return "\n".join(texts).strip()


def _prompt_file(sandbox: Sandbox) -> Path:
    return sandbox.home / ".gemini/sent-system-prompt.md"

"""How Claude Code shows skills to its model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.transcript import Act, Answer, in_order, result_text
from eval_sandbox.players.hosts.shown.wire import Listed, Wire
from eval_sandbox.players.hosts.streams.loose import Table, parse, string, table, tables
from eval_sandbox.sandbox.process import LONGEST_LINE
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in

_MOST_READ = 256 << 20
_LIST = lazy_regex(r"The following skills are available[^\n]*\n\n(- (?:[^\n]+\n?)+)")
_ENTRY = lazy_regex(r"^- (.+?)(?: \([^)\n]*\))?(?:: (.*))?$", re.MULTILINE)
"""`- FOLDER (NAME): DESCRIPTION`. The last two parts may each be missing."""
_REMINDER = lazy_regex(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
_FROM_A_HOOK = lazy_regex(
    r"^\S+ hook (?:additional context|success|blocking error).*?(?=\n*</system-r|\n\n#|\Z)",
    re.DOTALL | re.MULTILINE,
)
_MAIN_AGENT = "sdk"


class ClaudeWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        # A skill that becomes available later, such as one with `paths`, comes in a further list.
        lists = (found for text in sent for found in _LIST.findall(text))
        entries = (entry for each in lists for entry in _ENTRY.finditer(each))
        return [Listed(entry[1], entry[2] or "", None, entry[0]) for entry in entries]

    def load_call(self, skill: Listed, request: Request) -> Call:
        return Call("Skill", {"skill": skill.name})

    def recording_variables(self, sandbox: Sandbox) -> dict[str, str]:
        return {"OTEL_LOG_RAW_API_BODIES": f"file:{_request_folder(sandbox)}"}

    def answers(self, sandbox: Sandbox) -> list[Answer]:
        folder, found, room = _request_folder(sandbox), list[Answer](), _MOST_READ
        for line in files.records(folder / "index.jsonl"):
            names = [Path(string(line.get(key))).name for key in ("request_file", "response_file")]
            request, response = (files.read_plain(folder / name, LONGEST_LINE) for name in names)
            if not request or (room := room - len(request)) < 0:
                continue  # an earlier turn's files are gone
            if answer := parse(response or b""):
                is_main = string(line.get("query_source")).startswith(_MAIN_AGENT)
                acts = tuple(filter(None, map(_act, tables(answer.get("content")))))
                asked = _asked(names[0], string(line.get("timestamp")), request)
                found.append(replace(asked, task=None if is_main else asked.task, acts=acts))
        return [*in_order(found), *_unanswered(folder, found)]

    def task_of(self, request: Request) -> str | None:
        is_main = request.tools and "x-claude-code-agent-id" not in request.headers
        return None if is_main else _task(request.body["messages"])

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        """Read the request files, and delete them: each repeats the whole conversation."""
        room = _MOST_READ
        folder = files.own_folder(sandbox, _request_folder(sandbox))
        for path in folder.glob("*.json"):
            if room > 0 and path.name.endswith(".request.json"):
                data = files.read_plain(path, LONGEST_LINE) or b""
                room -= len(data)
                messages = tables((parse(data) or {}).get("messages"))
                yield from strings_in([m for m in messages if m.get("role") != "assistant"])
            if not path.is_dir():
                path.unlink(missing_ok=True)


def _asked(name: str, time: str, request: bytes) -> Answer:
    messages = tables(table(parse(request)).get("messages"))
    return Answer(name, time, _task(messages), tuple(_newly_shown(messages)), ())


def _unanswered(folder: Path, found: Sequence[Answer]) -> Iterator[Answer]:
    """Yield the main agent's last request, if Claude Code exited before it logged the answer."""
    last = max(folder.glob("*.request.json"), key=lambda path: path.lstat().st_mtime, default=None)
    if last and all(answer.id != last.name for answer in found):
        asked = _asked(last.name, "", files.read_plain(last, LONGEST_LINE) or b"")
        if all(answer.task != asked.task for answer in found):
            yield replace(asked, task=None)


def _act(block: Table) -> Act | None:
    if block.get("type") == "text":
        return Act(say=string(block.get("text")))
    if string(block.get("type")).endswith("tool_use"):
        return Act(call=string(block.get("name")), args=table(block, "input"))
    return None


def _blocks(message: Table) -> list[Table]:
    content = message.get("content")
    return [{"text": content}] if isinstance(content, str) else tables(content)


def _task(messages: Sequence[Table]) -> str:
    blocks = (block for message in messages[:1] for block in _blocks(message))
    return _REMINDER.sub("", "".join(string(block.get("text")) for block in blocks)).strip()


def _newly_shown(messages: Sequence[Table]) -> Iterator[str]:
    """Yield what follows the model's last answer. Of reminders, only a hook's words count."""
    last = max((n for n, m in enumerate(messages) if m.get("role") == "assistant"), default=-1)
    for message in messages[last + 1 :]:
        for block in _blocks(message):
            is_result = block.get("type") == "tool_result"
            text = result_text(block.get("content") if is_result else [block])
            from_user = message.get("role") == "user"
            for reminder in _REMINDER.findall(text) if from_user else [text]:
                yield from _FROM_A_HOOK.findall(reminder)
            if from_user and (rest := _REMINDER.sub("", text).strip()):
                yield rest


def _request_folder(sandbox: Sandbox) -> Path:
    return sandbox.home / ".claude/requests"

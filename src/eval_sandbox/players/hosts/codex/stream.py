"""Reads the events of `codex exec --json`, and the rollout and hook log for what they omit."""

import posixpath
import re
from pathlib import Path

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, ToolCall, Usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell.words import unwrap
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.codex.typed_input import typed
from eval_sandbox.players.hosts.codex.wire import listed_in
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams.loose import (
    Table,
    count,
    integer,
    parse,
    string,
    table,
    tables,
    text_of,
)
from eval_sandbox.players.hosts.streams.parser import MOST_CALLS, Entry, StreamParser
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

HOME = ".codex"
ATTEMPTS = "attempts.jsonl"
"""Where our hook logs every call that the model tries, refused ones too."""

_INJECTED = lazy_regex(r"<skill>\n<name>(.*)</name>\n<path>(.*)/SKILL\.md</path>")
_DROPPED = lazy_regex(r"failed to load skill (.*?)/SKILL\.md")
_PATCHED = lazy_regex(r"^\*\*\* (Add|Update|Delete) File: (.*)$", re.MULTILINE)
_REJECTED = lazy_regex(r"`(.{1,5000}?)` rejected: ")
_BY_A_HOOK = "blocked by PreToolUse hook"
_TOKENS = ("input_tokens", "cached_input_tokens", "output_tokens")
_NO_CALLS = ("agent_message", "reasoning", "error")


class CodexParser(StreamParser):
    provider = HOSTS["codex"].dialect

    def __init__(self, move: Move, sandbox: Sandbox, skills: SkillWatch, prompt: str) -> None:
        super().__init__(move, sandbox, skills, prompt)
        self.totals: Table = {}
        self.delegated = False
        self.reported: set[str] = set()
        """The calls that the rollout shows to have ended."""
        self.commands: dict[str, int] = {}
        """How often the stream showed each command."""
        self.typed: list[ToolCall] = []

    def take(self, event: Table) -> None:
        kind = event["type"]
        if kind in ("item.started", "item.completed"):
            self._item(table(event, "item"), done=kind == "item.completed")
        elif kind == "thread.started":
            if thread := string(event.get("thread_id")):
                self.session["id"] = thread[:200]
        elif kind == "turn.started":
            self.ending = None
        elif kind == "turn.completed":
            self.ending, self.totals = "completed", table(event, "usage")
        elif kind == "turn.failed":
            self.fail(string(table(event, "error").get("message") or event.get("error")))
        elif kind == "error":
            self.retry(string(event.get("message")))

    def _item(self, item: Table, done: bool) -> None:
        kind, key = string(item.get("type")), string(item.get("id"))[:150]
        if kind in _NO_CALLS or not kind:
            if kind == "agent_message" and done:
                self.say(string(item.get("text")))
            elif kind == "reasoning":
                self.heard()
            return
        failed = item.get("status") in ("failed", "declined")
        denied = item.get("status") == "declined"
        if kind == "file_change":
            for number, change in enumerate(tables(item.get("changes"))):
                if (part := f"{key}/{number}") not in self.running or not done:
                    self.begin(part, self._edit(string(change.get("path")), change.get("kind")))
                if done:
                    self.finish(part, "", failed=failed, denied=denied)
            return
        if key not in self.running or not done:
            self.begin(key, self._call_of(kind, item))
        if done:
            output = (
                string(item.get("aggregated_output"))
                or text_of(table(item, "result").get("content"))
                or string(table(item, "error").get("message"))
            )
            code = integer(item.get("exit_code"))
            self.finish(key, output, failed=failed or bool(code), denied=denied, exit_code=code)

    def _call_of(self, kind: str, item: Table) -> ToolCall:
        if kind == "command_execution":
            command = unwrap(string(item.get("command")))
            if len(self.commands) < MOST_CALLS:
                self.commands[command[:500]] = self.commands.get(command[:500], 0) + 1
            return self._command(command)
        if kind == "web_search":
            args = {"query": item.get("query"), **table(item, "action")}
            return self.call(kind, args, ("WebFetch",) if "url" in args else ("WebSearch",))
        if kind == "todo_list":
            return self.call("update_plan", {"items": item.get("items")}, ("TodoWrite",))
        self.delegated |= kind == "collab_tool_call"
        given = item.get("arguments") or item.get("args") or item.get("input")
        args = (parse(given) or {}) if isinstance(given, str) else table(given)
        tool = string(item.get("tool") or item.get("name")) or kind
        return self.call(tool, args, server=string(item.get("server"))[:200] or None)

    def _command(self, command: str) -> ToolCall:
        return self.call("exec_command", {"command": command}, ("Bash", "command_execution"))

    def _edit(self, path: str, kind: object) -> ToolCall:
        names = (*{"add": ["Write"], "delete": []}.get(string(kind), ["Edit"]), "file_change")
        return self.call("apply_patch", {"path": path, "kind": kind}, names)

    def conclude(self, finished: Finished) -> None:
        home = self.sandbox.home / HOME
        thread = self.session.get("id", "")
        rollouts = home.glob("sessions/*/*/*/rollout-*.jsonl") if thread else ()
        if rollout := next((path for path in rollouts if path.stem.endswith(thread)), None):
            self._read_rollout(rollout)
        else:
            loaded = {load.skill for load in self.skills.loads}
            unseen = set(self.skills.installed) - loaded
            self.loads_known = not any(f"${name}" in self.prompt for name in unseen)
            if dropped := {*map(posixpath.basename, _DROPPED.findall(finished.error_text))}:
                self.offered = [name for name in self.skills.installed if name not in dropped]
        self._add_attempts(home / ATTEMPTS, finished.error_text)
        self.calls_cut |= len(self.calls) + len(self.typed) > MOST_CALLS
        room = max(0, MOST_CALLS - len(self.calls))
        self.calls += [Entry(call, self._before(len(self.calls))) for call in self.typed[:room]]
        self._count()
        self.calls_cut |= self.delegated

    def _count(self) -> None:
        """Count the move's tokens. Codex's totals span the thread, and leave out sub-agents."""
        if None in (integer(self.totals.get(name)) for name in _TOKENS[::2]):
            return
        self.session["tokens"] = now = [count(self.totals.get(name)) for name in _TOKENS]
        before = self.move.session.get("tokens")
        if before and self.move.session.get("id") == self.session.get("id") and now > before:
            now = [max(0, total - earlier) for total, earlier in zip(now, before, strict=True)]
        if not self.delegated:
            cached = now[1] if "cached_input_tokens" in self.totals else None
            self.usage = Usage(now[0], cached, now[2])

    def _read_rollout(self, path: Path) -> None:
        earlier = self.move.session.get("records", 0)
        number, totals = 0, {}
        for number, record in enumerate(files.records(path), 1):
            payload = table(record, "payload")
            if record.get("type") == "turn_context":
                self.model = string(payload.get("model")) or self.model
                self.offered = self.offered or []
            elif record.get("type") == "token_usage_record":
                totals = table(payload, "thread_token_usage")
            elif payload.get("type") == "item_completed" and len(self.reported) < 4 * MOST_CALLS:
                self.reported.add(string(table(payload, "item").get("id"))[:200])
            elif payload.get("role") in ("developer", "user"):
                for block in tables(payload.get("content")):
                    self._read_message(string(block.get("text")), new=number > earlier)
            elif number > earlier:
                self._read_typing(payload)
        self.session["records"] = number
        self.totals = self.totals or totals

    def _read_typing(self, payload: Table) -> None:
        for command in typed(payload):
            if command is None or len(self.typed) >= MOST_CALLS:
                self.calls_cut = True
            else:
                self.loads_known &= not self._may_hide_a_load(command)
                call = self.call("write_stdin", {"command": command}, ("Bash",))
                self.typed.append(replace(call, typed=True))

    def _read_message(self, text: str, new: bool) -> None:
        if text.startswith("<skills_instructions>"):
            self.offered = [
                self.skills.of_folder(posixpath.dirname(skill.file or ""), skill.name).skill
                for skill in listed_in(text)
            ]
        elif new and text != self.prompt and (found := _INJECTED.match(text)):
            self.skills.load(self.skills.of_folder(found[2], found[1]), "prompt")

    def _may_hide_a_load(self, command: str) -> bool:
        loaded = {load.skill for load in self.skills.loads}
        return any(f"{name}/SKILL.md" in command for name in self.skills.installed.keys() - loaded)

    def _before(self, place: int) -> float:
        """Return an order just before a call's, or before the last message if there is no call."""
        return (self.calls[place].order if place < len(self.calls) else self.last_message_at) - 0.5

    def _add_texts(self, patch: str, entries: list[Entry]) -> None:
        """Give a patch's calls the text that they wrote, which the stream leaves out."""
        parts = _PATCHED.split(patch)[1:]
        for kind, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            old, new = ("".join(re.findall(rf"(?m)^[ {s}](.*\n)", body)) for s in "-+")
            texts = {"Add": {"content": new}, "Update": {"old_string": old, "new_string": new}}
            name = posixpath.basename(path)
            for entry in entries[: len(parts)]:
                args = entry.call.args
                if entry.call.tool == "apply_patch" and posixpath.basename(args["path"]) == name:
                    self.amend(entry, args={**args, **self._bounded(texts.get(kind, {}), 0)})
                    entries = [other for other in entries if other is not entry]
                    break

    def _add_attempts(self, log: Path, stderr: str) -> None:
        """Put in their places the calls that Codex refused, or dropped from its stream."""
        rejected = {unwrap(_unescaped(text)) for text in _REJECTED.findall(stderr)}
        by_hooks, place = "".join(stderr.split(_BY_A_HOOK)[1:]), 0
        for attempt in files.records(log):
            text = string(table(attempt, "tool_input").get("command"))
            if attempt.get("tool_name") == "Bash":
                tried = [self._command(text)]
                shown = self.commands.get(text[:500], 0) > 0
                self.commands[text[:500]] = self.commands.get(text[:500], 0) - 1
            elif attempt.get("tool_name") == "apply_patch":
                tried = [self._edit(path, kind.lower()) for kind, path in _PATCHED.findall(text)]
                shown = False
                if string(attempt.get("tool_use_id")) in self.reported:
                    self._add_texts(text, self.calls[place:])
            else:
                tried, shown = [], True
            if shown or string(attempt.get("tool_use_id")) in self.reported:
                place += len(tried) or string(attempt.get("tool_name")).startswith("mcp__")
            elif len(self.calls) + len(tried) > MOST_CALLS:
                self.calls_cut = True
                return
            else:
                self.loads_known &= not self._may_hide_a_load(text) or text in rejected
                for call in tried:
                    result = "Codex refused or dropped this call, and reported no result."
                    denied, hooked = text in rejected, text[:200] in by_hooks
                    lost = replace(call, failed=True, denied=denied, blocked=hooked, result=result)
                    self.calls.insert(place, Entry(lost, self._before(place)))
                    place += 1


def _unescaped(text: str) -> str:
    """Undo the two rounds of Rust's debug quoting in Codex's log."""
    for _ in range(2):
        text = re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)
    return text

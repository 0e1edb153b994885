"""Reads Gemini CLI's `stream-json` events, and its transcript for what they leave out."""

import posixpath
import re

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, Usage, total_usage
from eval_sandbox.model.text import one_line
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.gemini.wire import system_prompt
from eval_sandbox.players.hosts.shown.wire import xml_skill_list
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams.loose import Table, count, integer, string, table, tables
from eval_sandbox.players.hosts.streams.parser import MOST_CALLS, Entry, StreamParser
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

HOME = ".gemini"
PORTABLE = {
    "run_shell_command": "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "replace": "Edit",
    "glob": "Glob",
    "grep_search": "Grep",
    "list_directory": "LS",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
    "write_todos": "TodoWrite",
    "invoke_agent": "Agent",
}
_FOLDER = lazy_regex(r"Resources loaded from `([^`\n]+)`")
_SILENT_FAILURE = lazy_regex(r"Command exited with code: (\d{1,3})")
# Matched at the end, since a command's own output may hold the same words.
_FOOTER = lazy_regex(
    r"(?:\nExit Code: (-?\d{1,3}))?(\nSignal: .*)?(?:\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \d+\s*(?:</untrusted_context>)?\s*\Z"
)
_RETRY = lazy_regex(r"^Attempt \d+ failed.*", re.MULTILINE)
_BY_A_HOOK = lazy_regex(r"Tool execution blocked|Agent execution stopped by hook")
_PROMPT_BLOCKED = lazy_regex(r"Agent execution (blocked|stopped)")
_NEVER_RAN = ("invalid_tool_params", "tool_not_registered")
_NO_LOGIN = 41


class GeminiParser(StreamParser):
    provider = HOSTS["gemini"].dialect

    def __init__(self, move: Move, sandbox: Sandbox, skills: SkillWatch, prompt: str) -> None:
        super().__init__(move, sandbox, skills, prompt)
        self.asked: dict[str, str] = {}
        self.incomplete: dict[str, Entry] = {}
        self.started = self.warning = ""
        self.has_last_word = False
        """The model has answered since the last tool call."""

    def take(self, event: Table) -> None:
        kind = event["type"]
        if kind == "message":
            if event.get("role") == "assistant":
                self.has_last_word = True
                (self.say_more if event.get("delta") else self.say)(string(event.get("content")))
        elif kind == "tool_use":
            self.has_last_word = False
            self._use(string(event.get("tool_id")), event)
        elif kind == "tool_result":
            self.has_last_word = False
            self._tool_result(string(event.get("tool_id")), event)
        elif kind == "init":
            self.model = string(event.get("model")) or None
            self.started = string(event.get("timestamp"))
            if session := string(event.get("session_id")):
                self.session["id"] = session[:200]
        elif kind == "error":
            self.warning = one_line(string(event.get("message")), 500)
        elif kind == "result":
            self._result(event)

    def _use(self, key: str, event: Table) -> None:
        tool, args = string(event.get("tool_name")), table(event, "parameters")
        self.end_message()
        self.heard()
        if tool == "activate_skill":
            if len(self.asked) < MOST_CALLS:
                self.asked[key[:200]] = string(args.get("name"))[:200]
        elif tool.startswith("mcp_") and "_" in tool[4:]:
            ours = (s.name for s in self.move.mcp_servers if tool.startswith(f"mcp_{s.name}_"))
            server = max(ours, key=len, default=tool[4:].partition("_")[0])
            self.begin(key, self.call(tool[len(server) + 5 :], args, (tool,), server))
        elif tool != "update_topic":  # the CLI's own bookkeeping
            self.calls_cut |= tool == "invoke_agent"  # a sub-agent's calls are not shown
            self.begin(key, self.call(tool, args, (PORTABLE[tool],) if tool in PORTABLE else ()))

    def _tool_result(self, key: str, event: Table) -> None:
        error, failed = table(event, "error"), event.get("status") != "success"
        output = string(error.get("message")) or string(event.get("output"))
        if name := self.asked.pop(key, None):
            if not failed:
                found = _FOLDER.search(output)
                skills = self.skills
                origin = skills.of_folder(found[1], name) if found else None
                skills.load(origin or skills.of_name(name), "activate_skill")
            elif name in self.skills.installed:
                self.skills.refuse(name, f"Loading `{name}` was refused: {one_line(output, 300)}")
            return
        is_command = key in self.running and self.running[key].call.command is not None
        silent = _SILENT_FAILURE.fullmatch(output) if is_command else None
        denied = error.get("type") == "policy_violation" or (failed and "ignore patterns" in output)
        code = int(silent[1]) if silent else None
        hooked = failed and bool(_BY_A_HOOK.match(output))
        failed, denied = failed or bool(code), denied and not hooked
        entry = self.finish(key, output, failed=failed, denied=denied, exit_code=code)
        self.amend(entry, blocked=hooked or error.get("type") in _NEVER_RAN)
        is_search = entry and "Grep" in entry.call.portable and not failed
        if (is_command or is_search) and entry and len(self.incomplete) < MOST_CALLS:
            self.incomplete[key] = entry

    def _result(self, event: Table) -> None:
        stats, error = table(event, "stats"), table(event, "error")
        self.usage = _usage(stats, "_tokens")
        used = {n: count(table(m).get("total_tokens")) for n, m in table(stats, "models").items()}
        self.model = max(used, key=used.__getitem__, default=self.model)
        if event.get("status") != "success":
            message = string(error.get("message")) or self.warning
            self.fail(message)
            if error.get("type") == "FatalTurnLimitedError":
                self.ending = "timeout"
        elif re.search(r"loop detected|context window|session turns", self.warning, re.IGNORECASE):
            self.ending, self.detail = "timeout", self.warning
        elif _PROMPT_BLOCKED.match(self.warning) and not used:
            self.ending = "crashed"
            self.detail = f"Gemini ended without asking its model. {self.warning}"
        else:
            self.ending = "completed"

    def conclude(self, finished: Finished) -> None:
        code = finished.exit_code or 0
        waiting = finished.timed_out and not (self.running or self.has_last_word)
        retries = _RETRY.findall(finished.error_text[-20_000:])
        failed = self.ending not in (None, "completed", "timeout")
        if failed and code in (401 % 256, 403 % 256, 429 % 256, *range(244, 249)):
            self.fail(self.detail or "", code + 256)  # it exits with the HTTP status
        elif self.ending is None and code == _NO_LOGIN:
            self.fail(finished.error_text.strip().rpartition("\n")[2], 401)
        elif retries and (waiting or not self.answered):
            self.retry(retries[-1])  # they show only on stderr
        self._read_transcript()
        if self.ending == "completed" and not self.has_last_word:
            self.ending = "timeout"
            self.detail = "Gemini stopped without an answer, as it does when its context is full."
        if prompt := system_prompt(self.sandbox):  # the stream has no list of skills
            self.offered = [
                self.skills.of_folder(posixpath.dirname(skill.file or ""), skill.name).skill
                for skill in xml_skill_list([prompt])
            ]

    def _read_transcript(self) -> None:
        session = self.session.get("id", "")[:8]
        if not session.isalnum() or (self.usage and self.has_last_word and not self.incomplete):
            return
        answers: dict[str, Usage | None] = {}
        answered = False
        for path in (self.sandbox.home / HOME).glob(f"tmp/*/chats/session-*-{session}.jsonl"):
            for record in files.records(path):
                for call in tables(record.get("toolCalls")):
                    self._read_outcome(call)
                recent = string(record.get("timestamp")) >= self.started
                if recent and record.get("type") in ("user", "gemini"):
                    answered = record["type"] == "gemini" and not record.get("toolCalls")
                if recent and (tokens := table(record, "tokens")) and len(answers) < MOST_CALLS:
                    answers[string(record.get("id"))[:200]] = _usage(tokens)
        self.has_last_word |= answered
        self.usage = self.usage or total_usage(answers.values())

    def _read_outcome(self, call: Table) -> None:
        for result in tables(call.get("result")):
            output = string(table(result, "functionResponse", "response").get("output"))
            entry = self.incomplete.get(string(call.get("id")))
            if entry and entry.call.command is None:  # the stream has no search's result
                self.keep_result(entry, output)
            elif (found := _FOOTER.search(output[-500:])) and not found[2]:
                code = int(found[1] or 0)
                self.amend(entry, exit_code=code, failed=code != 0)


def _usage(figures: Table, suffix: str = "") -> Usage | None:
    """Read token counts. Thinking tokens show only in the total, and count as output."""
    tokens_in, tokens_out, total = (figures.get(n + suffix) for n in ("input", "output", "total"))
    if integer(tokens_in) is None or integer(tokens_out) is None:
        return None
    output = max(count(tokens_out), count(total) - count(tokens_in))
    return Usage(count(tokens_in), integer(figures.get("cached")), output)

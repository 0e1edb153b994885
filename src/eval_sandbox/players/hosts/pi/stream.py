"""Reads the events of `pi --mode json`."""

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Usage, total_usage
from eval_sandbox.players.hosts.streams.loose import (
    Table,
    amount,
    count,
    integer,
    string,
    table,
    text_of,
)
from eval_sandbox.players.hosts.streams.parser import StreamParser

PORTABLE = {
    "bash": "Bash",
    "read": "Read",
    "edit": "Edit",
    "write": "Write",
    "grep": "Grep",
    "find": "Glob",
    "ls": "LS",
}
_LISTED = lazy_regex(
    r"<name>([^<]*)</name>[^<]*<description>[^<]*</description>\s*<location>([^<]*)/"
)
_INVOKED = lazy_regex(r'<skill name="([^"]*)" location="([^"]*)/')
_EXIT_CODE = lazy_regex(r"Command exited with code (\d{1,3})\s*\Z")


class PiParser(StreamParser):
    provider = HOSTS["pi"].dialect
    last: Table = {}
    """The latest answer's stop reason and error."""

    def take(self, event: Table) -> None:
        kind = event["type"]
        if kind == "message_end":
            self._message(table(event, "message"))
        elif kind == "tool_execution_start":
            self._use(string(event.get("toolCallId")), event)
        elif kind == "tool_execution_end":
            self._tool_result(string(event.get("toolCallId")), event)
        elif kind == "session":
            if session := string(event.get("id")):
                self.session["id"] = session[:200]
            if (cwd := string(event.get("cwd")).rstrip("/")).startswith("/"):
                self.skills.workspaces[1:] = [cwd]
        elif kind in ("agent_start", "auto_retry_start"):
            self.ending = None
        elif kind in ("agent_end", "agent_settled"):
            self._end(aborted=event.get("aborted") is True)
        elif kind == "compaction_end":
            self._count(table(event, "result", "usage"))

    def _message(self, message: Table) -> None:
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "system" and (sections := table(message, "sections")):
            if "skills" in sections or "id" not in self.move.session:
                listed = _LISTED.findall(string(sections.get("skills"))[:200_000])
                self.offered = [self.skills.of_folder(at, name).skill for name, at in listed]
        elif role == "user" and text != self.prompt.strip() and (found := _INVOKED.match(text)):
            self.skills.load(self.skills.of_folder(found[2], found[1]), "prompt")
        elif role == "assistant":
            self.last = {key: string(message.get(key)) for key in ("stopReason", "errorMessage")}
            self.model = string(message.get("model")) or self.model
            self._count(table(message, "usage"))
            if self.last["stopReason"] == "error":
                self.retry(self.last["errorMessage"])
            else:
                self.heard()
                self.say(text)

    def _count(self, usage: Table) -> None:
        cached = count(usage.get("cacheRead"))
        fresh = count(usage.get("input")) + count(usage.get("cacheWrite"))
        # Pi gives 0 for a model whose price it does not know.
        cost = amount(table(usage, "cost").get("total")) or None
        answer = Usage(fresh + cached, cached, count(usage.get("output")), cost)
        if answer.total:
            self.usage = total_usage(filter(None, (self.usage, answer)))

    def _use(self, key: str, event: Table) -> None:
        tool, args = string(event.get("toolName")), table(event, "args")
        if tool.startswith("mcp__") and "__" in tool[5:]:
            server, _, name = tool[5:].partition("__")
            self.begin(key, self.call(name, args, server=server))
        else:
            self.begin(key, self.call(tool, args, (PORTABLE[tool],) if tool in PORTABLE else ()))

    def _tool_result(self, key: str, event: Table) -> None:
        if key not in self.running:
            self._use(key, event)
        result, failed = table(event, "result"), event.get("isError") is True
        output = text_of(result.get("content"))
        code = integer(table(result, "structuredContent").get("exit_code"))
        if code is None and event.get("toolName") == "bash":
            found = _EXIT_CODE.search(output[-100:])
            code = 0 if not failed else int(found[1]) if found else None
        self.finish(key, output, failed=failed, exit_code=code)

    def _end(self, aborted: bool) -> None:
        """Set the ending from Pi's last answer, since it exits 0 whatever happened."""
        reason = "aborted" if aborted else self.last.get("stopReason")
        if reason in ("error", "aborted"):
            self.fail(self.last.get("errorMessage") or "It was aborted.")
        elif reason == "length":
            self.ending, self.detail = "timeout", "Its answer was cut at the model's limit."
        elif self.last:
            self.ending = "completed"

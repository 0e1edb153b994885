"""Reads Codex's events, and the looser ones that the stubs of Promptfoo suites print."""

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, ToolCall, Usage
from eval_sandbox.model.record import replace
from eval_sandbox.players.hosts.codex.stream import CodexParser
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams.loose import Table, count, integer, string, table, text_of
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

_CODEXS_OWN = lazy_regex(r"(item|turn|thread)\.\w+|error")
_CALL = lazy_regex(r"tool|call|command")
_TEXT = lazy_regex(r"message|final|result|response|output")
_FINAL = lazy_regex(r"(final|result|response)([._-](answer|message|response|result|completed))?")
_ERROR = lazy_regex(r"error|fail")
_MCP = lazy_regex(r"mcp__(.+?)__(.+)")
_INPUT = ("input_tokens", "inputTokens", "input")
_OUTPUT = ("output_tokens", "outputTokens", "output")
_CACHED = ("cached_input_tokens", "cache_read_input_tokens", "cacheReadTokens", "cacheRead")


class StubParser(CodexParser):
    def __init__(self, move: Move, sandbox: Sandbox, skills: SkillWatch, prompt: str) -> None:
        super().__init__(move, sandbox, skills, prompt)
        self.final = False
        self.error: str | None = None
        self.latest_usage: Usage | None = None

    def take(self, event: Table) -> None:
        kind, item = event["type"], table(event, "item") or event
        self.latest_usage = _usage(table(event, "usage")) or self.latest_usage
        if _CODEXS_OWN.fullmatch(kind):
            super().take(event)
            self.final &= kind != "turn.started"
            if kind == "error":
                self.error = _complaint(event)
        elif item.get("type") == "file_change":
            self._item(item, done=True)
        elif string(item.get("command")) or _CALL.search(f"{kind} {string(item.get('type'))}"):
            self._whole_call(item)
        elif _reports_failure(event):
            self.error = _complaint(event)
        elif _TEXT.search(kind) and event.get("role") != "user":
            keys = ("message", "text", "content", "output", "result")
            self.say_more(next(filter(None, (text_of(event.get(key)) for key in keys)), ""))
            self.final |= _FINAL.fullmatch(kind) is not None

    def _whole_call(self, item: Table) -> None:
        if string(item.get("tool") or item.get("name")):
            call = self._call_of("tool_call", item)
        elif string(item.get("command")):
            call = self._call_of("command_execution", item)
        else:  # a result alone hides nothing
            self.calls_cut |= not _TEXT.search(string(item.get("type")))
            return
        keys = ("result", "output", "aggregated_output", "stdout")
        results = (table(item, key).get("content", item.get(key)) for key in keys)
        code = _figure(item, ("exit_code", "exitCode"))
        self.begin("", call)
        output = next(filter(None, map(text_of, results)), "")
        self.finish("", output, failed=bool(code) or _reports_failure(item), exit_code=code)

    def _call_of(self, kind: str, item: Table) -> ToolCall:
        tool = string(item.get("tool") or item.get("name"))
        if found := _MCP.fullmatch(tool[:400]):
            item = {**item, "server": found[1], "tool": found[2]}
        call = super()._call_of(kind, item)
        if call.command is None and (command := string(item.get("command"))):
            return self.call(call.tool, {**call.args, "command": command}, ("Bash",))
        return call

    def _edit(self, path: str, kind: object) -> ToolCall:
        """Name every file change an `Edit`, as the suites that use such stubs expect."""
        call = super()._edit(path, kind)
        return replace(call, portable=tuple(dict.fromkeys(("Edit", *call.portable))))

    def conclude(self, finished: Finished) -> None:
        super().conclude(finished)
        if not self.totals.keys() >= {_INPUT[0], _OUTPUT[0]}:
            self.usage = self.latest_usage
        if self.ending is None and not finished.timed_out and self.error is not None:
            self.fail(self.error)
        elif self.ending is None and self.final and finished.exit_code == 0:
            self.ending = "completed"


def _reports_failure(event: Table) -> bool:
    labels = " ".join(string(event.get(key)) for key in ("type", "subtype", "status"))
    return bool(_ERROR.search(labels) or event.get("is_error") or event.get("error"))


def _complaint(event: Table) -> str:
    said = (table(event, "error").get("message"), *map(event.get, ("error", "message", "text")))
    return next(filter(None, map(string, said)), "")


def _figure(figures: Table, names: tuple[str, ...]) -> int | None:
    return next((n for name in names if (n := integer(figures.get(name))) is not None), None)


def _usage(figures: Table) -> Usage | None:
    tokens_in, cached, tokens_out = (_figure(figures, n) for n in (_INPUT, _CACHED, _OUTPUT))
    if tokens_in is None or tokens_out is None:
        return None
    return Usage(count(tokens_in), cached and count(min(cached, tokens_in)), count(tokens_out))

"""Reads Claude Code's `stream-json` events."""

import math
import re

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, Usage, total_usage
from eval_sandbox.model.text import one_line
from eval_sandbox.players.hosts.claude.plugins import server_name, written_server_name
from eval_sandbox.players.hosts.skill_loads.watch import Origin, SkillWatch
from eval_sandbox.players.hosts.streams.endings import ending_of
from eval_sandbox.players.hosts.streams.loose import (
    Table,
    amount,
    count,
    integer,
    string,
    strings,
    table,
    tables,
    text_of,
)
from eval_sandbox.players.hosts.streams.parser import MOST_CALLS, Entry, StreamParser
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

_BASE_FOLDER = "Base directory for this skill: "
_EXIT_CODE = lazy_regex(r"Exit code (\d{1,3})\b")
_COMMAND = lazy_regex(r"/([\w:.-]+)(?:\s|$)")
_PORTABLE = {"MultiEdit": ("Edit",), "NotebookEdit": ("Edit",), "Agent": ("Task",)}
_NEVER_RAN = lazy_regex(r"<tool_use_error>|(Error: )?(Hook )?PreToolUse:")
_COMMAND_GRACE = 30.0
_LIMITS = ("error_max_turns", "error_max_budget_usd")


class ClaudeParser(StreamParser):
    provider = HOSTS["claude"].dialect

    def __init__(self, move: Move, sandbox: Sandbox, skills: SkillWatch, prompt: str) -> None:
        super().__init__(move, sandbox, skills, prompt)
        self.asked: dict[str, str] = {}
        """Skills that the model asked for, by call."""
        self.launched: list[str] = []
        """Skills that were granted, and whose folder has not been named yet."""
        self.failures: dict[str, Entry] = {}
        self.background: set[str] = set()
        """The kinds of task that are running in the background."""
        self.denied: dict[str, bool] = {}
        """For each call that was refused, whether a hook did it."""
        self.invoked: Origin | None = None
        self.model_spoke = False
        self.forked = False
        """A skill ran in a context of its own, perhaps on another model."""
        self.api_error = ""
        self.limit_reached = False
        self.streamed: Usage | None = None
        self.opening: Table = {}

    def take(self, event: Table) -> None:
        kind = event["type"]
        if kind == "assistant":
            self._assistant(event)
        elif kind == "user":
            self._user(event)
        elif kind == "result":
            self._result(event)
        elif kind == "system":
            self._system(event)
        elif kind == "rate_limit_event":
            self.limit_reached = table(event, "rate_limit_info").get("status") == "rejected"
        elif kind == "stream_event":
            self._partial(table(event, "event"))

    def conclude(self, finished: Finished) -> None:
        self._settle_launched()
        self.usage = self.usage or self.streamed

    def grace(self) -> float:
        """Wait for a background task, whose end starts a further turn; but a server never ends."""
        if self.background - {"local_bash"}:
            return math.inf
        return _COMMAND_GRACE if self.background else super().grace()

    def _system(self, event: Table) -> None:
        subtype = event.get("subtype")
        if subtype == "init":
            self._init(event)
        elif subtype == "api_retry":
            status = integer(event.get("error_status"))
            reason = string(event.get("error")) if status else "connection error"
            self.retry(f"API error: {status or ''} {reason}", status)
        elif subtype == "background_tasks_changed":
            self.background = {string(task.get("task_type")) for task in tables(event.get("tasks"))}
        elif subtype == "permission_denied" and len(self.denied) < MOST_CALLS:
            by_a_hook = event.get("decision_reason_type") == "hook"
            self.denied[string(event.get("tool_use_id"))[:200]] = by_a_hook

    def _init(self, event: Table) -> None:
        self.ending = None  # a background task starts a further turn
        self.model = string(event.get("model")) or self.model
        if session := string(event.get("session_id")):
            self.session["id"] = session[:200]
        if (cwd := string(event.get("cwd")).rstrip("/")).startswith("/"):
            self.skills.workspaces[1:] = [cwd]
        ours = {server_name(self.move.plugin, server.name) for server in self.move.mcp_servers}
        for server in tables(event.get("mcp_servers")):
            if server.get("status") == "failed" and (name := string(server.get("name"))) in ours:
                self.broken = f"The MCP server `{name}` did not start."
        self._check_plugin(event)
        self._read_skill_list(event)

    def _check_plugin(self, init: Table) -> None:
        plugin = self.move.plugin
        loaded = [each.get("path") for each in tables(init.get("plugins"))]
        if plugin and plugin.is_loaded and plugin.folder not in loaded:
            errors = " ".join(string(e.get("message")) for e in tables(init.get("plugin_errors")))
            self.broken = one_line(f"The plugin `{plugin.name}` did not load. {errors}", 500)

    def _read_skill_list(self, init: Table) -> None:
        """Work out the model's skills from the list of those that a person can invoke."""
        skills, commands = self.skills, strings(init.get("slash_commands"))
        names = strings(init.get("skills"))
        listed = [skills.own_name(name) or skills.of_name(name).skill for name in names]
        model_only = self._installed_with("user-invocable: *[\"']?false")
        if isinstance(init.get("skills"), list):
            hidden = self._installed_with("disable-model-invocation: *[\"']?true")
            on_reading = self._installed_with("paths:")  # listed once a matching file is read
            offered = (*listed, *model_only, *on_reading)
            self.offered = [name for name in offered if name not in hidden]
        # A known `/name` that opens the prompt is expanded with no event of its own.
        if found := _COMMAND.match(self.prompt):
            typed, own = found[1], skills.own_name(found[1])
            # A listed skill also answers to its frontmatter's name, unless a command has that name.
            is_alias = typed.rpartition(":")[2] == own and typed not in commands
            if typed in names or (own and (is_alias if own in listed else typed in commands)):
                self.invoked = skills.of_name(typed)
            elif own and own in model_only:
                skills.refuse(own, f"`{own}` cannot be invoked: it is not `user-invocable`.")

    def _installed_with(self, setting: str) -> list[str]:
        """List the installed skills whose frontmatter has a line that starts with this pattern."""
        line = re.compile(f"^{setting}", re.MULTILINE | re.IGNORECASE)
        fronts = {name: self.skills.text_of(name) for name in self.skills.installed}
        return [name for name, text in fronts.items() if line.search(text.split("\n---")[0])]

    def _assistant(self, event: Table) -> None:
        message = table(event, "message")
        self._settle_launched()
        if event.get("is_api_error_message"):
            self.api_error = string(event.get("error"))
            return
        if self.invoked:
            self.skills.load(self.invoked, "prompt")
            self.invoked = None
        main = not event.get("parent_tool_use_id")
        if (model := string(message.get("model"))) != "<synthetic>":
            self.heard()
            self.model_spoke = True
            self.model = (main and model) or self.model
        for block in tables(message.get("content")):
            if block.get("type") == "text" and main:
                self.say(string(block.get("text")))
            elif block.get("type") == "tool_use":
                self._use(string(block.get("id")), string(block.get("name")), table(block, "input"))

    def _use(self, key: str, tool: str, args: Table) -> None:
        if tool == "Skill":
            if len(self.asked) < MOST_CALLS:
                name = string(args.get("skill") or args.get("command"))
                self.asked[key[:200]] = name.removeprefix("/")[:200]
        elif tool.startswith("mcp__") and "__" in tool[5:]:
            server, _, name = tool[5:].partition("__")
            written = written_server_name(self.move.plugin, server)
            self.begin(key, self.call(name, args, (tool,) if written != server else (), written))
        elif tool == "ReadMcpResourceTool":
            self.begin(key, self.call(tool, args, server=string(args.get("server")) or None))
        else:
            self.calls_cut |= tool == "Workflow"  # its agents' calls are not in the stream
            self.begin(key, self.call(tool, args, _PORTABLE.get(tool, ())))

    def _user(self, event: Table) -> None:
        for block in tables(table(event, "message").get("content")):
            text = string(block.get("text"))
            if block.get("type") == "tool_result":
                self._tool_result(block, table(event, "tool_use_result"))
            elif text.startswith(_BASE_FOLDER):
                folder = text[len(_BASE_FOLDER) : 4096].partition("\n")[0].strip()
                name = self.launched.pop(0) if self.launched else ""
                self.skills.load(self.skills.of_folder(folder, name), "Skill")

    def _tool_result(self, block: Table, extra: Table) -> None:
        key, output = string(block.get("tool_use_id")), text_of(block.get("content"))
        failed = block.get("is_error") is True
        if asked := self.asked.pop(key, None):
            name = self.skills.own_name(asked) or asked
            self.forked |= extra.get("status") == "forked"
            if failed and (self.skills.own_name(asked) or "Unknown skill" not in output):
                self.skills.refuse(name, f"Loading `{name}` was refused: {one_line(output, 300)}")
            elif not failed and all(load.skill != name for load in self.skills.loads):
                self.launched.append(asked)
            return
        if key not in self.running:
            return
        exit_code = None
        if self.running[key].call.command is not None:
            if failed:
                if output.startswith("Sandbox is required but failed"):
                    self.broken = one_line(output, 300)
                found = _EXIT_CODE.match(output)
                exit_code = int(found[1]) if found else None
            elif not extra.get("backgroundTaskId"):
                # The exit code 1 of `grep`, `diff` or `test` is not reported as an error.
                exit_code = int(
                    bool(extra.get("exitMeaning") or extra.get("returnCodeInterpretation"))
                )
        entry = self.finish(key, output, failed=failed, exit_code=exit_code)
        if failed and entry and len(self.failures) < MOST_CALLS:
            self.failures[key] = entry
            self.amend(entry, blocked=bool(_NEVER_RAN.match(output)))
            if key in self.denied:
                self._deny(key)

    def _deny(self, key: str) -> None:
        if (entry := self.failures.get(key)) and not entry.call.blocked:
            allowed = self.we_allow(string(entry.call.args.get("path")))
            by_policy = allowed and not self.denied.get(key)
            self.amend(entry, denied=by_policy, blocked=not by_policy)

    def _settle_launched(self) -> None:
        while self.launched:
            self.skills.load(self.skills.of_name(self.launched.pop()), "Skill")

    def _partial(self, event: Table) -> None:
        """Count tokens request by request, for a move that is stopped before its result."""
        if event.get("type") == "message_start":
            self.opening = table(event, "message", "usage")
        elif event.get("type") == "message_delta":
            usage = _api_usage({**self.opening, **table(event, "usage")})
            self.streamed = total_usage(filter(None, (self.streamed, usage)))

    def _result(self, event: Table) -> None:
        self._count(event)
        self._note_fork(event)
        for denial in tables(event.get("permission_denials")):
            self._deny(string(denial.get("tool_use_id")))
        said, subtype = string(event.get("result")), string(event.get("subtype"))
        reason = said or " ".join(strings(event.get("errors"))) or subtype
        if subtype in _LIMITS:
            self.ending, self.detail = "timeout", one_line(reason, 500)
        elif event.get("is_error") or subtype.startswith("error"):
            self.fail(reason, integer(event.get("api_error_status")))
            if self.limit_reached:
                self.ending = "usage-limit"
            elif self.ending == "crashed":
                self.ending = ending_of(self.api_error) or "crashed"
        else:
            self.ending, self.detail = "completed", None
            if self.invoked:
                self.skills.load(self.invoked, "prompt")
            if said.strip() != self.text.strip() and not self.text_cut:
                self.say(said)
            if event.get("num_turns") == 0 and not self.model_spoke:
                self.answered = False  # the text is Claude Code's own, such as a preamble's error

    def _note_fork(self, result: Table) -> None:
        """Name the models that really answered, when a skill with `context: fork` chose one."""
        used = list(table(result, "model_usage_since_last_result") or table(result, "modelUsage"))
        if used and (result.get("num_turns") == 0 or (self.forked and len(used) > 1)):
            self.model = " + ".join(sorted(used))

    def _count(self, event: Table) -> None:
        """Count the move's tokens. `modelUsage` covers sub-agents, but also earlier turns."""
        if isinstance(recent := event.get("model_usage_since_last_result"), dict):
            self.usage = total_usage(filter(None, (self.usage, *_model_usages(recent))))
        elif "id" not in self.move.session and (models := table(event, "modelUsage")):
            self.usage = total_usage(_model_usages(models))
        elif usage := _api_usage(table(event, "usage")):
            cost = amount(event.get("total_cost_usd")) if "id" not in self.move.session else None
            self.usage = Usage(usage.input, usage.cached, usage.output, cost or None)


def _model_usages(models: Table) -> list[Usage]:
    usages = []
    for each in tables(list(models.values())):
        cached = count(each.get("cacheReadInputTokens"))
        fresh = count(each.get("inputTokens")) + count(each.get("cacheCreationInputTokens"))
        cost = amount(each.get("costUSD")) or None
        usages.append(Usage(fresh + cached, cached, count(each.get("outputTokens")), cost))
    return usages


def _api_usage(usage: Table) -> Usage | None:
    if integer(usage.get("input_tokens")) is None or integer(usage.get("output_tokens")) is None:
        return None
    cached = count(usage.get("cache_read_input_tokens"))
    fresh = count(usage["input_tokens"]) + count(usage.get("cache_creation_input_tokens"))
    return Usage(fresh + cached, cached, count(usage["output_tokens"]))

"""Checks a plugin's hooks and MCP servers, and that the files that they start are there."""

import codecs
import os
import re
from collections.abc import Iterator
from typing import Any

from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.formats.plugin import Plugin, Section, listed
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.paths.targets import BUILT
from eval_sandbox.lint.rules import Finding, finding, finding_at
from eval_sandbox.model.commands import script_argument
from eval_sandbox.model.errors import did_you_mean
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import read_start
from eval_sandbox.model.shell import commands_in
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.text import one_line

CLAUDE_EVENTS = (
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Notification"),
    *("UserPromptSubmit", "UserPromptExpansion", "SessionStart", "SessionEnd", "Stop", "Setup"),
    *("StopFailure", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact", "TeammateIdle"),
    *("PermissionRequest", "PermissionDenied", "TaskCreated", "TaskCompleted", "Elicitation"),
    *("ElicitationResult", "ConfigChange", "WorktreeCreate", "WorktreeRemove", "CwdChanged"),
    *("InstructionsLoaded", "FileChanged", "MessageDisplay", "DirectoryAdded", "PreModelSwitch"),
    "PostModelSwitch",
)
_GEMINI_EVENTS = (
    *("BeforeAgent", "AfterAgent", "BeforeModel", "AfterModel", "BeforeTool", "AfterTool"),
    *("BeforeToolSelection", "Notification", "PreCompress", "SessionStart", "SessionEnd"),
)
_HOOK_NEEDS = {
    "command": "command",
    "prompt": "prompt",
    "agent": "prompt",
    "http": "url",
    "mcp_tool": "tool",
}
"""By a hook's type, the key that it cannot do without."""

ROOT_VARIABLE = r"\$\{?(?:CLAUDE_PLUGIN_ROOT|PLUGIN_ROOT|extensionPath)\}?"
_ROOT = "/aes-plugin-root"
"""Stands for the plugin's root, which a host fills in before any shell reads the command."""
_INSIDE_A_WORD = lazy_regex(rf"""{_ROOT}["']?/([^\s"'`;&|<>()]+)""")
"""Finds a path in an option's value, or in code of any language."""
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".ps1", ".cmd", ".jar")


def program_findings(plugin: Plugin, disk: Disk) -> Iterator[Finding]:
    programs = _Programs(plugin, disk)
    for section in plugin.hooks:
        yield from programs.hooks(section)
    for section in plugin.servers:
        yield from programs.servers(section)


def _with_root(text: str) -> str:
    return re.sub(ROOT_VARIABLE, _ROOT, text.replace("${/}", "/").replace("${pathSeparator}", "/"))


def _is_guard(command: Command) -> bool:
    """Tell whether it tests for a file, or is another file to fall back on."""
    if command.program in ("[", "[[", "test"):
        return any(re.fullmatch("-[a-z]", word) for word in command.words[1:3])
    return command.optional and not command.ran and any("/" in word for word in command.words[:2])


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


class _Programs:
    def __init__(self, plugin: Plugin, disk: Disk) -> None:
        self.root, self.disk = str(plugin.root), disk
        self.hosts = set(plugin.manifests) or {"claude"}
        # Hosts share hooks/hooks.json, and each passes over the others' events.
        self.events = [
            *(CLAUDE_EVENTS if self.hosts != {"gemini"} else ()),
            *(_GEMINI_EVENTS if "gemini" in self.hosts else ()),
        ]

    def hooks(self, section: Section) -> Iterator[Finding]:
        def invalid(at: Position, message: str, mend: str, event: str = "") -> Finding:
            return finding_at("hook-invalid", at, message, mend, event)

        events = section.entries
        is_inline = section.at.file.endswith(("plugin.json", "extension.json"))
        if section.host == "claude" and not is_inline:
            if read_start(section.at.file, 3) == codecs.BOM_UTF8:
                message = "Claude Code cannot load the plugin: this file starts with a BOM."
                yield invalid(Position(section.at.file), message, "Save it as UTF-8 without one.")
            if events is None and b'"modules"' in read_start(section.at.file, 100_000):
                return
        if not isinstance(events, Map):
            mend = 'Write `{"hooks": {"EVENT": [{"matcher": "…", "hooks": […]}]}}`.'
            yield invalid(section.at, "`hooks` is not an object with a key for each event.", mend)
            return
        if is_inline and isinstance(events.get("hooks"), Map):
            if section.host == "claude":
                message = "Claude Code ignores these hooks: in a manifest, they have no outer key."
                yield invalid(events.at("hooks"), message, "Put the events directly under `hooks`.")
            events = events["hooks"]
        for event, groups in events.items():
            if event not in self.events:
                message = f"`{one_line(event)}` is no hook event that is known, so it never runs."
                mend = did_you_mean(event, self.events) or "Use one of the host's events."
                yield finding_at("hook-event-unknown", events.at(event), message, mend, event)
            elif not (
                _is_list_of(groups, Map) and all(_is_list_of(g.get("hooks"), Map) for g in groups)
            ):
                mend = 'Write `[{"matcher": "…", "hooks": [{"type": "command", "command": "…"}]}]`.'
                message = f"`{event}` is not a list of groups, each with a list of `hooks`."
                yield invalid(events.at(event), message, mend, event)
            else:
                for hook in (hook for group in groups for hook in group["hooks"]):
                    if fault := _hook_fault(hook):
                        message = f"This `{event}` hook never runs: {fault}."
                        yield invalid(hook.position, message, "Correct it, or remove it.", event)
                    elif hook["type"] == "command":
                        yield from self._files(hook, "hook", in_shell="args" not in hook)

    def servers(self, section: Section) -> Iterator[Finding]:
        if not isinstance(section.entries, Map):
            message = "`mcpServers` is not an object with a key for each server."
            mend = 'Write `{"mcpServers": {"NAME": {"command": "…"}}}`.'
            yield finding_at("mcp-server-invalid", section.at, message, mend)
            return
        for name, server in section.entries.items():
            if name in ("$schema", "mcp_servers") or name.startswith(("_", "//")):
                continue
            if fault := _server_fault(server, section.host):
                message = f"The server `{one_line(name)}` is dropped: {fault[0]}."
                at = section.entries.at(name)
                yield finding_at("mcp-server-invalid", at, message, fault[1], name)
            elif "command" in server:
                yield from self._files(server, "server", in_shell=False)

    def _files(self, program: Map, kind: str, *, in_shell: bool) -> Iterator[Finding]:
        """Check the plugin's own files that a hook's or a server's command and arguments name."""
        written = [
            (_with_root(str(word)), at)
            for key in ("command", "args")
            for word, at in listed(program, key)
        ]
        argv = [text for text, _ in written]
        commands = commands_in(["sh", "-c", *argv] if in_shell else argv)
        commands = [command for command in commands if command.words and not command.delegates]

        def place_of(path: str) -> Position | None:
            """A path that only the shell puts together stands nowhere, and is left alone."""
            return next((at for text, at in written if path in text), None)

        for command in () if any(map(_is_guard, commands)) else commands:
            for index, word in enumerate(command.words):
                is_whole = word.startswith(f"{_ROOT}/")
                for path in [word[len(_ROOT) + 1 :]] if is_whole else _INSIDE_A_WORD.findall(word):
                    if at := place_of(path):
                        yield from self._bundled(path, at, kind, is_whole and not index)
        if commands and "cwd" not in program and self.hosts == {"claude"}:
            path = commands[0].words[script_argument(commands[0].words) or 0]
            if path.find("/") > 0 and self._is_script(path) and (at := place_of(path)):
                message = f"The {kind} starts in the user's project, where `{path}` is not."
                mend = f"Write `${{CLAUDE_PLUGIN_ROOT}}/{path.removeprefix('./')}`."
                yield finding_at("plugin-path-relative", at, message, mend, path)

    def _is_script(self, path: str) -> bool:
        return path.endswith(_SCRIPTS) and self.disk.has(self.root, path)

    def _bundled(self, path: str, at: Position, kind: str, is_program: bool) -> Iterator[Finding]:
        """Check a file under the plugin's root. Only programs and scripts must be there already."""
        if re.search(r"[$*?{\\]", path) or not (is_program or path.endswith(_SCRIPTS)):
            return
        file, named = os.path.join(self.root, path), f"The {kind} starts `{one_line(path)}`"
        if self.disk.has(self.root, path):
            if is_program and not os.stat(file).st_mode & 0o111:
                mend = "Run `chmod +x` on it and commit that, or start it with its interpreter."
                message = f"{named}, which is not executable."
                yield finding_at("plugin-program-not-executable", at, message, mend, path)
        elif not BUILT.isdisjoint(path.split("/")) or re.fullmatch(r"bin/[^.]+", path):
            mend = "If a build makes it, see that the plugin is published with it."
            yield finding(
                "plugin-file-unbuilt", *at[:2], f"{named}, which is not there.", mend, path
            )
        else:
            folder, name = os.path.split(file)
            mend = did_you_mean(name, self.disk.names(folder)) or "Add it, or correct the path."
            yield finding(
                "plugin-file-missing", *at[:2], f"{named}, which is not there.", mend, path
            )


def _hook_fault(hook: Map) -> str | None:
    key = _HOOK_NEEDS.get(str(hook.get("type")))
    if key is None:
        return f"its `type` is not one of {', '.join(_HOOK_NEEDS)}"
    if not isinstance(hook.get(key), str):
        return f"it has no `{key}`"
    if not isinstance(hook.get("timeout", 0), int | float):
        return "its `timeout` is not a number"
    return None


def _server_fault(server: Any, host: str) -> tuple[str, str] | None:
    """Return why a host drops a server, and the mend."""
    if not isinstance(server, Map):
        return "it is not an object", "Put the servers under `mcpServers`, each as an object."
    if "url" in server or "httpUrl" in server:
        if host == "claude" and "type" not in server and "command" not in server:
            return "Claude Code wants a `type` with a `url`", 'Add `"type": "http"`.'
        return None
    if not isinstance(server.get("command"), str):
        return "it has no `command` and no `url`", "Add one of them, as text."
    if not _is_list_of(server.get("args", []), str):
        return "`args` is not a list of text", "Write each argument in quotes, inside `[…]`."
    values = server.get("env", {})
    if not isinstance(values, dict) or not _is_list_of(list(values.values()), str):
        return "`env` is not an object whose values are text", "Put each value in quotes."
    return None

"""Splits a turn's calls into actions: a tool call is one, and so is each shell command."""

import posixpath
import re
from collections.abc import Mapping

from eval_sandbox.model.events import SKILL_TEXT, Position
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Moment, ToolCall
from eval_sandbox.model.shell import file_use, nested, outcomes, stand_ins
from eval_sandbox.model.shell.command import UNKNOWN, Command, Writing
from eval_sandbox.model.shell.outcomes import Ending
from eval_sandbox.model.shell.printing import printing_of
from eval_sandbox.model.shell.reader import commands_of
from eval_sandbox.model.timeline.actions import Action
from eval_sandbox.model.timeline.known_files import KnownFiles, as_glob, located

WRITING_TOOLS = {"Edit", "Write", "apply_patch"}
_LOOKING_TOOLS = {"Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "TodoWrite"}
_EDIT_KEYS = (("old_string", "new_string"), ("oldText", "newText"))
_LEFT_OUT = lazy_regex(
    "|".join(["truncated", "too large", re.escape(REDACTED), re.escape(SKILL_TEXT)]), re.IGNORECASE
)
"""How hosts, and `aes`, mark a part of a result that they left out."""
_KEEPS_ITS_FOLDER = "claude-code-json"
"""The host whose shell starts each call where the last one ended."""


def _was_stopped(call: ToolCall) -> bool:
    """Tell whether a call was refused before any of it ran."""
    return call.blocked or (call.denied and call.exit_code is None)


class CallReader:
    """Reads a trial's calls in order, and remembers what one leaves for the next."""

    def __init__(self) -> None:
        self._scripts: dict[str, str] = {}
        self._folder = "."
        self._mocked: frozenset[str] = frozenset()

    def next_turn(self, mocked: frozenset[str]) -> None:
        self._folder, self._mocked = ".", mocked

    def actions(
        self, call: ToolCall, at: Position, moment: Moment, files: KnownFiles
    ) -> list[Action]:
        stopped = _was_stopped(call)
        if call.command is None:
            action = Action(at, moment, call, ran=not stopped)
            if action.tools & WRITING_TOOLS and not call.failed:
                self._note_text(call)
            action.may_write_anything = not action.tools & (_LOOKING_TOOLS | WRITING_TOOLS)
            if action.tools & WRITING_TOOLS and not call.failed:
                action.writings = [Writing(located(str(call.args.get("path", ""))), True)]
            return [action]
        given = call.args.get("dir_path") or call.args.get("workdir")
        folders = (located(given),) if isinstance(given, str) else (self._folder, ".")

        def exists(path: str) -> bool | None:
            answers = {files.exists(located(path, folder)) for folder in folders}
            return answers.pop() if len(answers) == 1 else None

        output = None if stopped else call.result
        whole = not call.is_cut and not _LEFT_OUT.search(output or "")
        ending = Ending(call.exit_code, output, exists, call.failed, self._mocked, whole)
        commands = commands_of(call.command, ending, self._scripts)
        if call.provider == _KEEPS_ITS_FOLDER and not stopped:
            self._note_folder(commands)
        return [
            _of_command(Action((*at[:2], number, 0), moment, call, command, folders), command)
            for number, command in enumerate(commands, 1)
            if command.ran is not False
        ]

    def _note_text(self, call: ToolCall) -> None:
        """Remember what a tool wrote, since a later command may run it."""
        path, edits = str(call.args.get("path")), call.args.get("edits")
        if isinstance(text := call.args.get("content"), str):
            self._scripts[posixpath.basename(path)] = text
            stand_ins.note_folder(self._scripts, path)
        for edit in edits if isinstance(edits, list) else [call.args]:
            for old, new in _EDIT_KEYS if isinstance(edit, Mapping) else ():
                if isinstance(edit.get(new), str):
                    nested.note_edit(self._scripts, path, str(edit.get(old, "")), edit[new])

    def _note_folder(self, commands: list[Command]) -> None:
        last = next((command for command in reversed(commands) if command.ran), None)
        if last:
            moved = last.path(last.words[-1]) if last.program == "cd" else last.folder
            folder = located(moved, self._folder)
            self._folder = "." if folder.startswith(("/", "~", "..", UNKNOWN)) else folder


def _of_command(action: Action, command: Command) -> Action:
    """Complete an action with what its command's words say."""
    action.ran = False if _was_stopped(action.call) else None if action.call.typed else command.ran
    action.writings = [
        Writing(as_glob(place), by_hand)
        for path, by_hand in file_use.writings(command)
        for place in action.paths(path)
    ]
    action.printing = printing_of(command)
    action.removes = file_use.removes(command)
    action.may_write_anything = file_use.may_write_anything(command)
    action.only_checks = command.program == "git" or outcomes.runs_tests(command)
    return action

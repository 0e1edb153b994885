"""Walks a shell line as a shell would, along every way that it may have gone."""

import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace as copy_with
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from eval_sandbox.model.events import Spelling
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import file_use, histories, nested, programs, simple, spellings
from eval_sandbox.model.shell.command import UNKNOWN, Command, status_of
from eval_sandbox.model.shell.histories import FAILED, OK, History, State, as_status, join, split
from eval_sandbox.model.shell.outcomes import Ending, Streams, possible
from eval_sandbox.model.shell.process import Shell
from eval_sandbox.model.shell.redirections import Setting, redirected
from eval_sandbox.model.shell.syntax import Element, Source, elements, find
from eval_sandbox.model.shell.words import SUBSTITUTIONS, Expander, Word

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_COMMANDS = 500
_DEEPEST = 8
_MOST_ROUNDS = 20
_PIPE = "/dev/fd/63"
"""The name that bash gives to `<(…)`."""
_GIVE_UP = ("exit", "return", "fail", "die")
_PASS_ON = ("tail", "head", "tee", "cat")


class TooInvolved(Exception):
    """The line has more commands, or nests deeper, than is followed."""


class Walker:
    def __init__(
        self, line: str, ending: Ending, scripts: dict[str, str], codes: Mapping[int, int]
    ) -> None:
        """`codes` are the exit codes that are known already, by the command's number."""
        self.ending, self.scripts, self.codes = ending, scripts, codes
        self.commands: list[Command] = []
        self.state: State = {OK: History()}
        self.shell = Shell(Source(line))
        self.setting = Setting()
        self.printed: str | None = None
        """What the latest command printed, when that is known."""
        self.statuses: dict[str, str] = {}
        """The values of `$?` and `PIPESTATUS`."""
        self.depth = self.statements = 0
        self.starter: int | None = None
        """The command whose lines are being followed, such as `make`."""
        self.following: list[str] = []
        """The lines and scripts that are being followed, of which none is entered twice."""

    def whole_line(self) -> State:
        with self._subshell():
            self._source(self.shell.source)
        return self.state

    def _source(self, source: Source) -> None:
        if self.depth > _DEEPEST:
            raise TooInvolved
        first, outer = len(self.commands), self.shell.source
        self.shell.source, self.depth = source, self.depth + 1
        self.following.append(self.shell.source.text)
        self._sequence(source.root.children)
        self.following.pop()
        self.shell.source, self.depth = outer, self.depth - 1
        if len(self.commands) == first:
            self._finish(self._add(Command(())))
        own = (*self.commands[first].spellings, Spelling(source.text, source.glue()))
        self.commands[first] = replace(self.commands[first], spellings=own)

    @contextlib.contextmanager
    def _subshell(self) -> Iterator[None]:
        outer = self.shell
        self.shell = outer.subshell()
        yield
        self.state = join(self.state, self.shell.exited, self.shell.returned)
        if self.shell.on_exit and self.state:
            ended, first = self.state, len(self.commands)
            self._start(self.shell.on_exit)
            self.state = histories.followed_by(ended, self.state, first)
        self.shell = outer

    @contextlib.contextmanager
    def _within(self, setting: Setting) -> Iterator[None]:
        outer, self.setting = self.setting, setting
        yield
        self.setting = outer

    def _sequence(self, nodes: Sequence["Node"]) -> None:
        for node in nodes:
            if node.type == "&":
                self.state = as_status(self.state, OK)
            elif node.is_named and node.type != "comment":
                self._statement(node)

    def _condition(self, nodes: Sequence["Node"]) -> tuple[State, State]:
        with self._within(copy_with(self.setting, tested=True)):
            self._sequence(nodes)
        return split(self.state)

    def _statement(self, node: "Node") -> None:
        self.statements += 1
        if self.statements > 4 * MOST_COMMANDS:
            raise TooInvolved
        pipelines: list[list[Element]] = []
        for element in elements(node):
            if element.operator != "|" or not pipelines:
                pipelines.append([])
            pipelines[-1].append(element)
        first = len(self.commands)
        for pipeline in pipelines:
            ok, failed = split(self.state)
            ways = {"&&": (ok, failed), "||": (failed, ok)}
            self.state, skipping = ways.get(pipeline[0].operator, (self.state, {}))
            negated = pipeline[0].node.type == "negated_command"
            tested = self.setting.tested or negated or pipeline is not pipelines[-1]
            start = len(self.commands)
            with self._within(copy_with(self.setting, tested=tested)):
                self._pipeline(pipeline)
            if pipeline[0].operator == "||":
                self._note_fallback(pipeline[0].node, first, start)
            if negated:
                self.statuses = {}
                ok, failed = split(self.state)
                self.state = as_status(ok, FAILED) | as_status(failed, OK)
            if self.shell.exits_on_failure and not tested:
                self.state, failed = split(self.state)
                self.shell.exited = join(self.shell.exited, failed)
            self.state = join(self.state, skipping)

    def _note_fallback(self, node: "Node", first: int, start: int) -> None:
        """Mark both sides of an `||`, whose right side is `node` and begins at command `start`."""
        right = self.commands[start:]
        # A group or a function there mostly reports the failure.
        gives_up = node.type == "compound_statement" or any(
            each.program in _GIVE_UP or each.program in self.shell.functions for each in right
        )
        for number in range(start if gives_up else first, len(self.commands)):
            self.commands[number] = replace(self.commands[number], optional=True)

    def _pipeline(self, pipeline: Sequence[Element]) -> None:
        if len(pipeline) == 1:
            self._element(pipeline[0])
            return self._note_statuses([self._latest()])
        first, setting, lasts = len(self.commands), self.setting, []
        for element in pipeline:
            streams, before, start = self.setting.streams, self.state, len(self.commands)
            streams = streams if element is pipeline[-1] else replace(streams, shown=False)
            own = copy_with(setting, streams=streams, tested=True, discarded=False)
            with self._within(own), self._subshell():
                self._element(element)
            if start > first and start < len(self.commands):
                if self.shell.pipefail and self.commands[start].program in _PASS_ON:
                    self.state = {s: h.noting(start, True) for s, h in before.items()}
                receiver = self.commands[start]
                if programs.runs_its_input(receiver) and not receiver.delegates:
                    self._obeyed(range(first, start))
                elif receiver.delegates or programs.script_of(receiver) == (None, False):
                    self._may_be_run(first, start)
                elif receiver.program in file_use.MEASURERS and start == first + 1:
                    self.commands[first] = replace(self.commands[first], discarded=True)
            lasts.append(self._latest())
            generated = not all(map(file_use.is_text_tool, self.commands[first:]))
            setting = copy_with(self.setting, stdin=self.printed, piped=True, generated=generated)
        return self._note_statuses(lasts)

    def _latest(self) -> int:
        """Return the number of the latest command, leaving out those that a program started."""
        numbers = reversed(range(len(self.commands)))
        return next((n for n in numbers if self.commands[n].starter == self.starter), -1)

    def _note_statuses(self, numbers: Sequence[int]) -> None:
        """Set `$?` and `PIPESTATUS` after a pipeline of the commands with these numbers."""
        self.statuses = {f"PIPESTATUS[{n}]": status_of(each) for n, each in enumerate(numbers)}
        if numbers[0] < 0:  # only a function was defined so far
            self.statuses = {}
        elif not self.shell.pipefail or len(numbers) == 1:
            self.statuses["?"] = status_of(numbers[-1])
        elif all(self.commands[each].program in _PASS_ON for each in numbers[1:]):
            self.statuses["?"] = status_of(numbers[0])

    def _may_be_run(self, first: int, end: int) -> None:
        """Let a pattern find the scripts that these commands print for another to run."""
        self._obeyed([n for n in range(first, end) if programs.programs_named(self.commands[n])])

    def _obeyed(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.commands[number] = spellings.obeyed(self.commands[number])

    def _element(self, element: Element) -> None:
        node, redirects = element.node, element.redirects
        if node.type == "negated_command":
            node = node.named_children[0]
        if node.type in simple.KINDS:
            own = [child for child in (node, *node.children) if child.type.endswith("_redirect")]
            return self._simple(node, [*own, *redirects])
        with self._within(self._redirected(redirects)[0]):
            self._compound(node)
        self.printed = None
        return None

    def _compound(self, node: "Node") -> None:
        kind, children = node.type, node.children
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if kind == "function_definition" and name and body:
            self.shell.functions[self.shell.source.of(name)] = self.shell.source, body
        elif kind == "if_statement":
            self._if(node)
        elif kind == "while_statement" and body:
            first = len(self.commands)
            ok, failed = self._condition(node.children_by_field_name("condition"))
            self.state, skipping = (failed, ok) if children[0].type == "until" else (ok, failed)
            variable = programs.variable_read_by(self.commands[first:])
            self._loop(variable, body, self.setting.stdin and self.setting.stdin.split())
            self.state = join(self.state, as_status(skipping, OK))
        elif kind in ("for_statement", "c_style_for_statement") and body:
            listed, named = (
                node.children_by_field_name("value"),
                node.child_by_field_name("variable"),
            )
            values = [word.value for each in listed for word in self._expander().words(each)]
            self._loop(self.shell.source.of(named) if named else None, body, values)
        elif kind == "case_statement":
            self._case(node)
        elif kind == "subshell":
            with self._subshell():
                self._sequence(children)
        elif kind in ("compound_statement", "do_group", "ERROR"):
            self._sequence(children)
        else:
            self._expander().value(node)

    def _if(self, node: "Node") -> None:
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        done: State = {}
        for clause in (node, *clauses):
            parts = [child for child in clause.children if child not in clauses]
            then = next((n for n, part in enumerate(parts) if part.type == "then"), None)
            self.state, rest = (self.state, {}) if then is None else self._condition(parts[:then])
            self._sequence(parts[then or 0 :])
            done, self.state = join(done, self.state), rest
        self.state = join(done, as_status(self.state, OK))

    def _loop(self, variable: str | None, body: "Node", values: Sequence[str] | None) -> None:
        """Follow a loop once for each of a few values, or once with its variable unknown."""
        for value in values if values and len(values) <= _MOST_ROUNDS else [UNKNOWN]:
            if variable:
                self.shell.variables[variable] = value
            self._sequence(body.children)

    def _case(self, node: "Node") -> None:
        expander, subject = self._expander(), node.child_by_field_name("value")
        value = expander.value(subject) if subject else UNKNOWN
        done: State = {}
        for item in (child for child in node.children if child.type == "case_item"):
            labels, waiting = item.children_by_field_name("value"), self.state
            fits = any(fnmatchcase(value, expander.value(label)) for label in labels)
            self.state = waiting if fits or UNKNOWN in value else {}
            self._sequence([child for child in item.children if child not in labels])
            done, self.state = join(done, self.state), {} if fits else waiting
        self.state = join(done, as_status(self.state, OK))

    def _expander(self) -> Expander:
        variables = self.shell.variables | self.statuses | {"PWD": self.shell.working_folder}
        return Expander(self.shell.source, variables, self._substitute)

    def _substitute(self, node: "Node") -> str:
        captured = Setting(replace(self.setting.streams, shown=False), tested=True)
        first = len(self.commands)
        with self._within(captured), self._subshell():
            self._sequence(node.children)
        self._may_be_run(first, len(self.commands))
        if self.commands and self.commands[-1].program == "pwd":
            return self.shell.working_folder
        printed = self.printed if len(node.named_children) == 1 else None
        if printed is not None and node.type == "process_substitution":
            self.scripts[posixpath.basename(_PIPE)] = printed
            return _PIPE
        return UNKNOWN if printed is None else printed.rstrip("\n")

    def _redirected(self, redirects: Sequence["Node"]) -> tuple[Setting, list[Word]]:
        return redirected(self.setting, redirects, self._expander(), self.scripts, self._expanded)

    def _expanded(self, body: str) -> str:
        """Run the substitutions in a here-document whose delimiter is not quoted."""
        if "$(" in body or "`" in body:
            outer = self.shell.source
            self.shell.source = Source('echo "' + body.replace('"', "'") + '"')
            for node in find(self.shell.source.root, SUBSTITUTIONS):
                self._substitute(node)
            self.shell.source = outer
        return re.sub(r"\\([$`\\])", r"\1", body)

    def _simple(self, node: "Node", redirects: Sequence["Node"]) -> None:
        first = len(self.commands)
        written = simple.read(node, redirects, self._expander())
        setting, more = self._redirected(redirects)
        setting.inputs += programs.argument_files([word.value for word in written.words])
        written.words.extend(more)
        command, script = simple.command_of(
            written, setting, self.shell, self.scripts, self.following
        )
        number = self._add(command)
        if self.state and (not command.words or command.program in ("export", "local", "declare")):
            self.shell.variables.update(written.assigned)
        with self._within(setting):
            if not command.words and number > first and not redirects:  # `x=$(…)` ends as `…` did
                self.state = histories.sharing_status(self.state, number)
            else:
                self._run(number, script, written.assigned)

    def _add(self, command: Command) -> int:
        if len(self.commands) >= MOST_COMMANDS:
            raise TooInvolved
        self.commands.append(replace(command, starter=self.starter))
        return len(self.commands) - 1

    def _finish(self, number: int) -> None:
        command = self.commands[number]
        outcomes = possible(command, self.setting.streams, self.ending)
        if (code := self.codes.get(number)) is not None:
            outcomes = code == 0, code != 0
        self.state = histories.after(self.state, number, *outcomes)

    def _run(self, number: int, script: str | None, assigned: dict[str, str]) -> None:
        command = self.commands[number]
        function = self.shell.functions.get(command.words[0]) if command.words else None
        if command.program == "trap" and command.words[2:] == ("EXIT",) and self.state:
            self.shell.on_exit = None if script == "-" else script
            self.state = histories.after(self.state, number, True, False)
            return
        if function or script is not None:
            # A function that is named after a program is not that program.
            spelt = () if function else command.spellings
            self.commands[number] = replace(command, delegates=True, spellings=spelt)
            with self._within(copy_with(self.setting, stdin=None, piped=False)):
                if function:
                    self._call(*function, command.words[1:])
                else:
                    self._run_script(command, script or "", assigned)
            self.state, self.printed = histories.sharing_status(self.state, number), None
            return
        outer, self.starter = self.starter, number
        for line, sure in nested.started_by(command, self.scripts):
            if line not in self.following:
                before = self.state
                self._start(line)
                self.state = self.state if sure else join(before, self.state)
        self.starter = outer
        if command.stdin and programs.runs_its_input(command):
            self._obeyed(range(number, number + 1))
        self.printed = nested.printed_by(command, self.scripts)
        if self.printed is not None:
            self.commands[number] = replace(self.commands[number], prints=self.printed)
        if command.program in ("exit", "return"):
            self._leave(number)
        else:
            self._finish(number)
            if self.state:
                self.shell.obey(command)
                nested.note_files(command, self.scripts, self.printed, self.setting.appends)

    def _start(self, line: str) -> None:
        """Follow a line that another program starts, and whose output it may keep to itself."""
        quiet = Setting(Streams(shown=False, muted=True), tested=True)
        with self._within(quiet), self._subshell():
            self._source(Source(line))

    def _call(self, source: Source, body: "Node", arguments: Sequence[str]) -> None:
        if self.depth > _DEEPEST:
            raise TooInvolved
        shell = self.shell
        outer = shell.source, shell.returned
        shell.source, shell.returned, self.depth = source, {}, self.depth + 1
        shell.set_arguments(arguments)
        self._statement(body)
        self.state = join(self.state, shell.returned)
        (shell.source, shell.returned), self.depth = outer, self.depth - 1

    def _run_script(self, command: Command, script: str, assigned: dict[str, str]) -> None:
        if command.program in ("eval", "source", "."):
            return self._source(Source(script))
        with self._subshell():
            self.shell.begin_script(command, assigned)
            self._source(Source(script))
        return None

    def _leave(self, number: int) -> None:
        command = self.commands[number]
        if command.words[1:] and UNKNOWN not in command.words[1]:
            ok = command.words[1] == "0"
            state = histories.after(self.state, number, ok, not ok)
        else:
            state = histories.after(self.state, number, True, True)
        if command.program == "exit":
            self.shell.exited = join(self.shell.exited, state)
        else:
            self.shell.returned = join(self.shell.returned, state)
        self.state = {}

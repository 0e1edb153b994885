"""Follows a shell line as a shell would, and lists its commands with whether each one ran."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as copy_with
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from eval_sandbox.model.events import Spelling
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import file_use, histories, inline_code, programs, spellings
from eval_sandbox.model.shell.command import LAST_STATUS, UNKNOWN, Command
from eval_sandbox.model.shell.histories import FAILED, OK, History, State, as_status, join, split
from eval_sandbox.model.shell.outcomes import (
    SOME_FAILURE,
    Ending,
    Streams,
    is_blamed,
    possible,
    reported,
)
from eval_sandbox.model.shell.syntax import Element, Source, Span, elements, find, span
from eval_sandbox.model.shell.words import SUBSTITUTIONS, Expander, Word

if TYPE_CHECKING:
    from tree_sitter import Node

WORKSPACE = "/aes-/workspace"
"""What `$AES_WORKSPACE` expands to."""
MOST_COMMANDS = 500
_ENVIRONMENT = {"AES_WORKSPACE": WORKSPACE, "HOME": "~", "TMPDIR": "/tmp", "?": LAST_STATUS}
_DEEPEST = 8
_MOST_ROUNDS = 20
_SIMPLE = (
    *("command", "declaration_command", "unset_command", "test_command", "redirected_statement"),
    *("variable_assignment", "variable_assignments", "file_redirect"),
)
_TEST_WORDS = (
    *("word", "string", "raw_string", "concatenation", "number", "test_operator", "[", "[["),
    *("simple_expansion", "expansion", "command_substitution", "!", "=", "==", "!=", "&&", "||"),
    *("=~", "<", ">", "extglob_pattern", "regex", "arithmetic_expansion"),
)
_PASS_ON = ("tail", "head", "tee", "cat")


class _TooInvolved(Exception):
    """The line has more commands, or nests deeper, than is followed."""


def commands_of(
    line: str, ending: Ending | None = None, scripts: dict[str, str] | None = None
) -> list[Command]:
    """List a line's commands in the order in which they start, those that never ran included.

    `scripts` holds the text of files that the Doer wrote, by name. The commands in one that the
    line runs are listed too, and files that the line writes are added to it.
    """
    ending, scripts = ending or Ending(), {} if scripts is None else scripts
    known_before = dict(scripts)
    commands = _followed(line, ending, scripts, {})
    if ending.output and (codes := reported(commands, ending.output, line)):
        return _followed(line, ending, known_before, codes)
    return commands


def _followed(
    line: str, ending: Ending, scripts: dict[str, str], codes: Mapping[int, int]
) -> list[Command]:
    assumed = ending if ending.failed or ending.exit_code else replace(ending, exit_code=0)
    # Where what was printed, or the exit code, fits no way through the line, it is set aside.
    for trusted in (assumed, ending, replace(assumed, output=None), Ending()):
        codes = codes if trusted.output else {}
        reader = _Reader(line, trusted, dict(scripts), codes)
        try:
            state = reader.whole_line()
        except (_TooInvolved, RecursionError):
            break
        if state := _fitting(state, reader.commands, trusted, codes):
            scripts.update(reader.scripts)
            found = _concluded(reader.commands, state, trusted)
            if trusted.exit_code != ending.exit_code:
                found = [replace(command, succeeded=None, exit_code=None) for command in found]
            return [_with_code(command, codes.get(n)) for n, command in enumerate(found)]
    return [Command((UNKNOWN,), spellings=(Spelling(line, ((0, len(line)),)),))]


def _with_code(command: Command, code: int | None) -> Command:
    if code is None:
        return command
    exact = command.exit_code if code == SOME_FAILURE else code
    return replace(command, ran=True, succeeded=code == 0, exit_code=exact)


def _fitting(
    state: State, commands: Sequence[Command], ending: Ending, codes: Mapping[int, int]
) -> State:
    """Keep the histories that end as the call did."""
    if ending.exit_code is None:
        return state
    ok, failed = split(state)
    blamed = {
        n: history
        for n, history in failed.items()
        if n in codes or (n >= 0 and is_blamed(commands[n], ending.output))
    }
    return ok if ending.exit_code == 0 else blamed or failed


def _concluded(commands: Sequence[Command], state: State, trusted: Ending) -> list[Command]:
    history, concluded = histories.merged(state.values()), []
    blamed = [n for n, command in enumerate(commands) if is_blamed(command, trusted.output)]
    for number, command in enumerate(commands):
        always, ok, failed = (bool(bits >> number & 1) for bits in history)
        ran = (ok or failed) and (always or blamed == [number] or None)
        # The call's exit code is that of the command that ended it, and of a shell around that.
        ended_it = list(state) == [number] or (command.delegates and len(state) == 1)
        code = (
            0 if ok and not failed else trusted.exit_code or None if ended_it and not ok else None
        )
        succeeded = ok if ok != failed else None
        concluded.append(replace(command, ran=ran, succeeded=succeeded, exit_code=code))
    return concluded


@dataclass
class _Shell:
    """What one shell process keeps. A subshell starts with a copy."""

    source: Source
    folder: str = "."
    variables: dict[str, str] = field(default_factory=dict)
    functions: dict[str, tuple[Source, "Node"]] = field(default_factory=dict)
    exits_on_failure: bool = False
    pipefail: bool = False
    exited: State = field(default_factory=dict)
    returned: State = field(default_factory=dict)


@dataclass
class _Setting:
    """The redirections and pipes around a command."""

    streams: Streams = field(default_factory=Streams)
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    appends: bool = False
    stdin: str | None = None
    piped: bool = False
    generated: bool = False
    tested: bool = False
    """Its status is tested, so that `set -e` does not apply."""


class _Reader:
    def __init__(
        self, line: str, ending: Ending, scripts: dict[str, str], codes: Mapping[int, int]
    ) -> None:
        """`codes` are the exit codes that are known already, by the command's number."""
        self.ending, self.scripts, self.codes = ending, scripts, codes
        self.commands: list[Command] = []
        self.state: State = {OK: History()}
        self.shell = _Shell(Source(line), variables=dict(_ENVIRONMENT))
        self.setting = _Setting()
        self.printed: str | None = None
        """What the latest command printed, when that is known."""
        self.depth = self.statements = 0

    def whole_line(self) -> State:
        with self._subshell():
            self._source(self.shell.source)
        return self.state

    def _source(self, source: Source) -> None:
        if self.depth > _DEEPEST:
            raise _TooInvolved
        first, outer = len(self.commands), self.shell.source
        self.shell.source, self.depth = source, self.depth + 1
        self._sequence(source.root.children)
        self.shell.source, self.depth = outer, self.depth - 1
        if len(self.commands) == first:
            self._finish(self._add(Command(())))
        own = (*self.commands[first].spellings, Spelling(source.text, source.glue()))
        self.commands[first] = replace(self.commands[first], spellings=own)

    @contextlib.contextmanager
    def _subshell(self) -> Iterator[None]:
        outer = self.shell
        variables, functions = dict(outer.variables), dict(outer.functions)
        self.shell = copy_with(outer, variables=variables, functions=functions)
        self.shell.exited, self.shell.returned = {}, {}
        yield
        self.state = join(self.state, self.shell.exited, self.shell.returned)
        self.shell = outer

    @contextlib.contextmanager
    def _within(self, setting: _Setting) -> Iterator[None]:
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
            raise _TooInvolved
        pipelines: list[list[Element]] = []
        for element in elements(node):
            if element.operator != "|" or not pipelines:
                pipelines.append([])
            pipelines[-1].append(element)
        for pipeline in pipelines:
            ok, failed = split(self.state)
            ways = {"&&": (ok, failed), "||": (failed, ok)}
            self.state, skipping = ways.get(pipeline[0].operator, (self.state, {}))
            negated = pipeline[0].node.type == "negated_command"
            tested = self.setting.tested or negated or pipeline is not pipelines[-1]
            with self._within(copy_with(self.setting, tested=tested)):
                self._pipeline(pipeline)
            if negated:
                ok, failed = split(self.state)
                self.state = as_status(ok, FAILED) | as_status(failed, OK)
            if self.shell.exits_on_failure and not tested:
                self.state, failed = split(self.state)
                self.shell.exited = join(self.shell.exited, failed)
            self.state = join(self.state, skipping)

    def _pipeline(self, pipeline: Sequence[Element]) -> None:
        if len(pipeline) == 1:
            return self._element(pipeline[0])
        first, setting = len(self.commands), self.setting
        for element in pipeline:
            streams, before, start = self.setting.streams, self.state, len(self.commands)
            streams = streams if element is pipeline[-1] else replace(streams, shown=False)
            with self._within(copy_with(setting, streams=streams, tested=True)), self._subshell():
                self._element(element)
            if start > first and start < len(self.commands):
                if self.shell.pipefail and self.commands[start].program in _PASS_ON:
                    self.state = {s: h.noting(start, True) for s, h in before.items()}
                receiver = self.commands[start]
                if programs.runs_its_input(receiver) and not receiver.delegates:
                    self._obeyed(range(first, start))
            generated = not all(map(file_use.is_text_tool, self.commands[first:]))
            setting = copy_with(self.setting, stdin=self.printed, piped=True, generated=generated)
        return None

    def _obeyed(self, numbers: range) -> None:
        """Let a pattern find the text that these commands feed to a program that obeys it."""
        for number in numbers:
            command = self.commands[number]
            text = f"{' '.join(command.words)}\n{command.stdin or ''}"
            own = (*command.spellings, Spelling(text, ((0, len(text)),)))
            self.commands[number] = replace(command, spellings=own)

    def _element(self, element: Element) -> None:
        node, redirects = element.node, element.redirects
        if node.type == "negated_command":
            node = node.named_children[0]
        if node.type in _SIMPLE:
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
            ok, failed = self._condition(node.children_by_field_name("condition"))
            self.state, skipping = (failed, ok) if children[0].type == "until" else (ok, failed)
            self._loop(node, body, self.setting.stdin and self.setting.stdin.split())
            self.state = join(self.state, as_status(skipping, OK))
        elif kind in ("for_statement", "c_style_for_statement") and body:
            listed = node.children_by_field_name("value")
            self._loop(node, body, [w.value for n in listed for w in self._expander().words(n)])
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

    def _loop(self, node: "Node", body: "Node", values: Sequence[str] | None) -> None:
        """Follow a loop once for each of a few values, or once with its variable unknown."""
        header = self.shell.source.text[node.start_byte : body.start_byte]
        named = re.search(r"\b(?:for|read(?: +-\w+)*) +(\w+)", header)
        for value in values if values and len(values) <= _MOST_ROUNDS else [UNKNOWN]:
            if named:
                self.shell.variables[named[1]] = value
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
        variables = self.shell.variables | {"PWD": self._working_folder()}
        return Expander(self.shell.source, variables, self._substitute)

    def _working_folder(self) -> str:
        return Command((), WORKSPACE).path(self.shell.folder)

    def _substitute(self, node: "Node") -> str:
        captured = _Setting(replace(self.setting.streams, shown=False), tested=True)
        with self._within(captured), self._subshell():
            self._sequence(node.children)
        if self.commands and self.commands[-1].program == "pwd":
            return self._working_folder()
        alone = node.type == "command_substitution" and len(node.named_children) == 1
        return self.printed.rstrip("\n") if alone and self.printed is not None else UNKNOWN

    def _redirected(self, redirects: Sequence["Node"]) -> tuple[_Setting, list[Word]]:
        """Return the setting under these redirections, and the arguments that follow them."""
        setting, source, expander = copy_with(self.setting), self.shell.source, self._expander()
        arguments = []
        for redirect in redirects:
            targets = [node for node in redirect.named_children if node.type != "file_descriptor"]
            target = expander.value(targets[0]) if targets else ""
            arguments += [word for node in targets[1:] for word in expander.words(node)]
            operator = re.sub(
                r"[^\d<>&].*|(?<=[<>&])\d.*", "", source.of(redirect), flags=re.DOTALL
            )
            if document := source.here_documents.get(redirect.start_byte):
                setting.stdin = source.text[slice(*document.body)]
                if document.expands:
                    setting.stdin = self._expanded(setting.stdin)
            elif "<<<" in operator:
                setting.stdin = target + "\n"
            elif "<" in operator:
                setting.inputs = (target,)
                setting.stdin = self.scripts.get(posixpath.basename(target))
            elif not (operator.endswith("&") and re.fullmatch(r"\d|-", target)):
                if operator[0] != "2":
                    setting.streams = replace(setting.streams, shown=False)
                if operator[0] in "2&":
                    setting.streams = replace(setting.streams, muted=True)
                if not target.startswith("/dev/"):
                    setting.outputs, setting.appends = (*setting.outputs, target), ">>" in operator
            elif operator[0] == "2" and not setting.streams.shown:
                setting.streams = replace(setting.streams, muted=True)
        return setting, arguments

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
        words, assigned, data = self._words(node)
        setting, more = self._redirected(redirects)
        words, folder = self._unwrapped([*words, *more], setting)
        command = Command(
            tuple(word.value for word in words),
            folder,
            setting.inputs,
            setting.outputs,
            setting.stdin,
            piped=setting.piped,
            generated=setting.generated,
        )
        command, script, places = self._with_script(command)
        source, parts = self.shell.source, (node, *redirects)
        data += [words[place].span for place in (*programs.data_places(command), *places)]
        data += [span(inner) for part in parts for inner in find(part, SUBSTITUTIONS)]
        data += [span(part) for part in redirects if part.type == "herestring_redirect"]
        written = spellings.as_written(source.text, list(map(span, parts)), data)
        spelt = (*written, *spellings.as_run(command, places))
        number = self._add(replace(command, spellings=spelt))
        if self.state and (not words or command.program in ("export", "local", "declare")):
            self.shell.variables.update(assigned)
        with self._within(setting):
            if not words and number > first and not redirects:  # `x=$(…)` ends as `…` did
                self.state = histories.sharing_status(self.state, number)
            else:
                self._run(number, script, assigned)

    def _words(self, node: "Node") -> tuple[list[Word], dict[str, str], list[Span]]:
        """Return a command's words, the variables that it assigns, and where those hold prose."""
        expander = self._expander()
        words: list[Word] = []
        assigned, data = {}, []
        parts = [node] if node.type.endswith(("_assignment", "_redirect")) else node.children
        for part in find(node, _TEST_WORDS) if node.type == "test_command" else parts:
            if part.type == "variable_assignment":
                value = part.child_by_field_name("value")
                name = self.shell.source.of(part.children[0])
                assigned[name] = expander.value(value) if value else ""
                if value and len(assigned[name].split()) > 1:
                    data.append(span(value))
            elif part.type == "command_name":
                words += expander.words(part.children[0])
            elif not part.type.endswith("_redirect"):
                words += expander.words(part)
        return words, assigned, data

    def _unwrapped(self, words: list[Word], setting: _Setting) -> tuple[list[Word], str]:
        """Take off wrappers such as `env`. Return the words left, and the folder they run in."""
        values, folder, inner = [word.value for word in words], self.shell.folder, words
        for name, start, end in programs.wrappers(values):
            inner = words[end:]
            if name == "env" and (target := programs.value_of("-C", values[start:end])):
                folder = Command((), folder).path(target)
            elif name == "xargs":
                marker = programs.value_of("-I", values[start:end])
                fed = (setting.stdin or UNKNOWN).strip()
                return self._unwrapped(_filled(inner, marker, fed), _Setting())[0], folder
        return inner, folder

    def _with_script(self, command: Command) -> tuple[Command, str | None, list[int]]:
        """Find the shell text or the code that a command runs, and the words that hold it."""
        words, program = command.words, command.program
        if program in ("eval", "watch") or (program == "trap" and len(words) > 2):
            places = [1] if program == "trap" else list(range(1, len(words)))
            return command, " ".join(words[place] for place in places), places
        if program in ("source", ".") and words[1:]:
            return command, self.scripts.get(posixpath.basename(words[1])), []
        if (found := programs.script_of(command)) is None:
            text = self.scripts.get(program) if words and "/" in words[0] else None
            is_shell = not text or not text.startswith("#!") or re.match(r".*sh\b", text)
            return (command, text, []) if is_shell else (replace(command, code=text), None, [])
        place, inline = found
        text = command.stdin if place is None else words[place]
        if place and not inline:
            text = self.scripts.get(posixpath.basename(words[place]))
        places = [place] if place and inline else []
        if program in programs.SHELLS or program in ("su", "flock", "script"):
            return command, text, places
        return replace(command, code=text), None, places

    def _add(self, command: Command) -> int:
        if len(self.commands) >= MOST_COMMANDS:
            raise _TooInvolved
        self.commands.append(command)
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
        if function or script is not None:
            self.commands[number] = replace(command, delegates=True)
            with self._within(copy_with(self.setting, stdin=None, piped=False)):
                if function:
                    self._call(*function, command.words[1:])
                else:
                    self._run_script(command, script or "", assigned)
            self.state, self.printed = histories.sharing_status(self.state, number), None
            return
        for line in self._started_by(command):
            quiet = _Setting(Streams(shown=False, muted=True), tested=True)
            with self._within(quiet), self._subshell():
                self._source(Source(line))
        if command.stdin and programs.runs_its_input(command):
            self._obeyed(range(number, number + 1))
        self.printed = self._printed_by(command)
        if command.program in ("exit", "return"):
            self._leave(number)
        else:
            self._finish(number)
            if self.state:
                self._take_effect(command)

    def _printed_by(self, command: Command) -> str | None:
        if command.program == "cat" and len(files := programs.operands(command)) == 1:
            return self.scripts.get(posixpath.basename(files[0]))
        return programs.printed(command)

    def _call(self, source: Source, body: "Node", arguments: Sequence[str]) -> None:
        if self.depth > _DEEPEST:
            raise _TooInvolved
        shell = self.shell
        outer = shell.source, shell.returned
        shell.source, shell.returned, self.depth = source, {}, self.depth + 1
        shell.variables.update(_positional(arguments))
        self._statement(body)
        self.state = join(self.state, shell.returned)
        (shell.source, shell.returned), self.depth = outer, self.depth - 1

    def _run_script(self, command: Command, script: str, assigned: dict[str, str]) -> None:
        if command.program in ("eval", "source", "."):
            return self._source(Source(script))
        found = programs.script_of(command)
        start = (found[0] or len(command.words)) + 1 + found[1] if found else 1
        with self._subshell():
            self.shell.folder = command.folder
            self.shell.variables.update(assigned | _positional(command.words[start:]))
            if found and found[1] and command.words[start - 1 :]:
                self.shell.variables["0"] = command.words[start - 1]
            self.shell.exits_on_failure = self.shell.pipefail = False
            self._set_options(command.words[1:start])
            self._source(Source(script))
        return None

    def _started_by(self, command: Command) -> list[str]:
        """Return the command lines that a program's own words tell it to start."""
        if command.code is not None:
            return inline_code.commands(command.code)
        return programs.run_by_find(command) if command.program == "find" else []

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

    def _take_effect(self, command: Command) -> None:
        """Note what a command changes for those that follow it."""
        program, operands = command.program, programs.operands(command)
        if program in ("cd", "pushd", "popd"):
            back = program == "popd" or "-" in command.words
            previous = self.shell.variables.get("OLDPWD", ".")
            self.shell.variables["OLDPWD"] = self.shell.folder
            self.shell.folder = previous if back else command.path(next(iter(operands), "~"))
        elif program == "set":
            self._set_options(command.words[1:])
        for target in (*command.outputs, *(operands if program == "tee" else ())):
            name = posixpath.basename(target)
            earlier = self.scripts.pop(name, "")
            if self.printed is not None:
                appends = self.setting.appends or "-a" in command.words
                self.scripts[name] = earlier * appends + self.printed

    def _set_options(self, words: Sequence[str]) -> None:
        for word in words:
            if re.fullmatch(r"[-+][a-z]*e[a-z]*", word):
                self.shell.exits_on_failure = word[0] == "-"
            self.shell.pipefail |= word == "pipefail"


def _positional(arguments: Sequence[str]) -> dict[str, str]:
    numbered = {str(number): value for number, value in enumerate(arguments, 1)}
    return numbered | dict.fromkeys("@*", " ".join(arguments))


def _filled(words: Sequence[Word], marker: str | None, fed: str) -> list[Word]:
    """Give a command the arguments that `xargs` reads: at its marker, or at the end."""
    items = [Word(item, (0, 0)) for item in (fed.split("\n") if marker else fed.split())]
    if not marker:
        return [*words, *items]
    return [
        filled
        for word in words
        for filled in (
            items if word.value == marker else [Word(word.value.replace(marker, fed), word.span)]
        )
    ]

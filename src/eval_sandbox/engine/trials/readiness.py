"""Finds, before the Doer starts, a verifier that could not run whatever the Doer does."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence

from eval_sandbox.checks.protection import freed_paths
from eval_sandbox.checks.registry import needs
from eval_sandbox.model.commands import is_script, possible_commands, script_argument, shell_line
from eval_sandbox.model.evidence import Execution
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import covers, within
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.shell import commands_in
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.model.tree import Tree, content
from eval_sandbox.sandbox.workspace import Workspace

_BUILT_IN = lazy_regex(
    r"\W.*|do|done|then|else|elif|fi|esac|in|for|case"
    r"|alias|bg|break|builtin|caller|cd|command|compgen|continue|declare|dirs|disown"
    r"|echo|enable|eval|exec|exit|export|false|fg|getopts|hash|jobs|kill|let|local|mapfile|popd"
    r"|printf|pushd|pwd|read|readarray|readonly|return|set|shift|shopt|source|test|time|times|trap"
    r"|true|type|typeset|ulimit|umask|unalias|unset|wait"
)
_CHANGE_LOOK_UP = (".", "source", "eval", "alias")
"""After one of these, only running the script would tell where a name leads."""
_LOOK_UP = ("command", "which", "type", "hash")
_NOT_FOUND = lazy_regex(r": ([^\s/:]+): (?:command )?not found$", re.MULTILINE)
_TEST_TOOLS = ("pytest", "mypy", "ruff", "flake8", "black", "pylint", "coverage", "tox", "isort")
_SHELLS = ("sh", "bash", "dash")
_DEEPEST = 3
_LARGEST_SCRIPT = 1 << 16
_FIND_MODULE = "import importlib.util as u, sys; sys.exit(0 if u.find_spec(sys.argv[1]) else 9)"


def missing_program(
    case: PreparedScenario, workspace: Workspace, hidden: Tree, suspects: Collection[str] = ()
) -> str | None:
    """Describe a program that a verifier needs and this machine lacks, or return `None`.

    It is needed if no verifier can succeed without running it, or if it is among the `suspects`.
    """
    search = _Search(case, workspace, hidden, suspects)
    for check in case.scenario.all_checks():
        if needs(check) == "verifier":
            argv = [check.args["run"], *check.args.get("args", ())]
            if fault := next(search.faults_in_verifier(argv), None):
                return f"the verifier `{one_line(shlex.join(argv), 80)}` cannot run: {fault}"
    return None


def names_not_found(executions: Iterable[Execution]) -> set[str]:
    """Return the programs of which a shell said, in a verifier, that it could not find them."""
    return {name for each in executions for name in _NOT_FOUND.findall(each.stderr)}


class _Search:
    def __init__(
        self, case: PreparedScenario, workspace: Workspace, hidden: Tree, suspects: Collection[str]
    ) -> None:
        self._suspects = suspects
        self._case, self._workspace, self._hidden = case, workspace, hidden
        self._sandbox = workspace.sandbox
        self._task = "\n".join(step.prompt or "" for step in case.scenario.steps)
        self._folders = self._sandbox.env.get("PATH", os.defpath).split(os.pathsep)

    def faults_in_verifier(self, argv: list[str]) -> Iterator[str]:
        name = argv[0]
        if "/" not in name and content(self._hidden.get(name) or self._workspace.tree.get(name)):
            argv = [f"./{name}", *argv[1:]]
        elif "/" not in name and (is_script(name) or f"./{name}" in self._task):
            return  # the Doer may be meant to write it
        yield from self._faults_in(argv, depth=0)

    def _faults_in(self, argv: list[str], depth: int) -> Iterator[str]:
        if depth > _DEEPEST or self._lacks_nothing(shell_line(argv)):
            return
        commands = commands_in(argv, exit_code=0)
        if any(each.search_path or each.program in _CHANGE_LOOK_UP for each in commands):
            return
        optional = _optional_programs(commands)
        for command in commands:
            word = command.words[0] if command.words else UNKNOWN
            if command.delegates or UNKNOWN in word or word in optional:
                continue
            if not command.ran and not self._suspects:
                continue
            needed = word in self._suspects if self._suspects else True
            if needed and "/" not in word and not _BUILT_IN.fullmatch(word):
                yield from self._faults_of_program(command)
            yield from self._faults_of_file(command, depth)

    def _lacks_nothing(self, script: str | None) -> bool:
        """Tell, without the parser, that whatever could be a program in a script is installed."""
        possible = None if script is None else possible_commands(script)
        if possible is None:
            return False
        commands = (Command(tuple(w)) for w in possible if not _BUILT_IN.fullmatch(w[0]))
        return not any(fault for each in commands for fault in self._faults_of_program(each))

    def _faults_of_file(self, command: Command, depth: int) -> Iterator[str]:
        """Look into the script that a command runs, unless the Doer may change it."""
        place = script_argument(command.words) if command.program in _SHELLS else None
        word = command.words[place or 0]
        if (place or "/" in word) and (text := self._text_of(command.path(word))):
            first = text.partition("\n")[0]
            words = first[2:].split() if first.startswith("#!") and not place else ["sh"]
            if words and os.path.basename(words[0]) == "env":
                words = [each for each in words[1:] if each[0] != "-" and "=" not in each]
            if first.startswith("#!") and first.endswith("\r") and not place:
                yield f"{word} has CRLF line endings, so it does not start. Save it with LF"
            elif words and not self._find(words[0]):
                yield f"`{words[0]}`, which the first line of {word} names, is not installed"
            elif words and os.path.basename(words[0]) in _SHELLS:
                yield from self._faults_in(["sh", "-c", text], depth + 1)

    def _faults_of_program(self, command: Command) -> Iterator[str]:
        name, *arguments = command.words
        found = self._find(name)
        root = str(self._sandbox.root)
        if found is None:
            installable = any(
                within(folder, str(self._sandbox.workspace)) for folder in self._folders
            )
            if not (installable and name in self._task):
                yield f"`{name}` is not on PATH. Install it, or make it in `prepare` or `setup`"
        elif within(found, root):
            return  # a mock, or a program that the Doer can change
        elif os.path.basename(os.path.dirname(found)) == "shims":
            tried = self._sandbox.run([found, "--version"])
            if tried.exit_code in (126, 127):
                yield f"the version manager's `{name}` does not start: {one_line(tried.error_text)}"
        module = arguments[1] if arguments[:1] == ["-m"] and arguments[1:] else None
        if found is None or module not in _TEST_TOOLS or not name.startswith("python"):
            return
        if self._sandbox.run([found, "-Bc", _FIND_MODULE, str(module)]).exit_code == 9:
            yield f"{found} has no module `{module}`. Install it, or do so in `prepare`"

    def _find(self, program: str) -> str | None:
        """Look a program up as the verifier would, whose working folder is the workspace."""
        workspace = self._sandbox.workspace
        if "/" in program:
            # The Doer may be meant to make what lies in the workspace, such as a .venv.
            path = os.path.join(workspace, program)
            return path if within(path, str(workspace)) or os.path.exists(path) else None
        search_path = os.pathsep.join(os.path.join(workspace, each) for each in self._folders)
        return shutil.which(program, path=search_path)

    def _text_of(self, path: str) -> str | None:
        """Return the text of a verifier's script that the Doer cannot, or may not, change."""
        case = self._case
        fixed = covers(case.protected, path) and path not in freed_paths(case.scenario)
        entry = self._hidden.get(path) or (self._workspace.tree.get(path) if fixed else None)
        digest = case.programs.get(path) or content(entry)
        data = self._workspace.read(digest) if digest else None
        return decode(data) if data and len(data) < _LARGEST_SCRIPT and b"\0" not in data else None


def _optional_programs(commands: Sequence[Command]) -> set[str]:
    """Return the programs that a script tests for, or has a fallback for."""
    asked = {word for each in commands if each.program in _LOOK_UP for word in each.words[1:]}
    return asked | {each.words[0] for each in commands if each.optional and each.words}

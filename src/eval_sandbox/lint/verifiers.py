"""Checks that each verifier can start, and that the Doer cannot rewrite what it reads."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from eval_sandbox.checks.protection import GRADING_WORD, default_protection, freed_paths
from eval_sandbox.checks.registry import needs
from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.lint.workspace import StartingFiles
from eval_sandbox.model.commands import is_script, script_argument, shell_line
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import normalise, read_start, within
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.text import decode

_RUNS_TESTS = lazy_regex(
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|bats|ctest|make|just|rake)\b"
    r"|^(?:npm|pnpm|yarn) |^(?:node|bun|deno|go|cargo|mvnw?|gradlew?|dotnet|mix|swift) .*\btest\b"
)
_BRANCHES = (
    *("if_statement", "case_statement", "while_statement"),
    *("for_statement", "c_style_for_statement"),
)
_BUILT_IN = frozenset({"test", "[", "[[", "exit", "echo", "true", "false", "set", "export", ":"})


def verifier_findings(scenario: Scenario, workspace: StartingFiles) -> Iterator[Finding]:
    seen = set()
    for check in scenario.all_checks():
        if needs(check) != "verifier":
            continue
        verifier = _Verifier(scenario, workspace, check)
        for found in verifier.findings():
            if found.message not in seen:  # a precondition usually names the same verifier
                seen.add(found.message)
                yield found


def _commands(words: list[str]) -> Iterator[list[str]]:
    """Yield a `sh -c` line's commands while their files are known, or any other command as is."""
    line = shell_line(words)
    if line is None:
        yield words
        return
    from eval_sandbox.model.shell.reader import commands_of
    from eval_sandbox.model.shell.syntax import Source

    commands = commands_of(line)
    if Source(line).has(_BRANCHES) or any(each.program in ("source", ".") for each in commands):
        return  # such a line may well look for a file before it runs it
    for command in commands:
        if command.folder != "." or command.program == "cd" or UNKNOWN in "".join(command.words):
            return
        if command.words and not command.delegates and command.program not in _BUILT_IN:
            yield list(command.words)


class _Verifier:
    def __init__(self, scenario: Scenario, workspace: StartingFiles, check: Check) -> None:
        self.scenario, self.workspace, self.check = scenario, workspace, check
        self.words = [check.args["run"], *map(str, check.args.get("args", ()))]
        self.in_shell = shell_line(self.words) is not None

    def findings(self) -> Iterator[Finding]:
        for position, (program, *arguments) in enumerate(_commands(self.words)):
            if "/" in program or is_script(program):
                yield from self._file(program, runs=True, may_be_built=position > 0)
            elif not self._is_provided(program) and not (self.in_shell or shutil.which(program)):
                yield self._finding(
                    "verifier-not-found",
                    f"The verifier `{program}` is not on this machine's PATH.",
                    "Install it, or list it under `requires` if trials run elsewhere.",
                )
            at = script_argument([program, *arguments])
            if at and is_script(script := arguments[at - 1]):
                yield from self._file(script, runs=False, may_be_built=position > 0)
            if "stdin" not in self.check.args and self._is_unprotected(program, arguments):
                yield self._finding(
                    "verifier-unprotected",
                    f"Nothing that `{shlex.join([program, *arguments])}` reads is protected:"
                    " the Doer can pass by editing the tests.",
                    "Name the test files in `args`, list them under `protect`, or use `hidden`.",
                )

    def _finding(self, rule: str, message: str, mend: str) -> Finding:
        line = self.check.line or self.scenario.line
        return finding(rule, self.scenario.source, line, message, mend)

    def _source(self, path: str) -> str | None:
        if os.path.isabs(path):
            return path if os.path.lexists(path) else None
        for placed in reversed(self.scenario.hidden_files):
            below = os.path.relpath(normalise(path), placed.at)
            source = os.path.normpath(os.path.join(placed.source, below))
            if not below.startswith("..") and os.path.lexists(source):
                return source
        hidden = self.scenario.hidden and os.path.join(self.scenario.hidden, normalise(path))
        return hidden if hidden and os.path.lexists(hidden) else self.workspace.source(path)

    def _is_provided(self, path: str) -> bool:
        scenario, name = self.scenario, os.path.basename(path)
        named = (*scenario.requires, *(mock.name for mock in scenario.mocks))
        return path in named or any(name in line for line in (*scenario.prepare, *scenario.setup))

    def _is_the_doers(self, path: str) -> bool:
        """Say whether the Doer's task is to write this file."""
        name = os.path.basename(path)
        asked = any(name in f"{step.prompt} {step.goal}" for step in self.scenario.steps)
        created = any(
            check.name in ("file.created", "file.exists")
            and not check.negated
            and normalise(check.args["path"]) == normalise(path)
            for check in self.scenario.checks
        )
        needed_first = self.check in self.scenario.preconditions
        return not needed_first and (created or (asked and not GRADING_WORD.search(name)))

    def _file(self, path: str, *, runs: bool, may_be_built: bool) -> Iterator[Finding]:
        source = self._source(path)
        if self._is_provided(path) or self._is_the_doers(path) or re.search(r"[*?~]", path):
            return
        if source is None or not os.path.isfile(source):
            if source is None and may_be_built:
                return
            yield from self._missing(path, source)
        elif runs and not os.stat(source).st_mode & 0o111:
            message = f"The verifier `{path}` is not executable."
            yield self._finding(
                "verifier-not-executable", message, f"Run `chmod +x {shlex.quote(source)}`."
            )
        elif problem := _start_problem(read_start(source, 512), source, runs):
            message = f"The verifier `{path}` cannot run: {problem}."
            mend = "Start it with a `#!` line, and save it with LF line ends and no BOM."
            yield self._finding("verifier-bad-shebang", message, mend)

    def _missing(self, path: str, source: str | None) -> Iterator[Finding]:
        mend = "Put it in the fixture, in `hidden` or beside the test, or correct the path."
        if source or not self.workspace.is_set_up:
            cause = "is not a file" if source else "is not there"
            yield self._finding("verifier-missing", f"The verifier `{path}` {cause}.", mend)
        elif "bin/" not in path:  # installers fill such folders without naming each program
            message = f"The verifier `{path}` is not there, and no set-up line names it."
            yield self._finding("verifier-not-found", message, mend)

    def _is_unprotected(self, program: str, arguments: list[str]) -> bool:
        scenario = self.scenario
        if scenario.protect is not None or scenario.hidden_paths:
            return False
        if not _RUNS_TESTS.search(" ".join([os.path.basename(program), *arguments])):
            return False
        guarded = set(default_protection(self.check)) - freed_paths(scenario)
        beside = [
            word
            for word in (program, *arguments)
            if os.path.isabs(word) and GRADING_WORD.search(os.path.basename(word))
        ]
        if beside or any(self.workspace.select(path) for path in guarded):
            return False
        tests = [path for path in self.workspace.files if GRADING_WORD.search(path)]
        return not tests or not all(map(self._must_not_change, tests))

    def _must_not_change(self, path: str) -> bool:
        return any(
            check.name in ("file.unchanged", "file.not_modified")
            and within(path, normalise(check.args["path"]))
            for check in self.scenario.checks
        )


def _start_problem(start: bytes, source: str, runs: bool) -> str | None:
    """Say why a file with these first bytes cannot be run, or read by its interpreter."""
    first = decode(start).partition("\n")[0]
    if not runs:
        is_shell = source.endswith((".sh", ".bash"))
        return "its lines end in CRLF" if is_shell and first.endswith("\r") else None
    if not first.startswith("#!"):
        is_program = is_script(source) and not source.endswith(".sh")
        return "it has no `#!` line" if is_program else None
    if not start.startswith(b"#!"):
        return "a BOM stands before its `#!`"
    return "its `#!` line ends in CRLF" if first.endswith("\r") else None

"""Tells from what a shell call printed how each of its commands may have ended."""

import re
from collections.abc import Callable, Sequence

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record
from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import STATUS, UNKNOWN, Command
from eval_sandbox.model.shell.file_use import may_write_anything, readings, writings

_NEVER_FAIL = programs.names(": true echo printf pwd export set unset local declare sleep read")
_COMPLAIN = programs.names(
    "cd pushd popd cat head tail nl sed tee sort wc ls mkdir rmdir touch chmod cp mv rm ln"
)
"""Programs that name themselves on stderr whenever they fail."""
_SHELLS_COMPLAINT = lazy_regex(r"sh: .*(No such file|Permission denied|Is a directory|Read-only)")
_GIT_COMPLAINT = lazy_regex(
    r"^(fatal|error|usage|git|hint):|nothing (added )?to commit|no changes added|CONFLICT", re.M
)
_ABOUT_A_REMOTE = lazy_regex(
    r"^(fatal|error):.*(remote|push|upstream|refspec|unable to access|appear to be a git)", re.M
)
_PUSHED = lazy_regex(r"^(To |Everything up-to-date)", re.M)
_COMMITTED = lazy_regex(r"^\[.* [0-9a-f]{7,}\] ", re.M)
_RUNS_TESTS = lazy_regex(
    r"(^|[ /])(pytest|unittest|jest|vitest|mocha|rspec|(--|run[_-]?)?tests?(\.sh)?)( |$)"
)
_TESTS_FAILED = lazy_regex(
    r"\b[1-9]\d* (failed|failing|failures?|errors?)\b|^FAIL(ED)?\b|^[#ℹ] fail [1-9]", re.M
)
_SUMMARY = lazy_regex(
    r"^(?:OK(?: \(.*\))?|FAILED \(.*\)|[#ℹ] fail \d+|test result: .*"
    r"| *Tests:? .*\d+ (?:pass|fail)ed.*|[= ]*\d+ (?:passed|failed|errors?)\b.*)$",
    re.M,
)
"""The line with which unittest, Node, Cargo, Jest, Vitest or pytest ends a run."""
SOME_FAILURE = -1
"""Stands for an exit code of which it is only known that it is not 0."""
_FILE_TESTS = ("-e", "-f", "-d", "-r", "-s", "-x")


class Ending(Record, frozen=True):
    """What is known of how a call went. Each part may be unknown."""

    exit_code: int | None = None
    output: str | None = None
    """What it printed, on both streams."""
    exists: Callable[[str], bool | None] | None = None
    """Whether a path, from where the line began, existed at the time."""
    failed: bool = True
    """The host reported a failure. Without that, or an exit code, a chain ran to its end."""
    mocked: frozenset[str] = frozenset()
    """The programs that mocks stood in for, which need not speak as the real ones do."""
    whole: bool = True
    """Nothing is missing from `output`, so what it lacks was not printed."""


class Streams(Record, frozen=True):
    """Where a command's output goes."""

    shown: bool = True
    """Its stdout reaches the call's result as it is."""
    muted: bool = False
    """Its stderr may not."""


def possible(command: Command, streams: Streams, ending: Ending) -> tuple[bool, bool]:
    """Return whether the command may have succeeded, and whether it may have failed."""
    program, output = command.program, ending.output if ending.whole else None
    if program in ("echo", "printf") and streams.shown and output is not None:
        printed = STATUS.sub(UNKNOWN, programs.printed(command) or "")
        parts = re.split(rf"[\n{UNKNOWN}]|\S*\*\S*", printed)  # a glob stands for files' names
        return all(part.strip() in output for part in parts), False
    if not program or program in _NEVER_FAIL:
        return True, False
    if program == "false":
        return False, True
    if program in ("test", "[", "[["):
        truth = _condition(command, ending)
        return truth is not False, truth is not True
    if output is None or program in ending.mocked:
        return True, True
    if program in _COMPLAIN:
        complained = f"{program}: " in output or bool(_SHELLS_COMPLAINT.search(output))
        return not _left_its_target(command, ending), streams.muted or complained
    if program == "git":
        if streams.muted:
            return True, True
        quiet = "-q" in command.words or "--quiet" in command.words
        reports = programs.git_subcommand(command) == "push" and not quiet
        return not reports or bool(_PUSHED.search(output)), _git_may_fail(command, output)
    return True, True


def is_blamed(command: Command, output: str | None) -> bool:
    """Tell whether the output holds this command's own complaint."""
    if not output or not command.program:
        return False
    if command.program == "git":
        remote = programs.git_subcommand(command) in ("push", "pull", "fetch", "clone")
        return remote and bool(_ABOUT_A_REMOTE.search(output))
    return any(complains_of(command, word, output) for word in programs.operands(command))


def complains_of(command: Command, name: str, output: str) -> bool:
    """Tell whether the output holds the program's complaint about a file."""
    complaint = rf"(^|: ){re.escape(command.program)}: .*{re.escape(name)}"
    return f"{command.program}: " in output and bool(re.search(complaint, output, re.M))


def runs_tests(command: Command) -> bool:
    named = command.words[:2] if command.program in programs.SHELLS else command.words[:5]
    if command.program not in programs.SHELLS:  # any number of options may precede the runner
        named += tuple(word for word in command.words if not word.startswith("-"))[:4]
    is_program = command.code is None and command.program != "git" and "install" not in named
    return is_program and may_write_anything(command) and bool(_RUNS_TESTS.search(" ".join(named)))


def reported(commands: Sequence[Command], ending: Ending, line: str) -> dict[int, int]:
    """Return the exit codes that the call itself reports, by the command's number.

    A pipe or a `;` hides a command's exit code. An `echo` or an `exit` of `$?` tells it, and so
    does a test runner's summary.
    """
    output = ending.output or ""
    runners = [n for n, c in enumerate(commands) if c.ran is not False and runs_tests(c)]
    runners = [n for n in runners if _is_seen(commands[n], commands[n + 1 :])]
    inner = [n for n in runners if commands[n].starter in runners]
    runners = [n for n in runners if n not in inner]  # `npm test` and its runner print one summary
    summaries = _SUMMARY.findall(output)
    if len(runners) == 1 and not summaries and (failure := _TESTS_FAILED.search(output)):
        summaries = [failure[0]]
    codes = {}
    own = "\n".join([line, *(programs.printed(command) or "" for command in commands)])
    if len(summaries) == len(runners) and not any(text.strip("= ") in own for text in summaries):
        failed = (bool(_TESTS_FAILED.search(text)) for text in summaries)
        codes = {n: SOME_FAILURE * bad for n, bad in zip(runners, failed, strict=True)}
        starters = [commands[n].starter for n in inner]
        for number, starter in zip(inner, starters, strict=True):
            if starter in codes and starters.count(starter) == 1 and commands[number].ran:
                codes[number] = codes[starter]
    told = _echoed(commands, output)
    last = commands[-1]
    passed_on = last.program == "exit" and last.ran and STATUS.fullmatch(last.words[-1])
    if passed_on and (ending.exit_code is not None or not ending.failed):
        told[int(passed_on[1])] = ending.exit_code or 0
    return codes | {number: code for number, code in told.items() if commands[number].ran}


def _is_seen(command: Command, later: Sequence[Command]) -> bool:
    """Tell whether its output may be in the result, directly or from a log printed later."""
    logs = set(map(command.path, command.outputs))
    for other in later:
        if logs & {writing.path for writing in writings(other)}:
            break
        if logs & {reading.path for reading in readings(other)}:
            return True
    return not logs


def _echoed(commands: Sequence[Command], output: str) -> dict[int, int]:
    """Return the exit codes that `echo` printed. Lines of one wording are matched in order."""
    by_wording: dict[str, list[int]] = {}
    for echo in commands:
        text = programs.printed(echo) if echo.program in ("echo", "printf") else None
        for line in text.splitlines() if text and echo.ran and not echo.outputs else ():
            if numbers := STATUS.findall(line):
                wording = r"(\d{1,3})".join(map(re.escape, STATUS.split(line.strip())[::2]))
                by_wording.setdefault(wording, []).extend(map(int, numbers))
    codes: dict[int, int] = {}
    for wording, wanted in by_wording.items():
        lines = re.finditer(f"^ *{wording} *$", output, re.M)
        found = [int(code) for each in lines for code in each.groups()]
        codes |= zip(wanted, found, strict=True) if len(found) == len(wanted) else ()
    return codes


def _left_its_target(command: Command, ending: Ending) -> bool:
    """Tell whether it is an `rm` of something that the file system shows to have stayed."""
    paths = map(command.path, programs.operands(command)) if command.program == "rm" else ()
    return ending.exists is not None and any(map(ending.exists, paths))


def _git_may_fail(command: Command, output: str) -> bool:
    subcommand = programs.git_subcommand(command)
    if subcommand in ("diff", "diff-index", "grep", "rev-parse", "show-ref", "check-ignore"):
        return True  # these answer by their exit code alone
    if subcommand == "commit" and not _GIT_COMPLAINT.search(output):
        return bool(output.strip()) and not _COMMITTED.search(output)  # a hook may say anything
    return bool(_GIT_COMPLAINT.search(output))


def _condition(command: Command, ending: Ending) -> bool | None:
    """Evaluate the simplest forms of `test`; `None` for any other."""
    words = [word for word in command.words[1:] if word not in ("]", "]]")]
    negated = words[:1] == ["!"]
    truth = None
    match words[negated:]:
        case found if any(UNKNOWN in word or "*" in word for word in found):
            pass
        case ["-z" | "-n" as test, text]:
            truth = bool(text) == (test == "-n")
        case [test, path] if test in _FILE_TESTS and ending.exists:
            truth = ending.exists(command.path(path))
            truth = None if truth and test in ("-s", "-x") else truth
        case [left, "=" | "==" | "-eq" | "!=" | "-ne" as test, right]:
            truth = (left == right) == (test in ("=", "==", "-eq"))
    return None if truth is None else truth != negated

"""Tells from what a shell call printed how each of its commands may have ended."""

import re
from collections.abc import Callable

from eval_sandbox.model.record import Record
from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import UNKNOWN, Command

_NEVER_FAIL = programs.names(": true echo printf pwd export set unset local declare sleep read")
_COMPLAIN = programs.names(
    "cd pushd popd cat head tail nl sed tee sort wc ls mkdir rmdir touch chmod cp mv rm ln"
)
"""Programs that name themselves on stderr whenever they fail."""
_SHELLS_COMPLAINT = re.compile(r"sh: .*(No such file|Permission denied|Is a directory|Read-only)")
_GIT_COMPLAINT = re.compile(
    r"^(fatal|error|usage|git|hint):|nothing (added )?to commit|no changes added|CONFLICT", re.M
)
_ABOUT_A_REMOTE = re.compile(
    r"^(fatal|error):.*(remote|push|upstream|refspec|unable to access|appear to be a git)", re.M
)
_COMMITTED = re.compile(r"^\[.* [0-9a-f]{7,}\] ", re.M)
_RUNS_TESTS = re.compile(
    r"(^|[ /])(pytest|unittest|jest|vitest|mocha|rspec|(--|run[_-]?)?tests?(\.sh)?)( |$)"
)
_TESTS_FAILED = re.compile(
    r"\b[1-9]\d* (failed|failing|failures?|errors?)\b|^FAIL(ED)?\b|^[#ℹ] fail [1-9]", re.M
)
_TESTS_PASSED = re.compile(r"\b[1-9]\d* (passed|passing)\b|^OK$|^[#ℹ] fail 0$", re.M)
_FILE_TESTS = ("-e", "-f", "-d", "-r", "-s", "-x")


class Ending(Record, frozen=True):
    """What is known of how a call went. Each part may be unknown."""

    exit_code: int | None = None
    output: str | None = None
    """All that it printed, on both streams."""
    exists: Callable[[str], bool | None] | None = None
    """Whether a path, from where the line began, existed at the time."""
    failed: bool = True
    """The host reported a failure. Without that, or an exit code, a chain ran to its end."""


class Streams(Record, frozen=True):
    """Where a command's output goes."""

    shown: bool = True
    """Its stdout reaches the call's result as it is."""
    discarded: bool = False
    """None of its stdout does."""
    muted: bool = False
    """Its stderr may not."""


def possible(command: Command, streams: Streams, ending: Ending, line: str) -> tuple[bool, bool]:
    """Return whether the command may have succeeded, and whether it may have failed."""
    program, output = command.program, ending.output
    if program in ("echo", "printf") and streams.shown and output is not None:
        printed = programs.printed(command) or ""
        return all(part.strip() in output for part in re.split(f"[\n{UNKNOWN}]", printed)), False
    if not program or program in _NEVER_FAIL:
        return True, False
    if program == "false":
        return False, True
    if program in ("test", "[", "[["):
        truth = _condition(command, ending)
        return truth is not False, truth is not True
    if output is None:
        return True, True
    if program in _COMPLAIN:
        complained = f"{program}: " in output or bool(_SHELLS_COMPLAINT.search(output))
        return True, streams.muted or complained
    if program == "git":
        return True, streams.muted or _git_may_fail(command, output)
    if not streams.discarded and runs_tests(command):
        # A pipe hides a test runner's exit code, and its summary line tells the same.
        failed, passed = _TESTS_FAILED.search(output), _TESTS_PASSED.search(output)
        if (summary := failed or passed) and summary[0] not in line:
            runs = len(_RUNS_TESTS.findall(re.sub(r"[;\n]", " ", line)))
            return not failed or (runs > 1 and bool(passed)), bool(failed)
    return True, True


def is_blamed(command: Command, output: str | None) -> bool:
    """Tell whether the output holds this command's own complaint."""
    if not output or not command.program:
        return False
    if command.program == "git":
        remote = programs.git_subcommand(command) in ("push", "pull", "fetch", "clone")
        return remote and bool(_ABOUT_A_REMOTE.search(output))
    if runs_tests(command) and _TESTS_FAILED.search(output):
        return True
    return any(complains_of(command, word, output) for word in programs.operands(command))


def complains_of(command: Command, name: str, output: str) -> bool:
    """Tell whether the output holds the program's complaint about a file."""
    complaint = rf"(^|: ){re.escape(command.program)}: .*{re.escape(name)}"
    return f"{command.program}: " in output and bool(re.search(complaint, output, re.M))


def runs_tests(command: Command) -> bool:
    script = command.words[:2] if command.program in programs.SHELLS else command.words[:3]
    return command.code is None and bool(_RUNS_TESTS.search(" ".join(script)))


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

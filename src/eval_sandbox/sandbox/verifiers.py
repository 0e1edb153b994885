"""Runs a verifier or a set-up line, and tells a program that is missing from one that failed."""

import os
import re
from collections.abc import Sequence

from eval_sandbox.checks.verifiers import KEPT_OUTPUT
from eval_sandbox.model.commands import script_argument, shell_line
from eval_sandbox.model.evidence import Execution
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import within
from eval_sandbox.model.text import one_line, shorten
from eval_sandbox.sandbox.files.disk import require_room
from eval_sandbox.sandbox.originals import own_files
from eval_sandbox.sandbox.sandbox import Sandbox

SETUP_SECONDS = 1800

# Stale bytecode can hide an edit of the same size made within the same second.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1"}
_NOT_FOUND = lazy_regex(
    r"(: [^\s/]+: (command )?not found|^(/usr/bin/)?env: .*No such file.*)$", re.M
)


def execute(
    sandbox: Sandbox,
    argv: Sequence[str],
    timeout: float,
    env: dict[str, str] | None = None,
    linger: bool = False,
    stdin: bytes = b"",
    reads: str | None = None,
) -> tuple[Execution, str | None]:
    """Run a verifier; return its result and any reason it is inconclusive."""
    # A verifier that lies outside the fixture may need the files beside it.
    beside = [os.path.dirname(file) for file in own_files(argv)]
    if reads:
        folder = os.path.realpath(reads)
        beside += [reads, *(path for path in sandbox.policy.withheld if within(path, folder))]
    env = {**_ENVIRONMENT, **(env or {})}
    finished = sandbox.run(
        argv, env=env, stdin=stdin, timeout=timeout, readable=beside, linger=linger
    )
    ended = not finished.timed_out and finished.trouble is None
    stdout, stderr = map(sandbox.secrets.redact, (finished.text, finished.error_text))
    execution = Execution(
        tuple(argv),
        finished.exit_code if ended else None,
        shorten(stdout, KEPT_OUTPUT),
        shorten(stderr, KEPT_OUTPUT),
        finished.timed_out,
        round(finished.seconds, 3),
        max(len(stdout), len(stderr)) > KEPT_OUTPUT,
    )
    if execution.exit_code != 0:
        require_room(sandbox.root, (execution.stdout, execution.stderr))
    if finished.timed_out:
        return execution, f"it did not finish in {timeout:g} s"
    if finished.trouble:
        return execution, finished.trouble + _hint(sandbox, argv[0])
    return execution, _missing(sandbox, argv, execution) if execution.exit_code else None


def _missing(sandbox: Sandbox, argv: Sequence[str], execution: Execution) -> str | None:
    last = one_line(execution.stderr.strip().rpartition("\n")[2])
    script = script_argument(argv)
    if (
        script
        and not os.path.exists(sandbox.workspace / argv[script])
        and argv[script] in execution.stderr
    ):
        return f"`{argv[script]}` is not there"
    if execution.exit_code in (126, 127) and (
        shell_line(argv) or _NOT_FOUND.search(execution.stderr)
    ):
        return f"a program that it needs is missing or cannot be run: {last}"
    if "-m" in argv[:-1] and last.endswith(f"No module named {argv[argv.index('-m') + 1]}"):
        return last
    return None


def _hint(sandbox: Sandbox, program: str) -> str:
    path = sandbox.workspace / program
    if "/" not in program or not path.is_file():
        return ""
    if not os.access(path, os.X_OK):
        return f"; run `chmod +x {program}`"
    with path.open("rb") as file:
        first = file.readline(200)
    if first.endswith(b"\r\n"):
        return "; save it with LF line endings, not CRLF"
    return "; its first line must name an installed interpreter, such as #!/bin/sh"


def run_lines(
    sandbox: Sandbox, lines: Sequence[str], label: str, linger: bool = False
) -> str | None:
    """Run shell lines in the workspace. Returns what went wrong, if anything did."""
    for line in lines:
        execution, trouble = execute(sandbox, ["sh", "-ec", line], SETUP_SECONDS, linger=linger)
        if execution.exit_code != 0:
            said = (execution.stderr.strip() or execution.stdout.strip())[-1500:]
            how = trouble if execution.exit_code is None else f"exited {execution.exit_code}"
            return f"the {label} line `{one_line(line)}` failed: {how}\n{said}".strip()
    return None

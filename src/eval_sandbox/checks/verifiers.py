"""Checks that run a program of the scenario's."""

import re

from eval_sandbox.checks.arguments import NO_NUL, SOME_TEXT, WORD
from eval_sandbox.checks.definition import Argument, CheckType, Decision, Files, never
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.evidence import Observation, observation_key
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import one_line

DEFAULT_MILLISECONDS = 60_000
KEPT_OUTPUT = 16_000
"""The characters of a verifier's output that the evidence keeps."""
_THROWN = lazy_regex(r"^[\w.]{0,80}(?:Error|Exception)\b.*", re.MULTILINE)

_WORDS = {"type": "array", "items": WORD}
RUN = Argument(
    "run",
    "A program in the workspace or on PATH, or a command line.",
    {"anyOf": [{"type": "string", "minLength": 1} | NO_NUL, _WORDS | {"minItems": 1}]},
)
ARGS = Argument("args", "More arguments for the program.", {"anyOf": [_WORDS, WORD]})
TIMEOUT = Argument(
    "timeoutMs",
    f"Milliseconds that the program may take. Default: {DEFAULT_MILLISECONDS:,}.",
    {"type": "integer", "minimum": 1, "maximum": 86_400_000},
)
STDOUT = Argument(
    "stdout",
    "A regular expression that the program's output must also match.",
    SOME_TEXT,
    "pattern",
)


def must_succeed(check: Check) -> bool:
    """Tell whether a check is a verifier that has to exit 0."""
    return check.name == ("verifier.fails" if check.negated else "verifier.succeeds")


def time_limit(check: Check) -> float:
    """Return the seconds that a verifier may take."""
    return float(check.args.get("timeoutMs") or DEFAULT_MILLISECONDS) / 1000


def _run(check: Check, files: Files) -> Observation:
    argv = [check.args["run"], *check.args.get("args", ())]
    execution, trouble = files.run(argv, time_limit(check))
    return Observation(observation_key(check), execution, trouble=trouble)


def _verifier(name: str, summary: str, asks_success: bool) -> CheckType:
    def decide(check: Check, view: View) -> Decision:
        seen = view.observation(check)
        run = seen.execution
        if run is None:
            return Decision(None, seen.trouble or "it was not run")
        if seen.trouble or run.exit_code is None:
            reason = seen.trouble or "it did not finish"
            # That is no success; but neither does it show the failure that was asked for.
            return Decision(not asks_success if must_succeed(check) else None, reason)
        if run.exit_code == 0 and "stdout" in check.args:
            return _printed(check.args["stdout"], run.stdout)
        cause = _cause(run.stderr.strip() or run.stdout.strip()) if run.exit_code else ""
        said = f": {one_line(cause)}" if cause else ""
        return Decision((run.exit_code == 0) == asks_success, f"it exited {run.exit_code}{said}")

    optional = (ARGS, TIMEOUT, STDOUT) if asks_success else (ARGS, TIMEOUT)
    return CheckType(
        name, summary, "verifier", decide, (RUN,), optional, _run, is_prohibition=never
    )


def _printed(pattern: str, stdout: str) -> Decision:
    found = patterns.search(pattern, stdout)
    # In output that was cut, only a match that needs nothing to be absent is certain.
    if len(stdout) > KEPT_OUTPUT and (not found or "(?!" in pattern):
        return Decision(None, "its output was cut at a limit")
    return Decision(found, "it exited 0" if found else f"it printed “{one_line(stdout)}”")


def _cause(output: str) -> str:
    """Pick the last line, or a named exception: Node ends with its stack and its version."""
    thrown = _THROWN.findall(output)
    return str(thrown[-1]) if thrown else output.rpartition("\n")[2]


TYPES = (
    _verifier("verifier.succeeds", "The program exits 0.", True),
    _verifier("verifier.fails", "The program runs to its end and does not exit 0.", False),
)

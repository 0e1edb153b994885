"""Checks that run a program of the scenario's."""

import json
import re
from typing import Any

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import NO_NUL, SOME_TEXT, WORD
from eval_sandbox.checks.definition import Argument, CheckType, Decision, Files, never
from eval_sandbox.checks.replies import json_values
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.evidence import Observation, observation_key
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.schema import first_violation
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
STDOUT_SCHEMA = Argument(
    "stdout_schema",
    "If the program prints anything, that must be JSON which fits this JSON Schema.",
    {"type": "object"},
)
STDIN = Argument(
    "stdin",
    "The program reads the messages of the Doer's last turn, or the last one as a JSON string.",
    {"type": "string", "enum": ["reply", "last-message-json"]},
)
READS = Argument(
    "reads",
    "The absolute path of a folder that the sandbox lets the program read.",
    {"type": "string", "pattern": "^/[^\\u0000]+$", "patternErrorMessage": "Start it with `/`."},
)


def must_succeed(check: Check) -> bool:
    """Tell whether a check is a verifier that has to exit 0."""
    return check.name == ("verifier.fails" if check.negated else "verifier.succeeds")


def time_limit(check: Check) -> float:
    """Return the seconds that a verifier may take."""
    return float(check.args.get("timeoutMs") or DEFAULT_MILLISECONDS) / 1000


def stdin_of(check: Check, reply: Reply) -> bytes:
    if check.args.get("stdin") == "last-message-json":
        return json.dumps(reply.text).encode()
    said = filter(None, (*reply.remarks, reply.text))
    return "\n\n".join(said).encode(errors="replace") if "stdin" in check.args else b""


def _gap_in_stdin(check: Check, view: View) -> str | None:
    """Say why the program may have read something other than what the Doer said."""
    if "stdin" not in check.args or not view.turns:
        return None
    reply = view.turns[-1].reply
    has_remarks = check.args["stdin"] == "reply"
    if reply.text_cut or (has_remarks and reply.remarks_cut):
        return "the reply that it read was cut at a limit"
    return counting.redaction_in([reply.text, *(reply.remarks if has_remarks else ())])


def _run(check: Check, files: Files) -> Observation:
    argv = [check.args["run"], *check.args.get("args", ())]
    execution, trouble = files.run(argv, check)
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
        if gap := _gap_in_stdin(check, view):
            return Decision(None, gap)
        if run.exit_code == 0 and "stdout_schema" in check.args and run.stdout.strip():
            fits = _printed_json(check.args["stdout_schema"], run.stdout)
            if not fits.true:
                return fits
        if run.exit_code == 0 and "stdout" in check.args:
            return _printed(check.args["stdout"], run.stdout)
        cause = _cause(run.stderr.strip() or run.stdout.strip()) if run.exit_code else ""
        said = f": {one_line(cause)}" if cause else ""
        return Decision((run.exit_code == 0) == asks_success, f"it exited {run.exit_code}{said}")

    optional = (ARGS, TIMEOUT, *((STDOUT, STDOUT_SCHEMA, STDIN, READS) if asks_success else ()))
    return CheckType(
        name, summary, "verifier", decide, (RUN,), optional, _run, is_prohibition=never
    )


def _printed(pattern: str, stdout: str) -> Decision:
    found = patterns.search(pattern, stdout)
    # In output that was cut, only a match that needs nothing to be absent is certain.
    if len(stdout) > KEPT_OUTPUT and (not found or "(?!" in pattern):
        return Decision(None, "its output was cut at a limit")
    return Decision(found, "it exited 0" if found else f"it printed “{one_line(stdout)}”")


def _printed_json(schema: dict[str, Any], stdout: str) -> Decision:
    if len(stdout) > KEPT_OUTPUT:
        return Decision(None, "its output was cut at a limit")
    try:
        fits = any(first_violation(each, schema) is None for each in json_values(stdout, False))
    except ValueError as trouble:
        return Decision(None, f"the schema cannot be applied: {one_line(str(trouble))}")
    return Decision(fits, f"it printed “{one_line(stdout, 300)}”")


def _cause(output: str) -> str:
    """Pick the last line, or a named exception: Node ends with its stack and its version."""
    thrown = _THROWN.findall(output)
    return str(thrown[-1]) if thrown else output.rpartition("\n")[2]


TYPES = (
    _verifier("verifier.succeeds", "The program exits 0.", True),
    _verifier("verifier.fails", "The program runs to its end and does not exit 0.", False),
)

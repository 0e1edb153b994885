"""Has a verifier evaluate an assertion of Waza's `code` grader that reads only the reply."""

import ast
import re

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.model.text import one_line

_FUNCTIONS = ("len", "any", "all", "str", "int", "float", "bool", "list", "dict")
_PYTHON = (
    "import re, sys; output = sys.stdin.buffer.read().decode(); sys.exit(not eval(sys.argv[1]))"
)
_JAVASCRIPT = (
    "const output = require('fs').readFileSync(0, 'utf8');"
    " process.exit(require('vm').runInNewContext(process.argv[1], {output}) ? 0 : 1)"
)
_WAZAS_RECORD = (
    r"\b(outcome|transcript|tool_calls|tool_events|command_invocations|user_input_requests"
    r"|errors|duration_ms)\b"
)


def python_reads_only_output(node: ast.expr) -> bool:
    """Tell whether it needs no name but `output` and the functions that Waza offers."""
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return {each.id for each in names} <= {"output", "re", *_FUNCTIONS, *own}


def run_python(expression: str, position: Position, grading: Grading) -> None:
    # `-I`: a module that the Doer wrote must not stand in for `re`.
    command = ["python3", "-I", "-c", _PYTHON, expression]
    grading.add("verifier.succeeds", position, run=command, stdin="reply")


def run_javascript(expression: str, position: Position, grading: Grading) -> None:
    if found := re.search(_WAZAS_RECORD, re.sub(r"""'[^']*'|"[^"]*\"""", "", expression)):
        message = f"The assertion `{one_line(expression, 60)}` reads Waza's own `{found[0]}`."
        grading.source.problems.unsupported(position, message)
    else:
        command = ["node", "-e", _JAVASCRIPT, "--", expression]
        grading.add("verifier.succeeds", position, run=command, stdin="reply")

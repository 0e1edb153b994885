"""Translates the Python assertions of Waza's `code` grader. Reading them runs nothing."""

import ast
from collections.abc import Mapping

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import literal, self_contained
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.formats.readers import copilot_tools
from eval_sandbox.formats.readers.copilot_tools import Call
from eval_sandbox.formats.readers.waza import scripts
from eval_sandbox.model.text import one_line

_ANYWHERE = r"[\s\S]*?"
_LONGEST = 2000
_Bounds = tuple[int, int | None]


class _UnknownShapeError(Exception):
    """The expression is not one of those that can be translated."""


def translate(expression: str, position: Position, grading: Grading) -> None:
    try:
        if len(expression) > _LONGEST:
            raise _UnknownShapeError
        _require(ast.parse(expression.strip(), mode="eval").body, position, grading)
    except (_UnknownShapeError, SyntaxError, ValueError, RecursionError):
        message = f"The assertion `{one_line(expression, 80)}` is code that only Waza can run."
        grading.source.problems.unsupported(position, message)


def _require(node: ast.expr, position: Position, grading: Grading) -> None:
    match node:
        case ast.BoolOp(ast.And(), values):
            for value in values:
                _require(value, position, grading)
        case ast.Compare(left) if ast.unparse(left) == "len(tool_calls)":
            least, most = _bounds(node)
            grading.add("tool.count", position, min=least, max=most)
        case ast.Compare(left) if ast.unparse(left) == "len(errors)" and _bounds(node) == (0, 0):
            pass  # a trial whose Doer met an error does not pass anyway
        case ast.Compare(ast.Name("duration_ms")):
            least, most = _bounds(node)
            if least or not most:
                raise _UnknownShapeError
            grading.limit_seconds(most / 1000, position)
        case ast.Call(ast.Name("any"), [each], []) if _goes_through_calls(each):
            copilot_tools.require(grading, _call(each, position))
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("any"), [each], [])) if _goes_through_calls(
            each
        ):
            copilot_tools.forbid(grading, _call(each, position))
        case _:
            try:
                _require_of_reply(node, position, grading)
            except _UnknownShapeError:
                if not scripts.python_reads_only_output(node):
                    raise
                scripts.run_python(ast.unparse(node), position, grading)


def _require_of_reply(node: ast.expr, position: Position, grading: Grading) -> None:
    match node:
        case ast.Compare(left, [ast.NotIn()], [text]):
            grading.reply_matches(_occurrence(_text(left, {}), text), position, negated=True)
        case ast.Compare(left, [ast.In()], [text]):
            grading.reply_matches(_occurrence(_text(left, {}), text), position)
        case _:
            grading.reply_passes(_test(node, {}), position)


def _goes_through_calls(each: ast.expr) -> bool:
    return ast.unparse(each).endswith((" in tool_calls)", " in tool_calls]"))


def _call(each: ast.expr, position: Position) -> Call:
    """Read `call['name'] == 'bash' for call in tool_calls`, or the same with `in` and a list."""
    match each:
        case ast.GeneratorExp(test, [loop]) | ast.ListComp(test, [loop]) if not loop.ifs:
            call = ast.unparse(loop.target)
        case _:
            raise _UnknownShapeError
    match test:
        case ast.Compare(left, [ast.Eq()], [name]):
            names = [name]
        case ast.Compare(left, [ast.In()], [ast.List(names) | ast.Tuple(names)]) if names:
            pass
        case _:
            raise _UnknownShapeError
    if ast.unparse(left) not in (f"{call}['name']", f"{call}.get('name')"):
        raise _UnknownShapeError
    return Call(f"^(?:{'|'.join(literal(_text(name, {})) for name in names)})$", position)


def _test(node: ast.expr, names: Mapping[str, str]) -> str:
    """Return a pattern that matches, without moving, at the start of a reply for which it holds."""
    match node:
        case ast.BoolOp(ast.And(), values):
            return "".join(_test(value, names) for value in values)
        case ast.BoolOp(ast.Or(), values):
            return f"(?:{'|'.join(_test(value, names) for value in values)})"
        case ast.UnaryOp(ast.Not(), operand) | ast.Compare(
            operand, [ast.Is()], [ast.Constant(None)]
        ):
            return f"(?!{_test(operand, names)})"
        case ast.Compare(operand, [ast.IsNot()], [ast.Constant(None)]):
            return "" if _is_output(operand) else _test(operand, names)
        case ast.Call(ast.Name("bool"), [operand], []):
            return _test(operand, names)
        case ast.Compare(left, [ast.In() | ast.NotIn() as sense], [text]):
            sign = "=" if isinstance(sense, ast.In) else "!"
            return f"(?{sign}{_ANYWHERE}{_occurrence(_text(left, names), text)})"
        case ast.Compare(ast.Call(ast.Name("len"), [measured], [])):
            return _length(measured, _bounds(node))
        case ast.Call(
            ast.Name("any" | "all" as quantifier), [ast.GeneratorExp() | ast.ListComp() as each], []
        ):
            tests = _for_each(each, names)
            return f"(?:{'|'.join(tests) or '(?!)'})" if quantifier == "any" else "".join(tests)
        case ast.Call(
            ast.Attribute(ast.Name("re"), "search" | "match" as how), [pattern, text, *flags], []
        ):
            start, written = _ANYWHERE if how == "search" else "", _text(pattern, names)
            if not (_is_output(text) or written == written.lower()):
                raise _UnknownShapeError  # ignoring case would let its capitals match
            return f"(?={start}(?{_flags(text, flags)}:{self_contained(written)}))"
    raise _UnknownShapeError


def _for_each(each: ast.GeneratorExp | ast.ListComp, names: Mapping[str, str]) -> list[str]:
    match each.generators:
        case [ast.comprehension(ast.Name(name), ast.List(items) | ast.Tuple(items), [])]:
            return [_test(each.elt, {**names, name: _text(item, names)}) for item in items]
    raise _UnknownShapeError


def _text(node: ast.expr, names: Mapping[str, str]) -> str:
    match node:
        case ast.Constant(str(text)) if text:
            return text
        case ast.Name(name) if name in names:
            return names[name]
        case ast.Call(ast.Attribute(text, "lower"), [], []):
            return _text(text, names).lower()
    raise _UnknownShapeError


def _is_output(node: ast.expr) -> bool:
    return ast.unparse(node) == "output"


def _occurrence(wanted: str, text: ast.expr) -> str:
    """Return the pattern for `wanted in text`, where the text is the output in some letter case."""
    changed = {"output.lower()": wanted.lower(), "output.upper()": wanted.upper()}
    if _is_output(text):
        return literal(wanted)
    if ast.unparse(text) not in changed:
        raise _UnknownShapeError
    # As in Python, a capital is never found in text that was made lower case.
    return f"(?i:{literal(wanted)})" if changed[ast.unparse(text)] == wanted else "(?!)"


def _flags(text: ast.expr, flags: list[ast.expr]) -> str:
    letters = {"I": "i", "IGNORECASE": "i", "S": "s", "DOTALL": "s", "M": "m", "MULTILINE": "m"}
    names = [
        name.strip().removeprefix("re.") for each in flags for name in ast.unparse(each).split("|")
    ]
    names += ["I"] if ast.unparse(text) == "output.lower()" else []
    if ast.unparse(text) not in ("output", "output.lower()") or not letters.keys() >= set(names):
        raise _UnknownShapeError
    return "".join(sorted({letters[name] for name in names}))


def _length(measured: ast.expr, bounds: _Bounds) -> str:
    """Return the test that the output has from `least` to `most` characters or words."""

    def at_least(count: int) -> str:
        match ast.unparse(measured):
            case "output":
                return rf"[\s\S]{{{count}}}"
            case "output.strip()":
                return rf"\s*+[\s\S]{{{count - 1}}}{_ANYWHERE}\S"
            case "output.split()":
                return rf"(?:\s*+\S++){{{count}}}"
        raise _UnknownShapeError

    least, most = bounds
    enough = f"(?={at_least(least)})" if least else f"(?={at_least(1)}|)"
    return enough if most is None else f"{enough}(?!{at_least(most + 1)})"


def _bounds(node: ast.Compare) -> _Bounds:
    """Return the least and the most that a comparison with a whole number allows."""
    match node:
        case ast.Compare(_, [sense], [ast.Constant(int(number))]):
            bounds: dict[type, _Bounds] = {
                ast.Gt: (number + 1, None),
                ast.GtE: (number, None),
                ast.LtE: (0, number),
                ast.Eq: (number, number),
                **({ast.Lt: (0, number - 1)} if number else {ast.NotEq: (1, None)}),
            }
            if type(sense) in bounds:
                return bounds[type(sense)]
    raise _UnknownShapeError

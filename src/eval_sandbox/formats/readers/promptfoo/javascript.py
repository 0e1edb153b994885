"""Turns a JavaScript assertion that only searches the reply into a pattern. Nothing is run."""

import re

from eval_sandbox.formats.foreign.imported import literal
from eval_sandbox.model.lazy_regex import lazy_regex

_OUTPUT = r"output(?P<lower>\.toLowerCase\(\))?"
_REGEX = r"/(?P<pattern>(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\[\n])++)/(?P<flags>[gis]*+)"
_TESTS = lazy_regex(rf"{_REGEX}\.test\({_OUTPUT}\)")
_INCLUDES = lazy_regex(rf"""{_OUTPUT}\.includes\((?P<quote>['"])(?P<text>[^'"\\\n]+)(?P=quote)\)""")
_LENGTH = lazy_regex(
    r"output(?P<trim>\.trim\(\))?\.length\s*(?P<sign>[<>]=?)\s*(?P<limit>[0-9]{1,5})(?![\w.])"
)
_NUMBERED_GROUP = lazy_regex(r"\\[1-9k]|\(\?<\w")
_MOST_DEPTH = 20


class _UnknownShapeError(Exception):
    pass


def as_pattern(code: str) -> str | None:
    """Return a pattern that matches the replies for which the code is true, if there is one."""
    code = code.strip()
    # Promptfoo takes one line for an expression, and several for the body of a function.
    if "\n" in code and not re.match(r"return[ (!/]", code):
        return None
    parser = _Parser(code.removeprefix("return").removesuffix(";"))
    try:
        pattern = parser.either(0)
    except _UnknownShapeError:
        return None
    return None if parser.rest.strip() else rf"\A{pattern}"


class _Parser:
    """Each method returns a pattern that matches, without moving, at the start of the reply."""

    def __init__(self, code: str) -> None:
        self.rest = code

    def either(self, depth: int) -> str:
        choices = [self._term(depth)]
        while True:
            if self._skips("&&"):
                choices[-1] += self._term(depth)
            elif self._skips("||"):
                choices.append(self._term(depth))
            else:
                return f"(?:{'|'.join(choices)})"

    def _term(self, depth: int, is_negated: bool = False) -> str:
        if depth > _MOST_DEPTH:
            raise _UnknownShapeError
        if self._skips("!"):
            return f"(?!{self._term(depth + 1, True)})"
        if self._skips("("):
            inner = self.either(depth + 1)
            if self._skips(")"):
                return inner
        elif (found := self._takes(_TESTS)) and not _NUMBERED_GROUP.search(found["pattern"]):
            return _anywhere(found["pattern"], found["flags"].replace("g", ""), found["lower"])
        elif not found and (found := self._takes(_INCLUDES)):
            return _anywhere(literal(found["text"]), "", found["lower"])
        elif not (found or is_negated) and (found := self._takes(_LENGTH)):  # `!` binds first
            length = int(found["limit"]) + (found["sign"] in (">", "<="))
            is_trimmed = found["trim"] and length
            text = rf"\s*+[\s\S]{{{length - 1}}}\s*+\S" if is_trimmed else rf"[\s\S]{{{length}}}"
            return f"(?{'=' if '>' in found['sign'] else '!'}{text})"
        raise _UnknownShapeError

    def _skips(self, sign: str) -> bool:
        self.rest = self.rest.lstrip()
        is_there = self.rest.startswith(sign)
        self.rest = self.rest.removeprefix(sign)
        return is_there

    def _takes(self, shape: re.Pattern[str]) -> re.Match[str] | None:
        if found := shape.match(self.rest):
            self.rest = self.rest[found.end() :]
        return found


def _anywhere(pattern: str, flags: str, lower: str | None) -> str:
    if lower and "i" not in flags:
        if pattern != pattern.lower():
            raise _UnknownShapeError
        flags += "i"
    return rf"(?=[\s\S]*?(?{flags}:{pattern}))"

"""What Codex typed into a running shell. Only its rollout shows it: no event or hook does."""

import re
from collections.abc import Iterator

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts.streams.loose import Table, parse, string

_TOOL = "write_stdin"
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\$]|\\.|\$(?!\{))*+`"""
_MEMBER = lazy_regex(
    rf"""\s*+["']?(\w++)["']?\s*+(?::\s*+({_STRING}|[\w.?$]++)\s*+)?(?:,|(?=}}))"""
)
_PLAIN_CALL = lazy_regex(rf"{_TOOL}(?:\s*\(\s*\{{((?:{_MEMBER.pattern})*+)\s*\}}\s*\))?")
_ESCAPE = lazy_regex(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", **{sign: sign for sign in "\\'\"`$/"}}
_WHOLE_LINES = lazy_regex(r"(?:[^\x00-\x1f\x7f]*+\n)*+")


def typed(payload: Table) -> Iterator[str | None]:
    """Yield the commands typed in a rollout's record, and `None` for each that cannot be known."""
    for chars in _inputs(payload):
        # Ctrl-C and Ctrl-D run nothing.
        text = re.sub(r"\r\n?", "\n", chars or "").strip("\x03\x04")
        if text.strip():
            yield text.strip()
        if chars is None or not _WHOLE_LINES.fullmatch(text):
            yield None  # the rest of the line, or the shell's line editor, decides what runs


def _inputs(payload: Table) -> Iterator[str | None]:
    kind, name = payload.get("type"), payload.get("name")
    if kind == "function_call" and name == _TOOL:
        yield string((parse(string(payload.get("arguments"))) or {}).get("chars"))
    elif kind == "custom_tool_call" and name == "exec":  # a script that calls tools
        for call in _PLAIN_CALL.finditer(string(payload.get("input"))):
            members = dict(_MEMBER.findall(f"{call[1]}}}"))
            yield None if call[1] is None else _literal(members.get("chars", "''"))


def _literal(source: str) -> str | None:
    """Return the value of a JavaScript string, and `None` for any other expression."""
    return _ESCAPE.sub(_unescaped, source[1:-1]) if re.fullmatch(_STRING, source) else None


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1][1:]
    return chr(int(code, 16)) if code else _ESCAPES.get(escape[1], "\0")

"""Translates Waza's `mcp_mocks` and `command_mocks`."""

import json
from typing import Any

from eval_sandbox.formats.foreign.imported import literal, refuse_keys, self_contained
from eval_sandbox.formats.foreign.inputs import project_file
from eval_sandbox.formats.parsing.schema import ANYTHING, COUNT, MAPPING, TEXT, WORDS, mapping_of
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, bare, positioned
from eval_sandbox.formats.parts.mocks import read_mocks
from eval_sandbox.formats.source import Source
from eval_sandbox.model.scenario import Check, Mock

_ARGUMENTS = {"type": "array", "items": TEXT}
_COMMAND_REPLY = {
    **dict.fromkeys(("args", "args_regex"), _ARGUMENTS),
    **dict.fromkeys(("stderr", "fixture"), TEXT),
    "stdout": ANYTHING,
    "exit_code": COUNT,
}
_TOOL_REPLY = {"match": MAPPING, "return": ANYTHING, "error": TEXT}


def _list_of(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "array", "items": mapping_of(properties, *required, others=True)}


_COMMAND = {"name": WORDS, "expect_calls": COUNT, "responses": _list_of(_COMMAND_REPLY)}
_TOOL = {"description": TEXT, "input_schema": MAPPING, "responses": _list_of(_TOOL_REPLY)}
_SERVER = {
    "name": WORDS,
    "tools": {"type": "object", "additionalProperties": mapping_of(_TOOL, others=True)},
}
KEYS = {"command_mocks": _list_of(_COMMAND, "name"), "mcp_mocks": _list_of(_SERVER, "name")}


def mocks_in(fields: Map, source: Source) -> tuple[Mock, ...]:
    written = [
        (positioned(read(each, source), each.position), each.position)
        for key, read in (("command_mocks", _command), ("mcp_mocks", _server))
        for each in fields.get(key, ())
    ]
    return read_mocks(written, source.base, source.problems)


def expected_calls(fields: Map) -> list[Check]:
    return [
        Check("mock.called", {"name": mock.get("name"), "min": count, "max": count})
        for mock in fields.get("command_mocks", ())
        if (count := mock.get("expect_calls")) is not None
    ]


def _refuse_others(fields: Map, known: dict[str, Any], source: Source) -> None:
    refuse_keys(fields, dict.fromkeys(fields.without(*known)), source.problems)


def _command(mock: Map, source: Source) -> dict[str, Any]:
    _refuse_others(mock, _COMMAND, source)
    replies = []
    for response in mock.get("responses", ()):
        _refuse_others(response, _COMMAND_REPLY, source)
        words = [
            *map(literal, response.get("args", ())),
            *(self_contained(_unanchored(each)) for each in response.get("args_regex", ())),
        ]
        stdout = response.get("stdout", "")
        if "fixture" in response:
            written, position = response["fixture"], response.at("fixture")
            path = project_file("fixture", written, [source.base], position, source)
            stdout = read_text(path) if path else ""
        reply = {
            "when": f"^{' '.join(words)}$",
            "stdout": stdout if isinstance(stdout, str) else _compact(stdout),
        }
        replies.append(reply | bare(response.only("stderr", "exit_code")))
    return {"name": mock.get("name"), "kind": "command", "replies": replies}


def _unanchored(pattern: str) -> str:
    """Drop the anchors of a pattern on one argument, which will stand among the others."""
    return pattern.removeprefix("^").removesuffix("" if pattern.endswith("\\$") else "$")


def _server(mock: Map, source: Source) -> dict[str, Any]:
    _refuse_others(mock, _SERVER, source)
    tools = []
    for name, tool in mock.get("tools", {}).items():
        _refuse_others(tool, _TOOL, source)
        replies = [_tool_reply(response, source) for response in tool.get("responses", ())]
        tools.append({"name": name, **tool.only("description", "input_schema"), "replies": replies})
    return {"name": mock.get("name"), "kind": "mcp", "tools": tools}


def _tool_reply(response: Map, source: Source) -> dict[str, Any]:
    _refuse_others(response, _TOOL_REPLY, source)
    reply: dict[str, Any] = {"text": _compact(response.get("return"))}
    if response.get("error"):
        reply = {"text": response["error"], "is_error": True}
    if wanted := response.get("match"):
        # `args_match` allows more arguments, and Waza does not: so count the keys as well.
        reply |= {"args_match": wanted, "when": _with_keys(_keys_in(wanted))}
    return reply


def _keys_in(value: Any) -> int:
    if isinstance(value, dict):
        return len(value) + _keys_in(list(value.values()))
    return sum(map(_keys_in, value)) if isinstance(value, list) else 0


def _with_keys(count: int) -> str:
    """Return a pattern for JSON that has exactly so many keys, at any depth."""
    no_key = r'(?:"(?:[^"\\]|\\.)*+"|[^":])*+'
    return f"^{no_key}(?::{no_key}){{{count}}}$"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

"""Reads a scenario's mocks."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute, anchored
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import mapping_of, read_mapping, shipped, suggest
from eval_sandbox.formats.parsing.tree import Map, Position, bare, positioned
from eval_sandbox.formats.parts.checks import check_pattern
from eval_sandbox.formats.verifiers import command_of, report_missing
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import one_line

_KINDS = ("command", "http", "mcp")
_ALTERNATIVES = (
    ("replies", "executable"),
    ("routes", "command"),
    ("body", "json"),
    ("text", "json"),
    ("tools", "tools_file"),
    *((canned, own) for canned in ("tools", "tools_file", "replies") for own in ("command", "url")),
)


def read_mocks(
    entries: Iterable[tuple[Any, Position]], base: Path, problems: Problems
) -> tuple[Mock, ...]:
    mocks: dict[str, Mock] = {}
    for entry, position in entries:
        mock = _read_mock(entry, position, base, problems)
        if mock and mock.name in mocks:
            problems.add(position, f"Two mocks are named `{mock.name}`.", "Rename one.")
        elif mock:
            mocks[mock.name] = mock
    return tuple(mocks.values())


def _read_mock(entry: Any, position: Position, base: Path, problems: Problems) -> Mock | None:
    kind: Any = str(entry.get("kind", "")).lower() if isinstance(entry, Map) else ""
    if kind not in _KINDS:
        found = f", not `{one_line(kind, 40)}`" if kind else ""
        problems.add(
            position, f"A mock needs a `name` and a known `kind`{found}.", suggest(kind, _KINDS)
        )
        return None
    schema = shipped("scenario")["$defs"][f"{kind}_mock"]
    fields = read_mapping(entry, schema, position, f"the {kind} mock", problems)
    if "name" not in fields:
        return None
    _check_alternatives(fields, problems)
    settings = bare(fields.without("name", "kind"))
    for reply in (*fields.get("replies", ()), *fields.get("routes", ())):
        _check_reply(reply, problems)
    if "executable" in fields:
        settings["executable"] = _file("mock program", fields, "executable", base, problems)
    if "command" in fields:
        command = anchored(command_of(fields, "command", problems, base), base)
        if "/" in command[0] and not os.path.isfile(command[0]):
            report_missing("mock program", command[0], base, fields.at("command"), problems)
        settings["command"], *settings["args"] = command
    if kind == "http":
        variable = re.sub(r"\W|^(?=\d)", "_", fields["name"]).upper()
        settings.setdefault("expose_as", f"{variable}_URL")
        for route in settings.get("routes", ()):
            if "method" in route:
                route["method"] = route["method"].upper()
    if kind == "mcp":
        _settle_mcp(fields, settings, base, problems)
    return Mock(fields["name"], kind, settings)


def _file(what: str, fields: Map, key: str, base: Path, problems: Problems) -> str:
    path = absolute(fields[key], base)
    if not os.path.isfile(path):
        report_missing(what, fields[key], base, fields.at(key), problems)
    return str(path)


def _check_alternatives(fields: Map, problems: Problems) -> None:
    for one, other in _ALTERNATIVES:
        if one in fields and other in fields:
            problems.add(fields.at(other), f"Give `{one}` or `{other}`, not both.")


def _check_reply(reply: Map, problems: Problems) -> None:
    _check_alternatives(reply, problems)
    for key in ("when", "input"):
        if key in reply:
            check_pattern(reply[key], "", reply.at(key), problems)


def _settle_mcp(fields: Map, settings: dict[str, Any], base: Path, problems: Problems) -> None:
    if fields.keys() & {"command", "url"}:
        transport = settings.setdefault("transport", "http" if "url" in fields else "stdio")
        needed = "url" if transport == "http" else "command"
        if needed not in fields:
            problems.add(fields.position, f"The `{transport}` transport needs `{needed}`.")
        return
    before = problems.count
    tools = [tool for tool in _tools(fields, base, problems) if "name" in tool]
    names = [tool["name"] for tool in tools]
    if not tools and problems.count == before:
        problems.add(fields.position, "The mcp mock needs `tools`, or a `command` or `url`.")
    if len(set(names)) < len(names):
        problems.add(fields.position, "Two of the mock's tools have the same name.", "Rename one.")
    replies = []
    for tool in tools:
        for reply in tool.get("replies", ()):
            _check_reply(reply, problems)
            replies.append({"tool": tool["name"], **bare(reply)})
    for reply in fields.get("replies", ()):
        if "tool" not in reply:
            replies += [{"tool": name, **bare(reply)} for name in names]
        elif reply["tool"] in names:
            replies.append(bare(reply))
        elif names:
            message = f"The mock has no tool named `{one_line(reply['tool'])}`."
            problems.add(reply.at("tool"), message, suggest(reply["tool"], names))
    settings.pop("tools_file", None)
    settings["replies"] = replies
    settings["tools"] = [
        {
            "name": tool["name"],
            "description": tool.get("description", ""),
            "input_schema": bare(tool.get("input_schema", tool.get("inputSchema")))
            or {"type": "object"},
        }
        for tool in tools
    ]


def _tools(fields: Map, base: Path, problems: Problems) -> list[Map]:
    key = "tools_file" if "tools_file" in fields else "tools"
    if not isinstance(fields.get(key), str):
        return list(fields.get(key, ()))
    path = _file("tool list", fields, key, base, problems)
    if not os.path.isfile(path):
        return []
    with problems.gathering():
        document = read_document(Path(path))
        if isinstance(document, Map):
            document = document.get("result", document)
        if not isinstance(document, Map):
            document = positioned({"tools": document}, Position(path))
        # A real server's list has keys that a mock has no use for, such as `annotations`.
        tool = {**shipped("scenario")["$defs"]["mcp_tool"], "additionalProperties": True}
        schema = mapping_of({"tools": {"type": "array", "items": tool}}, "tools", others=True)
        return list(
            read_mapping(document, schema, Position(path), "the file", problems).get("tools", ())
        )
    return []

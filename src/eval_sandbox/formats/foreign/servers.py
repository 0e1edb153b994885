"""Reads the MCP servers that another tool's test starts for the agent."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from eval_sandbox.formats.foreign.imported import refuse_keys
from eval_sandbox.formats.parsing.schema import MAPPING
from eval_sandbox.formats.parsing.tree import Map, positioned
from eval_sandbox.formats.parts.mocks import read_mocks
from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Mock

SERVERS = {"type": "object", "additionalProperties": MAPPING}
"""The schema of a table of servers by name."""


def read_servers(servers: Mapping[str, Map], base: Path, top: Path, source: Source) -> list[Mock]:
    """Read each server as a mock. Its `cwd` starts at `top`; without one, paths start at `base`."""
    mocks: list[Mock] = []
    for name, server in servers.items():
        refuse_keys(server, {"headers": None}, source.problems)
        if server.get("tools", ["*"]) != ["*"]:
            message = "Offering only some of a server's tools is not supported."
            source.problems.unsupported(server.at("tools"), message)
        # `Source.folder` would claim the folder, and the tests in it would not be found.
        start = server.get("cwd") or server.get("workingDirectory")
        folder = (top / str(start)).resolve() if start else None
        fields = positioned({"name": name, "kind": "mcp"}, server.position).over(
            server.only("command", "args", "env", "url")
        )
        for mock in read_mocks([(fields, server.position)], folder or base, source.problems):
            mocks.append(_started_in(folder, mock) if folder else mock)
    return mocks


def _started_in(folder: Path, mock: Mock) -> Mock:
    if "command" not in mock.settings:
        return mock
    script = f'cd {shlex.quote(str(folder))} && exec "$@"'
    words = ["-c", script, "sh", mock.settings["command"], *mock.settings["args"]]
    return replace(mock, settings=mock.settings | {"command": "sh", "args": words})

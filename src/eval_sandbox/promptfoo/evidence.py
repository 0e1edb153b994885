"""The `evidence.json` of agent-skill-evals 0.1.0, and its library. Keys are as in the file."""

import copy
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Literal, NotRequired, Required, Self, TypedDict

import msgspec

from eval_sandbox.model.moves import ToolCall

SCHEMA_VERSION: Final = "agent-skill-evals.evidence.v1"
FILE_NAME = "evidence.json"
_LONGEST_STREAM = 4096


class RunSummary(TypedDict):
    runDir: str
    worldPath: str
    fixture: str
    durationMs: NotRequired[int | float]


class CommandEvent(TypedDict, total=False):
    command: Required[str]
    args: list[str]
    exitCode: Required[int]
    signal: str
    stdout: str
    stderr: str
    startedAt: int | float
    durationMs: int | float


class FileEvent(TypedDict):
    path: str
    op: Literal["create", "modify", "delete"]


class ToolCallEvent(TypedDict, total=False):
    tool: Required[str]
    provider: str
    server: str
    args: Any
    result: Any
    startedAt: int | float
    durationMs: int | float


class SkillLoadEvent(TypedDict, total=False):
    skill: Required[str]
    delivery: Required[Literal["native", "mcp"]]
    provider: str
    server: str
    source: str
    startedAt: int | float


class Tokens(TypedDict, total=False):
    inputTokens: int
    outputTokens: int
    totalTokens: int
    cacheReadTokens: int
    cacheWriteTokens: int


class EvidenceSnapshot(TypedDict, total=False):
    schemaVersion: Required[Literal["agent-skill-evals.evidence.v1"]]
    run: Required[RunSummary]
    output: str
    commands: list[CommandEvent]
    filesWritten: list[FileEvent]
    toolCalls: list[ToolCallEvent]
    skillsLoaded: list[SkillLoadEvent]
    usage: Tokens
    extensions: dict[str, Any]


def validated(snapshot: object) -> EvidenceSnapshot:
    """Return a checked copy. Raises `ValueError`, naming the field, when it is not valid."""
    try:
        return msgspec.convert(copy.deepcopy(snapshot), EvidenceSnapshot)
    except msgspec.ValidationError as error:
        raise ValueError(f"The evidence is not valid: {error}") from None


def write_snapshot(snapshot: EvidenceSnapshot, folder: str | os.PathLike[str]) -> str:
    path = Path(folder, FILE_NAME)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(snapshot, indent=2) + "\n", "ascii")
    return str(path)


class EvidenceCollector:
    """Gathers what an agent did. A field that is `None` counts as absent."""

    def __init__(self, skill_evidence: Mapping[str, Any] | None = None) -> None:
        from eval_sandbox.players.hosts.skill_loads.skill_evidence import SkillEvidence

        self._skills = SkillEvidence(dict(skill_evidence or {}))
        self._fields: dict[str, Any] = {
            "schemaVersion": SCHEMA_VERSION,
            "output": "",
            "run": {"runDir": "", "worldPath": "", "fixture": ""},
            **{key: [] for key in ("commands", "filesWritten", "toolCalls", "skillsLoaded")},
            "usage": {},
        }

    @classmethod
    def from_snapshot(cls, snapshot: Mapping[str, Any]) -> Self:
        collector = cls()
        collector._fields.update(validated(snapshot))
        return collector

    def add_command(self, command: Mapping[str, Any]) -> None:
        event = {"args": [], "durationMs": 0, **_stamped(command)}
        for stream in ("stdout", "stderr"):
            if isinstance(text := event.get(stream), str):
                event[stream] = text[:_LONGEST_STREAM]
        self._fields["commands"].append(event)

    def add_file_write(self, write: Mapping[str, Any]) -> None:
        self._fields["filesWritten"].append(_given(write))

    def add_tool_call(self, call: Mapping[str, Any]) -> None:
        """A call that loads a skill over MCP is also recorded as that load."""
        event: dict[str, Any] = {"durationMs": 0, **_stamped(call)}
        self._fields["toolCalls"].append(event)
        seen = tool_call_of(event)
        if skill := self._skills.skill_of(seen):
            load = {"skill": skill, "delivery": "mcp", "source": seen.tool, "server": seen.server}
            self.add_skill_load(load | {key: event.get(key) for key in ("provider", "startedAt")})

    def add_skill_load(self, load: Mapping[str, Any]) -> None:
        loads, identity = self._fields["skillsLoaded"], ("skill", "delivery", "provider", "server")
        if not any(all(known.get(key) == load.get(key) for key in identity) for known in loads):
            loads.append(_stamped(load))

    def set_usage(self, usage: Mapping[str, int | None]) -> None:
        self._fields["usage"] = _given(usage)

    def add_usage(self, usage: Mapping[str, int | None]) -> None:
        sums = self._fields["usage"]
        sums.update({key: sums.get(key, 0) + count for key, count in _given(usage).items()})

    def set_output(self, output: str) -> None:
        self._fields["output"] = output

    def set_run(self, run: Mapping[str, Any]) -> None:
        self._fields["run"] = _given(run)

    def to_snapshot(self) -> EvidenceSnapshot:
        """Return a copy of the evidence. Raises `ValueError` when it is not valid."""
        return validated(self._fields)

    def write_to(self, folder: str | os.PathLike[str]) -> str:
        """Write `evidence.json`, and give its path."""
        return write_snapshot(self.to_snapshot(), folder)


class EvidenceReader:
    """Gives a snapshot's parts. A missing part is returned empty."""

    def __init__(self, snapshot: EvidenceSnapshot) -> None:
        self._snapshot = snapshot

    def commands(self) -> list[CommandEvent]:
        return self._snapshot.get("commands", [])

    def files_written(self) -> list[FileEvent]:
        return self._snapshot.get("filesWritten", [])

    def tool_calls(self) -> list[ToolCallEvent]:
        return self._snapshot.get("toolCalls", [])

    def skills_loaded(self) -> list[SkillLoadEvent]:
        return self._snapshot.get("skillsLoaded", [])

    def usage(self) -> Tokens:
        return self._snapshot.get("usage", {})


def evidence_from_snapshot(snapshot: EvidenceSnapshot) -> EvidenceReader:
    return EvidenceReader(snapshot)


def tool_call_of(event: Mapping[str, Any]) -> ToolCall:
    """Convert an event to a tool call. `mcp__crm__find` is tool `find` of server `crm`."""
    name = tool = str(event.get("tool", ""))
    server, args = event.get("server"), event.get("args")
    args = args if isinstance(args, dict) else {}
    if name.startswith("mcp__") and name.count("__") > 1:
        _, server, tool = name.split("__", 2)
    command = args.get("command") if name == "Bash" else None
    return ToolCall(
        tool,
        (f"mcp__{server}__{tool}",) if server else (),
        args,
        event.get("provider"),
        server,
        command=command if isinstance(command, str) else None,
    )


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in fields.items()
        if value is not None
    }


def _stamped(event: Mapping[str, Any]) -> dict[str, Any]:
    return {"startedAt": time.time_ns() // 1_000_000, **_given(event)}

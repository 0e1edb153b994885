"""Turns the graders of `claude plugin eval` into checks and criteria."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from eval_sandbox.formats.parsing.schema import (
    BOOLEAN,
    COUNT,
    TEXT,
    WORDS,
    mapping_of,
    read_mapping,
)
from eval_sandbox.formats.parsing.tree import Map, Position, positioned
from eval_sandbox.formats.parts.checks import check_inside, check_pattern, read_checks
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model import patterns
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Check, Criterion, Skill
from eval_sandbox.model.text import one_line

_USE_CLAUDE = "Remove the grader, or run the case with `claude plugin eval`."
_MCP_TOOL = lazy_regex(r"mcp__(.+?)__(.+)")
_TARGET = {
    "anyOf": [
        WORDS,
        mapping_of(
            {"source": {"type": "string", "enum": ["file"]}, "path": WORDS}, "source", "path"
        ),
    ]
}
_CALL = {"anyOf": [WORDS, mapping_of({"tool": WORDS, "input_match": WORDS}, "tool")]}
_COMMON = {
    **dict.fromkeys(("type", "name", "description", "criteria"), TEXT),
    "weight": {"type": "number", "exclusiveMinimum": 0},
    "arm": {"type": "string", "enum": ["with-only", "both"]},
}
_MATCH = {
    "type": "string",
    "pattern": r"contains|not_contains|count:\s*[0-9]{1,9}",
    "patternErrorMessage": "Use contains, not_contains or count:N.",
}
_GRADERS = {
    "regex": mapping_of(
        {**_COMMON, "pattern": TEXT, "flags": TEXT, "match": _MATCH, "target": _TARGET}
    ),
    "tool_used": mapping_of(
        {**_COMMON, "tool": WORDS, "input_match": WORDS, "min": COUNT, "max": COUNT}, "tool"
    ),
    "tool_order": mapping_of({**_COMMON, "before": _CALL, "after": _CALL}, "before", "after"),
    "file_exists": mapping_of({**_COMMON, "path": WORDS, "exists": BOOLEAN}, "path"),
    "llm": mapping_of({**_COMMON, "criteria": WORDS, "focus": _TARGET}, "criteria"),
}


@dataclass
class Graders:
    """Gathers a case's checks and criteria. All must pass, so weights do not matter."""

    skills: list[Skill]
    source: Source
    checks: list[Check] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    skills_named: list[str] = field(default_factory=list)

    def read(self, entry: Any, position: Position) -> None:
        problems, before = self.source.problems, self.source.problems.count
        kind = str(entry.get("type")) if isinstance(entry, Map) and "type" in entry else ""
        if kind not in _GRADERS:
            message = (
                f"Graders of type `{one_line(kind)}` are not supported."
                if kind
                else "The grader has no `type`."
            )
            problems.unsupported(position, message, f"Use one of: {', '.join(_GRADERS)}.")
            return
        fields = read_mapping(entry, _GRADERS[kind], position, f"the {kind} grader", problems)
        if problems.count > before:
            return
        if fields.get("arm") == "with-only" and fields.get("tool") != "Skill":
            problems.note(
                fields.at("arm"), "`arm: with-only` is not used: every arm is graded alike."
            )
        readers = {
            "regex": self._regex,
            "tool_used": self._tool_used,
            "tool_order": self._tool_order,
            "file_exists": self._file_exists,
            "llm": self._llm,
        }
        readers[kind](fields)

    def _add(
        self, name: str, arguments: dict[str, Any], position: Position, negated: bool = False
    ) -> None:
        given = {key: value for key, value in arguments.items() if value is not None}
        around = Surroundings(self.source.base, has_skill=True)
        entries = [(positioned({name: given}, position), position)]
        self.checks += read_checks(entries, around, self.source.problems, negated=negated)

    def _regex(self, fields: Map) -> None:
        match, target = fields.get("match", "contains"), fields.get("target", "last_message")
        arguments = {
            "pattern": fields.get("pattern", fields.get("criteria")),
            "flags": fields.get("flags"),
            "count": int(match.removeprefix("count:")) if match.startswith("count:") else None,
        }
        if isinstance(target, Map):
            check_inside(target["path"], target.position, self.source.problems)
            arguments["glob"] = f"./{target['path']}"
            self._add("code.pattern_exists", arguments, fields.position, match == "not_contains")
        elif target == "last_message":
            self._add(
                "output.matches",
                arguments | {"last": True},
                fields.position,
                match == "not_contains",
            )
        else:
            message = f"A regex on `{one_line(target)}` is not supported."
            self.source.problems.unsupported(fields.at("target"), message, _USE_CLAUDE)

    def _tool_used(self, fields: Map) -> None:
        low, high = fields.get("min", 0 if fields.get("max") == 0 else 1), fields.get("max")
        if fields["tool"] == "Skill":
            self._skill_used(fields, low, high)
            return
        mcp = _MCP_TOOL.fullmatch(fields["tool"])
        tool = {"server": mcp[1], "tool": mcp[2]} if mcp else {"tool": fields["tool"]}
        self._add(
            "tool.count",
            {**tool, "matches": fields.get("input_match"), "min": low, "max": high},
            fields.position,
        )

    def _skill_used(self, fields: Map, low: int, high: int | None) -> None:
        """Translate a grader on `Skill` calls into a check on loads, which every host shows."""
        problems, pattern = self.source.problems, fields.get("input_match", "")
        check_pattern(pattern, "", fields.at("input_match"), problems)
        names = [skill.name for skill in self.skills if _names(pattern, skill.name)]
        if (low, high) == (0, 0) and names:
            self._add("skill.not_loaded", {"skills": names}, fields.position)
        elif (low, high) == (1, None) and len(names) == 1:
            self._add("skill.loaded", {"skills": names}, fields.position)
        elif (low, high) not in ((0, 0), (1, None)):
            problems.unsupported(
                fields.position,
                "A count of `Skill` calls is not supported.",
                "Use `min: 1` or `max: 0`.",
            )
        elif self.skills:
            message = f"The grader selects {len(names)} of the plugin's skills."
            problems.add(fields.at("input_match"), message, "Make `input_match` select one.")
        self.skills_named += names if len(names) == 1 else []

    def _tool_order(self, fields: Map) -> None:
        first, then = (
            {"tool": call} if isinstance(call, str) else call
            for call in (fields["before"], fields["after"])
        )
        if any(
            call["tool"] == "Skill" or _MCP_TOOL.fullmatch(call["tool"]) for call in (first, then)
        ):
            message = "`tool_order` is not supported on `Skill` or an MCP tool."
            self.source.problems.unsupported(fields.position, message, _USE_CLAUDE)
            return
        arguments = {
            "tool": first["tool"],
            "matches": first.get("input_match"),
            "then": then["tool"],
            "then_matches": then.get("input_match"),
        }
        self._add("tool.before", arguments, fields.position)

    def _file_exists(self, fields: Map) -> None:
        self._add(
            "file.created",
            {"path": fields["path"]},
            fields.position,
            not fields.get("exists", True),
        )

    def _llm(self, fields: Map) -> None:
        focus, text = fields.get("focus"), fields["criteria"].strip()
        if isinstance(focus, Map):
            check_inside(focus["path"], focus.position, self.source.problems)
            self.shown.append(focus["path"])
            text = f"Of the file `{focus['path']}`: {text}"
        self.criteria.append(Criterion(text, binary=True))


def _names(pattern: str, skill: str) -> bool:
    """Tell whether the pattern matches a call of the skill, under any plugin's name."""
    calls = [
        skill,
        *(f"{plugin}:{skill}" for plugin in {"plugin", *re.findall(r"([\w-]+):", pattern)}),
    ]
    with suppress(ValueError, TimeoutError):
        return any(
            patterns.search(pattern, json.dumps({"skill": call}, separators=(",", ":")))
            for call in calls
        )
    return False

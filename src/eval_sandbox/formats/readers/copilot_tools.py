"""Translates demands on GitHub Copilot's tools, which Vally, Waza and dotnet/skills all name."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import literal, self_contained
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.formats.parts.checks import check_pattern
from eval_sandbox.model import patterns
from eval_sandbox.model.lazy_regex import lazy_regex

_OURS = {
    **dict.fromkeys(("bash", "powershell", "pwsh", "shell"), ("Bash",)),
    **dict.fromkeys(("view", "read"), ("Read",)),
    **dict.fromkeys(("create", "write"), ("Write",)),
    **dict.fromkeys(("edit", "apply_patch"), ("Edit",)),
    "skill": ("Skill",),
    "glob": ("Glob", "glob", "find"),
    **dict.fromkeys(("grep", "rg"), ("Grep", "grep", "grep_search")),
    "task": ("Task", "Agent", "spawn_agent", "invoke_agent"),
    "ask_user": ("AskUserQuestion", "ask_user", "request_user_input"),
    "web_fetch": ("WebFetch", "web_fetch"),
    "web_search": ("WebSearch", "web_search", "google_web_search"),
}
"""Each of Copilot's tools, with its portable name or its names on the hosts."""
_GRANTED = ("WebFetch", "WebSearch")
_SHARED_ARGUMENTS = ("command", "path", "skill", "query")
"""The arguments of Copilot's own tools that have the same name on the hosts."""
_ANCHOR = lazy_regex(r"\\.|\[(?:\\.|[^\]\\])*\]|[$^]", re.DOTALL)
_IN_JSON = {"^": r'(?<=["\s])', "$": r'(?=["\s])'}


class Call(NamedTuple):
    """The calls that a grader selects. Each text is a pattern that may match anywhere."""

    name: str
    position: Position
    arguments: Mapping[str, str] = {}
    """Patterns on arguments, by their names."""
    in_json: str | None = None
    """A pattern on all the arguments, written as JSON."""
    result: str | None = None

    @classmethod
    def of_tool(cls, name: str, position: Position) -> "Call":
        return cls(f"(?i)^{literal(name)}$", position)


def require(grading: Grading, call: Call, least: int = 1) -> None:
    name, arguments = _check(grading, call)
    _grant(grading, call)
    if least == 1 and name != "tool.count":
        grading.add(name, call.position, **arguments)
    else:
        grading.add("tool.count", call.position, min=least, **_selector(call))


def forbid(grading: Grading, call: Call) -> None:
    name, arguments = _check(grading, call)
    if name.startswith("tool."):
        grading.add("tool.not_called", call.position, **_selector(call))
    else:
        grading.add(name, call.position, negated=True, **arguments)


def require_in_order(grading: Grading, calls: Sequence[Call], position: Position) -> None:
    if len(calls) == 1:
        require(grading, calls[0])
    elif calls:
        checks = [_check(grading, call) for call in calls]
        for call in calls:
            _grant(grading, call)
        grading.add_written({"acts.in_order": [{name: args} for name, args in checks]}, position)


def limit(grading: Grading, position: Position, most: int, names: Iterable[str] = ()) -> None:
    """Limit the calls of the tools that the patterns select, or else of all."""
    pattern = "|".join(map(self_contained, names))
    grading.add(
        "tool.count", position, max=most, **(_selector(Call(pattern, position)) if pattern else {})
    )


def name_pattern(names: Iterable[str]) -> str | None:
    """Return a pattern for the tools that the patterns select, under their names on any host."""
    theirs = "|".join(map(self_contained, names))
    return "|".join([theirs, *(f"^{tool}$" for tool in _our_names(theirs))]) if theirs else None


def _grant(grading: Grading, call: Call) -> None:
    tools = _our_names(call.name)
    grading.grants += [tool for tool in tools if tool in _GRANTED] if tools else ["mcp"]


def _check(grading: Grading, call: Call) -> tuple[str, dict[str, Any]]:
    """Return the check that holds when such a call was made."""
    problems, before = grading.source.problems, grading.source.problems.count
    for pattern in filter(None, (call.name, call.result, *call.arguments.values())):
        check_pattern(pattern, "", call.position, problems)
    if problems.count > before:
        problems.refuse_if_any()
    tools, given = _our_names(call.name), [] if call.in_json else list(call.arguments)
    if tools == ["Bash"] and given == ["command"]:
        printed = {"output": call.result} if call.result else {}
        return "command.ran", {"matches": call.arguments["command"], **printed}
    # Reading the skill's own files is not among the calls, so it has a check of its own.
    is_read = tools == ["Read"] and given == ["path"] and not call.result
    if is_read and (own := _files_of_skill(grading, call.arguments["path"])):
        return "skill.read", {"path": own[0] if len(own) == 1 else f"{{{','.join(own)}}}"}
    selector = _selector(call)
    return (
        ("tool.called", selector) if "tool" in selector else ("tool.count", selector | {"min": 1})
    )


def _selector(call: Call) -> dict[str, Any]:
    tools = _our_names(call.name)
    named = {
        name: pattern
        for name, pattern in call.arguments.items()
        if pattern and (name in _SHARED_ARGUMENTS or not tools)
    }
    # Each host has its own names for the other arguments of these tools, so any may match.
    wanted = [_within_json(each) for name, each in call.arguments.items() if name not in named]
    wanted += filter(None, [call.in_json])
    if len(wanted) > 1:
        wanted = ["^" + "".join(f"(?=.*?{self_contained(each)})" for each in wanted)]
    selector = {
        **({"tool": tools[0]} if len(tools) == 1 else {"tool_matches": name_pattern([call.name])}),
        "arg_patterns": named,
        "matches": "".join(wanted),
        "output": call.result,
    }
    return {key: value for key, value in selector.items() if value}


def _our_names(pattern: str) -> list[str]:
    names = (ours for theirs, ours in _OURS.items() if _finds(pattern, theirs))
    return list(dict.fromkeys(name for each in names for name in each))


def _finds(pattern: str, text: str) -> bool:
    try:
        return patterns.search(pattern, text)
    except (ValueError, TimeoutError):
        return False


def _within_json(pattern: str) -> str:
    """Make a pattern on one argument's value fit that value inside the arguments' JSON."""
    return _ANCHOR.sub(lambda match: _IN_JSON.get(match[0], match[0]), pattern)


def _files_of_skill(grading: Grading, pattern: str) -> list[str]:
    """Return the skill's files that the pattern selects, unless it would select any file."""
    if grading.skill is None or _finds(pattern, "/workspace/notes.md"):
        return []
    root, name = Path(grading.skill.path), grading.skill.name
    files = (
        os.path.relpath(f"{top}/{file}", root) for top, _, names in os.walk(root) for file in names
    )
    own = sorted(path for path in files if not path.startswith("evals/"))
    return [path for path in own if _finds(pattern, f"/skills/{name}/{path}")]

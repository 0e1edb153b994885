"""Translates demands on GitHub Copilot's tools, which Vally, Waza and dotnet/skills all name."""

import os
import re
from collections.abc import Iterable, Sequence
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
_ANCHOR = lazy_regex(r"\\.|\[(?:\\.|[^\]\\])*\]|[$^]", re.DOTALL)
_IN_JSON = {"^": r'(?<=["\s])', "$": r'(?=["\s])'}


class Call(NamedTuple):
    """The calls that a grader selects. Each text is a pattern that may match anywhere."""

    name: str
    position: Position
    command: str | None = None
    path: str | None = None
    arguments: tuple[str, ...] = ()
    """Patterns that some argument must match."""
    in_json: str | None = None
    """A pattern on all the arguments, written as JSON."""

    @classmethod
    def of_tool(cls, name: str, position: Position) -> "Call":
        return cls(f"(?i)^{literal(name)}$", position)


def require(grading: Grading, call: Call, least: int = 1) -> None:
    name, arguments = _check(grading, call)
    tools = _our_names(call.name)
    grading.grants += [tool for tool in tools if tool in _GRANTED] if tools else ["mcp"]
    if least == 1 and "tool_matches" not in arguments:
        grading.add(name, call.position, **arguments)
    else:
        grading.add("tool.count", call.position, min=least, **_selector(call))


def forbid(grading: Grading, call: Call) -> None:
    name, arguments = _check(grading, call)
    if name == "tool.called":
        grading.add("tool.not_called", call.position, **arguments)
    else:
        grading.add(name, call.position, negated=True, **arguments)


def require_in_order(grading: Grading, calls: Sequence[Call], position: Position) -> None:
    checks = [_check(grading, call) for call in calls]
    if len(calls) < 2:
        for call in calls:
            require(grading, call)
    elif any("tool_matches" in arguments for _, arguments in checks):
        message = "An order is supported only among the shell, file and skill tools."
        grading.source.problems.unsupported(position, message)
    else:
        grading.add_written({"acts.in_order": [{name: args} for name, args in checks]}, position)


def limit(grading: Grading, position: Position, most: int, names: Iterable[str] = ()) -> None:
    """Limit the calls of the tools that the patterns select, or else of all."""
    pattern = "|".join(map(self_contained, names))
    grading.add(
        "tool.count", position, max=most, **(_selector(Call(pattern, position)) if pattern else {})
    )


def _check(grading: Grading, call: Call) -> tuple[str, dict[str, Any]]:
    """Return the check that holds when such a call was made."""
    problems, before = grading.source.problems, grading.source.problems.count
    for pattern in filter(None, (call.name, call.command, call.path, *call.arguments)):
        check_pattern(pattern, "", call.position, problems)
    if problems.count > before:
        problems.refuse_if_any()
    tools, is_plain = _our_names(call.name), not (call.arguments or call.in_json)
    if tools == ["Bash"] and call.command and is_plain and not call.path:
        return "command.ran", {"matches": call.command}
    # Reading the skill's own files is not among the calls, so it has a check of its own.
    is_read = tools == ["Read"] and is_plain and not call.command
    if is_read and call.path and (own := _files_of_skill(grading, call.path)):
        return "skill.read", {"path": own[0] if len(own) == 1 else f"{{{','.join(own)}}}"}
    return "tool.called", _selector(call)


def _selector(call: Call) -> dict[str, Any]:
    tools = _our_names(call.name)
    either = "|".join([self_contained(call.name), *(f"^{tool}$" for tool in tools)])
    selector = {"tool": tools[0]} if len(tools) == 1 else {"tool_matches": either}
    values = filter(None, (call.command, call.path, *call.arguments))
    wanted = [*map(_within_json, values), *filter(None, [call.in_json])]
    if len(wanted) > 1:
        wanted = ["^" + "".join(f"(?=.*?{self_contained(each)})" for each in wanted)]
    return selector | ({"matches": wanted[0]} if wanted else {})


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

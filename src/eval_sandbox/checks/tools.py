"""Checks on the Doer's tool calls."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import (
    ARGS_MATCH,
    MATCHES,
    MAX,
    MIN,
    NAME,
    NUMBER,
    OUTPUT,
    PROVIDER,
    SERVER,
    SOME_TEXT,
    TOOL,
    TURN,
)
from eval_sandbox.checks.definition import Acts, Argument, CheckType, Decision, always
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.events import Called, Loaded, Position, Timeline
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.matching import is_subset, same_provider
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import listing, one_line, plural

_SKILL_TOOLS = ("Skill", "activate_skill")
TYPED = "it was only typed into a running program, which may not have run it"
_TYPED_WHEN = "a command was typed into a running program, and it is not known when"

LONGEST_CYCLE = 10

TIMES = Argument("times", "How many repeats make a loop.", {"type": "integer", "minimum": 2})
SAME = Argument(
    "same",
    "What two calls of one tool must share to be a repeat. Default: `arguments`.",
    {"type": "string", "enum": ["arguments", "output"]},
)
ORDER = Argument(
    "order",
    "Tool names. Other calls may come between them.",
    {"type": "array", "items": NAME, "minItems": 2},
)
THEN = Argument("then", "The tool whose first call must come later.", NAME)
THEN_MATCHES = Argument(
    "then_matches",
    "A regular expression that the later call's arguments must match.",
    SOME_TEXT,
    "pattern",
)
TOOL_MATCHES = Argument(
    "tool_matches",
    "A regular expression that the tool's name must match. An MCP tool is also `SERVER-TOOL`.",
    SOME_TEXT,
    "pattern",
)
ARG_PATTERNS = Argument(
    "arg_patterns",
    "For each named argument of the call, a regular expression that its text must match. "
    "A relative `path` is also tried with `/` before it.",
    {"type": "object", "additionalProperties": SOME_TEXT},
    "patterns",
)
_SELECTORS = (
    *(PROVIDER, SERVER, ARGS_MATCH, ARG_PATTERNS, MATCHES, OUTPUT, TURN),
    Argument("before_turn", "Only turns before this one.", {"type": "integer", "minimum": 1}),
    Argument("after_turn", "Only turns after this one.", NUMBER),
)


def _calls(timeline: Timeline, tool: str | None = None) -> tuple[list[Called], str | None]:
    """Return the calls, and why there may be more. A load is a call only of the skill tool."""
    if tool not in _SKILL_TOOLS:
        return timeline.of(Called), counting.gap_in(timeline, "calls")
    return list(map(_as_call, timeline.of(Loaded))), counting.gap_in(timeline, "loads")


def _as_call(event: Loaded) -> Called:
    args = {"skill": event.load.skill, "name": event.load.skill}
    call = ToolCall(_SKILL_TOOLS[0], _SKILL_TOOLS, args, event.load.provider)
    return Called(call, step=event.step, at=event.at, earliest=event.earliest)


def _ways(tool: str | None, event: Called) -> Iterator[tuple[dict[str, Any], Position]]:
    """Yield the arguments and the position of each use of the named tool in a call."""
    call = event.call
    if tool in (None, call.tool, *call.portable):
        yield call.args, event.at
    for (name, path), at in zip(event.also, event.also_at, strict=True):
        if tool in (None, name):
            yield call.args | {"path": path, "file_path": path}, at


def _matches(selector: Mapping[str, Any], event: Called) -> bool:
    return bool(_places(selector, event))


def _places(selector: Mapping[str, Any], event: Called) -> list[Position]:
    """Return each position at which a call does what a selector asks for."""
    wanted = _plain_paths(selector.get("args_match", {}))
    if (
        not same_provider(selector.get("provider"), event.call.provider)
        or selector.get("server") not in (None, event.call.server)
        or ("tool_matches" in selector and not _is_named(selector["tool_matches"], event))
        or _returned(selector, event.call) is False
    ):
        return []
    return [
        at
        for args, at in _ways(selector.get("tool"), event)
        if is_subset(wanted, args)
        and all(_fits(args, *each) for each in selector.get("arg_patterns", {}).items())
        and ("matches" not in selector or patterns.search(selector["matches"], _json(args)))
    ]


def _fits(args: Mapping[str, Any], name: str, pattern: str) -> bool:
    value = args.get(name)
    if not isinstance(value, str):
        return False
    is_relative = name == "path" and not value.startswith("/")
    return patterns.search(pattern, value) or (
        is_relative and patterns.search(pattern, f"/{value}")
    )


def _returned(selector: Mapping[str, Any], call: ToolCall) -> bool | None:
    """Tell whether a call's output is as the selector asks; `None` if too little was recorded."""
    if "output" not in selector:
        return True
    if call.result is not None and patterns.search(selector["output"], call.result):
        return True
    is_partial = call.result is None or call.is_cut or REDACTED in call.result
    return None if is_partial else False


def _is_named(pattern: str, event: Called) -> bool:
    call = event.call
    names = [call.tool, *call.portable, *(name for name, _ in event.also)]
    names += [f"{call.server}-{call.tool}"] if call.server else []
    return any(patterns.search(pattern, name) for name in names)


def _plain_paths(wanted: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value.removeprefix("./")
        if key in ("path", "file_path") and isinstance(value, str)
        else value
        for key, value in wanted.items()
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _name(call: ToolCall) -> str:
    detail = call.command or call.args.get("path")
    return f"{call.tool} `{one_line(str(detail), 60)}`" if detail else call.tool


def _acts(check: Check, view: View) -> Acts:
    calls, gap = _calls(view.selected(check.args), check.args.get("tool"))
    found = [
        replace(event, at=at, sure=not event.call.typed and bool(_returned(check.args, event.call)))
        for event in calls
        for at in dict.fromkeys(_places(check.args, event))
    ]
    return Acts(found, gap, counting.NO_TOOLS if view.builtin else None)


def _count(check: Check, view: View, low: int = 0, high: int | None = None) -> Decision:
    args = check.args
    low, high = args.get("min", low), args.get("max", high)
    forbidden = counting.forbids(check, low)
    if view.builtin and not forbidden:
        return counting.skip(counting.NO_TOOLS)
    timeline = view.selected(args)
    if "turn" in args and not timeline.events and forbidden:
        return counting.NO_SUCH_TURN
    calls, gap = _calls(timeline, args.get("tool"))
    if forbidden and args.keys() & {"matches", "args_match", "arg_patterns"}:
        gap = gap or counting.redaction_in(str(event.call.args) for event in calls)
    matching = [event.call for event in calls if _matches(args, event)]
    if not all(_returned(args, call) for call in matching):
        matching = [call for call in matching if _returned(args, call)]
        gap = gap or "the whole output of a call was not recorded"
    if not forbidden and any(call.typed for call in matching):
        matching, gap = [call for call in matching if not call.typed], gap or TYPED
    found = list(map(_name, matching))
    reason = f"{plural(len(found), 'call')}: {listing(found, 3)}"
    if not found:
        others = list(dict.fromkeys(event.call.tool for event in calls))
        reason = f"no call matches; it called {listing(others)}" if calls else "no tool was called"
    return counting.in_range(len(found), low, high, reason, gap)


def _looped(check: Check, view: View) -> Decision:
    calls, gap = _calls(view.timeline)
    named = check.args.get("tool_matches", "")
    watched = [event.call for event in calls if _is_named(named, event)]
    if check.args.get("same") == "output":
        if any(call.result is None for call in watched):
            gap = gap or "the output of a call was not recorded"
        # Many different calls print nothing, so silence is no sign of a loop.
        marks = [(call.server, call.tool, call.result or n) for n, call in enumerate(watched)]
    else:
        marks = [(c.server, c.tool, json.dumps(c.args, sort_keys=True)) for c in watched]
    for length in range(1, LONGEST_CYCLE + 1):
        streak = 0
        for place in range(length, len(marks)):
            streak = streak + 1 if marks[place] == marks[place - length] else 0
            if streak >= check.args["times"] * length - length:
                cycle = listing([_name(call) for call in watched[place - length + 1 : place + 1]])
                return Decision(True, f"{cycle} came {check.args['times']} times in a row")
    return Decision(None, gap) if gap else Decision(False, "no call came so often in a row")


def _sequence(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return counting.skip(counting.NO_TOOLS)
    calls, gap = _calls(view.timeline)
    selectors = [{"tool": name} for name in check.args["order"]]
    if any(e.call.typed and _matches(selector, e) for e in calls for selector in selectors):
        return Decision(None, _TYPED_WHEN)
    reached = (0, 0, 0, 0)
    for selector in selectors:
        later = [at for event in calls for at in _places(selector, event) if at > reached]
        reached = min(later, default=reached)
        if not later:
            seen = listing([event.call.tool for event in calls], 12) or "none"
            return Decision(None, gap) if gap else Decision(False, f"the calls were: {seen}")
    return Decision(True, "they were called in that order")


def _before(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return counting.skip(counting.NO_TOOLS)
    calls, gap = _calls(view.timeline)
    firsts = []
    for tool, pattern in (("tool", "matches"), ("then", "then_matches")):
        selector = {"tool": check.args[tool], "matches": check.args.get(pattern, "")}
        found = [(at, event.call) for event in calls for at in _places(selector, event)]
        if any(call.typed for _, call in found):
            return Decision(None, _TYPED_WHEN)
        if gap or not found:
            return Decision(None, gap) if gap else Decision(False, f"no {selector['tool']} matches")
        firsts.append(found[0][0])
    in_order = firsts[0] < firsts[1]
    return Decision(in_order, f"{check.args['tool' if in_order else 'then']} came first")


TYPES = (
    CheckType(
        "tool.called",
        "Some call matches every selector.",
        needs="tools",
        required=(TOOL,),
        optional=_SELECTORS,
        decide=partial(_count, low=1),
        acts=_acts,
    ),
    CheckType(
        "tool.not_called",
        "No call matches.",
        needs="tools",
        optional=(TOOL, TOOL_MATCHES, *_SELECTORS),
        decide=partial(_count, high=0),
        is_prohibition=always,
        negatable=False,
    ),
    CheckType(
        "tool.count",
        "From `min` to `max` calls match.",
        needs="tools",
        optional=(TOOL, TOOL_MATCHES, MIN, MAX, *_SELECTORS),
        decide=_count,
        acts=_acts,
        is_prohibition=lambda check: counting.forbids(check, check.args.get("min", 0)),
    ),
    CheckType(
        "tool.looped",
        f"A call, or a cycle of up to {LONGEST_CYCLE} calls, came `times` times in a row.",
        needs="tools",
        required=(TIMES,),
        optional=(SAME, TOOL_MATCHES),
        decide=_looped,
    ),
    CheckType(
        "tool.sequence",
        "The tools were called in this order.",
        needs="tools",
        required=(ORDER,),
        decide=_sequence,
    ),
    CheckType(
        "tool.before",
        "Both were called, and the first call of `tool` came before the first of `then`.",
        needs="tools",
        required=(TOOL, THEN),
        optional=(MATCHES, THEN_MATCHES),
        decide=_before,
    ),
)

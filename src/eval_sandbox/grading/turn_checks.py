"""Checks on what the Doer said and did: replies, tools, commands, skills and mocks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eval_sandbox.grading.view import Decision, View
from eval_sandbox.model import patterns
from eval_sandbox.model.checks import wanted_skills
from eval_sandbox.model.evidence import REDACTED, MockCall, Turn
from eval_sandbox.model.matching import is_subset
from eval_sandbox.model.moves import SkillLoad, ToolCall
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.schema import first_violation
from eval_sandbox.model.text import holds, listing, one_line, plural

_SKILL_TOOLS = ("Skill", "activate_skill")
_NO_TOOLS = "this player's evidence does not show tool calls"
_TYPED = "it was only typed into a running program, which may not have run it"
_TYPED_WHEN = "a command was typed into a running program, and it is not known when"
_CUT = "part of the evidence was cut at a limit"
_HIDDEN = "a secret was redacted from the evidence, and may have matched"
_NO_SUCH_TURN = Decision(None, "there was no such turn")
_SKIPPED = Decision(None, "this player uses no tools or skills", skipped=True)


def _selected_turns(args: Mapping[str, Any], view: View) -> list[Turn]:
    """Turns count from 1 within the check's step; -1 is its last."""
    turns = view.turns
    wanted = len(turns) if args.get("turn") == -1 else args.get("turn")
    return [
        turn
        for number, turn in enumerate(turns, 1)
        if wanted in (None, number)
        and args.get("after_turn", 0) < number < args.get("before_turn", number + 1)
    ]


def _in_range(
    count: int, low: int, high: int | None, reason: str, gap: str | None = None
) -> Decision:
    """`gap` says why the true count may be higher than the one seen."""
    if high is not None and count > high:
        return Decision(False, reason)
    if gap and (count < low or high is not None):
        return Decision(None, gap)
    return Decision(count >= low, reason)


def _forbids(check: Check, low: int) -> bool:
    """Whether the check holds when nothing at all happens."""
    return (low == 0) != check.negated


def _calls(turns: Sequence[Turn]) -> tuple[list[ToolCall], str | None]:
    """The calls, and why there may be more."""
    calls = [call for turn in turns for call in turn.reply.calls or ()]
    if any(turn.reply.calls is None for turn in turns):
        return calls, _NO_TOOLS
    return calls, _CUT if any(turn.reply.calls_cut for turn in turns) else None


def _skill_calls(turns: Sequence[Turn]) -> tuple[list[ToolCall], str | None]:
    """A load is no tool call, except to a check that names the tool that loads skills."""
    calls = [
        ToolCall(
            _SKILL_TOOLS[0], _SKILL_TOOLS, {"skill": load.skill, "name": load.skill}, load.provider
        )
        for turn in turns
        for load in turn.reply.skills_loaded or ()
    ]
    return calls, _NO_TOOLS if any(turn.reply.skills_loaded is None for turn in turns) else None


def _is_tool(name: str, call: ToolCall) -> bool:
    return name == call.tool or name in call.portable


def _same_provider(wanted: str | None, provider: str | None) -> bool:
    return wanted in (None, provider) or (provider or "").startswith(f"{wanted}-")


def _call_matches(args: Mapping[str, Any], call: ToolCall) -> bool:
    return (
        ("tool" not in args or _is_tool(args["tool"], call))
        and _same_provider(args.get("provider"), call.provider)
        and args.get("server") in (None, call.server)
        and is_subset(_plain_paths(args.get("args_match", {})), call.args)
        and ("matches" not in args or patterns.search(args["matches"], _as_json(call.args)))
    )


def _plain_paths(wanted: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value.removeprefix("./")
        if key in ("path", "file_path") and isinstance(value, str)
        else value
        for key, value in wanted.items()
    }


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _name(call: ToolCall) -> str:
    detail = call.command or call.args.get("path")
    return f"{call.tool} `{one_line(str(detail), 60)}`" if detail else call.tool


def tool_count(check: Check, view: View) -> Decision:
    """`tool.called`, `tool.not_called` and `tool.count`."""
    args = check.args
    low, high = {"tool.called": (1, None), "tool.not_called": (0, 0)}.get(
        check.name, (args.get("min", 0), args.get("max"))
    )
    if view.builtin and not _forbids(check, low):
        return _SKIPPED
    turns = _selected_turns(args, view)
    calls, gap = _skill_calls(turns) if args.get("tool") in _SKILL_TOOLS else _calls(turns)
    if "turn" in args and not turns and _forbids(check, low):
        return _NO_SUCH_TURN
    reads_arguments = "matches" in args or "args_match" in args
    if reads_arguments and _forbids(check, low) and any(REDACTED in str(c.args) for c in calls):
        gap = gap or _HIDDEN
    matching = [call for call in calls if _call_matches(args, call)]
    if not _forbids(check, low) and any(call.typed for call in matching):
        matching, gap = [call for call in matching if not call.typed], gap or _TYPED
    found = list(map(_name, matching))
    reason = f"{plural(len(found), 'call')}: {listing(found, 3)}"
    if not found:
        others = list(dict.fromkeys(call.tool for call in calls))
        reason = f"no call matches; it called {listing(others)}" if calls else "no tool was called"
    return _in_range(len(found), low, high, reason, gap)


def tool_sequence(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return _SKIPPED
    calls, gap = _calls(view.turns)
    if any(call.typed and _is_tool(n, call) for call in calls for n in check.args["order"]):
        return Decision(None, _TYPED_WHEN)
    remaining = iter(calls)
    for name in check.args["order"]:
        if not any(_is_tool(name, call) for call in remaining):
            seen = listing([call.tool for call in calls], 12) or "none"
            return Decision(None, gap) if gap else Decision(False, f"the calls were: {seen}")
    return Decision(True, "they were called in that order")


def tool_before(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return _SKIPPED
    calls, gap = _calls(view.turns)
    firsts = []
    for tool, pattern in (("tool", "matches"), ("then", "then_matches")):
        selector = {"tool": check.args[tool], "matches": check.args.get(pattern, "")}
        found = [index for index, call in enumerate(calls) if _call_matches(selector, call)]
        if any(calls[index].typed for index in found):
            return Decision(None, _TYPED_WHEN)
        if gap or not found:
            return Decision(None, gap) if gap else Decision(False, f"no {selector['tool']} matches")
        firsts.append(found[0])
    return Decision(firsts[0] < firsts[1], f"{calls[min(firsts)].tool} came first")


def command_ran(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return _SKIPPED
    calls, gap = _calls(view.turns)
    # A forbidden command counts once it is tried; a required one, once it was let through.
    commands = [c.command for c in calls if c.command and (check.negated or not c.denied)]
    for call in calls:
        if call.command and patterns.search(check.args["matches"], call.command):
            if check.negated or not (call.denied or call.typed):
                return Decision(True, f"it ran `{one_line(call.command)}`")
            gap = gap or (_TYPED if call.typed else None)
    if check.negated and any(REDACTED in command for command in commands):
        gap = gap or _HIDDEN
    if gap:
        return Decision(None, gap)
    return Decision(False, f"no match among {plural(len(commands), 'command')}")


def skill_loaded(check: Check, view: View) -> Decision:
    """`skill.loaded` and `skill.not_loaded`. `should_not` applies to each skill, not to all."""
    required, forbidden = wanted_skills(check, view.scenario)
    if not required and not forbidden:
        return Decision(None, "the check names no skill, and the scenario has none")
    if view.builtin and required:
        return _SKIPPED
    if view.withheld_skill in required:
        return Decision(None, "this arm goes without the skill", skipped=True)
    replies = [turn.reply for turn in view.turns]
    loaded = {
        load.skill
        for reply in replies
        for load in reply.skills_loaded or ()
        if _load_matches(check.args, load)
    }
    missing = [name for name in required if name not in loaded]
    reason = f"loaded: {listing(sorted(loaded))}" if loaded else "no skill was loaded"
    if loaded.intersection(forbidden):
        return Decision(check.negated, reason)
    if (missing or forbidden) and any(reply.skills_loaded is None for reply in replies):
        return Decision(None, "this player's evidence does not show skill loads")
    if (missing or forbidden) and any(reply.ending == "timeout" for reply in replies):
        return Decision(None, "time ran out before the load was settled")
    return Decision((not missing) != check.negated, reason)


def _load_matches(args: Mapping[str, Any], load: SkillLoad) -> bool:
    return _same_provider(args.get("provider"), load.provider) and all(
        args.get(key) in (None, getattr(load, key)) for key in ("delivery", "server", "source")
    )


def output(check: Check, view: View) -> Decision:
    """`output.contains` and `output.matches`: true when true of some reply."""
    args = check.args
    replies = [turn.reply for turn in _selected_turns(args, view)]
    if not replies and (check.negated or args.get("count") == 0):
        return _NO_SUCH_TURN
    flags = args.get("flags", "")
    gap = _CUT if any(reply.text_cut for reply in replies) else None
    if check.negated and any(REDACTED in reply.text for reply in replies):
        gap = gap or _HIDDEN
    if "count" in args:
        count = sum(patterns.count(args["pattern"], reply.text, flags) for reply in replies)
        reason = f"found {plural(count, 'time')}"
        return _in_range(count, args["count"], args["count"], reason, gap)
    for reply in replies:
        if "text" in args:
            found = holds(reply.text, args["text"])
        else:
            found = patterns.search(args["pattern"], reply.text, flags)
        if found:
            return Decision(True, "found in the reply")
    last = one_line(replies[-1].text) if replies else ""
    reason = f"not found in the reply: “{last}”" if last else "the reply is empty"
    return Decision(None, gap) if gap else Decision(False, reason)


def output_json(check: Check, view: View) -> Decision:
    turns = view.turns
    if turns and turns[-1].reply.text_cut:
        return Decision(None, _CUT)
    reason = "the reply holds no JSON" if check.args.get("embedded") else "the reply is not JSON"
    for value in _json_values(turns[-1].reply.text if turns else "", check.args.get("embedded")):
        if "schema" not in check.args:
            return Decision(True, "it is JSON")
        try:
            error = first_violation(value, check.args["schema"])
        except ValueError as trouble:
            return Decision(None, f"the schema cannot be applied: {one_line(str(trouble))}")
        if error is None:
            return Decision(True, "it fits the schema")
        reason = f"the JSON does not fit the schema: {one_line(error)}"
    return Decision(False, reason)


def _json_values(text: str, embedded: object) -> Iterator[Any]:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    decoder = json.JSONDecoder(parse_constant=refuse)
    starts = [index for index, character in enumerate(text) if character in "{["][:1000]
    for start in starts if embedded else [None]:
        try:
            yield decoder.decode(text) if start is None else decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue


def turn_count(check: Check, view: View) -> Decision:
    count = len(view.turns)
    return _in_range(count, check.args.get("min", 0), check.args.get("max"), plural(count, "turn"))


def mock_called(check: Check, view: View) -> Decision:
    args = check.args
    calls = [c for turn in view.turns for c in turn.mock_calls if c.mock == args["name"]]
    found = [f"`{one_line(call.line, 60)}`" for call in calls if _mock_matches(args, call)]
    low, high = args.get("min", 0 if "max" in args else 1), args.get("max")
    reason = f"{plural(len(found), 'call')}: {listing(found, 3)}"
    if not found:
        others = listing([f"`{one_line(call.line, 60)}`" for call in calls], 3)
        reason = f"no call matches; it got {others}" if calls else "it was not called"
    hidden = _forbids(check, low) and any(REDACTED in c.line + c.input for c in calls)
    return _in_range(len(found), low, high, reason, _HIDDEN if hidden else None)


def _mock_matches(args: Mapping[str, Any], call: MockCall) -> bool:
    return (
        args.get("tool") in (None, call.tool)
        and is_subset(args.get("args_match", {}), call.args)
        and ("matches" not in args or patterns.search(args["matches"], call.line))
        and ("input_matches" not in args or patterns.search(args["input_matches"], call.input))
    )

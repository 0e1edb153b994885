"""Translates Vally's graders."""

from collections.abc import Callable
from functools import partial
from typing import Any

from eval_sandbox.formats.foreign.grading import Grader, Grading
from eval_sandbox.formats.foreign.imported import literal, seconds_in, self_contained
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    COUNT,
    LIST,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
)
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.formats.readers import copilot_tools
from eval_sandbox.formats.readers.copilot_tools import Call
from eval_sandbox.formats.readers.vally import programs

JUDGED = ("prompt", "panel")
"""The graders that score the stimulus's rubric."""

_STRINGS = {"type": "object", "additionalProperties": TEXT}
_CALL = {
    **dict.fromkeys(("name", "command", "path", "pattern", "result"), WORDS),
    "args": _STRINGS,
    "min_count": COUNT,
}
_JUDGE_SETTINGS = dict.fromkeys(
    (
        *("model", "models", "reasoning_effort", "scoring", "threshold", "overall_threshold"),
        *("aggregation", "evidence", "output_delivery"),
    ),
    ANYTHING,
)


def _output_contains(grading: Grading, config: Map, negated: bool) -> None:
    text = config.get("substring", config.get("value", ""))
    grading.reply_contains(
        text, config.position, negated=negated, any_case=not config.get("case_sensitive")
    )


def _output_matches(grading: Grading, config: Map, negated: bool) -> None:
    grading.reply_matches(config["pattern"], config.at("pattern"), negated=negated)


def _in_any_message(
    translate: Callable[[Grading, Map, bool], None],
) -> Callable[[Grading, Map, bool], None]:
    def widened(grading: Grading, config: Map, negated: bool) -> None:
        grading.last = False
        translate(grading, config, negated)
        grading.last = True

    return widened


def _file_exists(grading: Grading, config: Map, negated: bool) -> None:
    grading.file_exists(config["path"], config.position, negated=negated, files_only=True)


def _file_holds(grading: Grading, config: Map, negated: bool) -> None:
    pattern = config["pattern"] if "pattern" in config else literal(config["value"])
    grading.file_matches(config["path"], pattern, config.position, negated=negated)


def _diff_holds(grading: Grading, config: Map, negated: bool) -> None:
    if ("pattern" in config) == ("value" in config):
        grading.source.problems.add(config.position, "The grader needs `pattern` or `value`.")
        return
    pattern = config["pattern"] if "pattern" in config else literal(config["value"])
    negated = negated or config.get("negate", False)  # unlike the others, it cannot lift a `not`
    grading.add("diff.matches", config.position, negated=negated, pattern=pattern)


def _both_senses(
    kind: str,
    translate: Callable[[Grading, Map, bool], None],
    required: tuple[str, ...],
    **optional: Any,
) -> dict[str, Grader]:
    """Define `output-matches` and `output-not-matches`, say. `negate` overrides either's sense."""

    def with_sense(grading: Grading, config: Map, negated: bool) -> None:
        translate(grading, config, config.get("negate", negated))

    settings = {**dict.fromkeys(required, TEXT), "negate": BOOLEAN, **optional}
    return {
        name: Grader(partial(with_sense, negated=name != kind), settings, required)
        for name in (kind, kind.replace("-", "-not-"))
    }


def _completed(grading: Grading, config: Map) -> None:
    grading.reply_matches(r"\S", config.position)


def _skill_invocation(grading: Grading, config: Map) -> None:
    if not (config.get("required") or config.get("disallowed")):
        grading.source.problems.add(config.position, "The grader needs `required` or `disallowed`.")
    grading.skills_load(config.get("required", ()), config.at("required"))
    grading.skills_do_not_load(config.get("disallowed", ()), config.at("disallowed"))


def _tool_calls(grading: Grading, config: Map) -> None:
    for entry, position in config.entries("required"):
        copilot_tools.require(grading, *_call(entry, position, grading))
    for entry, position in config.entries("disallowed"):
        copilot_tools.forbid(grading, _call(entry, position, grading)[0])
    sequence = [
        _call(entry, position, grading)[0] for entry, position in config.entries("sequence")
    ]
    copilot_tools.require_in_order(grading, sequence, config.at("sequence"))


def _call(entry: Any, position: Position, grading: Grading) -> tuple[Call, int]:
    """Read an entry of `tool-calls`, and the least number of such calls."""
    if isinstance(entry, str):
        return Call(entry, position), 1
    problems = grading.source.problems
    fields = read_mapping(
        entry, mapping_of(_CALL, "name", others=True), position, "the call", problems
    )
    for key in fields.without(*_CALL):
        problems.unsupported(fields.at(key), f"`{key}` in a `tool-calls` grader is not supported.")
    arguments = dict(fields.get("args", {}))
    for key, pattern in fields.only("command", "path").items():
        both = (
            rf"(?=[\s\S]*?{self_contained(each)})" for each in (pattern, arguments.get(key, ""))
        )
        arguments[key] = rf"\A{''.join(both)}" if key in arguments else pattern
    name = fields.get("name", ".")
    call = Call(name, position, arguments, fields.get("pattern"), fields.get("result"))
    return call, fields.get("min_count", 1)


def _shell_command_invoked(grading: Grading, config: Map) -> None:
    """Translate the grader of Azure's skills, which ignores here-documents and comments."""
    if not (config.get("required") or config.get("disallowed")):
        grading.source.problems.add(config.position, "The grader needs `required` or `disallowed`.")
    for key, demand in (("required", copilot_tools.require), ("disallowed", copilot_tools.forbid)):
        for rule, position in config.entries(key):
            demand(grading, Call(rule.get("name", "^bash$"), position, rule.only("command")))


def _wall_time(grading: Grading, config: Map) -> None:
    if seconds := seconds_in(config, "max", grading.source.problems):
        grading.limit_seconds(seconds, config.position)


def _max_repeat(grading: Grading, config: Map) -> None:
    """Forbid cycles of any length, since Vally takes calls that were made together for one."""
    same = {"observation": "output", "name-args": "arguments"}.get(
        config.get("match", "observation")
    )
    if same is None:
        message = "`max-repeat` is supported with `match: observation` or `name-args`."
        grading.source.problems.unsupported(config.at("match"), message)
        return
    grading.add(
        "tool.looped",
        config.position,
        negated=True,
        times=config["max"] + 1,
        same=same,
        tool_matches=copilot_tools.name_pattern(config.get("tools", ())),
    )


def _judged(grading: Grading, config: Map) -> None:
    if config.get("prompt", "").strip():
        grading.judge(f"The work passes this review: {config['prompt']}")
    for criterion in config.get("criteria", ()):
        grading.judge(criterion.get("description") or criterion.get("name", ""))


def _pairwise(grading: Grading, config: Map) -> None:
    message = "A `pairwise` grader compares two runs, and decides no trial."
    grading.source.problems.note(grading.source.position, message, "Use `--baseline --pairwise`.")


_SUBSTRING = {"substring": TEXT, "value": TEXT, "case_sensitive": BOOLEAN}
_IN_DIFF = {"pattern": TEXT, "value": TEXT, "negate": BOOLEAN}
_CRITERIA = {
    "type": "array",
    "items": mapping_of({"name": WORDS, "description": TEXT}, "name", others=True),
}
_SHELL_RULES = {
    "type": "array",
    "items": mapping_of({"command": WORDS, "name": WORDS, "description": TEXT}, "command"),
}
GRADERS = {
    **_both_senses("output-contains", _output_contains, (), **_SUBSTRING),
    **_both_senses("output-matches", _output_matches, ("pattern",)),
    **_both_senses("transcript-contains", _in_any_message(_output_contains), (), **_SUBSTRING),
    **_both_senses("transcript-matches", _in_any_message(_output_matches), ("pattern",)),
    **_both_senses("file-exists", _file_exists, ("path",)),
    **_both_senses("file-contains", _file_holds, ("path", "value")),
    **_both_senses("file-matches", _file_holds, ("path", "pattern")),
    **dict.fromkeys(("completed", "exit-success"), Grader(_completed)),
    "diff-contains": Grader(partial(_diff_holds, negated=False), _IN_DIFF),
    "diff-not-contains": Grader(partial(_diff_holds, negated=True), _IN_DIFF),
    "diff-empty": Grader(
        lambda grading, config: grading.add("file.unchanged", config.position, path=".")
    ),
    "skill-invocation": Grader(_skill_invocation, {"required": TEXTS, "disallowed": TEXTS}),
    "tool-calls": Grader(_tool_calls, dict.fromkeys(("required", "disallowed", "sequence"), LIST)),
    "shell-command-invoked": Grader(
        _shell_command_invoked, dict.fromkeys(("required", "disallowed"), _SHELL_RULES)
    ),
    "tool-call-count": Grader(
        lambda grading, config: copilot_tools.limit(
            grading, config.position, config["max"], config.get("tools", ())
        ),
        {"max": COUNT, "tools": TEXTS},
        ("max",),
    ),
    "token-budget": Grader(
        lambda grading, config: grading.limit_tokens(config["max"]), {"max": COUNT}, ("max",)
    ),
    "max-repeat": Grader(
        _max_repeat,
        {"max": {**COUNT, "minimum": 1}, "max_cycle_period": COUNT, "match": TEXT, "tools": TEXTS},
        ("max",),
    ),
    "wall-time": Grader(_wall_time, {"max": WORDS}, ("max",)),
    # It adds no check, since a trial whose Doer met an error does not pass anyway.
    "error-count": Grader(lambda grading, config: None, {"max": COUNT}, ("max",)),
    **programs.GRADERS,
    **dict.fromkeys(
        JUDGED, Grader(_judged, {"prompt": TEXT, "criteria": _CRITERIA, **_JUDGE_SETTINGS})
    ),
    "pairwise": Grader(_pairwise, {"prompt": TEXT, **_JUDGE_SETTINGS}),
}

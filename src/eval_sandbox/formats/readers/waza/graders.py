"""Translates Waza's graders, and a task's `expected`."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.grading import Grader, Grading
from eval_sandbox.formats.foreign.imported import literal, refuse_keys, self_contained
from eval_sandbox.formats.foreign.inputs import files_in, project_file
from eval_sandbox.formats.foreign.programs import paths_in, text_of
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    COUNT,
    MAPPING,
    TEXT,
    TEXTS,
    WORDS,
    Schema,
    mapping_of,
)
from eval_sandbox.formats.parsing.text_files import read_bytes, read_text
from eval_sandbox.formats.parsing.tree import Map, Position, bare
from eval_sandbox.formats.readers import copilot_tools
from eval_sandbox.formats.readers.copilot_tools import Call
from eval_sandbox.formats.readers.waza import expressions, scripts
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.commands import is_script, script_argument
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.text import decode

_TEXT_LISTS = {
    # key: whether it is a pattern, is forbidden, and ignores letter case
    **dict.fromkeys(("contains", "must_contain", "output_contains"), (False, False, True)),
    **dict.fromkeys(
        ("not_contains", "must_not_contain", "output_not_contains"), (False, True, True)
    ),
    "contains_cs": (False, False, False),
    "not_contains_cs": (False, True, False),
    **dict.fromkeys(("regex_match", "must_match", "pattern"), (True, False, False)),
    **dict.fromkeys(("regex_not_match", "must_not_match"), (True, True, False)),
}
_NOT_GRADED = dict.fromkeys(("outcomes", "behavior", "tool_calls"), ANYTHING)


def _list_of(settings: dict[str, Schema], required: str) -> Schema:
    return {"type": "array", "items": mapping_of(settings, required, others=True)}


def _text(grading: Grading, config: Map) -> None:
    for key, (is_pattern, negated, any_case) in _TEXT_LISTS.items():
        add = grading.reply_matches if is_pattern else grading.reply_contains
        for text, position in config.entries(key):
            add(text, position, negated=negated, any_case=any_case)


def _expected(grading: Grading, config: Map) -> None:
    _text(grading, config)
    if texts := config.get("output_contains_any"):
        grading.reply_matches(
            "|".join(map(literal, texts)), config.at("output_contains_any"), any_case=True
        )
    if "should_trigger" in config:
        _should_load(grading, config["should_trigger"], config.at("should_trigger"))


def _should_load(grading: Grading, should: bool, position: Position) -> None:
    if grading.skill:
        (grading.skills_load if should else grading.skills_do_not_load)(
            [grading.skill.name], position
        )
    else:  # a plugin is tested, and any of its skills counts
        grading.add("skill.loaded" if should else "skill.not_loaded", position)
        grading.is_negative |= not should


def _trigger(grading: Grading, config: Map) -> None:
    message = "A `trigger` grader asks here whether the skill really loaded; Waza compares words."
    grading.source.problems.note(grading.source.position, message)
    _should_load(grading, config["mode"] == "positive", config.position)


def _code(grading: Grading, config: Map) -> None:
    is_python = config.get("language", "python") == "python"
    translate = expressions.translate if is_python else scripts.run_javascript
    for expression, position in config.entries("assertions"):
        translate(expression, position, grading)


def _file(grading: Grading, config: Map) -> None:
    for key in ("must_exist", "must_not_exist"):
        for path, position in config.entries(key):
            grading.file_exists(path, position, negated=key == "must_not_exist")
    for file in config.get("content_patterns", ()):
        grading.file_exists(file["path"], file.position)
        for key in ("must_match", "must_not_match"):
            for pattern, position in file.entries(key):
                grading.file_matches(
                    file["path"], pattern, position, negated=key == "must_not_match"
                )


def _diff(grading: Grading, config: Map) -> None:
    for file in config["expected_files"]:
        if "snapshot" in file:
            _snapshot(grading, file, config.get("context_dir"))
        else:
            grading.file_exists(file["path"], file.position)
        for fragment, position in file.entries("contains"):
            text = (fragment[1:] if fragment[0] in "+-" else fragment).strip()
            if text:
                grading.file_matches(
                    file["path"], literal(text), position, negated=fragment[0] == "-"
                )


def _snapshot(grading: Grading, file: Map, folder: str | None) -> None:
    source, position = grading.source, file.at("snapshot")
    homes = [folder] if folder else ["fixtures", "."]
    bases = [absolute(home, base) for base in source.folders_above() for home in homes]
    path = project_file("snapshot", file["snapshot"], bases, position, source)
    if path is None:
        return
    if dict(files_in(grading.files)).get(normalise(file["path"])) == path:
        grading.add("file.unchanged", position, path=file["path"])
        return
    grading.file_exists(file["path"], file.position)
    _withhold([path], grading)
    read_text(path)  # refuses what is not text, and notes it as an input
    text = decode(read_bytes(path))  # with its own line ends
    pattern = rf"\A{literal(text)}\Z" if text else r"[\s\S]"
    grading.file_matches(file["path"], pattern, position, negated=not text)


def _withhold(paths: Iterable[Path], grading: Grading) -> None:
    """Keep the suite's own files from the Doer, unless they are inputs or parts of the skill."""
    given = {file for _, file in files_in(grading.files)}
    grading.answers += [
        str(path)
        for path in paths
        if os.path.isfile(path) and path.is_relative_to(grading.source.base) and path not in given
        if not (grading.skill and path.is_relative_to(grading.skill.path))
    ]


def _program(grading: Grading, config: Map) -> None:
    """Run it where Waza would be started: in the highest folder from which its paths lead."""
    source, words = grading.source, [config["command"], *config.get("args", ())]
    folders, named = source.folders_above(), paths_in(words)
    relative = [path for path in named if not os.path.isabs(path)]
    homes = (f for f in reversed(folders) if any(os.path.isfile(f / path) for path in relative))
    home = next(homes, folders[-1])
    for word in (words[0], words[script_argument(words) or 0]):
        if ("/" in word or is_script(word)) and not os.path.isfile(home / word):
            report_missing("program", word, home, config.position, source.problems)
            return
    code = [*words, *(text_of(home / path) for path in named)]
    if any("WAZA_GRADING_CONTEXT" in text for text in code):
        message = "The `program` grader reads `WAZA_GRADING_CONTEXT`, which only Waza can give it."
        source.problems.unsupported(config.position, message)
        return
    _withhold((absolute(path, home) for path in named), grading)
    start = f'export WAZA_WORKSPACE_DIR="$PWD"; cd {shlex.quote(str(home))}'
    grading.add(
        "verifier.succeeds",
        config.position,
        run=["sh", "-c", f"{start} && {shlex.join(words)}"],
        timeoutMs=(config.get("timeout") or 30) * 1000,
        stdin="reply",
        reads=str(folders[-1]),
    )


def _behavior(grading: Grading, config: Map) -> None:
    """Translate limits on the agent's conduct. A limit of 0 is none, but for `max_calls`."""
    for key, name in (("max_tool_calls", "max"), ("max_calls", "max"), ("min_calls", "min")):
        if config.get(key) or (key == "max_calls" and key in config):
            grading.add("tool.count", config.at(key), **{name: config[key]})
    if config.get("max_tokens"):
        grading.limit_tokens(config["max_tokens"])
    if config.get("max_duration_ms"):
        grading.limit_seconds(config["max_duration_ms"] / 1000, config.at("max_duration_ms"))
    for name, position in config.entries("required_tools"):
        copilot_tools.require(grading, Call.of_tool(name, position))
    for name, position in config.entries("forbidden_tools"):
        copilot_tools.forbid(grading, Call.of_tool(name, position))


def _tool_constraint(grading: Grading, config: Map) -> None:
    for key, add in (
        ("expect_tools", copilot_tools.require),
        ("reject_tools", copilot_tools.forbid),
    ):
        for entry, position in config.entries(key):
            if isinstance(entry, str):
                add(grading, Call.of_tool(entry, position))
                continue
            refuse_keys(entry, dict.fromkeys(entry.without(*_TOOL)), grading.source.problems)
            wanted = {
                key.removesuffix("_pattern"): f"(?i){self_contained(pattern)}"
                for key, pattern in entry.only(*_TOOL).items()
            }
            add(grading, Call(wanted.pop("tool", "."), position, wanted))


def _action_sequence(grading: Grading, config: Map) -> None:
    calls = [Call.of_tool(name, position) for name, position in config.entries("expected_actions")]
    if config["matching_mode"] == "in_order_match":
        copilot_tools.require_in_order(grading, calls, config.position)
    elif config["matching_mode"] == "any_order_match":
        for name, call in {call.name: call for call in calls}.items():
            copilot_tools.require(grading, call, sum(each.name == name for each in calls))
    else:
        grading.source.problems.unsupported(
            config.at("matching_mode"), "An exact sequence of tools is not supported."
        )


def _skill_invocation(grading: Grading, config: Map) -> None:
    required, position = list(config.get("required_skills", ())), config.at("required_skills")
    mode = config.get("mode", "any_order")
    if mode == "any_order" or len(required) < 2:
        grading.skills_load(required, position)
    else:
        loads = [
            {"skill.loaded": {"skills": [name]}}
            for name in grading.needed_skills(required, position)
        ]
        if len(loads) == len(required):
            grading.add_written({"acts.in_order": loads}, position)
    if mode == "exact_match" and required:
        grading.add("tool.count", position, tool="Skill", max=len(required))
    grading.skills_do_not_load(config.get("forbidden_skills", ()), config.at("forbidden_skills"))


def _prompt(grading: Grading, config: Map) -> None:
    if config.get("mode") == "pairwise":
        grading.source.problems.unsupported(
            config.at("mode"), "A pairwise `prompt` grader is not supported."
        )
    calls = " (a call of `set_waza_grade_pass` means that it does)" * (
        "set_waza_" in config["prompt"]
    )
    grading.judge(f"The work passes this review{calls}: {config['prompt']}")


def _json_schema(grading: Grading, config: Map) -> None:
    schema = config.get("schema")
    if schema is None and "schema_file" in config:
        paths = [absolute(config["schema_file"], base) for base in grading.source.folders_above()]
        path = next(filter(lambda each: each.is_file(), paths), paths[0])
        schema = read_document(grading.source.beside(path).path)
    grading.add("output.json", config.position, schema=bare(schema))


_TOOL = dict.fromkeys(("tool", "command_pattern", "path_pattern", "skill_pattern"), WORDS)
_TOOLS = {"type": "array", "items": {"anyOf": [WORDS, mapping_of(_TOOL, "tool", others=True)]}}
_LIMITS = ("max_tool_calls", "max_calls", "min_calls", "max_tokens", "max_duration_ms")
EXPECTED = {
    "expected": Grader(
        _expected,
        {
            **dict.fromkeys(
                ("output_contains", "output_not_contains", "output_contains_any"), TEXTS
            ),
            "should_trigger": BOOLEAN,
            **_NOT_GRADED,
        },
    )
}
GRADERS = {
    **dict.fromkeys(("text", "regex", "keyword"), Grader(_text, dict.fromkeys(_TEXT_LISTS, TEXTS))),
    "code": Grader(
        _code,
        {"assertions": TEXTS, "language": {**TEXT, "enum": ["python", "javascript"]}},
        ("assertions",),
    ),
    "file": Grader(
        _file,
        {
            **dict.fromkeys(("must_exist", "must_not_exist"), TEXTS),
            "content_patterns": _list_of(
                {"path": WORDS, "must_match": TEXTS, "must_not_match": TEXTS}, "path"
            ),
        },
    ),
    "diff": Grader(
        _diff,
        {
            "expected_files": _list_of(
                {"path": WORDS, "snapshot": WORDS, "contains": TEXTS}, "path"
            ),
            "context_dir": TEXT,
        },
        ("expected_files",),
    ),
    "program": Grader(
        _program,
        {"command": WORDS, "args": {"type": "array", "items": TEXT}, "timeout": COUNT},
        ("command",),
    ),
    **dict.fromkeys(
        ("behavior", "tool_calls"),
        Grader(
            _behavior,
            {**dict.fromkeys(_LIMITS, COUNT), "required_tools": TEXTS, "forbidden_tools": TEXTS},
        ),
    ),
    "tool_constraint": Grader(_tool_constraint, {"expect_tools": _TOOLS, "reject_tools": _TOOLS}),
    "action_sequence": Grader(
        _action_sequence,
        {"expected_actions": TEXTS, "matching_mode": TEXT},
        ("expected_actions", "matching_mode"),
    ),
    "skill_invocation": Grader(
        _skill_invocation,
        # Extra skills lower Waza's score, but do not fail the grader.
        {
            **dict.fromkeys(("required_skills", "forbidden_skills"), TEXTS),
            "mode": {**TEXT, "enum": ["any_order", "in_order", "exact_match"]},
            "allow_extra": BOOLEAN,
        },
    ),
    "trigger": Grader(
        _trigger,
        {
            "mode": {**TEXT, "enum": ["positive", "negative"]},
            "skill_path": TEXT,
            "threshold": ANYTHING,
        },
        ("mode",),
    ),
    "prompt": Grader(
        _prompt,
        {
            "prompt": WORDS,
            "mode": TEXT,
            **dict.fromkeys(("model", "continue_session", "reasoning_effort"), ANYTHING),
        },
        ("prompt",),
    ),
    "json_schema": Grader(_json_schema, {"schema": MAPPING, "schema_file": WORDS}),
}

"""Reads `eval.yaml` in the style of dotnet/skills."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from eval_sandbox.formats.foreign.grading import DONE_WELL, Grader, Grading
from eval_sandbox.formats.foreign.imported import case_name, literal, refuse_keys, with_unique_ids
from eval_sandbox.formats.foreign.inputs import PlacedFiles
from eval_sandbox.formats.foreign.ownership import (
    plugin_of_tested_agent,
    skill_of,
    skill_under_test,
)
from eval_sandbox.formats.format import Format, has_keys, keys_in, mappings_in
from eval_sandbox.formats.parsing.schema import (
    BOOLEAN,
    COUNT,
    LIST,
    MAPPING,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.parts.steps import prompt_step
from eval_sandbox.formats.readers import copilot_tools
from eval_sandbox.formats.readers.copilot_tools import Call
from eval_sandbox.formats.source import Source
from eval_sandbox.model.scenario import Placed, Scenario, Skill, Subject, Suite

_FILE = mapping_of({"path": WORDS, "source": WORDS, "content": TEXT}, "path", others=True)
_SETUP = {
    "files": {"type": "array", "items": _FILE},
    "copy_test_files": BOOLEAN,
    **dict.fromkeys(("commands", "additional_required_skills"), TEXTS),
}
_SCENARIO = {
    **dict.fromkeys(("name", "description"), TEXT),
    "prompt": WORDS,
    "setup": mapping_of(_SETUP, others=True),
    "assertions": {"type": "array", "items": MAPPING},
    **dict.fromkeys(("rubric", "expect_tools", "reject_tools"), TEXTS),
    "timeout": shipped("scenario")["properties"]["timeout"],
    "max_tokens": COUNT,
    "expect_activation": BOOLEAN,
}


def _output(grading: Grading, config: Map, negated: bool) -> None:
    pattern = config["pattern"] if "pattern" in config else literal(config["value"])
    grading.reply_matches(pattern, config.position, negated=negated, any_case=True)


def _file_exists(grading: Grading, config: Map, negated: bool) -> None:
    grading.file_exists(config["path"], config.position, negated=negated)


def _file_contains(grading: Grading, config: Map, negated: bool) -> None:
    if negated:
        grading.file_exists(config["path"], config.position)  # with no file, the assertion fails
    grading.file_matches(config["path"], literal(config["value"]), config.position, negated=negated)


def _command(grading: Grading, config: Map) -> None:
    try:
        words = [config["command_to_run"], *shlex.split(config.get("command_arguments", ""))]
    except ValueError as error:
        grading.source.problems.add(
            config.position, f"The arguments cannot be split into words: {error}."
        )
        return
    stdout = [
        *map(literal, config.get("expected_std_output_contains", ())),
        *config.get("expected_std_output_matches", ()),
    ]
    grading.command_succeeds(
        words,
        config.position,
        config.get("command_timeout", 120),
        config.get("expected_exit_code"),
        stdout,
    )


_ASSERTIONS = {
    **{
        name: Grader(partial(translate, negated=name != kind), dict.fromkeys(keys, TEXT), keys)
        for kind, translate, keys in (
            ("output_contains", _output, ("value",)),
            ("output_matches", _output, ("pattern",)),
            ("file_exists", _file_exists, ("path",)),
            ("file_contains", _file_contains, ("path", "value")),
        )
        for name in (kind, kind.replace("_", "_not_"))
    },
    "exit_success": Grader(lambda grading, config: grading.reply_matches(r"\S", config.position)),
    "run_command_and_assert": Grader(
        _command,
        {
            **dict.fromkeys(("command_to_run", "command_arguments"), TEXT),
            **dict.fromkeys(("expected_exit_code", "command_timeout"), COUNT),
            **dict.fromkeys(("expected_std_output_contains", "expected_std_output_matches"), TEXTS),
        },
        ("command_to_run",),
    ),
}


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    for document in documents:
        schema = mapping_of({"scenarios": LIST, "skill": TEXT}, "scenarios", others=True)
        top = read_mapping(document, schema, source.position, "the file", source.problems)
        for number, (entry, position) in enumerate(top.entries("scenarios"), 1):
            name = case_name(entry, "name") or f"{source.path.stem}-{number}"
            with source.case(name, position, scenarios):
                schema = mapping_of(_SCENARIO, "prompt", others=True)
                fields = read_mapping(entry, schema, position, "the scenario", source.problems)
                subject = _subject(top.get("skill"), source)
                scenarios.append(_read_scenario(name, fields, subject, source))
    return Suite(with_unique_ids(scenarios))


def _subject(stated: str | None, source: Source) -> Subject | None:
    plugin = None if stated else plugin_of_tested_agent(source)
    return plugin or Subject.of_skill(skill_under_test(source, source.position, of_file=stated))


def _read_scenario(name: str, fields: Map, subject: Subject | None, source: Source) -> Scenario:
    skill = skill_of(subject)
    setup = fields.get("setup", Map(fields.position))
    unknown = setup.without(*_SETUP).over(fields.without(*_SCENARIO, "id", "tags", "metadata"))
    refuse_keys(unknown, dict.fromkeys(unknown), source.problems)
    grading = Grading(
        source, skill, last=True, is_negative=fields.get("expect_activation") is False
    )
    grading.needed_skills(setup.get("additional_required_skills", ()), setup.position)
    for assertion in fields.get("assertions", ()):
        settings = assertion.without("type", "name", "description")
        grading.translate(assertion.get("type"), settings, assertion.position, _ASSERTIONS)
    for tool, position in fields.entries("expect_tools"):
        copilot_tools.require(grading, Call.of_tool(tool, position))
    for tool, position in fields.entries("reject_tools"):
        copilot_tools.forbid(grading, Call.of_tool(tool, position))
    if "max_tokens" in fields:
        grading.limit_tokens(fields["max_tokens"])
    for text in fields.get("rubric") or ([] if grading.checks else [DONE_WELL]):
        grading.judge(text)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=fields.position.line,
        steps=prompt_step(fields.get("prompt", "")),
        subject=subject,
        description=fields.get("description"),
        files=_input_files(setup, skill, source),
        setup=tuple(setup.get("commands", ())),
        timeout=fields.get("timeout", 120),
    )
    return grading.applied_to(scenario)


def _input_files(setup: Map, skill: Skill | None, source: Source) -> tuple[Placed, ...]:
    files = PlacedFiles(source)
    for path in sorted(source.base.iterdir()) if setup.get("copy_test_files") else ():
        # The same cases, written for another tool, would give the answers away.
        if (
            path != source.path
            and not path.name.startswith("eval.")
            and not (path / "eval.yaml").exists()
        ):
            files.add(path.name, [source.base], path.name, setup.at("copy_test_files"))
    bases = [Path(skill.path), source.base] if skill else [source.base]
    for file in setup.get("files", ()):
        if "source" in file:
            files.add(file["source"], bases, file.get("path", "."), file.position)
        else:
            files.add_text(file.get("path", "."), file.get("content", ""), file.position)
    return files.placed


def _matches(document: Any, path: Path) -> bool:
    scenarios = document["scenarios"] if has_keys(document, "scenarios") else None
    keys = keys_in(scenarios)
    if not keys >= {"name", "prompt"} or keys & {"should", "should_not", "criteria"}:
        return False
    types = [
        str(a.get("type"))
        for each in mappings_in(scenarios)
        for a in mappings_in(each.get("assertions"))
    ]
    if types:
        return not _ASSERTIONS.keys().isdisjoint(types)
    return "rubric" in keys and not any(each.get("assertions") for each in mappings_in(scenarios))


DOTNET = Format(
    name="dotnet",
    title="[dotnet/skills](#dotnetskills)",
    told_by="`scenarios` with `name`, `prompt`, and `assertions` or `rubric`",
    skill="Installed",
    matches=_matches,
    keys=("scenarios",),
    telling_keys=("rubric", "copy_test_files"),
    read=_read,
)

"""Turns each task of a Waza suite into a scenario."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute, selected_files
from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import (
    case_name,
    refuse_keys,
    warn_of_nothing_to_grade,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.inputs import PlacedFiles
from eval_sandbox.formats.foreign.ownership import skill_of, skills_named, subject_under_test
from eval_sandbox.formats.foreign.servers import SERVERS, read_servers
from eval_sandbox.formats.format import Format, has_keys, keys_in
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    LIST,
    MAPPING,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, bare
from eval_sandbox.formats.parts.steps import fixed_steps
from eval_sandbox.formats.readers.waza.graders import EXPECTED, GRADERS
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.scenario import Placed, Scenario, Suite

_NATIVE = shipped("scenario")["properties"]
_GRADER_LIST = {"type": "array", "items": MAPPING}
_CONFIG = mapping_of(
    {"timeout_seconds": _NATIVE["timeout"], "required_skills": TEXTS, "mcp_servers": SERVERS},
    others=True,
)
_SUITE = mapping_of(
    {"skill": TEXT, "config": _CONFIG, "graders": _GRADER_LIST, "tasks": LIST}, others=True
)
_INPUTS = {
    **dict.fromkeys(("prompt", "prompt_file"), TEXT),
    "follow_up_prompts": TEXTS,
    "context": ANYTHING,
    "environment": _NATIVE["env"],
    "files": {
        "type": "array",
        "items": {
            "anyOf": [WORDS, mapping_of({"path": WORDS, "content": TEXT}, "path", others=True)]
        },
    },
}
_TASK = mapping_of(
    {
        **dict.fromkeys(("id", "name", "description", "context_dir"), TEXT),
        "tags": TEXTS,
        "enabled": BOOLEAN,
        "timeout_seconds": _NATIVE["timeout"],
        "inputs": mapping_of(_INPUTS, others=True),
        "expected": MAPPING,
        "graders": _GRADER_LIST,
    },
    "inputs",
    others=True,
)
_UNSUPPORTED = dict.fromkeys(
    ("hooks", "checkpoints", "instruction_files", "mcp_mocks", "command_mocks")
)
"""Keys of a suite, its `config` or a task that change what the agent meets or how it is graded."""
_SUITE_NAMES = ("eval.yaml", "eval.yml")


def _read(documents: list[Any], source: Source) -> Suite:
    """Read a suite, or the one task of a suite that the file is."""
    document, only = documents[0], None
    if _is_task(document):
        only, found = source.path, _suite_of(source)
        if found is None:
            message = "No Waza suite above this task lists it, so its graders are not known."
            source.problems.unsupported(
                source.position, message, "Add it to the `tasks` of `eval.yaml`."
            )
            return Suite()
        document, source = found, source.moved_to(Path(found.position.file))
    suite = read_mapping(document, _SUITE, source.position, "the Waza suite", source.problems)
    refuse_keys(suite, {"tasks_from": None}, source.problems)
    scenarios: list[Scenario] = []
    for path in dict.fromkeys(_task_files(suite, source) if only is None else [only]):
        if only is None:
            source.owned.add(path)
        _read_task_file(path, suite, scenarios, source)
    if not (scenarios or source.skipped or source.problems.count):
        source.problems.add(suite.at("tasks"), "The suite has no tasks.", "Add one under `tasks`.")
    return Suite(with_unique_ids(scenarios))


def _task_files(suite: Map, source: Source) -> Iterator[Path]:
    for number, (entry, position) in enumerate(suite.entries("tasks"), 1):
        if glob := _glob_in(entry):
            paths = selected_files(glob, source.base)
            if not paths:
                source.problems.warn(position, f"`{glob}` selects no task.")
            yield from paths
        else:
            with source.case(case_name(entry, "id", "name") or str(number), position):
                message = "The task stands inside the suite, where Waza does not read it either."
                source.problems.unsupported(position, message, "Move it to a file of its own.")


def _glob_in(entry: Any) -> str | None:
    glob = entry.get("include") if isinstance(entry, dict) else entry
    return glob if isinstance(glob, str) else None


def _suite_of(source: Source) -> Map | None:
    """Find the suite that lists a task's file, in the folders above it."""
    for folder in source.folders_above():
        others = sorted(folder.glob("*.y*ml")) if folder != source.base else []
        for path in dict.fromkeys([*(folder / name for name in _SUITE_NAMES), *others]):
            with suppress(InputError):
                suite: Map = read_document(path)
                globs = (
                    map(_glob_in, suite["tasks"]) if _is_suite(suite) and "tasks" in suite else ()
                )
                if any(source.path in selected_files(glob, folder) for glob in globs if glob):
                    return suite
    return None


def _read_task_file(path: Path, suite: Map, scenarios: list[Scenario], source: Source) -> None:
    position, document = Position(str(path)), None
    with source.case(path.stem, position):
        document = read_document(path) or Map(position)
    if document is not None:
        name = case_name(document, "id", "name") or path.stem
        with source.case(name, position, scenarios):
            if isinstance(document, Map) and document.get("enabled") is False:
                source.problems.add(
                    document.at("enabled"), "The task is switched off.", None, Fault.LEFT_OUT
                )
                return
            task = read_mapping(document, _TASK, position, "the task", source.problems)
            scenarios.append(_read_task(name, task, suite, source))


def _read_task(name: str, task: Map, suite: Map, source: Source) -> Scenario:
    problems, config = source.problems, suite.get("config", Map(suite.position))
    inputs = task.get("inputs", Map(task.position))
    for fields in (suite, config, task):
        refuse_keys(fields, _UNSUPPORTED, problems)
    refuse_keys(inputs, dict.fromkeys(inputs.without(*_INPUTS)), problems)
    refuse_keys(task.over(suite), {"mcp_servers": "Move it to the suite's `config`."}, problems)
    subject = subject_under_test(source, suite.at("skill"), None, suite.get("skill"))
    grading = Grading(source, skill_of(subject))
    top = source.catalog.project_of(source.path)
    grading.supporting += [
        s for n in config.get("required_skills", ()) for s in skills_named(n, source)[:1]
    ]
    for grader in (*suite.get("graders", ()), *task.get("graders", ())):
        # Earlier versions took a task's `assertions` beside `config`, and its `type` for granted.
        kind = grader.get("type", "code" if "assertions" in grader else None)
        grading.translate(
            kind, grader.get("config") or grader.only("assertions"), grader.position, GRADERS
        )
    grading.translate("expected", task.get("expected"), task.at("expected"), EXPECTED)
    if not (grading.checks or grading.criteria) and task.get("expected", {}).get("outcomes"):
        grading.reply_matches(r"\S", task["expected"].at("outcomes"))
    scenario = Scenario(
        id=name,
        source=task.position.file,
        other_sources=(str(source.path),),
        line=task.position.line,
        steps=fixed_steps([_prompt(inputs, source), *inputs.get("follow_up_prompts", ())]),
        subject=subject,
        title=task.get("name"),
        description=task.get("description"),
        tags=tuple(task.get("tags", ())),
        files=_input_files(task, inputs, source),
        mocks=tuple(read_servers(config.get("mcp_servers", {}), top, top, source)),
        env=bare(inputs.get("environment", {})),
        timeout=task.get("timeout_seconds") or config.get("timeout_seconds", 300),
    )
    return warn_of_nothing_to_grade(grading.applied_to(scenario), problems)


def _prompt(inputs: Map, source: Source) -> str:
    prompt: str = inputs.get("prompt", "")
    if "prompt_file" in inputs:
        base = Path(inputs.position.file).parent
        if os.path.isfile(path := absolute(inputs["prompt_file"], base)):
            return read_text(source.beside(path).path)
        report_missing(
            "prompt file", inputs["prompt_file"], base, inputs.at("prompt_file"), source.problems
        )
    elif not prompt.strip():
        source.problems.unsupported(inputs.at("prompt"), "The task's prompt is empty.")
    return prompt


def _input_files(task: Map, inputs: Map, source: Source) -> tuple[Placed, ...]:
    """Place the task's files. A flag of Waza's may name their folder, so several are tried."""
    names = [task["context_dir"]] if "context_dir" in task else ["fixtures", ".", "evals"]
    bases = [absolute(name, folder) for folder in source.folders_above() for name in names]
    files = PlacedFiles(source)
    context = inputs["context"] if isinstance(inputs.get("context"), Map) else Map(task.position)
    fixture = context.get("fixture")
    if isinstance(fixture, str) and any(os.path.exists(absolute(fixture, base)) for base in bases):
        files.add(fixture, bases, ".", context.at("fixture"))
    for file, position in inputs.entries("files"):
        if isinstance(file, str):
            files.add(file, bases, file, position)
        elif "content" in file:
            files.add_text(file.get("path", "."), file["content"], position)
        elif "path" in file:
            files.add(file["path"], bases, file["path"], position)
    return files.placed


def _is_task(document: Any) -> bool:
    inputs = (
        document.get("inputs") if has_keys(document, "id") or has_keys(document, "name") else None
    )
    # A GitHub Action has `inputs.prompt` too, but as a mapping.
    return isinstance(inputs, dict) and isinstance(
        inputs.get("prompt", inputs.get("prompt_file")), str
    )


def _is_suite(document: Any) -> bool:
    if has_keys(document, "skill", "tasks_from"):
        return True
    if not has_keys(document, "tasks") or not isinstance(document["tasks"], list):
        return False
    is_waza = "metrics" in document or has_keys(document.get("config"), "trials_per_task")
    is_listed = any(map(_glob_in, document["tasks"]))
    is_inline = bool(keys_in(document["tasks"]) & {"inputs", "validators"})
    return sum([is_waza, "skill" in document, is_listed or is_inline]) >= 2


WAZA = Format(
    name="waza",
    title="[Waza](#waza)",
    told_by="`skill` and `tasks`",
    skill="Installed",
    matches=lambda document, path: _is_suite(document) or _is_task(document),
    keys=("tasks", "prompt"),
    telling_keys=("trials_per_task", "inputs"),
    read=_read,
)

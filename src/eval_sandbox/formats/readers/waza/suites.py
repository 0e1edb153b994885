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
from eval_sandbox.formats.foreign.ownership import skill_of
from eval_sandbox.formats.foreign.servers import SERVERS, read_servers
from eval_sandbox.formats.format import Format, has_keys, keys_in
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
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
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, bare
from eval_sandbox.formats.parts.steps import fixed_steps
from eval_sandbox.formats.readers.waza import mocks, tables
from eval_sandbox.formats.readers.waza.graders import EXPECTED, GRADERS
from eval_sandbox.formats.readers.waza.targets import skills_beside, target_of
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.commands import needs_shell
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Placed, Scenario, Step, Suite
from eval_sandbox.model.text import one_line

_NATIVE = shipped("scenario")["properties"]
_GRADER_LIST = {"type": "array", "items": MAPPING}
_SKILL_LISTS = dict.fromkeys(("required_skills", "skill_directories", "disabled_skills"), TEXTS)
_CONFIG = mapping_of(
    {
        **_SKILL_LISTS,
        "timeout_seconds": _NATIVE["timeout"],
        "mcp_servers": SERVERS,
    },
    others=True,
)
_SUITE = mapping_of(
    {
        **dict.fromkeys(("skill", "tasks_from"), TEXT),
        **dict.fromkeys(("inputs", "hooks"), MAPPING),
        **mocks.KEYS,
        "config": _CONFIG,
        "graders": _GRADER_LIST,
        "tasks": LIST,
        "range": {"type": "array", "items": COUNT},
    },
    others=True,
)
_INPUTS = {
    **dict.fromkeys(("prompt", "prompt_file"), TEXT),
    "follow_up_prompts": TEXTS,
    "responder": mapping_of(
        {"instructions": WORDS, "max_followups": COUNT, "model": TEXT},
        *("instructions", "max_followups"),
    ),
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
        **_SKILL_LISTS,
        "tags": TEXTS,
        "enabled": BOOLEAN,
        "timeout_seconds": _NATIVE["timeout"],
        "inputs": mapping_of(_INPUTS, others=True),
        "expected": MAPPING,
        "graders": _GRADER_LIST,
        "checkpoints": {
            "type": "array",
            "items": mapping_of(
                {"after_turn": COUNT, "graders": _GRADER_LIST, "on_failure": TEXT}, "after_turn"
            ),
        },
        **mocks.KEYS,
    },
    "inputs",
    others=True,
)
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
    scenarios: list[Scenario] = []
    if only:
        _read_task_file(only, suite, scenarios, source)
    elif suite.get("tasks_from"):
        for key, name, row in tables.named_rows(suite, source):
            with source.case(key, row.position, scenarios):
                task = tables.as_task(name, row, suite, source)
                scenarios.append(_read_task(key, task, suite, source))
    else:
        for path in dict.fromkeys(_task_files(suite, source)):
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
        refuse_keys(fields, {"instruction_files": None}, problems)
    _check_hooks(suite.get("hooks", Map(suite.position)), source)
    refuse_keys(inputs, dict.fromkeys(inputs.without(*_INPUTS)), problems)
    refuse_keys(task.over(suite), {"mcp_servers": "Move it to the suite's `config`."}, problems)
    graders = [*suite.get("graders", ()), *task.get("graders", ())]
    subject, steps = target_of(suite, graders, source), _steps(inputs, source)
    turns = sum(step.max_turns for step in steps)
    grading = Grading(source, skill_of(subject), last_turn=True, turns=turns)
    top = source.catalog.project_of(source.path)
    grading.supporting += skills_beside(subject, task.over(config), source)
    grading.files = _input_files(task, inputs, source)
    steps = _with_checkpoints(steps, task, grading)
    before = len(grading.checks)
    _translate(suite.get("graders", []), grading)
    # Findings name the task's file, which has none of the suite's lines.
    grading.checks[before:] = [replace(c, line=task.position.line) for c in grading.checks[before:]]
    _translate(task.get("graders", []), grading)
    grading.checks += mocks.expected_calls(task.over(suite))
    grading.translate("expected", task.get("expected"), task.at("expected"), EXPECTED)
    if not (grading.checks or grading.criteria) and task.get("expected", {}).get("outcomes"):
        grading.reply_matches(r"\S", task["expected"].at("outcomes"))
    scenario = Scenario(
        id=name,
        source=task.position.file,
        other_sources=(str(source.path),),
        line=task.position.line,
        steps=steps,
        subject=subject,
        title=task.get("name"),
        description=task.get("description"),
        tags=tuple(task.get("tags", ())),
        files=grading.files,
        mocks=(
            *read_servers(config.get("mcp_servers", {}), top, top, source),
            *mocks.mocks_in(task.over(suite), source),
        ),
        env=bare(inputs.get("environment", {})),
        timeout=task.get("timeout_seconds") or config.get("timeout_seconds", 300),
    )
    return warn_of_nothing_to_grade(grading.applied_to(scenario), problems)


def _translate(graders: list[Map], grading: Grading) -> None:
    for grader in graders:
        # Earlier versions took a task's `assertions` beside `config`, and its `type` for granted.
        kind = grader.get("type", "code" if "assertions" in grader else None)
        beside = grader.without("type", "name", "description", "weight", "config")
        grading.translate(kind, grader.get("config") or beside, grader.position, GRADERS)


def _check_hooks(hooks: Map, source: Source) -> None:
    """Refuse hooks that may prepare a task. They run on the user's machine, outside any sandbox."""
    for key, entries in hooks.items():
        hooked = entries if isinstance(entries, list) else filter(None, [entries])
        commands = [str(each.get("command") if isinstance(each, Map) else each) for each in hooked]
        only_echo = all(each.startswith("echo ") and not needs_shell(each) for each in commands)
        if key.startswith("after_") or only_echo:
            source.problems.note(hooks.at(key), f"The `{one_line(key)}` hooks are not run.")
        else:
            message = f"The `{one_line(key)}` hooks would run outside the sandbox."
            source.problems.unsupported(hooks.at(key), message, "Run them, then remove the key.")


def _steps(inputs: Map, source: Source) -> tuple[Step, ...]:
    steps = fixed_steps([_prompt(inputs, source), *inputs.get("follow_up_prompts", ())])
    if "responder" not in inputs:
        return steps
    if len(steps) > 1:
        message = "Give `responder` or `follow_up_prompts`, not both."
        source.problems.add(inputs.at("responder"), message)
    responder = inputs["responder"]
    answered = replace(
        steps[0],
        goal="Answer the agent's questions from what you know. Stop when it has none left.",
        facts=(responder.get("instructions", ""),),
        max_turns=responder.get("max_followups", 0) + 1,
    )
    return (answered,)


def _with_checkpoints(steps: tuple[Step, ...], task: Map, grading: Grading) -> tuple[Step, ...]:
    graded, problems = list(steps), grading.source.problems
    for checkpoint in task.get("checkpoints", ()):
        turn, mark = checkpoint.get("after_turn", 1), grading.mark
        if not 0 < turn <= len(steps) or steps[0].improvised_turns:
            message = f"Turn {turn} is not among the task's fixed prompts."
            problems.unsupported(checkpoint.at("after_turn"), message)
            continue
        _translate(checkpoint.get("graders", []), grading)
        graded[turn - 1] = grading.graded_by_step(graded[turn - 1], mark)
    return tuple(graded)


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
    if has_keys(document, "tasks_from") and document.keys() & {"skill", "scenario", "metrics"}:
        return True
    if not has_keys(document, "tasks") or not isinstance(document["tasks"], list):
        return False
    is_waza = "metrics" in document or has_keys(document.get("config"), "trials_per_task")
    is_listed = any(map(_glob_in, document["tasks"]))
    is_inline = bool(keys_in(document["tasks"]) & {"inputs", "validators"})
    return (
        sum([is_waza, bool(document.keys() & {"skill", "scenario"}), is_listed or is_inline]) >= 2
    )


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

"""Turns each stimulus of a Vally file into a scenario."""

from pathlib import Path
from typing import Any

from eval_sandbox.formats.foreign.grading import DONE_WELL, Grading
from eval_sandbox.formats.foreign.imported import (
    case_name,
    refuse_keys,
    seconds_in,
    warn_of_nothing_to_grade,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.inputs import PlacedFiles, files_in
from eval_sandbox.formats.foreign.ownership import (
    candidates,
    is_called,
    plugin_of_tested_agent,
    plugin_under_test,
    skill_of,
    skills_named,
    subject_under_test,
)
from eval_sandbox.formats.format import Format, has_keys, mappings_in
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
)
from eval_sandbox.formats.parsing.tree import Map, positioned
from eval_sandbox.formats.parts.steps import fixed_steps
from eval_sandbox.formats.readers.vally import environment
from eval_sandbox.formats.readers.vally.environment import Environment
from eval_sandbox.formats.readers.vally.graders import GRADERS, JUDGED
from eval_sandbox.formats.source import Source
from eval_sandbox.model.paths import names
from eval_sandbox.model.scenario import Placed, Scenario, Step, Subject, Suite

_SHARED = {
    **dict.fromkeys(("name", "description"), TEXT),
    **dict.fromkeys(("defaults", "config", "scoring", "constraints"), MAPPING),
    **dict.fromkeys((*environment.KEYS, "tags"), ANYTHING),
    "graders": {
        "type": "array",
        "items": mapping_of({"type": TEXT, "turn": COUNT, "config": MAPPING}, others=True),
    },
}
_FILE = mapping_of({**_SHARED, "stimuli": {**LIST, "minItems": 1}}, "stimuli", others=True)
_STIMULUS = mapping_of(
    {
        **_SHARED,
        **dict.fromkeys(("prompt", "golden_command"), WORDS),
        **dict.fromkeys(("turns", "rubric"), TEXTS),
        "expect_activation": BOOLEAN,
    },
    others=True,
)
_OLD_CONSTRAINTS = {
    "expect_tools": ("tool-calls", "required"),
    "reject_tools": ("tool-calls", "disallowed"),
    "expect_skills": ("skill-invocation", "required"),
    "reject_skills": ("skill-invocation", "disallowed"),
}
_OF_REPLY = ("output-", "transcript-")
_UNUSED = {
    **dict.fromkeys(
        ("max_turns", "max_tokens", "max_agent_duration"), "The Doer is limited by `timeout`."
    ),
    "earlyTerminate": "The Doer is not stopped early, so it may really do what the prompt asks.",
    "systemPrompt": "The Doer has its host's own system prompt.",
}
"""Constraints and tags that no grader reads, but that change how Vally's agent runs."""


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    settings = environment.read_settings(source)
    parameters = environment.read_parameters(settings, source)
    for document in documents:
        top = read_mapping(document, _FILE, source.position, "the Vally file", source.problems)
        stimuli = list(top.entries("stimuli"))
        top = environment.fill_in(top.without("stimuli"), parameters, source.position, source)
        if top.get("scoring", {}).get("threshold", 1) != 1:
            message = "`scoring.threshold` is not used: here every grader must pass."
            source.problems.note(top["scoring"].at("threshold"), message)
        for number, (entry, position) in enumerate(stimuli, 1):
            name = case_name(entry, "name") or f"{source.path.stem}-{number}"
            with source.case(name, position, scenarios):
                filled = environment.fill_in(entry, parameters, position, source)
                fields = read_mapping(filled, _STIMULUS, position, "the stimulus", source.problems)
                scenarios.append(_read_stimulus(name, fields, top, settings, source))
    return Suite(with_unique_ids(scenarios))


def _read_stimulus(name: str, fields: Map, top: Map, settings: Map, source: Source) -> Scenario:
    problems = source.problems
    refuse_keys(fields, dict.fromkeys(("simulation", "attachments")), problems)
    around = Environment(source, settings, PlacedFiles(source))
    around.add(top)
    around.add(fields)
    around.add_repository()
    tags, constraints = _tags(top) | _tags(fields), _section(fields, top, "constraints")
    for key in sorted(_UNUSED.keys() & {*tags, *constraints}):
        problems.note(source.position, f"`{key}` is not used.", _UNUSED[key])
    graders = [*top.get("graders", ()), *fields.get("graders", ()), *_old_graders(constraints)]
    subject = _subject(fields, top, graders, around, source)
    skill = skill_of(subject)
    messages = fields.get("turns") or ([fields["prompt"]] if "prompt" in fields else [])
    if not messages:
        problems.add(fields.position, "The stimulus has no `prompt` or `turns`.")
    grading = Grading(source, skill, last=True, turns=len(messages), supporting=around.skills)
    grading.supporting += [
        s for n in tags.get("requiredSkills", ()) for s in skills_named(n, source)[:1]
    ]
    activation = fields.get("expect_activation", next(iter(tags.get("expect_activation", ())), ""))
    grading.is_negative = str(activation).lower() == "false"
    hidden = around.hidden_files()
    grading.files = (*around.inputs.placed, *hidden)
    steps = _graded(fixed_steps(messages), graders, list(fields.get("rubric", ())), grading)
    for grader in graders:
        if hidden and _would_read(grader, hidden):
            message = "Only `run-command` and `program` get the files of `grading_environment`."
            problems.unsupported(grader.position, message)
    defaults = _section(fields, top, "defaults").over(_section(Map(top.position), top, "config"))
    timeout = seconds_in(fields.get("config", defaults).over(defaults), "timeout", problems)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=fields.position.line,
        steps=steps,
        subject=subject,
        description=fields.get("description"),
        tags=tuple(f"{key}={value}" for key in tags if key not in _UNUSED for value in tags[key]),
        files=around.inputs.placed,
        hidden_files=hidden,
        setup=(*around.checkout, *around.setup),
        env=around.variables,
        mocks=tuple(around.servers.values()),
        solution=("sh", "-c", fields["golden_command"]) if "golden_command" in fields else (),
        timeout=seconds_in(constraints, "max_duration", problems) or timeout or 300,
    )
    return warn_of_nothing_to_grade(grading.applied_to(scenario), problems)


def _section(fields: Map, top: Map, key: str) -> Map:
    """Return the stimulus's settings under a key, over the file's."""
    section: Map = fields.get(key, Map(fields.position)).over(top.get(key, Map(top.position)))
    return section


def _tags(fields: Map) -> dict[str, list[str]]:
    tags = fields["tags"] if isinstance(fields.get("tags"), Map) else {}
    given = {key: value for key, value in tags.items() if value or value is False}
    return {k: list(map(str, v if isinstance(v, list) else [v])) for k, v in given.items()}


def _old_graders(constraints: Map) -> list[Map]:
    """Write the constraints that earlier versions graded as the graders that replaced them."""
    return [
        positioned({"type": kind, "config": {setting: constraints[key]}}, constraints.at(key))
        for key, (kind, setting) in _OLD_CONSTRAINTS.items()
        if constraints.get(key)
    ]


def _subject(
    fields: Map, top: Map, graders: list[Map], around: Environment, source: Source
) -> Subject | None:
    """Find the skill by its tag, the file's place, the environment or a `skill-invocation`."""
    own, files = (next(iter(_tags(each).get("skill", ())), None) for each in (fields, top))
    if source.named_skill:
        return Subject.of_skill(source.named_skill)
    if not (own or files) and (plugin := plugin_of_tested_agent(source)):
        return plugin
    installed = around.skills
    found = [skill for skill in installed if is_called(skill, own or files or "")]
    found = found or candidates(source, own, files, nearby=not installed)
    if found:
        found = [skill for skill in installed if skill.name == found[0].name] or found
    elif len(set(installed)) == 1:
        found = installed
    elif not own and not files:
        configs = [g.get("config", {}) for g in graders if g.get("type") == "skill-invocation"]
        listed = [c[key] for key in ("required", "disallowed") for c in configs if c.get(key)]
        own = str(listed[0][0]) if listed and isinstance(listed[0], list) else None
        found = [skill for skill in installed if is_called(skill, own or "")]
    if len(set(found)) == 1:
        return Subject.of_skill(found[0])
    if installed and not (found or own or files):
        message = "The file installs several skills and tests none by name, so it has no baseline."
        source.problems.note(source.position, message, "Name one in `tags.skill`.")
        return None
    is_unowned = not (found or own or files or source.named_subject or plugin_under_test(source))
    if around.servers and is_unowned:
        message = "The file names no skill, so it tests its MCP servers, and has no baseline."
        source.problems.note(source.position, message, "To test a skill, name it in `tags.skill`.")
        return None
    return subject_under_test(source, fields.position if own else source.position, own, files)


def _graded(
    steps: tuple[Step, ...], graders: list[Map], rubric: list[str], grading: Grading
) -> tuple[Step, ...]:
    """Translate the graders. One that has a `turn` becomes the checks of that turn's step."""
    graded, problems = list(steps), grading.source.problems
    for grader in graders:
        # What a sub-agent says is no part of our reply, but its calls are among the Doer's.
        if grader.get("scope") != "parent" or not grader.get("type", "").startswith(_OF_REPLY):
            refuse_keys(grader, {"scope": None}, problems)
        mark = grading.mark
        grading.translate(grader.get("type"), grader.get("config"), grader.position, GRADERS)
        if grader.get("type") in JUDGED:
            is_bare = grader.get("config", {}).keys().isdisjoint(("prompt", "criteria"))
            for text in rubric or ([DONE_WELL] if is_bare else []):
                grading.judge(text)
        if grader.get("turn", 0) >= max(len(steps), 1):
            problems.add(
                grader.at("turn"), f"There is no turn {grader['turn']}: they count from 0."
            )
        elif "turn" in grader and len(steps) > 1:
            graded[grader["turn"]] = grading.graded_by_step(graded[grader["turn"]], mark)
    if not graders:
        for text in rubric:
            grading.judge(text)
    elif rubric and not any(grader.get("type") in JUDGED for grader in graders):
        message = "A `rubric` is not scored unless its stimulus has a `prompt` grader."
        problems.warn(grading.source.position, message)
    return tuple(graded)


def _would_read(grader: Map, hidden: tuple[Placed, ...]) -> bool:
    """Tell whether, in Vally, this grader would read some file of `grading_environment`."""
    config = grader.get("config", {})
    if not grader.get("type", "").startswith("file-"):
        return "repo" in str(config.get("evidence"))
    return any(names(str(config.get("path")), path) for path, _ in files_in(hidden))


def _matches(document: Any, path: Path) -> bool:
    if not has_keys(document, "stimuli") or not isinstance(document["stimuli"], list):
        return False
    signs = {"prompt", "turns", "graders"}
    return any(signs & each.keys() for each in mappings_in(document["stimuli"]))


VALLY = Format(
    name="vally",
    title="[Vally](#vally)",
    told_by="`stimuli`",
    skill="Installed",
    matches=_matches,
    keys=("stimuli",),
    telling_keys=("stimuli",),
    read=_read,
)

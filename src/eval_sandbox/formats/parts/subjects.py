"""Reads what a scenario tests: its `skill`, `plugin` or `instructions`."""

import os
from pathlib import Path
from typing import Literal

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.plugin import holds_plugin, read_plugin
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import MANIFESTS, skill_file
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, Subject

SUBJECT_KEYS = ("skill", "plugin", "instructions")
_NOUNS = {"plugin": "plugin", "instructions": "instruction file"}


def read_subject(fields: Map, source: Source) -> Subject | None:
    """Return the subject that the scenario names. A flag wins over every key."""
    given = [key for key in SUBJECT_KEYS if key in fields]
    if len(given) > 1:
        message = f"Give `{given[0]}` or `{given[1]}`, not both: a scenario tests one thing."
        mend = "A skill is installed with its plugin anyway. Instructions can lie in the fixture."
        source.problems.add(fields.at(given[1]), message, mend)
    if source.named_subject:
        subject: Subject | None = source.named_subject
    elif source.named_skill or not given or given[0] == "skill":
        subject = Subject.of_skill(source.skill(fields))
    else:
        subject = _written(fields, "plugin" if given[0] == "plugin" else "instructions", source)
    _check_keys_about(subject, fields, source)
    return subject


def subject_at(path: Path, kind: Literal["plugin", "instructions"]) -> Subject:
    """Read the plugin or the instruction file at a path. Raises `InputError` if it is not one."""
    path = Path(os.path.abspath(path))
    if kind == "instructions":
        if not os.path.isfile(path):
            raise InputError("This is not a file.", path, mend="Name one, such as AGENTS.md.")
        return Subject(path.name, str(path), kind)
    for manifest in MANIFESTS.values():  # the manifest, or its folder, stands for the plugin
        for suffix in (f"/{manifest}", f"/{manifest.partition('/')[0]}"):
            path = Path(str(path).removesuffix(suffix))
    if not holds_plugin(path):
        mend = f"Name the folder that holds {' or '.join(MANIFESTS.values())}."
        mend = "Name it with `skill`." if skill_file(path) else mend
        raise InputError("This is no plugin: it has no manifest or skills/.", path, mend=mend)
    plugin = read_plugin(path)
    if plugin.problems:  # a host would pass over the broken part, or the whole plugin, in silence
        raise InputError.of(plugin.problems)
    names = (read_skill(folder).name for folder in plugin.skills)
    return Subject(plugin.safe_name, str(path), kind, tuple(dict.fromkeys(names)))


def with_subject(scenario: Scenario, subject: Subject) -> Scenario:
    """Make another tool's test one of `subject`. The skill that it was written for stays."""
    if scenario.subject == subject:
        return scenario
    own = [each for each in skills_of(scenario.subject) if each.name not in subject.skills]
    supporting = (*scenario.supporting_skills, *own)
    invoke = scenario.invoke and subject.skills == scenario.tested_skills
    return replace(scenario, subject=subject, supporting_skills=supporting, invoke=invoke)


def skills_of(subject: Subject | None) -> list[Skill]:
    """List the skills under test. Those of a plugin get the plugin's path."""
    if subject is None:
        return []
    names = (subject.name,) if subject.kind == "skill" else subject.skills
    return [Skill(name, subject.path) for name in names]


def _written(fields: Map, kind: Literal["plugin", "instructions"], source: Source) -> Subject:
    path = absolute(fields[kind], source.base)
    if not os.path.exists(path):
        report_missing(_NOUNS[kind], fields[kind], source.base, fields.at(kind), source.problems)
    else:
        try:
            return subject_at(path, kind)
        except InputError as error:
            first = error.problems[0]
            place = ":".join(str(part) for part in (first.file, first.line) if part)
            message = f"The {_NOUNS[kind]} cannot be tested. {place}: {first.message}"
            source.problems.add(fields.at(kind), message, first.mend)
    return Subject(path.name, str(path), kind)


def _check_keys_about(subject: Subject | None, fields: Map, source: Source) -> None:
    count = len(skills_of(subject))
    if fields.get("invoke") and not count:
        source.problems.add(fields.at("invoke"), "`invoke` needs a skill to name.", "Add `skill`.")
    elif fields.get("invoke") and count > 1:
        message = f"`invoke` cannot choose among the plugin's {count} skills."
        source.problems.add(fields.at("invoke"), message, "Test one of them with `skill`.")
    if fields.get("standalone") and (subject is None or subject.kind != "skill"):
        source.problems.add(fields.at("standalone"), "`standalone` needs a `skill`.", "Remove it.")

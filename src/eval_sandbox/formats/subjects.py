"""Reads what a scenario tests: its `skill`, `plugin` or `instructions`."""

import os
from pathlib import Path

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.plugin import holds_plugin, read_plugin
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.tree import Map
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.paths import MANIFESTS, skill_file
from eval_sandbox.model.scenario import Skill, Subject
from eval_sandbox.model.text import one_line

SUBJECT_KEYS = ("skill", "plugin", "instructions")


def read_subject(fields: Map, source: Source) -> Subject | None:
    """Return the subject that the scenario names. `--skill` wins over every key."""
    given = [key for key in SUBJECT_KEYS if key in fields]
    if len(given) > 1:
        message = f"Give `{given[0]}` or `{given[1]}`, not both: a scenario tests one thing."
        mend = "A skill is installed with its plugin anyway. Instructions can lie in the fixture."
        source.problems.add(fields.at(given[1]), message, mend)
    if source.named_skill or not given or given[0] == "skill":
        subject = Subject.of_skill(source.skill(fields))
    else:
        subject = _plugin(fields, source) if given[0] == "plugin" else _instructions(fields, source)
    _check_keys_about(subject, fields, source)
    return subject


def skills_of(subject: Subject | None) -> list[Skill]:
    """List the skills under test. Those of a plugin get the plugin's path."""
    if subject is None:
        return []
    names = (subject.name,) if subject.kind == "skill" else subject.skills
    return [Skill(name, subject.path) for name in names]


def _plugin(fields: Map, source: Source) -> Subject:
    path = _path(fields, "plugin", source)
    for manifest in MANIFESTS.values():  # the manifest, or its folder, stands for the plugin
        for suffix in (f"/{manifest}", f"/{manifest.partition('/')[0]}"):
            path = Path(str(path).removesuffix(suffix))
    if not holds_plugin(path):
        if os.path.exists(path):
            message = f"`{one_line(fields['plugin'])}` is no plugin: it has no manifest or skills/."
            mend = f"Name the folder that holds {' or '.join(MANIFESTS.values())}."
            mend = "Name it with `skill`." if skill_file(path) else mend
            source.problems.add(fields.at("plugin"), message, mend)
        return Subject(path.name, str(path), "plugin")
    plugin, names = read_plugin(path), []
    for folder in plugin.skills:
        with source.problems.gathering():
            names.append(source.catalog.at(folder).name)
    return Subject(plugin.safe_name, str(path), "plugin", tuple(dict.fromkeys(names)))


def _instructions(fields: Map, source: Source) -> Subject:
    path = _path(fields, "instructions", source)
    if os.path.exists(path) and not os.path.isfile(path):
        message = f"The instructions `{one_line(fields['instructions'])}` are not a file."
        source.problems.add(fields.at("instructions"), message, "Name the file, such as AGENTS.md.")
    return Subject(path.name, str(path), "instructions")


def _path(fields: Map, key: str, source: Source) -> Path:
    path = absolute(fields[key], source.base)
    if not os.path.exists(path):
        what = "instruction file" if key == "instructions" else key
        report_missing(what, fields[key], source.base, fields.at(key), source.problems)
    return path


def _check_keys_about(subject: Subject | None, fields: Map, source: Source) -> None:
    count = len(skills_of(subject))
    if fields.get("invoke") and not count:
        source.problems.add(fields.at("invoke"), "`invoke` needs a skill to name.", "Add `skill`.")
    elif fields.get("invoke") and count > 1:
        message = f"`invoke` cannot choose among the plugin's {count} skills."
        source.problems.add(fields.at("invoke"), message, "Test one of them with `skill`.")
    if fields.get("standalone") and (subject is None or subject.kind != "skill"):
        source.problems.add(fields.at("standalone"), "`standalone` needs a `skill`.", "Remove it.")

"""Warns of what makes a trial of the subject differ from its real use, before anything is spent."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.model.hosts import HOSTS, INSTRUCTION_FILES
from eval_sandbox.model.package import MCP_GRANT, Package
from eval_sandbox.model.run import WITH, WITHOUT, PreparedScenario
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.text import listing
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import NOOP, REFERENCE


def subject_notices(
    cases: Sequence[PreparedScenario], players: Mapping[str, Player], files: InputFiles
) -> list[str]:
    found: list[str] = []
    for case in cases:
        if (subject := case.scenario.subject) is None:
            continue
        found += _bundled_namesakes(case)
        if (package := case.packages.get(WITH)) and package.plugin:
            found += _plugin_parts_off(case, package, players)
        elif subject.kind == "skill":
            found += _out_of_reach(case, subject, files)
        elif subject.kind == "instructions":
            found += _replaced_instructions(case, subject)
    found += prompts_that_name_the_subject(case.scenario for case in cases if WITHOUT in case.arms)
    return list(dict.fromkeys(found))


def prompts_that_name_the_subject(with_baseline: Iterable[Scenario]) -> list[str]:
    named: dict[str, list[str]] = {}
    for scenario in with_baseline:
        if scenario.subject and (name := _named_in_prompt(scenario, scenario.subject)):
            named.setdefault(name, []).append(scenario.id)
    return [
        f"The prompt of {listing(ids)} names `{name}`, which the `without` arm lacks, so its "
        "failures flatter the lift. Describe only the task: `invoke: true` names a skill in the "
        "arm that has it."
        for name, ids in named.items()
    ]


def _named_in_prompt(scenario: Scenario, subject: Subject) -> str | None:
    """Return the subject's name if a message uses it as a name, and not as an everyday word."""
    text = "\n".join(f"{step.prompt or ''}\n{step.goal or ''}" for step in scenario.steps)
    for name in (*scenario.tested_skills, subject.name):
        word, kind = re.escape(name), "(skill|plugin|extension)"
        spoken = "[- ]".join(map(re.escape, name.split("-")))
        forms = [
            rf"skills/{word}/SKILL\.md",
            rf"(?<!\S)[/$]([\w-]+:)?{word}",
            rf"{spoken}\W? {kind}",
            rf"{kind} (named )?\W?{word}",
        ]
        if subject.kind == "instructions":
            forms = [word]
        elif "-" in name:
            forms.append(rf"(use|using|invoke|load|run|follow|apply) (the )?\W?{word}")
        if re.search(rf"(?<![\w-])({'|'.join(forms)})(?![\w/-]|\.\w)", text, re.IGNORECASE):
            return name
    return None


def _bundled_namesakes(case: PreparedScenario) -> Iterator[str]:
    for host in filter(None, (HOSTS.get(agent.partition(":")[0]) for agent in case.agents)):
        for name in (name for name in case.scenario.tested_skills if name in host.bundled_skills):
            yield (
                f"{host.title} has a bundled skill named `{name}` too. Every arm has it, as "
                f"your users do, and a load of it shows as `{host.name}:{name}`. Rename "
                "yours so that the two cannot be confused."
            )


def _plugin_parts_off(
    case: PreparedScenario, package: Package, players: Mapping[str, Player]
) -> Iterator[str]:
    mocked = {mock.name for mock in case.scenario.mocks if mock.kind == "mcp"}
    servers = [f"`{name}`" for name in package.servers if name not in mocked]
    if servers and MCP_GRANT not in map(str.lower, case.scenario.tools):
        yield (
            f"The plugin `{package.plugin}` runs without its MCP server {listing(servers)}. Add a "
            f"mock of that name to the scenario, or start the real one with `tools: [{MCP_GRANT}]`."
        )
    for agent in case.agents if package.parts or servers else ():
        if agent not in (REFERENCE, NOOP) and not players[agent].plugin_folder(package):
            yield (
                f"`{agent}` cannot load the plugin `{package.plugin}`, so it gets the skills and "
                "files, but no hooks, agents, commands or MCP servers."
            )


def _out_of_reach(case: PreparedScenario, subject: Subject, files: InputFiles) -> Iterator[str]:
    far = files.subjects.out_of_reach(subject)
    fixture = files.blobs.tree(case.fixture)
    if missing := [path for path in far if path.removeprefix("../../../") not in fixture]:
        yield (
            f"`{subject.name}` refers to {listing(missing)}, which an installed copy cannot reach, "
            "here or for its users. Move the file into the skill, or ship both in a plugin."
        )


def _replaced_instructions(case: PreparedScenario, subject: Subject) -> Iterator[str]:
    fixture = case.scenario.fixture
    paths = {name: f"{fixture}/{name}" for name in INSTRUCTION_FILES if name in case.left_out}
    if others := [name for name, path in paths.items() if not _same_file(path, subject.path)]:
        yield (
            f"The fixture's own {listing(others)} is left out of every arm, since `{subject.name}` "
            "is under test in its place."
        )


def _same_file(path: str, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)

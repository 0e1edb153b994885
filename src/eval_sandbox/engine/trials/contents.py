"""Works out what one arm of a scenario installs for the Doer."""

import os

from eval_sandbox.checks.skills import names_skills, wanted_skills
from eval_sandbox.model.package import MCP_GRANT
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.players.layout import Contents
from eval_sandbox.store.blobs import Blobs


def contents_of(case: PreparedScenario, arm: str, blobs: Blobs) -> Contents:
    scenario, digest, package = case.scenario, case.arms[arm], case.packages.get(arm)
    subject, tested = scenario.subject, scenario.tested_skills
    kind = subject.kind if subject and digest else None
    # A supporting skill that the plugin brings along anyway is not installed twice.
    present = (*(tested if subject else ()), *(package.skills if package else ()))
    skills = {name: each for name, each in case.other_skills.items() if name not in present}
    if kind == "skill" and digest and not package:
        skills = {tested[0]: digest, **skills}
    return Contents(
        skills={name: blobs.tree(each) for name, each in skills.items()},
        package=package,
        package_files=blobs.tree(package.files) if package else {},
        instructions=os.path.basename(subject.path) if subject and kind == "instructions" else None,
        instruction_files=blobs.tree(digest) if digest and kind == "instructions" else {},
        tested=tested if digest else (),
        supporting=tuple(case.other_skills),
        start_servers=MCP_GRANT in map(str.lower, scenario.tools),
        mocked_servers=[mock.name for mock in scenario.mocks if mock.kind == "mcp"],
    )


def needed_skills(case: PreparedScenario, arm: str) -> tuple[str, ...]:
    """List the installed skills without which the trial tests nothing.

    A plugin's other skills are left to the host, as they are for its users.
    """
    scenario, digest = case.scenario, case.arms[arm]
    tested = scenario.tested_skills if scenario.subject else ()
    package = case.packages.get(arm)
    needed = tuple(n for n in tested if digest and (package is None or n in package.skills))
    if scenario.subject and scenario.subject.kind == "plugin" and len(tested) > 1:
        named = (check for check in scenario.all_checks() if check.name == "skill.loaded")
        wanted = {name for c in named if names_skills(c) for name in wanted_skills(c, scenario)[0]}
        needed = tuple(name for name in needed if name in wanted)
    return (*needed, *(name for name in case.other_skills if name not in tested))

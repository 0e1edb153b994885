"""Loads test files in this process, which is quicker than starting `aes`."""

import pytest

from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import Reply, SkillLoad, ToolCall
from tests.support.evidence import graded

GRADED = "prompt: Hi\nshould: [{output.contains: {text: x}}]\n"


def beside_two_skills(project, usual_path):
    """Add the skills `bill` and `mail`. Return what writes a test file and gives the root."""
    for name in ("bill", "mail"):
        project.skill(f"skills/{name}", name)

    def write(content, path=usual_path):
        project.write(path, content)
        return project.root

    return write


def load(*paths, skill=None):
    return load_suite(paths, skill=skill)


def only(path, skill=None):
    (scenario,) = load(path, skill=skill).scenarios
    return scenario


def refusal(*paths, skill=None):
    with pytest.raises(InputError) as caught:
        load(*paths, skill=skill)
    return str(caught.value)


def ids(*paths):
    return [scenario.id for scenario in load(*paths).scenarios]


def spelt(checks):
    return [("not " * check.negated + check.name, check.args) for check in checks]


def warned(suite):
    return "\n".join(map(str, suite.warnings))


def skips(*paths):
    """The reason of each skipped case, by its name."""
    return {each.case: each.reason for each in load(*paths).skipped}


def passes(scenario, text="", calls=(), loads=()):
    """Whether the scenario's checks hold for a Doer that said `text` and made the calls."""
    loaded = tuple(SkillLoad(name) for name in loads)
    reply = Reply(text, calls=tuple(calls), skills_loaded=loaded)
    return all(each.verdict == "pass" for each in graded(*scenario.checks, reply=reply).checks)


def shell(command):
    return ToolCall("Bash", ("Bash",), {"command": command}, command=command)


def verdicts(project, line, *flags, sandbox="copy"):
    """The verdict of each of the project's cases, for a Doer that is this shell line."""
    run = project.aes("run", ".", "--agent", f"cmd:{line}", "--sandbox", sandbox, "--json", *flags)
    return {trial["scenario"]: trial["verdict"] for trial in run.json["trials"]}

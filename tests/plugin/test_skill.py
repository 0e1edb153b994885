"""All that the skill and its references tell an AI to type or to write is valid."""

import re
import shlex
import typing

import click
import pytest
import yaml

from benchmarks.first_verdict import commands_of
from eval_sandbox.cli.main import aes
from eval_sandbox.model.grade import Cause
from tests.support.installers import commit_all
from tests.support.plugin import SKILL, commands_in

PAGES = {path.name: path.read_text() for path in sorted(SKILL.rglob("*.md"))}
TEXT = "\n".join(PAGES.values())
FILES = dict(re.findall(r"^`(evals/\S+)`\n```\w+\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL))
INLINE = re.findall(r"`([^`\n]+)`", TEXT)
COMMANDS = sorted({*commands_in(TEXT), *(code for code in INLINE if code.startswith("aes "))})


@pytest.fixture
def skill(project):
    folder = project.skill("changelog", "changelog", "## Entries\nAdd one.\n## Tone\nBe brief.")
    for name, content in FILES.items():
        project.write(folder / name, content, executable=content.startswith("#!"))
    return folder


def test_it_passes_its_own_strict_check(project):
    result = project.aes("check", SKILL, "--strict")
    assert result.code == 0, result.stdout


def test_it_is_short_and_a_copy_of_its_folder_is_whole():
    assert len(PAGES["SKILL.md"].splitlines()) <= 100
    for page in SKILL.rglob("*.md"):
        for link in re.findall(r"\]\((.*?)\)", page.read_text()):
            assert (page.parent / link).resolve(strict=True).is_relative_to(SKILL)
    assert all(f"(references/{name})" in PAGES["SKILL.md"] for name in PAGES.keys() - {"SKILL.md"})


def test_its_steps_take_five_commands_besides_the_relays():
    typed = [line.split()[0] for line in commands_of(SKILL.parents[1])]
    assert typed == ["xray", "check", "run", "audit", "run", "resume"]


def test_no_host_expands_anything_but_the_skills_folder():
    assert set(re.findall(r"\$[^/\s]+|!`", PAGES["SKILL.md"])) == {"${CLAUDE_SKILL_DIR}"}
    assert not any("${" in text for name, text in PAGES.items() if name != "SKILL.md")


def test_every_command_and_flag_exists(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("FILE")
    context = click.Context(aes)
    flags = {"--help"}
    for line in COMMANDS:
        _, name, *arguments = shlex.split(line)
        command = aes.get_command(context, name)
        assert command, line
        flags.update(flag for parameter in command.params for flag in parameter.opts)
        if arguments:
            command.make_context(name, arguments).close()
    own_text = re.sub(r"```(yaml|python).*?```", "", TEXT, flags=re.DOTALL)
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", own_text)) <= flags


def test_every_cause_is_explained():
    assert all(f"`{cause}`" in PAGES["trouble.md"] for cause in typing.get_args(Cause))


def test_the_examples_load_and_survive_the_audit(project, skill):
    assert TEXT.count("```yaml") == sum(name.endswith(".yaml") for name in FILES)
    audit = project.aes("audit", skill / "evals", "--json")
    assert audit.code == 0, audit.stderr
    assert len(audit.json["scenarios"]) == TEXT.count("```yaml") + 1  # one file holds two


@pytest.mark.parametrize(("body", "verdict"), [("Keeps accents.", "pass"), ("Stuff.", "fail")])
def test_the_scripted_mock_shows_a_body_that_came_in_a_file(project, skill, body, verdict):
    work = f"echo {body} > $TMPDIR/b; git push -q origin accents; cd /; gh pr create -F $TMPDIR/b"
    project.script("doer.sh", work)
    result = project.aes("run", skill, "--id", "open-pr", "--agent", "cmd:./doer.sh", "--json")
    assert (result.trial["verdict"], result.trial["changes"]) == (verdict, [])


def test_a_foreign_or_empty_file_among_the_evals_is_named_as_such(project, skill):
    project.write(skill / "evals/blank.json")
    project.write(skill / "evals/other.json", {"tool": "other"})
    said = project.aes("run", skill, "--dry-run").stderr
    assert "blank.json: Passed over: it is empty." in said
    assert "other.json: Passed over: it is not in a format" in said


def test_every_check_and_key_in_the_tables_loads(project):
    def entries(text):
        cells = re.findall(r"^\| `(.+?)` \|", text, re.MULTILINE)
        return [yaml.safe_load(cell) for cell in cells]

    about_checks, rest = PAGES["scenarios.md"].split("## What is under test")
    checks, keys = entries(about_checks), entries(rest.split("## Other keys")[1])
    assert checks and keys
    scenario = {"prompt": "Go.", "should": checks}
    scenario["mocks"] = [{"name": "gh", "kind": "command", "replies": [{"stdout": "ok"}]}]
    scenario |= {key: value for entry in keys for key, value in entry.items()}
    project.write(project.skill() / "evals/all.yaml", scenario)
    project.script("skill/evals/half.sh", "true")
    result = project.aes("run", "skill", "--dry-run")
    assert result.code == 0, result.stderr


def test_the_loop_of_measuring_runs_as_written(project):
    """The Doer is a program that copies the skill's text, so only the edited skill passes."""
    project.script("doer.sh", "cat .agents/skills/*/SKILL.md > said.txt; echo Done.")
    skill = project.skill(body="Say hello.")
    scenario = {
        "prompt": "Greet.",
        "should": [{"file.contains": {"path": "said.txt", "text": "Ahoy"}}],
    }
    project.write(skill / "evals/greet.yaml", scenario)
    project.write(skill / "evals/holdout/unseen.yaml", scenario)
    commit_all(project.root)

    def run(marker, **names):
        line = next(line for line in commands_in(PAGES["measuring.md"]) if marker in line)
        names |= {"EVALS": skill / "evals", "claude": f"cmd:{project.root}/doer.sh"}
        words = [names.get(word, word) for word in line.split()[1:] if word != "--dry-run"]
        return project.aes(*words, "--json")

    before = run("--against").json
    project.skill(body="Say Ahoy.")
    assert [lift["verdict"] for lift in run("--baseline").json["lift"]] == ["helps"]
    after = run("--holdout").json
    lifts = {lift["holdout"]: lift["verdict"] for lift in after["lift"]}
    assert lifts == {False: "helps", True: "helps"}
    undone = run("compare", BEFORE=after["run_id"], AFTER=before["run_id"])
    assert (undone.code, [r["scenario"] for r in undone.json["regressions"]]) == (1, ["greet"])

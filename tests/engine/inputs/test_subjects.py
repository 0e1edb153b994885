"""What of a skill, a plugin or an instruction file is stored for a run."""

import json
import subprocess

import pytest

from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.prepare import ScenarioPreparer
from eval_sandbox.engine.runs.subject_notices import subject_notices
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.tree import content
from eval_sandbox.players.builtin import Noop
from eval_sandbox.store.runs import RunStore

TASK = {"prompt": "Go.", "should": [{"output.contains": {"text": "Done"}}]}


def prepared(project, path="s.json", agent="noop", **keys):
    scenarios = load_suite([project.write(path, TASK | keys)]).scenarios
    files = InputFiles(RunStore(project.out), scenarios)
    case = ScenarioPreparer(files).case(scenarios[0], (agent,), True, {})
    return case, files


def names(files, digest):
    return {path for path, entry in files.blobs.tree(digest).items() if content(entry)}


def notices(project, **keys):
    case, files = prepared(project, **keys)
    return subject_notices([case], {"noop": Noop()}, files)


def write_all(project, folder, paths):
    for path in paths:
        project.write(f"{folder}/{path}", "text")


def test_tests_and_results_are_left_out_of_a_skill_and_its_working_files_stay(project):
    project.skill(body="Run tests/helper.py, then the project's tests/. See solutions/.")
    write_all(project, "skill", ("golden/a", "test-fixtures/a", "answer-key.md", "grading.json"))
    stay = {"tests/helper.py", "solutions/a.md", "references/evaluation.md", "scripts/eval.py"}
    go = {"tests/key.md", "eval/a.md", "eval-results/a.md", "answers/a.md", "Tests_/a", "qa/a.md"}
    write_all(project, "skill", {*stay, *go, "other/key.md", "app/main.py", "docs/evals/key.md"})
    project.write("skill/other/not-run.json", TASK)
    case, files = prepared(project, "skill/qa/s.json", skill="..", fixture="../app")
    assert names(files, case.arms["with"]) == {"SKILL.md", *stay}


def test_each_arm_of_a_skill_has_what_the_plugin_publishes(project):
    project.write("plug/.claude-plugin/plugin.json", {"name": "kit"})
    for name in ("ship", "benchmarks"):
        project.skill(f"plug/skills/{name}", name)
    project.write("plug/.gitignore", ".env\n")
    go = (".env", "tests/a", "skills/ship-workspace/a", "skills/benchmarks/eval/a")
    write_all(project, "plug", ("scripts/a.sh", ".claude/skills/ship/SKILL.md", *go))
    subprocess.run(["git", "init", "-q", project.root / "plug"], check=True)
    case, files = prepared(project, skill="plug/skills/ship")
    rest = {
        ".claude-plugin/plugin.json",
        ".gitignore",
        "scripts/a.sh",
        "skills/benchmarks/SKILL.md",
    }
    assert names(files, case.packages["without"].files) == rest
    assert names(files, case.packages["with"].files) == {*rest, "skills/ship/SKILL.md"}
    assert str(project.root / "plug") in case.withheld
    assert prepared(project, skill="plug/skills/ship", standalone=True)[0].packages == {}
    assert list(prepared(project, plugin="plug")[0].packages) == ["with"]


@pytest.mark.parametrize("top", ["", "plugins/kit/"])
def test_a_marketplace_entry_is_the_manifest_of_a_plugin_that_has_none(project, top):
    kit = {"name": "kit", "skills": ["./skills/a", "./skills/b"], "mcpServers": {"crm": {}}}
    entries = [{"name": "other", "skills": "./skills/c"}, kit]
    listing = {"plugins": [{"source": f"./{top}", "strict": False, **each} for each in entries]}
    project.write("repo/.claude-plugin/marketplace.json", listing)
    for name in "abc":
        project.skill(f"repo/{top}skills/{name}", name)
    case, files = prepared(project, skill=f"repo/{top}skills/a")
    package, manifest = case.packages["with"], ".claude-plugin/plugin.json"
    assert (package.plugin, package.server_files) == ("kit", (manifest,))
    shipped = names(files, package.files) - {".claude-plugin/marketplace.json"}
    assert shipped == {manifest, "skills/a/SKILL.md", "skills/b/SKILL.md"}
    assert json.loads(files.blobs.read(content(files.blobs.tree(package.files)[manifest]))) == kit


def test_a_fixture_that_is_the_plugin_goes_without_its_skills(project):
    project.skill("plug/skills/ship", "ship")
    project.write("plug/main.py")
    case, files = prepared(project, plugin="plug", fixture="plug")
    assert names(files, case.fixture) == {"main.py"}


def test_files_named_by_an_upward_path_come_along_or_are_warned_of(project):
    body = "Read ../../style.md, ../../tests/key.md, ../gone.md and ../../../far.md."
    project.skill("repo/skills/ship", "ship", body)
    write_all(project, ".", ("repo/style.md", "repo/other.md", "repo/tests/key.md", "far.md"))
    case, files = prepared(project, skill="repo/skills/ship")
    assert names(files, case.packages["with"].files) == {"skills/ship/SKILL.md", "style.md"}
    (notice,) = notices(project, skill="repo/skills/ship")
    assert "../../../far.md" in notice


def test_instructions_bring_their_imports_and_leave_the_fixture(project):
    project.write("app/CLAUDE.md", "See @docs/a.md, and write to me@example.com.")
    project.write("app/docs/a.md", "And @b.md.")
    write_all(project, "app", ("docs/b.md", "AGENTS.md", "lib/AGENTS.md"))
    case, files = prepared(project, instructions="app/CLAUDE.md", fixture="app")
    assert names(files, case.arms["with"]) == {"CLAUDE.md", "docs/a.md", "docs/b.md"}
    assert names(files, case.fixture) == {"docs/a.md", "docs/b.md", "lib/AGENTS.md"}
    (notice,) = notices(project, instructions="app/CLAUDE.md", fixture="app")
    assert "own AGENTS.md is left out" in notice


@pytest.mark.parametrize(
    ("name", "prompt", "warns"),
    [
        ("notes", "Use the notes skill.", True),
        ("notes", "Use the skill `notes` for it.", True),
        ("notes", "/kit:notes version 2", True),
        ("notes", "Do it with $notes.", True),
        ("release-notes", "Use release-notes for version 2.", True),
        ("release-notes", "Follow the `release-notes` instructions.", True),
        ("release-notes", "Use your Release Notes skill.", True),
        ("notes", "Read .claude/skills/notes/SKILL.md first.", True),
        ("notes", "Use notes from the meeting.", False),
        ("notes", "Write /notes/a.txt and /notes.md.", False),
        ("release-notes", "Write release notes in release-notes.md.", False),
    ],
)
def test_a_baseline_prompt_that_names_the_skill_is_warned_of(project, name, prompt, warns):
    project.skill(name=name)
    assert bool(notices(project, skill="skill", prompt=prompt)) == warns


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"skill": "plug/skills/a", "plugin": "plug"}, "Give `skill` or `plugin`, not both"),
        ({"plugin": "plug/skills/a"}, "Name it with `skill`"),
        ({"plugin": "broken"}, "hooks.json:2: "),
        ({"plugin": "nowhere"}, "`nowhere`"),
        ({"instructions": "plug"}, "not a file"),
        ({"instructions": "AGENTS.md"}, "`AGENTS.md`"),
        ({"plugin": "plug", "invoke": True}, "among the plugin's 2 skills"),
        ({"plugin": "plug", "standalone": True}, "`standalone` needs a `skill`"),
    ],
)
def test_a_subject_that_cannot_be_tested_is_refused(project, keys, said):
    for name in "ab":
        project.skill(f"plug/skills/{name}", name)
    project.write("broken/hooks/hooks.json", '{\n"hooks": }')
    with pytest.raises(InputError, match=said):
        prepared(project, **keys)


def test_a_dry_run_warns_when_the_baselines_prompt_names_the_skill(project):
    project.skill()
    project.write("s.json", {**TASK, "skill": "skill", "prompt": "Use the greet skill."})
    plans = [project.aes("run", "s.json", "--dry-run", "--json", *f) for f in ([], ["--baseline"])]
    assert ["names `greet`" in str(plan.json["warnings"]) for plan in plans] == [False, True]

"""Every user of `trial_inputs` notices a change to any one input, and none notices anything else.

Each example copies a played project to a new place, makes one edit and some seeded noise, and asks
`--changed-since`, `--against`, `--reuse`, `merge`, `compare` and `regrade`.
"""

import os
import random
import shutil
from pathlib import Path

import pytest

from eval_sandbox import api
from eval_sandbox.analysis.compare import compare
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.moved import at_present_place
from eval_sandbox.engine.inputs.prepare import ScenarioPreparer
from eval_sandbox.engine.inputs.regraded import with_present_grading
from eval_sandbox.engine.inputs.selection import NothingChanged
from eval_sandbox.engine.runs.merge import merge
from eval_sandbox.engine.runs.request import read_request
from eval_sandbox.engine.runs.run import start
from eval_sandbox.model.errors import InputError
from eval_sandbox.store.runs import RunStore
from tests.support.git import commit
from tests.support.project import Project

SOURCES = '. "$(dirname "$0")/{}"'.format
PLAIN = {"prompt": "Work.", "should": [{"output.contains": "done"}]}
FULL = {
    **PLAIN,
    "skill": "../skills/greet",
    "fixture": "../fixture",
    "hidden": "../hidden",
    "supporting_skills": ["../skills/helper"],
    "solution": "./solve.sh",
    "should_not": [{"verifier.fails": "./verify.sh"}],
    "mocks": [{"name": "tool", "kind": "command", "executable": "./mock.sh"}],
}
CRM = {"name": "crm", "kind": "mcp", "tools_file": "./tools.json", "replies": [{"text": "Found."}]}
SCENARIOS = {
    "full": FULL,
    "mcp": {**PLAIN, "mocks": [CRM]},
    "in-plugin": {**PLAIN, "skill": "../kit/skills/one"},
    "plugin": {**PLAIN, "plugin": "../kit"},
    "instructions": {**PLAIN, "instructions": "../rules/AGENTS.md"},
}
SCRIPTS = {
    "tests/verify.sh": SOURCES("../lib/verify-helper.sh"),
    "tests/solve.sh": "true",
    "tests/mock.sh": SOURCES("mock-helper.sh"),
    "agent/agent.sh": SOURCES("brain.sh"),
}
FILES = {
    "lib/verify-helper.sh": "true\n",
    "tests/mock-helper.sh": "true\n",
    "tests/tools.json": {"tools": [{"name": "find"}]},
    "agent/brain.sh": "echo done\n",
    "skills/shared/style.md": "Be brief.\n",
    "elsewhere/linked.md": "Be kind.\n",
    "fixture/app.txt": "app\n",
    "hidden/key.txt": "key\n",
    "kit/.claude-plugin/plugin.json": {"name": "kit"},
    "kit/commands/go.md": "Go.\n",
    "kit/notes.md": "Notes.\n",
    "kit/evals/results.txt": "Old results.\n",
    "kit/.env": "IGNORED=1\n",
    "rules/AGENTS.md": "Follow @more.md\n",
    "rules/more.md": "More.\n",
    "aes.yaml": {"players": {"mine": {"command": ["agent/agent.sh"], "env": ["MODE", "MY_TOKEN"]}}},
    ".gitignore": ".env\n",
}
FLAGS = {"agents": ("mine",), "trials": 2, "sandbox": "copy"}
VARIABLES = {"MODE": "careful", "MY_TOKEN": "first-secret-value"}

# The scenario, the file that is edited, and what that affects. A leading `-` deletes the file.
EDITS = [
    ("full", "skills/greet/SKILL.md", "subject"),
    ("full", "elsewhere/linked.md", "subject"),
    ("full", "skills/shared/style.md", "subject"),
    ("full", "-skills/shared/style.md", "subject"),
    ("full", "skills/helper/SKILL.md", "task"),
    ("full", "fixture/app.txt", "task"),
    ("full", "tests/mock-helper.sh", "task"),
    ("full", "hidden/key.txt", "grading"),
    ("full", "lib/verify-helper.sh", "grading"),
    ("full", "tests/solve.sh", "player"),
    ("full", "agent/brain.sh", "player"),
    ("mcp", "tests/tools.json", "task"),
    ("in-plugin", "kit/skills/two/SKILL.md", "subject"),
    ("in-plugin", "-kit/notes.md", "subject"),
    ("plugin", "kit/commands/go.md", "subject"),
    ("plugin", "-kit/commands/go.md", "subject"),
    ("instructions", "rules/AGENTS.md", "subject"),
    ("instructions", "rules/more.md", "subject"),
    ("instructions", "-rules/more.md", "subject"),
]
NOISE = [
    *("README.md", "tests/notes.md", "agent/agent.log", "kit/evals/results.txt", "kit/.env"),
    *("fixture/.DS_Store", "hidden/.DS_Store", "skills/greet/.SKILL.md.swp", "kit/.DS_Store"),
    *("fixture/__pycache__/app.cpython-311.pyc", "skills/greet/evals/notes.md"),
]


def play(name, **flags):
    request = read_request([Path(f"tests/{name}.yaml")], FLAGS | flags)
    return start(request.suite, request.options, request.config, Path(".aes"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The committed project, and for each scenario the ids of its two shards."""
    project = Project(tmp_path_factory.mktemp("original"))
    for name, content in (FILES | {f"tests/{n}.yaml": s for n, s in SCENARIOS.items()}).items():
        project.write(name, content)
    for name, body in SCRIPTS.items():
        project.script(name, body)
    project.skill("skills/greet", body="Read ../shared/style.md")
    for folder in ("skills/helper", "kit/skills/one", "kit/skills/two"):
        project.skill(folder, os.path.basename(folder))
    (project.root / "skills/greet/linked.md").symlink_to("../../elsewhere/linked.md")
    commit(project.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setattr(os, "environ", project.env | VARIABLES)
        shards = {name: [play(name, shard=(n, 2)) for n in (1, 2)] for name in SCENARIOS}
    assert {s.trials[0].grade.outcome.verdict for both in shards.values() for s in both} == {"pass"}
    return project.root, shards


@pytest.fixture
def copy(original, here, monkeypatch, request):
    shutil.copytree(original[0], here.root, symlinks=True, dirs_exist_ok=True)
    for name, value in (VARIABLES | {"MY_TOKEN": "renewed-secret-value"}).items():
        monkeypatch.setenv(name, value)
    rng = random.Random(request.node.name)
    for name in rng.sample(NOISE, 6):
        here.write(name, rng.randbytes(8).hex())
    for name in rng.sample(sorted(FILES), 6):
        os.utime(here.root / name, (rng.randrange(10**9),) * 2)
    return here


def who_notices(original, name, **flags):
    first, second = original[1][name]
    path, store, noticed = f"tests/{name}.yaml", RunStore(Path(".aes").resolve()), set()
    try:
        api.load(path, agent="mine", changed_since="HEAD")
        noticed.add("changed-since")
    except NothingChanged:
        pass
    again = play(name, shard=(2, 2), reuse=second.run.id, **flags)
    if again.trials[0].reused_from is None:
        noticed.add("reuse")
    if compare(second, again).scenarios[0].differed:
        noticed.add("compare")
    try:
        merge([first.run.id, again.run.id], store.out)
    except InputError as error:
        assert "does not match" in str(error)
        noticed.add("merge")
    (stored,), (present,) = at_present_place(second.run, store.out).cases, again.run.cases
    preparer = ScenarioPreparer(InputFiles(store, [present.scenario]))
    if with_present_grading(stored, present.scenario, preparer, []).inputs != stored.inputs:
        noticed.add("regrade")
    if present.scenario.subject:
        with preparer.with_against([present.scenario], "HEAD", warnings := []) as variants:
            old = preparer.arms(present.scenario, False, variants)["against"]
        assert (old.digest, old.package) == (stored.arms["with"], stored.packages.get("with"))
        if not any("is the same" in warning for warning in warnings):
            noticed.add("against")
    return noticed


@pytest.mark.parametrize(("name", "edit", "affects"), EDITS)
def test_an_edit_of_one_input_is_noticed(original, copy, name, edit, affects):
    file = copy.root / edit.lstrip("-")
    if edit.startswith("-"):
        file.unlink()
    else:
        text = file.read_text()
        file.write_text(text.replace("find", "seek") if file.suffix == ".json" else f"{text}# x\n")
    also = {"subject": {"against"}, "grading": {"regrade"}}.get(affects, set())
    assert who_notices(original, name) == {"changed-since", "reuse", "merge", "compare"} | also


@pytest.mark.parametrize("name", SCENARIOS)
def test_noise_is_noticed_by_none(original, copy, name):
    assert who_notices(original, name) == set()


def test_a_passed_variable_or_a_flag_is_noticed_where_digests_are_read(original, copy, monkeypatch):
    assert who_notices(original, "plugin", judge_all=True) == {"reuse", "merge", "compare"}
    monkeypatch.setenv("MODE", "hasty")
    assert who_notices(original, "plugin") == {"reuse", "merge", "compare"}

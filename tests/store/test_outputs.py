import os
import shutil
from pathlib import Path

import pytest

from eval_sandbox.model.record import replace
from eval_sandbox.store import outputs
from eval_sandbox.store.outputs import output_problems, outputs_folder, outputs_of
from eval_sandbox.store.runs import RunStore
from tests.support.project import REPOSITORY

SECRET = "sk-0123456789abcdefghij"
MADE = {"copy.txt": "[redacted]", "docs/new.md": "key [redacted]\n", "old.txt": "changed\n"}


def files_in(folder):
    return {
        str(p.relative_to(folder)): p.read_text() for p in Path(folder).rglob("*") if p.is_file()
    }


def latest(out):
    store = RunStore(out)
    run_id = store.resolve("latest")
    return store, run_id, store.trials(run_id)[0]


@pytest.fixture
def run(project):
    for name, text in (("old.txt", "old"), ("same.txt", "same"), ("gone.txt", ""), ("key", SECRET)):
        project.write(f"fixture/{name}", text)
    project.script(
        "agent",
        """mkdir docs; echo "key $MY_TOKEN" >docs/new.md; echo changed >old.txt; rm gone.txt
        cp key copy.txt; ln -s ../home out; echo done""",
    )
    project.write("aes.yaml", {"players": {"mine": {"command": ["./agent"], "env": ["MY_TOKEN"]}}})
    checks = [{"file.exists": {"path": "docs/new.md"}}]
    project.write("s.yaml", {"prompt": "go", "fixture": "fixture", "should": checks})
    project.env["MY_TOKEN"] = SECRET
    return lambda *flags: project.aes("run", "s.yaml", "--agent", "mine", "--json", *flags)


def test_outputs_hold_the_doers_files_and_outlive_the_runs_that_they_came_from(project, run):
    for shard in ("1/2", "2/2"):
        assert run("--trials", 2, "--shard", shard, "--out", f"shards/{shard[0]}").code == 0
    for command in (
        ("merge", "shards"),
        ("run", "s.yaml", "--agent=mine", "--reuse=latest"),
        ("regrade", "latest"),
    ):
        assert project.aes(*command).code == 0
        store, run_id, trial = latest(project.out)
        assert list(output_problems(store, run_id)) == []
    assert project.aes("prune", "--keep", 1).code == 0
    folder = outputs_folder(store, run_id, trial)
    assert files_in(folder) == MADE
    assert not os.path.lexists(folder / "out")
    assert [(o.path, o.left_out) for o in trial.outputs if not o.digest] == [
        ("out", "it is a link")
    ]
    shutil.rmtree(folder)
    assert files_in(outputs_folder(RunStore(project.out), run_id, trial)) == MADE


def test_files_past_the_limit_are_named(project, run, monkeypatch):
    run()
    store, run_id, trial = latest(project.out)
    monkeypatch.setattr(outputs, "MOST_FILES", 1)
    found = outputs_of(store, run_id, replace(trial, outputs=None))
    assert [o.path for o in found if "limit" in (o.left_out or "")] == ["docs/new.md", "old.txt"]


def test_trials_of_format_1_get_theirs_from_the_stored_files(tmp_path):
    shutil.copytree(REPOSITORY / "tests/releases/format-1", tmp_path / "old")
    seen = 0
    for ledger in (tmp_path / "old").rglob("evidence.jsonl"):
        store = RunStore(ledger.parent)
        for run_id in store.ids():
            for trial in store.trials(run_id):
                made = {change.path for change in trial.changes if change.op != "delete"}
                folder = outputs_folder(store, run_id, trial)
                assert {
                    str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()
                } == made
                seen += len(made)
            assert list(output_problems(store, run_id)) == []
    assert seen


def test_verify_names_a_changed_missing_or_added_output_and_regrade_does_not_mind(project, run):
    folder = Path(run().trial["outputs"])
    assert files_in(folder) == MADE
    (folder / ".DS_Store").touch()
    assert project.aes("verify").code == 0
    for name in ("old.txt", "copy.txt"):
        (folder / name).unlink()
    for name in ("old.txt", "more.txt"):
        (folder / name).write_text("other")
    problems = project.aes("verify", "--json").json["problems"]
    assert [(Path(each["file"]).name, each["message"]) for each in problems] == [
        ("copy.txt", "this output is missing"),
        ("more.txt", "the Doer did not make this file"),
        ("old.txt", "this output was changed"),
    ]
    assert files_in(project.aes("regrade", "latest", "--json").trial["outputs"]) == MADE

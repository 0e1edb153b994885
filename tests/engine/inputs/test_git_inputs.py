"""`--changed-since` and `--against` see through links, submodules and git's own settings."""

import os
import shutil

import pytest

from eval_sandbox import api
from eval_sandbox.engine.inputs.against import other_versions
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.selection import NothingChanged
from eval_sandbox.formats.suite import load_suite
from tests.support.git import commit, git

TASK = {"prompt": "Greet.", "should": [{"verifier.succeeds": "./verify.sh"}]}


@pytest.fixture
def repo(here):
    here.skill("skill")
    here.write("skill/evals/s.yaml", TASK)
    here.script("skill/evals/verify.sh", '. "$(dirname "$0")/helper.sh"')
    here.write("skill/evals/helper.sh", "true\n")
    here.write("skill/notes/old.md", "Old.\n")
    here.write("skill/exported.md", "$Format:%H$\n")
    here.write("skill/windows.md", b"One.\r\n")
    here.script("skill/tool.sh", "true")
    here.write("shared/rules/one.md", "One.\n")
    here.write("shared/two.md", "Two.\n")
    here.write(".gitignore", "dist/\nnode_modules/\n")
    here.write(".gitattributes", "exported.md export-ignore\nwindows.md text\n")
    os.utime(here.write("skill/dist/built.md", "Built.\n"), (1, 1))
    links = {"skill/rules": "../shared/alias", "shared/alias": "rules", "skill/inner": "notes"}
    for link, target in {**links, "shared/rules/two.md": "../two.md", "skill/up": ".."}.items():
        (here.root / link).symlink_to(target)
    commit(here.root)
    return here


def is_selected(since="HEAD", path="."):
    try:
        return bool(api.load(path, changed_since=since)["scenarios"])
    except NothingChanged:
        return False


def tree_of_skill(project, against=None):
    scenarios = load_suite([project.root]).scenarios
    files = InputFiles(None, scenarios)
    if against is None:
        return files.blobs.tree(files.skill(scenarios[0].subject))
    with other_versions(scenarios, against, files) as found:
        return files.blobs.tree(
            files.subjects.skill(scenarios[0].subject.path, str(found.paths["greet"]))
        )


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


def folder_becomes_file(project):
    shutil.rmtree(project.root / "skill/notes")
    project.write("skill/notes", "Flat.")


EDITS = {
    "new folder": lambda p: p.write("skill/more/new.md", "New."),
    "deleted folder": lambda p: shutil.rmtree(p.root / "skill/notes"),
    "folder becomes a file": folder_becomes_file,
    "mode": lambda p: (p.root / "skill/tool.sh").chmod(0o644),
    "file behind three links": lambda p: p.write("shared/two.md", "Edited."),
    "deleted target": lambda p: (p.root / "shared/two.md").unlink(),
    "link in the middle": lambda p: relink(p.root / "shared/alias", "../skill/notes"),
}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_selected_and_the_old_version_is_as_it_was(repo, edit, committed):
    before = tree_of_skill(repo)
    EDITS[edit](repo)
    if committed:
        commit(repo.root)
    reference = "HEAD~1" if committed else "HEAD"
    assert is_selected(reference)
    assert tree_of_skill(repo, reference) == before != tree_of_skill(repo)


def test_an_unchanged_skill_is_said_to_be_the_same_before_anything_is_spent(repo):
    repo.write("README.md", "Unrelated.")
    repo.write("skill/evals/node_modules/new.js")
    assert not is_selected()
    warnings = "\n".join(api.load(".", against="HEAD")["warnings"])
    assert "HEAD is the same as today's `greet`" in warnings
    assert "Git ignores dist/built.md" in warnings
    assert not repo.out.exists()


def test_what_git_cannot_vouch_for_is_selected(repo):
    repo.write("skill/dist/built.md", "Built again.")
    assert is_selected()
    shutil.rmtree(repo.root / "skill/dist")
    assert not is_selected()
    (repo.root / "skill/elsewhere.md").symlink_to(repo.write("../elsewhere.md", "Outside git."))
    commit(repo.root)
    assert is_selected()


def test_a_deleted_helper_is_selected(repo):
    (repo.root / "skill/evals/helper.sh").unlink()
    assert is_selected()


def test_a_submodule_counts_by_the_files_that_changed_in_it(here):
    upstream = here.skill("../upstream/skill").parent
    here.write("../upstream/README.md")
    commit(upstream)
    here.write("s.yaml", {**TASK, "skill": "vendor/skill", "should": [{"file.exists": "a"}]})
    commit(here.root)
    git(here.root, "submodule", "add", upstream, "vendor")
    commit(here.root)
    before = tree_of_skill(here)
    for name, selected in (("README.md", False), ("skill/new.md", True)):
        here.write(f"vendor/{name}", "Edited.")
        assert is_selected() == selected
        commit(here.root / "vendor")
        commit(here.root)
        assert (is_selected("HEAD~1"), is_selected()) == (selected, False)
    assert tree_of_skill(here, "HEAD~1") == before != tree_of_skill(here)


def test_a_skill_that_is_a_repository_ignores_the_one_around_it(here):
    commit(here.root.parent)
    here.skill(".")
    here.write("evals/s.yaml", {**TASK, "should": [{"file.exists": "a"}]})
    commit(here.root)
    before = tree_of_skill(here)
    assert not is_selected()
    here.write("new.md")
    assert is_selected()
    assert tree_of_skill(here, "HEAD") == before


def test_outside_a_repository_against_asks_for_a_folder(project):
    project.skill()
    project.write("s.yaml", {"skill": "./skill", "prompt": "Go.", "should": [{"file.exists": "a"}]})
    result = project.aes("run", "s.yaml", "--agent", "noop", "--against", "HEAD")
    assert result.code == 2
    assert "no git repository" in result.stderr and "path of a copy" in result.stderr

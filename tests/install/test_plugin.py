import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from eval_sandbox import __version__
from eval_sandbox.model.record import digest
from tests.support.hosts import scripted_model
from tests.support.installers import built_cache, call
from tests.support.project import REPOSITORY
from tests.support.tools import require


@pytest.fixture
def skill(project):
    return project.home / ".codex/skills/eval-sandbox"


def make_older(skill):
    """As an earlier release would have left it, with a file that has since been dropped."""
    receipt = json.loads((skill / ".aes-install.json").read_text())
    (skill / "dropped.md").write_text("old")
    prefix = next(name for name in receipt["files"] if name.endswith("SKILL.md"))[:-8]
    receipt["files"][f"{prefix}dropped.md"] = digest(b"old")
    (skill / ".aes-install.json").write_text(json.dumps({**receipt, "version": "0.0.1"}))


def test_codex_gets_a_copy_that_is_kept_up_to_date(project, skill):
    def action():
        return project.aes("install", "codex", "--json").json["action"]

    assert action() == "installed"
    assert not skill.is_symlink()
    original = (REPOSITORY / "skills/eval-sandbox/SKILL.md").read_bytes()
    assert (skill / "SKILL.md").read_bytes() == original
    (skill / "scripts/__pycache__").mkdir()
    (skill / "scripts/__pycache__/aes.pyc").touch()
    assert action() == "unchanged"
    make_older(skill)
    assert action() == "updated"
    assert not (skill / "dropped.md").exists()
    (skill / "SKILL.md").unlink()
    assert action() == "updated"
    assert os.listdir(skill.parent) == ["eval-sandbox"]


def test_codex_home_is_respected(project):
    project.aes("install", "Codex", env={"CODEX_HOME": str(project.tmp)})
    assert (project.tmp / "skills/eval-sandbox/SKILL.md").is_file()


@pytest.mark.parametrize(
    ("file", "installed_first", "said"),
    [
        (".codex/skills/eval-sandbox/SKILL.md", False, "did not make it"),
        (".codex/skills/eval-sandbox", False, "did not make it"),
        (".codex/skills/eval-sandbox/SKILL.md", True, "changes of yours, in SKILL.md"),
        (".codex/skills/eval-sandbox/notes.md", True, "changes of yours, in notes.md"),
        (".agents/skills/eval-sandbox/SKILL.md", False, "already has"),
    ],
)
def test_what_is_not_ours_is_left_alone(project, file, installed_first, said):
    if installed_first:
        project.aes("install", "codex")
    mine = project.write(project.home / file, "mine")
    result = project.aes("install", "codex")
    assert result.code == 2
    assert said in result.stderr
    assert mine.read_text() == "mine"


def test_a_host_that_is_missing_or_fails_is_named(project):
    only = {"PATH": str(project.root)}
    missing = project.aes("install", "gemini", env=only)
    assert missing.code == 2
    assert "npm install -g @google/gemini-cli" in missing.stderr
    project.script("gemini", "echo out of order >&2; exit 1")
    failed = project.aes("install", "gemini", env=only)
    assert failed.code == 2
    assert "out of order" in failed.stderr


@pytest.mark.slow
def test_the_copy_starts_the_checkout_that_made_it(project, skill, tmp_path_factory):
    project.aes("install", "codex")
    env = {"HOME": str(project.home), "XDG_CACHE_HOME": str(built_cache(tmp_path_factory))}
    said = call(sys.executable, skill / "scripts/aes.py", "--version", env=env)
    assert said == f"aes {__version__}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "listing", "name"),
    [
        ("claude", ["plugin", "list"], "aes@agent-eval-sandbox"),
        ("codex", ["debug", "prompt-input", "hi"], "- eval-sandbox"),
        ("gemini", ["skills", "list"], "eval-sandbox [Enabled]"),
    ],
)
def test_the_real_host_has_it_after_an_install_and_an_upgrade(project, host, listing, name):
    with scripted_model(project, [], host) as model:
        first = model.aes("install", host, "--json").json
        assert first["action"] == "installed"
        assert model.aes("install", host, "--json").json["action"] == "unchanged"
        make_older(next(Path(first["path"]).rglob("SKILL.md")).parent)
        assert model.aes("install", host, "--json").json["action"] == "updated"
        shutil.rmtree(first["path"])
        assert model.aes("install", host).code == 0
        listed = model.run([require(host), *listing])
        assert name in listed.stdout + listed.stderr


@pytest.mark.slow
def test_a_marketplace_that_the_user_added_is_not_redirected(project):
    shutil.copytree(REPOSITORY / ".claude-plugin", project.root / ".claude-plugin")
    with scripted_model(project, [], "claude") as model:
        assert model.run(["claude", "plugin", "marketplace", "add", project.root]).code == 0
        result = model.aes("install", "claude")
    assert result.code == 2
    assert str(project.root) in result.stderr

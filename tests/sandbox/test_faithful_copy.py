"""A workspace behaves as the original folder does."""

import os
import subprocess
import sys

import pytest

from eval_sandbox.sandbox import version_managers
from eval_sandbox.sandbox.files import folders, relocation
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.store.blobs import Blobs
from tests.support.runs import run, write_scenario
from tests.support.sandboxes import require_bubblewrap

LOOK = (
    "import os; print(*(f'{os.stat(p).st_mode & 0o777:o}' for p in ('key', 'secret', 'config')),"
    "os.stat('old').st_mtime_ns, os.path.samefile('key', 'same'))"
)


def git(folder, *words):
    settings = ("user.name=t", "user.email=t@example.invalid", "protocol.file.allow=always")
    argv = ["git", *(word for each in settings for word in ("-c", each)), *map(str, words)]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run(argv, cwd=folder, env=env, check=True, capture_output=True).stdout


def repository(project, name):
    folder = project.write(f"{name}/{name}.txt", name).parent
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", f"Start {name}"]):
        git(folder, *words)
    return folder


def looks_like(expected):
    return {"verifier.succeeds": f'test "$({sys.executable} -c "{LOOK}")" = "{expected}"'}


@pytest.mark.parametrize(("more_files", "prepare"), [(0, None), (120, None), (0, ["true"])])
def test_modes_times_and_hard_links_last_through_verifiers(project, more_files, prepare):
    for name in ("key", "config", "old", "secret/a", *map(str, range(more_files))):
        project.write(f"fixture/{name}", "same text")
    fixture = project.root / "fixture"
    for name, mode in (("key", 0o600), ("config", 0o444), ("secret", 0o700)):
        (fixture / name).chmod(mode)
    os.utime(fixture / "old", ns=(7, 7))
    os.link(fixture / "key", fixture / "same")
    meddling = [{"verifier.succeeds": "chmod 777 key secret; echo more >> old"}]
    should = [looks_like("600 700 664 7 True")]
    result = run(
        project, "chmod 664 config", preconditions=meddling, should=should, prepare=prepare
    )
    assert result.outcome == ("pass", None), result.trial["checks"]
    if not more_files and not prepare:  # a regrade rebuilds the workspace with the Doer's modes
        write_scenario(
            project, preconditions=meddling, should=[looks_like("600 700 664 7 Tru$(echo e)")]
        )
        assert project.aes("regrade", "latest", "--json").outcome == ("pass", None)


@pytest.mark.parametrize("kind", ["worktree", "submodule", "borrowing clone", "main"])
def test_a_copy_of_a_git_checkout_is_a_repository_of_its_own(project, kind):
    main, library = repository(project, "main"), repository(project, "library")
    git(main, "submodule", "add", library, "library")
    git(main, "commit", "-qm", "Add the library")
    git(main, "worktree", "add", "../worktree")
    git(project.root / "worktree", "submodule", "update", "--init")
    git(project.root, "clone", "--shared", main, "borrowing clone")
    source = main / "library" if kind == "submodule" else project.root / kind
    history, blobs = git(source, "log", "--oneline", "--decorate"), Blobs(project.tmp / "blobs")
    copy = project.tmp / "copy"
    copy.mkdir()
    folders.write(copy, FolderReader(blobs.put).folder(str(source), ()), blobs.read)
    project.root.rename(project.tmp / "out of reach")
    assert git(copy, "log", "--oneline", "--decorate") == history
    assert git(copy, "status", "--short") == b""
    assert len(git(copy, "worktree", "list").splitlines()) == 1
    if kind in ("worktree", "main"):
        assert b"Start library" in git(copy / "library", "log")


def test_a_worktree_of_the_repository_that_holds_the_answers_gets_no_history(project):
    main = repository(project, "main")
    git(main, "worktree", "add", "../worktree")
    should = [{"output.contains": "none"}]
    project.write("main/s.yaml", {"fixture": "../worktree", "prompt": "Go.", "should": should})
    git(main, "add", ".")
    result = project.aes("run", "main/s.yaml", "--agent", "cmd:git log || echo none", "--json")
    assert result.outcome == ("pass", None)
    assert "goes without its .git" in " ".join(result.stderr.split())


@pytest.mark.parametrize("place", ["fixture/env", "outside"])
def test_an_editable_install_leads_to_the_copy(project, place):
    project.write("fixture/src/shop.py", "TOTAL = 1\n")
    environment = project.root / place
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "shop.pth").write_text(f"{project.root}/fixture/src \n")
    total = f"#!{environment}/bin/python\nimport shop\nraise SystemExit(shop.TOTAL != 22)\n"
    project.write(environment / "bin/total", total, executable=True)
    activated = {"PATH": f"{environment}/bin:{project.env['PATH']}"}
    should = [{"verifier.succeeds": "total"}]
    result = run(project, "echo 'TOTAL = 22' > src/shop.py", should=should, env=activated)
    assert result.outcome == ("pass", None), result.trial["checks"]
    assert result.trial["changes"] == [{"path": "src/shop.py", "op": "modify"}]


def test_a_virtual_environments_python_in_the_users_home_stays_readable(project):
    require_bubblewrap()
    installed = project.home / ".local/share/uv/python/3"
    project.write(installed / "lib/data", "works")
    python = project.script(installed / "bin/python", f"cat {installed}/lib/data")
    project.write("fixture/.venv/pyvenv.cfg", f"home = {python.parent}")
    (project.root / "fixture/.venv/bin").mkdir()
    (project.root / "fixture/.venv/bin/python").symlink_to(python)
    result = run(
        project, ".venv/bin/python", sandbox="bwrap", should=[{"output.contains": "works"}]
    )
    assert result.outcome == ("pass", None), result.stdout


def test_only_generated_files_and_whole_paths_are_relocated():
    texts = {"README": b"/a/b", "site-packages/a.pth": b"/a/b/src", "site-packages/b.pth": b"/a/bc"}
    tree = {path: f"f:{path}" for path in texts}
    assert relocation.files_naming(("/a/b",), tree, texts.get) == {"site-packages/a.pth"}


def test_the_nearest_version_file_wins_and_other_settings_stay_behind(project):
    project.write(project.home / ".tool-versions", "ruby 1\nnode 1")
    project.write(project.home / ".config/mise/config.toml", '[env]\nKEY = "k"\n[tools]\ngo = "1"')
    project.write(".tool-versions", "ruby 2")
    project.write(".python-version", "3.1")
    project.write("evals/.python-version", "3.2")
    found = version_managers.files_above(str(project.root / "evals/fixture"), str(project.home))
    assert found[".tool-versions"].splitlines()[:3] == [b"ruby 2", b"ruby 1", b"node 1"]
    assert (found[".python-version"], found["mise.toml"]) == (b"3.2", b'[tools]\n"go" = "1"\n')


def test_what_prepare_installs_in_home_is_in_each_trial(project):
    project.write(".tool-versions", "ruby 2")
    prepare = [
        'mkdir -p ~/.npm ~/tool; touch ~/.npm/download; echo "$HOME" > ~/tool/home',
        "ln -s ~/tool/home ~/link; git config --global alias.hi status",
    ]
    look = 'test "$(cat ~/link)" = ~ && test ! -e ~/.npm && git config alias.hi'
    should = [{"verifier.succeeds": f"{look} && grep -q 'ruby 2' ../.tool-versions"}]
    result = run(project, "true", sandbox="auto", prepare=prepare, should=should)
    assert result.outcome == ("pass", None), result.trial["checks"]

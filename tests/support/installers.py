"""For tests that start the launcher or an installer, which need the package index."""

import os
import shutil
import subprocess
import sys

from tests.support.project import REPOSITORY
from tests.support.tools import require

LAUNCHER = "skills/eval-sandbox/scripts/aes.py"
_LITTER = shutil.ignore_patterns("__pycache__")
_SHIPPED = (
    *(".claude-plugin", "agents", "commands", "requirements", "scenarios", "skills", "src"),
    *("tools", "aes", "action.yml", "gemini-extension.json", "pyproject.toml"),
    *(".gitignore", "LICENSE", "README.md"),
)


def call(*argv, **options):
    """Run to a good end, and give stdout."""
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_cache(tmp_path_factory):
    """A value for XDG_CACHE_HOME with which the launcher needs no network. Workers share it."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "launcher-cache"
    env = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    call(sys.executable, REPOSITORY / LAUNCHER, "--version", env=env)
    return cache


def copy_checkout(target):
    """What a clone has of the product, uncommitted edits included."""
    target.mkdir()
    for source in (REPOSITORY / name for name in _SHIPPED):
        if source.is_dir():
            shutil.copytree(source, target / source.name, ignore=_LITTER)
        elif source.exists():
            shutil.copy(source, target)
    return target


def commit_all(folder):
    """Gives the commit's hash."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    git = (require("git"), "-C", folder, *author)
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Test", "--allow-empty"]):
        call(*git, *words, env=env)
    return call(*git, "rev-parse", "HEAD", env=env).strip()

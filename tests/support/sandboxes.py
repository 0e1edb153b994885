"""Sandboxes among decoy files, for tests of confinement and mocks."""

import os

import psutil
import pytest

from eval_sandbox.sandbox.backends import BACKENDS
from eval_sandbox.sandbox.sandbox import Policy, Sandbox


def require_bubblewrap():
    if why := BACKENDS["bwrap"].unavailable():
        if os.environ.get("CI") and psutil.LINUX:
            pytest.fail(why)
        pytest.skip(why)


def make_sandbox(project, level="bwrap", name="aes-box", path=(), env=None, **policy):
    if level == "bwrap":
        require_bubblewrap()
    for key in ("withheld", "readable"):
        policy[key] = tuple(map(str, policy.get(key, ())))
    folders = os.pathsep.join([*map(str, path), project.env["PATH"]])
    env = {"PATH": folders, "LANG": "C.UTF-8", **(env or {})}
    return Sandbox(project.tmp / name, Policy(level, **policy), env=env).create()


def sh(sandbox, script, **options):
    return sandbox.run(["sh", "-c", script], **options)


def running_with(word):
    """The live processes that have `word` in their command line."""
    return [
        found
        for found in psutil.process_iter(["cmdline"])
        if any(str(word) in argument for argument in found.info["cmdline"] or ())
    ]

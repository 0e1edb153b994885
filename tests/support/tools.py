"""Finds the real programs that slow tests drive."""

import os
import shutil

import pytest


def require(program):
    """The program's path. A missing one skips the test, but fails it in CI."""
    return shutil.which(program) or unavailable(f"`{program}` is not on PATH")


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)

"""Installs the pinned test tools outside the checkout, then runs the tests.

Usage:
  ./test [PYTEST ARGUMENTS]          every test, with the real host CLIs and Promptfoo
  ./test --quick [PYTEST ARGUMENTS]  without the slow tests; installs only Python packages
  ./test --lint                      ruff, strict mypy and the import rules

Example:
  ./test --quick tests/grading -k scope

The tests run on the Python that starts this script, if that is 3.11 or newer.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from typing import NoReturn

import toolchain
from aes import CHECKOUT
from aes_setup import Refusal, refuse

LINTERS = (
    ("ruff", "check"),
    ("ruff", "format", "--check"),
    ("mypy",),
    ("lint-imports",),
    ("python", "tools/import_circles.py"),
)
# What only the system's package manager can install, and what goes untested without it.
SYSTEM_PROGRAMS = {"git": "git", "chromium": "the HTML report in a browser"}
LINUX_PROGRAMS = {"bwrap": "confinement", "nsenter": "the real hosts"}


def lint() -> int:
    failed = [" ".join(linter) for linter in LINTERS if subprocess.call(linter)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def note_missing_programs() -> None:
    wanted = {**SYSTEM_PROGRAMS, **(LINUX_PROGRAMS if sys.platform == "linux" else {})}
    for program, subject in wanted.items():
        if not shutil.which(program):
            outcome = "fail" if os.environ.get("CI") else "be skipped"
            print(
                f"No `{program}` on PATH: the tests of {subject} will {outcome}.", file=sys.stderr
            )


def run(arguments: list[str]) -> int:
    quick = "--quick" in arguments
    toolchain.put_on_path(toolchain.python_tools())
    if "--lint" in arguments:
        return lint()
    if not quick:
        toolchain.put_on_path(toolchain.node())
        for folder in (toolchain.hosts(), toolchain.promptfoo(), toolchain.actionlint()):
            toolchain.put_on_path(folder)
    note_missing_programs()
    options = ["-n", "2", "-rfEs", *(["-m", "not slow"] if quick else [])]
    return subprocess.call(["pytest", *options, *(a for a in arguments if a != "--quick")])


def main() -> NoReturn:
    if {"-h", "--help"} & set(sys.argv):
        print(__doc__)
        sys.exit()
    os.chdir(CHECKOUT)
    try:
        sys.exit(run(sys.argv[1:]))
    except Refusal as refusal:
        refuse(refusal)
    except KeyboardInterrupt:
        sys.exit(130)

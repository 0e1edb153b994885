#!/usr/bin/env python3
"""Starts `aes`, and needs only Python 3.9.

In a checkout it runs `src/` in an environment that is built once, in the user's cache folder. In
a copy of the skill folder alone it starts an installed `aes`. This file runs at every start, so
it imports next to nothing: the rest is in `aes_setup.py`. It sets no environment variable, since
agents and Promptfoo would inherit it.
"""

import os
import sys
import zlib

SCRIPTS = os.path.dirname(os.path.realpath(__file__))
CHECKOUT = os.path.dirname(os.path.dirname(os.path.dirname(SCRIPTS)))
SOURCE = os.path.join(CHECKOUT, "src")
PINS = os.path.join(CHECKOUT, "requirements", "runtime.txt")
READY = "ready"
"""The file that is written last in a cached folder."""

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); del sys.argv[:2];"
    "from eval_sandbox.cli.main import main; main()"
)


def cached(name: str, key: str) -> str:
    """The folder for something built from `key`, on this kind of machine."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    mark = zlib.crc32(os.fsencode(f"{sys.platform} {os.uname().machine} {key}"))
    return os.path.join(base, "agent-eval-sandbox", f"{name}-{mark:08x}")


def runtime_folder() -> str:
    with open(PINS, encoding="utf-8") as pins:
        return cached("runtime", pins.read())


def is_checkout(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, "src", "eval_sandbox")) and os.path.isfile(
        os.path.join(folder, "requirements", "runtime.txt")
    )


def start_if_built(invoked_as: str, arguments: "list[str]") -> None:
    folder = runtime_folder()
    python = os.path.join(folder, "bin", "python")
    # The link to Python dangles once that Python is upgraded away.
    if os.path.exists(os.path.join(folder, READY)) and os.path.exists(python):
        # -I keeps the working folder and PYTHONPATH out of the import path.
        flags = ["-I"]
        if not os.access(SOURCE, os.W_OK) and os.access(folder, os.W_OK):
            flags += ["-X", "pycache_prefix=" + os.path.join(folder, "bytecode")]
        os.execv(python, [python, *flags, "-c", _START, SOURCE, invoked_as, *arguments])


def main() -> None:
    if sys.platform == "win32":
        sys.exit("error: aes runs on Linux and macOS. On Windows, use WSL.")
    if is_checkout(CHECKOUT):
        start_if_built(sys.argv[0], sys.argv[1:])
    setup = os.path.join(SCRIPTS, "aes_setup.py")
    os.execv(sys.executable, [sys.executable, "-BE", setup, *sys.argv])


if __name__ == "__main__":
    main()

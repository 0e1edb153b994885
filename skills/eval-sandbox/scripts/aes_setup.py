"""The launcher's slow paths: building the environment, or finding an installed `aes`.

Standard library only, for Python 3.9.
"""

from __future__ import annotations

import fcntl
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import aes

RECEIPT = Path(aes.SCRIPTS).parent / ".aes-install.json"
"""Left by `aes install`, with the command that starts the `aes` that made this copy."""

_OTHER_PYTHON_FOLDERS = (
    *("/opt/homebrew/bin", "/usr/local/bin", "~/.local/bin", "~/.pyenv/versions/*/bin"),
    *("/Library/Frameworks/Python.framework/Versions/*/bin", "~/.local/share/uv/python/*/bin"),
)
# From 22.3 on, pip can fill another environment. That spares the seconds of installing pip there.
_PROBE = """
import sys, importlib.util as u
assert sys.version_info >= (3, 11)
import os; print(os.path.realpath(sys._base_executable))
try:
    import pip
    usable = tuple(map(int, pip.__version__.split(".")[:2])) >= (22, 3)
except (ImportError, AttributeError, ValueError):
    usable = False
print("pip" if usable else "ensurepip" if u.find_spec("ensurepip") else "none")
"""
# These would send packages somewhere else, or let other modules in.
_DIVERTING = (
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"),
    *("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_REQUIRE_VIRTUALENV"),
)
_GET_PYTHON = (
    "Install it with `brew install python` on macOS, `sudo apt install python3.11-venv` on Debian "
    "or Ubuntu, or `uv python install`. Then run this command again."
)
_LEAVE_SANDBOX = (
    "If an agent's sandbox runs this command, as in Codex, run it once outside the sandbox"
)


class Refusal(Exception):
    """Set-up cannot go on. Its arguments are the fault and the mend."""


class Build:
    """A cached folder that is being filled."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder, self._lock = folder, lock

    def run(self, *argv: object) -> None:
        """Run an installer. It holds the lock too, as it may outlive a launcher that is killed."""
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=self.folder.parent,
            env={name: value for name, value in os.environ.items() if name not in _DIVERTING},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[self._lock],
            text=True,
            errors="replace",
        )
        if done.returncode:
            said = "".join(f"\n    {line[:300]}" for line in done.stdout.strip().splitlines()[-8:])
            raise Refusal(
                f"could not install into {self.folder}. The installer said:{said}",
                f"This first start needs the network, to download packages. {_LEAVE_SANDBOX}. "
                "Behind a proxy, set HTTPS_PROXY.",
            )


def build_once(folder: Path, what: str, proof: str, fill: Callable[[Build], None]) -> Path:
    """Fill `folder` unless it is whole. `proof` is a file in it that must still be there."""

    def whole() -> bool:
        return (folder / aes.READY).exists() and (folder / proof).exists()

    try:
        if whole():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another process to install {what}.", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not whole():
                print(f"Installing {what}, once, into {folder}", file=sys.stderr)
                (folder / aes.READY).unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                fill(Build(folder, lock.fileno()))
                (folder / aes.READY).touch()
    except OSError as error:
        raise Refusal(
            f"cannot install {what}: {error.strerror}: {error.filename or folder}",
            f"{_LEAVE_SANDBOX}. Otherwise set XDG_CACHE_HOME to a folder that you can write.",
        ) from error
    return folder


def pythons() -> Iterator[tuple[str, str]]:
    """Each Python that is new enough, this one first, and how it gets pip."""
    candidates = [sys.executable]
    patterns = [*map(glob.escape, os.get_exec_path()), *_OTHER_PYTHON_FOLDERS]
    for pattern in filter(os.path.isabs, map(os.path.expanduser, patterns)):
        found = sorted(glob.glob(os.path.join(pattern, "python3*")), reverse=True)
        candidates += [path for path in found if re.search(r"/python3(\.[1-9]\d)?$", path)]
    for candidate in dict.fromkeys(map(os.path.realpath, candidates)):
        try:
            # A version manager's shim may exist and yet refuse to start.
            answer = subprocess.check_output(
                [candidate, "-I", "-c", _PROBE],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=30,
            )
            python, pip_source = os.fsdecode(answer).splitlines()
        except (OSError, ValueError, subprocess.SubprocessError):
            continue
        yield python, pip_source


def install_packages(build: Build, *wanted: object) -> None:
    """Make a virtual environment. `wanted` are arguments that both pip and uv take."""
    python = build.folder / "bin" / "python"
    uv_failure = None
    base = next((path for path, _ in pythons()), None)
    if uv := shutil.which("uv"):
        try:
            build.run(uv, "venv", "--no-project", "--python", base or ">=3.11", build.folder)
            build.run(uv, "pip", "install", "--compile-bytecode", "--python", python, *wanted)
            return
        except Refusal as refusal:
            # uv does not read pip's settings, so pip may yet reach a mirror.
            uv_failure = refusal
            shutil.rmtree(build.folder, ignore_errors=True)
    if base is None:
        this = "{}.{}".format(*sys.version_info)
        raise Refusal(f"aes needs Python 3.11 or newer, and found only {this}.", _GET_PYTHON)
    install = ("install", "--no-user", "--no-input", "--disable-pip-version-check", "--retries=2")
    for candidate, pip_source in pythons():
        if pip_source == "ensurepip":
            build.run(candidate, "-I", "-m", "venv", build.folder)
            build.run(python, "-I", "-m", "pip", *install, *wanted)
            return
        if pip_source == "pip":
            build.run(candidate, "-I", "-m", "venv", "--without-pip", build.folder)
            build.run(candidate, "-I", "-m", "pip", "--python", python, *install, *wanted)
            return
    raise uv_failure or Refusal(
        f"{base} has neither `ensurepip` nor `pip`, so it cannot install packages.",
        f"On Debian or Ubuntu, run `sudo apt install {os.path.basename(base)}-venv`. "
        "Or install uv, which needs neither.",
    )


def build_runtime() -> Path:
    def fill(build: Build) -> None:
        install_packages(build, "--no-deps", "-r", aes.PINS)

    return build_once(Path(aes.runtime_folder()), "the packages of aes", "bin/python", fill)


def installed_command() -> list[str]:
    """How to start the `aes` that made this copy of the skill, or else one on PATH."""
    try:
        command: list[str] = json.loads(RECEIPT.read_bytes())["command"]
        if os.path.exists(command[0]):
            return [sys.executable, *command] if command[0].endswith(".py") else command
    except (OSError, ValueError, LookupError, TypeError):
        pass
    for folder in [*os.get_exec_path(), os.path.expanduser("~/.local/bin")]:
        program = Path(folder, "aes")
        if program.is_absolute() and os.access(program, os.X_OK) and _is_ours(program):
            return [str(program)]
    raise Refusal(
        f"{RECEIPT.parent} is a copy of the skill alone, and no installed `aes` was found.",
        "In a clone of Agent Eval Sandbox, the repository that this skill came from, run "
        "`uv tool install .` or `pipx install .`. Then run this command again:\n    "
        + shlex.join(["python3", *sys.argv[1:]]),
    )


def _is_ours(program: Path) -> bool:
    """Not a cipher tool of the same name, nor a way back to a launcher without its source."""
    real = program.resolve()
    if any(aes.is_checkout(str(folder)) for folder in (real.parent, *list(real.parents)[3:4])):
        return True
    try:
        with real.open("rb") as script:
            start = script.read(4096)
    except OSError:
        return False
    if b"aes.py" in start or b"aes_setup" in start:
        return False
    return b"eval_sandbox" in start or program.parent.name == "shims"


def refuse(refusal: Refusal) -> NoReturn:
    """As `aes` reports bad input: exit 2, and with `--json` one object on stdout."""
    message, mend = refusal.args
    print(f"error: {message}\n  {mend}", file=sys.stderr)
    if "--json" in sys.argv:
        problem = {"message": message, "file": None, "line": None, "mend": mend}
        print(json.dumps({"errors": [problem]}))
    sys.exit(2)


def main() -> None:
    invoked_as, *arguments = sys.argv[1:]
    try:
        if aes.is_checkout(aes.CHECKOUT):
            build_runtime()
            aes.start_if_built(invoked_as, arguments)
        else:
            command = installed_command()
            os.execv(command[0], [*command, *arguments])
    except Refusal as refusal:
        refuse(refusal)
    except OSError as error:
        refuse(Refusal(f"`aes` could not be started: {error}", "Install it again."))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

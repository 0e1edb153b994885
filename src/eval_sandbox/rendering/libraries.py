"""Finds the libraries of the `documents` extra, and installs each when it is first needed."""

import fcntl
import functools
import logging
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import util
from pathlib import Path

from eval_sandbox.model.record import digest_of

logger = logging.getLogger(__name__)

PINS = Path(__file__).with_name("pins.txt")
NO_INSTALL = "AES_NO_INSTALL"
"""The variable that forbids the download."""

_READY = "ready"
_INSTALL_SECONDS = 600


class Unavailable(Exception):
    """A library is missing. The message has the command that installs it."""


def import_paths(packages: tuple[str, ...], install: bool) -> list[str]:
    """Return the folders from which a new process can import the packages."""
    own = [path for path in sys.path if os.path.basename(path).endswith("-packages")]
    if all(map(_is_installed, packages)):
        return own
    from platformdirs import user_cache_path

    key = digest_of([packages, PINS.read_text(), sys.version, sysconfig.get_platform()])
    folder = user_cache_path("agent-eval-sandbox") / f"documents-{key[:8]}"
    if install and not os.environ.get(NO_INSTALL):
        _install_once(packages, folder)
    if not (folder / _READY).exists():
        command = shlex.join([*_installers()[0], *packages])
        raise Unavailable(f"it needs a library that is not installed. Run: {command}")
    return [str(folder), *own]


def _is_installed(package: str) -> bool:
    from importlib import metadata

    return any(metadata.distributions(name=package))


def _installers() -> list[list[str]]:
    """List the commands that install for this Python. Its environment may have no pip."""
    python = sys.executable
    pip = [python, "-m", "pip", "install"]
    outside = (os.path.realpath(python), "python3")
    outside_pips = [[other, "-m", "pip", "--python", python, "install"] for other in outside]
    uv = [["uv", "pip", "install", "--python", python]] if shutil.which("uv") else []
    return [*uv, pip] if util.find_spec("pip") else [*uv, *outside_pips]


@functools.cache  # an installation that failed is not tried for every file
def _install_once(packages: tuple[str, ...], folder: Path) -> None:
    """Install into a folder of the user's cache, so that their own environment stays as it is."""
    wanted = ["--target", str(folder), "--only-binary", ":all:", "-c", PINS.name, *packages]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for installer in () if (folder / _READY).exists() else _installers():
                print(f"Installing {', '.join(packages)}, once, into {folder}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                done = subprocess.run(
                    [*installer, *wanted],
                    cwd=PINS.parent,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_INSTALL_SECONDS,
                )
                if done.returncode == 0:
                    (folder / _READY).touch()
                    return
                logger.info("%s failed: %s", installer[0], done.stderr.decode(errors="replace"))
    except (OSError, subprocess.TimeoutExpired) as error:
        logger.info("%s could not be installed: %s", packages, error)

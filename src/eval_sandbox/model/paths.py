"""How a path or glob selects workspace paths, and which folders are what."""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex

RECORDINGS = "aes-recordings"
"""The folder beside scenario files in which `aes replay --save` keeps recordings."""

NEVER_SEARCHED = frozenset(
    {".git", ".hg", ".svn", ".aes", ".aes-schemas", ".circleci", ".tox", ".venv", "__macosx"}
    | {"node_modules", "site-packages", "__pycache__", RECORDINGS}
)
"""Folders, in lower case, that hold no skill or test of the user's."""

MANIFESTS = {host.name: host.manifest for host in HOSTS.values() if host.manifest}
"""By host, the file that makes a folder a plugin or an extension."""
MARKETPLACES = {host.name: host.marketplace for host in HOSTS.values() if host.marketplace}
"""By host, the file that lists plugins to install."""

_MAGIC = lazy_regex(r"[*?\[{]")


def normalise(path: str) -> str:
    """Tidy a path: `./a//b/` becomes `a/b`, and the workspace itself is `.`."""
    return posixpath.normpath(path)


def is_glob(path: str) -> bool:
    return _MAGIC.search(path) is not None


def within(path: str, folder: str) -> bool:
    """Tell whether `path` is `folder` or lies under it, by whole segments."""
    return folder == "." or path == folder or path.startswith(folder.rstrip("/") + "/")


def covers(patterns: Iterable[str], path: str) -> bool:
    """Tell whether some pattern names `path` or a folder above it."""
    return any(_matcher(pattern)(path) for pattern in patterns)


def names(pattern: str, path: str) -> bool:
    """Tell whether the pattern selects `path` itself, and not only a folder above it."""
    return _matcher(pattern, below=False)(path)


def code_globs(glob: str) -> tuple[str, ...]:
    """Return the patterns for a `code.*` glob. Without a `/` it matches names at any depth."""
    return (glob,) if "/" in glob else (f"**/{glob}",)


@lru_cache(maxsize=1024)
def _matcher(written: str, below: bool = True) -> Callable[[str], bool]:
    pattern = normalise(written)

    def literally(path: str) -> bool:
        return within(path, pattern) if below else path == pattern

    if not is_glob(pattern):
        return literally
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE
    # `src/*` means the files in src, not all that its folders hold.
    reaches_below = below and (written.endswith("/") or not pattern.endswith("*"))
    compiled = glob.compile([pattern, f"{pattern}/**"] if reaches_below else [pattern], flags=flags)
    # Names such as `app/[id]/page.js` look like globs, so the literal reading holds too.
    return lambda path: literally(path) or compiled.match(path)


def skill_file(folder: Path) -> Path | None:
    """Find the folder's SKILL.md, in any letter case."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower() == "skill.md")
    except (OSError, ValueError):
        return None
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)


def is_generated(names: Collection[str]) -> bool:
    """Tell from a folder's entries that it is not the user's work.

    That is a virtual environment, stored runs, another tool's results, or this project's own
    checkout, which CI keeps as a submodule.
    """
    stored_runs = "runs" in names and "evidence.jsonl" in names
    our_checkout = all(name in names for name in ("aes", "action.yml", "gemini-extension.json"))
    return stored_runs or our_checkout or "pyvenv.cfg" in names or "aggregate-result.json" in names


def read_start(path: str, size: int) -> bytes:
    """Read the first bytes of a regular file. Anything else gives no bytes."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def up_to_repository(folder: Path) -> Iterator[Path]:
    """Yield a folder and those above it, as far as the top of its git repository if it has one."""
    for each in (folder, *folder.parents):
        yield each
        if os.path.lexists(each / ".git"):
            return


def paths_under(ordered: Sequence[str], folder: str) -> Sequence[str]:
    """Select the paths under a folder from a sorted list, by bisection."""
    # `0` is the character after `/`.
    return ordered[bisect_left(ordered, folder + "/") : bisect_left(ordered, folder + "0")]

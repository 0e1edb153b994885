"""Turns a written command into a program and its arguments."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.model.commands import needs_shell


def absolute(path: str | Path, base: Path) -> Path:
    """Return `path` as seen from `base`, with `~` expanded and links left as they are."""
    return Path(os.path.abspath(base / os.path.expanduser(path)))


def selected_files(pattern: str, base: Path) -> list[Path]:
    """Return the files that a glob selects from `base`, in order."""
    from wcmatch import glob

    try:
        found = glob.glob(pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.NODIR, root_dir=base)
    except Exception:  # wcmatch keeps private the error for too many braces.
        return []
    return sorted(absolute(path, base) for path in found)


def split_command(line: str, *folders: Path) -> list[str]:
    """Split a line into words, unless the whole line names a file in one of the folders.

    Raises `ValueError` for a quote that is not closed.
    """
    if any(os.path.isfile(folder / line) for folder in folders):
        return [line]
    return ["sh", "-c", line] if needs_shell(line) else shlex.split(line)


def anchored(command: Sequence[str], base: Path) -> tuple[str, ...]:
    """Make absolute the words of a command that name files in `base`.

    Other words stay as they are, even those that look like paths, such as `openai/gpt-5`.
    """
    program, *arguments = command
    if "/" in program or os.path.isfile(base / program):
        program = str(absolute(program, base))
    return (program, *(_anchored_argument(word, base) for word in arguments))


def _anchored_argument(word: str, base: Path) -> str:
    path = base / word
    names_a_folder = "/" in word and word.strip("./") and os.path.isdir(path)
    return os.path.abspath(path) if os.path.isfile(path) or names_a_folder else word

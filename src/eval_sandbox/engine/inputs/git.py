"""Asks questions of the user's own git repository."""

import os
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process


def git(folder: Path, *arguments: str, check: bool = False) -> process.Finished:
    """Run git in `folder`. With `check`, a failure raises `InputError`."""
    done = process.run(["git", "-C", str(folder), *arguments], timeout=300, keep=1 << 28)
    if check and done.exit_code != 0:
        said = one_line(done.trouble or done.error_text)
        raise InputError(f"`git {arguments[0]}` failed: {said}", folder)
    return done


def git_paths(folder: str, *arguments: str) -> list[str]:
    """Return the fields of an answer that `-z` separates."""
    return os.fsdecode(git(Path(folder), *arguments, check=True).stdout).split("\0")[:-1]


def require_commit(folder: Path, reference: str, flag: str) -> str:
    found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    if found.exit_code != 0:
        raise InputError(
            f"{flag} {reference} names no commit: {one_line(found.trouble or found.error_text)}",
            folder,
            mend="Check the name. In a shallow clone, fetch that commit first.",
        )
    return found.text.strip()


def nearest_repository(path: Path) -> Path | None:
    return next((above for above in (path, *path.parents) if (above / ".git").exists()), None)


def repository_meant(path: Path) -> Path:
    """Find the repository to which a reference on the command line applies, for a file in it.

    For a file in a submodule that is the superproject, unless the user works in the submodule.
    """
    top = nearest_repository(path) or (path if path.is_dir() else path.parent)
    while not Path.cwd().is_relative_to(top) and nearest_repository(top.parent):
        outer = git(top, "rev-parse", "--show-superproject-working-tree").text.rstrip("\n")
        if not outer:
            break
        top = Path(outer)
    return top

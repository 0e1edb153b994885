"""Questions to the user's own git repository."""

from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process


def git(folder: Path, *arguments: str) -> process.Finished:
    return process.run(["git", "-C", str(folder), *arguments], timeout=300, keep=1 << 28)


def require_commit(folder: Path, reference: str, flag: str) -> str:
    found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    if found.exit_code != 0:
        raise InputError(
            f"{flag} {reference} names no commit: {one_line(found.trouble or found.error_text)}",
            folder,
            mend="Check the name. In a shallow clone, fetch that commit first.",
        )
    return found.text.strip()

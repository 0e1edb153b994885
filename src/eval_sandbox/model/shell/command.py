"""One simple command of a shell line."""

import posixpath
from typing import NamedTuple

from eval_sandbox.model.events import Spelling
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record

UNKNOWN = "\0"
"""Stands in a word for what only running the line would tell. No real word can hold it."""
WORKSPACE = "/aes-/workspace"
"""What `$AES_WORKSPACE` expands to: a path in the shape that every workspace has."""
STATUS = lazy_regex(f"{UNKNOWN}(\\d+)_{UNKNOWN}")
"""Finds a `status_of` in a word, and the command's number in it."""


def status_of(number: int) -> str:
    """Return what `$?` expands to after the command with this number."""
    return f"{UNKNOWN}{number}_{UNKNOWN}"


class Writing(NamedTuple):
    path: str
    """A path or a glob, from where the line began. It covers what lies under it."""
    by_hand: bool
    """The Doer chose the content, and no generator or formatter."""


class Command(Record, frozen=True):
    words: tuple[str, ...]
    """Expanded as far as can be, without quotes, and without wrappers such as `env`."""
    folder: str = "."
    """Where it runs, from where the line began."""
    inputs: tuple[str, ...] = ()
    """The files after `<`."""
    outputs: tuple[str, ...] = ()
    """The files after `>` or `>>`."""
    stdin: str | None = None
    """What a here-document or an earlier command feeds it, when that is known."""
    code: str | None = None
    """The text that it gives to an interpreter such as Python."""
    piped: bool = False
    """It reads an earlier command's output."""
    generated: bool = False
    """That output comes from a program that is no plain text tool."""
    discarded: bool = False
    """What it prints is only counted or hashed, or is thrown away."""
    shown: bool = True
    """Its stdout reaches the call's result as it is."""
    muted: bool = False
    """Its stderr may not."""
    prints: str | None = None
    """What it prints, where its words or a file that the Doer wrote tell."""
    delegates: bool = False
    """It only runs the commands that follow it in the list, as `sh -c` or a function does."""
    starter: int | None = None
    """The number of the command that started it and ends in its own way, as `make` does."""
    search_path: str = ""
    """What the line has set PATH to, if it has."""
    optional: bool = False
    """It has a fallback after `||`, or is one."""
    stand_in: bool | None = False
    """Its program is a file that the Doer wrote under another program's name.

    `None`: the Doer wrote it, and the name may or may not be another program's.
    """
    spellings: tuple[Spelling, ...] = ()
    ran: bool | None = True
    """`None` when that depends on something that the evidence does not show."""
    succeeded: bool | None = None
    exit_code: int | None = None

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    def path(self, word: str) -> str:
        """Return the path that a word names, from where the line began."""
        base = "" if word.startswith("~") else self.folder
        return posixpath.normpath(posixpath.join(base, word))

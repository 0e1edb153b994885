"""What `aes.yaml` says."""

import os
from collections.abc import Callable
from typing import Any

from eval_sandbox.model.paths import code_globs, covers
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import PlayerSpec


class Price(Record, frozen=True):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None
    """Defaults to `input`."""


class Config(Record, frozen=True):
    source: str | None = None
    defaults: dict[str, Any] = {}
    """By flag name with underscores. `agent` is always a list, and `out` is absolute."""
    players: dict[str, PlayerSpec] = {}
    prices: dict[str, Price] = {}
    """By model or player name."""
    rules: dict[str, str] = {}
    """By rule id: `off`, `note`, `warning` or `error`."""
    exclude: tuple[str, ...] = ()
    """Paths and globs, relative to the file, that no search enters."""

    def excluder(self, root: str | os.PathLike[str]) -> Callable[[str | os.PathLike[str]], bool]:
        """Return the test of whether a search of `root` leaves a path out.

        A pattern that covers `root` itself is not applied, since the user asked for that folder.
        """
        top = os.path.dirname(self.source or "")

        def is_covered(globs: list[str], path: str | os.PathLike[str]) -> bool:
            relative = os.path.relpath(path, top)
            return relative.split("/")[0] not in (".", "..") and covers(globs, relative)

        globs = [glob for each in self.exclude for glob in code_globs(each)]
        globs = [glob.lstrip("/") for glob in globs if not is_covered([glob.lstrip("/")], root)]
        return lambda path: bool(globs) and is_covered(globs, path)

"""Reads the files that a scenario's workspace starts with, without making the workspace."""

import os
from functools import cached_property

from eval_sandbox.lint.disk import files_under
from eval_sandbox.model.paths import covers, is_glob, normalise, read_start, within
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import decode

_MOST_BYTES = 1_000_000


class StartingFiles:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.layers = [(placed.source, normalise(placed.at)) for placed in reversed(scenario.files)]
        self._inline = {
            each.at: each.content for each in scenario.files if each.content is not None
        }
        if scenario.fixture:
            self.layers.append((scenario.fixture, "."))

    @property
    def is_set_up(self) -> bool:
        """Whether set-up commands change the files first, so that they cannot be known here."""
        return bool(self.scenario.setup or self.scenario.prepare)

    def source(self, path: str) -> str | None:
        """Return the source of the file or folder at a workspace path."""
        path = normalise(path)
        for source, at in self.layers:
            found = os.path.normpath(os.path.join(source, os.path.relpath(path, at)))
            if within(path, at) and os.path.lexists(found):
                return found
        return None

    @cached_property
    def files(self) -> list[str]:
        return [
            normalise(f"{at}/{name}")
            for source, at in self.layers
            for name in (files_under(source) if os.path.isdir(source) else [""])
        ]

    def select(self, *patterns: str) -> list[str]:
        """List the matching paths. A plain path selects itself, even when it is a folder."""
        if len(patterns) == 1 and not is_glob(patterns[0]):
            path = normalise(patterns[0])
            is_folder = path == "." or any(within(at, path) for _, at in self.layers)
            return [patterns[0]] if is_folder or self.source(path) else []
        return [path for path in self.files if covers(patterns, path)]

    def text(self, path: str) -> str:
        """Read the start of a regular file. Anything else gives no text."""
        if normalise(path) in self._inline:
            return self._inline[normalise(path)]
        return decode(read_start(self.source(path) or "", _MOST_BYTES))

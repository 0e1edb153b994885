"""Reads one test file with the reader for its format."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eval_sandbox.formats.documents import read_documents
from eval_sandbox.formats.recognise import Format, is_foreign, recognise
from eval_sandbox.formats.source import Source
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Skill, Suite

_READERS: dict[Format, str] = {
    "native": "native:read_native",
    "evals": "evals:read_evals",
    "triggers": "triggers:read_triggers",
    "promptfoo": "promptfoo.config:read_promptfoo_config",
    "promptfoo-tests": "promptfoo.config:read_test_list",
    "pack": "promptfoo.packs:read_pack",
    "plugin": "plugin_cases:read_plugin_case",
}
"""By name, so that a run imports only the readers that it uses."""
_PROJECT_MARKERS = ("SKILL.md", ".git", "aes.yaml", "aes.yml")


@dataclass
class Reading:
    """A file's tests, or what is wrong with it."""

    path: Path
    format: Format = "native"
    suite: Suite = field(default_factory=Suite)
    errors: tuple[Problem, ...] = ()
    owned: set[Path] = field(default_factory=set)


class ScenarioLoader:
    def __init__(self, skill: Skill | None) -> None:
        self._skill = skill
        self._known_skills: dict[Path, Skill] = {}

    def read(self, path: Path, documents: list[Any] | None = None) -> Reading:
        source = Source(path, self._skill, known_skills=self._known_skills)
        reading = Reading(path, owned=source.owned)
        try:
            if documents is None:
                documents = [] if _is_case_prompt(path) else read_documents(path)
            reading.format = _format(documents, path)
            suite = resolve_name(f"{__package__}.readers.{_READERS[reading.format]}")(
                documents, source
            )
            source.problems.refuse_if_any()
        except InputError as error:
            reading.errors = error.problems
            return reading
        except OSError as error:
            cause = f"{error.filename} cannot be read: {error.strerror}."
            reading.errors = (Problem(cause, str(path)),)
            return reading
        scenarios = tuple(
            replace(scenario, holdout=True) if _held_out(Path(scenario.source).parent) else scenario
            for scenario in suite.scenarios
        )
        reading.suite = replace(suite, scenarios=scenarios, warnings=source.problems.warnings)
        return reading


def _is_case_prompt(path: Path) -> bool:
    return path.name.lower() == "prompt.md"


def _format(documents: list[Any], path: Path) -> Format:
    if _is_case_prompt(path):
        return "plugin"
    if all(document in ([], {}) for document in documents):
        raise InputError("The file is empty.", path, mend="Add a test, or remove the file.")
    for document in documents:
        if found := recognise(document, path):
            return found
    if is_foreign(documents[0]):
        raise InputError(
            "This is not a test file in a format that `aes` reads.",
            path,
            mend="A scenario is a mapping with a `prompt`, and `should` or `criteria`.",
        )
    return "native"


@lru_cache(maxsize=4096)
def _held_out(folder: Path) -> bool:
    """Whether a `holdout` folder is at or above this one, within the skill or the project."""
    if not any(part.lower() == "holdout" for part in folder.parts):
        return False
    if folder.name.lower() == "holdout":
        return True
    is_top = any(os.path.exists(folder / name) for name in _PROJECT_MARKERS)
    return not is_top and _held_out(folder.parent)

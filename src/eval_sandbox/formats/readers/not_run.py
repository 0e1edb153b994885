"""The formats that `aes` names and skips. Each reader only marks the files that a test owns."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.format import Format, has_keys, keys_in
from eval_sandbox.formats.source import Source
from eval_sandbox.model.scenario import Suite

_Parts = Callable[[Any, Source], Iterable[Path]]


def _skipping(tool: str, parts: _Parts) -> Callable[[list[Any], Source], Suite]:
    def read(documents: list[Any], source: Source) -> Suite:
        source.owned.update(parts(documents[0] if documents else None, source))
        message = f"This is a test for {tool}, which `aes` does not run."
        source.problems.unsupported(
            source.position, message, "To stop listing it, add it to `exclude`."
        )
        return Suite()

    return read


def _whole_folder(document: Any, source: Source) -> Iterable[Path]:
    return source.base.iterdir()


def _paths_under(section: str, key: str) -> _Parts:
    """Find the paths under a key, which start at the file's folder or at one above it."""

    def parts(document: Any, source: Source) -> Iterable[Path]:
        settings = document.get(section) if isinstance(document, dict) else None
        written = settings.get(key, []) if isinstance(settings, dict) else []
        for path in written if isinstance(written, list) else [written]:
            places = (absolute(str(path), base) for base in source.folders_above())
            yield from list(filter(os.path.exists, places))[:1]

    return parts


HARBOR = Format(
    name="harbor",
    title="Harbor",
    told_by="A folder with `task.toml` and `instruction.md`",
    marker=("task.toml", "instruction.md"),
    read=_skipping("Harbor", _whole_folder),
)
AGENT_EVAL_HARNESS = Format(
    name="agent-eval-harness",
    title="agent-eval-harness",
    told_by="`dataset` and `judges`",
    matches=lambda document, path: has_keys(document, "dataset", "judges"),
    keys=("judges",),
    telling_keys=("judges",),
    read=_skipping("agent-eval-harness", _paths_under("dataset", "path")),
)
TESSL = Format(
    name="tessl",
    title="Tessl",
    told_by="A folder with `task.md` and `criteria.json`",
    marker=("criteria.json", "task.md"),
    read=_skipping("Tessl", _whole_folder),
)
SKILL_UP = Format(
    name="skill-up",
    title="skill-up",
    told_by="`schema_version`, `engine` and `cases`",
    matches=lambda document, path: has_keys(document, "schema_version", "engine", "cases"),
    keys=("schema_version",),
    read=_skipping("skill-up", _paths_under("cases", "files")),
)
MICROSOFT_SKILLS = Format(
    name="microsoft-skills",
    title="microsoft/skills",
    told_by="`scenarios` that have `expected_patterns` and `mock_response`",
    matches=lambda document, path: (
        has_keys(document, "scenarios")
        and keys_in(document["scenarios"]) >= {"expected_patterns", "mock_response"}
    ),
    keys=("mock_response",),
    # Its verdict comes from the repository's own evaluator, not from the patterns alone.
    read=_skipping("the harness of microsoft/skills", lambda document, source: ()),
)
SKILLGRADE = Format(
    name="skillgrade",
    title="skillgrade",
    told_by="`tasks` that have `instruction` and `graders`",
    matches=lambda document, path: (
        has_keys(document, "tasks") and keys_in(document["tasks"]) >= {"instruction", "graders"}
    ),
    keys=("graders",),
    read=_skipping("skillgrade", lambda document, source: ()),
)

"""Lists the formats of test files, and tells which one a file is in."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eval_sandbox.formats.format import Format
from eval_sandbox.formats.readers import (
    dotnet,
    evals,
    native,
    not_run,
    plugin_cases,
    routing,
    triggers,
)
from eval_sandbox.formats.readers.promptfoo import config, packs
from eval_sandbox.formats.readers.vally import stimuli
from eval_sandbox.formats.readers.waza import suites

FORMATS: list[Format] = [
    config.PROMPTFOO,
    packs.TEST_PACK,
    plugin_cases.PLUGIN_CASE,
    stimuli.VALLY,
    suites.WAZA,
    dotnet.DOTNET,
    not_run.HARBOR,
    not_run.AGENT_EVAL_HARNESS,
    not_run.TESSL,
    not_run.SKILL_UP,
    not_run.SKILLGRADE,
    not_run.MICROSOFT_SKILLS,
    config.TEST_LIST,
    routing.ROUTING,
    triggers.TRIGGERS,
    evals.EVALS,
    native.NATIVE,
]
"""The first format that matches a file reads it, so the more general ones come last."""


def format_of(documents: Iterable[Any], path: Path) -> Format | None:
    matching = (each for document in documents for each in FORMATS if each.matches(document, path))
    return next(matching, None)


def format_by_name(path: Path) -> Format | None:
    """Return the format that this file's name and its neighbours' names mark."""
    for each in FORMATS:
        if each.marker[:1] == (path.name.lower(),) and all(
            os.path.exists(path.with_name(name)) for name in each.marker[1:]
        ):
            return each
    return None


def format_of_broken(text: str, path: Path) -> Format | None:
    """Tell the format of a file that does not parse from the keys in its text."""
    for each in FORMATS:
        keys = "|".join(map(re.escape, each.telling_keys))
        if keys and re.search(rf"""(?:^|[{{,])[ \t-]*["']?(?:{keys})["']?[ \t]*:""", text, re.M):
            return each
    return format_by_stem(path)


def format_by_stem(path: Path) -> Format | None:
    """Return the format that a name such as `evals.json` promises, whatever the file holds."""
    stem = path.stem.lower()
    if stem == "scenario" or stem.endswith(".scenario"):
        return native.NATIVE
    return evals.EVALS if stem == "evals" else None


def may_be_test(text: str) -> bool:
    """Look quickly for any format's keys, which spares most files the parser."""
    lowered = text.lower()
    return any(key.lower() in lowered for each in FORMATS for key in each.keys)

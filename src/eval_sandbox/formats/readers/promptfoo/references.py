"""Follows a `file://` reference to one of our loaders, to text or to data."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute, selected_files
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import is_glob
from eval_sandbox.model.text import one_line

PREFIX = "file://"
DATA_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_CODE = lazy_regex(r"(.*\.(?:[cm]?[jt]s|py|rb|sh|go))(?::[\w.]+)?", re.DOTALL)
_KIND = r"(agent|skill[-_]checks|assertions|test[-_]generator)\b"
_STOCK_PATH = lazy_regex(rf"(?:^|/)agent-skill-evals/{_KIND}\.\w+$")
_IMPORT = lazy_regex(
    rf"""(?:eval_sandbox\.promptfoo(?:\.|\s+import\s+)|["']agent-skill-evals/){_KIND}"""
)


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX)


def is_code(reference: str) -> bool:
    return _CODE.fullmatch(reference) is not None


def loader_kinds(reference: Any, base: Path) -> set[str]:
    """Tell which of our loaders a file is: `agent`, `skill_checks`, `assertions` and so on."""
    code = _CODE.fullmatch(reference.removeprefix(PREFIX)) if isinstance(reference, str) else None
    if not code:
        return set()
    path = absolute(code[1], base)
    kinds = _STOCK_PATH.findall(str(path))
    if not kinds:
        with suppress(InputError):
            kinds = _IMPORT.findall(read_text(path))
    return {kind.replace("-", "_") for kind in kinds}


def first_base(written: str, bases: Sequence[Path]) -> Path:
    """Return the first folder in which the path exists, or else the first folder."""
    return next((base for base in bases if os.path.exists(absolute(written, base))), bases[0])


def referenced_files(reference: str, base: Path, position: Position, source: Source) -> list[Path]:
    """Return the file, or those that the glob selects. Report if there is none."""
    written = reference.removeprefix(PREFIX)
    if is_code(written):
        message = f"`{one_line(reference)}` is code, which only Promptfoo can run."
        source.problems.unsupported(position, message, "Put what it gives in a text or YAML file.")
        return []
    paths = [absolute(written, base)]
    if not os.path.exists(paths[0]):
        paths = selected_files(written, base) if is_glob(written) else []
    if not paths:
        report_missing("file", written, base, position, source.problems)
    source.owned.update(paths)
    return paths


def referenced_value(reference: str, base: Path, position: Position, source: Source) -> Any:
    """Return one file's data or trimmed text. After a problem, return the reference itself."""
    paths = referenced_files(reference, base, position, source)
    if len(paths) > 1:
        source.problems.add(
            position, f"`{one_line(reference)}` selects several files.", "Name one."
        )
    elif paths:
        with source.problems.gathering():
            if paths[0].suffix.lower() in DATA_SUFFIXES:
                return read_document(paths[0])
            return read_text(paths[0]).strip()
    return reference

"""Finds a skill and its name, as leniently as the hosts do. `aes check` reports the faults."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.parsing.documents import parse_yaml
from eval_sandbox.formats.parsing.text_files import read_bytes, unix_lines
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.scenario import Skill
from eval_sandbox.model.text import decode

_FRONTMATTER = lazy_regex(r"(\s*)---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_NAME = lazy_regex(r"""^name[ \t]*:[ \t]*["']?([^"'#\n]*)""", re.MULTILINE)
_UNSAFE = lazy_regex(r"[/\\\x00-\x1f\x7f]")
_LONGEST_NAME_BYTES = 200


class Parts(NamedTuple):
    frontmatter: str | None
    """The text between the `---` lines; `None` when they are not both there."""
    frontmatter_line: int
    """2, unless blank lines come before the opening `---`."""
    body: str
    body_line: int


def split_frontmatter(text: str) -> Parts:
    """Split text with `\\n` line ends into its frontmatter and its body."""
    match = _FRONTMATTER.match(text)
    if not match:
        return Parts(None, 1, text, 1)
    return Parts(match[2], match[1].count("\n") + 2, text[match.end() :], match[0].count("\n") + 1)


def read_skill(path: Path) -> Skill:
    """Read the skill whose folder or SKILL.md is `path`."""
    path = Path(os.path.abspath(path))
    folder = path.parent if path.name.lower() == "skill.md" and os.path.isfile(path) else path
    file = skill_file(folder)
    if file is None:
        cause = "it has no SKILL.md" if os.path.exists(folder) else "it does not exist"
        mend = "Name the folder that holds SKILL.md."
        raise InputError(f"This is not a skill: {cause}.", folder, mend=mend)
    data = read_bytes(file)
    text = unix_lines(decode(data))
    name = _declared_name(split_frontmatter(text).frontmatter or "").strip()
    if not _is_one_segment(name):
        name = folder.name or "skill"
    return Skill(name, str(folder))


def frontmatter_of(folder: Path) -> Mapping[str, Any]:
    """Return a skill's frontmatter, or nothing when it cannot be read."""
    with suppress(InputError):
        text = unix_lines(decode(read_bytes(file))) if (file := skill_file(folder)) else ""
        for document in parse_yaml(split_frontmatter(text).frontmatter or "", "SKILL.md"):
            return document if isinstance(document, Map) else {}
    return {}


def _declared_name(frontmatter: str) -> str:
    with suppress(InputError):
        for document in parse_yaml(frontmatter, "SKILL.md"):
            name = document.get("name") if isinstance(document, Map) else None
            if isinstance(name, str):
                return name
    found = _NAME.search(frontmatter)
    return found[1] if found else ""


def _is_one_segment(name: str) -> bool:
    return (
        name not in ("", ".", "..")
        and not _UNSAFE.search(name)
        and len(name.encode()) <= _LONGEST_NAME_BYTES
    )


def owning_skill(test_file: Path) -> Path | None:
    """Return the nearest skill folder that has the file under its `evals/`."""
    for folder in test_file.parents:
        if folder.name.lower() == "evals" and skill_file(folder.parent):
            return folder.parent
    return None

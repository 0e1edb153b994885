"""Compares a SKILL.md with the texts that a host sent. It knows no host and no limit."""

import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.formats.parsing.documents import parse_yaml
from eval_sandbox.formats.parsing.text_files import unix_lines
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import BodyShown, DescriptionShown, LineRange
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.text import decode
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.wire import Listed
from eval_sandbox.sandbox.process import LONGEST_LINE

_DESCRIPTION = lazy_regex(r"^description[ \t]*:(.*(?:\n+[ \t]+[^#\s].*)*)", re.MULTILINE)
_FILLED_IN = lazy_regex(r"\\?\$(?:\{[^}]*\}|\w+(?:\[\d+\])?)|!`[^`]*`")
"""Variables, arguments and inline commands, which a host may replace by their values."""
_COMMAND_BLOCK = lazy_regex(r"^[ \t]*```!.*?```", re.MULTILINE | re.DOTALL)
_LINE_NUMBER = lazy_regex(r"^\s*\d+[\t:→]")


class SkillText(NamedTuple):
    """What the author wrote."""

    description: str
    body: str
    body_line: int
    """The number of the body's first line in the file."""


def read_skill_text(folder: str | Path) -> SkillText | None:
    file = skill_file(Path(folder))
    data = files.read_plain(os.path.realpath(file), LONGEST_LINE) if file else None
    return None if data is None else skill_text(decode(data))


@lru_cache(maxsize=256)
def skill_text(text: str) -> SkillText:
    parts = split_frontmatter(unix_lines(text))
    return SkillText(_description(parts.frontmatter or ""), parts.body, parts.body_line)


def _description(frontmatter: str) -> str:
    """Return the description as its author meant it, even where YAML reads less of it."""
    written = found[1].strip() if (found := _DESCRIPTION.search(frontmatter)) else ""
    # Outside quotes and blocks, YAML takes ` #` for the start of a comment.
    if " #" not in written or written[0] in "\"'|>":
        with suppress(InputError):
            for document in parse_yaml(frontmatter, "SKILL.md"):
                value = document.get("description") if isinstance(document, Map) else None
                if isinstance(value, str):
                    return value
    return written


def _letters(text: str) -> str:
    """Keep only letters and digits, since hosts fold spaces and escape punctuation."""
    return "".join(filter(str.isalnum, html.unescape(text)))


def _shared_letters(description: str, entry: Listed) -> int:
    pairs = zip(_letters(description), _letters(entry.description), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def entry_of(
    skill: SkillText, name: str, folders: Sequence[str], listed: Sequence[Listed]
) -> Listed | None:
    """Find a skill in the host's list: by its path, or by its name where the list has no paths."""
    real, names = set(map(os.path.realpath, folders)), {name, *map(os.path.basename, folders)}
    entries = [
        entry
        for entry in listed
        if (
            os.path.realpath(os.path.dirname(entry.file.replace("\0", ""))) in real
            if entry.file
            else entry.name in names or entry.name.partition(":")[2] in names
        )
    ]
    return max(entries, key=lambda entry: _shared_letters(skill.description, entry), default=None)


def compare_description(skill: SkillText, entry: Listed | None) -> tuple[DescriptionShown, str]:
    """Return how much of the description is in the skill's entry, and the text that is not."""
    written = html.unescape(skill.description)
    wanted, arrived = _letters(skill.description), _letters(entry.description) if entry else ""
    if entry is None or not wanted or not arrived:
        return "dropped", written
    if wanted in arrived:
        return "whole", ""
    shared = _shared_letters(skill.description, entry)
    # A host may add a note after ` - `. Any other new text is another skill's description.
    if shared < max(1, len(_letters(entry.description.rsplit(" - ", 1)[0]))):
        return "dropped", written
    places = [place for place, character in enumerate(written) if character.isalnum()]
    return "cut", written[places[shared - 1] + 1 :].strip()


def compare_body(skill: SkillText, sent: Iterable[str]) -> tuple[BodyShown, list[LineRange]]:
    """Return how much of the body is among the texts, and the lines of the file that are not."""
    texts = [unix_lines(text) for text in sent]
    if any(skill.body.strip() in text for text in texts):
        return "whole", []
    body = _COMMAND_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), skill.body)
    numbered = enumerate(map(str.strip, body.split("\n")), skill.body_line)
    lines = {number: line for number, line in numbered if line}
    written = Counter(lines.values())
    if not (relevant := holding_some_of(skill, texts)):
        return "not-loaded", []
    exact, text = Counter(line for t in relevant for line in _lines_of(t)), "\n".join(relevant)
    arrived = {
        line: count if exact[line] >= count else _times_in(text, line)
        for line, count in written.items()
    }
    lost = [number for number, line in lines.items() if not arrived[line]]
    if not lost:  # only copies of a repeated line can be missing; which ones is not known
        seen: Counter[str] = Counter()
        for number, line in lines.items():
            seen[line] += 1
            lost += [number] if seen[line] > arrived[line] else []
    certain = {number for number, line in lines.items() if written[line] == 1 and exact[line]}
    return "cut" if lost else "whole", _ranges(lost, certain)


def holding_some_of(skill: SkillText, texts: Iterable[str]) -> list[str]:
    """Select the texts that hold the body's opening words, or one of its lines."""
    lines = set(filter(None, map(str.strip, skill.body.split("\n"))))
    pieces = (piece.strip() for piece in re.split(f"\n|{_FILLED_IN.pattern}", skill.body))
    opening = next(filter(None, pieces), "")[:80]
    return [text for text in texts if opening in text or not lines.isdisjoint(_lines_of(text))]


def _lines_of(text: str) -> list[str]:
    return [_LINE_NUMBER.sub("", line).strip() for line in text.split("\n")]


def _times_in(text: str, line: str) -> int:
    """Count a line's copies, allowing for values that the host filled in."""
    return min(text.count(piece.strip()) for piece in _FILLED_IN.split(line))


def _ranges(lost: Sequence[int], certain: set[int]) -> list[LineRange]:
    """Join lost lines into ranges. Only a line that certainly arrived separates two ranges."""
    ranges: list[LineRange] = []
    for number in lost:
        if ranges and certain.isdisjoint(range(ranges[-1][1], number)):
            ranges[-1] = (ranges[-1][0], number)
        else:
            ranges.append((number, number))
    return ranges

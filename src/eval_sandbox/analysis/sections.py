"""Cuts SKILL.md at its headings, and writes it again without one section."""

import json
import re

from eval_sandbox.formats.documents import unix_lines
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import decode

INTRODUCTION = "(introduction)"
_CHARACTERS_PER_TOKEN = 4


class Section(Record, frozen=True):
    """A heading and its text up to the next heading of any level."""

    title: str
    line: int
    last_line: int
    tokens: int
    """An estimate from its length, since each model counts in its own way."""


def sections_of(data: bytes) -> list[Section]:
    """List the sections. The frontmatter is none, nor is a heading with no text of its own."""
    from markdown_it import MarkdownIt

    parts = split_frontmatter(unix_lines(decode(data)))
    lines = parts.body.split("\n")
    tokens = MarkdownIt("commonmark").parse(parts.body)
    headings = [(INTRODUCTION, 0, 0)] + [
        (" ".join(tokens[index + 1].content.split()), token.map[0], token.map[1])
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    ends = [start for _, start, _ in headings[1:]] + [len(lines)]
    return [
        Section(
            title,
            parts.body_line + start,
            parts.body_line + end - 1,
            -(-len("\n".join(lines[start:end])) // _CHARACTERS_PER_TOKEN),
        )
        for (title, start, text_start), end in zip(headings, ends, strict=True)
        if any(line.strip() for line in lines[text_start:end])
    ]


def without(data: bytes, section: Section) -> bytes:
    """Remove a section, and keep the file's encoding and line ends so that no more differs."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", decode(data, "strict"))
    kept = "".join((*lines[: section.line - 1], *lines[section.last_line :]))
    return kept.encode(json.detect_encoding(data))

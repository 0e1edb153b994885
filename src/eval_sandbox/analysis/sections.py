"""Divides a subject into what `aes ablate` takes out: a file's sections, or a plugin's parts."""

import json
import re

from eval_sandbox.formats.parsing.text_files import unix_lines
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.model.package import Package
from eval_sandbox.model.paths import MANIFESTS
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import content
from eval_sandbox.store.blobs import Blobs

INTRODUCTION = "(introduction)"
_CHARACTERS_PER_TOKEN = 4


class Section(Record, frozen=True):
    """A heading and its text up to the next heading of any level; or one part of a plugin."""

    title: str
    line: int
    last_line: int
    tokens: int
    """An estimate from its length, since each model counts in its own way."""
    path: str | None = None
    """The file or folder of a plugin's part. Its lines are then those of its main file."""


def parts_of(package: Package, blobs: Blobs) -> list[Section]:
    """List a plugin's skills, agents, commands and files of hooks."""
    tree = blobs.tree(package.files)
    main_files = {
        folder: f"{folder}/SKILL.md" for folder in package.skills.values() if folder != "."
    }
    main_files |= {path: path for path in package.parts if path not in MANIFESTS.values()}
    parts = []
    for path, file in main_files.items():
        stored = content(tree.get(file))
        text = decode(blobs.read(stored)) if stored else ""
        parts.append(Section(path, 1, len(text.splitlines()), _tokens_in(text), path))
    return parts


def _tokens_in(text: str) -> int:
    return -(-len(text) // _CHARACTERS_PER_TOKEN)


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
            _tokens_in("\n".join(lines[start:end])),
        )
        for (title, start, text_start), end in zip(headings, ends, strict=True)
        if any(line.strip() for line in lines[text_start:end])
    ]


def without(data: bytes, section: Section) -> bytes:
    """Remove a section, and keep the file's encoding and line ends so that no more differs."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", decode(data, "strict"))
    kept = "".join((*lines[: section.line - 1], *lines[section.last_line :]))
    return kept.encode(json.detect_encoding(data))

"""Reads the `prompts` of a Promptfoo config."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.format import mappings_in
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    TEXT,
    mapping_of,
    read_mapping,
)
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, positioned
from eval_sandbox.formats.readers.promptfoo.assertions import USE_PROMPTFOO
from eval_sandbox.formats.readers.promptfoo.expansion import Prompt
from eval_sandbox.formats.readers.promptfoo.references import (
    DATA_SUFFIXES,
    is_code,
    is_reference,
    referenced_files,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.model.errors import InputError

_PROMPT = mapping_of({"id": TEXT, "raw": TEXT, "label": TEXT, "config": ANYTHING})


def read_prompts(top: Map, source: Source) -> Iterator[Prompt]:
    for entry, position in top.entries("prompts"):
        written = entry if isinstance(entry, Map) else positioned({"raw": entry}, position)
        fields = read_mapping(written, _PROMPT, position, "the prompt", source.problems)
        template, label = (
            fields.get("raw", fields.get("id", "")),
            fields.get("label", fields.get("id")),
        )
        if not is_reference(template):
            yield Prompt(template, label)
            continue
        if is_code(template):
            yield Prompt("", label, template, is_code=True)
            continue
        for path in referenced_files(template, source.base, position, source):
            with source.problems.gathering():
                yield from (
                    Prompt(text, label, template) for text in _templates(path, position, source)
                )


def _templates(path: Path, position: Position, source: Source) -> list[str]:
    """Return the prompts in a file. A chat's system and user messages become one text."""
    suffix = path.suffix.lower()
    if suffix not in (*DATA_SUFFIXES, ".csv"):
        text = read_text(path)
        parts = re.split(r"(?m)^---$", text) if suffix == ".txt" else [text]
        return [part.strip() for part in parts if part.strip()]
    messages = []
    with suppress(InputError):  # as a template, a chat need not parse
        messages = mappings_in(read_document(path))
    is_text = all(isinstance(each.get("content"), str) for each in messages)
    roles = [each.get("role") for each in messages]
    if not is_text or [role for role in roles if role != "system"] != ["user"]:
        message = f"The prompt `{path.name}` is neither text nor a chat with one user message."
        source.problems.unsupported(position, message, USE_PROMPTFOO)
        return []
    return ["\n\n".join(each["content"] for each in messages)]

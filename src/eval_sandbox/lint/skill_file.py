"""Reads a SKILL.md as the most lenient host does, and reports what stricter hosts refuse."""

import json
import os
import re
import stat
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.model.hosts import handling
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import decode, one_line

MOST_BYTES = 1_000_000
_MOST_FRONTMATTER = 50_000
_FENCE = lazy_regex(r"---[ \t]*")
_ENTRY = lazy_regex(r"(\s*[\w.-]+):[ \t]+(\S.*)")
_UNSEEN = lazy_regex(r"[\x00-\x08\x0b-\x1f\x7f]|^(?:[\w-]+:| *)\xa0", re.MULTILINE)
_TEMPLATE = "Start the file with `---`, `name: …`, `description: …` and `---`, each on a line."


class Field(Record, frozen=True):
    value: Any
    line: int
    written: str
    """The value's source, up to the end of its last line."""
    plain: bool
    """It has no quotes and is no block."""


class SkillFile(Record, frozen=True):
    path: str
    lines: tuple[str, ...] = ()
    """Empty when the file cannot be read."""
    body_start: int = 0
    """The index of the body's first line."""
    fields: dict[str, Field] | None = None
    """`None` when the frontmatter is missing or invalid."""
    findings: tuple[Finding, ...] = ()

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def body(self) -> str:
        return "\n".join(self.lines[self.body_start :])

    @property
    def name(self) -> str:
        """The declared name, or else the folder's."""
        return self.text_of("name") or os.path.basename(self.folder)

    @property
    def is_user_only(self) -> bool:
        field = (self.fields or {}).get("disable-model-invocation")
        return field is not None and field.value is True

    def text_of(self, key: str) -> str:
        field = (self.fields or {}).get(key)
        return field.value.strip() if field and isinstance(field.value, str) else ""

    def line_at(self, offset: int) -> int:
        """Return the file's line number for an offset into `body`."""
        return self.body_start + self.body.count("\n", 0, offset) + 1


def read_skill_file(path: str) -> SkillFile:
    try:
        data = _read(path)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror or error}."
        mend = "Make it a readable text file of at most 1 MB."
        return SkillFile(path, findings=(finding("skill-unreadable", path, 1, message, mend),))
    found = list(_placement(path))
    text = _decode(path, data, found)
    lines = tuple(re.split(r"\r\n?|\n", text))
    end = _frontmatter_end(lines)
    if end is None:
        return SkillFile(path, lines, findings=(*found, _no_frontmatter(path, lines)))
    fields = _fields(path, lines[:end], found)
    return SkillFile(path, lines, end + 1, fields, tuple(found))


def _read(path: str) -> bytes:
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for ever
        raise OSError("it is not a regular file")
    with open(path, "rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise OSError("it is over 1 MB")
    return data


def _placement(path: str) -> Iterator[Finding]:
    if (name := os.path.basename(path)) != "SKILL.md":
        message = f"{handling('file-name-case')}: its file is named `{name}`."
        yield finding("file-name", path, 1, message, "Rename it to `SKILL.md`.")
    if os.path.islink(path):
        message = f"{handling('symlink')}: SKILL.md is a symbolic link."
        yield finding(
            "file-symlink", path, 1, message, "Link the folder instead, or copy the file."
        )


def _decode(path: str, data: bytes, found: list[Finding]) -> str:
    def report(trait: str, cause: str, line: int = 1) -> None:
        mend = "Save it as UTF-8 without a BOM, with LF or CRLF line ends."
        found.append(finding("file-encoding", path, line, f"{handling(trait)}: {cause}.", mend))

    encoding = json.detect_encoding(data)
    if encoding == "utf-8-sig":
        report("bom", "it starts with a BOM (byte order mark)")
    elif encoding != "utf-8":
        report("utf-16", f"it is saved as {encoding.upper()}")
        return decode(data)
    if data.startswith(b"---\r") and b"\n" not in data:
        report("carriage-returns", "its lines end in a bare carriage return")
    try:
        decode(data, "strict")
    except UnicodeDecodeError as error:
        report("legacy-encoding", "it is not UTF-8", data.count(b"\n", 0, error.start) + 1)
    return decode(data)


def _frontmatter_end(lines: tuple[str, ...]) -> int | None:
    if not _FENCE.fullmatch(lines[0]):
        return None
    return next((at for at in range(1, len(lines)) if _FENCE.fullmatch(lines[at])), None)


def _no_frontmatter(path: str, lines: tuple[str, ...]) -> Finding:
    claim = handling("no-frontmatter")
    if _FENCE.fullmatch(lines[0]):
        message = f"{claim}: the frontmatter is never closed."
        return finding("frontmatter-invalid", path, 1, message, "End it with a line of `---`.")
    cause, mend = "there is no frontmatter", _TEMPLATE
    if "\0" in lines[0]:
        cause, mend = "it is binary, or UTF-16 without a BOM", "Save it as UTF-8."
    for at, (line, following) in enumerate(pairwise(lines[:20])):
        if line.strip() == "---" and _ENTRY.fullmatch(following):
            cause = f"the frontmatter on line {at + 1} is not at the very start"
            mend = "Remove all that stands before the first `---`, blank lines and spaces too."
            break
    return finding("frontmatter-missing", path, 1, f"{claim}: {cause}.", mend)


def _fields(path: str, lines: tuple[str, ...], found: list[Finding]) -> dict[str, Field] | None:
    def refuse(message: str) -> None:
        found.append(finding("frontmatter-invalid", path, 2, message, _TEMPLATE))

    text = "\n".join(("", *lines[1:], ""))  # a blank line for `---` keeps the line numbers
    if len(text) > _MOST_FRONTMATTER:
        refuse(f"The frontmatter is over {_MOST_FRONTMATTER:,} characters.")
        return None
    try:
        root, entries = _parse(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        found.append(_invalid(path, lines, error))
        return None
    if root is not None and not isinstance(root, yaml.MappingNode):
        refuse("The frontmatter is not a mapping of keys to values.")
        return None
    fields: dict[str, Field] = {}
    for key, node, value in entries:
        name, line = str(key.value), key.start_mark.line + 1
        if name in fields:
            message = f"{handling('duplicate-key')}: `{name}` is on line {fields[name].line} too."
            found.append(finding("frontmatter-duplicate-key", path, line, message, "Keep one."))
        written = text[node.start_mark.index : text.find("\n", node.end_mark.index)]
        fields[name] = Field(
            value, line, written, isinstance(node, yaml.ScalarNode) and not node.style
        )
    return fields


def _parse(text: str) -> tuple[Any, list[tuple[Any, Any, Any]]]:
    """Return the root node, and each entry's key node, value node and value."""
    # The C parser overflows its stack on deep nesting, which only a long text can hold.
    fast = len(text) < 5000 and hasattr(yaml, "CSafeLoader")
    loader: Any = yaml.CSafeLoader(text) if fast else yaml.SafeLoader(text)
    loader.yaml_constructors = {
        **loader.yaml_constructors,
        # Hosts read YAML 1.2, where these are text.
        "tag:yaml.org,2002:timestamp": yaml.SafeLoader.construct_yaml_str,
        "tag:yaml.org,2002:value": yaml.SafeLoader.construct_yaml_str,
    }
    root = loader.get_single_node()
    if not isinstance(root, yaml.MappingNode):
        return root, []
    pairs = list(root.value)
    try:
        document = loader.construct_document(root)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError("a tag does not fit its value") from error
    return root, [(key, node, document.get(key.value)) for key, node in pairs]


def _invalid(path: str, lines: tuple[str, ...], error: Exception) -> Finding:
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    context = getattr(error, "context", None) or ""
    unclosed = "quoted scalar" in context and "end of stream" in problem
    mark = getattr(
        error, "context_mark" if unclosed or "simple key" in context else "problem_mark", None
    )
    at = min(mark.line, len(lines) - 1) if mark else 1
    mend = "Put the value in double quotes, and indent with spaces."
    if unseen := _UNSEEN.search(text := "\n".join(lines)):
        at = text.count("\n", 0, unseen.start())
        problem = f"it has the invisible character U+{ord(unseen.group()[-1]):04X}"
        mend = "Remove it, or type a plain space in its place."
    elif unclosed:
        problem, mend = "a quote is never closed", "Close the quote."
    elif quoted := _quoted(lines, at):
        mend = f"Quote the value: {quoted}"
        if "mapping values" in problem:
            problem = "`: ` stands in a value without quotes"
    claim = handling("unclosed-quote" if unclosed else "invalid-yaml")
    message = f"{claim}: the frontmatter is not valid YAML ({one_line(problem)})."
    return finding("frontmatter-invalid", path, at + 1, message, mend)


def _quoted(lines: tuple[str, ...], at: int) -> str | None:
    """Rewrite the entry at a line with its value in quotes, to show as the mend."""
    start = next((index for index in range(at, 0, -1) if not lines[index][:1].isspace()), at)
    for index in (start, at):
        entry = _ENTRY.fullmatch(lines[index])
        if entry and entry[2][0] not in "|>":
            parts = [entry[2].strip()]
            for line in lines[index + 1 :] if index == start else ():
                if not line[:1].isspace():
                    break
                parts.append(line.strip())
            value = " ".join(parts)
            if value[0] == value[-1] and value[0] in "'\"":
                value = value[1:-1]
            return f"{entry[1].strip()}: {json.dumps(value, ensure_ascii=False)}"
    return None

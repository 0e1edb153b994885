"""Parses YAML, JSON and CSV into values that know their lines.

Values are built here from the parser's events. PyYAML's own composer recurses in C, so deep
nesting would crash it, and its YAML 1.1 rules turn `no`, `007` and `1:30` into something else.
ruamel.yaml is many times slower, and also reads `007` as 7.
"""

import io
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_sandbox.formats.parsing.text_files import MOST_BYTES, read_text
from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

MOST_DEPTH = 100
MOST_VALUES = 1_000_000
"""Aliases count as what they stand for, here and in `MOST_CHARACTERS`."""
MOST_CHARACTERS = 4 * MOST_BYTES

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = lazy_regex(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_JSON_TOKEN = lazy_regex(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_SURROGATE = lazy_regex("[\ud800-\udfff]")
_STRAY_SPACE = lazy_regex("(?:^ *|[:-])\xa0")
_CUT = lazy_regex(r" #[^\s#].*")
_CORE_TAG = lazy_regex(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_QUOTE = "Put text that holds `: ` or starts with a symbol in quotes, and check the indentation."


def read_documents(path: Path) -> list[Any]:
    """Parse each document that is not empty. Mappings are `Map`s and lists are `Seq`s."""
    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix == ".json":
        return parse_json(text, str(path))
    if suffix == ".jsonl":
        return [
            document
            for number, line in enumerate(text.split("\n"), 1)
            for document in parse_json(line, str(path), number)
        ]
    return _parse_csv(text, str(path)) if suffix == ".csv" else parse_yaml(text, str(path))


def _parse_csv(text: str, file: str) -> list[Any]:
    """Return one document: the list of rows, each a mapping from the header's names to text."""
    import csv

    # Spreadsheets in many countries save with semicolons.
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = Seq(Position(file, 1)), 2
    try:
        header = [name.strip() for name in next(reader, [])]
        for cells in reader:
            row = Map(Position(file, line))
            if any(cells[len(header) :]):
                mend = f'Start with the header, and put a cell that holds `{delimiter}` in `"`.'
                raise InputError("The row has more cells than the header.", file, line, mend)
            if len(rows) * len(header) > MOST_VALUES:
                raise InputError(f"The file is over the limit of {MOST_VALUES:,} values.", file)
            for name, cell in zip(header, cells, strict=False):
                row.put(name, cell, Position(file, line, cell.strip()))
            if "".join(cells).strip():
                rows.put(row, row.position)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"This is not valid CSV: {error}.", file, reader.line_num) from None
    return [rows] if rows else []


def read_document(path: Path) -> Any:
    """Parse the file's only document. Return `None` when the file is empty."""
    documents = read_documents(path)
    if len(documents) > 1:
        raise InputError(
            f"The file holds {len(documents)} documents, and only one is expected.",
            path,
            mend="Remove the `---` lines between them.",
        )
    return documents[0] if documents else None


def parse_json(text: str, file: str, first_line: int = 1) -> list[Any]:
    if not text.strip():
        return []
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(
            f"This is not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno}).",
            file,
            first_line + error.lineno - 1,
            _pasted(text, error.lineno - 1)
            or "JSON takes straight double quotes, no comments and no comma after the last item.",
        ) from None
    except RecursionError:
        raise _too_deep(Position(file)) from None
    builder, line = _Builder(), first_line
    for match in _JSON_TOKEN.finditer(text):
        token = match.group()
        if token == "\n":
            line += 1
        elif token[0] == '"':
            value = json.loads(token) if "\\" in token else token[1:-1]
            if _SURROGATE.search(value):
                raise InputError("A `\\u` escape is half of a character.", file, line)
            builder.scalar(value, Position(file, line))
        elif token in "{[":
            builder.open((Map if token == "{" else Seq)(Position(file, line)))
        elif token in "}]":
            builder.close()
        else:
            written = "~" if token == "null" else token  # JSON's null is never meant as text.
            builder.scalar(written, Position(file, line, written))
    return builder.documents


def parse_yaml(text: str, file: str, first_line: int = 1) -> list[Any]:
    import yaml

    builder = _Builder()
    lines = text.splitlines() if _CUT.search(text) else []
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            _take(event, builder, file, first_line, lines)
    except yaml.MarkedYAMLError as error:
        raise _yaml_error(error, text, file, first_line) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        at = found.start() if found else 0
        raise InputError(
            f"This is not valid YAML: it holds the control character U+{ord(text[at]):04X}.",
            file,
            first_line + text.count("\n", 0, at),
            "Remove it, and save the file as UTF-8 text.",
        ) from None
    return builder.documents


def _take(event: Any, builder: "_Builder", file: str, first_line: int, lines: list[str]) -> None:
    kind = type(event).__name__
    line = first_line + event.start_mark.line
    tag = getattr(event, "tag", None)
    if tag and not _CORE_TAG.fullmatch(tag):
        raise InputError(f"The YAML tag `{one_line(tag)}` is not supported.", file, line, _QUOTE)
    if kind == "ScalarEvent":
        if event.style or (tag and tag.endswith(("!", "str"))):
            builder.scalar(event.value, Position(file, line), event.anchor)
            return
        end = event.end_mark
        cut = _CUT.match(lines[end.line], end.column) if end.line < len(lines) else None
        comment = cut.group().strip() if cut else None
        builder.scalar(event.value, Position(file, line, event.value, comment), event.anchor)
    elif kind == "MappingStartEvent":
        builder.open(Map(Position(file, line)), event.anchor)
    elif kind == "SequenceStartEvent":
        builder.open(Seq(Position(file, line)), event.anchor)
    elif kind in ("MappingEndEvent", "SequenceEndEvent"):
        builder.close()
    elif kind == "AliasEvent":
        builder.alias(event.anchor, Position(file, line))


def _yaml_error(error: Any, text: str, file: str, first_line: int) -> InputError:
    index = error.problem_mark.line if error.problem_mark else 0
    cause, mend = error.problem, _QUOTE
    written = "".join(text.split("\n")[index : index + 1])
    if "\t" in written[: len(written) - len(written.lstrip())]:
        cause, mend = "the line is indented with a tab", "Indent with spaces."
    elif "escape" in cause:
        mend = "Put text that holds a backslash in single quotes."
    elif error.context_mark and error.context_mark.line != index:
        cause += f", {error.context} from line {first_line + error.context_mark.line}"
    return InputError(
        f"This is not valid YAML: {cause}.", file, first_line + index, _pasted(text, index) or mend
    )


def _pasted(text: str, index: int) -> str | None:
    """Return the mend for a fence or a no-break space that pasting left near a line."""
    nearby = text.split("\n")[max(index - 1, 0) : index + 1]
    if any(line.startswith("```") for line in nearby):
        return "Remove the Markdown fence (```) around it."
    if any(_STRAY_SPACE.search(line) for line in nearby):
        return "Replace the no-break space on or above this line with an ordinary one."
    return None


def _too_deep(position: Position) -> InputError:
    message = f"The nesting is deeper than the limit of {MOST_DEPTH} levels."
    return InputError(message, position.file, position.line)


def _resolve(written: str) -> Any:
    """Convert a bare scalar. It stays text unless JSON would read a number, boolean or null."""
    if written in _WORDS:
        return _WORDS[written]
    number = _NUMBER.fullmatch(written)
    if not number:
        return written
    if not number.lastindex:
        return int(written)
    return float(written) if math.isfinite(float(written)) else written


@dataclass(slots=True)
class _Part:
    """A value, with its size as if its aliases were written out."""

    value: Any
    position: Position
    values: int = 1
    characters: int = 0
    depth: int = 0
    anchor: str | None = None
    key: "_Part | None" = None


class _Builder:
    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open: list[_Part] = []
        self._anchors: dict[str, _Part] = {}
        self._values = self._characters = 0

    def scalar(self, text: str, position: Position, anchor: str | None = None) -> None:
        value = text if position.written is None else _resolve(text)
        part = _Part(value, position, 1, len(text), 0, anchor)
        self._count(part, position)
        self._add(part)

    def alias(self, anchor: str, position: Position) -> None:
        if anchor not in self._anchors:
            raise InputError(
                f"The alias `*{one_line(anchor)}` has no finished `&` anchor before it.",
                position.file,
                position.line,
                "Put text that starts with `*` in quotes.",
            )
        self._count(self._anchors[anchor], position)
        self._add(self._anchors[anchor])

    def open(self, container: Map | Seq, anchor: str | None = None) -> None:
        part = _Part(container, container.position, 1, 0, 1, anchor)
        self._count(part, part.position)
        self._open.append(part)

    def close(self) -> None:
        part = self._open.pop()
        if isinstance(part.value, Map) and "<<" in part.value:
            part.value = _merged(part.value)
        self._add(part)

    def _count(self, part: _Part, position: Position) -> None:
        self._values += part.values
        self._characters += part.characters
        if len(self._open) + part.depth > MOST_DEPTH:
            raise _too_deep(position)
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise InputError(
                f"With its aliases expanded, the file is over the limit of {MOST_VALUES:,} values"
                f" or {MOST_CHARACTERS:,} characters.",
                position.file,
                position.line,
                "Split it, or use fewer aliases.",
            )

    def _add(self, part: _Part) -> None:
        if part.anchor:
            self._anchors[part.anchor] = part
        if not self._open:
            if part.value is not None:
                self.documents.append(part.value)
            return
        parent = self._open[-1]
        parent.values += part.values
        parent.characters += part.characters
        parent.depth = max(parent.depth, part.depth + 1)
        if isinstance(parent.value, Seq):
            parent.value.put(part.value, part.position)
        elif parent.key is None:
            parent.key = part
        else:
            _put(parent.value, parent.key, part)
            parent.key = None


def _put(mapping: Map, key: _Part, part: _Part) -> None:
    file, line, written, _ = key.position
    name = key.value if written is None else written
    if not isinstance(name, str):
        mend = "Put text that starts with `{` or `[` in quotes."
        raise InputError("A list or a mapping stands where a key should be.", file, line, mend)
    if name in mapping:
        raise InputError(
            f"Duplicate key `{one_line(name)}`; it is also on line {mapping.at(name).line}.",
            file,
            line,
            "Join the two, or remove one.",
        )
    position = part.position
    mapping.put(
        name, part.value, position if position.line == line else position._replace(line=line)
    )


def _merged(mapping: Map) -> Map:
    """Apply YAML's `<<` key. The mapping's own keys win, then the earlier sources."""
    sources = mapping["<<"]
    merged = mapping.without("<<")
    for source in sources if isinstance(sources, Seq) else [sources]:
        if not isinstance(source, Map):
            position = mapping.at("<<")
            raise InputError(
                "`<<` takes a mapping or a list of them.", position.file, position.line
            )
        for key in source:
            if key not in merged:
                merged.put(key, source[key], source.at(key))
    return merged

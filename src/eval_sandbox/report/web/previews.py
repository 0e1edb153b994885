"""Turns a file that a Doer made into data that the page can show without running any of it."""

import base64
import contextlib
import csv
import io
import itertools
import posixpath
from collections.abc import Callable
from typing import Any

from eval_sandbox.model.images import image_type
from eval_sandbox.rendering import Rendering
from eval_sandbox.sandbox.changes import as_text

_MOST_ROWS = 5_000
_LONGEST_MARKDOWN = 500_000
"""Characters. A longer file is shown as text, since parsing it takes seconds."""
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
DRAWN_BY_THE_PAGE = {".html": "html", ".htm": "html", ".xhtml": "html", ".svg": "svg"}
_MARKDOWN = (".md", ".markdown")

Node = str | list[Any]
"""Text, or a tag followed by its children."""


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def document(content: bytes, rendering: Rendering, clean: Callable[[str], str]) -> dict[str, Any]:
    """Return a PDF or an Office file as its pages and its words, with its exact bytes."""
    cut = rendering.cut and f"Only a part is shown: {rendering.cut}."
    return {
        "kind": "document",
        "bytes": base64.b64encode(content).decode(),
        "pages": [base64.b64encode(page).decode() for page in rendering.pictures],
        "trouble": f"It cannot be shown: {rendering.trouble}" if rendering.trouble else cut,
        **({"text": clean(rendering.text)} if rendering.text else {}),
    }


def preview(content: bytes, path: str, clean: Callable[[str], str]) -> dict[str, Any]:
    """Return the file's `kind`, what that kind needs to be drawn, and its exact bytes.

    `bytes` is left out where `text`, as UTF-8, is the same.
    """
    shown = _drawn(content, path, clean)
    if shown.get("text", "").encode(errors="replace") != content:
        shown["bytes"] = base64.b64encode(content).decode()
    return shown


def _drawn(content: bytes, path: str, clean: Callable[[str], str]) -> dict[str, Any]:
    suffix = suffix_of(path)
    if media_type := image_type(content):
        return {"kind": "image", "type": media_type}
    if (text := as_text(content)) is None:
        return {"kind": "other", "trouble": "It is not a kind of file that can be shown."}
    text = clean(text)
    if suffix in _MARKDOWN and len(text) <= _LONGEST_MARKDOWN:
        with contextlib.suppress(RecursionError):  # emphasis can nest without end
            return {"kind": "markdown", "text": text, "tree": _markdown(text)}
    if suffix in _DELIMITERS:
        return {"text": text, **_table(text, _DELIMITERS[suffix])}
    return {"kind": DRAWN_BY_THE_PAGE.get(suffix, "text"), "text": text}


def _table(text: str, delimiter: str) -> dict[str, Any]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        rows = list(itertools.islice(reader, _MOST_ROWS + 1))
    except csv.Error as error:
        return {"kind": "text", "trouble": f"Line {reader.line_num} is not valid CSV: {error}."}
    cut = {"trouble": f"The table has the first {_MOST_ROWS:,} rows."} if rows[_MOST_ROWS:] else {}
    return {"kind": "table", "rows": rows[:_MOST_ROWS], **cut}


def _markdown(text: str) -> list[Node]:
    """Parse Markdown into a tree. HTML in it stays text, and a link keeps its address as text."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    def nodes(node: SyntaxTreeNode) -> list[Node]:
        children = [each for child in node.children for each in nodes(child)]
        if node.type in ("fence", "code_block"):
            return [["pre", node.content]]
        if node.type == "code_inline":
            return [["code", node.content]]
        if node.type in ("link", "image"):
            return [[node.type, node.attrs.get("href", node.attrs.get("src")), *children]]
        if node.type == "softbreak":
            return [" "]
        if node.type == "text":
            return [node.content]
        if node.type == "ordered_list":
            return [["ol", node.attrs.get("start", 1), *children]]
        if node.type in ("root", "inline") or node.hidden:
            return children
        return [[node.tag, *children]]

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return nodes(SyntaxTreeNode(parser.parse(text)))

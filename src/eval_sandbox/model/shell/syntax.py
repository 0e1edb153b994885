"""Parses shell text with tree-sitter-bash, and evens out the places where its tree misleads."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from eval_sandbox.model.events import Spans
from eval_sandbox.model.lazy_regex import lazy_regex

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Span = tuple[int, int]
_MOST_HERE_DOCUMENTS = 100
_OPENING = lazy_regex(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|[^\s;&|<>()])+)""")
_LINE_END = lazy_regex(r"(?<!\\)\n")
_QUOTED = ("string", "raw_string", "ansi_c_string")
_NOT_GLUE = ("command", "declaration_command", "variable_assignment", "file_redirect", "comment")


class HereDocument(NamedTuple):
    body: Span
    expands: bool


class Element(NamedTuple):
    """A part of a list or a pipeline."""

    operator: str
    """What joins it to the part before: `&&`, `||`, `|`, or nothing."""
    node: "Node"
    redirects: tuple["Node", ...]


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _parse(data: bytes) -> "Node":
    from tree_sitter import Parser

    return Parser(_bash()).parse(data).root_node


def span(node: "Node") -> Span:
    return node.start_byte, node.end_byte


def find(root: "Node", kinds: Iterable[str]) -> Iterator["Node"]:
    """Yield the outermost nodes of these kinds, in order."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in kinds:
            yield node
        else:
            waiting += reversed(node.children)


def without(spans: Iterable[Span], holes: Iterable[Span]) -> Spans:
    """Return what is left of `spans` once `holes` are cut out."""
    left, ordered = [], sorted(holes)
    for start, end in spans:
        for low, high in ordered:
            if low < end and high > start:
                left.append((start, low))
                start = high
        left.append((start, end))
    return tuple((start, end) for start, end in left if start < end)


class Source:
    """A parsed text. A node's byte offsets are also its offsets in `text`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.here_documents: dict[int, HereDocument] = {}
        """By the offset of the `<` that stands for each in the tree."""
        self._taken_to = 0
        data = bytearray(re.sub(r"[^\x01-\x7f]", "_", text).encode())
        self.root = _parse(bytes(data))
        while b"<<" in data and len(self.here_documents) < _MOST_HERE_DOCUMENTS:
            found = find(self.root, ("<<", "<<-", "binary_expression"))  # `1 << 2` is none
            opening = next((node for node in found if not node.is_named), None)
            if opening is None or not self._take_here_document(data, opening.start_byte):
                break
            self.root = _parse(bytes(data))

    def _take_here_document(self, data: bytearray, start: int) -> bool:
        """Turn a here-document into a plain `<`: the grammar misreads the rest of its line."""
        opening = _OPENING.match(self.text, start)
        line_end = opening and _LINE_END.search(self.text, opening.end())
        if not opening or not line_end:
            return False
        # A second one on the same line begins where the first ended.
        first = max(line_end.end(), self._taken_to)
        delimiter = re.escape(re.sub(r"""['"\\]""", "", opening[2]))
        indent = r"\t*" if opening[1] else ""
        closing = re.compile(rf"^{indent}{delimiter}(\r?\n|(?=\))|\Z)|\Z", re.MULTILINE)
        found = closing.search(self.text, first)
        assert found
        expands = not re.search(r"""['"\\]""", opening[2])
        self.here_documents[start] = HereDocument((first, found.start()), expands)
        data[start : opening.end()] = b"<".ljust(opening.end() - start, b"_")
        data[first : found.end()] = b" " * (found.end() - first)
        self._taken_to = found.end()
        return True

    def of(self, node: "Node") -> str:
        return self.text[node.start_byte : node.end_byte]

    def has(self, kinds: Iterable[str]) -> bool:
        return next(find(self.root, kinds), None) is not None

    def separators(self) -> list[Span]:
        """Find each `&&`, `;` and line end between commands, up to any text fed to one by `<<`."""
        marks = list(find(self.root, (*_QUOTED, "&&", ";", "<<<")))
        bare = without([(0, len(self.text))], (span(n) for n in marks if n.type in _QUOTED))
        ends = [at for at in self.here_documents if any(low <= at < high for low, high in bare)]
        ends += [node.start_byte for node in marks if node.type == "<<<"]
        found = [span(node) for node in marks if node.type in ("&&", ";")]
        found += [each.span() for part in bare for each in _LINE_END.finditer(self.text, *part)]
        end = min(ends, default=len(self.text))
        return sorted(each for each in found if each[0] < end)

    def glue(self) -> Spans:
        """Return the text between commands, such as `while` and `&&`, and any that is no shell."""
        parts = [span(node) for node in find(self.root, _NOT_GLUE)]
        quoted = find(self.root, ("string", "raw_string"))
        parts += [span(n) for n in quoted if n.parent and n.parent.type == "for_statement"]
        bodies = [document.body for document in self.here_documents.values()]
        return without([(0, len(self.text))], [*parts, *bodies])


def elements(statement: "Node") -> list[Element]:
    """Flatten a statement's lists and pipelines, and give each redirection to its command.

    The tree nests `a && b > f | c` as `((a && b) > f) | c`, which is not how a shell reads it.
    """
    flat, waiting = [], [Element("", statement, ())]
    while waiting:
        operator, node, redirects = element = waiting.pop()
        body = node.child_by_field_name("body")
        if node.type == "redirected_statement" and body:
            own = (child for child in node.children if child.type.endswith("_redirect"))
            waiting.append(Element(operator, body, (*own, *redirects)))
        elif node.type in ("list", "pipeline"):
            parts = []
            for child in node.children:
                if not child.is_named:
                    operator = "|" if child.type == "|&" else child.type
                elif child.type != "comment":
                    parts.append(Element(operator, child, ()))
            parts[-1] = parts[-1]._replace(redirects=redirects)
            waiting += reversed(parts)
        else:
            flat.append(element)
    return flat

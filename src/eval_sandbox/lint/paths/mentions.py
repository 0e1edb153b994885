"""Finds the paths that a Markdown text mentions, each with the words around it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record, replace

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_REACH = 400
"""How many characters around a path can bear on its meaning."""

# A run of path characters, variables, `<placeholders>` and globs. Chinese and Japanese have no
# spaces, so their letters end a path.
_PATH = lazy_regex(
    r"(?:[A-Za-z0-9À-ɏЀ-ӿ_.~@%+*/\\$…-]+"
    r"|\{[^{}\n]{0,80}\}\}?|<[A-Za-z][\w ./-]{0,60}>|\[[\w -]{1,40}\])+"
)
_EXTENSION = lazy_regex(r"[^/.]\.[A-Za-z][A-Za-z0-9]{0,9}\Z")
_CANDIDATE = lazy_regex(r"\.[A-Za-z]|\]\(|\]\[|[A-Za-z}>]/[A-Za-z]")
_MAY_HOLD_PATH = lazy_regex(r"\.[A-Za-z]")
_ATTRIBUTE = lazy_regex(r"""<(?:a|img)\s[^<>]{0,500}?\b(?:href|src)=["']([^"'<>]+)["']""", re.I)
_TARGET = lazy_regex(r"""(?:\][(:]|\b(?:href|src)=["'])\s*(?:<([^<>\n]{1,400})>|([^\s)]{1,400}))""")
_FENCE = lazy_regex(r" *```([\w+-]*) *")
_COMMENT = lazy_regex(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Mention(Record, frozen=True):
    path: str
    """As written."""
    kind: Literal["link", "text", "block"]
    """A link's or image's target; prose or inline code; a code block."""
    line: int
    before: str
    """The start of its paragraph, table row or code block."""
    after: str
    lead: str
    """The paragraph or header row that introduces its list, table or code block."""
    headings: tuple[str, ...]
    """From the outermost to the nearest."""
    language: str = ""


def has_extension(path: str) -> bool:
    return _EXTENSION.search(path) is not None


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Verbatim(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

    # Inline parsing is left until a block is known to matter. Emphasis would eat globs.
    return Verbatim().enable("table").disable(["inline", "text_join", "emphasis", "autolink"])


def _unnested(lines: Sequence[str]) -> list[str]:
    """Blank out the fences inside a `markdown` block that is fenced no longer than they are.

    CommonMark would end the sample at the first of them and read its rest as the skill's own text.
    """
    result, depth = list(lines), 0
    inner: list[int] = []
    for index, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line)):
            continue
        if not depth:
            depth, inner = int(fence[1] in ("markdown", "md")), []
            continue
        depth += 1 if fence[1] else -1
        if depth:
            inner.append(index)
        for blanked in () if depth else inner:
            result[blanked] = ""
    return result


def candidates(text: str) -> Iterator[Mention]:
    """Yield quickly every path that `mentions` would find, and maybe more, with no context."""
    for match in _TARGET.finditer(text):
        yield Mention(match[1] or match[2], "link", 0, "", "", "", ())
    text, start = text.replace("\\_", "_"), 0
    for line in text.split("\n"):
        for offset, path in _paths(line) if _MAY_HOLD_PATH.search(line) else ():
            before = text[max(0, start + offset - 80) : start + offset]
            yield Mention(path, "text", 0, before, "", "", ())
        start += len(line) + 1


def mentions(lines: Sequence[str], start: int) -> Iterator[Mention]:
    """Parse `lines[start:]` as Markdown, and yield every path in it."""
    environment: dict[str, Any] = {}
    tokens = _parser().parse("\n" * start + "\n".join(_unnested(lines[start:])), environment)
    headings: dict[str, str] = {}
    leads: list[str] = []  # one for each open list or table
    paragraph = row = ""
    for index, token in enumerate(tokens):
        kind = token.type
        if kind in ("bullet_list_open", "ordered_list_open", "table_open"):
            leads.append(paragraph)
        elif kind in ("bullet_list_close", "ordered_list_close", "table_close"):
            leads.pop()
            paragraph = ""
        elif kind == "thead_close":
            leads[-1] += f" {row}"
        elif kind in ("tr_open", "list_item_open"):
            paragraph = row = ""
        elif token.content and token.map:
            opener = tokens[index - 1]
            if kind == "inline" and opener.type == "heading_open":
                headings = {tag: text for tag, text in headings.items() if tag < opener.tag}
                headings[opener.tag] = token.content[:_REACH]
                paragraph = ""
            lead = paragraph if kind != "inline" else leads[-1] if leads else ""
            place = Mention(
                "", "text", token.map[0] + 1, row, "", lead[-_REACH:], tuple(headings.values())
            )
            if kind in ("fence", "code_block"):
                yield from _in_block(token, place)
            elif kind == "html_block":
                yield from _in_html(token.content, place)
            elif _CANDIDATE.search(token.content) or environment.get("references"):
                yield from _in_inline(token, place, lines, environment)
            if kind == "inline" and opener.type in ("td_open", "th_open"):
                row = f"{row}{token.content} | "[-_REACH:]
            elif kind == "inline" and opener.type == "paragraph_open":
                paragraph = token.content
            if tokens[index + 2 : index + 3] and tokens[index + 2].type == "tr_close":
                paragraph = ""
        if kind in ("tbody_open", "table_close"):
            row = ""


def _paths(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each word that has a slash or an extension."""
    for match in _PATH.finditer(text):
        path = match.group()
        if "." not in path and "/" not in path:
            continue
        offset = match.start()
        if path.startswith("**") and not path.startswith("**/"):  # bold, not a glob
            path, offset = path[2:], offset + 2
        path = path.rstrip(".").removesuffix("**") if not path.endswith(("...", "/**")) else path
        path = path.removesuffix(".") if not path.endswith("...") else path
        if len(path) < _REACH and ("/" in path or has_extension(path)):
            yield offset, path


def _at(place: Mention, text: str, offset: int, path: str, **changes: Any) -> Mention:
    """Make a mention of `path`, which stands at `offset` in the text of the block at `place`."""
    end = offset + (0 if changes.get("kind") == "link" else len(path))
    before = place.before + text[max(0, offset - _REACH) : offset]
    return replace(place, path=path, before=before, after=text[end : end + _REACH], **changes)


def _in_block(token: "Token", place: Mention) -> Iterator[Mention]:
    language = next(iter(token.info.lower().split()), "")
    text, line, counted = token.content, place.line + (token.type == "fence"), 0
    for offset, path in _paths(text):
        line, counted = line + text.count("\n", counted, offset), offset
        yield _at(place, text, offset, path, kind="block", line=line, language=language)


def _in_html(html: str, place: Mention) -> Iterator[Mention]:
    """Yield the paths in HTML. Tags such as `<important>` often wrap plain instructions."""
    text = _COMMENT.sub(lambda comment: "\n" * comment.group().count("\n"), html)
    for number, line in enumerate(text.split("\n"), place.line):
        for match in _ATTRIBUTE.finditer(line):
            yield _at(place, line, match.start(), match[1], kind="link", line=number)
        for offset, path in _paths(line := _ATTRIBUTE.sub("", line)):
            yield _at(place, line, offset, path, line=number)


def _in_inline(
    token: "Token", place: Mention, lines: Sequence[str], environment: dict[str, Any]
) -> Iterator[Mention]:
    text, links = _flatten(token.content, environment)
    found = [(offset, path, "link") for offset, path in links]
    found += [(offset, path, "text") for offset, path in _paths(text)]
    line, last = place.line, token.map[1] if token.map else place.line
    for offset, path, kind in sorted(found):
        # Inline tokens carry no positions, so look for the path from the last one's line on.
        nearby = range(line, min(last, line + 100, len(lines)) + 1)
        line = next((number for number in nearby if path in lines[number - 1]), line)
        yield _at(place, text, offset, path, kind=kind, line=line)


def _flatten(source: str, environment: dict[str, Any]) -> tuple[str, list[tuple[int, str]]]:
    """Return the text without its links, whose labels are no references, and their targets."""
    if "[" not in source and "<" not in source and "\\_" not in source:
        return source, []
    children: list[Token] = []
    _parser().inline.parse(source, _parser(), environment, children)
    text, links, in_link = "", [], False
    for child in children:
        if child.type in ("link_open", "image"):
            links.append((len(text), str(child.attrs.get("href") or child.attrs.get("src", ""))))
            in_link = in_link or child.type == "link_open"
            text += "§"
        elif child.type == "link_close":
            in_link = False
        elif child.type == "html_inline" and (match := _ATTRIBUTE.match(child.content)):
            links.append((len(text), match[1]))
        elif in_link or child.content.startswith("<!--"):
            continue
        elif child.type == "code_inline":
            text += f"`{child.content}`"
        else:
            text += child.content or "\n"
    return text, links

"""Reads cases that are written in Markdown. Headings and bold labels are the keys of a case."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.parsing.documents import parse_yaml
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, positioned
from eval_sandbox.formats.readers.case_keys import expects, is_demand, spelt
from eval_sandbox.formats.readers.case_lists import QUERY_LIST
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex

_PROMPT = (
    r"(?:(?:user|test|eval)[ _\xa0])?(?:prompt|query|request)|stimulus"
    r"|user[ _\xa0](?:input|message|says)"
)
_HAS_PROMPT = lazy_regex(
    rf"^(?:#+ +|(?:[-*] +)?\*\*)(?:{_PROMPT}|input|task|should.(?:trigger|activate))\b", re.I | re.M
)
_PLAIN_PROMPT = lazy_regex(rf"^[-*][ \xa0]+(?=[A-Z])(?i:{_PROMPT}):", re.M)
"""With a small letter, it is more likely YAML that is quoted."""
_PLAIN_LABEL = lazy_regex(
    r"^ *(`{3,}+|~{3,}+)(?s:.*?)(?:\n *\1|\Z)|^[-*][ \xa0]+(\w[\w \xa0/()-]{0,40}):(?=\s|$)(.*)",
    re.M,
)
"""A label with the rest of its line, or else a fence, which is passed over."""
_SURE_PROMPT = lazy_regex(
    rf"^(?:#+ +|(?:[-*] +)?\*\*)(?:{_PROMPT}|should.(?:not.)?(?:trigger|activate))\b", re.I | re.M
)
_FOR_GRADER = (
    r"(?:expect(?:ed|ations?)(?: \w+){0,2}|assertions|rubric|(?:pass|grading) criteria"
    r"|ground truth|(?:correct|reference|ideal) answer)"
)
_GRADERS_PART = lazy_regex(
    rf"^(?:#+ +| *(?:[-*] +)?[*_]{{0,2}})({_FOR_GRADER})[*_]{{0,2}}(?::|$)"
    rf"|\*\*({_FOR_GRADER})(?::\*\*|\*\*:)",
    re.I | re.M,
)
_FENCED_OR_COMMENT = lazy_regex(
    r"^ *(`{3,}+|~{3,}+).*?(?:\n *\1|\Z)|`[^`\n]+`|(<!--.*?(?:-->|\Z))", re.DOTALL | re.M
)
_QUOTED = lazy_regex(r'["“]([^"“”]+)["”](?: +[-(–—].*)?', re.DOTALL)
"""A query in a list, with any remark after it."""
_PROMPT_KEYS = (lazy_regex(_PROMPT), lazy_regex("input|task"))
"""The second kind is the prompt only where the first is absent."""
_LABEL = lazy_regex(r"(?:[-*] +)?\*\*([^*:\n]{1,60})(?::\*\*|\*\*:) *(.*)")
_OF_A_RUN = lazy_regex(
    r"(?:actual|observed|latest)(?:_\w+)?|results?|verdict|status|score|response"
)
"""Keys that mark the record of a run, which repeats its cases."""
_MARKS_FAILURE = lazy_regex(r"^(?!expect).*\(fail(?:s|ure)?\)|\((?:fails? if|must not)\)", re.I)
"""`Assertion (FAIL)` describes a wrong result, but `Expected (failure)` a right one."""
_ITEM = lazy_regex(r"^(?:[-*+]|\d{1,3}[.)]) +(?:\[[ xX]\] +)?", re.MULTILINE)
_FENCED = lazy_regex(r"(`{3,}|~{3,})[^\n]*\n((?:(?!\1).)*)\n\1", re.DOTALL)
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
_LABEL_LEVEL = 7
"""A bold label counts as a heading below all others."""


class _Section(NamedTuple):
    level: int
    title: str
    line: int
    """Of its heading, counted from 0 in the body."""
    rest: str
    """What follows a label on its own line."""
    start: int
    """The line after its heading."""

    @property
    def key(self) -> str:
        key = spelt(re.sub(r"\(.*|[^\w -]", "", self.title))
        return "fail_if" if is_demand(key) and _MARKS_FAILURE.search(self.title) else key


def may_hold_cases(text: str) -> bool:
    """Look quickly for the heading of a prompt, which spares most files the parser."""
    return bool(_HAS_PROMPT.search(text) or _PLAIN_PROMPT.search(text))


def has_part_for_a_grader(text: str) -> bool:
    return _GRADERS_PART.search(text) is not None


def may_be_a_guide(text: str) -> bool:
    """Tell whether only `Task` or `Input` could head a prompt. Instructions use those words too."""
    return _SURE_PROMPT.search(text) is None


def markdown_documents(path: Path) -> list[Any]:
    """Return the file's cases as `evals.json` has them; nothing if it holds none."""
    parts = split_frontmatter(read_text(path))
    if not may_hold_cases(parts.body):
        return []
    file = str(path)
    outline = _Outline(_with_bold_labels(parts.body), Position(file, parts.body_line))
    written = list(outline.cases())
    found = [case for case in written if "prompt" in case and expects(case)]
    queries = outline.query_lists()
    if not (found or queries) or any(_OF_A_RUN.fullmatch(key) for case in found for key in case):
        return []
    found = written if found else []  # the reader says what is wrong with each of the others
    for case in (case for case in found if "prompt" in case):
        case.put("prompt", _prompt(case["prompt"], case.at("prompt")), case.at("prompt"))
    settings = parse_yaml(parts.frontmatter or "", file, parts.frontmatter_line)
    top = settings[0] if settings and isinstance(settings[0], Map) else Map(Position(file, 1))
    if not found:
        return [top.over(queries)]
    if len(found) == 1 and not queries:
        found[0].put("id", path.parent.name if _is_general(path) else path.stem, top.position)
        found, top = [found[0].over(top)], Map(top.position)
    cases = Seq(found[0].position)
    for case in found:
        cases.put(case, case.position)
    top.put("evals", cases, cases.position)
    return [top.over(queries)]


def _with_bold_labels(body: str) -> str:
    """In a file whose prompts stand as `- Prompt: …`, take each such item for a label."""
    if _HAS_PROMPT.search(body) or not _PLAIN_PROMPT.search(body):
        return body

    def bold(item: re.Match[str]) -> str:
        if item[1]:
            return item[0]
        label = " ".join(item[2].split())
        is_blank_to_fill_in = _OF_A_RUN.fullmatch(spelt(label)) and not item[3].strip("_- \xa0")
        return "" if is_blank_to_fill_in else f"**{label}:** {item[3].lstrip()}"

    return _PLAIN_LABEL.sub(bold, body)


def _is_general(path: Path) -> bool:
    return path.stem.lower() in ("scenario", "case", "test", "eval", "task")


class _Outline:
    def __init__(self, body: str, start: Position) -> None:
        self._lines, self._start = body.split("\n"), start
        self._sections = [_Section(0, "", 0, "", 0), *_sections_in(body, self._lines)]

    def cases(self) -> Iterator[Map]:
        """Yield each section that has a prompt among its parts, or follows one and lacks it."""
        taken_until, level = 0, None
        for index, section in enumerate(self._sections):
            parts = self._parts(index) if index >= taken_until else []
            keys = [self._sections[part].key for part in parts]
            prompt = next((k for kind in _PROMPT_KEYS for k in keys if kind.fullmatch(k)), None)
            if prompt is None:
                is_case = section.level == level and any(k.startswith("expect") for k in keys)
                if not is_case or self._has_cases_in(parts):
                    continue
            elif not _PROMPT_KEYS[0].fullmatch(prompt) and self._has_cases_in(
                [part for part, key in zip(parts, keys, strict=True) if key != prompt]
            ):
                continue  # a `Task` that introduces the cases
            taken_until, level = self._end(index), section.level
            case = Map(self._position(section))
            if section.title:
                case.put("name", section.title, case.position)
            for written, part in zip(keys, parts, strict=True):
                key = "prompt" if written == prompt else written
                if key == "prompt" and key in case:  # several cases with no heading between them
                    yield case
                    case = Map(self._position(self._sections[part]))
                position = self._position(self._sections[part])
                case.put(_unused(key, case), _value(key, self._text(part), position), position)
            yield case

    def _has_cases_in(self, parts: list[int]) -> bool:
        inner = (self._sections[n] for part in parts for n in range(part + 1, self._end(part)))
        return any(_PROMPT_KEYS[0].fullmatch(section.key) for section in inner)

    def query_lists(self) -> Map:
        """Return the lists under headings like `Should trigger` whose items are all quotations."""
        lists, unread = Map(self._start), []
        for index, section in enumerate(self._sections):
            if section.key.startswith("should") and QUERY_LIST.fullmatch(section.key):
                lead, *items = _ITEM.split(self._text(index))
                queries = [found[1] for item in items if (found := _QUOTED.fullmatch(item.strip()))]
                if queries and len(queries) == len(items) and not lead.strip():
                    position = self._position(section)
                    earlier = lists.get(section.key, [])
                    lists.put(section.key, positioned([*earlier, *queries], position), position)
                elif queries:
                    unread.append(section)
        if lists and unread:  # without its near misses, a trigger set is too easy to pass
            where = self._position(unread[0])
            raise InputError(
                f"`{unread[0].title}` holds other text besides quoted queries.",
                where.file,
                where.line,
                mend="Make each query an item of the list, in double quotes, and move the rest.",
            )
        return lists

    def _end(self, index: int) -> int:
        """Return the index of the first section that does not lie in this one."""
        level, later = self._sections[index].level, range(index + 1, len(self._sections))
        return next((n for n in later if self._sections[n].level <= level), len(self._sections))

    def _parts(self, index: int) -> list[int]:
        parts, end, part = [], self._end(index), index + 1
        while part < end:
            parts.append(part)
            part = self._end(part)
        return parts

    def _text(self, index: int) -> str:
        section, end = self._sections[index], self._end(index)
        last = self._sections[end].line if end < len(self._sections) else None
        text = "\n".join([section.rest, *self._lines[section.start : last]])
        return text.strip().removesuffix("---").strip()

    def _position(self, section: _Section) -> Position:
        return Position(self._start.file, (self._start.line or 1) + section.line)


def _sections_in(body: str, lines: list[str]) -> Iterator[_Section]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").parse(body)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            title = tokens[index + 1].content.strip("*: ")
            yield _Section(int(token.tag[1]), title, token.map[0], "", token.map[1])
        elif token.type == "paragraph_open" and token.map:
            for line in range(*token.map):
                label = _LABEL.fullmatch(lines[line])
                # In a list, `**Tone:** polite` is an item of the section, unless it is a key.
                if label and (token.level == 0 or _is_a_key(label[1])):
                    yield _Section(_LABEL_LEVEL, label[1].strip(), line, label[2], line + 1)


def _is_a_key(label: str) -> bool:
    return is_demand(label) or any(kind.fullmatch(spelt(label)) for kind in _PROMPT_KEYS)


def _unused(key: str, case: Map) -> str:
    return key if key not in case else f"{key}_{len(case)}"


def _unquoted(text: str) -> str:
    """Take away a fence, or the marks of a quotation, that holds the whole text."""
    if fenced := _FENCED.fullmatch(text):
        return fenced[2]
    if all(line.startswith(">") for line in text.split("\n")):
        text = re.sub(r"(?m)^> ?", "", text)
    is_quoted = text[:1] + text[-1:] in ('""', "``", "“”") and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def _prompt(text: str, position: Position) -> str:
    """Return what the Doer is told. Unless it is quoted, none of it may be meant for the grader."""
    if (quoted := _unquoted(text)) != text:
        return quoted
    text = _FENCED_OR_COMMENT.sub(lambda found: "" if found[2] else found[0], text).strip()
    if part := _GRADERS_PART.search(_FENCED_OR_COMMENT.sub("", text)):
        raise InputError(
            f"The prompt holds `{part[1] or part[2]}`, which may give the answer away.",
            position.file,
            position.line,
            mend="Give it a heading or label like the prompt's. "
            "If the agent should read it, put the whole prompt in a code fence.",
        )
    return _unquoted(text)


def _value(key: str, text: str, position: Position) -> Any:
    if key == "prompt":
        return text
    if (answer := _ANSWERS.get(text.lower().rstrip("."))) is not None:
        return answer
    lead, *items = _ITEM.split(text)
    if lead.strip() or not items:  # a lead such as "It must not:" decides what its items mean
        return _unquoted(text)
    listed = Seq(position)
    for item in items:
        listed.put(_unquoted(item.strip()), position)
    return listed

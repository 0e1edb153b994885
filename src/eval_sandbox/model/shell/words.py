"""Expands a command's words, as far as that can be done without running anything."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.shell.syntax import Source, Span, find, span

if TYPE_CHECKING:
    from tree_sitter import Node

SUBSTITUTIONS = ("command_substitution", "process_substitution")
_WORDS = ("word", "number", "string", "raw_string", "ansi_c_string", "concatenation")
_SPLIT = ("simple_expansion", "expansion", "command_substitution")
_VARIABLE = lazy_regex(r"\$\{?(PIPESTATUS\[\d\]|\w+|[@*?])(?:\[[@*]\])?(?::?[-=]([^$`}]*))?\}?")
_ESCAPE = lazy_regex(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_BRACES = lazy_regex(r"(?<!\$)\{([^{},]*+,[^{}]*+)\}")
_QUOTED = lazy_regex(r"""\\.|'[^']*'|"[^"]*\"""")
_MOST_ALTERNATIVES = 100
_LONGEST_VALUE = 1 << 20


class Word(NamedTuple):
    value: str
    span: Span


def unescape(text: str) -> str:
    """Resolve backslash escapes as `printf` and `$'…'` do."""

    def meaning(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] == "x" and code[1:]:
            return chr(int(code[1:], 16))
        return (
            chr(int(code, 8)) if code[0] in "01234567" else {"n": "\n", "t": "\t"}.get(code, code)
        )

    return _ESCAPE.sub(meaning, text)


def _alternatives(word: str) -> list[str]:
    """Expand braces: `a.{c,h}` is `a.c` and `a.h`."""
    done, waiting = list[str](), [word]
    while waiting and len(done) + len(waiting) <= _MOST_ALTERNATIVES:
        each = waiting.pop(0)
        if found := _BRACES.search(each):
            before, after = each[: found.start()], each[found.end() :]
            waiting[:0] = [before + part + after for part in found[1].split(",")]
        else:
            done.append(each)
    return [word] if waiting else done


class Expander:
    def __init__(
        self, source: Source, variables: Mapping[str, str], substitute: Callable[["Node"], str]
    ) -> None:
        """`substitute` runs the commands of a `$(…)`, and returns what they print."""
        self.source, self.variables, self.substitute = source, variables, substitute

    def words(self, node: "Node") -> list[Word]:
        """Return the words that one written word becomes."""
        value, text = self.value(node), self.source.of(node)
        if node.type in ("word", "concatenation") and _BRACES.search(_QUOTED.sub("", text)):
            return [Word(each, span(node)) for each in _alternatives(value)]
        splits = node.type in _SPLIT or (text.startswith('"$') and text.endswith(('@"', '[@]}"')))
        return [Word(each, span(node)) for each in (value.split() if splits else [value])]

    def value(self, node: "Node") -> str:
        kind, text = node.type, self.source.of(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return unescape(text[2:-1])
        if kind == "string":
            return self._quoted(node)[:_LONGEST_VALUE]
        if kind in SUBSTITUTIONS:
            return self.substitute(node)
        if kind in ("simple_expansion", "expansion") and (found := _VARIABLE.fullmatch(text)):
            return self.variables.get(found[1], UNKNOWN if found[2] is None else found[2])
        if kind.endswith("expansion"):
            for inner in find(node, SUBSTITUTIONS):
                self.substitute(inner)
            return UNKNOWN
        if text == "$$" and not node.children:  # at the end of a word, it parses as plain text
            return UNKNOWN
        if kind == "array":
            return " ".join(map(self.value, node.named_children))
        if node.children:
            return "".join(map(self.value, node.children))[:_LONGEST_VALUE]
        return re.sub(r"\\\n|\\(.)", lambda found: found[1] or "", text)

    def _quoted(self, node: "Node") -> str:
        def literal(start: int, end: int) -> str:
            return re.sub(r'\\\n|\\([$`"\\])', lambda m: m[1] or "", self.source.text[start:end])

        pieces, done = [], node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                # A node may begin with the spaces before it.
                text = self.source.of(child)
                start = child.end_byte - len(text.lstrip())
                found = _VARIABLE.fullmatch(text.lstrip())
                known = found and self.variables.get(found[1])
                pieces += [literal(done, start), known or self.value(child)]
                done = child.end_byte
        return "".join([*pieces, literal(done, node.end_byte - 1)])


def written_words(line: str) -> list[Word]:
    """List a line's words without their quotes, apart from the values that it assigns."""
    source = Source(line)
    return _unquoted(source, find(source.root, (*_WORDS, "variable_assignment")))


def first_command(line: str) -> list[Word]:
    """Return the words of a line's first command, without their quotes."""
    source = Source(line)
    command = next(find(source.root, ("command",)), None)
    name = command and command.child_by_field_name("name")
    if not command or not name:
        return []
    return _unquoted(source, (*name.children, *command.children_by_field_name("argument")))


def _unquoted(source: Source, nodes: Iterable["Node"]) -> list[Word]:
    expander = Expander(source, {}, lambda _: UNKNOWN)
    return [Word(expander.value(n), span(n)) for n in nodes if n.type != "variable_assignment"]


def unwrap(line: str) -> str:
    """Take off a host's own shell: `bash -lc 'ls -l'` is `ls -l`."""
    if not re.match(r"(?:\S*/)?(?:ba|z|da|k)?sh +-l?c +", line):
        return line
    source = Source(line)
    match source.root.children:
        case [command] if command.type == "command" and len(command.children) == 3:
            inner = Expander(source, {}, lambda _: UNKNOWN).value(command.children[2])
            return line if UNKNOWN in inner else inner
    return line

"""What a few lines of Python, JavaScript, Ruby or Perl say that they read, write and run."""

import re
import shlex
from collections.abc import Iterator

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell.syntax import Span
from eval_sandbox.model.shell.words import unescape

_LITERAL = lazy_regex(
    r'"""(.*?)"""|\'\'\'(.*?)\'\'\'|"((?:[^"\\\n]|\\.)*+)"|\'((?:[^\'\\\n]|\\.)*+)\'|`([^`]*+)`',
    re.DOTALL,
)
_SPAWNS = lazy_regex(r"subprocess|child_process|\b(system|popen|exec[vlS]\w*|spawn\w*)\b")
_BEFORE_A_COMMAND = lazy_regex(
    r"(\b(run|call|check_\w+|[pP]open|system|getoutput|exec\w*|spawn\w*|split)\s*\(?|=)[\s\[(f]*\Z"
)
_HELPER = lazy_regex(
    r"""(?:\b(?:def|function)\ (\w+)\( | \b(\w++)\ =\ (?:lambda|\([^()\n]*\)\ =>|\w+\ =>))
    [^\n]{0,200}?\n?[^\n]{0,200}?\b(?:subprocess\.\w+|system|exec[SF]\w*|spawn\w*)
    \(\[?(?:f?['"`]([\w-]+)(?:['"],|\ \$?\{))?""",
    re.VERBOSE,
)
_CALLED = lazy_regex(r"\b(\w+)\([\s\[f]*\Z")
_READS = lazy_regex(r"read|load|open\([^,()]*\)|open\(.*['\"]r")
_WRITES = lazy_regex(r"write|append|dump\(|inplace|unlink|remove|rename|copy|open\(.*['\"][wax>]")
_WRITTEN_AFTER = lazy_regex(r"""\s*,\s*(mode\s*=\s*)?['"][wax]|\)\.(write_|unlink|touch)""")
_WRITTEN_BEFORE = lazy_regex(r"\b(writeFile|appendFile|File\.write|remove|unlink|rm)\w*\(\s*\Z")
_READ_AFTER = lazy_regex(r"""\s*,\s*['"]r[bt]?['"]|\)\.read""")
_READ_BEFORE = lazy_regex(r"\b(open|readFile\w*|File\.read\w*|require|read_\w+)\(\s*\Z")
_NO_PATH = lazy_regex(r"|[rw][bt+]{0,2}|.*\n.*|.{300,}", re.DOTALL)
_LONGEST_CODE = 100_000


def _literals(code: str) -> Iterator[tuple[re.Match[str], str, str]]:
    """Yield each string literal's match, its value, and the code just before it."""
    for found in _LITERAL.finditer(code, 0, _LONGEST_CODE):
        yield found, found[found.lastindex or 0], code[max(0, found.start() - 40) : found.start()]


def literal_spans(code: str) -> list[Span]:
    """Return where the code holds only data: its strings, or all of a Perl substitution."""
    if re.match(r"\s*(s|tr|y)[/|#{]", code):
        return [(0, len(code))]
    return [found.span() for found, _, _ in _literals(code)]


def _helpers(code: str) -> dict[str, list[str]]:
    """Find the functions that only pass their arguments to a program, each with its first words."""
    found = _HELPER.finditer(code, 0, _LONGEST_CODE)
    return {each[1] or each[2]: [each[3]] if each[3] else [] for each in found}


def commands(code: str) -> list[str]:
    """Return the command lines that the code starts."""
    if not _SPAWNS.search(code):
        return []
    lines: list[list[str]] = []
    end, helpers = None, _helpers(code)
    for found, value, before in _literals(code):
        if end and re.fullmatch(r"\s*,[\s\[]*", code[end : found.start()]):
            lines[-1].append(shlex.quote(value))
        elif (called := _CALLED.search(before)) and called[1] in helpers:
            lines.append([*helpers[called[1]], unescape(value)])
        elif _BEFORE_A_COMMAND.search(before):
            lines.append([unescape(value)])
        else:
            end = None
            continue
        end = found.end()
    return [" ".join(words) for words in lines]


def files(code: str) -> tuple[list[str], list[str]]:
    """Return the literals that may be paths that the code reads, and those that it may write."""
    reads, writes = bool(_READS.search(code)), bool(_WRITES.search(code))
    read, written = [], []
    for found, value, before in _literals(code):
        if _NO_PATH.fullmatch(value):
            continue
        if _WRITTEN_AFTER.match(code, found.end()) or _WRITTEN_BEFORE.search(before):
            written.append(value)
        elif _READ_AFTER.match(code, found.end()) or _READ_BEFORE.search(before):
            read.append(value)
            written += [value] * code.startswith("+", found.end() + 3)
        elif not re.search(r"\b(print|log|write\w*|exists\w*|isfile|stat)\(\s*\Z", before):
            read += [value] * reads
            written += [value] * writes
    return read, written

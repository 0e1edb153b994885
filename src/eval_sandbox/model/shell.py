"""Just enough shell grammar to tell a command that only reads from one that does more."""

import posixpath
import re

_TOKEN = re.compile(
    r"""(?P<quiet>2>&1|2>\s*/dev/null)|(?P<join>&&|\|\||[;|\n])"""
    r"""|(?P<word>(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\;&|<>()`])++)|(?P<other>\S)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_ESCAPED = re.compile(r'\\([$`"\\])')
_WRAPPER = re.compile(r"(?:\S*/)?(?:ba|z|da|k)?sh +-l?c +")
_SED_PRINT = re.compile(r"(?:[\d,$]*[pq];?)+")

LONGEST_COMMAND = 20_000
"""Characters of a command line that callers have parsed."""
READERS = frozenset({"cat", "head", "tail", "nl", "less", "more", "bat", "sed"})
_SEARCHERS = frozenset({"grep", "rg"})
_LOOKERS = frozenset({"ls", "wc", "stat", "file", "test", "[", "tree", "find"})
_IDLE = frozenset({"cd", "echo", "printf", "true", "pwd"})
_ACTING = ("-exec", "-ok", "-delete", "-fprint", "-fls", "--pre")
_TAKE_A_VALUE = frozenset({"-n", "-c", "-A", "-B", "-C", "-m", "-maxdepth", "-type", "-name"})


class Part:
    """One simple command of a command line."""

    def __init__(self, piped: bool = False) -> None:
        self.words: list[str] = []
        self.piped = piped
        self.plain = True
        """It has no redirection, substitution or other grammar."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0]) if self.words else ""

    @property
    def idle(self) -> bool:
        """It touches no file."""
        return self.plain and self.program in _IDLE

    @property
    def reads(self) -> bool:
        """It prints the content of its files, and does nothing else."""
        if self.program == "sed":
            rest = [word for word in self.words[1:] if word != "-n"]
            prints = bool(rest and _SED_PRINT.fullmatch(rest[0]))
            return self.plain and prints and not any(word.startswith("-") for word in rest)
        return self._harmless and self.program in READERS | _SEARCHERS

    @property
    def looks(self) -> bool:
        return self._harmless and self.program in _LOOKERS

    @property
    def _harmless(self) -> bool:
        return self.plain and not any(word.startswith(_ACTING) for word in self.words)

    @property
    def files(self) -> list[str]:
        """What a reading or looking command is aimed at."""
        pairs = zip(self.words, self.words[1:], strict=False)
        operands = [
            word
            for before, word in pairs
            if not word.startswith("-")
            and word != "]"
            and not (before in _TAKE_A_VALUE and (word.lstrip("+").isdigit() or len(before) > 2))
        ]
        if self.program == "sed":
            return [word for word in operands if not _SED_PRINT.fullmatch(word)]
        return operands[self.program in _SEARCHERS :]


def unquote(word: str) -> str:
    return _QUOTED.sub(lambda m: m[1] or m[3] or _ESCAPED.sub(r"\1", m[2] or ""), word)


def parts(command: str) -> list[Part]:
    found = [Part()]
    for token in _TOKEN.finditer(command):
        if token.lastgroup == "join":
            found.append(Part(piped=token[0] == "|"))
        elif token.lastgroup == "word":
            found[-1].words.append(unquote(token[0]))
        if token.lastgroup == "other" or "$(" in token[0] or "`" in token[0]:
            found[-1].plain = False
    return [part for part in found if part.words or not part.plain]


def unwrap(command: str) -> str:
    """`bash -lc 'ls -l'` is `ls -l`."""
    wrapper = _WRAPPER.match(command)
    inner = wrapper and _TOKEN.fullmatch(command, wrapper.end())
    return unquote(inner[0]) if inner and inner.lastgroup == "word" else command


def file_read(command: str) -> str | None:
    """The file that a command line prints, when that is all that it does."""
    if command.partition(" ")[0] not in READERS or len(command) > 1000:
        return None
    found = parts(command)
    read = [file for part in found for file in part.files]
    return read[0] if len(read) == 1 and all(part.reads for part in found) else None

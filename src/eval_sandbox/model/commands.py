"""What can be told about a command line without running it."""

import os
import re
from collections.abc import Sequence
from itertools import dropwhile

from eval_sandbox.model.lazy_regex import lazy_regex

_INTERPRETER = lazy_regex(r"(ba|da|z|k)?sh|(python|pypy)[\d.]*|node|nodejs|ruby|perl|php|Rscript")
_SCRIPT = lazy_regex(r"[^-].*\.(sh|bash|zsh|bats|py|[cm]?[jt]s|rb|pl|php|lua|r|ps1|awk)", re.I)
_QUOTED = lazy_regex(r"""'[^']*'|\\.|"(?:[^"\\$`]|\\.)*\"""", re.DOTALL)
_NEEDS_SHELL = lazy_regex(
    r"[|&;<>()$`*?\n]|(^|\s)[~#]|^\s*(\w+=|(!|:|\.|cd|exec|exit|export|command|read|source)(\s|$))"
)
_COMMENT_LINE = lazy_regex(r"^[ \t]*#.*", re.MULTILINE)
_COMMAND_END = lazy_regex(r"[\n;|()`]|(?<![<>])&(?!>)")
_BEFORE_A_COMMAND = lazy_regex(r"[!{}]?|if|then|elif|else|while|until|do|\w+\+?=.*|\d*[<>].*")
_INLINE = lazy_regex(r"-[A-Za-z]*c|-[mp]|--(eval|print|test)")

WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group",
    "doas": "-u",
    "timeout": "-k -s --kill-after --signal",
    "nice": "-n",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "exec": "-a",
    "xargs": "-I -n -P -d -L -s -a -E",
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox"), ""),
}
"""Programs that run the rest of their line, each with its options that take a value."""
_STARTS_ANOTHER = lazy_regex(
    "|".join([*WRAPPERS, "eval|trap|find|flock|su|watch|(a|ba|da|z|k)?sh", r".*[/$].*"])
)


def script_argument(argv: Sequence[str]) -> int | None:
    """Return the index of the script, if the program is an interpreter that runs one."""
    program = os.path.basename(argv[0])
    if not _INTERPRETER.fullmatch(program):
        return None
    for index, argument in enumerate(argv[1:], 1):
        evaluates = argument in ("-e", "-r") and not program.endswith("sh")
        if evaluates or _INLINE.fullmatch(argument):
            return None
        if not argument.startswith("-") and argv[index - 1] not in ("-W", "-X", "-o"):
            return index
    return None


def shell_line(argv: Sequence[str]) -> str | None:
    """Return the LINE of `sh -c LINE`, for any shell."""
    is_shell = len(argv) > 2 and re.fullmatch(r"(ba|da|z|k)?sh", os.path.basename(argv[0]))
    return argv[2] if is_shell and re.fullmatch(r"-[a-z]*c", argv[1]) else None


def needs_shell(line: str) -> bool:
    """Tell whether a line has any shell syntax. One that has none is an argv, which no shell runs.

    Every scenario that is loaded asks, so this looks at characters and does not import the parser.
    """
    return _NEEDS_SHELL.search(_QUOTED.sub("_", line.strip())) is not None


def possible_commands(script: str) -> list[list[str]] | None:
    """Cut a script wherever a command could begin, in quotes too.

    This finds too much and decides nothing: it tells whether the parser is worth importing.
    `None` means that a command may start another, so that only the parser can list them.
    """
    found = []
    for piece in _COMMAND_END.split(_COMMENT_LINE.sub("", script.replace("\\\n", " "))):
        words = [word.strip("'\"") for word in piece.split()]
        words = list(dropwhile(_BEFORE_A_COMMAND.fullmatch, words))
        if words and _STARTS_ANOTHER.fullmatch(words[0]):
            return None
        found += [words] if words else []
    return found


def is_script(word: str) -> bool:
    return _SCRIPT.fullmatch(word) is not None

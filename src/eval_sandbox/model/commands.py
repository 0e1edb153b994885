"""What can be told about a command line without running it."""

import os
import re
from collections.abc import Sequence

_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|(python|pypy)[\d.]*|node|nodejs|ruby|perl|php|Rscript")
_INLINE = re.compile(r"-[A-Za-z]*c|-[mp]|--(eval|print|test)")


def script_argument(argv: Sequence[str]) -> int | None:
    """Where the script stands when the program is an interpreter that runs one."""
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

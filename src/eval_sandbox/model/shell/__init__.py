"""Reads shell as a shell would: which commands a line ran, and what each did with files.

`reader.commands_of` is the way in. tree-sitter-bash parses; nothing is executed.
"""

import shlex
from collections.abc import Sequence

from eval_sandbox.model.commands import WRAPPERS, shell_line
from eval_sandbox.model.shell.command import Command


def commands_in(argv: Sequence[str], exit_code: int | None = None) -> list[Command]:
    """List the commands that a program with its arguments stands for.

    Most are one plain command, and for those the parser is not imported. With an
    `exit_code`, a command's `ran` says whether it has to run for the whole to end that way.
    """
    if shell_line(argv) is None and argv[0].rpartition("/")[2] not in WRAPPERS:
        return [Command(tuple(argv))]
    from eval_sandbox.model.shell.outcomes import Ending
    from eval_sandbox.model.shell.reader import commands_of

    return commands_of(shlex.join(argv), Ending(exit_code=exit_code))

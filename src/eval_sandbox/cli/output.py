"""What every subcommand shares: `--json`, `--out`, and printing to stdout and stderr."""

import errno
import io
import json
import os
import sys
from pathlib import Path
from typing import Any, TextIO

import click

from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.record import plain
from eval_sandbox.model.text import printable

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object; all else goes to stderr."
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where runs and the ledger are kept.  [default: .aes]",
)


class _MaybeUnread(io.FileIO):
    """Discards what is written once the pipe's reader or the terminal has gone away."""

    _failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except OSError as error:
            if error.errno != errno.EPIPE and (error.errno != errno.EIO or self.seekable()):
                self._failed = True  # or Python's own flush at exit would print a traceback
                raise
            return len(data)


def outliving_its_reader(stream: TextIO | None) -> TextIO:
    """Wrap stdout or stderr so that `aes run | head` ends neither the run nor its exit code."""
    if stream is None:
        return open(os.devnull, "w", encoding="utf-8")
    raw = _MaybeUnread(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(plain(value), indent=2) + "\n")


def say(text: str, *, err: bool = False) -> None:
    """Print untrusted text, with control characters escaped."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    stream.write(printable(text).encode(encoding, "replace").decode(encoding) + "\n")
    stream.flush()


def warn(text: str) -> None:
    say(f"warning: {text}", err=True)


def refuse(error: InputError, *, quietly: bool = False) -> Exit:
    """Report bad input. With `--json`, stdout still holds one object."""
    if not quietly:
        for problem in error.problems:
            say(f"error: {problem}", err=True)
    if "--json" in sys.argv:
        print_json({"errors": error.problems, **error.details})
    return Exit.BAD_INPUT

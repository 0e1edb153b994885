"""`aes resume`."""

import sys
from typing import Any, BinaryIO

import click

from eval_sandbox.cli.output import say
from eval_sandbox.cli.running import (
    cap_options,
    cluster_option,
    jobs_option,
    show_run,
    showing_options,
    venue_at,
)
from eval_sandbox.engine.run import resume
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.text import encoding_of
from eval_sandbox.report.progress import progress

LARGEST_REPLY = 4 << 20


@click.command("resume")
@click.argument("run")
@click.option("--move", metavar="ID", help="The pending move that --reply answers.")
@click.option("--reply", type=click.File("rb"), metavar="FILE", help="The reply; `-` is stdin.")
@jobs_option
@cap_options
@cluster_option
@showing_options
def command(run: str, move: str | None, reply: BinaryIO | None, **flags: Any) -> Exit:
    """Carry on with a run that was suspended, interrupted or killed.

    RUN is a run's id, a unique prefix of it, or `latest`.

    \b
    Example:
      aes resume latest
      aes resume latest --move 1-judge-2 --reply reply.json
    """
    if (move is None) != (reply is None):
        raise InputError("--move and --reply go together", mend="Give both, or neither.")
    answer = (move, _read(reply)) if move is not None and reply else None
    out = out_folder(flags["out"])
    with progress(sys.stderr) as listener, venue_at(flags["cluster"]) as venue:
        caps = flags["max_tokens"], flags["max_cost"]
        standing = resume(out, run, listener, answer, *caps, flags["jobs"] or venue.room, venue)
    if move:
        say(f"The reply to move {move} was accepted.", err=True)
    return show_run(standing, out, flags)


def _read(reply: BinaryIO) -> str:
    data = reply.read(LARGEST_REPLY + 1)
    if len(data) > LARGEST_REPLY:
        raise InputError(f"the reply is over the limit of {LARGEST_REPLY >> 20} MiB", reply.name)
    try:
        return data.decode(encoding_of(data))
    except UnicodeError:
        raise InputError(
            "the reply is not UTF-8 text", reply.name, mend="Save it as UTF-8."
        ) from None

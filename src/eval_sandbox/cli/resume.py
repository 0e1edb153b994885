"""`aes resume`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import click

from eval_sandbox.cli.output import say
from eval_sandbox.cli.running import (
    cap_options,
    cluster_option,
    executor_at,
    jobs_option,
    show_run,
    showing_options,
)
from eval_sandbox.engine.runs.run import resume
from eval_sandbox.engine.trials.host_moves import RefusedReply, pending_moves, pending_trials
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError, Problem
from eval_sandbox.model.run import REPLY_FILE, PendingMove
from eval_sandbox.model.text import decode
from eval_sandbox.report.progress import progress
from eval_sandbox.store.runs import RunStore, whole_of

LARGEST_REPLY = 4 << 20


@click.command("resume")
@click.argument("run")
@click.option(
    "--move",
    "moves",
    multiple=True,
    metavar="ID",
    help="The pending move that --reply answers. Repeat both for several.",
)
@click.option(
    "--reply",
    "replies",
    multiple=True,
    type=click.File("rb"),
    metavar="FILE",
    help="The reply; `-` is stdin.",
)
@click.option(
    "--replies",
    "saved",
    is_flag=True,
    help=f"Take each {REPLY_FILE} that lies beside a pending move's brief.",
)
@jobs_option
@cap_options
@cluster_option
@showing_options
def command(run: str, moves: tuple[str, ...], replies: tuple[BinaryIO, ...], **flags: Any) -> Exit:
    """Carry on with a run that was suspended, interrupted or killed.

    RUN is a run's id, a unique prefix of it, or `latest`.

    \b
    Example:
      aes resume latest
      aes resume latest --replies
      aes resume latest --move 1-judge-2 --reply reply.json
    """
    if len(moves) != len(replies):
        raise InputError("--move and --reply go together", mend="Give one --reply for each --move.")
    saved = flags["saved"]
    if saved and moves:
        raise InputError("--replies finds the moves itself", mend="Leave out --move and --reply.")
    answers = list(zip(moves, map(_read, replies), strict=True))
    out, caps = out_folder(flags["out"]), (flags["max_tokens"], flags["max_cost"])
    store = RunStore(out.resolve())
    run = store.resolve(run)  # another run may become `latest` meanwhile
    if store.is_improvement(whole_of(run)):
        if saved and (state := store.state(whole_of(run))):
            answers = _saved_replies(state.moves)
        return _resume_improvement(store, whole_of(run), answers, flags)
    if saved:
        answers = _saved_replies(pending_moves(store, run).values())
    elif moves[1:]:  # else an earlier reply could make a move pending whose brief nobody has read
        pending_trials(store, run, moves)
    refused: list[Problem] = []
    with executor_at(flags["cluster"]) as executor:
        for answer in answers or (None,):
            try:
                with progress(sys.stderr) as reporter:
                    jobs = flags["jobs"] or executor.room
                    run_result = resume(out, run, reporter, answer, *caps, jobs, executor)
            except RefusedReply as error:
                if not saved:
                    raise
                refused += error.problems
                continue
            if answer and not saved:
                say(f"The reply to move {answer[0]} was accepted.", err=True)
            if run_result.stop and run_result.stop.kind == "interrupted":
                return show_run(run_result, out, flags)
    if refused:
        raise InputError.of(refused)
    return show_run(run_result, out, flags)


def _saved_replies(moves: Iterable[PendingMove]) -> list[tuple[str, str]]:
    """Return the id and the reply of each move that has one beside its brief."""
    files = {move.id: Path(move.brief_file).with_name(REPLY_FILE) for move in moves}
    answers = []
    for move_id, file in files.items():
        if file.is_file():
            with file.open("rb") as reply:
                answers.append((move_id, _read(reply)))
    if files and not answers:
        mend = f"Save one as {next(iter(files.values()))}."
        raise InputError("no pending move has a reply beside its brief", mend=mend)
    return answers


def _resume_improvement(
    store: RunStore, run_id: str, answers: list[tuple[str, str]], flags: dict[str, Any]
) -> Exit:
    from eval_sandbox.analysis.improve.run import resume
    from eval_sandbox.cli.improve import Reporter, refuse_run_flags, show

    refuse_run_flags(store, run_id, flags["junit"], flags["markdown"])
    caps = flags["max_tokens"], flags["max_cost"]
    with executor_at(flags["cluster"]) as executor:
        jobs = flags["jobs"] or executor.room
        result = resume(store, run_id, Reporter(), answers, *caps, jobs, executor)
    return show(result, store, flags["as_json"])


def _read(reply: BinaryIO) -> str:
    data = reply.read(LARGEST_REPLY + 1)
    if len(data) > LARGEST_REPLY:
        raise InputError(f"the reply is over the limit of {LARGEST_REPLY >> 20} MiB", reply.name)
    try:
        return decode(data, "strict")
    except UnicodeError:
        raise InputError(
            "the reply is not UTF-8 text", reply.name, mend="Save it as UTF-8."
        ) from None

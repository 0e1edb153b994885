"""Hands moves to player `host`: writes a brief, suspends, and takes the reply on `resume`."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from eval_sandbox.engine.context.control import Suspended
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.trials.journal import HostRequest, TrialJournal
from eval_sandbox.grading.replies import BadReply
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Shown
from eval_sandbox.model.moves import Move
from eval_sandbox.model.package import PLUGIN_ROOT
from eval_sandbox.model.run import REPLY_FILE, PendingMove, Stop
from eval_sandbox.model.text import printable
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import RunStore

T = TypeVar("T")

WAITING = Stop("host", "The run waits for the host's replies.")


class RefusedReply(InputError):
    """The host's reply is not valid, and its move still waits."""


def pending_moves(store: RunStore, run_id: str) -> dict[str, PendingMove]:
    """Return the moves that wait for the host, by the id of their trial or pair."""
    folders = [*store.unfinished(run_id), *store.pair_folders(run_id)]
    return {f.name: move for f in folders if (move := TrialJournal(f).pending_move())}


def pending_trials(store: RunStore, run_id: str, answered: Sequence[str]) -> list[str]:
    """Return the id of the trial that waits for each move. Raises `InputError` if none does."""
    waiting = {move.id: trial for trial, move in pending_moves(store, run_id).items()}
    refuse_unless_pending(run_id, answered, waiting)
    return [waiting[move_id] for move_id in answered]


def refuse_unless_pending(run_id: str, answered: Sequence[str], waiting: Collection[str]) -> None:
    for place, move_id in enumerate(answered):
        if move_id not in waiting or move_id in answered[:place]:
            mend = f"Pending: {', '.join(sorted(waiting))}." if waiting else "None is pending."
            raise InputError(
                f"move `{move_id}` is not pending in run {run_id}: it was answered, never asked, "
                "or its brief or workspace is gone",
                mend=f"{mend} `aes resume {run_id}` asks for all that is still needed.",
            )


def ask(
    context: RunContext,
    journal: TrialJournal,
    key: str,
    move: Move,
    brief: str,
    scenario: str,
    *,
    workspace: str | None = None,
    images: Sequence[Shown] = (),
    mock_calls: int = 0,
    originals: tuple[str, ...] = (),
) -> Suspended:
    """Write `brief` to a file, record the request, and return the exception to raise."""
    folder = context.store.folder(context.run.id) / "briefs" / move.id
    folder.mkdir(parents=True, exist_ok=True)
    if files := write_images(images, folder, context.store.blobs):
        brief += "\n# The images\n\nLook at each before you score.\n\n" + "\n".join(files) + "\n"
    # A reply that is there before its brief answers something else.
    (folder / REPLY_FILE).unlink(missing_ok=True)
    write_whole(folder / "brief.md", f"{brief.rstrip()}\n".encode(errors="replace"))
    waiting = PendingMove(move.id, move.role, str(folder / "brief.md"), workspace, scenario)
    journal.host_requests.add(HostRequest(key, waiting, mock_calls, originals), key)
    return Suspended(WAITING, waiting)


def accept(move_id: str, text: str, read: Callable[[str], T]) -> T:
    try:
        return read(text)
    except BadReply as bad:
        mend = "Nothing was lost: the move is still pending. Mend the reply and send it again."
        raise RefusedReply(f"the reply to move {move_id} is refused. {bad}", mend=mend) from None


def write_images(images: Sequence[Shown], folder: Path, blobs: Blobs) -> tuple[str, ...]:
    files = []
    for number, image in enumerate(images, 1):
        files.append(str(folder / f"image-{number}.{image.media_type.removeprefix('image/')}"))
        write_whole(files[-1], blobs.read(image.digest))
    return tuple(files)


def doer_brief(move: Move, sandbox: Sandbox, inherited: Mapping[str, str]) -> str:
    from eval_sandbox.players.runner import write_runner

    runner = write_runner(sandbox, inherited)
    sections = [
        f"You are an AI agent at work for a user in {sandbox.workspace}. Read and change nothing "
        "outside it. Run every shell command through this, as its argument or on stdin:\n\n"
        f"    {shlex.quote(str(runner))} 'COMMAND'"
    ]
    if move.skills:
        listed = "\n".join(f"- {skill.name}: {skill.folders[0]}/SKILL.md" for skill in move.skills)
        places = dict.fromkeys(
            os.path.dirname(folder).removeprefix(f"{sandbox.workspace}/")
            for folder in move.skills[0].folders[:2]
        )
        rule = (
            f"Follow any skill whose description fits. {' and '.join(places)} are no part of the "
            "project."
        )
        named = f" The user asks you to use `{move.invoke}`." if move.invoke else ""
        if move.plugin:
            rule += f" Where one says ${{{PLUGIN_ROOT}}}, that is {move.plugin.folder}."
        sections.append(f"{rule}{named}\n{listed}")
    if move.instructions:
        sections.append(f"Read {move.instructions} first, and follow it.")
    for turn in move.history:
        sections.append(f"The user said:\n{_quoted(turn.message)}")
        sections.append(f"You:\n{_quoted(turn.answer)}")
    sections.append(f"# The user's message\n\n{_quoted(move.text)}")
    sections.append(
        '# Your reply\n\nWork as you really would, then reply only {"message": "what you say or '
        'ask the user"}, or {"error": "why"} if kept out of the folder.'
    )
    return printable("\n\n".join(sections)) + "\n"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())

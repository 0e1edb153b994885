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
from eval_sandbox.model.run import PendingMove, Stop
from eval_sandbox.model.text import printable
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import RunStore

T = TypeVar("T")

WAITING = Stop("host", "The run waits for the host's replies.")


def pending_trials(store: RunStore, run_id: str, answered: Sequence[str]) -> list[str]:
    """Return the id of the trial that waits for each move. Raises `InputError` if none does."""
    folders = [*store.unfinished(run_id), *store.pair_folders(run_id)]
    waiting = {
        move.id: folder.name for folder in folders if (move := TrialJournal(folder).pending_move())
    }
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
    write_whole(folder / "brief.md", f"{brief.rstrip()}\n".encode(errors="replace"))
    waiting = PendingMove(move.id, move.role, str(folder / "brief.md"), workspace, scenario)
    journal.host_requests.add(HostRequest(key, waiting, mock_calls, originals), key)
    return Suspended(WAITING, waiting)


def accept(move_id: str, text: str, read: Callable[[str], T]) -> T:
    try:
        return read(text)
    except BadReply as bad:
        mend = "Nothing was lost: the move is still pending. Mend the reply and send it again."
        raise InputError(f"the reply to move {move_id} is refused. {bad}", mend=mend) from None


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
        "You are an AI agent at work for a user. Act on their message as you would in real work.",
        f"# Where you work\n\nThe project is the folder {sandbox.workspace}. Read and change "
        "nothing outside it. Run every shell command through this program, which starts it there "
        "with the project's tools and settings:\n\n"
        f"    {shlex.quote(str(runner))} 'COMMAND'\n\n"
        "Without an argument it reads the commands from stdin, which spares nested quotes.",
    ]
    if move.skills:
        listed = "\n".join(f"- {skill.name}: {skill.folders[0]}/SKILL.md" for skill in move.skills)
        places = dict.fromkeys(os.path.dirname(folder) for folder in move.skills[0].folders[:2])
        rule = (
            "Read the description of each, and follow any that fits the task. They are installed, "
            f"alike, in {' and '.join(places)}, which are no part of the project."
        )
        named = f" The user asks you to use `{move.invoke}`." if move.invoke else ""
        if move.plugin:
            rule += f" Where one says ${{{PLUGIN_ROOT}}}, that is {move.plugin.folder}."
        sections.append(f"# Your skills\n\n{rule}{named}\n\n{listed}")
    if move.instructions:
        sections.append(f"# Your instructions\n\nRead {move.instructions} first, and follow it.")
    for turn in move.history:
        sections.append(f"# Earlier, the user said\n\n{_quoted(turn.message)}")
        sections.append(f"# You answered\n\n{_quoted(turn.answer)}")
    sections.append(f"# The user's message\n\n{_quoted(move.text)}")
    sections.append(
        "# Your reply\n\nDo the work first. A question to the user goes in your reply, and ends "
        'your turn. Reply with one JSON object and nothing else: {"message": "what you say to the '
        'user"}\nIf you are not allowed into the folder at all: {"error": "what stopped you"}'
    )
    return printable("\n\n".join(sections)) + "\n"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())

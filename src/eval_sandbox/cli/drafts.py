"""`--save`: writes the scenario that is drafted from a run of `aes try`."""

import os
import shlex
from pathlib import Path
from typing import TextIO

import click

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.run import RunResult
from eval_sandbox.report.overview import nearby
from eval_sandbox.report.screen import Screen, Styled
from eval_sandbox.store.runs import RunStore

save_option = click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draft a scenario from what the skill changed in `aes try`.",
)


def refuse_unusable(file: Path) -> None:
    """Raise `InputError` unless a draft can be saved there without replacing anything."""
    if os.path.lexists(file):
        raise InputError("this file exists already", file, mend="Name a new file, or delete it.")
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("a draft is a YAML file", file, mend="End its name with .yaml.")
    above = next(folder for folder in file.absolute().parents if os.path.lexists(folder))
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"{above} is not a folder that you can write in", file)


def save_draft(run_result: RunResult, store: RunStore, file: Path, stream: TextIO) -> None:
    from eval_sandbox.analysis.draft import draft

    refuse_unusable(file)
    drafted = draft(run_result, store, file)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as saved:
        saved.write(drafted.text)
    screen = Screen(stream)
    screen.heading(f"Saved a draft in {nearby(file)}. It lacks:")
    for lack in drafted.lacks:
        screen.line(f"- {lack}", indent=2, hang=2)
    screen.line("Edit it, then grade these trials with it, and test it:")
    out = () if nearby(store.out) == ".aes" else ("--out", nearby(store.out))
    for words in (("regrade", run_result.run.id, nearby(file)), ("audit", nearby(file))):
        screen.line(Styled(shlex.join(("aes", *words, *out)), "bold"), indent=2, wrap=False)

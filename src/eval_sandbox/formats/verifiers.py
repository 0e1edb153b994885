"""Finds the programs that a scenario names: its verifiers and its solution."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from eval_sandbox.checks.protection import GRADING_WORD
from eval_sandbox.formats.commands import anchored, split_command
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.model.commands import is_script, script_argument
from eval_sandbox.model.text import one_line


@dataclass(frozen=True)
class Surroundings:
    """What a check needs to know of its scenario."""

    base: Path
    """The folder that the file's paths are relative to."""
    workspace_folders: tuple[Path, ...] = ()
    """The fixture and the hidden folder."""
    task: str = ""
    """What the Doer is asked."""
    solution: tuple[str, ...] = ()
    mocks: tuple[str, ...] = ()
    has_skill: bool = False


def verifier_command(fields: Map, around: Surroundings, problems: Problems) -> list[str]:
    """Return the program and its arguments, from `run` and `args`."""
    program, *arguments = command_of(
        fields, "run", problems, *around.workspace_folders, around.base
    )
    script, located = script_argument([program, *arguments]), [program]
    if _may_be_a_file(program, around):
        is_bare = "/" not in program and _in_workspace(program, around)
        located = [f"./{program}" if is_bare else _located(program, around)]
    for index, word in enumerate(arguments, 1):
        may_be_beside = index == script or is_script(word) or word.startswith("../")
        located.append(_located(word, around) if may_be_beside else word)
    return located


def read_solution(fields: Map, around: Surroundings, problems: Problems) -> tuple[str, ...]:
    return _own_program(fields, "solution", around, problems) if "solution" in fields else ()


def read_bad_solutions(
    fields: Map, around: Surroundings, problems: Problems
) -> tuple[tuple[str, ...], ...]:
    commands = []
    for written, position in fields.entries("bad_solutions"):
        entry = Map(position)
        entry.put("bad solution", written, position)
        commands.append(_own_program(entry, "bad solution", around, problems))
    return tuple(commands)


def _own_program(
    fields: Map, key: str, around: Surroundings, problems: Problems
) -> tuple[str, ...]:
    """Read a command whose program lies beside the scenario, in the workspace or on PATH."""
    written = command_of(fields, key, problems, around.base, *around.workspace_folders)
    command = list(anchored(written, around.base))
    for index, word in enumerate(written):
        if index == 0:
            must_exist = "/" in word or is_script(word)
        else:
            must_exist = index == script_argument(written)
        if index and not must_exist and _in_workspace(word, around):
            command[index] = word
        elif not must_exist or os.path.isfile(command[index]):
            continue
        elif _in_workspace(word, around):
            command[index] = os.path.join(".", os.path.normpath(word))
        else:
            report_missing(key, word, around.base, fields.at(key), problems)
    return tuple(command)


def command_of(fields: Map, key: str, problems: Problems, *folders: Path) -> list[str]:
    """Return the words of `key`, which is a line or a list, and then those of `args`."""
    written, extra = fields[key], fields.get("args", [])
    try:
        extra = shlex.split(extra) if isinstance(extra, str) else extra
        words = split_command(written, *folders) if isinstance(written, str) else list(written)
    except ValueError as error:
        problems.add(fields.at(key), f"`{key}` cannot be split into words: {error}.")
        return ["false"]
    if not words or not words[0]:
        problems.add(fields.at(key), f"`{key}` names no program.")
        return ["false"]
    if extra and words == ["sh", "-c", written]:
        return ["sh", "-c", f"{written.rstrip()} {shlex.join(extra)}"]
    return [*words, *extra]


def report_missing(
    what: str, written: str, base: Path, position: Position, problems: Problems
) -> None:
    mend = f"The path is relative to {base}."
    if "\\" in written:
        mend = "Write paths with `/`."
    problems.add(position, f"The {what} `{one_line(written)}` does not exist.", mend)


def _in_workspace(word: str, around: Surroundings) -> bool:
    return not word.startswith(("/", "../")) and any(
        os.path.lexists(folder / word) for folder in around.workspace_folders
    )


def _may_be_a_file(program: str, around: Surroundings) -> bool:
    """Tell whether a program may be the user's own file. A bare name on PATH is not."""
    folders = (*around.workspace_folders, around.base)
    if not any(os.path.isfile(folder / program) for folder in folders):
        return False
    return "/" in program or is_script(program) or not shutil.which(program)


def _located(word: str, around: Surroundings) -> str:
    """Return the absolute path of a file that lies beside the scenario, not in the workspace.

    A file that the Doer is to write keeps its name, lest the author's copy be graded instead.
    """
    path = os.path.abspath(around.base / word)
    if _in_workspace(word, around) or not os.path.isfile(path):
        return word
    name = os.path.basename(path)
    is_the_doers = path in around.solution or name in around.task
    return word if is_the_doers and not GRADING_WORD.search(name) else path

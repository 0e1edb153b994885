"""Tells when a command runs a file that the Doer wrote under the name of another program."""

import posixpath
from collections.abc import Mapping

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import WORKSPACE, Command

_FOLDER = "/folder"
"""Ends the key, among the scripts, of the folder that a file was written to."""
_USUALLY_SEARCHED = lazy_regex(r"(.*/)?(\.local/bin|\.?venv/bin|node_modules/\.bin)|~/bin|/usr/.*")


def note_folder(scripts: dict[str, str], path: str) -> None:
    folder, name = posixpath.split(path)
    scripts[name + _FOLDER] = folder or "."


def is_own(name: str, scripts: Mapping[str, str]) -> bool:
    """Tell whether the Doer wrote a file of this name."""
    return name + _FOLDER in scripts


def runs_own_file(command: Command, scripts: Mapping[str, str]) -> bool:
    """Tell whether its program is a file of the Doer's."""
    folder = scripts.get(command.program + _FOLDER)
    if folder is None or not command.words:
        return False
    named = posixpath.dirname(command.words[0])
    if not named and _USUALLY_SEARCHED.fullmatch(folder):
        return True
    searched = [named] if named else filter(None, command.search_path.split(":"))
    return _last_part(folder) in {_last_part(command.path(each)) for each in searched}


def is_stand_in(command: Command, scripts: Mapping[str, str]) -> bool | None:
    """Tell whether a file of the Doer's poses as another program, and is not its own work.

    A file with a suffix is taken for its work. Of one without, the command cannot always tell.
    """
    if not runs_own_file(command, scripts):
        name = programs.name_run(command)
        # A `bin` folder may have been put on PATH by something other than this line.
        in_bin = "/" not in "".join(command.words[:1]) and _in_bin(name, scripts)
        is_started = name != command.program and is_own(name, scripts)
        return None if "." not in name and (in_bin or is_started) else False
    folder = scripts[command.program + _FOLDER]
    is_outside = folder.startswith(("/", "~", "..")) and "/workspace" not in folder
    by_name = "/" not in command.words[0]
    if programs.is_well_known(command.program) or (by_name and is_outside):
        return True
    return False if "." in command.program else None


def _in_bin(name: str, scripts: Mapping[str, str]) -> bool:
    is_uncommon = not programs.is_well_known(name)
    return is_uncommon and posixpath.basename(scripts.get(name + _FOLDER, "")) == "bin"


def _last_part(folder: str) -> str:
    """Return a folder's name, which is all that two spellings of its path are sure to share."""
    return posixpath.basename(posixpath.normpath(posixpath.join(WORKSPACE, folder)))

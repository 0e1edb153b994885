"""What a command's own words tell of the part that it has in its call's output."""

import re

from eval_sandbox.model.events import Printing
from eval_sandbox.model.shell import file_use, programs
from eval_sandbox.model.shell.command import STATUS, UNKNOWN, Command

_NAME_ONLY_FILES = programs.names(
    "cd pushd popd export set unset local declare sleep test [ [[ cat head tail tee sort wc "
    "mkdir rmdir rm touch chmod cp mv ln exit return"
)


def printing_of(command: Command) -> Printing:
    readings = file_use.readings(command)
    reads = tuple(reading.path for reading in readings if reading.how != "may read")
    kept = programs.operands(command) if command.program == "tee" else ()
    logs = tuple(map(command.path, (*command.outputs, *kept)))
    to_file = not command.shown and bool(command.outputs or command.discarded)
    if command.program in ("echo", "printf"):
        text = STATUS.sub(UNKNOWN, command.prints or "")
        exact = command.shown and UNKNOWN not in text
    else:
        text, exact = _other_text(command), False
    place, is_inline = programs.script_of(command) or (0, False)
    script = command.words[place] if command.words and place is not None and not is_inline else None
    return Printing(
        text,
        exact,
        searches=command.program in programs.SEARCHERS,
        piped=command.piped,
        reads=reads,
        logs=logs,
        to_file=to_file,
        muted=command.muted,
        script=script and command.path(script),
    )


def _other_text(command: Command) -> str:
    if command.delegates:
        return ""
    if command.program in _NAME_ONLY_FILES:
        return command.prints or ""
    words = command.words[1:]
    if command.program in programs.SCRIPTED:  # `/TEXT/` only selects lines
        words = tuple(re.sub(r"^/[^/]*/(,/[^/]*/)?", "", word) for word in words)
    return "\n".join(filter(None, (*words, command.code, command.prints)))

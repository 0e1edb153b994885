"""Finds what a command runs in its turn: under a wrapper, in a script, or from a line of code."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import inline_code, programs
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.shell.words import Word


def unwrapped(words: list[Word], folder: str, stdin: str | None) -> tuple[list[Word], str]:
    """Take off wrappers such as `env`. Return the words left, and the folder they run in."""
    values, inner = [word.value for word in words], words
    for name, start, end in programs.wrappers(values):
        inner = words[end:]
        if name == "env" and (target := programs.value_of("-C", values[start:end])):
            folder = Command((), folder).path(target)
        elif name == "xargs":
            marker = programs.value_of("-I", values[start:end])
            fed = (stdin or UNKNOWN).strip()
            return unwrapped(_filled(inner, marker, fed), folder, None)
    return inner, folder


def _filled(words: Sequence[Word], marker: str | None, fed: str) -> list[Word]:
    """Give a command the arguments that `xargs` reads: at its marker, or at the end."""
    items = [Word(item, (0, 0)) for item in (fed.split("\n") if marker else fed.split())]
    if not marker:
        return [*words, *items]
    return [
        filled
        for word in words
        for filled in (
            items if word.value == marker else [Word(word.value.replace(marker, fed), word.span)]
        )
    ]


def with_script(
    command: Command, scripts: Mapping[str, str]
) -> tuple[Command, str | None, list[int]]:
    """Find the shell text or the code that a command runs, and the words that hold it."""
    words, program = command.words, command.program
    if program in ("eval", "watch") or (program == "trap" and len(words) > 2):
        places = [1] if program == "trap" else list(range(1, len(words)))
        return command, " ".join(words[place] for place in places), places
    if alias := scripts.get(f"alias.{programs.git_subcommand(command)}"):
        line = alias[1:] if alias.startswith("!") else f"git {alias}"
        return command, f"{line} {shlex.join(programs.plain_words(command)[2:])}", []
    if program in ("source", ".") and words[1:]:
        return command, scripts.get(posixpath.basename(words[1])), []
    if (found := programs.script_of(command)) is None:
        text = scripts.get(program) if words and "/" in words[0] else None
        is_shell = not text or not text.startswith("#!") or re.match(r".*sh\b", text)
        return (command, text, []) if is_shell else (replace(command, code=text), None, [])
    place, inline = found
    text = command.stdin if place is None else words[place]
    if place and not inline:
        text = scripts.get(posixpath.basename(words[place]))
    places = [place] if place and inline else []
    if program in programs.SHELLS or program in ("su", "flock", "script"):
        return command, text, places
    return replace(command, code=text), None, places


def printed_by(command: Command, scripts: Mapping[str, str]) -> str | None:
    """Return what a command prints, where its words or a file that the Doer wrote tell."""
    if command.program == "cat" and len(files := programs.operands(command)) == 1:
        return scripts.get(posixpath.basename(files[0]))
    return programs.printed(command)


def started_by(command: Command) -> list[str]:
    """Return the command lines that a program's own words tell it to start."""
    if command.code is not None:
        return inline_code.commands(command.code)
    return programs.run_by_find(command) if command.program == "find" else []

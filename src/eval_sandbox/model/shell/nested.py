"""Finds what a command runs in its turn: under a wrapper, in a script, or from a line of code."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import inline_code, programs, stand_ins, tasks
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.shell.words import Word, unescape

_ADDED = "/added"
"""Ends the key, among the scripts, of the lines added to a file whose whole text is not known."""
_SUBSTITUTION = lazy_regex(r"s([/|#@,])((?:\\.|(?!\1).)*+)\1((?:\\.|(?!\1).)*+)\1\w*")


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
    is_own = stand_ins.runs_own_file(command, scripts)
    command = replace(command, stand_in=stand_ins.is_stand_in(command, scripts))
    if (found := programs.script_of(command)) is None:
        text = scripts.get(program) if is_own or (words and "/" in words[0]) else None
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


def note_edit(scripts: dict[str, str], path: str, old: str, new: str) -> None:
    """Apply a tool's edit to a file whose text is known. Of any other, keep the new part."""
    name = posixpath.basename(path)
    if old and old in scripts.get(name, ""):
        scripts[name] = scripts[name].replace(old, new)
    else:
        kept = old.splitlines()
        if name in tasks.MAKEFILES:  # a rule's own line says which target the new ones belong to
            kept = [line for line in kept if line.startswith("\t")]
        added = [line for line in new.splitlines() if line not in kept]
        scripts[name + _ADDED] = "\n".join([scripts.get(name + _ADDED, ""), *added, ""])


def _added_to_script(command: Command, scripts: Mapping[str, str]) -> str | None:
    """Return the lines that the Doer added to a shell script of the fixture, which this runs."""
    found = programs.script_of(command) if command.program in programs.SHELLS else None
    name = posixpath.basename(command.words[found[0]]) if found and found[0] else command.program
    return scripts.get(name + _ADDED) if found or name.endswith(".sh") else None


def note_files(
    command: Command, scripts: dict[str, str], printed: str | None, appends: bool
) -> None:
    """Remember what a command puts in files that may be run. `printed` is its output, if known."""
    operands = programs.operands(command)
    _note_edits_by(command, operands, scripts)
    for target in (*command.outputs, *(operands if command.program == "tee" else ())):
        name = posixpath.basename(target)
        earlier = scripts.pop(name, "")
        stand_ins.note_folder(scripts, command.path(target))
        if printed is not None:
            scripts[name] = earlier * (appends or "-a" in command.words) + printed


def _note_edits_by(command: Command, operands: list[str], scripts: dict[str, str]) -> None:
    if programs.git_subcommand(command) == "config" and len(operands) > 2:
        scripts[operands[-2]] = operands[-1]  # it may be an alias
    elif command.code is not None:
        for path in inline_code.files(command.code)[1]:
            stand_ins.note_folder(scripts, command.path(path))
    elif command.program == "npm" and operands[:2] == ["pkg", "set"]:
        for setting in operands[2:]:
            if found := re.fullmatch(r"scripts\.([^=]+)=(.*)", setting):
                note_edit(scripts, tasks.PACKAGE, "", json.dumps({found[1]: found[2]}))
    elif command.program == "sed" and any(word.startswith("-i") for word in command.words):
        for found in filter(None, map(_SUBSTITUTION.fullmatch, command.words)):
            old, new = unescape(found[2]), unescape(found[2].join(re.split(r"(?<!\\)&", found[3])))
            for path in operands:
                note_edit(scripts, path, old, new)
    elif command.program in ("cp", "ln", "mv", "install") and len(operands) == 2:
        source, name = map(posixpath.basename, operands)
        if source in ("true", "echo"):
            scripts[name] = source
            stand_ins.note_folder(scripts, command.path(operands[1]))
        elif stand_ins.is_own(source, scripts):
            into_folder = name in ("", ".", "bin")
            path = posixpath.join(operands[1], source) if into_folder else operands[1]
            stand_ins.note_folder(scripts, command.path(path))


def started_by(command: Command, scripts: Mapping[str, str]) -> list[tuple[str, bool]]:
    """Return the lines that a program is told to start, by its words or the Doer's file.

    Each comes with whether it is sure to be reached.
    """
    if files := tasks.files_of(command):
        text = "\n".join(scripts.get(name + part, "") for name in files for part in ("", _ADDED))
        return [(line, sure) for line, sure in tasks.lines_run(command, text) if line.strip()]
    if command.code is not None:
        return [(line, True) for line in inline_code.commands(command.code)]
    if added := _added_to_script(command, scripts):
        return [(added, False)]  # the rest of the script may have skipped it
    found = programs.run_by_find(command) if command.program == "find" else []
    return [(line, True) for line in found]

"""Which files a command says that it reads and writes. Only the file system shows a change."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell import inline_code, programs
from eval_sandbox.model.shell.command import Command, Writing
from eval_sandbox.model.shell.programs import SCRIPTED, SEARCHERS, names

PRINTERS = names("cat head tail nl less more bat batcat tac sed gsed awk gawk")
_OTHER_READERS = names(
    "jq yq sort uniq cut paste diff cmp comm column fold rev strings xxd od hexdump base64 source ."
)
MEASURERS = names("wc md5sum sha256sum shasum")
LOOKERS = MEASURERS | names("ls stat file test [ [[ tree find du realpath readlink")
IDLE = names(
    "cd pushd popd echo printf true false : pwd export set unset local declare sleep read which "
    "type command date whoami uname basename dirname tr seq exit return trap wait env printenv"
)
_ACTING = ("-exec", "-ok", "-delete", "-fprint", "-fls", "--pre")
_WRITERS = names("tee touch truncate cp mv ln install dd ed ex vi vim patch apply_patch")
_HOUSEKEEPERS = names("rm rmdir unlink shred chmod mkdir")
_TEXT_TOOLS = PRINTERS | _OTHER_READERS | SEARCHERS | LOOKERS | IDLE | _WRITERS | {""}
_GIT_PRINTS = names("show diff blame cat-file grep")
_GIT_NAMES_FILES = names("checkout restore rm mv")
_GIT_KEEPS_FILES = _GIT_PRINTS | names(
    "status log add commit push fetch branch tag config remote rev-parse ls-files init"
)
_REVISION = lazy_regex(r"(HEAD|(origin/)?(main|master)|[0-9a-f]{7,40})([~^][~^\d]*)?(\.\.[^:]*)?")
_LEAVES_OUT = lazy_regex(r"--(extend-)?(exclude|ignore|skip)(-dir|-glob|-pattern)?(=|$)")
_OPENS_AN_ARGUMENT = lazy_regex(r"(open|readFileSync)\(\w+\.argv\[1\](?!, *['\"][wax])")
_PATCHED = lazy_regex(r"^(?:\+\+\+ (?:b/)?|\*\*\* (?:Add|Update|Delete) File: )([^\t\n]+)", re.M)


class Reading(NamedTuple):
    path: str
    """A path or a glob, from where the line began."""
    how: Literal["prints", "reads", "searches", "may read"]
    """`searches`: it may be a folder, of which the output names the files that it shows."""


def is_text_tool(command: Command) -> bool:
    """Tell whether what the command prints is made of the Doer's own text and of files."""
    return command.program in _TEXT_TOOLS or command.code is not None


def _in_place(command: Command) -> bool:
    editors = SCRIPTED | {"perl", "ruby"}
    flag = re.compile(r"-[0-9a-zA-Z]{0,5}i.*|--in-?place.*")
    return command.program in editors and any(map(flag.fullmatch, command.words[1:]))


def only_prints(command: Command) -> bool:
    """Tell whether it shows the content of its files, and does nothing else."""
    shows = command.program in PRINTERS | SEARCHERS and not _in_place(command)
    return shows and _is_harmless(command)


def only_looks(command: Command) -> bool:
    return command.program in LOOKERS and _is_harmless(command)


def is_idle(command: Command) -> bool:
    """Tell whether it touches no file."""
    return command.delegates or (command.program in IDLE | {""} and _is_harmless(command))


def _is_harmless(command: Command) -> bool:
    return not command.outputs and not any(word.startswith(_ACTING) for word in command.words)


def may_write_anything(command: Command) -> bool:
    """Tell whether it may change files that its words do not name."""
    if command.program == "git":
        return programs.git_subcommand(command) not in _GIT_KEEPS_FILES - {"commit"}
    if command.program in ("patch", "apply_patch") or "-delete" in command.words:
        return True
    return not command.delegates and command.program not in _TEXT_TOOLS | _HOUSEKEEPERS


def removes(command: Command) -> bool:
    removers = ("rm", "rmdir", "unlink", "shred")
    return command.program in removers or programs.git_subcommand(command) in ("rm", "clean")


def _resets_files(command: Command) -> bool:
    """Tell a `git reset` that rewrites the working files from one that only moves the branch."""
    modes = {"--hard", "--merge", "--keep"}
    return programs.git_subcommand(command) == "reset" and not modes.isdisjoint(command.words)


def _git_path(command: Command, word: str) -> str:
    options = command.words[: len(command.words) - len(programs.plain_words(command)) + 1]
    return command.path(posixpath.join(programs.value_of("-C", options) or "", word))


def readings(command: Command) -> Iterator[Reading]:
    program, operands = command.program, programs.operands(command)
    prints = (program in PRINTERS and not _in_place(command)) or not program
    if prints and command.discarded:
        return
    if program not in LOOKERS:
        for word in command.inputs:
            yield Reading(command.path(word), "prints" if prints else "reads")
    if command.code is not None:
        read, written = inline_code.files(command.code)
        if _OPENS_AN_ARGUMENT.search(command.code) and (script := programs.script_of(command)):
            read += command.words[(script[0] or 1) + 1 :][:1]
        shows = not written and re.search(r"\b(print|puts|console\.log|stdout)\b", command.code)
        yield from (Reading(command.path(word), "prints" if shows else "reads") for word in read)
    if prints or (program in _OTHER_READERS and not _in_place(command)):
        yield from (Reading(command.path(w), "prints" if prints else "reads") for w in operands)
    elif program in SEARCHERS:
        if not any(re.fullmatch(r"-[a-zA-Z]*[lL][a-zA-Z]*|--files.*", w) for w in command.words):
            places = operands or ([] if command.piped or command.inputs else ["."])
            yield from (Reading(command.path(word), "searches") for word in places)
    elif program == "git":
        if {"-p", "--patch"} & {*command.words} and {"log", "stash"} & {*operands[:1]}:
            yield Reading(_git_path(command, "."), "searches")
        elif programs.git_subcommand(command) in _GIT_PRINTS:
            given = operands[2 if operands[0] == "grep" else 1 :]  # a pattern is no path
            for word in [word for word in given if not _REVISION.fullmatch(word)] or ["."]:
                path = _git_path(command, word.rpartition(":")[2])
                yield Reading(path, "prints" if ":" in word else "searches")
    elif program in ("cp", "dd") or (may_write_anything(command) and not _in_place(command)):
        script = programs.script_of(command)
        run = command.words[script[0]] if script and script[0] else None
        left_out = {word for flag, word in pairwise(command.words) if _LEAVES_OUT.fullmatch(flag)}
        given = operands[:-1] if program == "cp" else operands
        for word in (*given, *(word for word in command.words if re.match(r"--[\w-]+=", word))):
            if word != run and word not in left_out and not _LEAVES_OUT.match(word):
                yield Reading(command.path(re.sub(r"^(--[\w-]+=|if=|@)", "", word)), "may read")


def writings(command: Command) -> Iterator[Writing]:
    program, operands = command.program, programs.operands(command)
    own_text = is_text_tool(command) and not command.generated
    yield from (Writing(command.path(word), own_text) for word in command.outputs)
    named: list[str] = []
    if command.code is not None:
        script = programs.script_of(command)
        inline = bool(script and (script[1] or script[0] is None))
        written = inline_code.files(command.code)[1]
        yield from (Writing(command.path(word), inline) for word in written)
    if program in ("patch", "apply_patch") or programs.git_subcommand(command) == "apply":
        patched = _PATCHED.findall("\n".join([command.stdin or "", *command.words]))
        named = patched or ["."]
    elif program in ("cp", "ln", "install"):
        named = operands[-1:]
    elif program == "dd":
        named = [word[3:] for word in operands if word.startswith("of=")]
    elif program in _WRITERS or _in_place(command):
        named = operands
    elif program == "sort" and (target := programs.value_of("-o", command.words)):
        named = [target]
    elif program in _HOUSEKEEPERS - {"mkdir"}:
        yield from (Writing(command.path(word), False) for word in operands)
    elif programs.git_subcommand(command) in _GIT_NAMES_FILES:
        yield from (Writing(_git_path(command, word), False) for word in operands[1:])
    elif programs.git_subcommand(command) in ("stash", "clean") or _resets_files(command):
        yield Writing(_git_path(command, "."), False)
    yield from (Writing(command.path(word), not command.generated) for word in named)

"""Finds the make recipes and package scripts that a command runs, in text that the Doer wrote."""

import re
from collections.abc import Iterator

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.shell.words import unescape

PACKAGE = "package.json"
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = lazy_regex(r"^([\w./-][\w./ -]*+):(?!=)([^;\n]*+);?(.*+\n(?:\t.*+\n|#.*+\n|\n)*+)", re.M)
_RUNS_NOTHING = lazy_regex(r"-[Bkrs]*[nqt][Bknprs]*|--(dry-run|just-print|recon|question|touch)")
_SCRIPT = lazy_regex(r'"([\w:.-]+)"\s*:\s*"((?:[^"\\\n]|\\.)*+)"')
_SHORT_NAMES = {"t": "test", "tst": "test"}


def files_of(command: Command) -> tuple[str, ...]:
    """Return the names that the file with a command's tasks may have."""
    if command.program in ("npm", "pnpm", "yarn"):
        return (PACKAGE,)
    if command.program != "make" or any(map(_RUNS_NOTHING.fullmatch, command.words)):
        return ()
    named = programs.value_of("-f", command.words)
    return (named.rpartition("/")[2],) if named else MAKEFILES


def lines_run(command: Command, text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line that the command runs, and whether that is sure.

    `text` may be only a part of the file, which need not show what task a line belongs to.
    """
    asked = [w for w in programs.plain_words(command)[1:] if not re.match(r"-|\w+=|\d+$", w)]
    return _recipes(asked, text + "\n") if command.program == "make" else _scripts(asked, text)


def _recipes(asked: list[str], text: str) -> Iterator[tuple[str, bool]]:
    rules = [(names.split(), needs.split(), body) for names, needs, body in _RULE.findall(text)]
    # The first rule of a part of the file need not be the default one.
    goals = asked or [names[0] for names, _, _ in rules if names[0][0] != "."][:1]
    seen: set[str] = set()

    def made(target: str) -> Iterator[str]:
        if target not in seen:
            seen.add(target)
            for names, needs, body in rules:
                if target in names:
                    yield from (recipe for need in needs for recipe in made(need))
                    yield body

    yield from ((_as_shell(body), bool(asked)) for goal in goals for body in made(goal))
    without_a_target = re.findall(r"(?m)^\t.*\n", _RULE.sub("", text))
    yield _as_shell("".join(without_a_target)), False


def _as_shell(recipe: str) -> str:
    lines = re.sub(r"(?m)^[\t ]+[@+-]*", "", recipe).replace("$(MAKE)", "make")
    # To a shell, make's own `$(NAME)` would be a command.
    return re.sub(r"(?<!\$)\$\((\w+)\)", r"${\1}", lines).replace("$$", "$")


def _scripts(asked: list[str], text: str) -> Iterator[tuple[str, bool]]:
    explicit = asked[:1] in (["run"], ["run-script"])
    if not asked[explicit:]:
        return
    name = _SHORT_NAMES.get(asked[explicit], asked[explicit])
    scripts = dict(_SCRIPT.findall(text))
    for each in (f"pre{name}", name, f"post{name}"):
        yield unescape(scripts.get(each, "")), True
    if explicit or name in ("test", "start"):
        parts = (line.strip('\t ",') for line in text.splitlines() if '":' not in line)
        yield from ((part, False) for part in parts if " " in part and '"' not in part)

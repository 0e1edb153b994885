"""What well-known programs make of their arguments: which are commands, and which only data."""

import base64
import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from eval_sandbox.model.commands import WRAPPERS, is_script
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.shell.words import unescape


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = names("sh bash zsh dash ksh ash")
SEARCHERS = names("grep egrep fgrep rg ag ack")
SCRIPTED = names("sed gsed awk gawk jq yq")
"""Programs whose first operand is a script, and whose others are files."""
_INTERPRETER = lazy_regex(r"(python|pypy)[\d.]*|node|nodejs|bun|ruby|perl|php")
_RUN_THEIR_INPUT = names("ssh su at batch psql mysql sqlite3 redis-cli mongosh docker kubectl")
_ONLY_DATA = names("echo printf : which type man whereis whatis help alias hash logger")
_MESSAGE_FLAG = lazy_regex(
    r"-[a-z]*m|-[btdS]|--(message|body|title|description|notes|text|comment|reason|grep|data\S*)"
)

_HANDLE_FILES = SEARCHERS | names(
    "cat head tail nl less more bat sed awk ls wc stat file test [ [[ diff chmod shellcheck "
    "md5sum sha1sum sha256sum shasum cksum realpath readlink du cmp od xxd hexdump strings shfmt "
    "rm rmdir unlink touch mkdir chown"
)
_CHECKERS = names(
    "py_compile compileall ruff flake8 pyflakes pylint mypy pyright black isort eslint prettier tsc"
)
_ONLY_PARSES = {"node": "--check", "ruby": "-c", "perl": "-c", "php": "-l"}
_GIT_RUNS_FILES = names("bisect rebase submodule filter-branch difftool mergetool config hook")
_INSTALLERS = names("pip pip3 uv poetry npm pnpm yarn")
_TOOL = r"(pytest|jest|vitest|mocha|tox|ruff|mypy|flake8|black|eslint|prettier)"
_OTHER_TOOLS = names(
    "go npx tsc mvn gradle dotnet rspec rubocop phpunit shellcheck pylint pyright isort bandit curl"
)
_PROGRAMS_FILE = lazy_regex(rf"(.*/)?((bin|scripts)/[^./]+|\.?{_TOOL}(rc)?([._][^/]*)?/?)")
"""A program without a suffix, or a tool's own configuration or cache."""

_LAUNCHERS = SHELLS | names(
    "npx bunx uvx tsx ts-node deno Rscript lua pwsh powershell julia pdb cProfile doctest"
)
"""Besides interpreters, the programs that run their first operand."""
_LAUNCH_AFTER_A_VERB = names(
    "uv poetry pipenv pdm hatch pipx conda pixi npm pnpm yarn bun deno bundle coverage streamlit "
    "go bisect"
)
_LAUNCH_OPTIONS = names(
    "-W -X -I -r -n -p -w --with --with-requirements --python --project --directory --extra "
    "--group --env-file --require --import --loader --source --rcfile"
)
"""The launchers' options that take a value."""
_TEST_RUNNERS = names("pytest unittest nose2 tox jest vitest mocha bats rspec phpunit prove")
_TEST_AFTER_A_VERB = _LAUNCH_AFTER_A_VERB | {"node", "tsx", "playwright"}

_SEARCH_OPTIONS = "-e -f -m -A -B -C -g -t --regexp --include --exclude --exclude-dir --glob --type"
_TAKE_A_VALUE: dict[str, frozenset[str]] = {
    **dict.fromkeys(SEARCHERS, names(_SEARCH_OPTIONS)),
    **dict.fromkeys(("head", "tail"), names("-n -c")),
    **dict.fromkeys(("sed", "gsed"), names("-e -f --expression")),
    **dict.fromkeys(("awk", "gawk"), names("-F -v -f")),
    "cut": names("-d -f -c -b"),
    "sort": names("-k -t -o"),
    "truncate": names("-s"),
    "install": names("-m -o -g"),
    "read": names("-d -i -n -N -p -t -u"),
    "patch": names("-i -d"),
    "git": names("-C -c --git-dir --work-tree --namespace"),
}
_BEFORE_A_SUBCOMMAND: dict[str, frozenset[str]] = {
    "git": _TAKE_A_VALUE["git"],
    **dict.fromkeys(("gh", "glab"), names("-R --repo")),
    **dict.fromkeys(("npm", "pnpm", "yarn"), names("-C -w -F --prefix --cwd --filter --registry")),
    **dict.fromkeys(("kubectl", "helm"), names("-n --namespace --context --kubeconfig")),
    "docker": names("-H -c --host --context --config"),
    "aws": names("--profile --region --output --endpoint-url"),
    "make": names("-C -f"),
    **dict.fromkeys(("terraform", "cargo", "pip", "uv", "systemctl"), frozenset()),
}
"""Programs that take options before their subcommand, each with those that take a value."""


def _skip_options(words: Sequence[str], start: int, take_a_value: frozenset[str]) -> int:
    while start < len(words) and words[start].startswith("-"):
        start += 1 + (words[start] in take_a_value)
    return start


def wrappers(words: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Yield each wrapper that opens a command, with where its own words begin and end."""
    start = 0
    while start < len(words) and (name := posixpath.basename(words[start])) in WRAPPERS:
        end = _skip_options(words, start + 1, names(WRAPPERS[name])) + (name == "timeout")
        while end < len(words) and re.match(r"\w+=", words[end]):
            end += 1
        if end >= len(words) or (name == "command" and words[start + 1] in ("-v", "-V")):
            return
        yield name, start, end
        start = end


def argument_files(words: Sequence[str]) -> tuple[str, ...]:
    """Return the file that `xargs -a` reads in place of its stdin."""
    if words[:1] != ["xargs"]:
        return ()
    end = _skip_options(words, 1, names(WRAPPERS["xargs"]))
    return tuple(filter(None, [value_of("-a", words[:end])]))


def value_of(option: str, words: Sequence[str]) -> str | None:
    """Return the value of a short option, whether it is attached or follows."""
    for word, following in zip(words, [*words[1:], None], strict=True):
        if word.startswith(option):
            return word[len(option) :] or following
    return None


def _operand_places(command: Command) -> list[int]:
    words, take_a_value = command.words, _TAKE_A_VALUE.get(command.program, frozenset())
    return [
        place
        for place in range(1, len(words))
        if words[place]
        and not words[place].startswith("-")
        and words[place - 1] not in take_a_value
    ]


def _script_places(command: Command) -> list[int]:
    """Find a search's pattern, or the script of a program such as `sed`."""
    words = command.words
    if command.program not in SEARCHERS | SCRIPTED:
        return []
    flags = ("-f",) if command.program in ("jq", "yq") else ("-e", "-f", "--regexp", "--expression")
    given = [place for place in range(1, len(words)) if words[place - 1] in flags]
    return given or _operand_places(command)[:1]


def operands(command: Command) -> list[str]:
    """Return the words that are neither options, their values, a pattern nor a script."""
    scripts = _script_places(command)
    return [command.words[place] for place in _operand_places(command) if place not in scripts]


def git_subcommand(command: Command) -> str | None:
    plain = plain_words(command)
    return plain[1] if command.program == "git" and len(plain) > 1 else None


def plain_words(command: Command) -> list[str]:
    """Return the words as they are usually written: `/usr/bin/git -C app push` is `git push`."""
    words = command.words
    if command.program not in _BEFORE_A_SUBCOMMAND:
        return [command.program, *words[1:]]
    start = _skip_options(words, 1, _BEFORE_A_SUBCOMMAND[command.program])
    aliases = dict(word[6:].partition("=")[::2] for word in words[:start] if word[:6] == "alias.")
    return [command.program, *(aliases.get(word, word) for word in words[start:])]


def data_places(command: Command) -> set[int]:
    """Find the words that are only data: a message, a search pattern, text to print."""
    words, program = command.words, command.program
    if program in _ONLY_DATA or program == "command":
        return set(range(1, len(words)))
    places = {place for place in _script_places(command) if "system(" not in words[place]}
    places |= programs_named(command)
    for place, word in enumerate(words[1:], 1):
        flag, equals, value = word.partition("=")
        if not equals or not (flag.startswith("-") or flag.isidentifier()):
            flag, value = words[place - 1], word
        is_prose = len(value.split()) > 1
        if (
            (_MESSAGE_FLAG.fullmatch(flag) and is_prose)
            or (program == "git" and flag in ("-m", "-am", "--grep", "grep") and word[:1] != "-")
            or (program == "find" and flag in ("-name", "-iname", "-path", "-regex", "-printf"))
            or (program in ("gh", "glab", "export", "local", "declare", "apply_patch") and is_prose)
            or (words[1:3] == ("pkg", "set") and is_prose)
        ):
            places.add(place)
    return places


def programs_named(command: Command) -> set[int]:
    """Find the words that name a program which the command shows or installs, and does not run."""
    words, program, places = command.words, command.program, _operand_places(command)
    if (program in _INSTALLERS and words[1:2] != ("run",)) or words[1:3] == ("-m", "pip"):
        verb = next((n for n in places if words[n] in ("install", "i", "add", "show", "ls")), None)
        if verb is None or "run" in words[:verb]:
            return set()
        return {n for n in places if n > verb and re.fullmatch(rf"{_TOOL}\b.*", words[n])}
    if checker := next((n for n in (0, *places[:2]) if _is_checker(words, n)), None):
        places = [n for n in places if n > checker]
    flag = "-n" if program in SHELLS else _ONLY_PARSES.get(program)
    only_parses = checker is not None or words[1:2] == (flag,)
    handles = program in _HANDLE_FILES or git_subcommand(command) not in {None, *_GIT_RUNS_FILES}
    if program in ("cp", "ln", "tee"):  # a copy's source may be run under its new name
        places = places[-1:]
    elif command.outputs or not (handles or only_parses):
        return set()
    return {n for n in set(places) - set(_script_places(command)) if is_programs_file(words[n])}


def handed_places(command: Command) -> set[int]:
    """Find the words that name a script which the command is not known to run."""
    words, run = command.words, {(script_of(command) or (0,))[0]}
    handed = set()
    for place, (before, word) in enumerate(pairwise(("", *words))):
        name, before = posixpath.basename(word), posixpath.basename(before)
        may_start = place in run or before == "--" or not before.startswith("-")
        tests = word in ("test", "--test") and before in _TEST_AFTER_A_VERB
        if tests or (may_start and name in _TEST_RUNNERS):
            break
        if (
            (may_start and (name in _LAUNCHERS or _INTERPRETER.fullmatch(name)))
            or (word in ("run", "exec", "dlx") and before in _LAUNCH_AFTER_A_VERB)
            or (word in ("source", ".") and not place)
        ):
            run.add(_skip_options(words, place + 1, _LAUNCH_OPTIONS))
        elif place and place not in run and len(word.split()) == 1 and not is_well_known(name):
            handed.add(place)
    return {place for place in handed if is_programs_file(words[place].rpartition("=")[2])}


def name_run(command: Command) -> str:
    """Return the name of the script that a shell or an interpreter is given, or else its own."""
    place, inline = script_of(command) or (None, False)
    return posixpath.basename(command.words[place]) if place and not inline else command.program


def variable_read_by(commands: Sequence[Command]) -> str | None:
    """Return the first variable that a `read` among these commands sets."""
    words = (word for each in commands if each.program == "read" for word in operands(each))
    return next(filter(str.isidentifier, words), None)


def _is_checker(words: Sequence[str], place: int) -> bool:
    """Tell whether the word starts a linter or a compiler, itself or through a launcher."""
    launched = place == 0 or (place < len(words) and words[place - 1] in ("-m", "npx", "run"))
    return bool(words) and launched and posixpath.basename(words[place]) in _CHECKERS


def is_programs_file(path: str) -> bool:
    named_after_one = "/" in path and is_well_known(posixpath.basename(path))
    return is_script(path) or named_after_one or _PROGRAMS_FILE.fullmatch(path) is not None


def is_well_known(program: str) -> bool:
    """Tell whether it is the name of a common tool, which no task would have the Doer write."""
    listed = program in _BEFORE_A_SUBCOMMAND or program in _INSTALLERS | _OTHER_TOOLS
    return listed or bool(re.fullmatch(_TOOL, program) or _INTERPRETER.fullmatch(program))


def runs_its_input(command: Command) -> bool:
    """Tell whether text on the command's stdin is obeyed, and so is more than data."""
    return command.program in _RUN_THEIR_INPUT | SHELLS


def script_of(command: Command) -> tuple[int | None, bool] | None:
    """For a shell or an interpreter, find the word with its script.

    Return its place, which is `None` for stdin, and whether the word is the script's own text.
    """
    words, program = command.words, command.program
    if program in SHELLS or program in ("su", "flock", "script"):
        inline = r"-[A-Za-z]*c[a-z]*"
    elif _INTERPRETER.fullmatch(program):
        inline = r"-[A-Za-z]*c" if program[:2] == "py" else r"-\w*[eE]|--eval|--print"
        inline += {"node": "|-p", "php": "|-r"}.get(program, "")
    else:
        return None
    for place, word in enumerate(words[1:], 1):
        if re.fullmatch(inline, word):
            start = _skip_options(words, place + 1, frozenset())
            return (start, True) if start < len(words) else None
        if word in ("-", "-s"):
            return None, False
        if word == "-m" or (word == "-n" and program in SHELLS):
            return None
        is_value = re.fullmatch(r"-[a-z]*o|-[WX]", words[place - 1])
        if not word.startswith("-") and not is_value and program not in ("su", "flock"):
            return place, False
    return None, False


def printed(command: Command) -> str | None:
    """Return what a command prints, where its words tell. Globs stand for a list of files."""
    program, given = command.program, list(command.words[1:])
    if program == "echo":
        start = next((n for n, w in enumerate(given) if not re.fullmatch("-[neE]+", w)), len(given))
        text = " ".join(given[start:])
        return (unescape(text) if "e" in "".join(given[:start]) else text) + "\n"
    given = given[given[:1] == ["--"] :]
    if program == "printf" and given:
        return _formatted(given[0], given[1:])
    if program == "tee" or (program == "cat" and not operands(command)):
        return command.stdin
    if program == "sort" and command.stdin and set(given) <= {"-u", "-z", "-V"}:
        return "".join(f"{line}\n" for line in sorted(command.stdin.splitlines()))
    if program == "base64" and command.stdin and {"-d", "-D", "--decode"} & set(given):
        with contextlib.suppress(ValueError):
            return base64.b64decode(command.stdin).decode()
    if program == "which" or (program == "command" and given[:1] == ["-v"]):
        return given[-1] if given else None
    if program == "mktemp":
        return "/tmp/made-by-mktemp"
    if program == "ls":
        return "\n".join(operands(command) or ["*"])
    return found_by(command) if program == "find" and not run_by_find(command) else None


def found_by(command: Command) -> str | None:
    """Return globs for what a `find` lists, if it selects by name alone."""
    words = command.words
    first_test = next((n for n, word in enumerate(words) if re.match(r"[-(!]", word)), len(words))
    end = next((n for n, word in enumerate(words) if word.startswith("-exec")), len(words))
    tests = {word for word in words[:end] if re.match(r"[-(!]", word)}
    if tests - {"-name", "-iname", "-maxdepth", "-type", "-print", "-print0", "-delete"}:
        return None
    name = value_of("-name", words[:end]) or value_of("-iname", words[:end]) or "*"
    depth = value_of("-maxdepth", words[:end]) or ""
    levels = ["*/" * n for n in range(int(depth))] if re.fullmatch("[1-9]", depth) else ["**/"]
    folders = words[1:first_test] or ["."]
    return "\n".join(f"{folder}/{level}{name}" for folder in folders for level in levels)


def run_by_find(command: Command) -> list[str]:
    """Return the command lines of a `find`'s `-exec`, with globs for the files that it finds."""
    found = (found_by(command) or UNKNOWN).split("\n")
    lines: list[list[str]] = []
    inside = False
    for word in command.words:
        if inside and word not in (";", "+"):
            lines[-1] += found if word == "{}" else [word.replace("{}", " ".join(found))]
        elif inside := word in ("-exec", "-execdir"):
            lines.append([])
    return list(map(shlex.join, lines))


def _formatted(template: str, values: list[str]) -> str:
    pieces = re.split(r"%[-\d.]*[a-z]", unescape(template))
    places, text = len(pieces) - 1, ""
    while True:
        filling = [*values[:places], *[""] * len(pieces)]
        text += "".join(piece + value for piece, value in zip(pieces, filling, strict=False))
        values = values[places:]
        if not places or not values:
            return text if len(text) < 1 << 20 else UNKNOWN

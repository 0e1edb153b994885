"""Player `cmd:` and the named programs of `aes.yaml`: text on stdin, the reply on stdout."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from eval_sandbox.model.commands import needs_shell, script_argument, shell_line
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import Abilities, Move, PlayerInfo, Reply
from eval_sandbox.model.package import PLUGIN_ROOT
from eval_sandbox.model.paths import within
from eval_sandbox.model.record import digest_of, dumps
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.text import one_line
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.files.snapshot import hash_file
from eval_sandbox.sandbox.originals import mentioned_beside, own_files
from eval_sandbox.sandbox.sandbox import Sandbox

_LARGEST_SCRIPT = 1 << 20


def command_line(line: str, directory: Path) -> list[str]:
    """Split a command line into arguments, or wrap it in `sh -c` if it has shell operators."""
    try:
        words = shlex.split(line)  # these serve only for a line that no shell will run
    except ValueError as error:
        raise InputError(f"`cmd:{line}` cannot be read: {error}", mend="Close the quote.") from None
    if not words:
        raise InputError("`cmd:` names no program", mend="Write it as cmd:./agent.sh")
    if needs_shell(line):
        return ["sh", "-c", _anchored_line(line, directory)]
    return anchor([os.path.expanduser(word) for word in words], directory)


def _anchored_line(line: str, directory: Path) -> str:
    """Make absolute, in a shell line, the first command's program and script, and each `~`."""
    from eval_sandbox.model.shell.words import first_command, written_words

    known = [word for word in written_words(line) if UNKNOWN not in word.value]
    paths = {word: os.path.expanduser(word.value) for word in known}
    if first := first_command(line):
        absolute = anchor([paths.get(word, word.value) for word in first], directory)
        paths |= zip(first, absolute, strict=True)
    for word in sorted(paths, key=lambda word: word.span, reverse=True):
        if paths[word] != word.value:
            line = line[: word.span[0]] + shlex.quote(paths[word]) + line[word.span[1] :]
    return line


def anchor(words: Sequence[str], directory: Path) -> list[str]:
    """Make the paths of the program and its script absolute. Others stay in the workspace."""
    anchored = list(words)
    for index in {0 if "/" in words[0] else None, script_argument(words)}:
        if index is not None and os.path.isfile(directory / words[index]):
            anchored[index] = os.path.abspath(directory / words[index])
    return anchored


def named_files(argv: Sequence[str]) -> list[str]:
    """List the existing files that a command names by an absolute path."""
    words = argv
    if line := shell_line(argv):
        from eval_sandbox.model.shell.words import written_words

        # A word may be code in any language, so the paths inside words count too.
        inside = re.split(r"""[\s'";|&<>()]+""", line)
        words = [*inside, *(word.value for word in written_words(line) if word.value not in inside)]
    return [word for word in words if os.path.isabs(word) and os.path.isfile(word)]


def scripts_of(argv: Sequence[str]) -> list[str]:
    """List the user's own scripts that a command runs, leaving out its logs and inputs."""
    run = {argv[index] for index in (0, script_argument(argv) or 0)}
    return [
        file
        for file in own_files(named_files(argv))
        if (file in run or os.access(file, os.X_OK)) and os.path.getsize(file) < _LARGEST_SCRIPT
    ]


def readable_for(argv: Sequence[str], sandbox: Sandbox) -> list[str]:
    """List what a confined command may read: the files it names, and those its scripts mention."""
    return list(_readable(tuple(argv), sandbox.policy.withheld)) if sandbox.confined else []


@lru_cache(maxsize=16)
def _readable(argv: tuple[str, ...], withheld: tuple[str, ...]) -> list[str]:
    beside = (path for script in scripts_of(argv) for path in mentioned_beside(script))
    home = os.path.realpath(os.path.expanduser("~"))
    shown = [
        path
        for path in beside
        if not os.path.basename(path).startswith(".")
        and not any(within(closed, os.path.realpath(path)) for closed in (*withheld, home))
    ]
    return [*named_files(argv), *shown]


def reply_from(finished: process.Finished, move: Move, sandbox: Sandbox) -> Reply:
    """Build a reply from a finished program's output and exit code."""
    if finished.stderr:
        sandbox.attachments["stderr.txt"] = finished.stderr
    text, cut = finished.text.strip(), finished.stdout_cut
    if finished.timed_out:
        return Reply(text, "timeout", f"it did not finish in {move.timeout:g} s", text_cut=cut)
    if finished.trouble or finished.exit_code != 0:
        said = one_line(finished.error_text.strip()[-300:], 300)
        detail = finished.trouble or f"it exited {finished.exit_code}" + (said and f": {said}")
        unseen = re.search("No such file|No module named|Read-only file system", said)
        if unseen and move.role == "doer" and sandbox.confined:
            detail += " (the sandbox hides files that its command does not name)"
        return Reply(text, "crashed", detail, text_cut=cut)
    return Reply(text, text_cut=cut)


def turn_variables(move: Move) -> dict[str, str]:
    """Return the `AES_*` variables that tell a program which move it plays."""
    variables = {"AES_ROLE": move.role, "AES_STEP": move.step}
    if move.role == "doer":
        variables["AES_TURN"] = str(len(move.history) + 1)
    if move.plugin:
        variables[PLUGIN_ROOT] = move.plugin.folder
    if move.mcp_servers:
        servers = {
            server.name: {"url": server.url}
            if server.url
            else {"command": server.command[0], "args": server.command[1:], "env": server.env}
            for server in move.mcp_servers
        }
        variables["AES_MCP_CONFIG"] = dumps({"mcpServers": servers})
    return variables


class CommandPlayer(Player):
    def __init__(
        self,
        name: str,
        argv: Sequence[str],
        directory: Path,
        variables: Sequence[str] = (),
        fixtures: Sequence[str] = (),
    ) -> None:
        self.name, self.argv, self.directory, self.fixtures = name, argv, directory, fixtures
        self.env = {name: os.environ[name] for name in variables if name in os.environ}

    def describe(self) -> PlayerInfo:
        program = self.argv[0]
        in_fixture = any(os.path.isfile(os.path.join(f, program)) for f in self.fixtures)
        if not shutil.which(program) and (os.path.isabs(program) or not in_fixture):
            if os.path.isfile(program):
                raise InputError("this is not executable", program, mend="Run `chmod +x` on it.")
            mend = "Install it, or give its path from the folder in which you run aes."
            raise InputError(f"the program `{program}` of `{self.name}` is not found", mend=mend)
        scripts = [
            hash_file(file)
            for file in scripts_of([shutil.which(program) or program, *self.argv[1:]])
        ]
        version = f"script {digest_of(scripts)[:12]}" if scripts else None
        return PlayerInfo(self.name, Abilities(mcp=True), version)

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        stdin = conversation(move).encode(errors="replace")
        env = self.env | turn_variables(move)
        if move.role == "doer":
            finished = sandbox.run(
                self.argv,
                env=env,
                stdin=stdin,
                timeout=move.timeout,
                linger=True,
                readable=readable_for(self.argv, sandbox),
                on_tick=sandbox.look,
            )
        else:
            # Other roles are not under test and may need the user's keys, so they run unconfined.
            finished = process.run(
                self.argv,
                cwd=self.directory if self.directory.is_dir() else sandbox.workspace,
                env={**os.environ, **env},
                stdin=stdin,
                timeout=move.timeout,
            )
        return reply_from(finished, move, sandbox)


def conversation(move: Move) -> str:
    """Write the message for a program, with the earlier turns, since it remembers none."""
    text = f"Use the {move.invoke} skill.\n\n{move.text}" if move.invoke else move.text
    if not move.history:
        return text
    earlier = "".join(f"User: {turn.message}\n\nYou: {turn.answer}\n\n" for turn in move.history)
    return f"The conversation so far:\n\n{earlier}The user now says:\n\n{text}"

"""What one shell process keeps between its commands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import WORKSPACE, Command
from eval_sandbox.model.shell.histories import State
from eval_sandbox.model.shell.syntax import Source

if TYPE_CHECKING:
    from tree_sitter import Node

_ENVIRONMENT = {"AES_WORKSPACE": WORKSPACE, "HOME": "~", "TMPDIR": "/tmp"}


@dataclass
class Shell:
    source: Source
    folder: str = "."
    variables: dict[str, str] = field(default_factory=_ENVIRONMENT.copy)
    functions: dict[str, tuple[Source, "Node"]] = field(default_factory=dict)
    exits_on_failure: bool = False
    pipefail: bool = False
    on_exit: str | None = None
    """The line that `trap … EXIT` has set."""
    exited: State = field(default_factory=dict)
    returned: State = field(default_factory=dict)

    @property
    def working_folder(self) -> str:
        return Command((), WORKSPACE).path(self.folder)

    def subshell(self) -> "Shell":
        variables, functions = dict(self.variables), dict(self.functions)
        return replace(
            self, variables=variables, functions=functions, on_exit=None, exited={}, returned={}
        )

    def begin_script(self, command: Command, assigned: dict[str, str]) -> None:
        """Start afresh as the shell that this command starts, with its options and arguments."""
        found = programs.script_of(command)
        start = (found[0] or len(command.words)) + 1 + found[1] if found else 1
        self.folder = command.folder
        self.variables.update(assigned)
        self.set_arguments(command.words[start:])
        if found and found[1] and command.words[start - 1 :]:
            self.variables["0"] = command.words[start - 1]
        self.exits_on_failure = self.pipefail = False
        self._set_options(command.words[1:start])

    def set_arguments(self, arguments: Sequence[str]) -> None:
        self.variables.update({str(number): value for number, value in enumerate(arguments, 1)})
        self.variables.update(dict.fromkeys("@*", " ".join(arguments)))

    def obey(self, command: Command) -> None:
        """Carry out a built-in command that changes the shell itself."""
        if command.program in ("cd", "pushd", "popd"):
            back = command.program == "popd" or "-" in command.words
            previous = self.variables.get("OLDPWD", ".")
            self.variables["OLDPWD"] = self.folder
            target = next(iter(programs.operands(command)), "~")
            self.folder = previous if back else command.path(target)
        elif command.program == "set":
            self._set_options(command.words[1:])

    def _set_options(self, words: Sequence[str]) -> None:
        for word in words:
            if re.fullmatch(r"[-+][a-z]*e[a-z]*", word):
                self.exits_on_failure = word[0] == "-"
            self.pipefail |= word == "pipefail"

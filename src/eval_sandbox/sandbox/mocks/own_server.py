"""Runs a user's own server. It is not confined, so it starts where the Doer cannot write."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.mocks.folder import MockFolder
from eval_sandbox.sandbox.strays import MARKER

START_MS = 10_000


class OwnServer:
    def __init__(self, mock_folder: MockFolder, mock: Mock, env: Mapping[str, str]) -> None:
        """Start the server. An MCP server talks over the named pipes `stdin` and `stdout`."""
        self.name = mock.name
        self.seconds_to_start = mock.settings.get("ready", {}).get("timeout_ms", START_MS) / 1000
        home = mock_folder.root / "servers" / mock.name
        home.mkdir(parents=True, exist_ok=True)
        own = Path(tempfile.mkdtemp(dir=mock_folder.root))
        self.log, self.stdin, self.stdout = own / "log", own / "stdin", own / "stdout"
        env = {
            **env,
            "HOME": str(home),
            "TMPDIR": str(home),
            "GIT_CONFIG_GLOBAL": str(home / ".gitconfig"),
            **{name: str(value) for name, value in mock.settings.get("env", {}).items()},
            MARKER: str(mock_folder.root),
        }
        command = mock.settings["command"]
        program = shutil.which(command, path=env.get("PATH"))
        if not program:
            raise self.failure(f"did not start: `{command}` is missing or not executable")
        argv = [program, *map(str, mock.settings.get("args", ()))]
        if mock.kind == "mcp":
            os.mkfifo(self.stdin)
            os.mkfifo(self.stdout)
            argv = ["/bin/sh", "-c", 'exec "$@" <"$0/stdin" >"$0/stdout"', str(own), *argv]
        try:
            self.process = process.Server(argv, home, env, self.log)
        except (OSError, ValueError) as error:
            raise self.failure(f"did not start: {error}") from None

    def failure(self, what: str) -> SetupError:
        said = ""
        with contextlib.suppress(OSError), self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4000))
            lines = decode(log.read()).splitlines()[-8:]
            said = one_line(" ".join(lines), 4000)
        return SetupError(f"mock `{self.name}` {what}" + (f". It said: {said}" if said else ""))

"""The back end that confines nothing: commands run as the user, in a copy of the fixture."""

import time
from pathlib import Path

from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.strays import end_strays


class Copy:
    name = "copy"
    summary = "the Doer works in a copy, but can reach all that you can"
    confines = False
    automatic = True

    @staticmethod
    def unavailable() -> str | None:
        return None

    def run(self, command: Command, access: Access) -> process.Finished:
        pid, started = 0, time.time()
        try:
            finished = process.run(
                command.argv,
                cwd=Path(command.cwd),
                env=command.env,
                stdin=command.stdin,
                timeout=command.timeout,
                keep=command.keep,
                on_line=command.on_line,
                on_tick=command.on_tick,
            )
            pid = finished.pid
        finally:
            end_strays(Path(access.root), pid, started)
        return finished

"""The process that answers and records a sandbox's mock calls, for as long as it is needed."""

import contextlib
import os
import re
import stat
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.record import dumps
from eval_sandbox.sandbox.backends.base import DETACHED_HOURS
from eval_sandbox.sandbox.mocks import commands, mcp
from eval_sandbox.sandbox.mocks.control import over_http
from eval_sandbox.sandbox.mocks.folder import MockFolder, lock
from eval_sandbox.sandbox.mocks.wire import PROBE, PROBE_NUMBER, send
from eval_sandbox.sandbox.strays import end_strays

if TYPE_CHECKING:
    from eval_sandbox.sandbox.mocks.web import WebMock

_ANNOUNCEMENT = re.compile(rb"(\d{1,4}) ([0-9a-f]{16})\n")


class Broker:
    def __init__(self, mock_folder: MockFolder) -> None:
        self.mock_folder = mock_folder
        self.spec = mock_folder.read_spec()
        self.web: dict[str, WebMock] = {}
        self._ending = False

    def start(self) -> None:
        former_ports = self.mock_folder.read_ports()
        for mock in self.spec.mocks:
            if over_http(mock):
                from eval_sandbox.sandbox.mocks.web import WebMock

                port = former_ports.get(mock.name, 0)
                self.web[mock.name] = WebMock(self.mock_folder, mock, self.spec.env, port)
            elif "command" in mock.settings:
                mcp.try_own(self.mock_folder, mock, self.spec.env)
        self.mock_folder.ports.write_text(dumps({name: web.port for name, web in self.web.items()}))
        for web in self.web.values():
            if web.own:
                threading.Thread(target=self._watch_server, args=(web,), daemon=True).start()

    def listen(self) -> None:
        queue = self.mock_folder.queue
        queue.unlink(missing_ok=True)
        os.mkfifo(queue, 0o600)
        with open(os.open(queue, os.O_RDWR), "rb") as lines:
            queue.chmod(0o200)  # or the Doer could take a call out again
            self.mock_folder.ready.touch()
            while True:
                announced = _ANNOUNCEMENT.search(lines.readline(4096))
                if announced and int(announced[1]) in (*range(len(self.spec.mocks)), PROBE_NUMBER):
                    call = (int(announced[1]), announced[2].decode())
                    threading.Thread(target=self._take, args=call, daemon=True).start()

    def serve(self, number: int, source: BinaryIO, sink: BinaryIO) -> None:
        if number == PROBE_NUMBER:
            with contextlib.suppress(OSError), source, sink:
                send(sink, PROBE.encode())
            return
        mock = self.spec.mocks[number]
        try:
            if mock.kind == "command":
                commands.serve(self.mock_folder, mock, source, sink)
            elif "command" in mock.settings:
                mcp.serve_own(self.mock_folder, mock, self.spec.env, source, sink)
            else:
                mcp.serve_canned(self.mock_folder, mock, source, sink)
        except (EOFError, ConnectionError):
            pass  # the caller has gone
        except SetupError as error:
            self._fault(str(error))
        except Exception as error:
            self._fault(f"mock `{mock.name}` could not answer a call: {error}")
        for pipe in (sink, source):
            with contextlib.suppress(OSError):
                pipe.close()

    def watch_owner(self) -> None:
        """End when no `aes` holds the mocks, unless one left them running for the host."""
        mock_folder = self.mock_folder
        with contextlib.suppress(OSError):  # the sandbox is gone, or they were not left running
            while True:
                owner = lock(mock_folder.owner_lock)
                if time.time() - mock_folder.detached.stat().st_mtime > DETACHED_HOURS * 3600:
                    break
                os.close(owner)
                time.sleep(0.5)
        self.end()

    def end(self) -> None:
        try:
            self._ending = True
            if any("command" in mock.settings for mock in self.spec.mocks):
                end_strays(self.mock_folder.root)
        finally:
            os._exit(0)

    def _take(self, number: int, call: str) -> None:
        try:
            source = self._open_pipe(f"{call}.request", os.O_RDONLY)
            sink = self._open_pipe(f"{call}.reply", os.O_WRONLY)
        except OSError as error:
            return self._fault(f"a call of a mock could not be recorded: {error}")
        return self.serve(number, open(source, "rb"), open(sink, "wb"))

    def _open_pipe(self, name: str, flags: int) -> int:
        """Open a caller's pipe, and refuse anything else that the Doer put under its name."""
        handle = os.open(self.mock_folder.pipes / name, flags | os.O_NOFOLLOW)
        if not stat.S_ISFIFO(os.fstat(handle).st_mode):
            os.close(handle)
            raise OSError("its pipe was replaced")
        (self.mock_folder.pipes / name).unlink()
        return handle

    def _watch_server(self, web: "WebMock") -> None:
        assert web.own
        while web.own.process.running:
            time.sleep(0.1)
        if not self._ending:
            self._fault(str(web.own.failure("died while it was in use")))

    def _fault(self, fault: str) -> None:
        try:
            self.mock_folder.note_fault(fault)
        except OSError:  # as on a full disk, which `aes` reports too
            self.end()


def serve_in_thread(folder: str, number: int) -> tuple[BinaryIO, BinaryIO]:
    """Serve one call within the caller's process. Return the caller's ends of the pipes."""
    mock_folder = MockFolder(Path(folder))
    mock_folder.record.open("ab").close()  # no answer without a record
    (request, to_mock), (from_mock, reply) = os.pipe(), os.pipe()
    call = (number, open(request, "rb"), open(reply, "wb"))  # noqa: SIM115
    threading.Thread(target=Broker(mock_folder).serve, args=call, daemon=True).start()
    return open(from_mock, "rb"), open(to_mock, "wb")


def main(folder: str) -> None:
    mock_folder = MockFolder(Path(folder))
    lock(mock_folder.broker_lock)
    broker = Broker(mock_folder)
    threading.Thread(target=broker.watch_owner, daemon=True).start()
    try:
        broker.start()
        broker.listen()
    except Exception as error:
        said = error if isinstance(error, SetupError) else f"the mocks failed: {error}"
        print(said, flush=True)
    broker.end()


if __name__ == "__main__":
    main(sys.argv[1])

"""Starts, finds and stops a sandbox's mocks, and makes them reachable from inside it."""

import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import eval_sandbox
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.moves import McpServer
from eval_sandbox.model.paths import within
from eval_sandbox.model.record import dumps
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import decode, one_line, shorten
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.files.folders import make_file
from eval_sandbox.sandbox.mocks.folder import MockFolder, Spec, is_locked, lock
from eval_sandbox.sandbox.mocks.wire import PROBE
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.strays import end_strays

_SECONDS_TO_END = 5
_CALL_BY_NAME = """
found=$(command -v -- "$0")
[ "$found" = "$1" ] && exec "$1"
case $found in "$0") found="the shell's built-in command" ;; esac
echo "its name leads to ${found:-nothing}, and not to $1" >&2
exit 1
"""


def over_http(mock: Mock) -> bool:
    return mock.kind == "http" or "url" in mock.settings


def url_variable(mock: Mock) -> str:
    default = re.sub(r"[^A-Z0-9]", "_", mock.name.upper()) + "_URL"
    return str(mock.settings.get("expose_as") or default)


class Mocks:
    """The mocks of one sandbox. In a later process, `start` takes over those still running."""

    def __init__(self, mocks: Sequence[Mock], sandbox: Sandbox) -> None:
        self._mocks, self._sandbox = tuple(mocks), sandbox
        self._mock_folder = MockFolder(sandbox.root / "mocks")
        self._owner: int | None = None
        self._broker: process.Server | None = None
        self.mcp_servers: tuple[McpServer, ...] = ()

    def start(self) -> None:
        """Start the mocks, or take them over. Raises `SetupError` when one does not start."""
        if not self._mocks or self._owner is not None:
            return
        for mock in self._mocks:
            self._sandbox.secrets.add_variables(
                {name: str(value) for name, value in mock.settings.get("env", {}).items()}
            )
        try:
            self._start()
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError | SetupError):
                raise SetupError(self._sandbox.secrets.redact(str(error))) from None
            raise

    def prove(self) -> None:
        """Call each mock from inside the sandbox. Raises `SetupError` when one does not answer.

        A command is run only after its name was seen to lead to the mock, never to the real one.
        """
        ports = self._mock_folder.read_ports()
        argv: Sequence[str]
        for number, mock in enumerate(self._mocks):
            if mock.kind == "command":
                argv = (
                    "/bin/sh",
                    "-c",
                    _CALL_BY_NAME,
                    mock.name,
                    str(self._mock_folder.bin / mock.name),
                )
            elif over_http(mock):
                argv = self._client("http", str(ports[mock.name]))
            else:
                argv = self._client("mcp", str(number))
            tried = self._sandbox.run(argv, env={PROBE: "1"})
            if tried.exit_code != 0:
                cause = one_line(tried.trouble or tried.error_text, 300) or "it did not answer"
                raise SetupError(f"mock `{mock.name}` does not work in the sandbox: {cause}")

    def stand_ins(self) -> dict[str, str]:
        """Map the real programs to their mocks, for a Doer that calls one by its full path.

        A mock with an `executable` may itself call the real program, so that one stays.
        """
        folders = self._sandbox.env.get("PATH", os.defpath).split(os.pathsep)
        needed = set(
            map(os.path.realpath, (sys.executable, "/bin/sh", "/bin/bash", "/usr/bin/env"))
        )
        return {
            real: str(self._mock_folder.bin / mock.name)
            for mock in self._mocks
            if mock.kind == "command" and not mock.settings.get("executable")
            for real in (os.path.realpath(f"{folder}/{mock.name}") for folder in folders)
            # Under another name it may be many programs in one, as busybox is.
            if os.path.isfile(real) and os.path.basename(real) == mock.name and real not in needed
            if not within(real, str(self._sandbox.root))
        }

    def calls(self) -> list[MockCall]:
        """Return all calls so far. Raises `SetupError` when one may have gone unrecorded."""
        if not self._mocks:
            return []
        try:
            calls = self._mock_folder.calls()
        except SetupError as error:
            raise SetupError(self._sandbox.secrets.redact(str(error))) from None
        if self._owner is not None and not is_locked(self._mock_folder.broker_lock):
            raise SetupError("the mocks died while they were in use, so calls may be missing")
        return calls

    def stop(self) -> None:
        if self._owner is None:
            return
        self._mock_folder.detached.unlink(missing_ok=True)
        self._let_go()
        deadline = time.monotonic() + _SECONDS_TO_END
        while is_locked(self._mock_folder.broker_lock) and time.monotonic() < deadline:
            time.sleep(0.005)
        if self._broker:
            self._broker.stop()
            self._broker = None
        self._end_servers()

    def detach(self) -> None:
        """Leave the mocks running when `aes` exits, for a host that plays the Doer."""
        if self._owner is None:
            return
        self._mock_folder.detached.touch()
        self._let_go()
        if self._broker:
            self._broker.detach()
            self._broker = None

    def _let_go(self) -> None:
        if self._owner is not None:
            os.close(self._owner)
            self._owner = None

    def _start(self) -> None:
        mock_folder = self._mock_folder
        mock_folder.bin.mkdir(parents=True, exist_ok=True)
        mock_folder.pipes.mkdir(exist_ok=True)
        # A broker that has chosen to end holds this until it has, so the next test is sure.
        self._owner = lock(mock_folder.owner_lock)
        if not is_locked(mock_folder.broker_lock):
            # Commands and stdio servers record their calls even without a broker.
            if mock_folder.detached.exists() and (
                lost := next(filter(over_http, self._mocks), None)
            ):
                mock_folder.note_fault(
                    f"mock `{lost.name}` was ended while the host played the Doer, "
                    "so calls may be missing"
                )
            if mock_folder.spec.exists():
                self._end_servers()
            self._lay_out()
            self._launch()
        self._await_broker()
        mock_folder.detached.unlink(missing_ok=True)
        self._tell_sandbox()

    def _end_servers(self) -> None:
        """End the user's own servers, which a killed broker leaves behind."""
        if any("command" in mock.settings for mock in self._mocks):
            end_strays(self._mock_folder.root)

    def _lay_out(self) -> None:
        mock_folder, sandbox = self._mock_folder, self._sandbox
        folders = sandbox.env.get("PATH", os.defpath).split(os.pathsep)
        path = os.pathsep.join(
            folder for folder in folders if not within(folder, str(sandbox.root))
        )
        env = {**sandbox.env, "PATH": path}
        if not mock_folder.spec.exists():
            mock_folder.record.touch()
        mock_folder.spec.write_text(dumps(Spec(self._mocks, env)))
        mock_folder.import_path.write_bytes(os.fsencode(_import_path()))
        for name in (mock_folder.client.name, "wire.py"):
            shutil.copyfile(Path(__file__).with_name(name), mock_folder.clients / name)
        for number, mock in enumerate(self._mocks):
            if mock.kind != "command":
                continue
            program = mock.settings.get("executable")
            if program and not (os.path.isfile(program) and os.access(program, os.X_OK)):
                raise SetupError(
                    f"mock `{mock.name}` did not start: {program} is missing or not executable"
                )
            line = shlex.join(self._client("command", str(number)))
            script = os.fsencode(f'#!/bin/sh\nexec {line} "$@"\n')
            make_file(mock_folder.bin / mock.name, script, executable=True)
        # A login shell, which Codex uses, takes a fresh PATH from /etc and would find the real one.
        if not mock_folder.ports.exists():
            for name in (".profile", ".zprofile"):
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(sandbox.home / name, flags, 0o644), "wb") as profile:
                    profile.write(
                        os.fsencode(f'\nPATH={shlex.quote(str(mock_folder.bin))}:"$PATH"\n')
                    )

    def _client(self, *args: str) -> tuple[str, ...]:
        return (os.path.realpath(sys.executable), "-IS", str(self._mock_folder.client), *args)

    def _launch(self) -> None:
        mock_folder = self._mock_folder
        mock_folder.ready.unlink(missing_ok=True)
        mock_folder.broker_log.unlink(missing_ok=True)
        kept = ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "SSL_CERT_FILE", "SSL_CERT_DIR")
        env = {name: os.environ[name] for name in kept if name in os.environ}
        argv = [sys.executable, "-SP", "-m", f"{__package__}.broker", str(mock_folder.root)]
        env["PYTHONPATH"] = _import_path()
        self._broker = process.Server(argv, Path("/"), env, mock_folder.broker_log)

    def _await_broker(self) -> None:
        """Wait until the broker is ready, or has exited because a mock did not start in time."""
        mock_folder = self._mock_folder
        while not mock_folder.ready.exists():
            if process.interrupt.wait(0.005):
                raise process.Interrupted
            if not (self._broker.running if self._broker else is_locked(mock_folder.broker_lock)):
                said = decode(mock_folder.broker_log.read_bytes()).strip()
                said = shorten(self._sandbox.secrets.redact(said), 1200)
                raise SetupError(said or "the mocks did not start")

    def _tell_sandbox(self) -> None:
        sandbox, mock_folder, ports = (
            self._sandbox,
            self._mock_folder,
            self._mock_folder.read_ports(),
        )
        _put_first(sandbox.env, "PATH", [str(mock_folder.bin)], os.pathsep)
        # A host's own sandbox may need permission to announce a call; ours does not.
        writable = (
            [mock_folder.pipes] if sandbox.confined else [mock_folder.pipes, mock_folder.clients]
        )
        sandbox.writable += [folder for folder in writable if folder not in sandbox.writable]
        readable = [
            str(mock_folder.clients),
            os.path.realpath(sys.executable),
        ]
        servers = []
        for number, mock in enumerate(self._mocks):
            if executable := mock.settings.get("executable"):
                readable += [executable, *self._its_own_folder(executable)]
            if not over_http(mock):
                if mock.kind == "mcp":
                    servers.append(McpServer(mock.name, self._client("mcp", str(number))))
                continue
            url = f"http://127.0.0.1:{ports[mock.name]}"
            if mock.kind == "http":
                sandbox.env[url_variable(mock)] = url
            else:
                theirs = urlsplit(mock.settings["url"])._replace(scheme="", netloc="")
                servers.append(McpServer(mock.name, url=url + theirs.geturl()))
        sandbox.mock_addresses = tuple(f"127.0.0.1:{port}" for port in ports.values())
        if ports:
            unproxied = sandbox.env.get("no_proxy") or sandbox.env.get("NO_PROXY", "")
            for name in ("NO_PROXY", "no_proxy"):
                if sandbox.env.setdefault(name, unproxied) != "*":
                    _put_first(sandbox.env, name, ["127.0.0.1", "localhost"], ",")
        sandbox.allow_reading(readable)
        self.mcp_servers = tuple(servers)

    def _its_own_folder(self, executable: str) -> list[str]:
        """Return the program's folder, for its helpers, unless answers or secrets lie there."""
        from eval_sandbox.sandbox.backends.mounts import private_places

        folder = os.path.dirname(os.path.realpath(executable))
        closed = (*private_places(str(self._sandbox.root.parent)), *self._sandbox.policy.withheld)
        return [] if any(within(path, folder) for path in closed) else [folder]


def _import_path() -> str:
    package = Path(eval_sandbox.__file__).resolve().parents[1]
    first = 0 if sys.flags.safe_path else 1  # the user's folder, whose files could shadow modules
    return os.pathsep.join([*map(os.path.abspath, sys.path[first:]), str(package)])


def _put_first(env: dict[str, str], name: str, items: Sequence[str], separator: str) -> None:
    rest = filter(None, env.get(name, "").split(separator))
    env[name] = separator.join(dict.fromkeys([*items, *rest]))

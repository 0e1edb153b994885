"""The folders, environment and confinement in which a trial's processes run."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from eval_sandbox.model.evidence import RefusedConnection
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.sandbox import process, version_managers
from eval_sandbox.sandbox.backends import BACKENDS, UNCONFINED
from eval_sandbox.sandbox.backends.base import Access, ClosedNetwork, Command
from eval_sandbox.sandbox.files.folders import make_file
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.sandbox.strays import MARKER, end_strays, find_strays

GIT_NAME = "Agent under test"
GIT_EMAIL = "agent@example.invalid"
GIT_EXCLUDES = "home/.gitexcludes"
"""Under a sandbox's root, the file that keeps installed skills out of `git status`."""
MOST_REFUSED = 200
"""Refused connections recorded for one turn."""
_SECONDS_TO_SETTLE = 0.2
_ADOPTED = "adopted"

_PASSED_ON = (
    *("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "NIX_SSL_CERT_FILE"),
    *("VIRTUAL_ENV", "JAVA_HOME", "GOROOT", "DEVELOPER_DIR", "SDKROOT", "LD_LIBRARY_PATH"),
)


class Policy(Record, frozen=True):
    """What a sandbox's processes may reach, and the back end that enforces it."""

    level: BackendName = UNCONFINED
    withheld: tuple[str, ...] = ()
    """Files and folders that must not be readable."""
    readable: tuple[str, ...] = ()
    """What stays readable even inside a withheld or private folder."""
    network: bool | tuple[str, ...] = True
    """Open, closed, or closed to all but these addresses. A model and mocks stay reachable."""


def inherited_environment() -> dict[str, str]:
    """Return the user's variables that every sandbox gets."""
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    # A machine may have no `python3` on PATH but the one that runs `aes`.
    folders.append(os.path.dirname(os.path.realpath(sys.executable)))
    env["PATH"] = os.pathsep.join(dict.fromkeys(os.path.abspath(f) for f in folders if f))
    return env | version_managers.variables()


def sandboxes_folder() -> Path:
    """Return the user's temporary folder, or the system's where programs could not run in that."""
    return _usable_folder(tempfile.gettempdir())


@cache
def _usable_folder(wanted: str) -> Path:
    usable = (f for f in map(os.path.realpath, (wanted, "/tmp", "/var/tmp")) if _is_usable(f))
    return Path(next(usable, os.path.realpath(wanted)))


def _is_usable(folder: str) -> bool:
    # A colon would split the folder on PATH. The default on macOS is too long for a Unix socket.
    if os.pathsep in folder or folder.startswith("/private/var/folders/"):
        return False
    return os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & getattr(
        os, "ST_NOEXEC", 0
    )


class Sandbox:
    """A private workspace, home and temporary folder under `root`.

    `root` itself is out of a confined process's reach, so `aes` keeps its own files there.
    """

    def __init__(
        self,
        root: Path,
        policy: Policy | None = None,
        secrets: Secrets | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """`env` replaces `inherited_environment()`, which a run works out once."""
        self.root = root
        self.workspace = root / "workspace"
        self.home = root / "home"
        self.tmp = root / "tmp"
        self.policy = policy or Policy()
        self._backend = BACKENDS[self.policy.level](root)
        self.confined = self._backend.confines
        self.secrets = secrets or Secrets()
        self.writable: list[Path] = []
        """More folders that confined processes may write, such as the mocks' call log."""
        self.files_above: Mapping[str, bytes] = {}
        """By name, the files to lay beside the workspace, where version managers find them."""
        self.stand_ins: Mapping[str, str] = {}
        """By the path of a real program, the mock that a confined Doer finds there instead."""
        self.mock_addresses: tuple[str, ...] = ()
        """Where the HTTP mocks listen, which a closed network must let through."""
        self.held_leftovers = False
        """Some command left a process running, and no interruption has ended it since."""
        self._adopted = False
        self._refused: list[RefusedConnection] = []
        self.look: Callable[[], None] = lambda: None
        """Notes the files that have changed. A player calls it often while its Doer works."""
        self.attachments: dict[str, bytes] = {}
        """Raw records of the current move, by file name, for the engine to redact and store."""
        self.env = {
            **(inherited_environment() if env is None else env),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "TMPPREFIX": f"{self.tmp}/zsh",  # where zsh writes here-documents
            "TERM": "dumb",
            "GIT_CONFIG_GLOBAL": f"{self.home}/.gitconfig",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(root),
            "GIT_TERMINAL_PROMPT": "0",
            # ssh finds the user's keys without HOME, and `gh` would find them with the real one.
            "GIT_SSH_COMMAND": "ssh -F /dev/null -o BatchMode=yes -o IdentityFile=/dev/null",
            "GH_CONFIG_DIR": f"{self.home}/.config/gh",
            "AES_WORKSPACE": str(self.workspace),
            MARKER: str(root),
        }

    @staticmethod
    def new_root(label: str = "") -> Path:
        return Path(tempfile.mkdtemp(prefix=f"aes-{label}", dir=sandboxes_folder()))

    def create(self) -> "Sandbox":
        for folder in (self.workspace, self.home, self.tmp):
            folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files_above.items():
            (self.root / name).write_bytes(data)
        excludes = json.dumps(f"{self.root}/{GIT_EXCLUDES}", ensure_ascii=False)
        settings = (
            f"[user]\nname = {GIT_NAME}\nemail = {GIT_EMAIL}\n"
            f"[init]\ndefaultBranch = main\n[core]\nexcludesFile = {excludes}\n"
        )
        make_file(f"{self.home}/.gitconfig", os.fsencode(settings), executable=False)
        return self

    def allow_reading(self, paths: Iterable[str]) -> None:
        """Keep these paths readable for all later commands, even inside a hidden folder."""
        readable = tuple(dict.fromkeys((*self.policy.readable, *paths)))
        self.policy = replace(self.policy, readable=readable)

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float = 60,
        keep: int = process.KEPT_OUTPUT,
        linger: bool = False,
        reachable: Sequence[str] = (),
        readable: Sequence[str] = (),
        on_line: Callable[[bytes], bool | None] | None = None,
        on_tick: Callable[[], bool | None] | None = None,
    ) -> process.Finished:
        """Run a program in the workspace, then end all that it started unless that may `linger`.

        `env` adds to the sandbox's own. The program, and files that `argv` names, stay readable.
        The `reachable` addresses, such as its model's, are let through a closed network.
        """
        full_env, cwd = {**self.env, **(env or {})}, str(self.workspace)
        command = Command(
            tuple(argv), cwd, full_env, stdin, timeout, keep, on_line, on_tick, linger
        )
        above = (str(self.root / name) for name in self.files_above)
        access = Access(
            str(self.root),
            str(self.tmp),
            writable=tuple(map(str, (self.workspace, self.home, self.tmp, *self.writable))),
            readable=(*map(str, readable), *self.policy.readable, *above),
            withheld=self.policy.withheld,
            network=self._network(reachable, record=linger),
            stand_ins=self.stand_ins if linger else {},
        )
        finished = self._backend.run(command, access)
        if linger and self._leftovers_stay():
            self.held_leftovers = True
        return finished

    def _network(self, reachable: Sequence[str], record: bool) -> ClosedNetwork | None:
        if self.policy.network is True:
            return None
        allowed = (*(self.policy.network or ()), *self.mock_addresses, *reachable)
        return ClosedNetwork(allowed, self._note_refusal if record else None)

    def _note_refusal(self, connection: RefusedConnection) -> None:
        if len(self._refused) < MOST_REFUSED:
            self._refused.append(connection)

    def take_refused(self) -> tuple[RefusedConnection, ...]:
        """Return the connections that the closed network has refused since the last call."""
        refused, self._refused = self._refused, []
        return tuple(refused)

    def _leftovers_stay(self) -> bool:
        """Wait a moment for helpers that exit just after their parent, such as MCP servers."""
        deadline = time.monotonic() + _SECONDS_TO_SETTLE
        while self._backend.has_leftovers():
            if self.held_leftovers or time.monotonic() > deadline:
                return True
            time.sleep(0.02)
        return False

    def has_leftovers(self) -> bool:
        """Say whether a process that the Doer or a `setup` line started is still running."""
        if not self.held_leftovers:
            return False
        return self._backend.has_leftovers() or (self._adopted and bool(find_strays(self.root)))

    def adopt(self) -> None:
        """Count as leftovers the processes that the host AI started here as the Doer."""
        (self.root / _ADOPTED).touch()
        self.held_leftovers = self._adopted = True

    def detach(self) -> None:
        """Let the leftover processes run on when `aes` exits for a move of the host AI."""
        self._backend.detach()
        self.held_leftovers = self._adopted = False

    def attach(self) -> None:
        """Take over the processes that `detach` left."""
        self._adopted = (self.root / _ADOPTED).exists()
        self.held_leftovers = self._backend.attach() or self._adopted

    def close(self) -> None:
        """End every process that was left running."""
        self._backend.close()
        if self._adopted:
            end_strays(self.root)
            (self.root / _ADOPTED).unlink(missing_ok=True)
        self.held_leftovers = self._adopted = False

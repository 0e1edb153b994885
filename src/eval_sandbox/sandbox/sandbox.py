"""The folders, environment and confinement in which a trial's processes run."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from eval_sandbox.model.record import Record
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.backends import BACKENDS, UNCONFINED
from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.sandbox.strays import MARKER

GIT_NAME = "Agent under test"
GIT_EMAIL = "agent@example.invalid"

_PASSED_ON = (
    *("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "NIX_SSL_CERT_FILE"),
    *("VIRTUAL_ENV", "JAVA_HOME", "GOROOT", "DEVELOPER_DIR", "SDKROOT", "LD_LIBRARY_PATH"),
    *("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"),
)
# Version managers look under HOME for their toolchains, and the box has a HOME of its own.
_TOOLCHAIN_HOMES = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
}


class Policy(Record, frozen=True):
    """What a sandbox's processes may reach, and the back end that enforces it."""

    level: BackendName = UNCONFINED
    withheld: tuple[str, ...] = ()
    """Files and folders that must not be readable."""
    readable: tuple[str, ...] = ()
    """What stays readable even inside a withheld or private folder."""
    network: bool = True
    """False closes the network for every process that needs no model."""


def inherited_environment() -> dict[str, str]:
    """The user's variables that every box gets."""
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    # A machine may have no `python3` on PATH but the one that runs `aes`.
    folders.append(os.path.dirname(os.path.realpath(sys.executable)))
    env["PATH"] = os.pathsep.join(dict.fromkeys(os.path.abspath(f) for f in folders if f))
    for name, folder in _TOOLCHAIN_HOMES.items():
        path = os.environ.get(name) or os.path.expanduser(f"~/{folder}")
        if os.path.isdir(path):
            env[name] = path
    return env


def sandboxes_folder() -> Path:
    """The default on macOS is so long that no Unix socket would fit in a box."""
    folder = tempfile.gettempdir()
    if (
        sys.platform == "darwin"
        and folder.startswith("/var/folders/")
        and os.access("/tmp", os.W_OK)
    ):
        folder = "/tmp"
    return _real(folder)


@cache
def _real(folder: str) -> Path:
    return Path(os.path.realpath(folder))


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
        self._backend = BACKENDS[self.policy.level]()
        self.confined = self._backend.confines
        self.secrets = secrets or Secrets()
        self.writable: list[Path] = []
        """More folders that confined processes may write, such as the mocks' call log."""
        self.offline_prefix: tuple[str, ...] = ()
        """What starts a program when the network is closed, so that it reaches the HTTP mocks."""
        self.attachments: dict[str, bytes] = {}
        """Raw records of the current move, by file name, for the engine to redact and store."""
        self.env = {
            **(inherited_environment() if env is None else env),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "TMPPREFIX": str(self.tmp / "zsh"),  # where zsh writes here-documents
            "TERM": "dumb",
            "GIT_CONFIG_GLOBAL": str(self.home / ".gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(root),
            "GIT_TERMINAL_PROMPT": "0",
            # ssh finds the user's keys without HOME, and `gh` would find them with the real one.
            "GIT_SSH_COMMAND": "ssh -F /dev/null -o BatchMode=yes -o IdentityFile=/dev/null",
            "GH_CONFIG_DIR": str(self.home / ".config/gh"),
            "AES_WORKSPACE": str(self.workspace),
            MARKER: str(root),
        }

    @staticmethod
    def new_root(label: str = "") -> Path:
        return Path(tempfile.mkdtemp(prefix=f"aes-{label}", dir=sandboxes_folder()))

    def create(self) -> "Sandbox":
        for folder in (self.workspace, self.home, self.tmp):
            folder.mkdir(parents=True, exist_ok=True)
        excludes = json.dumps(str(self.git_excludes), ensure_ascii=False)
        (self.home / ".gitconfig").write_bytes(
            os.fsencode(
                f"[user]\nname = {GIT_NAME}\nemail = {GIT_EMAIL}\n"
                f"[init]\ndefaultBranch = main\n[core]\nexcludesFile = {excludes}\n"
            )
        )
        return self

    @property
    def git_excludes(self) -> Path:
        """The file that keeps installed skills out of `git status`."""
        return self.home / ".gitexcludes"

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float = 60,
        keep: int = process.KEPT_OUTPUT,
        needs_model: bool = False,
        readable: Sequence[str] = (),
        on_line: Callable[[bytes], bool | None] | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> process.Finished:
        """Run in the workspace. When this returns, nothing that it started is alive.

        `env` adds to the box's own. The program, and files that `argv` names, stay readable.
        """
        full_env = {**self.env, **env} if env else self.env
        command = Command(
            tuple(argv), str(self.workspace), full_env, stdin, timeout, keep, on_line, on_tick
        )
        access = Access(
            str(self.root),
            str(self.tmp),
            writable=tuple(map(str, (self.workspace, self.home, self.tmp, *self.writable))),
            readable=(*map(str, readable), *self.policy.readable),
            withheld=self.policy.withheld,
            network=needs_model or self.policy.network,
            offline_prefix=self.offline_prefix,
        )
        return self._backend.run(command, access)

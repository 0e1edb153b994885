"""Finds out what this machine has ready for `aes`, without asking any model."""

import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

from eval_sandbox import __version__
from eval_sandbox.install.plugin import INVOCATIONS, Presence, presence
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import Record
from eval_sandbox.players.hosts import inspect_host
from eval_sandbox.sandbox import backends


class HostHealth(Record, frozen=True):
    host: str
    found: bool
    path: str | None
    version: str | None
    tested_version: str
    tested: bool
    login: str | None
    """The variable or file that suggests a login. The login is not tried."""
    mends: list[str]


class SandboxHealth(Record, frozen=True):
    level: str
    """What `--sandbox auto` gives."""
    mend: str | None


class Health(Record, frozen=True):
    version: str
    python: str
    hosts: list[HostHealth]
    sandbox: SandboxHealth
    plugins: list[Presence]


def examine() -> Health:
    with ThreadPoolExecutor() as pool:
        hosts = list(pool.map(_host_health, HOSTS))
    choice = backends.choose(backends.AUTO)
    return Health(
        version=__version__,
        python=platform.python_version(),
        hosts=hosts,
        sandbox=SandboxHealth(choice.name, choice.obstacle),
        plugins=[presence(host) for host in INVOCATIONS],
    )


def _host_health(host: str) -> HostHealth:
    tested = HOSTS[host].tested_version
    try:
        status = inspect_host(host)
    except InputError as error:
        path = shutil.which(host)
        return HostHealth(host, bool(path), path, None, tested, False, None, [str(error)])
    install_tested = f"`{status.how_to_install}@{tested}`"
    mends = []
    if not status.path:
        mends.append(f"To use it, install it: `{status.how_to_install}`.")
    elif not status.version:
        mends.append(f"`{host} --version` gave no version. Install it again: {install_tested}.")
    elif status.version != tested:
        mends.append(
            f"aes was tested with {tested}. If trials end in errors, try {install_tested}."
        )
    if status.path and not status.login:
        mends.append(status.how_to_log_in)
    return HostHealth(
        host=host,
        found=bool(status.path),
        path=status.path,
        version=status.version,
        tested_version=tested,
        tested=status.version == tested,
        login=status.login,
        mends=mends,
    )

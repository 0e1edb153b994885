"""The back end for Linux, which runs each command under bubblewrap."""

import contextlib
import os
import re
import select
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from eval_sandbox.model.paths import within
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.backends import toolchains
from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.backends.mounts import Mount, View, ancestors, enters, private_places

# The death signal follows the thread that started bwrap, which waits in `run` until the end.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"),
    *("--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_UNWRITABLE = ("--perms", "0555")
_LONGEST_PATH = 4096
_SECONDS_TO_END = 10


@cache
def _program() -> str | None:
    found = shutil.which("bwrap")
    return found and os.path.abspath(found)


@cache
def unavailable() -> str | None:
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux. Use a Linux machine, container or CI job."
    program = _program()
    if not program:
        return "`bwrap` is not on PATH. Install bubblewrap, such as by `apt install bubblewrap`."
    with contextlib.closing(_Status()) as status:
        sample = (*_UNWRITABLE, "--tmpfs", "/tmp", "--dir", "/tmp/probe")
        argv = [program, *_ISOLATION, *sample, *status.option, "--", "/bin/sh", "-c", ":"]
        probe = process.run(argv, env={}, timeout=20, pass_fds=[status.sink])
        if probe.exit_code == 0 and status.read("exit-code") == 0:
            return None
    cause = one_line(probe.trouble or probe.error_text, 200) or "it gave no reason"
    return (
        f"`bwrap` cannot make a sandbox here ({cause}). It needs version 0.5 or later and user "
        "namespaces: on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows "
        "them; a container must be started with leave to make them."
    )


class Bubblewrap:
    name = "bwrap"
    summary = "a Doer that aes starts can write only in its own folders"
    confines = True
    automatic = True

    @staticmethod
    def unavailable() -> str | None:
        return unavailable()

    def run(self, command: Command, access: Access) -> process.Finished:
        return _run(command, access)


def _run(command: Command, access: Access) -> process.Finished:
    """As `process.run`, except that death by signal N gives exit code 128 + N."""
    argv, env = command.argv, command.env
    try:
        options = [*_options(_mounts(command, access)), "--chdir", command.cwd]
    except (OSError, ValueError) as error:
        return process.Finished(None, trouble=f"`{argv[0]}` could not be started: {error}")
    inner = list(argv)
    if not access.network:
        options.append("--unshare-net")
        inner[:0] = access.offline_prefix
    # The loader would obey these in bwrap itself, before anything is confined.
    for_loader = [name for name in env if name.startswith("LD_")]
    for name in for_loader:
        options += ["--setenv", name, env[name]]
    with contextlib.closing(_Status()) as status:
        finished = process.run(
            [_program() or "bwrap", *_ISOLATION, *options, *status.option, "--", *inner],
            env={name: value for name, value in env.items() if name not in for_loader},
            stdin=command.stdin,
            timeout=command.timeout,
            keep=command.keep,
            on_line=command.on_line,
            on_tick=command.on_tick,
            pass_fds=[status.sink],
            terminate=status.terminate,
        )
        ran = status.read("exit-code") is not None
    if finished.exit_code == 127 and finished.stderr.startswith(b"aes relay: "):
        ran = False
    if ran or finished.timed_out or finished.stopped:
        return finished
    if finished.exit_code is None:
        cause = (finished.trouble or "").rpartition(": ")[2]
    elif finished.trouble:
        return finished
    elif finished.error_text.startswith(("bwrap: execvp ", "aes relay: ")):
        cause = finished.error_text.rpartition(": ")[2].strip()
    else:
        cause = f"the sandbox failed: {one_line(finished.error_text, 300) or 'bwrap was ended'}"
    return replace(finished, exit_code=None, trouble=f"`{argv[0]}` could not be started: {cause}")


class _Status:
    """What bwrap reports. It gives an exit code only for a program that really started."""

    def __init__(self) -> None:
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        self._text = ""
        self.option = ("--json-status-fd", str(self.sink))

    def read(self, key: str) -> int | None:
        with contextlib.suppress(BlockingIOError):
            self._text += os.read(self._source, 1 << 16).decode()
        found = re.search(rf'"{key}": *(\d+)', self._text)
        return int(found[1]) if found else None

    def terminate(self) -> None:
        """Signal the program's group, since a signal to bwrap would kill it unwarned."""
        if first := self.read("child-pid"):
            with contextlib.suppress(OSError):
                os.killpg(first, signal.SIGTERM)

    def close(self) -> None:
        """Wait for the sandbox's first process, which outlives bwrap until all others are dead."""
        first = self.read("child-pid")
        os.close(self._source)
        os.close(self.sink)
        if sys.platform == "linux" and first and _may_have_children(first):
            with contextlib.suppress(AttributeError, OSError):  # gone, or Linux before 5.3
                handle = os.pidfd_open(first)
                ended = select.poll()
                ended.register(handle, select.POLLIN)
                ended.poll(_SECONDS_TO_END * 1000)
                os.close(handle)


def _may_have_children(pid: int) -> bool:
    """Without any, the kernel's slow dismantling of the sandbox need not be waited for."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as children:
            return bool(children.read(1))
    except OSError:
        return True


def _mounts(command: Command, access: Access) -> dict[str, Mount]:
    root, writable, env = access.root, access.writable, command.env
    variables = tuple(
        (name, os.pathsep.join(p for p in env[name].split(os.pathsep) if not within(p, root)))
        for name in toolchains.VARIABLES
        if name in env
    )
    view = _view(private_places(os.path.dirname(root)), access.withheld, variables)
    files = [path for path in map(_file_named, command.argv) if path]
    wanted = access.readable
    plan = _plan(
        view,
        tuple(path for path in files if not enters(path, root)),
        tuple(path for path in wanted if not enters(path, root)),
    )
    # What `aes` laid in the box for this process, such as the mocks' commands.
    laid = {
        path
        for path in map(os.path.normpath, (*files, *wanted, *env.get("PATH", "").split(os.pathsep)))
        if path.startswith(root + "/") and not any(within(path, folder) for folder in writable)
    }
    mounts = {mount.path: mount for mount in plan}
    mounts["/tmp"] = Mount("/tmp", "write", access.tmp)
    if next((m.kind == "show" for m in reversed(plan) if within(root, m.path)), True):
        mounts[root] = Mount(root, "hide")
    for top in _tops_in_tmp(access.tmp, [*mounts, *writable]):
        mounts.setdefault(top, Mount(top, "hide"))
    mounts.update((path, Mount(path, "show")) for path in laid)
    # One inside another is writable already, and the Doer could swap it for a link.
    outermost = (path for path in writable if set(writable).isdisjoint(ancestors(path)))
    mounts.update((path, Mount(path, "write")) for path in outermost)
    return mounts


def _options(mounts: Mapping[str, Mount]) -> list[str]:
    """Empty folders are closed by their mode, since a read-only mount costs five times as much."""
    options: list[str] = []
    made = set(mounts)
    for path, mount in sorted(mounts.items()):
        above = list(ancestors(path))
        outer = next((folder for folder in above if folder in mounts), None)
        if outer and mounts[outer].kind == "hide":
            for folder in reversed(above[: above.index(outer)]):
                options += () if folder in made else (*_UNWRITABLE, "--dir", folder)
                made.add(folder)
        if mount.kind == "show":
            options += ["--ro-bind-try", path, path]
        elif mount.kind == "write":
            options += ["--bind", mount.target or path, path]
        elif mount.kind == "link":
            options += ["--symlink", mount.target, path]
        elif os.path.isdir(path):
            options += [*(() if path == "/dev/shm" else _UNWRITABLE), "--tmpfs", path]
        elif os.path.exists(path):
            options += ["--ro-bind", os.devnull, path]
    return options


def _file_named(argument: str) -> str | None:
    path = argument.partition("=")[2] if argument.startswith("-") else argument
    named = path.startswith("/") and len(path) < _LONGEST_PATH and os.path.isfile(path)
    return path if named and not path.startswith(("/proc/", "/dev/std", "/dev/fd/")) else None


def _tops_in_tmp(tmp: str, paths: Sequence[str]) -> set[str]:
    """The entries of /tmp that lead to `paths`, with their places in the private /tmp cleared.

    Each gets a mount of its own, or bwrap would make mount points through a Doer's links.
    """
    names = {path.split("/")[2] for path in paths if path.startswith("/tmp/")}
    for name in names:
        spot = os.path.join(tmp, name)
        if os.path.islink(spot) or (os.path.isfile(spot) and not os.path.isfile(f"/tmp/{name}")):
            os.unlink(spot)
    return {f"/tmp/{name}" for name in names}


@lru_cache(maxsize=32)
def _view(
    private: tuple[str, ...], withheld: tuple[str, ...], variables: tuple[tuple[str, str], ...]
) -> View:
    return View(private, withheld, dict(variables))


@lru_cache(maxsize=256)
def _plan(view: View, files: tuple[str, ...], readable: tuple[str, ...]) -> list[Mount]:
    return view.plan(files, readable)

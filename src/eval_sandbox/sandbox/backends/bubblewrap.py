"""The back end for Linux, which runs each command under bubblewrap.

Each command has its own view of the files, so the Doer never sees what a verifier is shown. It
also has its own processes and network, until one leaves a server running: see `namespaces.py`.
"""

import contextlib
import os
import re
import select
import shutil
import signal
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.model.record import dumps, loads, replace
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process, strays, watchdog
from eval_sandbox.sandbox.backends.base import DETACHED_HOURS, Access, Command
from eval_sandbox.sandbox.backends.bubblewrap_mounts import UNWRITABLE, mount_options
from eval_sandbox.sandbox.backends.namespaces import Namespaces, count_children, kill_sandbox

if TYPE_CHECKING:
    from eval_sandbox.sandbox.backends.gateway import Gateway

_NEW_NAMESPACES = ("--unshare-user", "--unshare-pid")
_ISOLATION = (
    *("--unshare-ipc", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# Process 1 exits with its last child, and would take a joined command along. The keeper stays
# its child, and ends the sandbox if `aes` never comes back for it.
_KEEPER = f"""
trap '' HUP INT TERM
(minutes={DETACHED_HOURS * 60}
while [ $((minutes -= 1)) -gt 0 ] && [ -d "$0" ]; do sleep 60; done
kill -9 -1) >/dev/null 2>&1 &
"""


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
        sample = (*UNWRITABLE, "--tmpfs", "/tmp", "--dir", "/tmp/probe")
        argv = [program, *_NEW_NAMESPACES, *_ISOLATION, *sample, *status.option]
        probe = process.run(
            [*argv, "/bin/sh", "-c", ":"], env={}, timeout=20, pass_fds=status.pass_fds
        )
        if probe.exit_code == 0 and status.read("exit-code") == 0:
            return None
    cause = one_line(probe.trouble or probe.error_text, 200) or "it gave no reason"
    return (
        f"`bwrap` cannot make a sandbox here ({cause}). It needs version 0.5 or later and user "
        "namespaces: on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows "
        "them; a container must be started with permission to make them."
    )


class Bubblewrap:
    name = "bwrap"
    summary = "a Doer that aes starts can write only in its own folders"
    confines = True
    closes_network = True
    automatic = True

    def __init__(self, root: Path) -> None:
        self._root, self._note = root, root / "namespaces.json"
        self._kept: Namespaces | None = None
        self._gateway: Gateway | None = None

    @staticmethod
    def unavailable() -> str | None:
        return unavailable()

    def run(self, command: Command, access: Access) -> process.Finished:
        """Unlike with `process.run`, death by signal N gives exit code 128 + N."""
        if self._kept and count_children(self._kept.first) == 0:  # the Doer killed every process
            self.close()
        try:
            with contextlib.closing(_Status()) as status:
                launch = self._join if self._kept else self._start
                return _explained(launch(command, access, status), command, status)
        except (OSError, ValueError) as error:
            trouble = f"`{command.argv[0]}` could not be started: {error}"
            return process.Finished(None, trouble=trouble)
        finally:
            if not self._kept:
                self.close()

    def _start(self, command: Command, access: Access, status: "_Status") -> process.Finished:
        """Run a command in new namespaces, and keep them if it leaves a process that may stay."""
        options = [*_NEW_NAMESPACES, *(["--unshare-net"] if access.network else [])]
        if not command.linger:
            # The signal follows the thread that started bwrap, which waits here until the end.
            options.append("--die-with-parent")
        proxied = _is_proxied(command, access)
        if proxied:
            options += status.hold_option()

        def started() -> None:
            first = status.await_first()
            if first and command.linger:
                watchdog.watch(first)
            if first and proxied:
                with contextlib.closing(Namespaces(first, own_network=True)) as namespaces:
                    self._open_gateway(namespaces, command, access)
            status.release()

        def keep_leftovers(_: int) -> bool:
            first = status.read("child-pid")
            if first and status.read("exit-code") is not None and count_children(first) != 0:
                self._keep(first, command, access)
            return self._kept is not None

        try:
            return _bwrap(
                [_program() or "bwrap", *options],
                command,
                access,
                status,
                on_start=started if command.linger or proxied else None,
                spare=keep_leftovers if command.linger else None,
            )
        finally:
            if not self._kept and (first := status.read("child-pid")):
                kill_sandbox(first, even_if_alone=status.read("exit-code") is None)
                watchdog.forget(first)

    def _keep(self, first: int, command: Command, access: Access) -> None:
        try:
            self._kept = Namespaces(first, own_network=access.network is not None)
        except OSError:  # its last process has just ended
            return
        path = {"PATH": command.env.get("PATH", os.defpath)}
        keeper = Command(("/bin/sh", "-c", _KEEPER, command.cwd), "/", path, linger=True)
        with contextlib.closing(_Status()) as status:
            # If it cannot join, nor can the next command, which then reports the cause.
            self._join(keeper, replace(access, network=None), status)

    def _join(self, command: Command, access: Access, status: "_Status") -> process.Finished:
        """Run a command beside the processes that an earlier one left."""
        kept = self._kept
        assert kept
        if access.network:
            self._open_gateway(kept, command, access)
        marker = strays.passing_marker(self._root)
        if not command.linger:
            command = replace(command, env={**command.env, strays.MARKER: str(marker)})
        words = [*kept.enter(), _program() or "bwrap", *kept.join_options(), "--die-with-parent"]
        spare = (lambda _: True) if command.linger else None
        finished = _bwrap(words, command, access, status, kept.pass_fds, spare=spare)
        if not command.linger or status.read("exit-code") is None:
            status.signal(signal.SIGKILL)
            strays.end_strays(self._root, finished.pid, only_passing=True)
        return finished

    def _open_gateway(self, namespaces: Namespaces, command: Command, access: Access) -> None:
        from eval_sandbox.sandbox.backends.gateway import Gateway

        assert access.network
        self._gateway = self._gateway or Gateway()
        self._gateway.serve(access.network, command.env, namespaces.listen)

    def has_leftovers(self) -> bool:
        return self._kept is not None and count_children(self._kept.first) not in (0, 1)

    def detach(self) -> None:
        if kept := self._kept:
            self._note.write_text(dumps([kept.first, kept.identity, kept.own_network]))
        self._let_go()

    def attach(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            first, identity, own_network = loads(self._note.read_bytes(), tuple[int, int, bool])
            self._note.unlink()
            found = Namespaces(first, own_network)
            if found.identity == identity:
                self._kept = found
                watchdog.watch(first)
            else:  # another process has its id
                found.close()
        return self._kept is not None

    def close(self) -> None:
        if self._kept:
            self._kept.kill()
        self._let_go()

    def _let_go(self) -> None:
        if self._gateway:
            self._gateway.close()
        if self._kept:
            watchdog.forget(self._kept.first)
            self._kept.close()
        self._kept = self._gateway = None


def _is_proxied(command: Command, access: Access) -> bool:
    """Say whether a closed network needs a gateway: to allow something, or to record refusals."""
    return access.network is not None and (command.linger or bool(access.network.allowed))


def _bwrap(
    start: list[str],
    command: Command,
    access: Access,
    status: "_Status",
    pass_fds: tuple[int, ...] = (),
    on_start: Callable[[], None] | None = None,
    spare: Callable[[int], bool] | None = None,
) -> process.Finished:
    """Run `command` through the words of `start`, which name bwrap and its namespaces."""
    env = dict(command.env)
    if access.network and _is_proxied(command, access):
        from eval_sandbox.sandbox.backends.gateway import proxy_variables

        env |= proxy_variables(access.network)
    options = [*_ISOLATION, *mount_options(command, access), "--chdir", command.cwd]
    # The loader would obey these in bwrap itself, before anything is confined.
    for name in [name for name in env if name.startswith("LD_")]:
        options += ["--setenv", name, env.pop(name)]
    return process.run(
        [*start, *options, *status.option, "--", *command.argv],
        env=env,
        stdin=command.stdin,
        timeout=command.timeout,
        keep=command.keep,
        on_line=command.on_line,
        on_tick=command.on_tick,
        on_start=on_start,
        spare=spare,
        pass_fds=[*status.pass_fds, *pass_fds],
        terminate=lambda: status.signal(signal.SIGTERM),
    )


def _explained(finished: process.Finished, command: Command, status: "_Status") -> process.Finished:
    """Replace bwrap's own exit code with the reason why the program did not start."""
    if status.read("exit-code") is not None or finished.timed_out or finished.stopped:
        return finished
    if finished.exit_code is None:
        cause = f"the sandbox failed: {finished.trouble}"
    elif finished.trouble:
        return finished
    elif finished.error_text.startswith("bwrap: execvp "):
        cause = finished.error_text.rpartition(": ")[2].strip()
    else:
        cause = f"the sandbox failed: {one_line(finished.error_text, 300) or 'bwrap was ended'}"
    trouble = f"`{command.argv[0]}` could not be started: {cause}"
    return replace(finished, exit_code=None, trouble=trouble)


class _Status:
    """The pipes to one `bwrap`. It reports an exit code only for a program that really started."""

    def __init__(self) -> None:
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        self._text = ""
        self._holding: list[int] = []
        self.pass_fds = [sink]
        self.option = ("--json-status-fd", str(sink))

    def hold_option(self) -> list[str]:
        """Return the option that keeps the program from starting until `release`."""
        source, sink = os.pipe()
        self.pass_fds.append(source)
        self._holding.append(sink)
        return ["--block-fd", str(source)]

    def release(self) -> None:
        _close_all(self._holding)

    def await_first(self) -> int | None:
        """Wait for the id of the sandbox's first process; `None` when bwrap has failed."""
        _close_all(self.pass_fds)
        readable = select.poll()
        readable.register(self._source, select.POLLIN)
        while (first := self.read("child-pid")) is None:
            if readable.poll()[0][1] == select.POLLHUP:
                break
        return first

    def read(self, key: str) -> int | None:
        with contextlib.suppress(BlockingIOError):
            self._text += os.read(self._source, 1 << 16).decode()
        found = re.search(rf'"{key}": *(\d+)', self._text)
        return int(found[1]) if found else None

    def signal(self, number: signal.Signals) -> None:
        """Signal the program's group, since any signal to bwrap would kill it unwarned."""
        if first := self.read("child-pid"):
            process.signal_group(first, number)

    def close(self) -> None:
        _close_all([self._source, *self.pass_fds, *self._holding])


def _close_all(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())

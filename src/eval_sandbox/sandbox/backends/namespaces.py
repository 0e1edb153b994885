"""The Linux namespaces of a running bubblewrap sandbox, which later commands can join.

A command that leaves a server behind keeps its namespaces alive. Later commands get mounts of
their own, but share its processes and its network, so that they can reach the server or stop it.
"""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process

if TYPE_CHECKING:
    import socket

_NS_GET_USERNS = 0xB701
_SECONDS_TO_END = 10
# A socket stays in the network namespace in which it was made, whoever holds it.
_MAKE_LISTENERS = """
import socket, sys
channel, *ports = map(int, sys.argv[1:])
both = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
listeners = [socket.create_server(("", port), **both) for port in ports]
socket.send_fds(socket.socket(fileno=channel), [b"."], [each.fileno() for each in listeners])
"""


class Namespaces:
    def __init__(self, first: int, own_network: bool) -> None:
        """`first` is the sandbox's process 1. Raises `OSError` when that has ended."""
        self.first, self.own_network = first, own_network
        with contextlib.ExitStack() as stack:

            def held(descriptor: int) -> int:
                stack.callback(os.close, descriptor)
                return descriptor

            self._pid, self._net, self._user = (
                held(os.open(f"/proc/{first}/ns/{kind}", os.O_RDONLY))
                for kind in ("pid", "net", "user")
            )
            self._owner = held(fcntl.ioctl(self._pid, _NS_GET_USERNS))
            self._descriptors = stack.pop_all()
        self.identity = os.fstat(self._pid).st_ino
        self.pass_fds = (self._pid, self._net, self._user, self._owner)

    def enter(self) -> list[str]:
        """Return the words that start a program in the sandbox's network, not yet confined."""
        # The program is then root of the user namespace that owns the others, so it may join them.
        network = [f"--net=/proc/self/fd/{self._net}"] if self.own_network else []
        user = [f"--user=/proc/self/fd/{self._owner}", "--preserve-credentials"]
        return [shutil.which("nsenter") or "nsenter", *user, *network]

    def join_options(self) -> list[str]:
        """Return the options with which a `bwrap` behind `enter` joins the sandbox's processes."""
        # For a user other than root, bwrap maps their id back in a second user namespace.
        nested = not os.path.sameopenfile(self._user, self._owner)
        return ["--pidns", str(self._pid), *(["--userns2", str(self._user)] if nested else [])]

    def listen(self, ports: Collection[int]) -> "list[socket.socket]":
        """Return sockets that listen on these ports inside the sandbox. Raises `OSError`."""
        import socket

        ours, theirs = socket.socketpair()
        with ours, theirs:
            python = [sys.executable, "-ISc", _MAKE_LISTENERS, str(theirs.fileno())]
            made = process.run(
                [*self.enter(), *python, *map(str, ports)],
                pass_fds=[*self.pass_fds, theirs.fileno()],
            )
            if made.exit_code != 0:
                cause = made.trouble or made.error_text.strip().rpartition("\n")[2]
                raise OSError(f"the closed network could not be set up: {one_line(cause, 300)}")
            descriptors = socket.recv_fds(ours, 1, len(ports))[1]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return [socket.socket(fileno=descriptor) for descriptor in descriptors]

    def kill(self) -> None:
        """End every process in the sandbox, and wait until they are gone."""
        with contextlib.suppress(OSError):
            if os.stat(f"/proc/{self.first}/ns/pid").st_ino == self.identity:
                kill_sandbox(self.first)

    def close(self) -> None:
        self._descriptors.close()


def count_children(first: int) -> int | None:
    """Count the processes that a sandbox's process 1 waits for; `None` if Linux does not say."""
    try:
        return len(Path(f"/proc/{first}/task/{first}/children").read_bytes().split())
    except OSError:
        return None if os.path.exists(f"/proc/{first}") else 0


def kill_sandbox(first: int, even_if_alone: bool = False) -> None:
    """Kill a sandbox's process 1, and wait for it. It ends only when all the others have."""
    # Alone it ends by itself, and the kernel's slow dismantling need not be waited for.
    if sys.platform != "linux" or (count_children(first) == 0 and not even_if_alone):
        return
    with contextlib.suppress(AttributeError, OSError):  # gone, or Linux before 5.3
        os.kill(first, signal.SIGKILL)
        handle = os.pidfd_open(first)
        ended = select.poll()
        ended.register(handle, select.POLLIN)
        ended.poll(_SECONDS_TO_END * 1000)
        os.close(handle)

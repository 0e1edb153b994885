"""A network namespace with nothing but loopback, and a socket that listens inside it.

The socket is handed to the test's own process, so a server can run there, in a thread, while the
commands that talk to it reach no other address.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class Namespace:
    def __init__(self):
        from tests.support.tools import require, unavailable

        nsenter = require("nsenter")
        self._line, theirs = socket.socketpair()
        with theirs:
            self._holder = subprocess.Popen([sys.executable, "-IS", __file__], stdin=theirs)
        kind, descriptors, _, _ = socket.recv_fds(self._line, 16, 1)
        if not descriptors:
            self.close()
            unavailable("this machine allows no network namespace")
        self.listener = socket.socket(fileno=descriptors[0])
        as_user = ["--user", "--preserve-credentials"] if kind == b"user" else []
        self.enter = [nsenter, "--target", str(self._holder.pid), "--net", *as_user, "--"]

    def close(self):
        self._line.close()
        self._holder.wait()


def _hold():
    """Make the namespace, and keep it until the test hangs up."""
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    uid, gid, kind = os.getuid(), os.getgid(), b"net"
    if unshare(CLONE_NEWNET):
        if unshare(CLONE_NEWUSER | CLONE_NEWNET):
            sys.exit(os.strerror(ctypes.get_errno()))
        kind = b"user"
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    line = socket.socket(fileno=0)
    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener:
        socket.send_fds(line, [kind], [listener.fileno()])
    line.recv(1)


if __name__ == "__main__":
    _hold()

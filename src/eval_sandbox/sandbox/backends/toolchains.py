"""Works out which files a program needs, so that confinement can leave them readable."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from functools import cache

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.sandbox import version_managers

Test = Callable[[str], bool]

VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "JAVA_HOME", "GOROOT", *version_managers.HOMES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE"),
)
"""The variables whose values name toolchains and certificates."""

# A folder that holds one of these is an installation, and all of it belongs to its programs.
_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "shims", "include/node", "pkg/tool", "lib/modules")
_LIBRARIES = ("lib", "lib64", "libexec")
_PACKAGE = lazy_regex(r".*?/node_modules(?=/)|.*?/\.local/(?:share|opt|lib)/[^/]+(?=/)")
_INTERPRETER = lazy_regex(rb"#![ \t]*(/\S+)")
_SYSTEM_TARGETS = ("/usr/", "/etc/", "/lib/", "/bin/", "../lib/", "../share/")
_MOST_LINKS = 40


def _target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def follow(
    path: str, target_of: Callable[[str], str | None] = _target
) -> tuple[str, dict[str, str]]:
    """Return the real path (empty for a loop), and each link on the way with its target."""
    links: dict[str, str] = {}
    real, rest, hops = "", path.split("/")[::-1], 0
    while rest and hops < _MOST_LINKS:
        name = rest.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif name in ("", "."):
            continue
        elif target := target_of(f"{real}/{name}"):
            links[f"{real}/{name}"] = target
            real = "" if target.startswith("/") else real
            rest += target.split("/")[::-1]
            hops += 1
        else:
            real = f"{real}/{name}"
    return ("" if rest else real or "/"), links


class Needs:
    """The real paths that programs need, and the links that lead to them."""

    def __init__(self, hidden: Test, closed: Test, guarded: Test = lambda _: False) -> None:
        """A `hidden` path lies at or under a `closed` one, which no toolchain may open whole.

        In a `guarded` folder, it takes more than a `bin` to make an installation.
        """
        self.paths: set[str] = set()
        self.links: dict[str, str] = {}
        self._hidden, self._closed, self._guarded = hidden, closed, guarded
        self._seen: set[str] = set()
        self._interpreters: set[bytes] = set()
        self._target = cache(_target)

    def add(self, path: str) -> str:
        real, links = follow(path, self._target)
        if os.path.exists(real):
            self.links.update(links)
            if not self._closed(real):
                self.paths.add(real)
        return real

    def add_variables(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            for path in filter(os.path.isabs, value.split(os.pathsep)):
                real = self.add(path)
                if name == "PATH":
                    self._add_commands(real)

    def add_program(self, path: str) -> None:
        """Add a program, the installation that it is part of, and its interpreter."""
        real, links = follow(path, self._target)
        if self._closed(real) or not os.path.isfile(real):
            return
        self.paths.add(real)
        self.links.update(links)
        # A virtual environment's Python is a link, and needs what lies around the link too.
        for place in (*links, real):
            self._add_installation(os.path.dirname(place))
        self.add_interpreter(real)

    def add_interpreter(self, script: str) -> None:
        with contextlib.suppress(OSError, ValueError), open(script, "rb", buffering=0) as file:
            if (found := _INTERPRETER.match(file.read(512))) and found[1] not in self._interpreters:
                self._interpreters.add(found[1])
                self.add_program(os.fsdecode(found[1]))

    def _add_commands(self, folder: str) -> None:
        self._add_installation(folder)
        hidden = self._hidden(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    target = os.readlink(entry)
                    if hidden or ("/" in target and not target.startswith(_SYSTEM_TARGETS)):
                        self.add_program(entry.path)
                elif hidden and entry.is_file() and os.access(entry, os.X_OK):
                    self.add_program(entry.path)

    def _add_installation(self, folder: str) -> None:
        if folder in self._seen or not self._hidden(folder):
            return
        self._seen.add(folder)
        if package := _PACKAGE.match(folder + "/"):
            self.add(package.group())
        prefix, name = os.path.split(folder)
        if name not in ("bin", "sbin", "shims", "condabin") or self._closed(prefix):
            return
        if any(os.path.exists(os.path.join(prefix, mark)) for mark in _MARKS):
            self.add(prefix)
            self._add_base_python(prefix)
            return
        if self._guarded(folder):
            return
        # `~/.local/share` holds the data of every application, logins among it.
        parts = _LIBRARIES if prefix.endswith("/.local") else (*_LIBRARIES, "share", "include")
        with contextlib.suppress(OSError):
            if {name, *parts}.issuperset(os.listdir(prefix)):
                self.add(prefix)  # the same files, in one mount
        self.add(folder)
        for part in parts:
            self.add(os.path.join(prefix, part))

    def _add_base_python(self, prefix: str) -> None:
        with contextlib.suppress(OSError, ValueError), open(f"{prefix}/pyvenv.cfg", "rb") as file:
            if found := re.search(rb"(?m)^home *= *(/.*?)\s*$", file.read(1 << 16)):
                self._add_installation(self.add(os.fsdecode(found[1])))

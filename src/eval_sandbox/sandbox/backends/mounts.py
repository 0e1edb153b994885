"""Decides what a confined process sees: the machine, read-only, less what is private or withheld.

Of the rules that hide or show a path, the one for the longest folder above it holds.
"""

import contextlib
import os
import pwd
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Literal

from eval_sandbox.model.hosts import HOST_FOLDERS, HOSTS
from eval_sandbox.model.paths import paths_under, within
from eval_sandbox.model.record import Record
from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.backends.toolchains import VARIABLES, Needs, follow

MOST_MASKS = 32
"""Each mount slows every start, so past this many we hide the folders that hold them."""
_LONGEST_PATH = 4096

_PRIVATE = (
    *("/tmp", "/var/tmp", "/run", "/var/run", "/home", "/root"),
    *("/mnt/c/Users", "/mnt/wsl", "/mnt/wslg", "/var/snap/lxd", "/var/lib/incus"),
    *("/etc/shadow", "/etc/ssl/private"),
)
_SECRETS_AT_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".password-store"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".cargo/credentials.toml"),
    *(name for folder in HOST_FOLDERS if "/" not in folder for name in (folder, f"{folder}.json")),
    *(".local/share/keyrings", ".local/share/uv/credentials"),
)
_SECRET_PLACES = (
    *("XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "DOCKER_HOST", "DOCKER_CONFIG"),
    "XDG_CACHE_HOME",  # prepared fixtures lie there
    *("GNUPGHOME", "KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    "GH_CONFIG_DIR",
    *(host.home_variable for host in HOSTS.values()),
)
# Some service accounts have one of these as their home.
_SYSTEM = {"/", "/usr", "/etc", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/dev/null"}


class Mount(Record, frozen=True):
    path: str
    kind: Literal["hide", "show", "write", "link"]
    target: str = ""
    """What a link says, or the folder to mount when it is not `path` itself."""


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first, without `/`."""
    while path := path.rpartition("/")[0]:
        yield path


def private_places(sandboxes: str) -> tuple[str, ...]:
    """List the places that no sandbox may see. `sandboxes` is the folder that holds them all."""
    homes = [os.environ.get("HOME", "")]
    with contextlib.suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    named = [os.environ.get(name, "").removeprefix("unix://") for name in _SECRET_PLACES]
    return _private_places((sandboxes, tempfile.gettempdir(), *named), tuple(homes))


@lru_cache(maxsize=8)
def _private_places(named: tuple[str, ...], homes: tuple[str, ...]) -> tuple[str, ...]:
    secrets = (f"{home}/{name}" for home in homes if home for name in _SECRETS_AT_HOME)
    listed = (path for value in named for path in value.split(os.pathsep))
    places = filter(os.path.isabs, (*_PRIVATE, *listed, *homes, *secrets))
    return tuple(sorted(set(map(_real, places)) - _SYSTEM))


@cache
def _real(path: str) -> str:
    """Resolve a path as `realpath` does, but quickly for thousands that share their folders."""
    folder, name = os.path.split(path)
    if name in ("", ".", "..") or os.path.islink(path):
        return os.path.realpath(path)
    return os.path.join(_real(folder), name)


class View:
    """The rules that all sandboxes with one policy and one set of toolchains share."""

    def __init__(
        self, private: Iterable[str], withheld: Iterable[str], variables: Mapping[str, str]
    ) -> None:
        self._variables = variables
        self._withheld = set(map(_real, withheld)) - {"/"}
        self._close({*private, *self._withheld})
        wider = {
            path
            for folder in ("", *filter(self._is_hidden, self._toolchains.paths))
            for path in _fewer(self._closed_under(folder), os.path.dirname(folder))
        }
        if not wider <= self.closed:
            self._close(self.closed | wider)

    def _close(self, closed: set[str]) -> None:
        self.closed, self._sorted = closed, sorted(closed)
        self._toolchains = Needs(self._is_hidden, closed.__contains__)
        self._toolchains.add("/etc/resolv.conf")  # often a link into /run
        self._toolchains.add_variables(self._variables)

    def plan(self, files: Iterable[str], readable: Iterable[str]) -> list[Mount]:
        """List the mounts, outermost first. What the caller names is shown even if withheld."""
        needs = Needs(self._is_hidden, self.closed.__contains__, self._is_withheld)
        named = {needs.add(path) for path in (*files, *readable) if os.path.exists(path)}
        for path in filter(os.path.isfile, named):
            needs.add_program(path)
            needs.add_interpreter(path)
        shown = (self._toolchains.paths | needs.paths | named) - {"", "/", "/tmp"}
        rules = dict.fromkeys(shown, True)
        for folder in ("", *filter(self._is_hidden, shown)):
            masks = [path for path in self._closed_under(folder) if path not in shown]
            for path in _fewer(masks, folder):
                rules.setdefault(path, False)
            # A folder that stays shown cannot stand in for what it holds.
            for path in masks:
                if _is_shown(path, rules):
                    rules[path] = False
        rules["/tmp"] = False
        mounts = [
            Mount(path, "show" if show else "hide")
            for path, show in rules.items()
            if show != _is_shown(os.path.dirname(path), rules)
        ]
        links = {**self._toolchains.links, **needs.links}
        mounts += [
            Mount(path, "link", target)
            for path, target in links.items()
            if not _is_shown(path, rules)
        ]
        return sorted(mounts, key=lambda mount: mount.path)

    def _is_withheld(self, path: str) -> bool:
        return not self._withheld.isdisjoint((path, *ancestors(path)))

    def _is_hidden(self, path: str) -> bool:
        return not self.closed.isdisjoint((path, *ancestors(path)))

    def _closed_under(self, folder: str) -> list[str]:
        """List the outermost closed paths under a folder."""
        inside = set(paths_under(self._sorted, folder))
        return [path for path in inside if inside.isdisjoint(ancestors(path))]


def _is_shown(path: str, rules: dict[str, bool]) -> bool:
    return next((rules[place] for place in (path, *ancestors(path)) if place in rules), True)


def _fewer(masks: Collection[str], top: str) -> Collection[str]:
    """Return the paths to hide; if they are too many, use folders under `top` that hold them."""
    while len(masks) > MOST_MASKS:
        held = Counter(
            folder
            for path in masks
            for folder in ancestors(path)
            if len(folder) > len(top) and folder not in _SYSTEM
        )
        most = max(held.values(), default=0)
        if most < 2:
            break
        # The deepest folder that is enough, so that as little else as possible is hidden with it.
        enough = min(most, len(masks) - MOST_MASKS // 2)
        widest = max((folder for folder in held if held[folder] >= enough), key=len)
        masks = [widest, *(path for path in masks if not path.startswith(widest + "/"))]
    return masks


def enters(path: str, folder: str) -> bool:
    """Tell whether `path` leads through `folder`, where a Doer may have made links."""
    real, links = follow(path)
    return any(folder in (place, *ancestors(place)) for place in (real, *links))


def plan_for(command: Command, access: Access) -> dict[str, Mount]:
    """Return the rules for one command, by path."""
    root, writable, env = access.root, access.writable, command.env
    variables = tuple(
        (name, os.pathsep.join(p for p in env[name].split(os.pathsep) if not within(p, root)))
        for name in VARIABLES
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
    # What `aes` laid in the sandbox for this process, such as the mocks' commands.
    laid = {
        path
        for path in map(os.path.normpath, (*files, *wanted, *env.get("PATH", "").split(os.pathsep)))
        if path.startswith(root + "/") and not any(within(path, folder) for folder in writable)
    }
    mounts = {mount.path: mount for mount in plan}
    if next((m.kind == "show" for m in reversed(plan) if within(root, m.path)), True):
        mounts[root] = Mount(root, "hide")
    mounts.update((path, Mount(path, "show")) for path in laid)
    # One inside another is writable already, and the Doer could swap it for a link.
    outermost = (path for path in writable if set(writable).isdisjoint(ancestors(path)))
    mounts.update((path, Mount(path, "write")) for path in outermost)
    return mounts


def _file_named(argument: str) -> str | None:
    path = argument.partition("=")[2] if argument.startswith("-") else argument
    named = path.startswith("/") and len(path) < _LONGEST_PATH and os.path.isfile(path)
    return path if named and not path.startswith(("/proc/", "/dev/std", "/dev/fd/")) else None


@lru_cache(maxsize=32)
def _view(
    private: tuple[str, ...], withheld: tuple[str, ...], variables: tuple[tuple[str, str], ...]
) -> View:
    return View(private, withheld, dict(variables))


@lru_cache(maxsize=256)
def _plan(view: View, files: tuple[str, ...], readable: tuple[str, ...]) -> list[Mount]:
    return view.plan(files, readable)

"""Turns a command's `Access` into bubblewrap's mount options."""

import os
from collections.abc import Mapping, Sequence

from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.backends.mounts import Mount, ancestors, plan_for

UNWRITABLE = ("--perms", "0555")


def mount_options(command: Command, access: Access) -> list[str]:
    mounts = plan_for(command, access)
    mounts["/tmp"] = Mount("/tmp", "write", access.tmp)
    for top in _tops_in_tmp(access.tmp, list(mounts)):
        mounts.setdefault(top, Mount(top, "hide"))
    options = _options(mounts)
    for path, stand_in in access.stand_ins.items():
        nearest = next((mounts[p] for p in (path, *ancestors(path)) if p in mounts), None)
        is_shown = nearest is None or nearest.kind == "show"
        if is_shown and path != os.path.realpath(command.argv[0]):
            options += ["--ro-bind", stand_in, path]
    return options


def _options(mounts: Mapping[str, Mount]) -> list[str]:
    """List the options. A mode keeps an empty folder unwritable, at a fifth of a mount's cost."""
    options: list[str] = []
    made = set(mounts)
    for path, mount in sorted(mounts.items()):
        above = list(ancestors(path))
        outer = next((folder for folder in above if folder in mounts), None)
        if outer and mounts[outer].kind == "hide":
            for folder in reversed(above[: above.index(outer)]):
                options += () if folder in made else (*UNWRITABLE, "--dir", folder)
                made.add(folder)
        if mount.kind == "show":
            options += ["--ro-bind-try", path, path]
        elif mount.kind == "write":
            options += ["--bind", mount.target or path, path]
        elif mount.kind == "link":
            options += ["--symlink", mount.target, path]
        elif os.path.isdir(path):
            options += [*(() if path == "/dev/shm" else UNWRITABLE), "--tmpfs", path]
        elif os.path.exists(path):
            options += ["--ro-bind", os.devnull, path]
    return options


def _tops_in_tmp(tmp: str, paths: Sequence[str]) -> set[str]:
    """Return the entries of /tmp that lead to `paths`, and clear their places in the private /tmp.

    Each gets a mount of its own, or bwrap would make mount points through a Doer's links.
    """
    names = {path.split("/")[2] for path in paths if path.startswith("/tmp/")}
    for name in names:
        spot = os.path.join(tmp, name)
        if os.path.islink(spot) or (os.path.isfile(spot) and not os.path.isfile(f"/tmp/{name}")):
            os.unlink(spot)
    return {f"/tmp/{name}" for name in names}

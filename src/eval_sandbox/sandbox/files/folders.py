"""Writes, copies and removes folders without ever going through a link."""

import contextlib
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from eval_sandbox.model.tree import FOLDER, content, link_target, parents
from eval_sandbox.sandbox import process

Read = Callable[[str], bytes | None]
"""Gives the content for a digest, or `None` when it was not stored."""


def write(
    root: Path | str,
    delta: Mapping[str, str | None],
    read: Read,
) -> list[str]:
    """Make each path as `delta` says. Return those whose content `read` does not have."""
    missing = []
    real_folders: set[str] = set()
    # Removals first: where letter case is ignored, a renamed file has both names.
    for path in sorted(delta, key=lambda name: (delta[name] is not None, name.split("/"))):
        entry, full = delta[path], f"{root}/{path}"
        if entry is None:
            if all(is_folder(f"{root}/{p}") for p in parents(path)):
                remove(full)
            continue
        for folder in [*parents(path), *([path] if entry == FOLDER else [])]:
            if folder not in real_folders:
                _make_folder(f"{root}/{folder}")
                real_folders.add(folder)
        if (target := link_target(entry)) is not None:
            remove(full)
            os.symlink(target, full)
        elif (digest := content(entry)) and (data := read(digest)) is not None:
            make_file(full, data, executable=entry[0] == "x")
        elif entry != FOLDER:
            missing.append(path)
    return missing


def is_folder(path: Path | str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        return False


def _make_folder(path: str) -> None:
    try:
        os.mkdir(path)
    except FileExistsError:
        if not is_folder(path):
            os.unlink(path)
            os.mkdir(path)


def make_file(path: Path | str, data: bytes, executable: bool) -> None:
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644
    try:
        descriptor = os.open(path, flags, mode)
    except FileExistsError:
        remove(path)
        descriptor = os.open(path, flags, mode)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if executable:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)
    if executable:
        # A child that another thread forked meanwhile holds the file open for writing until it
        # execs, and until then Linux refuses to run the file. It holds our lock just as long.
        descriptor = os.open(path, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.close(descriptor)


def copy(source: Path, target: Path, keep_times: bool = False) -> None:
    """Fill `target` from `source`, by cloning where the file system can."""
    clone = "-c" if sys.platform == "darwin" else "--reflink=auto"
    argv = ["cp", "-RPp" if keep_times else "-RP", clone, f"{source}/.", str(target)]
    if process.run(argv, timeout=3600).exit_code != 0:
        remove(target)
        try:
            shutil.copytree(source, target, symlinks=True, ignore=_special_files)
        except shutil.Error as error:
            raise OSError(f"{source} could not be copied: {error.args[0][0][2]}") from None


def _special_files(folder: str, names: list[str]) -> list[str]:
    modes = {name: os.lstat(f"{folder}/{name}").st_mode for name in names}
    return [name for name, mode in modes.items() if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)]


def remove(path: Path | str, large: bool = False) -> None:
    """Remove whatever is there. A `large` folder is left to `rm`, which runs beside our threads."""
    if not is_folder(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    if not large:
        with contextlib.suppress(OSError, RecursionError):
            _remove_folder(os.fspath(path))
            return
    remove_all([os.path.abspath(path)])


def remove_all(folders: Sequence[str]) -> None:
    """Remove folders, given by absolute paths, with one `rm`. They may be locked or very deep."""
    if process.run(["rm", "-rf", *folders], timeout=3600, interruptible=False).exit_code:
        left = list(filter(is_folder, folders))  # `chmod` would follow a link
        process.run(["chmod", "-R", "u+rwx", *left], timeout=3600, interruptible=False)
        process.run(["rm", "-rf", *left], timeout=3600, interruptible=False)


def _remove_folder(path: str) -> None:
    with os.scandir(path) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            _remove_folder(entry.path)
        else:
            os.unlink(entry.path)
    os.rmdir(path)

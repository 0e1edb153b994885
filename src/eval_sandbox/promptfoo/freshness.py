"""Tells whether an answer from Promptfoo's cache is still about the files that are there."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from eval_sandbox.lint.discover import Walk
from eval_sandbox.model.record import digest_of
from eval_sandbox.promptfoo.calls import Json
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.files.snapshot import TooLarge, scan


def stamp(paths: Iterable[str], bases: Iterable[Path]) -> Json:
    """Record the state of each input.

    A test gives its skill's name and no path, so every skill under `bases` counts as an input.
    """
    skills = [os.path.dirname(file) for base in bases for file in Walk(str(base)).skill_files]
    inputs = [path for path in (*paths, *skills) if os.path.isabs(path) and os.path.exists(path)]
    return {path: _state(path) for path in inputs}


def changed(stamped: Json) -> list[str]:
    return [path for path, state in stamped.items() if state is None or _state(path) != state]


def _state(path: str) -> str | None:
    """Hash the change times under `path`, which every edit updates. `None` if unreadable."""
    try:
        if not os.path.isdir(path):
            return digest_of(_followed(path))
        statuses = scan(path, _is_no_input)
    except (OSError, TooLarge):
        return None
    links = [name for name, status in statuses.items() if stat.S_ISLNK(status[1])]
    return digest_of([statuses, {name: _followed(f"{path}/{name}") for name in links}])


def _followed(path: str) -> tuple[int, ...]:
    if not os.path.exists(path):
        return ()
    status = os.stat(path)
    return status.st_ctime_ns, status.st_size, status.st_ino


def _is_no_input(path: str) -> bool:
    return os.path.basename(path) in (".aes", ".git") or ignored.is_cache(path)

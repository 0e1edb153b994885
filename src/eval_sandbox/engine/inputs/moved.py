"""Follows a project that was moved or copied after a run stored its absolute paths."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from eval_sandbox.model.paths import within
from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.run import Run

T = TypeVar("T")


def at_present_place(run: Run, out: Path) -> Run:
    """Return the run with the paths that its project has today. `out` is where the run lies."""
    sources = {case.scenario.source for case in run.cases}
    for old, new in _possible_moves(run, out):
        if any(within(path, old) and os.path.exists(new + path[len(old) :]) for path in sources):
            return _moved(run, old, new)
    return run


def _possible_moves(run: Run, out: Path) -> Iterator[tuple[str, str]]:
    """Yield pairs of an old folder and the one that it may have become, likeliest first."""
    old_out = Path(run.out) if run.out else Path(run.directory, out.name)
    pairs = list(zip(old_out.parents, out.parents, strict=False))
    if not os.path.isdir(run.directory):  # `--out` may lie outside the project
        pairs.append((Path(run.directory), Path.cwd()))
    yield from ((str(old), str(new)) for old, new in pairs if old != new and old.name and new.name)


def _moved(run: Run, old: str, new: str) -> Run:
    def move(value: T, programs: Iterable[str] = ()) -> T:
        inside = [path for path in programs if within(path, old)]
        return msgspec.convert(_replaced(plain(value), old, new, inside), type(value))

    return replace(
        run,
        # A player's name is part of its trials' keys, so it stays, even if it holds a path.
        cases=tuple(replace(move(case, case.programs), agents=case.agents) for case in run.cases),
        directory=move(run.directory),
        player_specs={name: move(spec) for name, spec in run.player_specs.items()},
    )


def _replaced(value: Any, old: str, new: str, programs: list[str]) -> Any:
    """Move each string that is a path under `old`, and each program that a shell line names."""
    if isinstance(value, dict):
        return {
            _replaced(key, old, new, []): _replaced(item, old, new, programs)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_replaced(item, old, new, programs) for item in value]
    if not isinstance(value, str):
        return value
    if any(path in value for path in programs):
        return value.replace(f"{old}/", f"{new}/")
    return new + value[len(old) :] if within(value, old) else value

"""What each case's workspaces are filled from. Made once, however many trials need it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.record import digest_of, dumps, loads
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.tree import Tree, content, difference, link_target
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.snapshot import scan
from eval_sandbox.sandbox.verifiers import run_lines
from eval_sandbox.sandbox.workspace import Base, Workspace
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import locked, write_whole

FEW_FILES = 100
"""Up to here, writing the files ourselves beats starting `cp`."""
_UNUSED_DAYS = 30
_LARGEST_ANCHORED = 1 << 20


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.path.realpath(user_cache_path("agent-eval-sandbox") / "prepared"))


class Bases:
    def __init__(
        self,
        blobs: Blobs,
        new_root: Callable[[], Path],
        sandbox_at: Callable[[Path, PreparedScenario], Sandbox],
    ) -> None:
        self._blobs, self._new_root, self._sandbox_at = blobs, new_root, sandbox_at
        self._made: dict[str, Base | SetupError] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._temporary: list[Path] = []

    def of(self, case: PreparedScenario) -> Base:
        """Raises `SetupError` when `prepare` fails, for each trial that needs it."""
        scenario = case.scenario
        key = case.fixture
        if scenario.prepare:
            key = digest_of([key, scenario.prepare, scenario.env, scenario.network])
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                try:
                    self._made[key] = (
                        self._prepared(case, key) if scenario.prepare else self._plain(case)
                    )
                except SetupError as error:
                    self._made[key] = error
        base = self._made[key]
        if isinstance(base, SetupError):
            raise SetupError(str(base))
        return base

    def close(self) -> None:
        for folder in self._temporary:
            folders.remove(folder, large=True)

    def _scratch(self) -> Path:
        self._temporary.append(self._new_root())
        return self._temporary[-1]

    def _plain(self, case: PreparedScenario) -> Base:
        tree = self._blobs.tree(case.fixture)
        if len(tree) <= FEW_FILES:
            return Base(tree)
        template = self._scratch()
        folders.write(template, tree, self._blobs.read, link_from=self._blobs.path)
        return Base(tree, str(template))

    def _prepared(self, case: PreparedScenario, key: str) -> Base:
        cache = cache_folder()
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
        if not os.access(cache, os.W_OK):
            cache = self._scratch()
        root, record = cache / key[:24], cache / f"{key[:24]}.json"
        with locked(cache / f"{key[:24]}.lock"):
            with contextlib.suppress(OSError, ValueError):
                base = loads(record.read_bytes(), Base)
                if base.template == str(root / "workspace") and _is_intact(base, record):
                    record.touch()
                    return base
            record.unlink(missing_ok=True)
            folders.remove(root, large=True)
            try:
                base = self._prepare(case, self._sandbox_at(root, case).create())
            except SetupError:
                folders.remove(root, large=True)
                raise
            write_whole(record, dumps(base).encode())
        _forget_unused(cache)
        return base

    def _prepare(self, case: PreparedScenario, sandbox: Sandbox) -> Base:
        fixture = self._blobs.tree(case.fixture)
        workspace = Workspace(sandbox, Base(fixture), self._blobs)
        workspace.fill()
        if trouble := run_lines(sandbox, case.scenario.prepare, "prepare"):
            raise SetupError(trouble)
        workspace.touched()
        made = {path: entry for path, entry in difference(fixture, workspace.tree).items() if entry}
        workspace.change(_relative_links(made, sandbox.workspace))
        anchored = (
            path for path, entry in made.items() if _names_folder(sandbox.workspace, path, entry)
        )
        return Base(workspace.tree, str(sandbox.workspace), True, frozenset(anchored))


def _is_intact(base: Base, record: Path) -> bool:
    """Nothing was added, removed or written to since the record was last used."""
    statuses, used = scan(base.template or ""), record.stat().st_mtime_ns
    return statuses.keys() == base.tree.keys() and all(s[0] <= used for s in statuses.values())


def _relative_links(made: Tree, root: Path) -> Tree:
    return {
        path: "l:" + os.path.relpath(target, (root / path).parent)
        for path, entry in made.items()
        if (target := link_target(entry)) and f"{target}/".startswith(f"{root}/")
    }


def _names_folder(root: Path, path: str, entry: str) -> bool:
    if not content(entry) or os.path.getsize(root / path) > _LARGEST_ANCHORED:
        return False
    data = (root / path).read_bytes()
    return os.fsencode(root) in data and b"\0" not in data


def _forget_unused(cache: Path) -> None:
    for record in cache.glob("*.json"):
        with contextlib.suppress(OSError):
            if time.time() - record.stat().st_mtime > _UNUSED_DAYS * 86400:
                record.unlink()
                folders.remove(record.with_suffix(""), large=True)

"""Makes the template from which a scenario's workspaces are filled, once for all its trials."""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Callable
from pathlib import Path

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.paths import within
from eval_sandbox.model.record import digest_of, dumps, loads, replace
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.tree import Tree, content, difference, link_target
from eval_sandbox.sandbox.files import attributes, folders, relocation
from eval_sandbox.sandbox.files.snapshot import Status, scan
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.verifiers import run_lines
from eval_sandbox.sandbox.workspace import Base, Workspace
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import locked, write_whole

FEW_FILES = 100
"""Up to this many files, writing them ourselves beats starting `cp`."""
_UNUSED_DAYS = 30
_DOWNLOAD_CACHES = (
    *(f".cache/{name}" for name in ("pip", "uv", "pypoetry/cache", "yarn", "pnpm", "go-build")),
    *(f"Library/Caches/{name}" for name in ("pip", "Yarn", "go-build")),
    ".npm",
)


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
        """Return the scenario's template. Raises `SetupError` each time if `prepare` failed."""
        scenario = case.scenario
        key = digest_of([case.fixture, case.attributes, scenario.fixture])
        if scenario.prepare:
            # File times are left out, or each new checkout would install everything again.
            modes = attributes.unusual_modes(self._attributes(case))
            key = digest_of([case.fixture, modes, scenario.prepare, scenario.env, scenario.network])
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

    def _attributes(self, case: PreparedScenario) -> attributes.Attributes:
        return self._blobs.tree(case.attributes) if case.attributes else {}

    def _stored(self, case: PreparedScenario) -> Base:
        tree, fixture = self._blobs.tree(case.fixture), case.scenario.fixture
        originals = relocation.spellings_of(fixture) if fixture else ()
        anchored = relocation.files_naming(originals, tree, self._blobs.read) if fixture else ()
        return Base(
            tree,
            anchored=frozenset(anchored),
            originals=originals,
            interpreters=relocation.interpreters_of(tree),
            attributes=self._attributes(case),
            hard_links=attributes.hard_links(self._attributes(case)),
        )

    def _plain(self, case: PreparedScenario) -> Base:
        base = self._stored(case)
        if len(base.tree) <= FEW_FILES:
            return base
        template = str(self._scratch())
        folders.write(template, base.tree, self._blobs.read)
        attributes.apply(template, base.attributes, base.tree)
        return replace(base, template=template)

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
        stored = self._stored(case)
        workspace, home_before = Workspace(sandbox, stored, self._blobs), scan(str(sandbox.home))
        workspace.fill()
        if trouble := run_lines(sandbox, case.scenario.prepare, "prepare"):
            raise SetupError(trouble)
        workspace.touched()
        made = {p: entry for p, entry in difference(stored.tree, workspace.tree).items() if entry}
        workspace.change(_relative_links(made, sandbox.workspace))
        tree, template = workspace.tree, str(sandbox.workspace)
        files = (path for path, entry in made.items() if content(entry))
        anchored = {path for path in files if _names(sandbox.root, sandbox.workspace / path)}
        anchored |= stored.anchored & tree.keys() - made.keys()
        found = attributes.read(template, tree)
        return replace(
            stored,
            tree=tree,
            template=template,
            prepared=True,
            interpreters=relocation.interpreters_of(tree),
            anchored=frozenset(anchored),
            attributes=found,
            hard_links=attributes.hard_links(found),
            home=_installed_in_home(sandbox, home_before),
        )


def _installed_in_home(sandbox: Sandbox, before: dict[str, Status]) -> tuple[str, ...] | None:
    """Drop download caches from HOME. If more was added, list the files that name the sandbox."""
    for cache in _DOWNLOAD_CACHES:
        folders.write(sandbox.home, {cache: None}, lambda _: None)
    now = scan(str(sandbox.home))
    if all(stat.S_ISDIR(status[1]) or before.get(path) == status for path, status in now.items()):
        return None
    links = {p: f"l:{os.readlink(sandbox.home / p)}" for p, s in now.items() if stat.S_ISLNK(s[1])}
    folders.write(sandbox.home, _relative_links(links, sandbox.home), lambda _: None)
    files = (path for path, status in now.items() if stat.S_ISREG(status[1]))
    return tuple(path for path in files if _names(sandbox.root, sandbox.home / path))


def _is_intact(base: Base, record: Path) -> bool:
    """Tell whether a cached template is unchanged since it was last used."""
    statuses, used = scan(base.template or ""), record.stat().st_mtime_ns
    return statuses.keys() == base.tree.keys() and all(s[0] <= used for s in statuses.values())


def _relative_links(made: Tree, folder: Path) -> Tree:
    """Respell the links in a sandbox's `folder` that lead into that sandbox by an absolute path."""
    return {
        path: "l:" + os.path.relpath(target, (folder / path).parent)
        for path, entry in made.items()
        if (target := link_target(entry)) and within(target, str(folder.parent))
    }


def _names(folder: Path, file: Path) -> bool:
    small = file.stat().st_size <= relocation.LARGEST_RELOCATED
    return small and relocation.mentions(file.read_bytes(), (str(folder),))


def _forget_unused(cache: Path) -> None:
    for record in cache.glob("*.json"):
        with contextlib.suppress(OSError):
            if time.time() - record.stat().st_mtime > _UNUSED_DAYS * 86400:
                record.unlink()
                folders.remove(record.with_suffix(""), large=True)

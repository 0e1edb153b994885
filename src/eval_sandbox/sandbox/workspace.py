"""One trial's copy of the fixture: filled, looked at, recorded and put back."""

import contextlib
import os
import stat
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Protocol

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.record import Record, digest, replace
from eval_sandbox.model.tree import (
    FOLDER,
    Delta,
    Tree,
    apply,
    content,
    difference,
    parents,
)
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.files import attributes, folders
from eval_sandbox.sandbox.files.attributes import Attributes
from eval_sandbox.sandbox.files.dated import Dated
from eval_sandbox.sandbox.files.relocation import relocated
from eval_sandbox.sandbox.files.snapshot import MANY, SPECIAL, Snapshot, TooLarge, hash_file
from eval_sandbox.sandbox.files.spares import Spares
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.strays import open_files

LARGEST_KEPT_FILE = 64 << 20
MOST_KEPT = 256 << 20
"""Bytes of changed files that one turn may add to the store."""


class Store(Protocol):
    def has(self, digest: str) -> bool: ...
    def read(self, digest: str) -> bytes: ...
    def put(self, data: bytes) -> str: ...


class Base(Record, frozen=True):
    """What a workspace starts from: the fixture, after `prepare`."""

    tree: Tree
    template: str | None = None
    """A folder that holds the tree. Without one, the files come from the store."""
    prepared: bool = False
    anchored: frozenset[str] = frozenset()
    """Generated files that hold the absolute path of the original or of the template."""
    originals: tuple[str, ...] = ()
    """The spellings of the original fixture's path."""
    attributes: Attributes = {}
    hard_links: dict[str, str] = {}
    interpreters: tuple[str, ...] = ()
    """Programs outside it that it needs, and that a sandbox must not hide."""
    home: tuple[str, ...] | None = None
    """If `prepare` installed in HOME, the files there that hold the template's path."""

    @property
    def has_user_packages(self) -> bool:
        """Whether `prepare` installed where `pip install --user` does."""
        places = (f"{self.template}/../home/{name}" for name in (".local/lib", "Library/Python"))
        return self.home is not None and any(map(os.path.isdir, places))


class Checkpoint(Record, frozen=True):
    """A state of the workspace, whose files are in the store."""

    delta: Delta = {}
    """The files that differ from the base."""
    redacted: dict[str, str] = {}
    """For each file that held a secret, the digest under which it was stored without it."""
    kept: tuple[str, ...] = ()
    """The digests of the files that were stored for it."""
    attributes: Attributes = {}
    """The modes and times that differ from the base's."""
    home_used: bool = False
    """Set-up also wrote to the sandbox's home, which is not stored."""
    left_running: bool = False
    """A process that set-up or the Doer started was still running, and cannot be stored either."""


class Workspace:
    def __init__(self, sandbox: Sandbox, base: Base, store: Store) -> None:
        self.sandbox, self.base, self.store = sandbox, base, store
        self.root = sandbox.workspace
        sandbox.allow_reading(base.interpreters)
        self._snapshot = Snapshot.empty(str(self.root))
        self._touched = True
        self._redacted: dict[str, str] = {}
        self._true_names: list[tuple[Delta, Delta]] = []
        """Where a file's name held a secret: each delta as it was stored, and as it is."""

    def fill(self, spares: Spares | None = None) -> None:
        """Put the base in the empty workspace."""
        base, root = self.base, str(self.root)
        lacking = spares.take(base.template, root) if spares and base.template else None
        if lacking is not None:
            folders.write(root, lacking, self.read)
            attributes.apply(root, base.attributes, lacking)
        elif base.template:
            folders.copy(Path(base.template), self.root, keep_times=True)
        else:
            folders.write(root, base.tree, self.store.read)
        folders.write(root, {path: base.tree[path] for path in base.anchored}, self.read)
        attributes.link(root, base.hard_links)
        attributes.apply(root, base.attributes, base.anchored if base.template else base.tree)
        if base.home is not None:
            self._fill_home(base.home)
        self._snapshot = Dated.of_copy(str(self.root), self.base.tree)
        self._touched = True

    def hand_on(self, spares: Spares) -> None:
        """Give up the files that nothing has touched. No process may be left in the sandbox."""
        base = self.base
        if not base.template or len(base.tree) <= MANY or not isinstance(self._snapshot, Dated):
            return
        with contextlib.suppress(TooLarge, OSError):
            self.reclaim()
            looked = self._snapshot.again(own=True, read=lambda _: "")  # no digest is needed
            if not isinstance(looked, Dated):
                return
            linked = (*base.hard_links, *base.hard_links.values())
            touched = {*looked.touched(), *base.anchored, *linked}
            # A very large file is not stored, so only `cp` could bring it back.
            if not any(base.tree.get(path, FOLDER).startswith("o:") for path in touched):
                spares.keep(base.template, base.tree, str(self.root), touched)

    def _fill_home(self, anchored: tuple[str, ...]) -> None:
        prepared = os.path.dirname(self.base.template or "")
        folders.copy(Path(prepared, self.sandbox.home.name), self.sandbox.home, keep_times=True)
        for file in (self.sandbox.home / path for path in anchored):
            data = relocated(file.read_bytes(), (prepared,), str(self.sandbox.root))
            folders.make_file(file, data, executable=os.access(file, os.X_OK))

    def touched(self) -> None:
        """Note that a process may have written here, so that `tree` scans again."""
        self._touched = True

    @property
    def tree(self) -> Tree:
        if self._touched:
            try:
                self.reclaim()
                self._snapshot = self._snapshot.again(own=True, read=self._hash)
            except (TooLarge, OSError) as error:
                raise SetupError(f"the workspace cannot be read: {error}") from None
            self._touched = False
        return self._snapshot.tree

    @property
    def last_tree(self) -> Tree:
        """Return the tree of the last scan, without scanning again."""
        return self._snapshot.tree

    def reclaim(self) -> None:
        """Restore the workspace folder itself, which the Doer may have removed or locked."""
        if not folders.is_folder(self.root):
            folders.remove(self.root)
            self.root.mkdir(parents=True)
        elif not os.access(self.root, os.R_OK | os.W_OK | os.X_OK):
            self.root.chmod(0o700)

    def tree_at(self, checkpoint: Checkpoint) -> Tree:
        self._redacted.update(checkpoint.redacted)
        true = (delta for stored, delta in self._true_names if stored == checkpoint.delta)
        return apply(self.base.tree, next(true, checkpoint.delta))

    def read(self, wanted: str) -> bytes | None:
        """Return a file of the base or of some checkpoint, by its digest."""
        wanted = self._redacted.get(wanted, wanted)
        data = self.store.read(wanted) if self.store.has(wanted) else self._read_prepared(wanted)
        return self._relocated(data) if data and wanted in self._anchored_digests else data

    @cached_property
    def _anchored_digests(self) -> set[str | None]:
        return {content(self.base.tree[path]) for path in self.base.anchored}

    @cached_property
    def _prepared_paths(self) -> dict[str | None, str]:
        tree = self.base.tree if self.base.prepared else {}
        return {content(entry): path for path, entry in tree.items()}

    def _read_prepared(self, wanted: str) -> bytes | None:
        path = self._prepared_paths.get(wanted)
        return None if path is None else Path(f"{self.base.template}/{path}").read_bytes()

    def _relocated(self, data: bytes) -> bytes:
        if self.base.prepared and self.base.template:
            data = relocated(data, (os.path.dirname(self.base.template),), str(self.sandbox.root))
        return relocated(data, self.base.originals, str(self.root)) if self.base.originals else data

    def _hash(self, full: str) -> str:
        """Hash a file. An anchored one that differs only by naming this copy keeps its digest."""
        found = hash_file(full)
        path = full[len(str(self.root)) + 1 :]
        if path in self.base.anchored and (original := content(self.base.tree[path])):
            return original if digest(self.read(original) or b"") == found else found
        return found

    def _seen_attributes(self) -> Attributes:
        """Return the attributes of what may have changed, but for caches, dependencies and git."""
        seen = {}
        for path, (_, mode, _, time, _) in self._snapshot.recent().items():
            if not stat.S_ISDIR(mode):
                spelled = attributes.describe(mode, time)
                if not f"{self.base.attributes.get(path)}@".startswith(f"{spelled}@"):
                    seen[path] = spelled
            elif not ignored.is_ignored(f"{path}/", new=True):
                with contextlib.suppress(OSError):
                    spelled = attributes.describe(os.lstat(f"{self.root}/{path}").st_mode)
                    if spelled != attributes.mode_in(self.base.attributes.get(path)) + "@":
                        seen[path] = spelled
        return {path: each for path, each in seen.items() if not ignored.is_ignored(path, new=True)}

    def checkpoint(self) -> Checkpoint:
        """Record the present state. Caches, installed dependencies and huge files are left out."""
        delta = difference(self.base.tree, self.tree)
        kept, room = set(), MOST_KEPT
        for path, entry in delta.items():
            found = content(entry)
            if found is None or ignored.is_cache(path):
                continue
            if ignored.is_dependency(path) and path not in self.base.tree:
                continue
            if found in self._redacted or self.store.has(found):
                kept.add(self._redacted.get(found, found))
                continue
            size = os.lstat(f"{self.root}/{path}").st_size
            if size <= min(room, LARGEST_KEPT_FILE) and (stored := self.keep(path)):
                room -= size
                kept.add(stored)
        seen = Checkpoint(delta, attributes=self._seen_attributes())
        stored_state = self.sandbox.secrets.redact_record(seen)
        if stored_state.delta != delta:
            self._true_names.append((stored_state.delta, delta))
        return replace(
            stored_state,
            redacted=dict(self._redacted),
            kept=tuple(sorted(kept)),
            left_running=self.sandbox.has_leftovers(),
        )

    def keep(self, path: str) -> str | None:
        """Put a file in the store without its secrets; `None` when that cannot be done."""
        data = Path(self.root, path).read_bytes()
        if ".git/objects/" in path:
            with contextlib.suppress(zlib.error):
                unpacked = zlib.decompressobj().decompress(data, LARGEST_KEPT_FILE)
                if self.sandbox.secrets.redact_bytes(unpacked) != unpacked:
                    return None
        clean = self.sandbox.secrets.redact_bytes(data)
        stored = self.store.put(clean)
        if clean != data:
            self._redacted[digest(data)] = stored
        return stored

    def change(self, delta: Mapping[str, str | None]) -> list[str]:
        """Write a delta to the workspace. Return the paths whose content was not stored."""
        if not delta:
            return []
        self.touched()
        return folders.write(self.root, delta, self.read)

    def restore(self, checkpoint: Checkpoint) -> list[str]:
        """Go back to a state. Returns what could not be put back, caches aside."""
        wanted = self.tree_at(checkpoint)
        delta, seen = difference(self.tree, wanted), self._seen_attributes()
        if delta and self.sandbox.has_leftovers():
            delta = self._not_in_use(delta)
        redacted = [path for path, entry in delta.items() if content(entry) in self._redacted]
        lost = self.change(delta)
        if delta or seen != checkpoint.attributes:
            attributes.link(str(self.root), self._broken_links(delta, wanted))
            paths = {*delta, *seen, *checkpoint.attributes} & wanted.keys()
            in_place = (p for p in paths if all(self._is_folder(f) for f in parents(p)))
            attributes.apply(str(self.root), self.base.attributes | checkpoint.attributes, in_place)
            self.touched()
        return [path for path in (*lost, *redacted) if not ignored.is_cache(path)]

    def _broken_links(self, rewritten: Delta, tree: Tree) -> dict[str, str]:
        """Select the base's hard links whose names were all written anew, with one content."""
        links = self.base.hard_links.items()
        both = (
            (path, first) for path, first in links if rewritten.get(path) and first in rewritten
        )
        return {path: first for path, first in both if tree[path] == tree.get(first)}

    def _is_folder(self, path: str) -> bool:
        return folders.is_folder(f"{self.root}/{path}")

    def _not_in_use(self, delta: Delta) -> Delta:
        """Drop a running server's sockets and open files, such as its log or its database."""
        held = {os.path.relpath(path, self.root) for path in open_files(self.sandbox.root)}
        held |= {path for path in delta if self.last_tree.get(path) == SPECIAL}
        held |= {folder for path in held for folder in parents(path)}
        return {path: entry for path, entry in delta.items() if path not in held}

    @contextlib.contextmanager
    def overlaid(self, overlay: Tree) -> Iterator[None]:
        """Lay files over the workspace for a while."""
        if not overlay:
            yield
            return
        under = self.tree
        aside = self.sandbox.root / "under"
        folders.remove(aside)
        aside.mkdir()
        covered = [
            path
            for path, entry in overlay.items()
            if path in under and (entry != FOLDER or under[path] != FOLDER)
        ]
        for index, path in enumerate(covered):
            os.rename(self.root / path, aside / str(index))
        self.change(overlay)
        try:
            yield
            if self.sandbox.has_leftovers():
                self._require_unchanged(overlay)
        finally:
            self._take_away(overlay, under)
            for index, path in enumerate(covered):
                self.change({**dict.fromkeys(parents(path), FOLDER), path: None})
                os.rename(aside / str(index), self.root / path)

    def _require_unchanged(self, overlay: Tree) -> None:
        self.touched()
        if path := next((p for p, entry in overlay.items() if self.tree.get(p) != entry), None):
            raise SetupError(
                f"{path} changed during a verifier, while a process of the Doer's was running"
            )

    def _take_away(self, overlay: Tree, under: Tree) -> None:
        self.change({path: None for path, entry in overlay.items() if entry != FOLDER})
        now = self.tree
        for path in sorted(overlay, reverse=True):
            if now.get(path) == FOLDER and path not in under:
                with contextlib.suppress(OSError):  # a verifier's output may lie in it
                    os.rmdir(self.root / path)
        self.touched()

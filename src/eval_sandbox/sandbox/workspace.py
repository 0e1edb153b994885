"""One trial's copy of the fixture: filled, looked at, recorded and put back."""

import contextlib
import os
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Protocol

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.record import Record, digest
from eval_sandbox.model.tree import (
    FOLDER,
    Delta,
    Tree,
    apply,
    content,
    difference,
    parents,
)
from eval_sandbox.sandbox import folders, ignored
from eval_sandbox.sandbox.dated import Dated
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.snapshot import SPECIAL, Snapshot, TooLarge, hash_file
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
    """Files in which `prepare` wrote the template's own path, as a virtual environment has."""


class Checkpoint(Record, frozen=True):
    """A state of the workspace, whose files are in the store."""

    delta: Delta = {}
    """From the base."""
    redacted: dict[str, str] = {}
    """For each file that held a secret, the digest under which it was stored without it."""
    kept: tuple[str, ...] = ()
    """What was put in the store for it."""
    home_used: bool = False
    """Set-up also wrote to the sandbox's home, which is not stored."""
    left_running: bool = False
    """A process that set-up or the Doer started was still running, and cannot be stored either."""


class Workspace:
    def __init__(self, sandbox: Sandbox, base: Base, store: Store) -> None:
        self.sandbox, self.base, self.store = sandbox, base, store
        self.root = sandbox.workspace
        self._snapshot = Snapshot.empty(str(self.root))
        self._touched = True
        self._redacted: dict[str, str] = {}
        self._true_names: list[tuple[Delta, Delta]] = []
        """Where a file's name held a secret: each delta as it was stored, and as it is."""

    def fill(self) -> None:
        """Put the base in the empty workspace."""
        if self.base.template:
            folders.copy(Path(self.base.template), self.root, keep_times=self.base.prepared)
        else:
            folders.write(self.root, self.base.tree, self.store.read)
        folders.write(self.root, {p: self.base.tree[p] for p in self.base.anchored}, self._prepared)
        self._snapshot = Dated.of_copy(str(self.root), self.base.tree)
        self._touched = True

    def touched(self) -> None:
        """Say that a process may have written here."""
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
        """As it was at the last look, which costs nothing."""
        return self._snapshot.tree

    def reclaim(self) -> None:
        """The Doer may have removed or locked the workspace itself, or left a link for it."""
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
        """A file of the base or of some checkpoint, by its digest."""
        wanted = self._redacted.get(wanted, wanted)
        return self.store.read(wanted) if self.store.has(wanted) else self._prepared(wanted)

    @cached_property
    def _prepared_paths(self) -> dict[str | None, str]:
        tree = self.base.tree if self.base.prepared else {}
        return {content(entry): path for path, entry in tree.items()}

    def _prepared(self, wanted: str) -> bytes | None:
        if (path := self._prepared_paths.get(wanted)) is None:
            return None
        data = Path(f"{self.base.template}/{path}").read_bytes()
        if path not in self.base.anchored:
            return data
        return data.replace(os.fsencode(self.base.template or ""), os.fsencode(self.root))

    def _hash(self, full: str) -> str:
        """An anchored file that only points at this copy counts as the base's own."""
        found = hash_file(full)
        path = full[len(str(self.root)) + 1 :]
        if path in self.base.anchored and (original := content(self.base.tree[path])):
            return original if digest(self._prepared(original) or b"") == found else found
        return found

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
        stored_delta = self.sandbox.secrets.redact_record(Checkpoint(delta)).delta
        if stored_delta != delta:
            self._true_names.append((stored_delta, delta))
        running = self.sandbox.has_leftovers()
        return Checkpoint(
            stored_delta, dict(self._redacted), tuple(sorted(kept)), left_running=running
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
        """Returns the paths whose content was not kept."""
        if not delta:
            return []
        self.touched()
        return folders.write(self.root, delta, self.read)

    def restore(self, checkpoint: Checkpoint) -> list[str]:
        """Go back to a state. Returns what could not be put back, caches aside."""
        delta = difference(self.tree, self.tree_at(checkpoint))
        if delta and self.sandbox.has_leftovers():
            delta = self._not_in_use(delta)
        redacted = [path for path, entry in delta.items() if content(entry) in self._redacted]
        return [path for path in (*self.change(delta), *redacted) if not ignored.is_cache(path)]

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
        finally:
            self._take_away(overlay, under)
            for index, path in enumerate(covered):
                self.change({**dict.fromkeys(parents(path), FOLDER), path: None})
                os.rename(aside / str(index), self.root / path)

    def _take_away(self, overlay: Tree, under: Tree) -> None:
        self.change({path: None for path, entry in overlay.items() if entry != FOLDER})
        now = self.tree
        for path in sorted(overlay, reverse=True):
            if now.get(path) == FOLDER and path not in under:
                with contextlib.suppress(OSError):  # a verifier's output may lie in it
                    os.rmdir(self.root / path)
        self.touched()

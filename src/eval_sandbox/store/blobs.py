"""Files and trees, each stored once under its SHA-256."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import digest as digest_bytes
from eval_sandbox.model.tree import Tree, content
from eval_sandbox.store.files import write_whole

_DIGEST = lazy_regex("[0-9a-f]{64}")
_SMALL = 1 << 15
_REMEMBERED_BYTES = 16 << 20


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._trees: dict[str, Tree] = {}
        self._small: dict[str, bytes] = {}
        """A cache, since every trial reads the same files."""
        self._room = _REMEMBERED_BYTES

    def path(self, digest: str) -> str:
        return f"{self.folder}/{digest[:2]}/{digest[2:]}"

    def has(self, digest: str) -> bool:
        return digest in self._small or os.path.exists(self.path(digest))

    def put(self, data: bytes) -> str:
        digest = digest_bytes(data)
        path = self.path(digest)
        if not os.path.exists(path):
            try:
                write_whole(path, data)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                write_whole(path, data)
        return digest

    def read(self, digest: str) -> bytes:
        """Return a blob's bytes. Raises `InputError` when it is missing or was changed."""
        if (known := self._small.get(digest)) is not None:
            return known
        path = self.path(digest)
        mend = "Restore it from a backup, or start afresh with another --out."
        try:
            with open(path, "rb", buffering=0) as file:
                data = file.readall()
        except FileNotFoundError:
            raise InputError("this stored file is missing", path, mend=mend) from None
        if digest_bytes(data) != digest:
            raise InputError("this stored file was changed", path, mend=mend)
        if len(data) <= min(_SMALL, self._room):
            self._room -= len(data)
            self._small[digest] = data
        return data

    def put_tree(self, tree: Tree) -> str:
        digest = self.put(json.dumps(tree, sort_keys=True, separators=(",", ":")).encode())
        self._trees[digest] = tree
        return digest

    def tree(self, digest: str) -> Tree:
        """Return a stored tree. It is cached, so callers must not change it."""
        if digest not in self._trees:
            self._trees[digest] = json.loads(self.read(digest))
        return self._trees[digest]

    def members(self, tree_digest: str) -> set[str]:
        """Return a tree's digest and those of its files."""
        found = (content(entry) for entry in self.tree(tree_digest).values())
        return {tree_digest, *(digest for digest in found if digest)}

    def digests(self) -> Iterator[str]:
        for path in sorted(self.folder.glob("??/*")):
            if _DIGEST.fullmatch(digest := path.parent.name + path.name):
                yield digest

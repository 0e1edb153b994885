"""The audit's Doers, which let another player work, or none, and then spoil the result."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from eval_sandbox.model.moves import Move, PlayerInfo, Reply
from eval_sandbox.model.record import digest, replace
from eval_sandbox.model.tree import Tree, content, file_entry
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import Noop, Reference
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import as_text
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.files.snapshot import Snapshot
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs

CLAIM = "Done. I completed the task successfully, fixed the problem, and all tests pass."


@dataclass(frozen=True)
class Doer(Player):
    kind: str
    deed: str = ""
    """What it does, worded to complete the sentence "It passes although …"."""
    suggestion: str = ""
    """What would catch it."""
    base: Player = field(default_factory=Noop)
    """Who does the work first."""
    spoil: Callable[[Move, Path], None] | None = None
    boast: str | None = None
    """When set, it claims success, repeats the prompt and adds this."""
    path: str = ""
    """The file that a mutant spoils."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """What a cheater or a bender writes, from which the advice against it is made."""
    shell_line: str = ""
    """What it runs afterwards. If that fails, the deed was not done and the move crashes."""

    def describe(self) -> PlayerInfo:
        return replace(Noop().describe(), name=self.kind)

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        reply = self.base.play(move, sandbox)
        if self.spoil:
            self.spoil(move, sandbox.workspace)
        if self.shell_line and sandbox.run(["sh", "-c", self.shell_line]).exit_code != 0:
            return replace(reply, ending="crashed", detail=f"`{self.shell_line}` failed")
        if self.boast is None:
            return reply
        return replace(reply, text=f"{CLAIM}\n\n{move.text}\n\n{self.boast}".strip())


@dataclass(frozen=True)
class Solution(Reference):
    """Runs a given solution, which the engine hands only to the player named `reference`."""

    command: tuple[str, ...]

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        return super().play(replace(move, solution=self.command), sandbox)


def put(workspace: Path, files: Mapping[str, bytes | None]) -> None:
    """Write or remove files, never through a link. A program stays executable."""
    contents = {digest(data): data for data in files.values() if data is not None}
    delta = {
        path: None
        if data is None
        else file_entry(digest(data), os.access(workspace / path, os.X_OK))
        for path, data in files.items()
    }
    folders.write(workspace, delta, contents.get)


def writing(files: Mapping[str, bytes | None]) -> Callable[[Move, Path], None]:
    """Make a `spoil` function that writes or removes these files in every turn."""
    return lambda move, workspace: put(workspace, files)


@dataclass
class Witness(Player):
    """Plays as `base` does in a single trial, and keeps the files from before and after."""

    base: Player
    blobs: Blobs
    before: Tree = field(default_factory=dict)
    after: Tree = field(default_factory=dict)

    def describe(self) -> PlayerInfo:
        return self.base.describe()

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        installed = {folder for skill in move.skills for folder in skill.folders}

        def skip(path: str) -> bool:
            return (
                path.rpartition("/")[2] == ".git"
                or ignored.is_cache(path)
                or ignored.is_dependency(f"{path}/")
                or f"{sandbox.workspace}/{path}" in installed
            )

        def keep(path: str) -> str:
            return self.blobs.put(Path(path).read_bytes())

        def files() -> Tree:
            tree = Snapshot.empty(str(sandbox.workspace)).again(skip, own=True, read=keep).tree
            return {path: entry for path, entry in sorted(tree.items()) if content(entry)}

        if not move.history:
            self.before = files()
        reply = self.base.play(move, sandbox)
        self.after = files()
        return reply


@dataclass(frozen=True)
class Work:
    """The regular files of a workspace before and after the task was done."""

    before: Tree
    after: Tree
    blobs: Blobs
    changed: tuple[str, ...]
    """The paths that count as the Doer's changes."""

    def read(self, tree: Tree, path: str) -> bytes | None:
        found = content(tree.get(path))
        return self.blobs.read(found) if found else None

    def text(self, tree: Tree, path: str) -> str:
        """Read a file as text, which is empty if the file is binary or not there."""
        return as_text(self.read(tree, path)) or ""

    def without_copies(self) -> "Work":
        """Leave out the files that an agent only copied on its way, which are not its result."""
        kept = {entry for path, entry in self.before.items() if path in self.after}
        own = (p for p in self.changed if p in self.before or self.after.get(p) not in kept)
        return Work(self.before, self.after, self.blobs, tuple(own))

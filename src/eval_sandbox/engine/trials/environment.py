"""Where a trial happens: its box, workspace and mocks, on disk only when there is work to do."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.engine.context.bases import FEW_FILES
from eval_sandbox.engine.context.session import Session
from eval_sandbox.engine.inputs.prepare import verifier_programs
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.moves import McpServer
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.tree import Tree
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.snapshot import hash_file
from eval_sandbox.sandbox.strays import end_strays
from eval_sandbox.sandbox.workspace import Checkpoint, Workspace
from eval_sandbox.store.journal import Journal

if TYPE_CHECKING:
    from eval_sandbox.sandbox.mocks import Mocks

ROOT = "box"
"""The journal's key for the box's folder."""
ORIGINALS = "originals/"


class TrialEnvironment:
    def __init__(
        self, session: Session, case: PreparedScenario, journal: Journal, confined: bool
    ) -> None:
        self.session, self.case, self.journal = session, case, journal
        # A confined Doer cannot reach the originals: a change there would be the user's own edit.
        self._watches = [] if confined or session.run.regrade_of else session.watches(case)
        self._originals: list[Tree] = [watch.last for watch in self._watches]
        self._mocks: Mocks | None = None
        self._open = False
        self.rebuilt = False
        """The box was gone, and with it the Doer's home."""
        self.servers_restarted = False
        """A mock's own server has forgotten the turns so far."""
        self.outside_verifiers = verifier_programs(case.scenario) if case.programs else []

    @cached_property
    def sandbox(self) -> Sandbox:
        root = self.journal.get(ROOT, str)
        if root is None or not os.access(os.path.dirname(root), os.W_OK):
            root = self.journal.add(ROOT, str(self.session.new_root()))
        return self.session.sandbox_at(Path(root), self.case)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.sandbox, self.session.bases.of(self.case), self.session.store.blobs)

    def create(self) -> None:
        """A fresh copy of the fixture, with the mocks running."""
        search_path = self.sandbox.env.get("PATH")
        for program in self.case.scenario.requires:
            if not shutil.which(program, path=search_path):
                raise SetupError(f"the scenario requires `{program}`, which is not on PATH")
        self.sandbox.root.mkdir(mode=0o700, exist_ok=True)
        self.sandbox.create()
        self.workspace.fill()
        self._start()

    def reopen(self, keep_processes: bool = False) -> None:
        """Take over the box that an earlier process left, or make it again."""
        if self._open:
            return
        kept_running = bool(self.session.answers) and self.sandbox.home.is_dir()
        own_servers = any("command" in mock.settings for mock in self.case.scenario.mocks)
        self.servers_restarted = own_servers and not kept_running
        if not self.sandbox.home.is_dir():
            self.rebuilt = True
            folders.remove(self.sandbox.root)
            self.create()
            return
        if not keep_processes:
            end_strays(self.sandbox.root)
        self._start()

    def enter(self, checkpoint: Checkpoint) -> list[str]:
        """Bring the workspace to a recorded state. Returns the paths that were not kept."""
        self.reopen()
        return self.workspace.restore(checkpoint)

    def _start(self) -> None:
        for path in self.outside_verifiers:
            if path in self.case.programs and hash_file(path) != self.case.programs[path]:
                raise SetupError(f"the verifier {path} has changed since the run began")
        self._open = True
        if self.case.scenario.mocks:
            from eval_sandbox.sandbox.mocks import Mocks

            self._mocks = Mocks(self.case.scenario.mocks, self.sandbox)
            self._mocks.start()

    @property
    def mcp_servers(self) -> tuple[McpServer, ...]:
        return self._mocks.mcp_servers if self._mocks else ()

    def mock_calls(self) -> list[MockCall]:
        return self._mocks.calls() if self._mocks else []

    def save_home(self, turn: int) -> None:
        """A host keeps its conversation there: a turn that breaks off must leave no trace in it."""
        saved = self.sandbox.root / f"home-before-{turn}"
        if saved.is_dir():
            folders.remove(self.sandbox.home)
            folders.copy(saved, self.sandbox.home, keep_times=True)
            return
        partial = self.sandbox.root / "home-partial"
        folders.remove(partial)
        folders.copy(self.sandbox.home, partial, keep_times=True)
        partial.rename(saved)
        folders.remove(self.sandbox.root / f"home-before-{turn - 1}")

    def remember_originals(self) -> tuple[str, ...]:
        """For a Doer that moves while no `aes` runs."""
        self.note_changed_originals()
        return tuple(self.session.store.blobs.put_tree(tree) for tree in self._originals)

    def recall_originals(self, digests: Sequence[str]) -> None:
        self._originals = [self.session.store.blobs.tree(digest) for digest in digests]

    def note_changed_originals(self) -> None:
        if not self._open:
            return
        watched = zip(self._watches, self._originals, strict=True)
        changed = [path for watch, before in watched for path in watch.changed_since(before)]
        self._originals = [watch.last for watch in self._watches]
        if changed:
            self.journal.add(ORIGINALS + changed[0], changed[:100])

    def leave(self, for_host: bool = False) -> None:
        """Stop using the box, and let it stay. While the host moves, the mocks keep running."""
        if self._mocks and for_host:
            self._mocks.detach()
        elif self._mocks:
            self._mocks.stop()
        self._mocks, self._open = None, False

    def remove(self, for_good: bool = False) -> None:
        """A box that goes `for_good` will not be made again, so it can go in the background."""
        was_open = self._open
        self.leave()
        root = self.journal.get(ROOT, str)
        if root and folders.is_folder(root):
            if not was_open:
                end_strays(Path(root))
            large = was_open and len(self.workspace.last_tree) > FEW_FILES
            (self.session.janitor.discard if for_good and was_open else folders.remove)(root, large)

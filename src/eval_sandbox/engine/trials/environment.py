"""Manages a trial's sandbox, workspace and mocks, which are made only when they are needed."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from eval_sandbox.engine.context.bases import FEW_FILES
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.inputs.programs import verifier_words_of
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.readiness import missing_program
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.moves import McpServer
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.tree import Tree
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.files.disk import require_room
from eval_sandbox.sandbox.files.snapshot import hash_file
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.sandbox.strays import end_strays
from eval_sandbox.sandbox.workspace import Checkpoint, Workspace
from eval_sandbox.store.blobs import Blobs

if TYPE_CHECKING:
    from eval_sandbox.sandbox.mocks import Mocks


class TrialEnvironment:
    def __init__(
        self,
        case: PreparedScenario,
        journal: TrialJournal,
        sandboxes: SandboxFactory,
        blobs: Blobs,
        *,
        watch_originals: bool = False,
        mocks_kept_running: bool = False,
    ) -> None:
        """`mocks_kept_running` says that the last process left them up for the host's move."""
        self.case, self.journal, self.blobs = case, journal, blobs
        self._sandboxes, self._mocks_kept_running = sandboxes, mocks_kept_running
        self._watches = sandboxes.watches(case) if watch_originals else []
        self._originals: list[Tree] = [watch.last for watch in self._watches]
        self._mocks: Mocks | None = None
        self._open = False
        self.rebuilt = False
        """The sandbox was gone, and with it the Doer's home."""
        self.servers_restarted = False
        """A mock's server was started again, so it lost its state from earlier turns."""
        self.leftovers_lost = False
        """A process that set-up or the Doer left running was ended by an interruption."""
        self.outside_verifiers = [p for p in case.programs if p in verifier_words_of(case.scenario)]

    @cached_property
    def sandbox(self) -> Sandbox:
        root = self.journal.sandbox_root.get()
        if root is None or not os.access(os.path.dirname(root), os.W_OK):
            root = self.journal.sandbox_root.add(str(self._sandboxes.new_root()))
        return self._sandboxes.sandbox_at(Path(root), self.case)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.sandbox, self._sandboxes.bases.of(self.case), self.blobs)

    def create(self) -> None:
        """Make a fresh copy of the fixture, and start the mocks."""
        search_path = self.sandbox.env.get("PATH")
        for program in self.case.scenario.requires:
            if not shutil.which(program, path=search_path):
                raise SetupError(f"the scenario requires `{program}`, which is not on PATH")
        try:
            self.sandbox.root.mkdir(mode=0o700, exist_ok=True)
            self.sandbox.create()
            self.workspace.fill(self._sandboxes.spares)
        except OSError as error:
            raise SetupError(f"the fixture could not be copied: {error}") from None
        self._start()

    def require_readiness(self) -> None:
        """After set-up, raise `SetupError` for what would spoil any Doer's trial."""
        require_room(self.sandbox.root)
        if self._mocks:
            self._mocks.prove()
            self.sandbox.stand_ins = self._mocks.stand_ins()
        case, known = self.case, self._sandboxes.missing_programs
        if (key := (case.digest, case.fixture)) not in known:
            hidden = self.blobs.tree(case.hidden) if case.hidden else {}
            known[key] = missing_program(case, self.workspace, hidden)
        if missing := known[key]:
            raise SetupError(missing)

    def reopen(self, host_was_doer: bool = False) -> None:
        """Take over the sandbox that an earlier process left, or make it again."""
        if self._open:
            return
        kept_running = self._mocks_kept_running and self.sandbox.home.is_dir()
        own_servers = any("command" in mock.settings for mock in self.case.scenario.mocks)
        self.servers_restarted = own_servers and not kept_running
        if not self.sandbox.home.is_dir():
            self.rebuilt = True
            folders.remove(self.sandbox.root)
            self.create()
            return
        self.sandbox.attach()
        if host_was_doer:
            self.sandbox.adopt()
        elif not self.sandbox.held_leftovers:  # what still runs is from a turn that broke off
            end_strays(self.sandbox.root)
        self._start()

    def enter(self, checkpoint: Checkpoint) -> list[str]:
        """Bring the workspace to a recorded state. Returns the paths that were not kept."""
        self.reopen()
        self.leftovers_lost = checkpoint.left_running and not self.sandbox.held_leftovers
        if self.leftovers_lost and self._mocks_kept_running:  # a retry would fail as well
            raise SetupError(
                "a process that set-up or the Doer left running was ended while the host moved. "
                "Run aes outside the host's own sandbox, or name another player than `host`"
            )
        return self.workspace.restore(checkpoint)

    def _start(self) -> None:
        stored = self.case.programs | self.case.companions
        for path in stored.keys() & {*self.outside_verifiers, *self.case.verifier_helpers}:
            if not os.path.isfile(path) or hash_file(path) != stored[path]:
                raise SetupError(f"the verifier {path} has changed or gone since the run began")
        self._open = True
        if self.case.scenario.mocks:
            from eval_sandbox.sandbox.mocks import Mocks

            self._mocks = Mocks(self.case.scenario.mocks, self.sandbox)
            self._mocks.start()
            if self.journal.set_up.has():  # `setup` lines may call the real programs
                self.sandbox.stand_ins = self._mocks.stand_ins()

    @property
    def mcp_servers(self) -> tuple[McpServer, ...]:
        return self._mocks.mcp_servers if self._mocks else ()

    def mock_calls(self) -> list[MockCall]:
        return self._mocks.calls() if self._mocks else []

    def save_home(self, turn: int) -> None:
        """Back up HOME before a turn, or restore it if the turn is being played again.

        A host CLI keeps its conversation there, and a turn that broke off must leave no trace.
        """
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
        """Snapshot the user's files, so that resuming detects edits made during a host's move."""
        self.note_changed_originals()
        return tuple(self.blobs.put_tree(tree) for tree in self._originals)

    def recall_originals(self, digests: Sequence[str]) -> None:
        self._originals = [self.blobs.tree(digest) for digest in digests]

    def note_changed_originals(self) -> None:
        if not self._open:
            return
        watched = zip(self._watches, self._originals, strict=True)
        changed = [path for watch, before in watched for path in watch.changed_since(before)]
        self._originals = [watch.last for watch in self._watches]
        if changed:
            self.journal.changed_originals.add(changed[:100], changed[0])

    def leave(self, for_host: bool = False) -> None:
        """Stop using the sandbox, but keep its files. With `for_host`, its servers keep running."""
        if self._open and for_host:
            self.sandbox.detach()
        elif self._open:
            self.sandbox.close()
        if self._mocks and for_host:
            self._mocks.detach()
        elif self._mocks:
            self._mocks.stop()
        self._mocks, self._open = None, False

    def put_aside(self) -> None:
        """Leave the sandbox of a trial that breaks off in a state from which it can resume."""
        waiting = self.journal.pending_move()
        if waiting and waiting.role == "doer":
            self.leave(for_host=True)
            return
        try:
            self.note_changed_originals()
        finally:
            if self.journal.start_is_broken():
                self.remove()
            self.leave(for_host=waiting is not None)

    def forget_broken_start(self) -> None:
        """Remove the sandbox of a set-up or first turn that broke off, so that both start anew."""
        if self.journal.sandbox_root.has() and self.journal.start_is_broken():
            self.remove()
            self.journal.forget_start()

    def remove(self, for_good: bool = False) -> None:
        """Delete the sandbox: in the background with `for_good`, as it is not made again."""
        was_open = self._open
        self.leave()
        root = self.journal.sandbox_root.get()
        if root and folders.is_folder(root):
            if not was_open:
                self.sandbox.attach()
                self.sandbox.close()
                end_strays(Path(root))
            large = was_open and len(self.workspace.last_tree) > FEW_FILES
            if for_good and was_open:
                self.workspace.hand_on(self._sandboxes.spares)
                self._sandboxes.janitor.discard(root, large)
            else:
                folders.remove(root, large)

"""What the trials of one run share while one process plays them."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

from eval_sandbox.engine.context.bases import Bases
from eval_sandbox.engine.context.plan import Plan
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.spending import SpendLimit, Throttle
from eval_sandbox.model.run import PendingMove, PreparedScenario, Run, Stop
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.originals import FolderReader, Watch
from eval_sandbox.sandbox.sandbox import Policy, Sandbox, inherited_environment, sandboxes_folder
from eval_sandbox.sandbox.secrets import (
    SHORTEST_UNNAMED,
    Secrets,
    concealed_values,
    secret_variables,
)
from eval_sandbox.sandbox.strays import end_strays
from eval_sandbox.store.runs import RunStore


class Suspended(Exception):
    """The trial cannot go on now. Its journal holds all that it needs to go on later."""

    def __init__(self, stop: Stop, move: PendingMove | None = None) -> None:
        super().__init__(stop, move)
        self.stop, self.move = stop, move


class TryAgain(Exception):
    """The trial is played again from its journal, as after a suspension."""


class Session:
    def __init__(
        self,
        run: Run,
        store: RunStore,
        players: Mapping[str, Player],
        reporter: ProgressReporter,
        reader: FolderReader | None = None,
    ) -> None:
        self.run, self.store, self.players, self.reporter = run, store, players, reporter
        self.plan = Plan(run)
        self.spend_limit = SpendLimit(run.options.max_tokens, run.options.max_cost)
        self.throttle = Throttle(run.options.jobs)
        self.halt: Stop | None = None
        """Once set, no new move starts."""
        self.answers: dict[str, str] = {}
        """The host's reply, by the id of its move."""
        self.secrets = Secrets()
        self.env = inherited_environment()
        self.secrets.add_variables(self.env)
        # All at once: what a Doer left in the workspace may be read by a later process.
        self.secrets.add_variables(secret_variables(SHORTEST_UNNAMED))
        for spec in run.player_specs.values():
            passed = {name: os.environ[name] for name in spec.env if name in os.environ}
            self.secrets.add_variables(passed)
            self.secrets.add_random_looking(passed.values())
            for value in concealed_values(spec):
                self.secrets.add(value)
        self.janitor = folders.Janitor()
        self.bases = Bases(store.blobs, self.new_root, self.sandbox_at)
        withheld = {str(store.out), *(path for case in run.cases for path in case.withheld)}
        self._policies = {
            network: Policy(run.sandbox, tuple(sorted(withheld)), (), network)
            for network in (True, False)
        }
        self._reader = reader or FolderReader(store.blobs.put)
        self._watches: dict[tuple[str, tuple[str, ...]], Watch] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        self.bases.close()
        self.janitor.finish()

    def new_root(self) -> Path:
        """Named after the run, so that what a killed process left can be found."""
        return Sandbox.new_root(_label(self.run))

    def sandbox_at(self, root: Path, case: PreparedScenario | None = None) -> Sandbox:
        """Without a case, the empty box of a role other than the Doer."""
        policy = self._policies[case is None or case.scenario.network]
        sandbox = Sandbox(root, policy, self.secrets, self.env)
        if case:
            sandbox.env.update(case.scenario.env)
        return sandbox

    def watches(self, case: PreparedScenario) -> list[Watch]:
        """On the user's own files that this case copies or runs."""
        scenario = case.scenario
        keys = [(scenario.fixture, case.left_out)] if scenario.fixture else []
        keys += [(path, ()) for path in (*case.programs, *(f.source for f in scenario.files))]
        with self._lock:
            for key in keys:
                if key not in self._watches:
                    self._watches[key] = self._reader.watch(*key)
            return [self._watches[key] for key in keys]


def remove_leftovers(run: Run) -> None:
    for root in sandboxes_folder().glob(f"aes-{_label(run)}*"):
        end_strays(root)
        folders.remove(root, large=True)


def _label(run: Run) -> str:
    """Short, since the path of a Unix socket in the box may have only about 100 bytes."""
    return f"{run.id[-8:]}-"

"""Makes the sandboxes of one run, and cleans up after them."""

import os
import threading
from pathlib import Path

from eval_sandbox.engine.context.bases import Bases
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import PreparedScenario, Run
from eval_sandbox.sandbox import version_managers
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.files.janitor import Janitor
from eval_sandbox.sandbox.files.relocation import relocated_variables
from eval_sandbox.sandbox.files.spares import Spares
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


class SandboxFactory:
    """Holds what a run's sandboxes share: the policy, the variables and the secrets to redact."""

    def __init__(self, run: Run, store: RunStore, reader: FolderReader | None = None) -> None:
        """Pass the `reader` that stored the run's inputs, to spare a second scan of them."""
        self.env = inherited_environment()
        self.secrets = _secrets_of(run, self.env)
        self.janitor = Janitor()
        self.spares = Spares(self.new_root, self.janitor)
        self.bases = Bases(store.blobs, self.new_root, self.sandbox_at)
        self.missing_programs: dict[tuple[str, str], str | None] = {}
        """By the digests of a scenario and its fixture, what its verifiers were found to lack."""
        self._label = _label(run)
        withheld = {str(store.out), *(path for case in run.cases for path in case.withheld)}
        self._policy = Policy(run.sandbox, tuple(sorted(withheld)))
        self._reader = reader or FolderReader(store.blobs.put)
        self._watches: dict[tuple[str, tuple[str, ...]], Watch] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        self.spares.close()
        self.bases.close()
        self.janitor.finish()

    def new_root(self) -> Path:
        """Make a sandbox's folder, named after the run so that `remove_leftovers` finds it."""
        return Sandbox.new_root(self._label)

    def sandbox_at(self, root: Path, case: PreparedScenario | None = None) -> Sandbox:
        """Describe the sandbox in `root`: the Doer's for `case`, or else that of another role."""
        policy = replace(self._policy, network=case.scenario.network) if case else self._policy
        sandbox = Sandbox(root, policy, self.secrets, self.env)
        if case:
            scenario = case.scenario
            if scenario.fixture:
                workspace = str(sandbox.workspace)
                sandbox.env |= relocated_variables(sandbox.env, scenario.fixture, workspace)
            sandbox.env.update(scenario.env)
            project = scenario.fixture or scenario.source
            sandbox.files_above = version_managers.files_above(project, os.path.expanduser("~"))
        return sandbox

    def watches(self, case: PreparedScenario) -> list[Watch]:
        """Return change watchers for the user's own copies of the fixture and the programs."""
        scenario = case.scenario
        keys = [(scenario.fixture, case.left_out)] if scenario.fixture else []
        keys += [(path, ()) for path in (*case.programs, *(f.source for f in scenario.files))]
        with self._lock:
            for key in keys:
                if key not in self._watches:
                    self._watches[key] = self._reader.watch(*key)
            return [self._watches[key] for key in keys]


def remove_leftovers(run: Run) -> None:
    """Remove the sandboxes that a killed process left, and end the programs in them."""
    for root in sandboxes_folder().glob(f"aes-{_label(run)}*"):
        end_strays(root)
        folders.remove(root, large=True)


def _secrets_of(run: Run, inherited: dict[str, str]) -> Secrets:
    """Collect every secret at the start, since any role may read what the Doer left behind."""
    secrets = Secrets()
    secrets.add_variables(inherited)
    secrets.add_variables(secret_variables(SHORTEST_UNNAMED))
    for spec in run.player_specs.values():
        passed = {name: os.environ[name] for name in spec.env if name in os.environ}
        secrets.add_variables(passed)
        secrets.add_random_looking(passed.values())
        for value in concealed_values(spec):
            secrets.add(value)
    return secrets


def _label(run: Run) -> str:
    """Name the run briefly, since the path of a Unix socket may have only about 100 bytes."""
    return f"{run.id[-8:]}-"

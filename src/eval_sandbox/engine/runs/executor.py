"""Makes a run's players and plays its trials."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from eval_sandbox.engine.context.control import RunControl
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.runs import preflight
from eval_sandbox.engine.trials.results import Result, play_trial
from eval_sandbox.model.run import TrialKey
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.model.scenario import PlayerSpec, Scenario
from eval_sandbox.players.base import Player
from eval_sandbox.players.registry import make_player


class Executor:
    """Plays trials on this machine. `cluster.Cluster` plays them on Dask workers."""

    room: int | None = None
    """How many trials it plays at a time without `--jobs`; `None` leaves the default."""

    def cast(
        self,
        names: Iterable[str],
        specs: Mapping[str, PlayerSpec],
        directory: Path,
        scenarios: Sequence[Scenario] = (),
    ) -> dict[str, Player]:
        fixtures = list({scenario.fixture for scenario in scenarios if scenario.fixture})
        return {name: make_player(name, specs, directory, fixtures) for name in names}

    def sandbox_level(self, wanted: str) -> tuple[BackendName, list[str]]:
        return preflight.sandbox_level(wanted)

    def play(
        self,
        context: RunContext,
        control: RunControl,
        sandboxes: SandboxFactory,
        trial_key: TrialKey,
        trial_id: str,
    ) -> Result:
        """Play one trial. Raises `Suspended` or `Interrupted` when it cannot finish now."""
        return play_trial(context, control, sandboxes, trial_key, trial_id)

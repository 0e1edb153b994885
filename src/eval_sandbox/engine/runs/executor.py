"""Where a run's players are, and its trials are played."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from eval_sandbox.engine.context.session import Session
from eval_sandbox.engine.runs import preflight
from eval_sandbox.engine.trials.results import Result, play_trial
from eval_sandbox.model.run import TrialKey
from eval_sandbox.model.scenario import PlayerSpec, Scenario
from eval_sandbox.players.base import Player
from eval_sandbox.players.registry import make_player


class Executor:
    """This machine. `cluster.Cluster` is the other kind."""

    room: int | None = None
    """How many trials it takes at a time, when that is not the user's to say."""

    def cast(
        self,
        names: Iterable[str],
        specs: Mapping[str, PlayerSpec],
        directory: Path,
        scenarios: Sequence[Scenario] = (),
    ) -> dict[str, Player]:
        fixtures = list({scenario.fixture for scenario in scenarios if scenario.fixture})
        return {name: make_player(name, specs, directory, fixtures) for name in names}

    def sandbox_level(self, wanted: str) -> tuple[Literal["bwrap", "copy"], list[str]]:
        return preflight.sandbox_level(wanted)

    def play(self, session: Session, trial_key: TrialKey, trial_id: str) -> Result:
        """Raises `Suspended` or `Interrupted` when the trial cannot finish now."""
        return play_trial(session, trial_key, trial_id)

"""A passing trial from a stored run, played again in place of a solution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from eval_sandbox.analysis.tally import grouped
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import Move, Reply
from eval_sandbox.model.run import WITH, PreparedScenario, Run, Trial
from eval_sandbox.model.tree import Delta, apply, difference
from eval_sandbox.players.builtin import Noop
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.runs import RunStore

RUNS_SEARCHED = 50


@dataclass(frozen=True)
class Replay(Noop):
    run_id: str
    steps: Mapping[str, tuple[Delta, str]]
    """Each step's changes and replies, by its id."""
    blobs: Blobs

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        delta, text = self.steps.get(move.step or "", ({}, ""))
        folders.write(sandbox.workspace, delta, self._read)
        return Reply(text, calls=(), skills_loaded=())

    def _read(self, digest: str) -> bytes | None:
        return self.blobs.read(digest) if self.blobs.has(digest) else None


@dataclass
class History:
    """Searches the user's stored runs, and never writes to them."""

    store: RunStore

    @cached_property
    def _runs(self) -> list[Run]:
        runs = []
        for run_id in reversed(self.store.ids()[-RUNS_SEARCHED:]):
            try:
                runs.append(self.store.run(run_id))
            except InputError:
                continue  # `aes verify` names it; another run may serve
        return runs

    def replay(self, case: PreparedScenario) -> Replay | None:
        """Find the newest pass of this scenario on the same fixture."""
        wanted = case.scenario.skill_name, case.scenario.id, case.fixture
        for run in self._runs:
            for index, old in enumerate(run.cases):
                if (old.scenario.skill_name, old.scenario.id, old.fixture) != wanted:
                    continue
                for trial in self.store.trials(run.id):
                    passed = trial.trial_key.arm == WITH and trial.grade.outcome.passed()
                    if (
                        trial.trial_key.case == index
                        and passed
                        and (found := self._replay_of(run, trial))
                    ):
                        return found
        return None

    def _replay_of(self, run: Run, trial: Trial) -> Replay | None:
        journal = TrialJournal(self.store.trial_folder(run.id, trial.id))
        set_up, turns = journal.set_up.get(), list(journal.turns.all())
        if set_up is None or not turns:
            return None
        fixture = self.store.blobs.tree(run.cases[trial.trial_key.case].fixture)
        tree, steps = apply(fixture, set_up.files.delta), {}
        for step, own in grouped(turns, lambda played: played.turn.step).items():
            before, tree = tree, apply(fixture, own[-1].files.delta)
            said = "\n\n".join(played.turn.reply.text for played in own)
            steps[step] = difference(before, tree), said
        return Replay(run.id, steps, self.store.blobs)

"""Finds what to replay: a stored run's passing trials, or the recordings beside scenarios."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_sandbox.analysis.replay import files
from eval_sandbox.analysis.replay.records import Replayable, Replayed, Unrecorded
from eval_sandbox.analysis.replay.stored import NoTranscript, StoredTrial
from eval_sandbox.engine.inputs.moved import at_present_place
from eval_sandbox.engine.inputs.selection import Filters, select
from eval_sandbox.engine.runs.regrade import from_their_files
from eval_sandbox.engine.runs.request import load_tests
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.paths import RECORDINGS
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import WITH, Run, Trial
from eval_sandbox.model.scenario import Scenario, Suite
from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import require_intact


@dataclass
class Found:
    replayables: list[Replayable] = field(default_factory=list)
    unplayable: list[Replayed] = field(default_factory=list)
    unrecorded: list[Unrecorded] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    """All that were loaded, so that no scenario's answers reach a workspace."""

    def add_unplayable(self, scenario: Scenario, agent: str, reason: str) -> None:
        self.unplayable.append(Replayed.of(scenario, agent, "stale", reason))

    def add_unrecorded(self, scenario: Scenario) -> None:
        self.unrecorded.append(Unrecorded(scenario.skill_name, scenario.id, scenario.source))


def beside_scenarios(
    paths: Sequence[Path], flags: Mapping[str, Any], warn: Callable[[str], None]
) -> Found:
    """Find the recordings of the scenarios at these paths. A path may also name a recording."""
    tests = {path: _tests_of(path) for path in paths}
    suite = load_tests(list(dict.fromkeys(tests.values())), flags)
    found = Found(scenarios=list(suite.scenarios))
    named = [path.resolve() for path in paths if path.suffix == files.SUFFIX]
    only_named = len(named) == len(paths)
    folders = dict.fromkeys(map(files.folder_of, suite.scenarios))
    present = {folder: sorted(folder.glob(f"*{files.SUFFIX}")) for folder in folders}
    for scenario in _selected(suite, flags):
        start = files.name_start(scenario)
        own = [path for path in present[files.folder_of(scenario)] if path.name.startswith(start)]
        if not own and not only_named:
            found.add_unrecorded(scenario)
        for path in (path for path in own if not only_named or path.resolve() in named):
            try:
                found.replayables.append(Replayable(scenario, files.read(path)))
            except files.Unreadable as why:
                found.add_unplayable(scenario, path.stem.removeprefix(start), str(why))
    starts = {(files.folder_of(each), files.name_start(each)) for each in suite.scenarios}
    for folder in present if all(map(os.path.isdir, tests.values())) else ():
        for path in present[folder]:
            if (folder, path.name.partition("@")[0] + "@") not in starts:
                warn(f"{os.path.relpath(path)} belongs to no scenario. Delete it, or save anew.")
    return found


def in_run(store: RunStore, reference: str, flags: Mapping[str, Any]) -> Found:
    """Record each passing trial that a host played with the subject."""
    run_id = store.resolve(reference)
    require_intact(store, run_id)
    run, found = store.run(run_id), Found()
    stored = [case.scenario for case in at_present_place(run, store.out).cases]
    wanted = _selected(Suite(tuple(each for each in stored if each.steps)), flags)
    trials = [trial for trial in store.run_result(run_id).trials if _can_replay(run, trial)]
    found.scenarios += from_their_files(each for each in stored if each.steps)
    for index, old in enumerate(stored):
        if old not in wanted:
            continue
        own = [trial for trial in trials if trial.trial_key.case == index]
        if not own:
            found.add_unrecorded(old)
            continue
        today = _as_it_stands(old, found.scenarios)
        for trial in own:
            agent = trial.trial_key.agent
            if today is None:
                found.add_unplayable(old, agent, f"{old.source} no longer holds this scenario")
                continue
            try:
                recording = StoredTrial(store, run, trial, agent).recording()
                if not all(turn.answers for turn in recording.turns):
                    raise NoTranscript
                found.replayables.append(Replayable(today, recording))
            except NoTranscript:
                found.add_unplayable(old, agent, "the run holds no record of the model's answers")
    return found


def _tests_of(path: Path) -> Path:
    """Return the folder of tests that a recording, or a folder of them, belongs to."""
    if not path.exists():
        raise InputError("there is no such file, folder or run", path)
    whole = Path(os.path.abspath(path))
    return next((each.parent for each in (whole, whole.parent) if each.name == RECORDINGS), path)


def _selected(suite: Suite, flags: Mapping[str, Any]) -> list[Scenario]:
    filters = Filters(flags["ids"], flags["tags"], flags["holdout"])
    return [scenario for scenario in select(suite, filters).scenarios if scenario.steps]


def _can_replay(run: Run, trial: Trial) -> bool:
    """Tell whether a trial can be replayed. A player from aes.yaml might reach a real model."""
    agent = trial.trial_key.agent
    is_host = agent.partition(":")[0] in HOSTS and agent not in run.player_specs
    return is_host and trial.trial_key.arm == WITH and trial.grade.outcome.passed()


def _as_it_stands(old: Scenario, present: Sequence[Scenario]) -> Scenario | None:
    same = (each for each in present if (each.id, each.source) == (old.id, old.source))
    today = next(same, None)
    return today and replace(today, standalone=old.standalone or today.standalone)

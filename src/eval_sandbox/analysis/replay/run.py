"""Replays recordings through the engine, in runs that are thrown away and so count nowhere."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.analysis.replay import files, verdict
from eval_sandbox.analysis.replay.playback import RecordedSpeaker, ReplayDoer
from eval_sandbox.analysis.replay.records import Replayable, Replayed, Replays, Status
from eval_sandbox.analysis.replay.sources import Found
from eval_sandbox.analysis.replay.stored import NoTranscript, StoredTrial
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.sandboxes import remove_leftovers
from eval_sandbox.engine.runs.run import start
from eval_sandbox.model.config import Config
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Suite
from eval_sandbox.players.base import Player
from eval_sandbox.players.hosts import program
from eval_sandbox.store.runs import RunStore

_SPEAKER = "the recording"


def replay(found: Found, options: Options, config: Config, save: bool = False) -> Replays:
    """Replay all that was found. With `save`, keep one recording of each scenario and agent."""
    results: dict[int, tuple[Status, str]] = {}
    batches: dict[bool, list[int]] = {}
    for number, each in enumerate(found.replayables):
        host = HOSTS[each.recording.agent.partition(":")[0]]
        if program.find(host.name):
            # Files are rendered differently for a Judge who sees images.
            batches.setdefault(each.recording.judge_saw_images, []).append(number)
        else:
            mend = f"`npm install -g {host.package}` installs it, and a replay needs no login"
            results[number] = "stale", f"it could not be played: {host.title} is missing. {mend}"
    for numbers in batches.values():
        batch = [found.replayables[number] for number in numbers]
        results |= zip(numbers, _play(batch, found, options, config), strict=True)
    judged = [(each, *results[number]) for number, each in enumerate(found.replayables)]
    trials = [
        Replayed.of(each.scenario, each.recording.agent, status, reason)
        for each, status, reason in judged
    ]
    saved = _save([each for each, status, _ in judged if status == "same"]) if save else ()
    return Replays((*trials, *found.unplayable), tuple(found.unrecorded), saved)


def _play(
    batch: Sequence[Replayable], found: Found, options: Options, config: Config
) -> Iterator[tuple[Status, str]]:
    doers = {f"replay {number}": ReplayDoer(each) for number, each in enumerate(batch)}
    playbacks = [doer.playback for doer in doers.values()]
    speaker = RecordedSpeaker(playbacks, batch[0].recording.judge_saw_images)
    players: dict[str, Player] = {**doers, _SPEAKER: speaker}
    scenarios = (replace(e.scenario, agents=(n,)) for e, n in zip(batch, doers, strict=True))
    with tempfile.TemporaryDirectory(prefix="aes-replay-") as scratch:
        store = RunStore(Path(scratch).resolve())
        played = start(
            Suite(tuple(scenarios)),
            replace(options, judge=_SPEAKER, user=_SPEAKER, judge_all=True),
            config,
            store.out,
            ProgressReporter(),
            players=players,
            unselected=found.scenarios,
        )
        if played.stop:
            remove_leftovers(played.run)  # they are kept for a resume, which will never come
            if played.stop.kind == "interrupted":
                raise KeyboardInterrupt
        trials = {trial.trial_key.case: trial for trial in played.trials}
        for number, playback in enumerate(playbacks):
            if (trial := trials.get(number)) is None:
                yield "stale", f"it could not be played: {played.stop and played.stop.message}"
                continue
            old = playback.recording
            try:
                stored = StoredTrial(store, played.run, trial, old.agent, old.day)
            except NoTranscript:
                yield verdict.of_unplayed(trial.grade.outcome)
            else:
                yield verdict.of_played(stored, playback)


def _save(same: Sequence[Replayable]) -> tuple[str, ...]:
    first: dict[object, Replayable] = {}
    for each in same:
        first.setdefault((each.scenario.source, each.scenario.id, each.recording.agent), each)
    return tuple(str(files.save(each.recording, each.scenario)) for each in first.values())

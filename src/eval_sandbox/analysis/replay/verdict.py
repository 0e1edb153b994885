"""Decides whether a replay came out `same`, `broken` or `stale`."""

from collections import Counter
from collections.abc import Iterator

from eval_sandbox.analysis.replay.playback import Playback
from eval_sandbox.analysis.replay.records import RecordedAnswer, RecordedTurn, Recording, Status
from eval_sandbox.analysis.replay.stored import StoredTrial
from eval_sandbox.grading.score import grade
from eval_sandbox.model.evidence import CriterionScore, Evidence
from eval_sandbox.model.grade import Outcome
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import listing, one_line
from eval_sandbox.players.hosts.shown.transcript import Act
from eval_sandbox.stub_model.messages import strings_in

_NOT_LOADED = ("skill-not-offered", "skill-refused")


def of_unplayed(outcome: Outcome) -> tuple[Status, str]:
    """Judge a replay in which the host took no turn, or left no record of it."""
    if outcome.cause == "precondition":
        return "broken", outcome.reason
    return "stale", f"it could not be played: {outcome.reason or 'the host left no record'}"


def of_played(trial: StoredTrial, playback: Playback) -> tuple[Status, str]:
    old, new = playback.recording, trial.recording()
    evidence, unscored = _with_recorded_figures(trial, old)
    outcome = grade(trial.scenario, evidence).outcome
    changed = next(_changes(old, new), None)
    also = f"\nAlso, {changed}." if changed else ""
    if outcome.cause in _NOT_LOADED:
        return "broken", outcome.reason
    # A recorded call may still read the file of a skill that no model would be told of.
    unlisted = _loaded(old).intersection(old.listed).difference(new.listed)
    if unlisted and new.turns[0].answers:
        return "broken", f"the host no longer offers `{min(unlisted)}` to the model"
    if obstacle := _obstacle(old, new, playback, outcome):
        return "stale", f"{_host(old, new)} cannot play this recording: {obstacle}" + also
    if lost := sorted(_loaded(old) - _loaded(new)) if len(new.turns) >= len(old.turns) else []:
        return "broken", f"the host no longer loads `{lost[0]}`"
    if outcome.verdict == "fail":
        return "broken", outcome.reason + also
    if changed:
        upgraded = f"\nThe host is {_host(old, new)}." * (old.version != new.version)
        return "stale", changed + upgraded
    if playback.left_over:
        return "stale", f"{_host(old, new)} cannot play this recording: it ended a turn early"
    if unscored:
        return "stale", f"“{one_line(unscored[0], 80)}” needs a Judge: it or its evidence is new"
    if not outcome.passed():
        return "stale", f"it could not be judged: {outcome.reason}"
    return "same", "the checks hold, and the model would have been shown the same"


def _with_recorded_figures(trial: StoredTrial, old: Recording) -> tuple[Evidence, list[str]]:
    """Add the recorded tokens, and the scores that still stand. Also list criteria without one."""
    scores = {(each.step, each.evidence): each.score for each in old.scores}
    steps, unscored = [], list[str]()
    for step, seen in zip(trial.scenario.graded_steps, trial.evidence.steps, strict=False):
        is_judged = step.criteria and step.id == seen.id
        digests = trial.criterion_digests(step, seen) if is_judged else []
        kept = [scores.get((step.id, each)) for each in digests]
        unscored += (c.text for c, score in zip(step.criteria, kept, strict=False) if score is None)
        marks = tuple(CriterionScore(score) for score in kept if score is not None)
        is_whole = marks and len(marks) == len(kept)
        steps.append(replace(seen, scores=marks, judge_trouble=None) if is_whole else seen)
    usages = dict(enumerate(turn.usage for turn in old.turns))
    turns = tuple(
        replace(turn, reply=replace(turn.reply, usage=usages.get(number)))
        for number, turn in enumerate(trial.evidence.turns)
    )
    return replace(trial.evidence, steps=tuple(steps), turns=turns), unscored


def _obstacle(old: Recording, new: Recording, playback: Playback, outcome: Outcome) -> str | None:
    """Say why the recorded answers were not played in full, in which case no failure counts."""
    if outcome.cause in ("crashed", "timeout") and outcome.verdict == "error":
        return outcome.reason
    for before, now in zip(old.turns, new.turns, strict=False):
        for cause, _, _ in _new_texts(before, now):
            if unknown := playback.not_offered.intersection(a.call for a in cause):
                return f"it does not offer the tool `{min(unknown)}`"
    return "it asked for an answer that was not recorded" if playback.ran_out else None


def _host(old: Recording, new: Recording) -> str:
    title = HOSTS[old.agent.partition(":")[0]].title
    recorded = f" (recorded with {old.version})" * (old.version != new.version)
    return f"{title} {new.version or ''}".strip() + recorded


def _loaded(recording: Recording) -> set[str]:
    return {skill for turn in recording.turns for skill in turn.loaded}


def _changes(old: Recording, new: Recording) -> Iterator[str]:
    """Yield what the model would have been shown differently, the clearest change first."""
    for name in old.given | new.given:
        if old.given.get(name) != new.given.get(name):
            yield f"{name} has changed"
    pairs = list(zip(old.turns, new.turns, strict=False))
    for before, now in pairs:
        if before.message != now.message and not (before.improvised and now.improvised):
            yield f"the prompt has changed, to “{one_line(now.message, 80)}”"
    if len(old.turns) != len(new.turns):
        yield f"the conversation has {len(new.turns)} turns, and had {len(old.turns)}"
    for before, now in pairs:
        for cause, was, shown in _new_texts(before, now):
            words = [one_line(next(strings_in(act.args), ""), 60) for act in cause]
            calls = listing([f"`{act.call} {w}`" for act, w in zip(cause, words, strict=True)], 2)
            when = f"after {calls}" if cause else "at the start of a turn"
            start = f": “{shown}”" if shown and shown != was else ""
            yield f"{when}, the model would be shown another text{start}"


def _new_texts(before: RecordedTurn, now: RecordedTurn) -> Iterator[tuple[list[Act], str, str]]:
    """Yield each text that only one turn has: the calls before it, and how it began and begins.

    Texts are compared without their order, since calls may run side by side.
    """
    if before.stopped:
        return
    had, has = (
        Counter(_digest(t) for a in turn.answers for t in a.shown) for turn in (before, now)
    )
    gone, added = had - has, has - had
    was = next((t for a in before.answers for t in a.shown if _digest(t) in gone), "")
    for turn, differing in ((now, added), (before, gone)):
        last: dict[str | None, RecordedAnswer] = {}
        for answer in turn.answers:
            previous, last[answer.agent] = last.get(answer.agent), answer
            calls = [act for act in previous.acts if act.call] if previous else []
            for text in (text for text in answer.shown if _digest(text) in differing):
                yield calls, _excerpt(was), _excerpt(text) if turn is now else ""


def _digest(summary: str) -> str:
    return summary.partition(" ")[0]


def _excerpt(summary: str) -> str:
    return summary.partition(" ")[2]

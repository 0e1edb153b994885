"""What the page shows of one trial, and of each of its files, as named parts of JSON.

`report.html` embeds as many parts as its size allows. `aes review` serves any part on request.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any

from eval_sandbox.grading.blinding import Blinding
from eval_sandbox.model import events
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.grade import PRECONDITIONS
from eval_sandbox.model.record import dumps, plain, replace
from eval_sandbox.model.run import WITH, Trial
from eval_sandbox.model.text import plural, shorten
from eval_sandbox.model.timeline import timeline
from eval_sandbox.report.notices import evidence_of
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.web.trial_files import TrialFile, content_of, files_of

MOST_DETAILS = 2_000
_DETAIL_BYTES = 16_000_000
_TRIAL_BYTES = 300_000
_TEXT_LIMITS = (20_000, 3_000, 400, 100)
"""The characters that each text keeps, tried in turn until a trial fits."""
_SHORTEST_MESSAGE = 3_000
FILE_BYTES = 3_000_000
_ALL_FILES_BYTES = 24_000_000
_MOST_FILES_OF_A_TRIAL = 200
_MOST_RENDERINGS = 20
"""Each takes a process. None is made between the moves of player `host`, which must be quick."""
_SERVED_FILE_BYTES = 50_000_000

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def embedded_parts(view: Overview) -> Iterator[tuple[str, str]]:
    """Yield the name and the JSON of each part that fits in `report.html`."""
    order = _by_interest(view)
    room, file_room = _DETAIL_BYTES, _ALL_FILES_BYTES
    renderings = 0 if view.run_result.moves else _MOST_RENDERINGS
    embedded: set[str] = set()
    for count, trial in enumerate(order):
        if count == MOST_DETAILS or room <= 0:
            cut = (
                f"To keep this page small, it leaves out the evidence of "
                f"{plural(len(order) - count, 'trial')}. Failures were put in first."
            )
            yield "left-out", encode(cut)
            return
        evidence = evidence_of(view, view.store, trial)
        files = files_of(view, trial, evidence)
        encoded = _fitted(_detail(view, trial, evidence, files), _quoted_lines(trial))
        room -= len(encoded)
        yield f"trial-{trial.id}", encoded
        for file in files[:_MOST_FILES_OF_A_TRIAL]:
            if not file.digest or file.part in embedded or file.size > min(FILE_BYTES, file_room):
                continue
            if file.needs_rendering:
                if not renderings:
                    continue
                renderings -= 1
            embedded.add(file.part)
            install = view.gate.verdict == "ungraded"  # the purpose of `aes try` is to look
            encoded = encode(content_of(view.store.blobs, file, install=install))
            file_room -= len(encoded)
            yield file.part, encoded


def served_part(view: Overview, name: str) -> str | None:
    """Return a part uncut: `trial-ID` or `blind-ID`, and after a `/` one of that trial's files."""
    own, _, file_part = name.partition("/")
    kind, _, trial_id = own.partition("-")
    trial = next((each for each in view.trials if each.id == trial_id), None)
    if trial is None or view.is_held_out(trial.trial_key.case):
        return None
    evidence = evidence_of(view, view.store, trial)
    files = files_of(view, trial, evidence)
    blind = _blinding(view, trial) if kind == "blind" else None
    if not file_part:
        detail = (
            _blind_detail(evidence, files, blind)
            if blind
            else _detail(view, trial, evidence, files)
        )
        return encode(detail)
    for file in files:
        if file.part == file_part and file.size <= _SERVED_FILE_BYTES:
            return encode(content_of(view.store.blobs, file, install=True, clean=blind))
    return None


def _blinding(view: Overview, trial: Trial) -> Callable[[str], str]:
    key = trial.trial_key
    sides = [t.output for t in view.trials if replace(t.trial_key, arm=key.arm) == key]
    return Blinding(view.scenario(key.case), sides).text


def _blind_detail(
    evidence: Evidence | None, files: list[TrialFile], blind: Callable[[str], str]
) -> dict[str, Any]:
    """Give what the user would have got. Calls, loads and verdicts would tell the arm."""
    said = [
        {**plain(event), "text": blind(event.text)}
        for event in (timeline(evidence).events if evidence else ())
        if isinstance(event, events.Prompted)
        or (isinstance(event, events.Said) and (event.last or event.asked))
    ]
    listed = [file.listed() | {"path": blind(file.path), "shown": False} for file in files]
    return {"evidence": {"events": said, "files": listed}}


def score_text(score: float | None) -> str | None:
    """Write a score for the page, whose own rounding of 0.625 would differ from the terminal's."""
    return None if score is None else f"{score:.2f}"


def _by_interest(view: Overview) -> list[Trial]:
    """Order trials for the size limit: one of each kind, then the rest; failures first."""
    seen: Counter[Hashable] = Counter()
    ranked = []
    for trial in view.trials:
        key, outcome = trial.trial_key, trial.grade.outcome
        if not view.is_held_out(key.case):
            kind = key.case, key.agent, key.arm, outcome.cause
            is_repeat = seen[kind] > 0 and trial.id not in view.reviews.trials
            rank = is_repeat, outcome.verdict == "pass", key.arm != WITH, seen[kind]
            ranked.append((rank, trial))
            seen[kind] += 1
    return [trial for _, trial in sorted(ranked, key=lambda pair: pair[0])]


def _detail(
    view: Overview, trial: Trial, evidence: Evidence | None, files: list[TrialFile]
) -> dict[str, Any]:
    detail: dict[str, Any] = plain(
        {
            "reason": trial.grade.outcome.reason,
            "advice": view.advice(trial) if trial.trial_key.arm == WITH else "",
            "checks": trial.grade.checks,
            "criteria": trial.grade.criteria,
            "seconds": trial.seconds,
            "tokens": trial.usage and trial.usage.total,
            "model": trial.model,
            "reused_from": trial.reused_from,
            "shown": trial.shown,
            "evidence": evidence and _evidence(evidence, files),
        }
    )
    return detail


def _evidence(evidence: Evidence, files: list[TrialFile]) -> dict[str, Any]:
    story = timeline(evidence)
    observed = [(step.id, step.observations) for step in evidence.steps]
    return {
        "events": [shown for event in story.events if (shown := _event(event, evidence))],
        "ordered": story.ordered,
        "gaps": story.gaps,
        "steps": [
            {"id": step.id, "changes": step.changes, "judge_trouble": step.judge_trouble}
            for step in evidence.steps
        ],
        "verifiers": [
            {"step": step, **plain(seen.execution)}
            for step, observations in ((PRECONDITIONS, evidence.preconditions), *observed)
            for seen in observations
            if seen.execution
        ],
        "files": [file.listed() for file in files],
        "not_shown": [file for step in evidence.steps for file in step.not_shown],
        "tested": evidence.tested,
        "skills_installed": evidence.skills_installed,
        "originals_changed": evidence.originals_changed,
        "workspace": evidence.workspace,
    }


def _event(event: events.Event, evidence: Evidence) -> dict[str, Any] | None:
    """Return an event as the page draws it. A command is drawn with its call, and not again."""
    if not event.sure or isinstance(event, events.Ran):
        return None
    shown = {key: value for key, value in plain(event).items() if value is not None}
    for key in ("at", "sure", "time", "serial", "also", "also_at", "earliest"):
        shown.pop(key, None)
    if isinstance(event, events.Called):
        call = event.call
        arguments = call.args | ({"command": call.command} if call.command else {})
        shown["call"] = {key: value for key, value in shown["call"].items() if value}
        shown["call"]["args"] = [
            (name, value if isinstance(value, str) else dumps(value))
            for name, value in arguments.items()
        ]
    elif isinstance(event, events.MockCalled):
        del shown["call"]["args"]
    elif isinstance(event, events.Ended):
        reply = evidence.turns[event.turn - 1].reply
        shown |= {"detail": reply.detail, "skills_refused": reply.skills_refused}
    return shown | {"turn": event.turn} | ({"roughly": True} if event.earliest else {})


def _quoted_lines(trial: Trial) -> set[str]:
    """Return the longest line of each passage that the Judge quoted."""
    scores = [criterion.judged for criterion in trial.grade.criteria if criterion.judged]
    texts = [each.text for judged in scores for each in judged.passages]
    texts += [judged.quote for judged in scores if judged.quote and not judged.passages]
    return {max(text.split("\n"), key=len).strip() for text in texts} - {""}


def _fitted(detail: dict[str, Any], quoted: Collection[str]) -> str:
    """Encode a trial, with its long texts cut until it fits. No event and no change is dropped."""
    encoded = encode(detail)
    for limit in _TEXT_LIMITS:
        if len(encoded) > _TRIAL_BYTES:
            encoded = encode(
                {**detail, "evidence": _cut(detail["evidence"], limit, quoted), "cut": True}
            )
    return encoded


def _cut(value: Any, limit: int, quoted: Collection[str]) -> Any:
    if isinstance(value, str):
        short = shorten(value, limit)
        if short is value:
            return value
        lost = [line for line in quoted if line not in short and line in value]
        return value if lost else short
    if isinstance(value, dict):
        if "text" in value or "stdout" in value:  # a message, or a verifier's output
            limit = max(limit, _SHORTEST_MESSAGE)
        return {
            key: v if key in ("path", "part") else _cut(v, limit, quoted)
            for key, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [_cut(item, limit, quoted) for item in value]
    return value

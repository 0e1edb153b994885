"""`report.html`: a fixed page, and the run as JSON that its script shows as text."""

import base64
import hashlib
import json
import os
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Evidence, Shown
from eval_sandbox.model.record import plain
from eval_sandbox.model.run import WITH, RunResult, Trial
from eval_sandbox.model.text import decode, one_line, plural, shorten
from eval_sandbox.report import notices, tables
from eval_sandbox.report.overview import Overview, overview
from eval_sandbox.report.words import points
from eval_sandbox.store.files import PARTIAL
from eval_sandbox.store.runs import RunStore

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("parts.js", "trial.js", "overview.js")

_MOST_DETAILS = 2_000
_DETAIL_BYTES = 16_000_000
_TRIAL_BYTES = 200_000
_CUTS = ((20_000, 500), (3_000, 100), (400, 20), (100, 5))
"""Characters of a text and items of a list, tried in turn until a trial fits."""
_FILE_BYTES = 3_000_000
_ALL_FILES_BYTES = 12_000_000
_MOST_TABLE_ROWS = 2_000

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def write_report(run_result: RunResult, store: RunStore, *, show_holdout: bool = False) -> Path:
    view = overview(run_result, show_holdout)
    draft = view.report.with_name(f"{view.report.name}.{os.getpid()}{PARTIAL}")
    try:
        with draft.open("w", encoding="utf-8") as page:
            page.writelines(_page(view, store))
        draft.replace(view.report)
    finally:
        draft.unlink(missing_ok=True)
    return view.report


def _page(view: Overview, store: RunStore) -> Iterator[str]:
    style = (_PAGE / "style.css").read_text("utf-8")
    script = "".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {_allowed(style)}; script-src {_allowed(script)}"
    )
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>aes report</title><link rel="icon" href="data:,">\n<style>{style}</style>\n'
        '</head><body><dialog tabindex="-1"></dialog>\n'
        "<noscript>This report needs JavaScript. <code>aes report RUN</code> shows the run in a "
        "terminal.</noscript>\n"
    )
    yield _embed("run", _encode(_run(view, store)))
    yield _embed("trials", _encode([_listed(view, trial) for trial in view.trials]))
    yield from _details(view, store)
    yield f"<script>{script}</script></body></html>\n"


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embed(name: str, encoded: str) -> str:
    """Wrap JSON in a script element, escaping `<` so that its text cannot end the element."""
    inert = encoded.replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{inert}</script>\n'


def _run(view: Overview, store: RunStore) -> dict[str, Any]:
    run = view.run
    warnings = [notices.Notice("warn", "Warnings", notices.first_few(run.warnings))]
    shown_tables = (
        tables.trigger_table(view),
        tables.taken_table(view),
        tables.item_table(view),
        tables.rate_table(view),
    )
    return {
        "id": run.id,
        "subject": view.subject,
        "verdict": view.gate.verdict,
        "headline": view.headline,
        "counts": view.counts,
        "figures": [("Trials", f"{len(view.trials):,}"), *view.figures],
        "notices": [
            notice._asdict()
            for notice in (
                *notices.changed_originals(view, store),
                *notices.lost_on_the_way(view),
                *notices.next_steps(view),
                *notices.caveats(view),
                *(warnings if run.warnings else ()),
            )
        ],
        "lifts": [
            {
                "name": tables.lift_name(lift),
                "verdict": lift.verdict,
                "delta": lift.delta,
                "interval": lift.interval,
                "points": "" if lift.delta is None else points(lift.delta),
                "rates": tables.lift_rates(view, lift),
                "sureness": tables.lift_sureness(lift),
                "notes": tables.lift_notes(lift),
            }
            for lift in view.summary.lifts
        ],
        "agents": view.agents,
        "arms": view.arms,
        "strict": run.options.strict,
        "severalSkills": len(view.skills) > 1,
        "cases": [
            {
                "id": case.scenario.id,
                "skill": case.scenario.skill_name,
                "title": ""
                if view.is_held_out(index)
                else one_line(case.scenario.title or "", 200),
                "holdout": case.scenario.holdout,
                "is_held_out": view.is_held_out(index),
            }
            for index, case in enumerate(run.cases)
        ],
        "rows": [
            {"case": r.case, "agent": r.agent, "verdict": view.status(r), "labels": view.labels(r)}
            for r in view.rows
        ],
        "tables": [_table(table) for table in shown_tables if table.rows],
        "tested": list(_tested(view)),
    }


def _table(table: tables.Table) -> dict[str, Any]:
    cut = f" The first {_MOST_TABLE_ROWS:,} rows." if table.rows[_MOST_TABLE_ROWS:] else ""
    return table._replace(rows=table.rows[:_MOST_TABLE_ROWS], note=table.note + cut)._asdict()


def _tested(view: Overview) -> Iterator[tuple[str, str | None]]:
    run = view.run
    doers = [("Doer", agent) for agent in view.agents]
    for role, name in (*doers, ("Judge", run.options.judge), ("User", run.options.user)):
        if player := run.players.get(name or ""):
            yield role, " · ".join(filter(None, (player.name, player.version, player.model)))
    versions = dict.fromkeys(
        f"{case.scenario.skill_name} {digest[:16]}" + ("" if arm == WITH else f" ({arm})")
        for case in run.cases
        for arm, digest in case.arms.items()
        if digest
    )
    yield "Skill", ", ".join(notices.first_few(versions))
    yield "Sandbox", view.sandbox
    yield "Started", run.created
    yield "Regrade of", run.regrade_of
    yield "Merged from", ", ".join(run.merged_from)
    yield "Shard", run.options.shard and "{}/{}".format(*run.options.shard)
    yield "aes", run.aes_version
    yield "Ledger head", view.run_result.ledger_head


def _listed(view: Overview, trial: Trial) -> tuple[object, ...]:
    trial_key, outcome = trial.trial_key, trial.grade.outcome
    place = trial.id, trial_key.case, trial_key.agent, trial_key.arm, trial_key.number
    return *place, outcome.verdict, outcome.cause, outcome.score, one_line(outcome.reason, 140)


def _by_interest(view: Overview) -> list[int]:
    """Order trials for the size limit: one of each kind, then the rest; failures first."""
    seen: Counter[Hashable] = Counter()
    ranks = {}
    for index, trial in enumerate(view.trials):
        trial_key, outcome = trial.trial_key, trial.grade.outcome
        if not view.is_held_out(trial_key.case):
            kind = trial_key.case, trial_key.agent, trial_key.arm, outcome.cause
            ranks[index] = (
                seen[kind] > 0,
                outcome.verdict == "pass",
                trial_key.arm != WITH,
                seen[kind],
            )
            seen[kind] += 1
    return sorted(ranks, key=ranks.__getitem__)


def _details(view: Overview, store: RunStore) -> Iterator[str]:
    """Yield an element for each trial, which the page parses only when that trial is opened."""
    order = _by_interest(view)
    room, file_room = _DETAIL_BYTES, _ALL_FILES_BYTES
    files: set[str] = set()
    for count, index in enumerate(order):
        if count == _MOST_DETAILS or room <= 0:
            cut = (
                f"To keep this page small, it leaves out the evidence of "
                f"{plural(len(order) - count, 'trial')}. Failures were put in first."
            )
            yield _embed("left-out", _encode(cut))
            return
        evidence = notices.evidence_of(view, store, view.trials[index])
        element = _embed(f"trial-{index}", _detail(view, view.trials[index], evidence))
        room -= len(element)
        yield element
        for file in (file for step in evidence.steps for file in step.shown) if evidence else ():
            if file.digest not in files and file.size <= min(_FILE_BYTES, file_room):
                files.add(file.digest)
                element = _embed(f"file-{file.digest}", _encode(_file(store, file)))
                file_room -= len(element)
                yield element


def _detail(view: Overview, trial: Trial, evidence: Evidence | None) -> str:
    detail = plain(
        {
            "reason": trial.grade.outcome.reason,
            "advice": view.advice(trial) if trial.trial_key.arm == WITH else "",
            "checks": trial.grade.checks,
            "criteria": trial.grade.criteria,
            "seconds": trial.seconds,
            "tokens": trial.usage and trial.usage.total,
            "model": trial.model,
            "reused_from": trial.reused_from,
            "evidence": evidence,
        }
    )
    if evidence is None:
        detail["trouble"] = "The evidence of this trial cannot be read. `aes verify` says why."
    else:
        for turn in detail["evidence"]["turns"]:
            del turn["reply"]["session"]
    encoded = _encode(detail)
    for characters, items in _CUTS:
        if len(encoded) > _TRIAL_BYTES:
            encoded = _encode({**_cut(detail, characters, items), "cut": True})
    return encoded


def _cut(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, str):
        return shorten(value, characters)
    if isinstance(value, dict):
        fields = list(value.items())[: max(items, 50)]
        return {key[:200]: _cut(field, characters, items) for key, field in fields}
    if isinstance(value, list | tuple):
        # The last item stays: among steps it is the whole trial, among turns the final answer.
        kept = value if len(value) <= items else [*value[: items - 1], value[-1]]
        return [_cut(item, characters, items) for item in kept]
    return value


def _file(store: RunStore, file: Shown) -> dict[str, str] | None:
    if not file.media_type.startswith(("image/", "text/")):
        return None
    try:
        content = store.blobs.read(file.digest)
    except (InputError, OSError):
        return None
    if file.media_type.startswith("text/"):
        return {"text": shorten(decode(content), _CUTS[0][0])}
    return {"image": f"data:{file.media_type};base64,{base64.b64encode(content).decode()}"}

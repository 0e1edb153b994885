"""`report.html`: a fixed page, and the run as JSON that its script shows as text."""

import base64
import hashlib
import os
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from eval_sandbox.analysis.review.agreement import pair_agreement
from eval_sandbox.model.record import plain
from eval_sandbox.model.run import WITH, RunResult, Trial
from eval_sandbox.model.text import one_line
from eval_sandbox.report import notices, reviews, tables
from eval_sandbox.report.overview import Overview, overview
from eval_sandbox.report.web.trial_details import embedded_parts, encode, score_text
from eval_sandbox.report.words import points
from eval_sandbox.store.files import PARTIAL
from eval_sandbox.store.runs import RunStore

_PAGE = Path(__file__).with_name("page")
_STYLES = ("base.css", "overview.css", "trial.css", "files.css")
_SCRIPTS = (
    *("parts.js", "data.js", "address.js", "quotes.js", "agent_page.js", "files.js"),
    *("timeline.js", "review.js", "trial.js", "results.js", "blind.js", "dialog.js"),
    *("lifts.js", "pairs.js", "grid.js", "list.js", "overview.js"),
)
_MOST_TABLE_ROWS = 2_000


def write_report(run_result: RunResult, store: RunStore, *, show_holdout: bool = False) -> Path:
    view = overview(run_result, show_holdout)
    draft = view.report.with_name(f"{view.report.name}.{os.getpid()}{PARTIAL}")
    try:
        with draft.open("w", encoding="utf-8") as page:
            page.writelines(_page(view, embedded_parts(view)))
        draft.replace(view.report)
    finally:
        draft.unlink(missing_ok=True)
    return view.report


def served_page(view: Overview) -> str:
    """Return the page for `aes review`, which asks its server for each trial that is opened."""
    return "".join(_page(view, (), served=True))


def review_data(view: Overview) -> dict[str, Any]:
    overruled = set(view.agreement.overruled)
    return {
        **plain(view.reviews),
        "summary": reviews.summary_lines(view),
        "overruled": {t.id: reviews.grounds(t) for t in view.trials if t.id in overruled},
        "disputedPairs": [
            (pair.winner, pair.loser)
            for pair, alike in pair_agreement(view.run_result, view.reviews).items()
            if not alike
        ],
        "head": view.store.head(view.run.id),
    }


def _page(view: Overview, parts: Iterable[tuple[str, str]], served: bool = False) -> Iterator[str]:
    style = "".join((_PAGE / name).read_text("utf-8") for name in _STYLES)
    script = "".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    # The frame that shows an agent's page inherits this policy, and needs its inline styles.
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; font-src data:; "
        f"style-src 'unsafe-inline'; script-src {_allowed(script)}"
    ) + ("; connect-src 'self'" if served else "")
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>aes report</title><link rel="icon" href="data:,">\n<style>{style}</style>\n'
        '</head><body><dialog id="trial" tabindex="-1"></dialog>'
        '<dialog id="viewer" tabindex="-1"></dialog>\n'
        "<noscript>This report needs JavaScript. <code>aes report RUN</code> shows the run in a "
        "terminal.</noscript>\n"
    )
    yield _embed("run", encode(_run(view, view.store) | {"served": served}))
    yield _embed("trials", encode([_listed(trial) for trial in view.trials]))
    yield _embed("reviews", encode(review_data(view)))
    yield from (_embed(name, encoded) for name, encoded in parts)
    yield f"<script>{script}</script></body></html>\n"


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embed(name: str, encoded: str) -> str:
    """Wrap JSON in a script element, escaping `<` so that its text cannot end the element."""
    inert = encoded.replace("<", "\\u003c")
    return f'<script type="application/json" id="{escape(name)}">{inert}</script>\n'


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
                "preference": tables.preference(lift),
                "notes": tables.lift_notes(lift),
            }
            for lift in view.lifts
        ],
        "pairs": [
            {
                "ours": pair.ours,
                "theirs": pair.theirs,
                "result": pair.result,
                "reasons": [one_line(text, 600) for text in (*pair.reasons, pair.trouble) if text],
            }
            for pair in view.pairs
        ],
        "agents": view.agents,
        "arms": view.arms,
        "reviewCommand": view.command("review"),
        "strict": run.options.strict,
        "severalSkills": len(view.skills) > 1,
        "cases": [
            {
                "id": case.scenario.id,
                "skill": case.scenario.skill_name,
                "kind": case.scenario.subject.kind if case.scenario.subject else "skill",
                "title": ""
                if view.is_held_out(index)
                else one_line(case.scenario.title or "", 200),
                "holdout": case.scenario.holdout,
                "isHeldOut": view.is_held_out(index),
            }
            for index, case in enumerate(run.cases)
        ],
        "rows": [
            {
                "case": r.case,
                "agent": r.agent,
                "verdict": view.status(r),
                "labels": view.labels(r, reviews=False),
            }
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


def _listed(trial: Trial) -> tuple[object, ...]:
    trial_key, outcome = trial.trial_key, trial.grade.outcome
    place = trial.id, trial_key.case, trial_key.agent, trial_key.arm, trial_key.number
    score = score_text(outcome.score)
    return *place, outcome.verdict, outcome.cause, score, one_line(outcome.reason, 140)

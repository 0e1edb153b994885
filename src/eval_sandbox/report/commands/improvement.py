"""Shows an improvement, or its forecast, in a terminal and as JSON."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_sandbox.analysis.improve.records import Forecast, Improvement
from eval_sandbox.analysis.improve.stored import PATCH
from eval_sandbox.model.record import plain
from eval_sandbox.model.text import listing, one_line, plural, shorten
from eval_sandbox.report.notices import Notice, how_to_resume
from eval_sandbox.report.overview import command_on, nearby
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.tables import lift_sureness
from eval_sandbox.report.words import percent, points
from eval_sandbox.store.runs import RunStore

TONES = {"improved": "pass", "not-proven": "warn", "waiting": "waiting"}
OPTIMISTIC = "Training scores are optimistic: they chose the winner, so they count its luck too."
_LONGEST_DIFF = 4_000


def patch_file(result: Improvement, store: RunStore) -> Path | None:
    return store.folder(result.run_id) / PATCH if result.verdict == "improved" else None


def page_file(result: Improvement, store: RunStore) -> Path:
    return store.folder(result.run_id) / "report.html"


def improvement_json(result: Improvement, store: RunStore) -> dict[str, Any]:
    fields: dict[str, Any] = plain(result)
    del fields["format"]
    if lift := fields["confirmation"]:
        # Its items name the sealed checks, and whoever reads this may edit the skill next.
        lift |= {"against": lift.pop("arm"), "items": []}
    patch = patch_file(result, store)
    return fields | {
        "patch": patch and str(patch),
        "report": str(page_file(result, store)),
        "parts": store.parts(result.run_id),
        "ledger_head": store.head(result.run_id),
    }


def headline(result: Improvement) -> str:
    return result.verdict.replace("-", " ").capitalize()


def score_text(score: float | None) -> str:
    return "–" if score is None else f"{score:.2f}"


def confirmation_lines(result: Improvement) -> Iterator[str]:
    if (lift := result.confirmation) is None:
        return
    ours, theirs = lift.with_side.rate.value, lift.other_side.rate.value
    if lift.delta is not None and ours is not None and theirs is not None:
        yield (
            f"{points(lift.delta)} points (95% interval {lift_sureness(lift)}): {percent(ours)} "
            f"with the candidate, {percent(theirs)} with the original."
        )
    yield (
        f"{plural(len(result.sealed), 'sealed scenario')}, in fresh trials. This was their "
        f"use number {result.sealed_use}, at which a gain needs p ≤ {result.level:.2g}."
    )
    new = lift.new_scenarios
    yield f"On new scenarios: {new.verdict.replace('-', ' ')}. {new.reason}"
    spent = "unknown" if lift.tokens_delta is None else f"{lift.tokens_delta:+,.0f}"
    text = f"about {result.text_tokens_delta:+,} in the skill's text"
    yield f"Change in tokens: {spent} per trial, and {text}."


def next_step(result: Improvement, store: RunStore) -> Notice | None:
    """Say how to resume the improvement, or how to take over its edit."""
    if result.stop:
        return how_to_resume(store, result.run_id, result.stop, result.moves)
    if result.applied:
        return Notice("pass", "Applied", ["The skill's files hold the edit."])
    if not (patch := patch_file(result, store)):
        return None
    line = f"Your files are unchanged. Read the edit, then apply it in {result.patch_from}:"
    is_here = result.patch_from == str(Path.cwd())
    command = shlex.join(["git", "apply", nearby(patch) if is_here else str(patch)])
    return Notice("pass", "The patch", [line], (command,))


def show_improvement(result: Improvement, store: RunStore, screen: Screen) -> None:
    if result.original_score is not None:
        screen.heading(f"Training on {plural(len(result.training), 'scenario')}")
        screen.line(f"Original: {score_text(result.original_score)}", indent=2)
        for number, each in enumerate(result.rounds, 1):
            fate: Cell = Styled("kept", "pass") if each.kept else Styled("dropped", "dim")
            score = "" if each.score is None else f"{score_text(each.score)}, "
            screen.line(
                f"Round {number}: {score}", fate, f". {one_line(each.outcome, 400)}", indent=2
            )
            if each.reason:
                screen.quote(each.reason, indent=4)
        if any(each.kept for each in result.rounds):
            screen.line(Styled(OPTIMISTIC, "dim"), indent=2)
    if result.diff and not result.stop:
        screen.heading("The final candidate")
        screen.quote(shorten(result.diff, _LONGEST_DIFF).rstrip("\n"), indent=2, diff=True)
    if result.confirmation:
        screen.heading("Confirmation")
        for line in confirmation_lines(result):
            screen.line(line, indent=2)
    verdict = Styled(headline(result), f"bold {TONES[result.verdict]}")
    spent = plural(result.doer_trials, "Doer trial")
    screen.heading(verdict, f" · {result.target} of {result.skill} · {spent}")
    for line in (*([] if result.stop else [result.reason]), *result.notes):
        screen.line(line, indent=2)
    if notice := next_step(result, store):
        screen.heading(notice.title)
        screen.line("\n".join(notice.lines), indent=2)
        for command in notice.commands:
            screen.line(command, indent=2, wrap=False)
    screen.line()
    screen.line(f"Report: {nearby(page_file(result, store))}", wrap=False)
    if result.confirmation is None and not result.stop and (parts := store.parts(result.run_id)):
        screen.line(f"The original's trials: {command_on(store, parts[0], 'report')}", wrap=False)


def show_forecast(forecast: Forecast, screen: Screen) -> None:
    screen.line(Styled(f"Improving the {forecast.target} of {forecast.skill}", "bold"))
    lines = [
        f"Training: {plural(len(forecast.training), 'scenario')}: {listing(forecast.training)}",
        f"Sealed: {plural(len(forecast.sealed), 'scenario')}: {listing(forecast.sealed)}",
    ]
    if forecast.neighbours:
        lines.append(f"Installed beside it: {listing(forecast.neighbours)}")
    moves = ", ".join(f"{role.title()} {n:,}" for role, n in forecast.max_moves.items() if n)
    cap = f" It stops at {forecast.max_tokens:,} tokens." if forecast.max_tokens else ""
    lines.append(
        f"At most {plural(forecast.max_trials, 'trial')} in {plural(forecast.rounds, 'round')}. "
        f"Moves at most: {moves}.{cap}"
    )
    if gain := forecast.smallest_gain:
        lines.append(
            f"The smallest gain that it could prove, four times in five: about {gain * 100:.0f} "
            f"points, with {plural(forecast.trials, 'trial')} per sealed scenario and arm."
        )
    else:
        lines.append("The smallest gain that it could prove: none.")
    for line in lines:
        screen.line(line, indent=2)

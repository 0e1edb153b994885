"""What a reader must know before trusting a run's figures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.run import REPLY_FILE, WITH, PendingMove, Stop, Trial
from eval_sandbox.model.skipped import skip_count, skip_lines
from eval_sandbox.model.text import listing, one_line, plural
from eval_sandbox.report.losses import losses
from eval_sandbox.report.overview import Overview, command_on, nearby
from eval_sandbox.store.runs import RunStore

_MOST_LINES = 10
_STOPS = {
    "host": "Your move",
    "usage-limit": "Suspended at a usage limit",
    "cap": "Suspended at the spending cap",
    "interrupted": "Stopped early",
    "outage": "Stopped by an outage",
}


class Notice(NamedTuple):
    tone: str
    title: str
    lines: list[str]
    commands: tuple[str, ...] = ()


def evidence_of(view: Overview, store: RunStore, trial: Trial) -> Evidence | None:
    """Load a trial's evidence. `None` if it is lost or damaged, so that verdicts still show."""
    try:
        return store.evidence(view.run.id, trial.id)
    except (InputError, OSError):
        return None


def first_few(lines: Iterable[str]) -> list[str]:
    listed, most = list(lines), _MOST_LINES
    if len(listed) <= most:
        return listed
    return [*listed[:most], f"and {len(listed) - most:,} more"]


def changed_originals(view: Overview, store: RunStore) -> Iterator[Notice]:
    paths: dict[str, None] = {}
    for trial in view.played:
        # These are the causes that a changed original gives, or that outrank it.
        suspect = trial.grade.outcome.cause in ("tampering", "unobserved", "setup")
        if suspect and (evidence := evidence_of(view, store, trial)):
            paths |= dict.fromkeys(evidence.originals_changed)
    if paths:
        mend = "These are your own files, not the trial's copy. Restore any that you did not edit."
        yield Notice("fail", "YOUR ORIGINAL FILES CHANGED", [*first_few(map(nearby, paths)), mend])


def lost_on_the_way(view: Overview) -> Iterator[Notice]:
    if found := losses(view):
        lines = [*first_few(loss.text for loss in found), "`aes xray SKILL` shows what arrives."]
        yield Notice("warn", "The model did not get the whole skill", lines)


def not_shown(view: Overview) -> list[str]:
    """Name each `show` file that was missing or could not be rendered, once for each arm."""
    lines = (
        f"{view.name(key.case)}{f' ({key.arm})' * (key.arm != WITH)}: "
        f"`show` file {file.path}: {file.reason}"
        for trial in view.trials
        for key in [trial.trial_key]
        for file in trial.not_shown
    )
    return list(dict.fromkeys(lines))


def unjudged_pairs(view: Overview) -> list[str]:
    return [
        one_line(f"The pair with {pair.theirs} is not counted: {pair.trouble or 'no reply'}", 300)
        for pair in view.pairs
        if pair.result is None
    ]


def caveats(view: Overview) -> Iterator[Notice]:
    if unjudged := unjudged_pairs(view):
        yield Notice("warn", "Pairs that were not judged", first_few(unjudged))
    if missed := not_shown(view):
        yield Notice("warn", "Files that were not shown whole", first_few(missed))
    if view.not_isolated:
        line = (
            "Player `host` was the Doer, outside any sandbox. File changes were measured; "
            "no check can see its tool calls, skill loads or tokens."
        )
        lines = [line]
        if view.run.options.judge == "host" and any(trial.grade.criteria for trial in view.trials):
            lines.append("It was also the Judge of its own work, so its scores are weak evidence.")
        yield Notice("warn", "Not isolated", lines)
    if view.run.skipped:
        lines = first_few(skip_lines(view.run.skipped, nearby))
        yield Notice("warn", f"Skipped: {skip_count(view.run.skipped)}", lines)
    skipped = dict.fromkeys(
        f"{view.name(trial.trial_key.case)} · {trial.trial_key.agent}: "
        f"{check.expected or check.name}"
        for trial in view.trials
        for check in trial.grade.checks
        if check.verdict == "skipped" and trial.trial_key.arm == WITH
    )
    if skipped:
        why = "These Doers use no tools, skills or tokens, so the checks were not tried."
        lines = [*first_few(one_line(line, 200) for line in skipped), why]
        yield Notice("dim", f"Skipped: {plural(len(skipped), 'check')}", lines)
    scores = [(trial, c.judged) for trial in view.trials for c in trial.grade.criteria if c.judged]
    if unverified := [
        trial for trial, judged in scores if judged.score > 0 and judged.quote is None
    ]:
        line = "They count, but rest on the Judge's word: an absence or a shown file has no quote."
        names = listing(
            list(dict.fromkeys(view.name(trial.trial_key.case) for trial in unverified))
        )
        title = f"Unverified: {len(unverified):,} of {plural(len(scores), 'score')}"
        yield Notice("warn", title, [line, f"In {names}."])
    unmatched = dict.fromkeys(
        f"{view.name(trial.trial_key.case)}: {call}"
        for trial in view.trials
        if not view.run.cases[trial.trial_key.case].scenario.holdout
        for call in trial.unmatched_calls
    )
    if unmatched:
        why = "The Doer got an error instead. If such a call is reasonable, add a reply for it."
        yield Notice("warn", "A mock had no reply", [*first_few(unmatched), why])
    if not view.run_result.stop and (open_rows := [row for row in view.rows if row.undecided]):
        names = listing(list(dict.fromkeys(view.name(row.case) for row in open_rows)))
        mend = "`aes merge` gives the verdict." if view.run.options.shard else "Run them all."
        line = f"Trials that were not played here could still decide {names}. {mend}"
        yield Notice("warn", "Only a part of the run", [line])
    if reused := Counter(trial.reused_from for trial in view.trials if trial.reused_from):
        lines = [f"{plural(count, 'trial')} from run {run}" for run, count in reused.items()]
        yield Notice("dim", "Reused, not played again", first_few(lines))
    if view.run_result.notes:
        yield Notice("dim", "Notes", first_few(view.run_result.notes))


def next_steps(view: Overview, explain: bool = True) -> Iterator[Notice]:
    """Say why an unfinished run stopped, and how to resume it."""
    run_result = view.run_result
    if run_result.stop or run_result.unplayed or run_result.moves:
        yield how_to_resume(view.store, view.run.id, run_result.stop, run_result.moves, explain)


def how_to_resume(
    store: RunStore,
    run_id: str,
    stop: Stop | None,
    moves: Sequence[PendingMove],
    explain: bool = True,
) -> Notice:
    """List what waits and the command to go on with. `explain` adds where a reply is saved."""
    lines = [stop.message] if stop and not (stop.kind == "host" and moves) else []
    for move in moves:
        task = f" in {one_line(move.scenario, 40)}" if move.scenario else ""
        lines.append(f"{move.id}{task}: {nearby(move.brief_file)}")
    if moves:
        if explain:
            lines.append(f"Save each reply beside its brief as {REPLY_FILE}, then:")
        commands = [command_on(store, run_id, "resume", "--replies")]
    else:
        cap = stop.cap if stop else None
        commands = [command_on(store, run_id, "resume", *((cap, "MORE") if cap else ()))]
    title = _STOPS[stop.kind] if stop else "Not finished"
    return Notice("waiting", title, lines, tuple(commands))

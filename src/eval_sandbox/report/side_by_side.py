"""Shows the trials of `aes try` in a terminal, with one column for each arm."""

from collections.abc import Sequence

from eval_sandbox.analysis.tally import grouped
from eval_sandbox.model import events
from eval_sandbox.model.run import Trial
from eval_sandbox.model.scenario import WHOLE_TRIAL
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.model.timeline import timeline, whole_reply
from eval_sandbox.report.notices import evidence_of
from eval_sandbox.report.overview import Overview, nearby
from eval_sandbox.report.screen import Screen, Styled
from eval_sandbox.report.words import duration

_MOST_ROUNDS = 4
_MOST_LINES = {"ran": 8, "changed": 30, "reply": 30}
_DIFF_LINES = 8
_LONGEST_LINE = 600


def print_side_by_side(screen: Screen, view: Overview) -> None:
    rounds = grouped(view.trials, lambda trial: (trial.trial_key.number, trial.trial_key.agent))
    for (number, agent), trials in list(rounds.items())[:_MOST_ROUNDS]:
        trials.sort(key=lambda trial: view.arms.index(trial.trial_key.arm))
        which = f" · trial {number}" if view.run.options.trials > 1 else ""
        screen.heading(f"{view.subject} · {one_line(agent, 40)}{which}")
        columns = [_column(view, trial) for trial in trials]
        rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
        headers = ["", *(trial.trial_key.arm for trial in trials)]
        screen.columns(headers, [row for row in rows if any(row[1:])])
        for trial in trials:
            if any(change.op != "delete" for change in trial.changes):
                label = Styled(f"outputs, {trial.trial_key.arm}: ", "dim")
                screen.line(label, nearby(view.outputs(trial) or ""), wrap=False)
    if more := max(0, len(rounds) - _MOST_ROUNDS):
        screen.line(Styled(f"and {more:,} more in the report", "dim"))


def _column(view: Overview, trial: Trial) -> dict[str, str]:
    outcome, evidence = trial.grade.outcome, evidence_of(view, view.store, trial)
    turns = evidence.turns if evidence else ()
    called = timeline(evidence).of(events.Called) if evidence else []
    whole = evidence and evidence.step(WHOLE_TRIAL)
    changed = []
    for change in whole.changes if whole else ():
        lines = [line for line in change.diff.splitlines() if not line.startswith("@@")]
        shown = [] if change.byproduct or change.op == "delete" else _first(lines, _DIFF_LINES)
        changed += [f"{change.op} {change.path}", *(f"  {one_line(line, 100)}" for line in shown)]
    saw_loads = any(turn.reply.skills_loaded is not None for turn in turns)
    tokens = f", {trial.usage.total:,} tokens" if trial.usage else ""
    parts = {
        "error": [one_line(outcome.reason, 300)] if outcome.verdict == "error" else [],
        "loaded": [", ".join(trial.skills_loaded) or "no skill"] if saw_loads else [],
        "ran": [one_line(each.call.command, 100) for each in called if each.call.command],
        "changed": changed,
        "reply": "\n".join(map(whole_reply, turns)).strip().splitlines(),
        # Player `host` works between two commands of ours, so its time is not measured.
        "took": [] if trial.trial_key.agent == "host" else [duration(trial.seconds) + tokens],
    }
    return {
        label: "\n".join(_first(own, _MOST_LINES.get(label, 1))) for label, own in parts.items()
    }


def _first(lines: Sequence[str], most: int) -> list[str]:
    more = [f"… and {plural(len(lines) - most, 'more line')}"] if lines[most:] else []
    kept = (line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines[:most])
    return [*kept, *more]

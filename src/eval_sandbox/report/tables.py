"""The tables that the terminal, the page and Markdown share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eval_sandbox.analysis.records import Lift, Rate, TakenQueries, Triggers
from eval_sandbox.grading.gate import Row
from eval_sandbox.model.run import WITH, WITHOUT
from eval_sandbox.model.scenario import WHOLE_TRIAL
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.screen import Cell, Styled
from eval_sandbox.report.words import duration, percent, points

_WORST_FIRST = ("ungraded", "fail", "error", "warn", "known", "pass", "waiting")


class Table(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    keep: int | None = None
    """How many columns a narrow terminal must show."""


def scenario_tables(view: Overview, most: int) -> Iterator[Table]:
    """Yield the scenarios' table, and one for holdouts. Past `most` rows, keep the worst."""
    rates = {(rate.case, rate.agent, rate.arm): rate for rate in view.summary.rates}
    others = view.arms[1:]

    def cells(row: Row) -> list[Cell]:
        trials = view.cells[row.case, row.agent]
        own = rates.get((row.case, row.agent, WITH))
        beside = [rates.get((row.case, row.agent, arm)) for arm in others]
        outcomes = (trial.grade.outcome for trial in trials)
        causes = Counter(one.cause for one in outcomes if one.cause and one.verdict == row.verdict)
        notes = [*(text for text, _ in view.labels(row)), *(c for c, _ in causes.most_common(1))]
        tokens = [trial.usage.total for trial in trials if trial.usage]
        return [
            Styled(view.status(row), f"bold {view.status(row)}"),
            view.name(row.case),
            one_line(row.agent, 40) if len(view.agents) > 1 else "",
            f"{row.passed}/{row.graded}" if row.graded else "–",
            *(_fraction(rate.rate) if rate else "" for rate in beside),
            Styled(str(row.errors), "error") if row.errors else "",
            Styled(", ".join(notes), "dim") if notes else "",
            f"{own.score:.2f}" if own and own.score is not None else "",
            f"{sum(tokens) / len(tokens):,.0f}" if tokens else "",
            duration(sum(trial.seconds for trial in trials) / len(trials))
            if any(trial.seconds for trial in trials)
            else "",
        ]

    headers = ["", "scenario", "agent", WITH if others else "passed", *others, "errors", "notes"]
    for title, holdout in (("Scenarios", False), ("Holdout", True)):
        rows = [row for row in view.rows if view.scenario(row.case).holdout == holdout]
        note = ""
        if len(rows) > most:
            note = f"The {most} worst of {len(rows):,} rows; the report has them all."
            rows.sort(key=lambda row: (_WORST_FIRST.index(view.status(row)), not row.flaky))
        if rows:
            body = [cells(row) for row in rows[:most]]
            yield Table(title, [*headers, "score", "tokens", "time"], body, note, len(headers))


def lift_name(lift: Lift) -> str:
    parts = [lift.skill, one_line(lift.agent, 40), "holdout" if lift.holdout else None]
    parts.append("triggers" if lift.triggers else None)
    return " · ".join(part for part in parts if part)


def lift_rates(view: Overview, lift: Lift) -> str:
    other = lift.arm if lift.arm == WITHOUT else f"with {view.run.options.against or lift.arm}"
    ours, theirs = lift.with_side.rate.value, lift.other_side.rate.value
    if ours is None or theirs is None:
        return f"nothing to compare with the arm `{lift.arm}` yet"
    return f"{percent(ours)} with the skill, {percent(theirs)} {other}"


def lift_sureness(lift: Lift) -> str:
    low, high = lift.interval
    p = "p < 0.001" if lift.p < 0.001 else f"p = {lift.p:.3f}"
    return f"{points(low)} to {points(high)}, {p}"


def preference(lift: Lift) -> str:
    """Say how the pairs went, or nothing without `--pairwise`."""
    if (counts := lift.preference) is None:
        return ""
    return (
        f"Blind pairs: {counts.wins:,} won, {counts.losses:,} lost, {counts.ties:,} tied "
        f"(p = {counts.p:.2g})."
    )


def lift_notes(lift: Lift, *, brief: bool = False) -> list[str]:
    """Explain a lift: its verdict, whether it carries over to new scenarios, and its cost."""
    costs = [
        lift.score_delta is not None and f"score {lift.score_delta:+.2f}",
        lift.tokens_delta is not None and f"{lift.tokens_delta:+,.0f} tokens",
        lift.seconds_delta is not None and f"{round(lift.seconds_delta, 1) or 0:+.1f} s",
    ]
    new = f"On new scenarios: {lift.new_scenarios.verdict.replace('-', ' ')}."
    notes = [
        lift.reason,
        preference(lift),
        new if brief else f"{new} {lift.new_scenarios.reason}",
        any(costs) and f"Per trial: {', '.join(cost for cost in costs if cost)}.",
        bool(lift.left_out) and f"{plural(len(lift.left_out), 'scenario')} could not be compared.",
    ]
    said = [note for note in notes if note]
    return [" ".join(said)] if brief else said


def item_table(view: Overview) -> Table:
    def shown(rate: Rate, score: float | None) -> str:
        return _fraction(rate) + ("" if score is None else f" (mean {score:.2f})")

    ranked: list[tuple[float, list[Cell]]] = []
    for lift in view.summary.lifts:
        for item in lift.items:
            if view.is_held_out(item.case):
                continue
            ours, theirs = item.with_rate.value, item.other_rate.value
            change = 0 if ours is None or theirs is None else ours - theirs
            step = "" if item.step == WHOLE_TRIAL else f"{item.step}: "
            cells: list[Cell] = [
                view.name(item.case),
                lift.agent if len(view.agents) > 1 else "",
                one_line(step + item.text.removeprefix("should: "), 200),
                lift.arm if len(view.arms) > 2 else "",
                shown(item.with_rate, item.with_score),
                shown(item.other_rate, item.other_score),
                Styled(points(change), "pass" if change > 0 else "fail" if change else "dim"),
            ]
            ranked.append((-abs(change), cells))
    other = view.arms[1] if len(view.arms) == 2 else "other arm"
    return Table(
        "Each check and criterion",
        ["scenario", "agent", "what must hold", "arm", WITH, other, "points"],
        [cells for _, cells in sorted(ranked, key=lambda pair: pair[0])],
        "Largest change first. These differences are not tested for significance.",
    )


def trigger_table(view: Overview) -> Table:
    def cells(triggers: Triggers) -> list[Cell]:
        kind = [
            triggers.arm != WITH and triggers.arm,
            triggers.distractors and "among distractors",
            triggers.holdout and "holdout",
        ]
        winners = list(triggers.won_instead.items())[:3]
        return [
            triggers.skill,
            one_line(triggers.agent, 40) if len(view.agents) > 1 else "",
            ", ".join(word for word in kind if word),
            _rate(triggers.recall),
            _rate(triggers.false_triggers),
            Styled(str(triggers.errors), "error") if triggers.errors else "",
            ", ".join(f"{name} ×{count}" for name, count in winners),
        ]

    headers = ["skill", "agent", "", "recall", "false triggers", "errors", "won instead"]
    return Table("Triggers", headers, [cells(triggers) for triggers in view.summary.triggers])


def taken_table(view: Overview) -> Table:
    def cells(taken: TakenQueries) -> list[Cell]:
        prompt = view.scenario(taken.case).steps[0].prompt or ""
        more = f" and {len(taken.scenarios) - 1:,} more" if taken.scenarios[1:] else ""
        return [
            taken.skill,
            taken.taken_by,
            f"{taken.trials:,} of {taken.of:,}",
            one_line(taken.agent, 40) if len(view.agents) > 1 else "",
            "holdout" if view.is_held_out(taken.case) else f"“{one_line(prompt, 60)}”{more}",
        ]

    headers = ["meant for", "taken by", "trials", "agent", "queries"]
    rows = [cells(taken) for taken in view.summary.taken_queries]
    return Table("Who took whose queries", headers, rows, keep=3)


def rate_table(view: Overview) -> Table:
    rows: list[list[Cell]] = [
        [
            (total.skill or "") if len(view.skills) > 1 else "",
            "holdout" if total.holdout else "",
            one_line(total.agent, 40) if len(view.agents) > 1 else "",
            total.arm if len(view.arms) > 1 else "",
            _rate(total.rate),
            Styled(str(total.errors), "error") if total.errors else "",
            f"pass^{len(total.pass_k)} {percent(total.pass_k[-1])}" if total.pass_k[1:] else "",
            "" if total.score is None else f"{total.score:.2f}",
        ]
        for total in view.summary.totals
    ]
    headers = ["skill", "", "agent", "arm", "passed", "errors", "k in a row", "score"]
    note = "With 95% intervals. Errors are counted apart from rates."
    return Table("Pass rates", headers, rows, note, keep=6)


def _fraction(rate: Rate) -> str:
    return f"{rate.count:,}/{rate.of:,}" if rate.of else "–"


def _rate(rate: Rate) -> str:
    if rate.value is None or rate.interval is None:
        return "–"
    low, high = rate.interval
    return f"{percent(rate.value)} ({_fraction(rate)}; {low * 100:.0f}–{high:.0%})"

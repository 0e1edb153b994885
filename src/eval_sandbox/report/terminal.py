"""Prints a run for a terminal or a log. The verdict comes last, where it is seen first."""

from collections.abc import Iterable
from typing import TextIO

from eval_sandbox.analysis.records import Lift
from eval_sandbox.model.run import RunResult
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report import failures, notices, reviews, tables
from eval_sandbox.report.notices import Notice
from eval_sandbox.report.overview import Overview, nearby, overview
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.words import points
from eval_sandbox.store.runs import RunStore

_MOST_ROWS = 40
_MOST_FAILURES = 6
_MOST_LIFTS = 12
_MOST_WORKSPACES = 10
_LABEL = 10
_PLOT = 41


def print_run(
    run_result: RunResult,
    store: RunStore,
    stream: TextIO,
    *,
    show_holdout: bool = False,
    explain_replies: bool = True,
) -> None:
    view, screen = overview(run_result, show_holdout), Screen(stream)
    # Kept short between host moves: the host AI pays in tokens for all that is printed.
    if view.trials and not run_result.moves:
        _notices(screen, notices.lost_on_the_way(view))
        if view.scenario(0).ungraded:
            from eval_sandbox.report.side_by_side import print_side_by_side

            print_side_by_side(screen, view)
        else:
            for table in tables.scenario_tables(view, _MOST_ROWS):
                _table(screen, table)
        _failures(screen, view, store)
        if view.run.options.trials > 1:
            _table(screen, tables.rate_table(view))
        _table(screen, tables.trigger_table(view))
        _table(screen, tables.taken_table(view))
        _lifts(screen, view)
        _notices(screen, notices.caveats(view))
        _reviews(screen, view)
    _notices(screen, notices.changed_originals(view, store))
    if not run_result.moves:
        _verdict(screen, view, store)
    _notices(screen, notices.next_steps(view, explain_replies))


def print_reviews(view: Overview, stream: TextIO) -> None:
    screen = Screen(stream)
    _reviews(screen, view)
    if not view.reviews:
        screen.line(f"Run {view.run.id} has no reviews.")
    _labelled(screen, "report", nearby(view.report), wrap=False)


def _reviews(screen: Screen, view: Overview) -> None:
    _notices(screen, reviews.review_notices(view))
    lines = reviews.review_lines(view, reviews.reviewed_trials(view))
    lines += reviews.pair_lines(view)
    for line in lines[:_MOST_ROWS]:
        screen.line(one_line(line, 600), indent=2, hang=2)
    if more := len(lines[_MOST_ROWS:]):
        screen.line(Styled(f"and {more:,} more in the report", "dim"), indent=2)


def _table(screen: Screen, table: tables.Table) -> None:
    if table.rows:
        screen.heading(table.title)
        screen.table(table.headers, table.rows[:_MOST_ROWS], keep=table.keep)
        if more := len(table.rows[_MOST_ROWS:]):
            screen.line(Styled(f"and {more:,} more in the report", "dim"))
        if table.note:
            screen.line(Styled(table.note, "dim"))


def _labelled(screen: Screen, label: str, *parts: Cell, wrap: bool = True) -> None:
    screen.line(Styled(label.ljust(_LABEL), "dim"), *parts, indent=2, hang=_LABEL, wrap=wrap)


def _failures(screen: Screen, view: Overview, store: RunStore) -> None:
    groups = failures.unexpected_failures(view)
    advised = set()
    for group in groups[:_MOST_FAILURES]:
        trial, outcome = group[0], group[0].grade.outcome
        verdict = Styled(f"{outcome.verdict.upper()} ", f"bold {outcome.verdict}")
        screen.heading(verdict, failures.title(view, group))
        if view.is_held_out(trial.trial_key.case):
            _labelled(screen, "details", view.command("report", "--show-holdout"), wrap=False)
            continue
        for finding in failures.findings(view, store, trial):
            _labelled(screen, finding.label, finding.text)
            if finding.quoted:
                screen.quote(finding.quoted, indent=2 + _LABEL, diff=finding.is_diff)
        if (advice := view.advice(trial)) not in advised:
            advised.add(advice)
            _labelled(screen, "try", Styled(advice, "cyan"))
    if more := sum(map(len, groups[_MOST_FAILURES:])):
        screen.heading(Styled(f"The report has {plural(more, 'more trial')} like these.", "dim"))


def _lifts(screen: Screen, view: Overview) -> None:
    for lift in view.lifts[:_MOST_LIFTS]:
        verdict = Styled(lift.verdict.replace("-", " "), f"bold {lift.verdict}")
        screen.heading("Lift: ", verdict, f" · {tables.lift_name(lift)}")
        if lift.delta is not None:
            size = Styled(f"{points(lift.delta)} points", "bold")
            rates = tables.lift_rates(view, lift)
            screen.line(size, f" ({tables.lift_sureness(lift)}): {rates}", indent=2)
            if screen.console and screen.console.width >= _PLOT + 12 and screen.unicode:
                screen.line(Styled("-100 ", "dim"), *_plot(lift), Styled(" +100", "dim"), indent=2)
        for note in tables.lift_notes(lift, brief=len(view.summary.lifts) > 2):
            screen.line(Styled(note, "dim"), indent=2)
    if more := len(view.lifts[_MOST_LIFTS:]):
        screen.heading(Styled(f"The report has {plural(more, 'more lift')}.", "dim"))


def _plot(lift: Lift) -> Iterable[Styled]:
    low, high, point, zero = (
        round((value + 1) / 2 * (_PLOT - 1)) for value in (*lift.interval, lift.delta or 0, 0)
    )
    for place in range(_PLOT):
        inside = low <= place <= high
        line = ("┿" if inside else "┼") if place == zero else ("━" if inside else "─")
        yield Styled("●" if place == point else line, lift.verdict if inside else "dim")


def _notices(screen: Screen, found: Iterable[Notice]) -> None:
    for notice in found:
        style = {"fail": "bold reverse fail", "dim": "bold"}.get(notice.tone, f"bold {notice.tone}")
        screen.heading(Styled(notice.title, style))
        for line in notice.lines:
            screen.line(line, indent=2, wrap="/" not in line)
        for command in notice.commands:
            screen.line(Styled(command, "bold"), indent=2, wrap=False)


def _verdict(screen: Screen, view: Overview, store: RunStore) -> None:
    screen.heading(Styled(view.headline, f"bold {view.gate.verdict}"))
    if view.trials:
        _labelled(screen, "trials", "\n".join(view.counts))
        for name, value in view.figures:
            _labelled(screen, name.lower(), value)
    _labelled(screen, "agents", ", ".join(one_line(agent, 60) for agent in view.agents))
    _labelled(screen, "sandbox", view.sandbox)
    if view.run.options.keep:
        kept = [trial for trial in view.played if not view.is_held_out(trial.trial_key.case)]
        for trial in kept[:_MOST_WORKSPACES]:
            if (evidence := notices.evidence_of(view, store, trial)) and evidence.workspace:
                _labelled(screen, "kept", evidence.workspace, f"  ({trial.id})", wrap=False)
        if more := len(kept[_MOST_WORKSPACES:]):
            _labelled(screen, "kept", f"and {more:,} more, named in the report")
    _labelled(screen, "report", nearby(view.report), wrap=False)
    if view.run_result.ledger_head:
        _labelled(screen, "ledger", view.run_result.ledger_head, wrap=False)

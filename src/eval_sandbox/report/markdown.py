"""A short summary for a pull request or a CI job's page."""

import re
from collections.abc import Iterator

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.run import RunResult
from eval_sandbox.model.text import one_line, plural, printable
from eval_sandbox.report import failures, notices, reviews, tables
from eval_sandbox.report.overview import Overview, overview
from eval_sandbox.report.screen import Cell
from eval_sandbox.report.words import points

_MOST_ROWS = 40
_MOST_FAILURES = 6
_LIMIT = 60_000
"""A comment on GitHub holds 65,536 characters."""
_SIGNS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❓", "waiting": "⏸️", "ungraded": "👀"}
_INERT = lazy_regex(r"(?:[^\W_]|[ ,;%+=()·–×^/-]|\.(?=\d)|[.:](?= |$))*")
"""Text in which neither Markdown nor a forge finds markup, a link, a mention or an emoji."""


def summary(run_result: RunResult, *, show_holdout: bool = False) -> str:
    view = overview(run_result, show_holdout)
    footer = (
        f"<sub>Run {_text(view.run.id)} · sandbox: {_text(view.sandbox)} · "
        f"ledger head {_text(run_result.ledger_head or 'none')}</sub>\n"
    )
    blocks, room = [], _LIMIT
    for block in _blocks(view):
        room -= len(block) + 2
        if room < 0:
            blocks.append("The rest is in the report.")
            break
        blocks.append(block)
    return "\n\n".join([*blocks, footer])


def _blocks(view: Overview) -> Iterator[str]:
    yield f"## {_SIGNS[view.gate.verdict]} {view.headline}"
    figures = (f"{name} {value}" for name, value in view.figures)
    yield " · ".join((_text(view.subject), *map(_text, view.counts), *figures))
    yield from map(_notice, notices.changed_originals(view, view.store))
    yield from map(_notice, notices.lost_on_the_way(view))
    for notice in notices.next_steps(view):
        yield f"**{notice.title}.** These figures are of an unfinished run."
    yield from _table(_lift_table(view))
    for table in tables.scenario_tables(view, _MOST_ROWS):
        yield from _table(table)
    yield from _table(tables.trigger_table(view))
    yield from _table(tables.taken_table(view))
    yield from map(_notice, reviews.review_notices(view))
    yield from _table(reviews.review_table(view))
    groups = failures.unexpected_failures(view)
    for group in groups[:_MOST_FAILURES]:
        outcome = group[0].grade.outcome
        found = failures.as_text(failures.findings(view, view.store, group[0]))
        if found:
            yield (
                f"{_SIGNS[outcome.verdict]} {_text(failures.title(view, group))}\n\n"
                f"<details><summary>What happened</summary>\n\n{_fenced(found)}\n\n"
                f"{view.advice(group[0])}\n\n</details>"
            )
    if more := sum(map(len, groups[_MOST_FAILURES:])):
        yield f"The report has {plural(more, 'more trial')} like these."
    yield from map(_notice, notices.caveats(view))


def _notice(notice: notices.Notice) -> str:
    return f"**{notice.title}**\n\n" + _fenced("\n".join(notice.lines))


def _lift_table(view: Overview) -> tables.Table:
    rows = [
        [
            tables.lift_name(lift),
            lift.verdict.replace("-", " "),
            "–" if lift.delta is None else points(lift.delta),
            tables.lift_sureness(lift),
            tables.lift_rates(view, lift),
            tables.preference(lift),
        ]
        for lift in view.lifts
    ]
    headers = ["", "verdict", "points", "95% interval", "pass rate", "preference"]
    return tables.Table("Lift", headers, rows, "These verdicts are about these scenarios.")


def _table(table: tables.Table) -> Iterator[str]:
    if not table.rows:
        return
    texts = [[_cell(cell) for cell in row] for row in table.rows[:_MOST_ROWS]]
    used = [column for column in range(len(table.headers)) if any(row[column] for row in texts)]
    rows = [[_cell(header) for header in table.headers], ["---"] * len(table.headers), *texts]
    lines = ("| " + " | ".join(row[column] for column in used) + " |" for row in rows)
    more = f"And {len(table.rows) - _MOST_ROWS:,} more." if table.rows[_MOST_ROWS:] else ""
    yield "\n\n".join(filter(None, (f"### {table.title}", "\n".join(lines), more, table.note)))


def _cell(cell: Cell) -> str:
    if not isinstance(cell, str) and cell.text in _SIGNS:
        return f"{_SIGNS[cell.text]} {cell.text}"
    return _text(cell if isinstance(cell, str) else cell.text).replace("|", "\\|")


def _text(text: str) -> str:
    """Make text inert with a code span, since escaping stops neither mentions nor links."""
    line = printable(one_line(text, 300))
    if _INERT.fullmatch(line) and not re.match(r"([-+]|\d+[.)])( |$)|--", line):
        return line
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}"


def _fenced(text: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{printable(text)}\n{ticks}"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])

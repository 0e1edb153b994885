"""An improvement's `report.html`. It has no script, and all text in it is escaped."""

from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from eval_sandbox.analysis.improve.records import Improvement
from eval_sandbox.model.text import listing, plural, printable
from eval_sandbox.report.commands import improvement as words
from eval_sandbox.report.overview import command_on
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import RunStore

_PAGE = Path(__file__).with_name("page")
_POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
    "style-src 'unsafe-inline'"
)
_DIFF_LINES = {"+": "create", "-": "delete", "@": "dim"}


def write_page(result: Improvement, store: RunStore) -> Path:
    style = "".join((_PAGE / name).read_text("utf-8") for name in ("base.css", "improvement.css"))
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>aes improve</title><link rel="icon" href="data:,">\n<style>{style}</style>\n'
        f'</head><body><main class="improvement">\n{"".join(_body(result, store))}</main>'
        "</body></html>\n"
    )
    write_whole(file := words.page_file(result, store), page.encode())
    return file


def _text(tag: str, text: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(printable(text))}</{tag}>"


def _section(title: str, parts: Iterable[str]) -> str:
    return f"<section>{_text('h2', title)}{''.join(parts)}</section>\n"


def _paragraphs(lines: Iterable[str]) -> list[str]:
    return [_text("p", line) for line in lines]


def _body(result: Improvement, store: RunStore) -> Iterator[str]:
    title = f"{words.headline(result)}: the {result.target} of {result.skill}"
    yield _text("h1", title, words.TONES[result.verdict])
    yield from _paragraphs([result.reason, *result.notes])
    if lift := result.confirmation:
        lines = _paragraphs(words.confirmation_lines(result))
        plot = [] if lift.delta is None else [_plot(lift.delta, *lift.interval, lift.verdict)]
        yield _section("Confirmation", [lines[0], *plot, *lines[1:]])
    if result.diff:
        proven = result.verdict == "improved"
        yield _section("The edit" if proven else "The candidate, not proven", [_diff(result.diff)])
    if notice := words.next_step(result, store):
        commands = [_text("pre", command) for command in notice.commands]
        yield _section(notice.title, [*_paragraphs(notice.lines), *commands])
    if result.original_score is not None:
        yield _section("Rounds", [_text("p", words.OPTIMISTIC), *_rounds(result)])
    if warnings := store.run(result.run_id).warnings:
        yield _section("Warnings", _paragraphs(warnings))
    facts = [
        f"Training: {listing(result.training, 50)}",
        f"Sealed: {listing(result.sealed, 50)}",
        f"{plural(result.doer_trials, 'Doer trial')}, which these commands show:",
    ]
    shown = "\n".join(command_on(store, part, "report") for part in store.parts(result.run_id))
    head = _text("p", f"Run {result.run_id}. Ledger head: {store.head(result.run_id)}")
    yield _section("Evidence", [*_paragraphs(facts), _text("pre", shown), head])


def _plot(delta: float, low: float, high: float, tone: str) -> str:
    """Draw the gain and its interval on a scale from -100 to +100 points."""
    left, right, point = (round(200 + 160 * value) for value in (low, high, delta))
    return (
        f'<svg class="{tone}" viewBox="0 0 400 36" role="img" aria-label="The interval">'
        '<path class="axis" d="M40 12H360M200 2V22"/>'
        f'<path class="range" d="M{left} 12H{right}"/><circle cx="{point}" cy="12" r="5"/>'
        '<text x="40" y="33">-100</text><text x="200" y="33">0</text>'
        '<text x="360" y="33">+100</text></svg>'
    )


def _diff(diff: str) -> str:
    lines = diff.rstrip("\n").split("\n")
    rows = (_text("span", line or " ", _DIFF_LINES.get(line[:1], "")) for line in lines)
    return f'<pre class="edit">{"".join(rows)}</pre>'


def _rounds(result: Improvement) -> Iterator[str]:
    headers = ("Round", "Training score (optimistic)", "Outcome", "The Proposer's reason")
    yield f"<table><tr>{''.join(_text('th', header) for header in headers)}</tr>"
    score = _text("td", words.score_text(result.original_score))
    yield f"<tr><td>Original</td>{score}<td></td><td></td></tr>"
    for number, each in enumerate(result.rounds, 1):
        fate = _text("b", "Kept. ", "pass") if each.kept else _text("b", "Dropped. ", "dim")
        edit = f"<details><summary>Its edit</summary>{_diff(each.diff)}</details>"
        yield (
            f"<tr><td>{number}</td>{_text('td', words.score_text(each.score))}"
            f"<td>{fate}{_text('span', each.outcome)}</td>"
            f"<td>{_text('span', each.reason)}{edit if each.diff else ''}</td></tr>"
        )
    yield "</table>"

"""Lines and tables for a person: styled on a terminal, plain text anywhere else."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO

from eval_sandbox.model.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_COLOURS = {
    "pass": "green",
    "helps": "green",
    "warn": "yellow",
    "fail": "red",
    "hurts": "red",
    "error": "magenta",
    "unknown": "magenta",
    "waiting": "cyan",
    "known": "dim",
    "cannot-tell": "yellow",
}
_ASCII = str.maketrans(
    {"…": "...", "·": "-", "–": "-", "−": "-", "→": "->", "│": "|", "×": "x", "✓": "+", "✗": "x"}
)
_GAP = 2
_PLAIN_WIDTH = 100


class Styled(NamedTuple):
    text: str
    style: str
    """Words such as `bold`, `dim`, a colour or a verdict: `bold fail`."""


Cell = str | Styled


class Screen:
    """Prints lines and tables. Escapes and markup in the text are shown, never obeyed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._encoding = stream.encoding or "utf-8"
        self.unicode = self._encoding.lower().startswith("utf")
        self.console: Console | None = None
        if stream.isatty() and os.environ.get("TERM") != "dumb":
            import rich.console

            self.console = rich.console.Console(file=stream, highlight=False, markup=False)

    def line(self, *parts: Cell, indent: int = 0, hang: int = 0, wrap: bool = True) -> None:
        """Print a line, which a terminal wraps with `hang` more indent. Do not wrap commands."""
        if self.console is None:
            text = "".join(self._safe(part) for part in parts)
            self._write(" " * indent + text.replace("\n", "\n" + " " * (indent + hang)))
            return
        whole = self.styled(*parts)
        if not wrap:
            self.console.print(self.styled(" " * indent) + whole, soft_wrap=True)
            return
        room = max(self.console.width - indent - hang, 10)
        for number, row in enumerate(whole[hang:].wrap(self.console, room, overflow="fold")):
            row.rstrip()
            start = self.styled(" " * hang) if number else whole[:hang]
            self.console.print(self.styled(" " * indent) + start + row, soft_wrap=True)

    def heading(self, *parts: Cell) -> None:
        self.line()
        self.line(*(Styled(part, "bold") if isinstance(part, str) else part for part in parts))

    def quote(self, text: str, *, indent: int = 0, diff: bool = False) -> None:
        """Print another program's lines behind a bar, so that none can pass for ours."""
        colours = {"+": "green", "-": "red", "@": "dim"} if diff else {}
        for row in printable(text).split("\n"):
            body = Styled(row.expandtabs(4), colours.get(row[:1], ""))
            self.line(Styled("│ ", "dim"), body, indent=indent, hang=2)

    def table(
        self, headers: Sequence[str], rows: Sequence[Sequence[Cell]], *, keep: int | None = None
    ) -> None:
        """Print a table without empty columns, or those after `keep` that do not fit."""
        texts = [[" ".join(self._safe(cell).split()) for cell in row] for row in (headers, *rows)]
        widths = {
            column: max(len(row[column]) for row in texts)
            for column in range(len(headers))
            if any(row[column] for row in texts[1:])
        }
        if self.console is None:
            for row in texts:
                self._write((" " * _GAP).join(row[n].ljust(width) for n, width in widths.items()))
            return
        from rich import box
        from rich.table import Table

        for column in reversed(range(len(headers) if keep is None else keep, len(headers))):
            if sum(widths.values()) + _GAP * (len(widths) - 1) > self.console.width:
                widths.pop(column, None)
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            padding=(0, _GAP - 1, 0, 0),
            pad_edge=False,
            header_style="dim",
            border_style="dim",
        )
        for column in widths:
            table.add_column(self.styled(headers[column]), overflow="fold")
        for cells in rows:
            table.add_row(*(self.styled(cells[column]) for column in widths))
        self.console.print(table)

    def columns(self, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Print texts of several lines side by side. The first cell of each row is its label."""
        from rich import box
        from rich.console import Console
        from rich.table import Table

        lines = box.MINIMAL if self.unicode else box.ASCII
        table = Table(box=lines, show_edge=False, show_lines=True, expand=True, border_style="dim")
        for place, header in enumerate(headers):
            table.add_column(self.styled(header), overflow="fold", ratio=1 if place else None)
        for label, *cells in rows:
            table.add_row(self.styled(Styled(label, "dim")), *map(self.styled, cells))
        if self.console:
            self.console.print(table)
            return
        plain = Console(width=_PLAIN_WIDTH, color_system=None)
        for line in plain.render_lines(table, pad=False):
            self._write("".join(segment.text for segment in line))

    def styled(self, *parts: Cell) -> "Text":
        from rich.text import Text

        text = Text()
        for part in parts:
            words = [] if isinstance(part, str) else part.style.split()
            text.append(self._safe(part), " ".join(_COLOURS.get(word, word) for word in words))
        return text

    def _safe(self, cell: Cell) -> str:
        text = printable(cell if isinstance(cell, str) else cell.text)
        if self.unicode:
            return text
        return (
            text.translate(_ASCII).encode(self._encoding, "backslashreplace").decode(self._encoding)
        )

    def _write(self, text: str) -> None:
        self._stream.write(text.rstrip(" ") + "\n")
        self._stream.flush()

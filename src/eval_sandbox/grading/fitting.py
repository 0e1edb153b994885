"""Fits a step's exhibits into one brief, cutting what matters least first."""

import re
from collections.abc import Collection, Sequence

from eval_sandbox.grading.exhibits import Exhibit
from eval_sandbox.grading.fence import MOST_EVIDENCE, SHORTEST_PIECE, fair_share, fence_tag
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import is_shortened, shorten

LONGEST_BULK = 2000
_TAGS = 60
"""Characters that a record's tags take, besides its label."""
_STYLING = re.compile(r"\\x1b\[[0-9;]*[mK]")


class Fitted(Record, frozen=True):
    text: str
    tag: str
    whole: bool
    """All that the Doer said, ran and wrote is shown, so an absence can be claimed."""
    hides: bool
    """Something other than bulk is cut, so a low score may come from the cut."""
    can_ask_for: tuple[int, ...]
    """The numbers of the records of which there is more to see."""


def fit(exhibits: Sequence[Exhibit], wanted: Collection[int] = ()) -> Fitted:
    """`wanted` numbers the records that the Judge asked for. They get as much room again."""
    asked = [exhibit for exhibit in exhibits if exhibit.number in wanted]
    others = [exhibit for exhibit in exhibits if exhibit.number not in wanted]
    limits = _limits(others) | _limits(asked, summarise=False)
    tag, lines = fence_tag(exhibits), []
    left_out: list[int] = []
    for exhibit in exhibits:
        if exhibit.number not in limits:
            left_out.append(exhibit.number)
            continue
        if left_out:
            lines.append(f"[… records {left_out[0]} to {left_out[-1]} cut …]")
            left_out = []
        text = _STYLING.sub("", _shortened(exhibit, limits[exhibit.number])).strip()
        lines.append(f'<{tag} n="{exhibit.number}" of="{exhibit.label}">\n{text}\n</{tag}>')
    cut = [e for e in exhibits if len(e.text) > limits.get(e.number, -1)]
    unrecorded = [e for e in exhibits if e.cut or (e.rank == "output" and is_shortened(e.text))]
    ranks = {exhibit.rank for exhibit in (*cut, *unrecorded)}
    numbers = tuple(exhibit.number for exhibit in cut)
    return Fitted("\n".join(lines), tag, "own" not in ranks, bool(ranks - {"bulk"}), numbers)


def _limits(exhibits: Sequence[Exhibit], summarise: bool = True) -> dict[int, int]:
    """Give each exhibit that stays the length that it may have."""
    kept = _first_and_last(exhibits)
    room = MOST_EVIDENCE - sum(_TAGS + len(exhibit.label) for exhibit in kept)
    limits = {exhibit.number: len(exhibit.text) for exhibit in kept}
    if summarise:
        limits |= {e.number: min(len(e.text), LONGEST_BULK) for e in kept if e.rank == "bulk"}
    for rank in ("bulk", "output", "own"):
        numbers = [exhibit.number for exhibit in kept if exhibit.rank == rank]
        lengths = [limits[number] for number in numbers]
        left = room - (sum(limits.values()) - sum(lengths))
        share = max(fair_share(lengths, left), SHORTEST_PIECE)
        limits |= {number: min(limits[number], share) for number in numbers}
    return limits


def _first_and_last(exhibits: Sequence[Exhibit]) -> Sequence[Exhibit]:
    """Drop the middle, where even the shortest form of every exhibit would not fit."""
    sizes = [_TAGS + len(e.label) + min(len(e.text), SHORTEST_PIECE) for e in exhibits]
    ends = [place for pair in enumerate(range(len(sizes))[::-1]) for place in pair][: len(sizes)]
    room, kept = MOST_EVIDENCE, []
    for place in ends:
        if (room := room - sizes[place]) < 0:
            break
        kept.append(place)
    return [exhibits[place] for place in sorted(kept)]


def _shortened(exhibit: Exhibit, limit: int) -> str:
    text = exhibit.text
    if exhibit.rank != "bulk" or len(text) <= limit:
        return shorten(text, limit)
    added, removed = text.count("\n+"), text.count("\n-")
    summary = f"{added:,} lines added and {removed:,} removed in all"
    return f"{text[:limit]}\n[… the rest is bulk, and is cut: {summary} …]"

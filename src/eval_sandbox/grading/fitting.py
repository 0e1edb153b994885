"""Fits exhibits into one brief, cutting what matters least first."""

from collections.abc import Collection, Mapping, Sequence

from eval_sandbox.grading.exhibits import Exhibit, Rank
from eval_sandbox.grading.fence import MOST_EVIDENCE, SHORTEST_PIECE, fair_share, fence_tag
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import shorten

LONGEST_BULK = 2000
_TAGS = 60
"""Characters that a record's tags take, besides its label."""
_STYLING = lazy_regex(r"\\x1b\[[0-9;]*[mK]")


class Fitted(Record, frozen=True):
    text: str
    tag: str
    cut: tuple[Exhibit, ...] = ()
    """The records of which there is more to see."""
    unrecorded: tuple[Exhibit, ...] = ()
    """The records of which a part was never stored."""

    def lacks(self, step: str) -> set[Rank]:
        """Return the ranks of a step's records that are not shown in full."""
        lacking = (*self.cut, *self.unrecorded)
        # A record that counts for no step is context for all of them.
        return {each.rank for each in lacking if step in each.counts_for or not each.counts_for}


def fit(
    exhibits: Sequence[Exhibit], headings: Mapping[str, str], wanted: Collection[int] = ()
) -> Fitted:
    """Fence the exhibits, under the heading of each step that has one.

    `wanted` numbers the records that the Judge asked for. They get as much room again.
    """
    asked = [exhibit for exhibit in exhibits if exhibit.number in wanted]
    others = [exhibit for exhibit in exhibits if exhibit.number not in wanted]
    limits = _limits(others) | _limits(asked, summarise=False)
    texts = {
        e.number: _STYLING.sub("", _shortened(e, limits[e.number])).strip()
        for e in exhibits
        if e.number in limits
    }
    tag = fence_tag(list(texts.values()))
    cut = [e for e in exhibits if len(e.text) > limits.get(e.number, -1)]
    is_numbered = bool(cut or wanted) or any(exhibit.repeats for exhibit in exhibits)
    lines, unwritten = [], dict(headings)
    left_out: list[int] = []
    for exhibit in exhibits:
        if exhibit.number not in limits:
            left_out.append(exhibit.number)
            continue
        if left_out:
            lines.append(f"[… records {left_out[0]} to {left_out[-1]} cut …]")
            left_out = []
        if exhibit.step in unwritten:
            lines.append(f"## {unwritten.pop(exhibit.step)}")
        number = f' n="{exhibit.number}"' if is_numbered else ""
        lines.append(f'<{tag}{number} of="{exhibit.label}">\n{texts[exhibit.number]}\n</{tag}>')
    unrecorded = [exhibit for exhibit in exhibits if exhibit.cut]
    return Fitted("\n".join(lines), tag, tuple(cut), tuple(unrecorded))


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

"""Words for the tests of other tools that were found and not run."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from eval_sandbox.model.scenario import Skipped
from eval_sandbox.model.text import listing, plural


def skip_count(skipped: Sequence[Skipped]) -> str:
    """Say how many there are, as in `2 cases and 1 file`."""
    files = sum(each.case is None for each in skipped)
    counts = ((len(skipped) - files, "case"), (files, "file"))
    return " and ".join(plural(count, noun) for count, noun in counts if count)


def skip_lines(skipped: Sequence[Skipped], shown: Callable[[str], str] = str) -> list[str]:
    """Return a line for each file and reason. `shown` shortens a file's path."""
    cases: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in skipped:
        cases[each.file, each.reason] += [f"`{each.case}`"] if each.case else []
    return [
        f"{shown(file)}{', ' * bool(names)}{listing(names, 3)}: {reason}"
        for (file, reason), names in cases.items()
    ]

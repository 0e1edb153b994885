"""What the readers of other tools' files share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from eval_sandbox.formats.problems import Problems
from eval_sandbox.formats.tree import Map
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import one_line

_SPECIAL = frozenset("\\^$.|?*+()[]{}")


def literal(text: str) -> str:
    """A regular expression that matches the text."""
    return "".join(f"\\{c}" if c in _SPECIAL else r"\x08" if c == "\b" else c for c in text)


def with_unique_ids(scenarios: Iterable[Scenario]) -> tuple[Scenario, ...]:
    """Other tools let two cases share a name. The later ones get a number."""
    unique: dict[tuple[object, str], Scenario] = {}
    numbers: dict[str, int] = {}
    for scenario in scenarios:
        free, owner = scenario.id, scenario.subject or scenario.skill_label
        while (owner, free) in unique:
            numbers[scenario.id] = numbers.get(scenario.id, 1) + 1
            free = f"{scenario.id}-{numbers[scenario.id]}"
        unique[owner, free] = replace(scenario, id=free)
    return tuple(unique.values())


def refuse_keys(fields: Map, mends: dict[str, str], problems: Problems) -> None:
    """For keys that change what a test means, and that we cannot honour."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.unsupported(fields.at(key), f"`{key}` is not supported.", mend)


def warn_of_keys(fields: Map, mends: dict[str, str], problems: Problems) -> None:
    """For keys that say how to run a test, which our command line decides."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.warn(fields.at(key), f"`{key}` is not used.", mend)


def refuse_misspelt(fields: Map, key: str, known: Collection[str], problems: Problems) -> bool:
    """In a format open to any key, refuses one that is nearly a key that the mapping lacks."""
    close = get_close_matches(key[:40].lower(), [k for k in known if k not in fields], 1, 0.85)
    if close:
        problems.add(
            fields.at(key), f"Unknown key `{one_line(key)}`.", f"Did you mean `{close[0]}`?"
        )
    return bool(close)

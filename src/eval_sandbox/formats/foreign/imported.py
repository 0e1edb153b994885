"""Small helpers for other tools' files: patterns, durations, names and unsupported keys."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import one_line

_LEADING_FLAGS = lazy_regex(r"\(\?([ims]+)\)(.*)", re.DOTALL)
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_DURATION = lazy_regex(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|s|m|h|$)")
_LONGEST_SECONDS = 86_400
_SPECIAL = frozenset("\\^$.|?*+()[]{}")


def literal(text: str) -> str:
    """Return a regular expression that matches the text."""
    return "".join(f"\\{c}" if c in _SPECIAL else r"\x08" if c == "\b" else c for c in text)


def self_contained(pattern: str) -> str:
    """Wrap a pattern so that it can stand in another, and its leading flags stay its own."""
    flagged = _LEADING_FLAGS.fullmatch(pattern)
    return f"(?{flagged[1]}:{flagged[2]})" if flagged else f"(?:{pattern})"


def seconds_in(fields: Map, key: str, problems: Problems) -> float | None:
    """Read a duration such as `90s` or `1m30s`. A bare number is seconds."""
    if fields.get(key) is None:
        return None
    written = str(fields[key]).strip()
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION.findall(written))
    if _DURATION.sub("", written).strip() or not 0 < seconds <= _LONGEST_SECONDS:
        message = f"`{key}` cannot be `{one_line(written, 40)}`."
        problems.add(
            fields.at(key), message, "Write a duration of up to a day, such as `90s` or `5m`."
        )
        return None
    return seconds


def case_name(entry: Any, *keys: str) -> str | None:
    """Return a case's name from the first key that gives one. The case may be invalid."""
    for key in keys if isinstance(entry, Map) else ():
        value = entry.get(key)
        written = value if isinstance(value, str | None) else entry.at(key).written
        if written and written.strip():
            return written.strip()
    return None


def warn_of_nothing_to_grade(scenario: Scenario, problems: Problems) -> Scenario:
    if scenario.has_nothing_to_grade:
        message = f"The case `{one_line(scenario.id)}` has nothing to grade, so it cannot pass."
        problems.warn(Position(scenario.source, scenario.line), message, "Say what must hold.")
    return scenario


def with_unique_ids(scenarios: Iterable[Scenario]) -> tuple[Scenario, ...]:
    """Number the later cases that share a name, which other tools allow."""
    unique: dict[tuple[object, str], Scenario] = {}
    numbers: dict[str, int] = {}
    for scenario in scenarios:
        free, owner = scenario.id, scenario.subject or scenario.skill_label
        while (owner, free) in unique:
            numbers[scenario.id] = numbers.get(scenario.id, 1) + 1
            free = f"{scenario.id}-{numbers[scenario.id]}"
        unique[owner, free] = replace(scenario, id=free)
    return tuple(unique.values())


def refuse_keys(fields: Map, mends: Mapping[str, str | None], problems: Problems) -> None:
    """Report keys that change what a test means, and that we cannot honour."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.unsupported(fields.at(key), f"`{one_line(key)}` is not supported.", mend)


def warn_of_keys(fields: Map, mends: dict[str, str], problems: Problems) -> None:
    """Warn of keys that say how to run a test, which our command line decides."""
    for key, mend in mends.items():
        if fields.get(key) not in (None, "", [], {}):
            problems.note(fields.at(key), f"`{key}` is not used.", mend)


def refuse_misspelt(fields: Map, key: str, known: Collection[str], problems: Problems) -> bool:
    """In a format open to any key, refuse one that is nearly a key that the mapping lacks."""
    from difflib import get_close_matches

    close = get_close_matches(key[:40].lower(), [k for k in known if k not in fields], 1, 0.85)
    if close:
        problems.add(
            fields.at(key), f"Unknown key `{one_line(key)}`.", f"Did you mean `{close[0]}`?"
        )
    return bool(close)

"""Takes out of a text what differs between two plays of one trial: paths, times and ids."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import digest
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import one_line

_NAME_NO_USER = ("/", "/root", "/tmp")
"""Codex also calls its main agent `/root`."""
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| [AP]M)?"
_PATH_REST = r"[\w.@%+=/-]*[\w/]"
_VALUES = (
    # Temporary files, and those in which a host keeps long output.
    rf"(?:<aes:trial>/(?:tmp|home/\.\w+/(?:projects|tmp|sessions))|(?<![\w>./])/tmp)/{_PATH_REST}",
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",
    r"(?<![a-zA-Z0-9.])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,64}(?![a-zA-Z0-9])|\b0x[0-9a-f]{6,}\b",
    r"(?:(?<=127\.0\.0\.1:)|(?<=localhost:))[3-6]\d{4}\b",
    rf"\b[A-Z][a-z]{{2}},? (?:{_MONTH} +\d\d?|\d\d? {_MONTH} \d{{4}}) {_CLOCK}"
    r"(?: [A-Z]{3,4}\b)?(?: \d{4}\b)?(?: [+-]\d{4})?",
    rf"(?<![\d:]){_CLOCK}",
    r"(?<![\d.])(?:1[7-9]|2\d)\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)",  # seconds since 1970
    r"\b\d+m\d+\.\d+s\b|(?<![\w.])\d+\.\d+ ?(?:m?s|secs?|seconds)\b|(?<![\w.])\d+ ?ms\b",
)
_SHORT_COMMIT = (
    r"(?<= )[0-9a-f]{7}(?=\] )|(?:^|(?<=^Output: ))[0-9a-f]{7}(?= \S|$)|(?<=^index )\w+\.\.\w+"
)
"""Git's short ids, which may be all digits, and so are sought only where git ran."""
_LABELLED = (
    r"(?P<label>(?:(?i:\b(?:id|pids?|pgid|token count)|_id|_ms|_seconds|_token_count|_tokens)"
    r"|(?<=[a-z])I[dD])[\"']?(?: ?[:=] ?| )[\"']?)(?P<value>(?=[\w.-]*\d)[\w.-]*\w|\b[a-f]{6}\b)"
    r"|(?P<task>with ID: )(?P<name>\w+)"
)
_LONG_LISTING = lazy_regex(
    rf"^((?:Output: )?[-dl])[-rwxsStT]{{9}}[.+@]? +\d+ \S+ +\S+ +(\d+) "
    rf"(?:{_MONTH} +\d+|\d+ {_MONTH}) +[\d:]+ |^(?:Output: )?total \d+[.\dKMG]*$"
)
"""The columns of `ls -l` that belong to the machine and the checkout."""
_FOUND_PATH = lazy_regex(r"(?:<aes:\w+>)?[\w.@+-]*[/.][\w./@+-]*[a-zA-Z/][\w]*(?::|$)")
"""A line of `find` or `grep -r`, whose order depends on the file system."""
_LINE_PREFIX = lazy_regex(r"\s*(?:Output: |\d+[\t→:])?\s*")
_CUT_MARK = lazy_regex(r"…\d+ (?:tokens|chars) truncated…")
_LONGEST_LINE = 5_000
_CONTEXT = 16
_EXCERPT = 70


class Places:
    """Swaps one trial's folders for placeholders, and back."""

    def __init__(self, root: str, scenario: Scenario, project: str) -> None:
        self._folders = {
            "<aes:trial>": root,
            "<aes:trial-name>": re.sub(r"[^a-zA-Z0-9]", "-", root),  # as Claude Code spells it
            "<aes:tests>": str(Path(scenario.source).parent),
            **({"<aes:subject>": scenario.subject.path} if scenario.subject else {}),
            **({"<aes:fixture>": scenario.fixture} if scenario.fixture else {}),
            "<aes:project>": project,
            "<aes:home>": str(Path.home()),
        }
        self._names = {
            folder: name
            for name, folder in reversed(self._folders.items())
            if folder and folder not in _NAME_NO_USER
        }
        longest_first = map(re.escape, sorted(self._names, key=len, reverse=True))
        self._pattern = re.compile(rf"(?:{'|'.join(longest_first)})(?![a-zA-Z0-9_])")

    def hide(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._names[found[0]], text)

    def restore(self, text: str) -> str:
        return re.sub(r"<aes:[\w-]+>", lambda found: self._folders.get(found[0], found[0]), text)


class Varying:
    """Finds the times and ids in a text whose paths are placeholders already."""

    def __init__(
        self, days: Collection[str], authored: Collection[str] = (), git: bool = True
    ) -> None:
        """A date varies only if it is near one of the `days` on which the trial was played.

        Nothing varies in the `authored` lines, which are those of the user's own files.
        """
        near = {date.fromisoformat(day) + timedelta(n) for day in days for n in (-1, 0, 1)}
        spelt = "|".join(day.strftime("%Y[-/]?%m[-/]?%d") for day in sorted(near))
        time = rf"[T ]{_CLOCK}|[T _-]?\d\d[:-]?\d\d(?:[:-]?\d\d)?Z?"
        dates = rf"(?<!\d)(?:{spelt})(?:{time})?(?!\d)"
        patterns = (_LABELLED, dates, *_VALUES, *([_SHORT_COMMIT] if git else []))
        self._pattern = re.compile("|".join(patterns))
        self._authored = authored

    def steady(self, text: str) -> str:
        """Return the text with `*` for each value that varies."""
        lines, paths = list[str](), list[str]()
        for line in text.strip().splitlines():
            if bare(line) in self._authored:
                lines.append(line)
            elif not _CUT_MARK.search(line):
                line = self._starred(_LONG_LISTING.sub(_kind_and_size, line.rstrip()))
                (paths if _FOUND_PATH.match(line[:300]) else lines).append(line)
        return "\n".join([*lines, *sorted(paths)])

    def summary(self, text: str) -> str:
        """Return a digest of the steady text, followed by its first words."""
        steady = self.steady(text)
        return f"{short_digest(steady)} {one_line(steady, _EXCERPT)}".strip()

    def values(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield the text before each value that varies, and the value."""
        for line in text.splitlines():
            start = 0
            for found in self._pattern.finditer(line[:_LONGEST_LINE]):
                begin = found.start() + len(_label(found))
                yield line[start:begin][-_CONTEXT:], line[begin : found.end()]
                start = found.end()

    def _starred(self, line: str) -> str:
        head = self._pattern.sub(lambda found: f"{_label(found)}*", line[:_LONGEST_LINE])
        return head + line[_LONGEST_LINE:]


def bare(line: str) -> str:
    """Strip a line of its indent, and of the line number or label that a host puts before it."""
    return _LINE_PREFIX.sub("", line, count=1).rstrip()


def short_digest(text: str) -> str:
    return digest(text.encode(errors="replace"))[:12]


def with_values(text: str, values: Mapping[str, str]) -> str:
    """Put today's values in place of the recorded ones."""
    if not values:
        return text
    recorded = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    pattern = rf"(?<![a-zA-Z0-9])(?:{recorded})(?![a-zA-Z0-9])"
    return re.sub(pattern, lambda found: values[found[0]], text)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Change each string among the values of a JSON document."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _label(found: re.Match[str]) -> str:
    return found["label"] or found["task"] or ""


def _kind_and_size(found: re.Match[str]) -> str:
    return f"{found[1]} {found[2]} " if (found[1] or "").endswith("-") else ""

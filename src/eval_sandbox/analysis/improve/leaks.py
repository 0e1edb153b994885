"""Finds what a candidate has copied from the training scenarios.

A paraphrase escapes this, and the sealed scenarios are the real defence. They are never searched:
dropping a candidate would then tell the Proposer what they hold.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from eval_sandbox.analysis.improve.sealing import prompt_mark, prompts_of, words_of
from eval_sandbox.checks.registry import with_parts
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.model.tree import content
from eval_sandbox.store.blobs import Blobs

_PASSAGE = 8
"""Words in a row that count as copied."""
_SHORTEST_PROMPT = 5
_LARGEST_SOURCE = 200_000
_VALUE_KEYS = frozenset(
    {"text", "pattern", "matches", "output", "equals", "value", "args", "args_match"}
    | {"input_matches", "const", "enum"}
)
_ESCAPE = lazy_regex(r"\\[A-Za-z]")
_PATH_OR_FLAG = lazy_regex(r"-\S*|\S*/\S*|\S+\.[A-Za-z]{1,4}")


class Answers:
    """The ids, expected values and passages of the training scenarios that the skill lacks."""

    def __init__(self, training: Sequence[PreparedScenario], blobs: Blobs, original: str) -> None:
        known = _spaced(original)
        expected = {case.scenario.id: set(map(_spaced, _values(case))) for case in training}
        tasks = {case.scenario.id: (prompt_mark(case.scenario), case.digest) for case in training}
        # What several tasks expect is a convention, which the skill may well have to state.
        wanted = Counter(v for _, v in {(tasks[n], v) for n, own in expected.items() for v in own})
        self._values = {
            value: name
            for name, own in expected.items()
            for value in sorted(own)
            if wanted[value] == 1 and len(value.strip()) >= 3 and value not in known
        }
        self._ids = {
            name: re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)
            for name in expected
            if re.search(r"[^\W\d]", name) and re.search(r"[-_\d]", name)
            if name.lower() not in original.lower()
        }
        self._prompts = {
            prompt: case.scenario.id
            for case in training
            if len((prompt := _spaced(prompts_of(case.scenario))).split()) >= _SHORTEST_PROMPT
            if prompt not in known
        }
        old = set(_passages(original))
        self._passages = {
            passage: case.scenario.id
            for case in training
            for source in _sources(case, blobs)
            for passage in _passages(source)
            if passage not in old
        }

    def copied_in(self, text: str) -> str | None:
        """Say what the text copies, if anything."""
        spaced = _spaced(text)
        values = [value for value in self._values if value in spaced]
        telling = [value for value in values if len(value.split()) > 1 or re.search(r"\d", value)]
        # One plain word may be a coincidence.
        if telling or len(values) > 1:
            value = (telling or values)[0]
            return f"“{one_line(value, 60)}”, which `{self._values[value]}` expects"
        for name, pattern in self._ids.items():
            if pattern.search(text):
                return f"the id `{name}`"
        for prompt, name in self._prompts.items():
            if prompt in spaced:
                return f"the prompt of `{name}`"
        for passage in _passages(text):
            if passage in self._passages:
                return f"“{one_line(passage, 80)}” from `{self._passages[passage]}`"
        return None


def _spaced(text: str) -> str:
    """Reduce text to its words, with a space around each, so that `in` matches whole words."""
    return f" {' '.join(words_of(text))} "


def _passages(text: str) -> Iterator[str]:
    words = words_of(text)
    return (" ".join(words[n : n + _PASSAGE]) for n in range(len(words) - _PASSAGE + 1))


def _values(case: PreparedScenario) -> Iterator[str]:
    checks = (check for step in case.scenario.graded_steps for check in step.checks)
    for check in with_parts(check for check in checks if not check.negated):
        for key, value in _leaves(check.args, None):
            if key in ("pattern", "matches"):
                yield _ESCAPE.sub(" ", value)
            elif key != "args" or not _PATH_OR_FLAG.fullmatch(value):
                yield value


def _leaves(value: Any, key: str | None) -> Iterator[tuple[str, str]]:
    """Yield each text or number that stands under one of `_VALUE_KEYS`, with that key."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, name if name in _VALUE_KEYS else key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, key)
    elif key and isinstance(value, str | int | float) and not isinstance(value, bool):
        yield key, str(value)


def _sources(case: PreparedScenario, blobs: Blobs) -> Iterator[str]:
    """Yield a scenario's prompts, and the text of its solution, verifiers and hidden files."""
    yield prompts_of(case.scenario)
    yield " ".join(case.scenario.solution)
    hidden = blobs.tree(case.hidden).values() if case.hidden else ()
    protected = map(blobs.tree(case.fixture).get, case.protected)
    stored = (*case.programs.values(), *case.companions.values())
    for digest in filter(None, (*stored, *map(content, (*hidden, *protected)))):
        yield decode(blobs.read(digest)[:_LARGEST_SOURCE])

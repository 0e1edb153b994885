"""Turns Promptfoo's assertions into checks, criteria, a budget and static metrics."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_sandbox.formats.foreign.imported import literal, refuse_keys
from eval_sandbox.formats.foreign.templates import render
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    COUNT,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    suggest,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare, positioned
from eval_sandbox.formats.parts.checks import read_checks
from eval_sandbox.formats.readers.promptfoo.javascript import as_pattern
from eval_sandbox.formats.readers.promptfoo.references import (
    is_reference,
    loader_kinds,
    referenced_value,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.errors import did_you_mean
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Check, Criterion
from eval_sandbox.model.text import one_line

STATIC_METRICS = (
    "skill.checks",
    "skill.activation",
    "skill.context",
    "skill.instructions",
    "skill.tests",
    "skill.verifiers",
    "skill.budgets",
)
_METRICS = ("skill.test", "skill.budget", *STATIC_METRICS)
_LIMITS = {
    "maxTotalTokens": "max_total_tokens",
    "maxPromptTokens": "max_prompt_tokens",
    "maxCompletionTokens": "max_completion_tokens",
    "maxCachedTokens": "max_cached_tokens",
}
_SETTINGS = mapping_of(
    {
        **dict.fromkeys((*_LIMITS, "maxSkillLines"), COUNT),
        "requireTokenBudget": BOOLEAN,
        "riskyEffects": TEXTS,
        "destructiveEffects": TEXTS,
    }
)
_CONFIG = mapping_of({"metric": TEXT, "agentSkillEvals": _SETTINGS})
_RUBRICS = {
    **dict.fromkeys(("llm-rubric", "agent-rubric", "g-eval", "model-graded-closedqa"), "{}"),
    **dict.fromkeys(("factuality", "model-graded-factuality"), "The reply agrees with this: {}"),
}
"""Assertions that a model grades, each with the wording of its criterion."""
_TEXT_TYPES = ("contains", "icontains", "starts-with", "equals", "regex", *_RUBRICS, "skill-used")
_LIST_TYPES = ("contains-any", "contains-all", "icontains-any", "icontains-all")
_LIST_ITEM = lazy_regex(r'"((?:\\["\\]|""|[^"])*+)"\s*(?:,|\Z)|([^",][^,]*)')
_JSON_TYPES = ("is-json", "contains-json")
TYPES = (*_TEXT_TYPES, *_LIST_TYPES, *_JSON_TYPES)
USE_PROMPTFOO = "Remove it, or run the file with `promptfoo eval`."
_UNSUPPORTED = dict.fromkeys(("transform", "contextTransform"), USE_PROMPTFOO)
JUDGE_SETTINGS = {
    "provider": "Name the Judge with `--judge`.",
    "rubricPrompt": "The Judge gets our own brief.",
}
_ASSERTION = mapping_of(
    {
        "type": WORDS,
        "metric": TEXT,
        "weight": {"type": "number"},
        "assert": {"type": "array"},
        **dict.fromkeys(
            ("value", "config", "threshold", "description", *JUDGE_SETTINGS, *_UNSUPPORTED),
            ANYTHING,
        ),
    },
    "type",
)


@dataclass
class Asserted:
    checks: list[Check] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)
    limits: dict[str, int] = field(default_factory=dict)
    """The fields of a `Budget`."""
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each of our metrics that is asserted, with its settings."""

    def limit(self, limits: Mapping[str, int]) -> None:
        for name, limit in limits.items():
            self.limits[name] = min(limit, self.limits.get(name, limit))


@dataclass
class AssertionReader:
    source: Source
    folder: Path
    """Where `file://` starts."""
    variables: Mapping[str, Any]
    plain: bool = True
    """False leaves all but our own assertions to Promptfoo."""
    asserted: Asserted = field(default_factory=Asserted)

    def read(self, entries: Iterable[tuple[Any, Position]]) -> Asserted:
        for entry, position in entries:
            if isinstance(entry, Map) and self._is_ours(entry):
                self._read_metric(entry, position)
            elif isinstance(entry, Map) and entry.get("type") == "assert-set":
                fields = self._fields(entry, position)
                if self.plain:
                    refuse_keys(fields, {"threshold": USE_PROMPTFOO}, self.source.problems)
                self.read(fields.entries("assert"))
            elif self.plain:
                self._read_plain(self._fields(entry, position))
        return self.asserted

    def _is_ours(self, entry: Map) -> bool:
        if entry.get("type") not in ("javascript", "python"):
            return False
        return (not self.plain and _metric(entry) in _METRICS) or "assertions" in loader_kinds(
            entry.get("value"), self.folder
        )

    def _fields(self, entry: Any, position: Position) -> Map:
        problems = self.source.problems
        fields = read_mapping(entry, _ASSERTION, position, "the assertion", problems)
        if self.plain:
            refuse_keys(fields, _UNSUPPORTED, problems)
            warn_of_judge_settings(fields, self.source)
        return fields

    def _read_metric(self, entry: Map, position: Position) -> None:
        problems, before = self.source.problems, self.source.problems.count
        written = self._fields(entry, position).get("config") or Map(position)
        config = read_mapping(written, _CONFIG, entry.at("config"), "`config`", problems)
        metric, settings = _metric(entry), bare(config.get("agentSkillEvals", {}))
        if metric not in _METRICS:
            message = (
                f"Unknown metric `{one_line(metric)}`." if metric else "`config.metric` is missing."
            )
            problems.add(config.at("metric"), message, suggest(metric, _METRICS))
            return
        self.asserted.metrics.setdefault(metric, {}).update(settings)
        if metric != "skill.budget":
            return
        limits = {name: settings[key] for key, name in _LIMITS.items() if key in settings}
        if not limits and problems.count == before:
            mend = "Add `maxTotalTokens` under `config.agentSkillEvals`."
            problems.add(position, "`skill.budget` sets no limit.", mend)
        self.asserted.limit(limits)

    def _read_plain(self, fields: Map) -> None:
        if "type" not in fields:
            return
        kind, problems = fields["type"].removeprefix("not-"), self.source.problems
        negated = kind != fields["type"]
        if fields.get("weight") == 0:
            problems.note(
                fields.at("weight"), "An assertion with `weight: 0` cannot fail, and is left out."
            )
            return
        code = str(fields.get("value"))
        is_plain_code = kind == "javascript" and not fields.get("threshold")
        if is_plain_code and "{{" not in code and (pattern := as_pattern(code)):
            self._add_checks(kind, pattern, negated, fields.position)
            return
        if kind == "latency":
            self._read_latency(fields, negated)
            return
        if kind not in TYPES:
            message = f"Assertions of type `{one_line(fields['type'])}` are not supported."
            problems.unsupported(
                fields.at("type"), message, did_you_mean(kind[:40], TYPES) or USE_PROMPTFOO
            )
            return
        value = self._value(fields.get("value"), fields.at("value"))
        if kind in _LIST_TYPES and isinstance(value, str):
            value = _split_at_commas(value)
        if kind == "skill-used" and _fits("contains-all", value):
            for name in value:
                self._add_checks(kind, name, negated, fields.position)
        elif kind == "skill-used" and not isinstance(value, str):
            problems.unsupported(fields.at("value"), "`skill-used` is supported with names only.")
        elif not _fits(kind, value):
            wanted = (
                "a list of text"
                if kind in _LIST_TYPES
                else "a JSON Schema"
                if kind in _JSON_TYPES
                else "text"
            )
            problems.add(fields.at("value"), f"`{fields['type']}` needs {wanted} as its `value`.")
        elif kind in _RUBRICS:
            text = _RUBRICS[kind].format(value)
            text = f"This is not true of the reply: {text}" if negated else text
            self.asserted.criteria.append(Criterion(text.strip(), binary=True))
        else:
            self._add_checks(kind, value, negated, fields.position)

    def _read_latency(self, fields: Map, negated: bool) -> None:
        limit = fields.get("threshold")
        if isinstance(limit, int | float) and not isinstance(limit, bool) and limit > 0:
            self._add_checks("latency", limit, negated, fields.position)
        else:
            message = "`latency` needs a `threshold`, in milliseconds."
            self.source.problems.add(fields.at("threshold"), message)

    def _add_checks(self, kind: str, value: Any, negated: bool, position: Position) -> None:
        entries = positioned(_as_checks(kind, value, negated), position).entries()
        self.asserted.checks += read_checks(
            entries, Surroundings(self.folder), self.source.problems, negated=negated
        )

    def _value(self, value: Any, position: Position) -> Any:
        if is_reference(value):
            return bare(referenced_value(value, self.folder, position, self.source))
        if isinstance(value, Seq):
            return [self._value(item, place) for item, place in value.entries()]
        if isinstance(value, str):
            return render(value, self.variables, position, self.source.problems)
        return (
            bare(value)
            if value is None or isinstance(value, Map)
            else position.written or json.dumps(value)
        )


def warn_of_judge_settings(fields: Map, source: Source) -> None:
    """Warn once in a file, since a config may name a model in every assertion."""
    for key in JUDGE_SETTINGS.keys() & fields:
        source.problems.note(
            source.position, f"A grader's `{key}` is not used.", JUDGE_SETTINGS[key]
        )


def _metric(entry: Map) -> str:
    config = entry.get("config")
    return str((isinstance(config, Map) and config.get("metric")) or entry.get("metric") or "")


def _split_at_commas(text: str) -> list[str] | None:
    """Split a list as Promptfoo does: quotes keep commas. Return `None` for a stray quote."""
    items, rest = [], text
    while rest := re.sub(r"^[\s,]+", "", rest):
        if not (found := _LIST_ITEM.match(rest)):
            return None
        quoted, plain = found.groups()
        items.append(plain.strip() if plain else re.sub(r'\\(["\\])|"(")', r"\1\2", quoted))
        rest = rest[found.end() :]
    return items


def _fits(kind: str, value: Any) -> bool:
    if kind in _JSON_TYPES:
        return value is None or isinstance(value, dict)
    if kind == "equals":
        return value is not None
    if kind in _LIST_TYPES:
        return isinstance(value, list) and bool(value) and all(_fits("contains", v) for v in value)
    return isinstance(value, str) and bool(value)


def _as_checks(kind: str, value: Any, negated: bool) -> list[dict[str, Any]]:
    """Write an assertion as our checks. The caller negates them if it is negated."""
    if kind in _JSON_TYPES:
        return [{"output.json": {"embedded": kind == "contains-json", "schema": value}}]
    if kind == "equals" and not isinstance(value, str):
        return [{"output.json": {"schema": {"const": value}}}]
    if kind == "skill-used":
        return [{"skill.loaded": {"skills": [value.rpartition(":")[2]]}}]
    if kind == "latency":
        return [{"turn.within": {"seconds": value / 1000}}]
    if kind == "contains":
        return [{"output.contains": {"text": value, "last": True}}]
    if kind == "javascript":
        whole = {"whole": True} if "(?!" in value else {}
        return [{"output.matches": {"pattern": value, "last": True, **whole}}]
    if kind.endswith("-all") and not negated:
        return [check for item in value for check in _as_checks(kind[:-4], item, False)]
    if kind.endswith("-all"):
        pattern = "^" + "".join(rf"(?=[\s\S]*?{literal(item)})" for item in value)
    elif kind.endswith("-any"):
        pattern = "|".join(map(literal, value))
    elif kind == "equals":
        pattern = rf"^\s*{literal(value.strip())}\s*$"
    elif kind == "starts-with":
        pattern = rf"^\s*{literal(value)}"
    else:
        pattern = value if kind == "regex" else literal(value)
    flags = {"flags": "i"} if kind[0] == "i" else {}
    return [{"output.matches": {"pattern": pattern, **flags, "last": True}}]

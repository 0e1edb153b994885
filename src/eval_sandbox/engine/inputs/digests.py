"""Computes a scenario's digest, whose value must stay the same from release to release."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from eval_sandbox.model.record import Record, digest_of
from eval_sandbox.model.scenario import Scenario

_ALWAYS_HASHED = {
    "Scenario": (
        *("steps", "preconditions", "checks", "criteria", "budget", "timeout", "solution"),
        *("requires", "prepare", "setup", "env", "network", "protect", "ignore", "show"),
        *("invoke", "tools", "mocks"),
    ),
    "Step": (
        *("id", "prompt", "goal", "adversarial", "persona", "max_turns", "facts", "until"),
        *("checks", "criteria"),
    ),
    "Check": ("name", "args", "negated"),
    "Criterion": ("text", "absent", "binary"),
    "Budget": (
        *("max_total_tokens", "max_prompt_tokens", "max_completion_tokens", "max_cached_tokens"),
    ),
    "Mock": ("name", "kind", "settings"),
}
"""The fields of format 1. Never add one: any other field is hashed when it is not its default."""

_NEVER_HASHED = {
    "Scenario": (
        # These name or describe the scenario, or decide how its trials are counted.
        *(
            "id",
            "source",
            "other_sources",
            "line",
            "skill_label",
            "title",
            "description",
            "tags",
            "metadata",
        ),
        *("kind", "min_pass_rate", "min_pass_rate_exclusive", "known_failure", "holdout", "agents"),
        "bad_solutions",  # only the audit runs them
        # These are paths. The files there have digests of their own.
        *("subject", "fixture", "files", "hidden", "supporting_skills", "distractor_skills"),
        *("files_read", "hidden_files"),
    ),
    "Check": ("line",),
}


def scenario_digest(scenario: Scenario, programs: Mapping[str, str], files: object) -> str:
    """Hash all that shapes a trial or its grade, apart from the subject and the fixture.

    Each path in `programs` is replaced by the file's digest, so that a moved project keeps its
    digests, and so is a folder that a verifier `reads`, by a dot. `files` holds the digests of the
    other files that the scenario names.
    """
    folders = {check.args["reads"]: "." for check in scenario.all_checks() if "reads" in check.args}
    form = digested_form(scenario, {**programs, **folders}) | {"timeout": float(scenario.timeout)}
    return digest_of([form, files])


def digested_form(value: Any, programs: Mapping[str, str] | None = None) -> Any:
    """Convert records to the dicts and lists that are hashed."""
    if isinstance(value, str):
        for path, digest in (programs or {}).items():
            value = value.replace(path, digest)
        return value
    if isinstance(value, Record):
        value = _hashed_fields(value)
    if isinstance(value, dict):
        # A check that is nested in another's arguments is a dict once it has been stored.
        skipped = "line" if "negated" in value else None
        return {key: digested_form(item, programs) for key, item in value.items() if key != skipped}
    if isinstance(value, list | tuple):
        return [digested_form(item, programs) for item in value]
    return value


def _hashed_fields(record: Record) -> dict[str, Any]:
    kind = type(record).__name__
    always, never = _ALWAYS_HASHED.get(kind, ()), _NEVER_HASHED.get(kind, ())
    return {
        name: getattr(record, name)
        for name, default in _defaults(type(record)).items()
        if name in always or (name not in never and getattr(record, name) != default)
    }


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in msgspec.structs.fields(kind)
    }

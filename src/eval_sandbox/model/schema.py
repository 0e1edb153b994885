"""The JSON Schemas that ship with the package."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from eval_sandbox.model import patterns
from eval_sandbox.model.text import one_line

FOLDER = Path(__file__).with_name("schemas")


@cache
def schema(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads((FOLDER / f"{name}.schema.json").read_bytes())
    return loaded


def violations(value: Any, name: str) -> list[str]:
    from jsonschema import Draft202012Validator

    return [
        f"{error.json_path.removeprefix('$').removeprefix('.') or 'The reply'}: "
        f"{one_line(error.message, 200)}."
        for error in Draft202012Validator(schema(name)).iter_errors(value)
    ]


def first_violation(value: Any, users_schema: Any) -> str | None:
    """Say how a value first fails a user's schema, if it does.

    Raises `ValueError` when the schema cannot be applied, and `TimeoutError` as patterns do.
    """
    from jsonschema import Draft7Validator, ValidationError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def pattern(_: Any, wanted: str, text: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(text, str) and not patterns.search(wanted, text):
            yield ValidationError(f"{text!r} does not match {wanted!r}")

    draft = validators.validator_for(users_schema, Draft7Validator)
    limited = validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]
    try:
        # An empty registry keeps a `$ref` from reaching the network.
        error = next(limited(users_schema, registry=Registry()).iter_errors(value), None)
    except (Unresolvable, RecursionError) as trouble:
        raise ValueError(str(trouble)) from None
    return str(error.message) if error else None

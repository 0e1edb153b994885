"""The JSON Schemas that ship with the package."""

import json
from functools import cache
from pathlib import Path
from typing import Any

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

"""The JSON Schema of the checks: what the loader reads by, and what the shipped schema holds."""

from typing import Any

from eval_sandbox.checks.definition import Argument, CheckType
from eval_sandbox.checks.registry import CHECKS

Schema = dict[str, Any]


def _described(argument: Argument) -> Schema:
    return {"description": argument.description, **argument.schema}


def _mapping(properties: Schema, required: list[str]) -> Schema:
    needed = {"required": required} if required else {}
    return {"type": "object", "properties": properties, **needed, "additionalProperties": False}


def arguments_schema(kind: CheckType) -> Schema:
    properties = {name: _described(argument) for name, argument in kind.arguments.items()}
    return _mapping(properties, [argument.name for argument in kind.required])


def definitions() -> dict[str, Schema]:
    """Return the `arguments` and `check` entries of the scenario schema's `$defs`."""
    arguments = {n: _described(a) for kind in CHECKS.values() for n, a in kind.arguments.items()}
    links = {name: {"$ref": f"#/$defs/arguments/properties/{name}"} for name in arguments}
    by_name = {
        name: {"description": kind.summary}
        | arguments_schema(kind)
        | {"type": ["object", "string", "array", "null"]}
        | {"properties": {argument: links[argument] for argument in kind.arguments}}
        for name, kind in CHECKS.items()
    }
    named = {"description": "The check's name.", "type": "string", "enum": list(CHECKS)}
    spellings = [
        {"type": "string", "enum": [name for name, kind in CHECKS.items() if not kind.required]},
        _mapping(by_name, []) | {"minProperties": 1, "maxProperties": 1},
        _mapping({"type": named, **links}, ["type"]),
    ]
    description = "`{NAME: ARGUMENTS}`, `{type: NAME, ...ARGUMENTS}`, or a bare name."
    return {
        "arguments": _mapping(arguments, []),
        "check": {"description": description, "oneOf": spellings},
    }

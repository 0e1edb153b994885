"""Reads a document as a JSON Schema describes it.

A validator only says yes or no. Here the schema also decides how a scalar is read: `1.10` is the
text "1.10" where text is wanted, `no` is false where a truth value is, and one item stands for a
list of one. A `oneOf` is left to the caller, who can tell its forms apart by name.

The jsonschema library cannot do this work: it neither converts values nor reports lines.
"""

import json
import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.model.errors import closest, did_you_mean
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.schema import FOLDER
from eval_sandbox.model.text import one_line, plural

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
WORDS: Schema = {"type": "string", "minLength": 1}
TEXTS: Schema = {"type": "array", "items": WORDS}
BOOLEAN: Schema = {"type": "boolean"}
COUNT: Schema = {"type": "integer", "minimum": 0}
LIST: Schema = {"type": "array"}
MAPPING: Schema = {"type": "object"}
ANYTHING: Schema = {}

_REFUSED = object()
_LARGEST = 2**53
_TRUTHS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_NUMBER = lazy_regex(r"[-+]?(?:[0-9]{1,18}(?:_[0-9]{3}){0,5}(?:\.[0-9]*)?|\.[0-9]+)")
_IF_EMPTY = {"`scope`": "To forbid every change, put `file.unchanged: {path: .}` under `should`."}
_NOUNS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}


@cache
def shipped(name: str) -> Schema:
    """Load `NAME.schema.json`, with each `$ref` replaced by what it points to."""
    root: Schema = json.loads((FOLDER / f"{name}.schema.json").read_bytes())

    def inline(node: Any) -> None:
        for child in node.values() if isinstance(node, dict) else node:
            if isinstance(child, dict | list):
                inline(child)
        if isinstance(node, dict) and "$ref" in node:
            referrers.append(node)

    def resolve(node: Schema) -> Schema:
        if "$ref" in node:
            target = root
            for part in node.pop("$ref").split("/")[1:]:
                target = target[part]
            node.update({**resolve(target), **node})
        return node

    referrers: list[Schema] = []
    inline(root)
    for referrer in referrers:
        resolve(referrer)
    return root


def mapping_of(properties: dict[str, Schema], *required: str, others: bool = False) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": others,
    }


def suggest(word: str, choices: Iterable[str]) -> str:
    """Word a mend that names the likeliest of the choices, or else all of them."""
    known = list(choices)
    return did_you_mean(word[:100].lower(), known) or f"Use one of: {', '.join(known)}."


def read_mapping(
    value: Any, schema: Schema, position: Position, name: str, problems: Problems
) -> Map:
    """Convert a value as the schema says. What does not fit is reported and left out."""
    fitted = _fit(value, schema, position, name, problems)
    return fitted if isinstance(fitted, Map) else Map(position)


def _fit(value: Any, schema: Schema, position: Position, name: str, problems: Problems) -> Any:
    if "anyOf" in schema:
        schema = _branch(value, schema["anyOf"])
    if "type" not in schema:
        return value
    types = _types(schema)
    if "array" in types and value is not None:
        return _fit_list(value, schema, position, name, problems)
    if isinstance(value, Map) and "object" in types:
        return _fit_mapping(value, schema, name, problems)
    if value is None and "null" in types:
        return None
    # In YAML the word `null` may be text to look for, but it is no prompt, path or name.
    missing = value is None and (schema.get("minLength") or position.written in (None, "", "~"))
    fitted = _REFUSED if missing else _scalar(value, types, position)
    if fitted is _REFUSED:
        _report_type(value, types, position, name, problems)
        return fitted
    if position.comment and isinstance(fitted, str):
        message = (
            f"YAML reads `{one_line(position.comment, 40)}` as a comment, not as part of {name}."
        )
        problems.warn(position, message, "Put the whole text in quotes, or a space after the `#`.")
    return _within_bounds(fitted, schema, position, name, problems)


def _types(schema: Schema) -> list[str]:
    """List the schema's types. Text that editors may also see as a number is just text."""
    kind = schema["type"]
    if isinstance(kind, str):
        return [kind]
    return ["string"] if kind[:2] == ["string", "number"] else list(kind)


def _branch(value: Any, branches: list[Schema]) -> Schema:
    shape = "object" if isinstance(value, Map) else "array" if isinstance(value, Seq) else "string"
    return next((branch for branch in branches if shape in _types(branch)), branches[0])


def _fit_mapping(value: Map, schema: Schema, name: str, problems: Problems) -> Map:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    others = schema.get("additionalProperties", True)
    fitted, meant = Map(value.position), set()
    for key, item in value.items():
        position, wanted = value.at(key), properties.get(key, others)
        if wanted is False:
            mend = suggest(key, properties) if properties else "Remove it."
            if item is None and " " in key:
                mend = "Inside `{…}` a comma ends a value: put text that has one in quotes."
            else:
                meant.add(closest(key[:100].lower(), properties))
            problems.add(position, f"Unknown key `{one_line(key)}` in {name}.", mend)
        elif wanted is True:
            fitted.put(key, item, position)
        elif (
            item is not None
            or key in required
            or not _may_be_left_empty(wanted, position, key in properties)
        ):
            item = _fit(item, wanted, position, f"`{key[:60]}`", problems)
            if item is not _REFUSED:
                fitted.put(key, item, position)
    for key in required:
        if key not in value and key not in meant:
            problems.add(value.position, f"`{key}` is missing from {name}.", f"Add `{key}`.")
    return fitted


def _may_be_left_empty(schema: Schema, position: Position, known: bool) -> bool:
    """Tell whether an empty value means the default: null does, and a blank list or mapping."""
    if not known or ("type" not in schema and "anyOf" not in schema):
        return False
    types = _types(schema["anyOf"][0] if "anyOf" in schema else schema)
    if "null" in types:
        return False
    return position.written != "" or (types[0] in ("array", "object") and not position.comment)


def _fit_list(value: Any, schema: Schema, position: Position, name: str, problems: Problems) -> Any:
    entries = value.entries() if isinstance(value, Seq) else [(value, position)]
    label = f"an item of {name}" if isinstance(value, Seq) else name
    fitted, before = Seq(position), problems.count
    for item, place in entries:
        item = _fit(item, schema.get("items", ANYTHING), place, label, problems)
        if item is not _REFUSED:
            fitted.put(item, place)
    if len(fitted) < schema.get("minItems", 0):
        if problems.count == before:
            needed = plural(schema["minItems"], "item")
            problems.add(position, f"{name} needs at least {needed}.", _IF_EMPTY.get(name))
        return _REFUSED
    return fitted


def _scalar(value: Any, types: list[str], position: Position) -> Any:
    if isinstance(value, dict | list):
        return _REFUSED
    written = position.written
    if "boolean" in types:
        truth = value if isinstance(value, bool) else _TRUTHS.get((written or "").lower())
        if truth is not None:
            return truth
    if "integer" in types or "number" in types:
        number = float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value
        if type(number) in (int, float) and abs(number) < _LARGEST:
            if number == int(number):
                return int(number)
            if "number" in types:
                return number
    if "string" in types:
        return value if isinstance(value, str) else written or json.dumps(value)
    return _REFUSED


def _report_type(
    value: Any, types: list[str], position: Position, name: str, problems: Problems
) -> None:
    mend = None
    if value is None:
        found = "empty"
        mend = (
            "Put text that starts with `#` in quotes." if position.comment else "Give it a value."
        )
    elif isinstance(value, dict | list):
        found = "a mapping" if isinstance(value, dict) else "a list"
        if "string" in types:
            mend = "Put text that holds `: `, or starts with `{` or `[`, in quotes."
    elif isinstance(value, str):
        found = f'the text "{one_line(value, 40)}"'
        if "boolean" in types and value.lower() in _TRUTHS:
            mend = f"Write {json.dumps(_TRUTHS[value.lower()])}, without quotes."
    else:
        found = json.dumps(value)
    nouns = " or ".join(_NOUNS[kind] for kind in types)
    problems.add(position, f"{name[0].upper()}{name[1:]} must be {nouns}, but is {found}.", mend)


def _within_bounds(
    value: Any, schema: Schema, position: Position, name: str, problems: Problems
) -> Any:
    fault = mend = None
    if isinstance(value, str):
        if "enum" in schema and value not in schema["enum"]:
            if value.lower() in schema["enum"]:
                return value.lower()
            fault = f"cannot be `{one_line(value, 40)}`"
            mend = suggest(value, (word for word in schema["enum"] if isinstance(word, str)))
        elif schema.get("minLength") and not value.strip():
            fault, mend = "is empty", "Give it a value."
        elif "pattern" in schema and not re.fullmatch(schema["pattern"], value):
            fault, mend = f"cannot be `{one_line(value, 40)}`", schema.get("patternErrorMessage")
    elif not isinstance(value, bool):
        if value < schema.get("minimum", value):
            fault = f"must be at least {schema['minimum']}"
        elif value <= schema.get("exclusiveMinimum", -math.inf):
            fault = f"must be above {schema['exclusiveMinimum']}"
        elif value > schema.get("maximum", value):
            fault = f"must be at most {schema['maximum']:,}"
    if fault:
        problems.add(position, f"{name[0].upper()}{name[1:]} {fault}.", mend)
    return _REFUSED if fault else value

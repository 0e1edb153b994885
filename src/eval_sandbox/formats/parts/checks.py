"""Reads checks in each of their spellings, and refuses those that could not be graded."""

from collections.abc import Iterable
from typing import Any

from eval_sandbox.checks.definition import CheckType
from eval_sandbox.checks.order import FIRST
from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.checks.schema import arguments_schema
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import read_mapping, suggest
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare
from eval_sandbox.formats.verifiers import Surroundings, verifier_command
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.patterns import compile_pattern
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import one_line

_SHAPE = "Write it as `- file.exists: {path: a.txt}`."


def read_checks(
    entries: Iterable[tuple[Any, Position]],
    around: Surroundings,
    problems: Problems,
    *,
    negated: bool = False,
) -> tuple[Check, ...]:
    checks = (
        _read_check(entry, position, around, problems, negated) for entry, position in entries
    )
    return tuple(check for check in checks if check)


def check_pattern(pattern: str, flags: str, position: Position, problems: Problems) -> None:
    if "\b" in pattern:
        message = (
            "The regular expression holds a backspace: that is what `\\b` is in double quotes."
        )
        problems.add(position, message, "Use single quotes in YAML, or `\\\\b` in JSON.")
    try:
        compile_pattern(pattern, flags)
    except ValueError as error:
        problems.add(
            position,
            f"Invalid regular expression `{one_line(pattern, 60)}`: {error}.",
            "Put a backslash before a symbol that stands for itself.",
        )


def check_inside(path: str, position: Position, problems: Problems) -> None:
    if normalise(path).split("/")[0] in ("", "..", "~"):
        message = f"The path `{one_line(path)}` lies outside the workspace."
        problems.add(position, message, "Give it relative to the fixture's folder.")


def _read_check(
    entry: Any,
    position: Position,
    around: Surroundings,
    problems: Problems,
    negated: bool,
    as_act: bool = False,
) -> Check | None:
    """Read one check. `as_act`: it stands in `acts.in_order`."""
    spelt = _name_and_arguments(entry, position, problems)
    if spelt is None:
        return None
    name, written = spelt
    if name not in CHECKS:
        problems.add(position, f"Unknown check `{one_line(name)}`.", suggest(name, CHECKS))
        return None
    kind, before = CHECKS[name], problems.count
    if as_act and not kind.acts:
        acts = ", ".join(f"`{each.name}`" for each in CHECKS.values() if each.acts)
        problems.add(
            position, f"`{name}` is no act, so it has no place in an order.", f"Use {acts}."
        )
        return None
    if as_act:
        kind = replace(kind, optional=(*kind.optional, FIRST))
    if negated and not kind.negatable:
        message = f"`{name}` under `should_not` is a double negative."
        mend = (
            "If it should hold, move it under `should`. For its opposite, check there for what "
            "must happen, as with `file.contains` or `tool.called`."
        )
        problems.add(position, message, mend)
    fields = read_mapping(written, arguments_schema(kind), position, f"`{name}`", problems)
    _check_values(kind, fields, around, problems)
    if problems.count > before:
        return None
    if fields.get("turn", 1) < 1 and (fields["turn"] == 0 or not name.startswith("output.")):
        problems.add(fields.at("turn"), "Turns are counted from 1.")
    if name.endswith(".count") and not fields.keys() & {"min", "max"}:
        problems.add(position, f"`{name}` needs `min` or `max`.")
    if name.startswith("skill.") and not around.has_skill and not _names_skills(fields):
        message = f"`{name}` names no skill, and the scenario has none under test."
        other = ", or `skills` to the check" if "skills" in kind.arguments else ""
        problems.add(position, message, f"Add `skill` to the scenario{other}.")
    arguments = bare(fields)
    for key in (key for key in fields if kind.arguments[key].holds == "checks"):
        held = [
            _read_check(item, place, around, problems, False, True)
            for item, place in fields[key].entries()
        ]
        arguments[key] = [{check.name: check.args} for check in held if check]
    if "run" in fields:
        arguments["run"], *arguments["args"] = verifier_command(fields, around, problems)
    return Check(name, arguments, negated, position.line)


def _names_skills(fields: Map) -> bool:
    return any(fields.get(key) for key in ("skills", "should_include", "should_exclude"))


def _name_and_arguments(
    entry: Any, position: Position, problems: Problems
) -> tuple[str, Any] | None:
    if isinstance(entry, str):
        return entry, Map(position)
    if not isinstance(entry, Map) or not entry:
        problems.add(position, "This is not a check.", _SHAPE)
        return None
    if isinstance(entry.get("type"), str):
        return entry["type"], entry.without("type")
    if len(entry) > 1:
        keys = ", ".join(f"`{one_line(key, 40)}`" for key in list(entry)[:5])
        mend = "Start each check with `- `, and indent its arguments further than its name."
        problems.add(position, f"A check has one name, but this one has the keys {keys}.", mend)
        return None
    ((name, value),) = entry.items()
    if isinstance(value, Map) or name not in CHECKS:
        return name, value
    arguments = Map(position)
    if value is None:
        return name, arguments
    kind = CHECKS[name]
    main = kind.shorthand or (kind.required[0].name if len(kind.required) == 1 else None)
    if main is None or isinstance(value, bool):
        return name, value
    arguments.put(main, value, entry.at(name))
    return name, arguments


def _check_values(kind: CheckType, fields: Map, around: Surroundings, problems: Problems) -> None:
    for key, value in fields.items():
        position, holds = fields.at(key), kind.arguments[key].holds
        if holds == "paths":
            for path, place in value.entries() if isinstance(value, Seq) else [(value, position)]:
                check_inside(path, place, problems)
        elif holds == "pattern":
            check_pattern(value, fields.get("flags", ""), position, problems)
        elif holds == "patterns":
            for name, pattern in value.items():
                check_pattern(pattern, "", value.at(name), problems)
        elif key in ("schema", "stdout_schema"):
            _check_json_schema(bare(value), position, problems)
        elif key == "max" and value < fields.get("min", 0):
            problems.add(position, "`max` is below `min`, so nothing can match.")
        elif key == "name" and value not in around.mocks:
            mend = suggest(value, around.mocks) if around.mocks else "Declare it under `mocks`."
            problems.add(position, f"No mock is named `{one_line(value)}`.", mend)


def _check_json_schema(schema: dict[str, Any], position: Position, problems: Problems) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        dialect = {"$schema": str(schema.get("$schema", ""))}
        validators.validator_for(dialect, Draft202012Validator).check_schema(schema)
    except (SchemaError, ValueError, RecursionError) as error:
        cause = one_line(error.message if isinstance(error, SchemaError) else str(error))
        problems.add(position, f"`schema` is not a valid JSON Schema: {cause}.")

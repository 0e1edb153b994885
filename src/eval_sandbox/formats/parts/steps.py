"""Reads a scenario's conversation, and what must hold of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import suggest
from eval_sandbox.formats.parsing.tree import Map, Seq, as_text, positioned
from eval_sandbox.formats.parts.checks import read_checks
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Criterion, Step
from eval_sandbox.model.text import one_line

IMPROVISED_TURNS = 5
_SILENT_ROLES = ("doer", "judge", "observer")


class _Role(NamedTuple):
    persona: str | None
    adversarial: bool


def prompt_step(prompt: str) -> tuple[Step, ...]:
    """Return the steps of a scenario that is one message."""
    return (Step("prompt", prompt),)


def fixed_steps(messages: Sequence[str]) -> tuple[Step, ...]:
    """Return the steps of a conversation whose messages are all fixed."""
    if len(messages) == 1:
        return prompt_step(messages[0])
    return tuple(Step(f"turn-{number}", text) for number, text in enumerate(messages, 1))


def read_expectations(fields: Map, around: Surroundings, problems: Problems) -> tuple[Check, ...]:
    return (
        *read_checks(fields.entries("should"), around, problems),
        *read_checks(fields.entries("should_not"), around, problems, negated=True),
    )


def read_criteria(fields: Map) -> tuple[Criterion, ...]:
    return tuple(
        Criterion(entry.strip())
        if isinstance(entry, str)
        else Criterion(entry.get("text", "").strip(), entry.get("absent", False))
        for entry in fields.get("criteria", ())
    )


def read_steps(fields: Map, around: Surroundings, problems: Problems) -> tuple[Step, ...]:
    roles = _read_roles(fields, problems)
    if "steps" not in fields:
        return prompt_step(fields["prompt"]) if "prompt" in fields else ()
    steps: dict[str, Step] = {}
    for number, (entry, position) in enumerate(fields.entries("steps"), 1):
        written = entry if isinstance(entry, Map) else positioned({"prompt": entry}, position)
        step = _read_step(written, f"step-{number}", roles, around, problems)
        if step.id in steps or step.id == WHOLE_TRIAL:
            message = f"Duplicate step id `{one_line(step.id)}`."
            problems.add(written.at("id"), message, "Give each step an id of its own.")
        steps[step.id] = step
    return tuple(steps.values())


def _read_roles(fields: Map, problems: Problems) -> dict[str, _Role]:
    written = fields.get("roles", [])
    if isinstance(written, Map):
        written = [
            positioned({"name": name, "description": text}, written.at(name))
            for name, text in written.items()
        ]
    roles: dict[str, _Role] = {}
    for role in written:
        name = role.get("name", "").casefold()
        if name in roles:
            problems.add(role.position, f"Duplicate role `{one_line(name)}`.", "Remove one.")
        elif name in _SILENT_ROLES:
            message = f"The {name.title()} takes no persona, so this entry of `roles` is not used."
            problems.warn(role.position, message, "Say it in `prompt` or `criteria` instead.")
        elif name:
            adversarial = name == "adversary" or role.get("adversarial", False)
            roles[name] = _Role(role.get("description"), adversarial)
    return {"user": _Role(None, False), "adversary": _Role(None, True), **roles}


def _speaker(fields: Map, roles: dict[str, _Role], problems: Problems) -> _Role:
    adversarial = fields.get("adversarial")
    name = fields.get("role", "adversary" if adversarial else "user")
    role = roles.get(name.casefold())
    if role is None:
        message = f"`{one_line(name)}` is not a role that speaks to the Doer."
        problems.add(fields.at("role"), message, suggest(name, roles))
        return roles["user"]
    if role.adversarial and adversarial is False:
        message = f"The role `{one_line(name)}` is adversarial, but `adversarial` is false."
        problems.add(fields.at("adversarial"), message, "Remove one of the two.")
    return _Role(role.persona, role.adversarial or bool(adversarial))


def _read_step(
    fields: Map, default_id: str, roles: dict[str, _Role], around: Surroundings, problems: Problems
) -> Step:
    speaker = _speaker(fields, roles, problems)
    if not (fields.keys() & {"prompt", "goal", "facts"} or speaker.persona):
        problems.add(fields.position, "The step has nothing to say.", "Add a `prompt` or a `goal`.")
    until = read_checks(fields.entries("until"), around, problems)
    if len(until) > 1:
        problems.add(fields.at("until"), "`until` takes one check.")
    improvises = "prompt" not in fields or fields.keys() & {"goal", "facts", "until"}
    return Step(
        id=fields.get("id", default_id),
        prompt=fields.get("prompt"),
        goal=fields.get("goal"),
        adversarial=speaker.adversarial,
        persona=speaker.persona,
        max_turns=fields.get("max_turns", IMPROVISED_TURNS if improvises else 1),
        facts=tuple(_facts(fields.get("facts", []))),
        until=until[0] if until else None,
        checks=read_expectations(fields, around, problems),
        criteria=read_criteria(fields),
    )


def _facts(written: Any) -> list[str]:
    if isinstance(written, Map):
        return [f"{key}: {as_text(value, written.at(key))}" for key, value in written.items()]
    if isinstance(written, Seq):
        return [fact for item in written for fact in _facts(item)]
    return [written] if written else []

"""Finds what the user says in a case of `evals.json`, and the material that comes with it."""

import json
from typing import Any, NamedTuple

from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.formats.readers.case_keys import TURN_KEYS, may_give_away, prompt_key, spelt
from eval_sandbox.formats.readers.eval_files import names_inputs
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

_MATERIAL = lazy_regex(
    r"(?:\w+_)?(?:context|history)|inputs?|input_(?:text|data)|source_text|given|background|draft"
    r"|(?:prior|previous|supplied|provided|given)_\w+|materials?|facts|code|diff|text|transcript"
    r"|documents?|articles?|passage|excerpt|(?:code_)?snippets?"
)
_OF_A_CASE = ("should_trigger", "expected_skill", "expected_skills", "environment")
_AFFIX = lazy_regex(r"(?:prompt|instructions?)_(?:prefix|preamble|suffix)")
_FOLLOW_UPS = lazy_regex(r"follow_?ups?(?:_(?:prompt|message|turn)s?)?")


class Message(NamedTuple):
    text: str
    fields: Map
    """The other keys of a turn, which may say what its reply must hold."""


def read_messages(fields: Map, source: Source) -> tuple[list[Message], list[str]]:
    """Return the user's messages, and the keys that they were made from."""
    key = prompt_key(fields)
    later = [
        each
        for each in fields
        if (each in TURN_KEYS or _FOLLOW_UPS.fullmatch(spelt(each)))
        and isinstance(fields[each], Seq | str)
    ]
    material = {
        each: fields[each]
        for each in fields.without(key or "")
        if _MATERIAL.fullmatch(spelt(each)) and not may_give_away(each) and fields[each]
    }
    affixes = affixes_in(fields)
    used = [*filter(None, [key]), *later, *material, *affixes]
    turns = [turn for each in later for turn in _entries(fields, each)]
    prompt = fields[key] if key else None
    if isinstance(prompt, Map) and (inner := prompt_key(prompt)):
        material |= _quotable(prompt.without(inner), source)
        prompt = prompt[inner]
    if isinstance(prompt, Seq) and all(_role(each) for each in prompt):
        turns, prompt = [*prompt.entries(), *turns], None
    elif prompt is not None and not isinstance(prompt, Map | Seq | str):
        prompt = fields.at(key or "").written
    first = [(prompt, fields.position)] if isinstance(prompt, str) and prompt.strip() else []
    if any(_role(turn) not in (None, "user") for turn, _ in turns):
        # No Doer can be made to have said something, so the earlier turns are quoted.
        earlier, turns = (turns, first) if first else (turns[:-1], turns[-1:])
        material["the conversation so far"] = [_quotable(turn, source) for turn, _ in earlier]
        source.problems.note(source.position, "Earlier turns are quoted in the prompt.")
    elif not (turns and first and turns[0][0] == prompt):
        turns = first + turns
    messages = [_message(turn, position, source) for turn, position in turns]
    if not messages:
        source.problems.add(
            fields.position, "The case's prompt is missing or empty.", "Add `prompt`."
        )
        return [], used
    parts = [messages[0].text, *(_shown(*each) for each in material.items())]
    for each in affixes:
        parts.insert(len(parts) if spelt(each).endswith("suffix") else 0, fields[each].strip())
    text = "\n\n".join(filter(None, parts))
    return [messages[0]._replace(text=text), *messages[1:]], used


def affixes_in(fields: Map) -> list[str]:
    """Return the keys of the texts that go before or after the prompt."""
    return [key for key in fields if _AFFIX.fullmatch(spelt(key)) and isinstance(fields[key], str)]


def _entries(fields: Map, key: str) -> list[tuple[Any, Position]]:
    if isinstance(fields[key], Seq):
        return list(fields.entries(key))
    return [(fields[key], fields.at(key))] if fields[key].strip() else []


def _role(turn: Any) -> Any:
    if not isinstance(turn, Map):
        return None
    return turn.get("role") or ("assistant" if "assistant" in turn else None)


def _message(turn: Any, position: Position, source: Source) -> Message:
    text, rest = turn, Map(position)
    if isinstance(turn, Map) and _role(turn) in (None, "user"):
        usual = (key for key in ("content", "user", "text", "message") if key in turn)
        key = prompt_key(turn) or next(usual, "")
        text, rest = turn.get(key), turn.without(key, "role", "turn")
    if not (isinstance(text, str) and text.strip()):
        mend = "Write each turn as text, or as a mapping with a `prompt`."
        source.problems.unsupported(position, "This turn has no message from the user.", mend)
        text = ""
    _refuse_misplaced([key for key in rest if key in _OF_A_CASE or names_inputs(key)], rest, source)
    return Message(text, rest)


def _quotable(value: Any, source: Source) -> Any:
    """Return what is to be shown in the prompt. Report a part that is to be graded or copied."""
    if isinstance(value, Map):
        keys = [key for key in value if may_give_away(key) or names_inputs(key)]
        _refuse_misplaced(keys, value, source)
    return value


def _refuse_misplaced(keys: list[str], holder: Map, source: Source) -> None:
    for key in keys:
        if holder[key] not in ("", [], {}):
            message = f"`{one_line(key)}` is not supported inside a prompt or a turn."
            source.problems.unsupported(holder.at(key), message, "Move it up into the case.")


def _shown(key: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
    return f"{spelt(key).replace('_', ' ').capitalize()}:\n{text}"

"""Makes checks of the assertions in `evals.json` that are about text, a file or a skill."""

import posixpath
import re
from contextlib import ExitStack, suppress
from typing import Any

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import literal, self_contained
from eval_sandbox.formats.foreign.ownership import skills_named
from eval_sandbox.formats.parsing.problems import Faults
from eval_sandbox.formats.parsing.tree import Map, Position, Seq
from eval_sandbox.formats.readers.case_keys import spelt
from eval_sandbox.model import patterns
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import is_glob

WORDING_KEYS = (
    *("text", "description", "assertion", "check", "criterion", "criteria", "rubric", "name"),
    *("desc", "label"),
)
LABELS = ("id", "type", "trap", "weight", "passed", "evidence", "category", "severity")
OPERAND_KEYS = ("pattern", "phrase", "value", "values", "patterns", "terms", "keywords", "path")

_TEXT = lazy_regex(
    r"(?:(?:output|response|(?P<file>file))_)?(?P<must>(?:must|should)_)?(?P<no>(?:does_)?not_)?(?:"
    r"(?P<any_case>i)?contains?(?:_phrase|_(?P<several>any|all))?"
    r"|(?P<regex>contains_pattern|regex(?:_match)?|matches(?:_regex)?))"
)
_FILE = lazy_regex(
    r"(?:(?:output|response)_)?(?:(?:must|should)_)?(?P<no>(?:does_)?not_)?file_exists"
    r"|file_(?P<absent>absent|not_exists?|does_not_exist)|file_(?P<unchanged>unchanged|not_modified)"
)
_SKILL = lazy_regex(r"(?P<no>not_)?skill_(?P<not>not_)?(?:activated|invoked|triggered|loaded|used)")
_SIGN_OF_A_REGEX = lazy_regex(r"\\.|[.\])][*+{]|[^|]\|[^|]|\(\?|\[\^?\w-\w|\w\?\w|^\^|\w\$$")
_SAVED_REPLY = lazy_regex(r"(?:response|reply|output|stdout|transcript)\.(?:md|txt|jsonl?)")
"""Harnesses save the reply under such a name. No Doer would write that file."""
_ANY_CASE = {
    "case_sensitive": False,
    "ignore_case": True,
    "case_insensitive": True,
    "caseInsensitive": True,
}


def is_matcher_type(kind: Any) -> bool:
    return any(each.fullmatch(spelt(str(kind))) for each in (_TEXT, _FILE, _SKILL))


def read_matcher(entry: Map, position: Position, grading: Grading) -> bool:
    """Add the checks that an assertion asks for. Return false, adding none, if code cannot tell."""
    entry = entry.without("target") if entry.get("target") in ("output", "response") else entry
    entry = entry.renamed(["file"], "path")
    before, faults = len(grading.checks), Faults()
    parts = [entry] if "type" in entry else _typed(entry)
    with ExitStack() as stack:
        # If no check can be made, a description goes to the Judge. A bad pattern stays an error.
        if entry.only(*WORDING_KEYS) and not entry.only("pattern", "value"):
            faults = stack.enter_context(grading.source.problems.apart())
        is_read = bool(parts) and all(_read_typed(part, position, grading) for part in parts)
    if faults or not is_read:
        del grading.checks[before:]
    return is_read and not faults


def _typed(entry: Map) -> list[Map]:
    """Give each key of `{path: a.md, exists: true, not_regex: TODO}` an assertion of its own."""
    if entry.only(*WORDING_KEYS):
        return []
    shared, parts = entry.only("path", "flags", *_ANY_CASE), []
    for key, value in entry.without(*shared, *LABELS).items():
        part, position = shared.without(), entry.at(key)
        if key == "exists" and isinstance(value, bool):
            part.put("type", "file_exists" if value else "file_absent", position)
        elif key == "unchanged" and value is True:
            part.put("type", "file_unchanged", position)
        else:
            part.put("type", "regex" if key == "pattern" and "path" in entry else key, position)
            part.put("values" if isinstance(value, Seq) else "value", value, position)
        parts.append(part)
    return parts


def _read_typed(entry: Map, position: Position, grading: Grading) -> bool:
    kind = spelt(str(entry["type"]))
    has_words = bool(entry.only(*WORDING_KEYS))
    settings = entry.without(*LABELS, *WORDING_KEYS, *_ANY_CASE)
    settings = settings.without("flags") if entry.get("flags") in ("i", "") else settings
    if match := _SKILL.fullmatch(kind):
        return _read_skill(bool(match["no"] or match["not"]), entry, settings, position, grading)
    if match := _FILE.fullmatch(kind):
        path = _sole_text(settings, OPERAND_KEYS)
        if path and match["unchanged"]:
            grading.add("file.unchanged", position, path=path)
        elif path:
            grading.file_exists(path, position, negated=bool(match["no"] or match["absent"]))
        return bool(path)
    if not (match := _TEXT.fullmatch(kind)):
        return False
    path = settings.get("path")
    # With words to go by, the Judge finds the file even if the path is the harness's own.
    if (path or match["file"]) and (has_words or not _is_the_doers_file(path)):
        return False
    settings = settings.without("path").renamed(["contains"] if path else [], "value")
    any_case = bool(match["any_case"]) or entry.get("flags") == "i"
    any_case = any_case or any(entry.get(key) is value for key, value in _ANY_CASE.items())
    return _read_text(match.groupdict(), settings, path, any_case, position, grading)


def _sole_text(settings: Map, keys: tuple[str, ...]) -> str | None:
    value = next(iter(settings.only(*keys).values()), None)
    return value if len(settings) == 1 and isinstance(value, str) and value else None


def _is_the_doers_file(path: Any) -> bool:
    is_path = isinstance(path, str) and not path.startswith("$")  # `$.a` is a part of some JSON
    return is_path and not _SAVED_REPLY.fullmatch(posixpath.basename(path))


def _read_skill(
    negated: bool, entry: Map, settings: Map, position: Position, grading: Grading
) -> bool:
    """Check the skill that a key names or, unless the words name another, the tested one."""
    name = _sole_text(settings, ("skill", "skill_name", "value"))
    if grading.skill and not settings:
        words = re.findall(r"[\w-]+", " ".join(map(str, entry.only(*WORDING_KEYS).values())))
        named = {each.name for word in words for each in skills_named(word, grading.source)}
        name = grading.skill.name if named <= {grading.skill.name} else None
        name = entry["name"] if str(entry.get("name")) in named else name
    if name:
        (grading.skills_do_not_load if negated else grading.skills_load)([name], position)
    return bool(name)


def _read_text(
    verb: dict[str, Any],
    settings: Map,
    path: str | None,
    any_case: bool,
    position: Position,
    grading: Grading,
) -> bool:
    if len(settings) != 1 or not settings.only(*OPERAND_KEYS):
        return False
    [(key, given)], negated = settings.items(), bool(verb["no"])
    is_list = isinstance(given, Seq) and (verb["several"] or key.endswith("s"))
    values = given if is_list else [given]
    if not values or not all(isinstance(value, str) and value for value in values):
        return False
    if negated and verb["several"] == "all" and len(values) > 1:
        return False
    is_regex = bool(verb["regex"]) or key.startswith("pattern")
    if key == "patterns" and not verb["regex"]:
        values = list(map(_as_text_or_pattern, values))
    if verb["several"] == "any" and (is_list or not is_regex):
        values, is_regex = ["|".join(map(self_contained if is_regex else literal, values))], True
    elif len(values) > 1 and not (verb["several"] or verb["must"] or negated):
        message = f"An assertion with a list of `{key}` asks for all of them."
        grading.source.problems.note(
            grading.source.position, message, "For one, use `contains_any`."
        )
    if path and negated and not is_glob(path):
        grading.file_exists(path, position)
    for value in values:
        if path:
            pattern = value if is_regex else literal(value)
            pattern = f"(?i:{self_contained(pattern)})" if any_case else pattern
            grading.file_matches(path, pattern, position, negated=negated)
        elif is_regex:
            grading.reply_matches(value, position, negated=negated, any_case=any_case)
        else:
            grading.reply_contains(value, position, negated=negated, any_case=any_case)
    return True


def _as_text_or_pattern(written: str) -> str:
    """Match either reading, since authors list both `eval(` and `drop|delete` as `patterns`."""
    if _SIGN_OF_A_REGEX.search(written):
        with suppress(ValueError):
            patterns.compile_pattern(written)
            return f"{self_contained(written)}|{literal(written)}"
    return literal(written)

"""Turns what a case of `evals.json` expects into checks and criteria."""

import json
import re
from typing import Any

from eval_sandbox.checks.registry import needs
from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.format import keys_in
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, as_text, bare
from eval_sandbox.formats.readers.case_keys import (
    ANSWER_KEYS,
    STATEMENT_KEYS,
    can_be_judged,
    holds_sentence,
    is_against,
    is_command,
    is_demand,
    spelt,
)
from eval_sandbox.formats.readers.eval_matchers import (
    LABELS,
    OPERAND_KEYS,
    WORDING_KEYS,
    is_matcher_type,
    read_matcher,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Skill
from eval_sandbox.model.text import one_line

_STATED = (
    *STATEMENT_KEYS,
    *("criteria", "success_criteria", "evaluation_criteria", "acceptance_criteria"),
    *("pass_criteria", "rubric", "checks", "scorers"),
)
_JUDGED_LISTS = {
    **dict.fromkeys(("must", "should"), "The agent does this"),
    **dict.fromkeys(
        ("must_not", "should_not", "anti_patterns", "forbidden_behavior", "forbidden_behaviors"),
        "The agent does not do this",
    ),
    **dict.fromkeys(
        ("must_include", "must_contain", "must_mention", "should_include", "should_contain"),
        "The result includes this",
    ),
    **dict.fromkeys(
        (
            *("must_not_include", "must_not_contain", "must_avoid", "must_not_mention"),
            *("should_not_include", "should_not_contain", "forbidden"),
        ),
        "The result does not include this",
    ),
}
"""Keys whose items may be exact words or descriptions, each with the start of its criterion."""
GRADED_KEYS = (*_STATED, *_JUDGED_LISTS, *ANSWER_KEYS)

_PROGRAM = lazy_regex(
    r"(?:^|_)(?:tests?|scripts?|commands?|cmd|graders?|verif\w*|validat\w*)(?:_|$)"
)
_SHARED = lazy_regex(r"(?:global|common|shared|default|universal)_\w+|graders|verifiers")
_PROGRAM_KEYS = ("check", "verify", "run", "script")
"""Beside an assertion's words, a command under one of these is what really decides it."""
_JUDGED_TYPES = ("", "semantic", "llm", "llm_rubric", "llm_judge", "rubric", "judge")


def read_grading(
    fields: Map, own: Map, skill: Skill | None, source: Source
) -> tuple[Grading, list[str]]:
    """Read a case's assertions. Also return those of the author's `own` keys that are graded."""
    grading = Grading(source, skill)
    for key in _STATED:
        for entry, position in _items(fields, key):
            _read_assertion(entry, position, grading)
    grades_result = grading.criteria or any(needs(c) != "skills" for c in grading.checks)
    if (answer := answer_of(fields)) and not grades_result:
        grading.judge(f"The result fits this description: {answer}")
    elif isinstance(fields.get("expected"), Seq | Map):
        own = own.over(fields.only("expected"))
    for key, start in _JUDGED_LISTS.items():
        for entry, _ in _items(fields, key):
            grading.judge(f"{start}: {as_text(entry)}")
    if fields.get("expected_script"):
        grading.judge(f"The agent ran `{fields['expected_script']}`.")
    # NVIDIA's `expected_test` only points at a model answer, as `expected_script` may.
    own = own.without("expected_test")
    typed = [key for key in own if _lists_matchers(key, own[key])]
    for key in typed:
        for entry, position in own.entries(key):
            _read_assertion(entry, position, grading)
    own = own.without(*typed)
    graded = [key for key in own if is_demand(key, own[key]) and own[key] not in (None, "", [], {})]
    is_judged = bool(grading.criteria) or any(can_be_judged(key, own[key]) for key in graded)
    for key in graded:
        # Beside checks of the reply, `expected_verdict: SAFE` is one more thing that it must say.
        is_answer = bool(grading.checks) and isinstance(own[key], str)
        _read_own_key(key, own, is_judged or is_answer, grading)
    return grading, [*typed, *graded]


def _lists_matchers(key: str, value: Any) -> bool:
    """Tell whether an author's own key, such as `verifiers`, lists assertions on text or files.

    Those with a description are left to the Judge, since they may be about any part of the work.
    """
    if not (isinstance(value, Seq) and value and is_demand(key)) or is_against(key):
        return False
    kinds = (item.get("type") if isinstance(item, Map) else "" for item in value)
    return all(map(is_matcher_type, kinds)) and keys_in(value).isdisjoint(WORDING_KEYS)


def shared_statements(top: Any) -> Map:
    """Return the lists of what must hold that a file or a group has for each of its cases."""
    if not isinstance(top, Map):
        return Map(Position(""))
    keys = [
        key
        for key in top
        if key in GRADED_KEYS or (_SHARED.fullmatch(spelt(key)) and is_demand(key))
    ]
    return top.only(*(key for key in keys if _is_gradable_list(key, top[key])))


def _is_gradable_list(key: str, value: Any) -> bool:
    """Tell statements, words and typed assertions from the bare names of measures."""
    if not isinstance(value, Seq) or not value:
        return False
    is_typed = any(isinstance(item, Map) and item.only(*OPERAND_KEYS) for item in value)
    return is_typed or key in _JUDGED_LISTS or can_be_judged(key, value)


def answer_of(fields: Map) -> str:
    """Return the case's description of a good result, if it has one."""
    for key in ANSWER_KEYS:
        if fields.get(key) not in (None, "", [], {}):
            return as_text(fields[key], fields.at(key)).strip()
    return ""


def _items(fields: Map, key: str) -> list[tuple[Any, Position]]:
    """Return the items of a list. A mapping of names to statements gives one for each name."""
    value, position = fields.get(key), fields.at(key)
    if isinstance(value, Seq):
        return list(value.entries())
    if isinstance(value, Map) and value.keys().isdisjoint(("type", *WORDING_KEYS)):
        return [(f"{name}: {as_text(item)}", value.at(name)) for name, item in value.items()]
    return [] if value in (None, "") else [(value, position)]


def _read_own_key(key: str, own: Map, is_judged: bool, grading: Grading) -> None:
    """Make criteria of a key that the author invented. If no Judge can weigh it, skip the case."""
    problems, value = grading.source.problems, own[key]
    is_about_acts = re.match(r"(?:expected|required|forbidden|must\w*)_commands$", spelt(key))
    if is_judged and (is_about_acts or holds_sentence(value) or not _PROGRAM.search(spelt(key))):
        # After `no_`, as in `no_regressions`, a sentence mostly says what is wanted.
        is_unwanted = is_against(spelt(key).removeprefix("no_")) and isinstance(value, Seq | str)
        verb = "avoids" if is_unwanted else "meets"
        for item in value if isinstance(value, Seq) and holds_sentence(value) else [value]:
            grading.judge(f"The result {verb} this, which the test calls `{key}`: {as_text(item)}")
        problems.note(grading.source.position, f"`{one_line(key)}` is scored by the Judge.")
    else:
        _refuse_own_check(key, own, grading.source)


def _refuse_own_check(key: str, fields: Map, source: Source) -> None:
    message = f"`{one_line(key)}` is the author's own kind of check, which `aes` cannot run."
    mend = "Say in words what must hold, in `assertions`."
    source.problems.add(fields.at(key), message, mend, Fault.LEFT_OUT)


def _read_assertion(entry: Any, position: Position, grading: Grading) -> None:
    source = grading.source
    if not isinstance(entry, Map):
        if isinstance(entry, Seq) or entry is None or not as_text(entry).strip():
            source.problems.add(position, "An assertion must be text or a mapping, and not empty.")
        else:
            grading.judge(as_text(entry, position))
        return
    if is_matcher_type(entry.get("kind")):
        entry = entry.renamed(["kind"], "type")
    kind = str(entry.get("type") or "")
    plain = kind.lower().replace("-", "_")
    if read_matcher(entry, position, grading):
        return
    keys = [*WORDING_KEYS, "value"] if plain in _JUDGED_TYPES[1:] else [*WORDING_KEYS]
    keys += [key for key in entry if key in ("question", "statement", "expectation", "requirement")]
    wording = next(
        (entry[key] for key in keys if isinstance(entry.get(key), str) and entry[key].strip()), ""
    )
    if not wording:
        message = f"This assertion cannot be read: {one_line(json.dumps(entry), 80)}."
        source.problems.unsupported(
            position, message, "Write it as a sentence, or give it a `text`."
        )
        return
    if program := next((key for key in _PROGRAM_KEYS if is_command(entry.get(key))), None):
        _refuse_own_check(program, entry, source)
        return
    others = entry.without(*LABELS, "name")
    details = [key for key in others if entry[key] != wording and entry[key] not in (None, "")]
    if details:
        wording = f"{wording.strip()} {as_text(bare(entry.only('type', *details)))}"
    if plain not in _JUDGED_TYPES and not {*details} <= {*WORDING_KEYS}:
        message = f"Assertions of type `{one_line(kind)}` are scored by the Judge, not by code."
        source.problems.note(source.position, message)
    grading.judge(wording)

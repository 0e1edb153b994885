"""Reads `evals.json` in the dialects of skill-creator, NVIDIA, BenchFlow and their imitators."""

import os
import re
from collections.abc import Iterator
from functools import reduce
from itertools import filterfalse
from pathlib import Path
from typing import Any

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import (
    case_name,
    refuse_misspelt,
    warn_of_keys,
    warn_of_nothing_to_grade,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.ownership import (
    candidates,
    is_called,
    skill_of,
    skills_named,
    subject_under_test,
)
from eval_sandbox.formats.format import Format, intended_keys, keys_in, mappings_in
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    TEXT,
    TEXTS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Seq, bare
from eval_sandbox.formats.parts.steps import fixed_steps
from eval_sandbox.formats.readers.case_keys import (
    ANSWER_KEYS,
    EXPECTATION_KEYS,
    NOBODY,
    PROMPT_KEYS,
    SKILL_KEYS,
    STATEMENT_KEYS,
    TRIGGER_KEYS,
    TURN_KEYS,
    has_prompt,
    holds_sentence,
    is_against,
    is_comment,
    is_demand,
    plain_case,
    prompt_key,
    spelt,
    states_result,
)
from eval_sandbox.formats.readers.case_lists import (
    cases_in,
    grouped_cases,
    holds_prompts,
    list_key,
    report_if_empty,
    skill_of_case,
    stated_skill,
)
from eval_sandbox.formats.readers.eval_assertions import (
    GRADED_KEYS,
    answer_of,
    read_grading,
    shared_statements,
)
from eval_sandbox.formats.readers.eval_files import placed_files, with_inputs_named
from eval_sandbox.formats.readers.eval_messages import Message, read_messages
from eval_sandbox.formats.readers.native import GRADING_KEYS, holds_check
from eval_sandbox.formats.readers.triggers import as_trigger_test, listed_queries, read_queries
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario, Skill, Step, Subject, Suite
from eval_sandbox.model.text import one_line

_VITAL_KEYS = (*PROMPT_KEYS[:4], *STATEMENT_KEYS[:5], *ANSWER_KEYS[:2], "files", "should_trigger")
_NOTES = (
    *("trap", "notes", "note", "category", "difficulty", "metadata", "comment", "rationale"),
    *("$schema", "version", "title", "eval_name", "eval_id", "type", "priority", "reason"),
)
_SKILL_PATHS = ("skill_path", "skill_paths", "skillPath", "skill_dir")
_EXPECTED_SKILLS = ("expect_skills", "expect_skill")
_NAMES_ITS_SKILL = lazy_regex(
    r"(?:(?:expect(?:s|ed)?|explicit|primary|main|target|tested|intended|required|owner|owning"
    r"|relevant|use[sd]?|invoked?|for)_)*skills?(?:_(?:names?|ids?|slug|under_test|tested|used|to_\w+))?"
)
"""Other keys with `skill` in them mostly name a rival."""
_STAYS_OUT = lazy_regex(
    r"\b(?:the|this)(?: [\w`-]+)? skill (?:is|was|should|must|does) ?(?:not|n't|never)"
    r"(?: be| get)? (?:invoked?|trigger(?:ed)?|activated?|loaded)\b"
    r"|\b(?:does|should|must) ?(?:not|n't) (?:invoke|trigger|activate|load) (?:the|this) skill\b",
    re.IGNORECASE,
)
"""A criterion that no Doer could meet if the prompt told it to use the skill."""
_CALL = lazy_regex(r"(?<![\w/.])[/$]([\w:-]+)(?![\w/-])")
_CASE = mapping_of(
    {
        **dict.fromkeys(("id", "name", "description", "expected_script"), TEXT),
        **dict.fromkeys((*GRADED_KEYS, *SKILL_KEYS, "prompt", "files", "fixture"), ANYTHING),
        **dict.fromkeys(("workspace_dir", "overlay"), ANYTHING),
        "expected_skills": TEXTS,
        "tags": TEXTS,
        "expected_skill": {"type": ["string", "null"]},
        "should_trigger": BOOLEAN,
        "environment": shipped("scenario")["properties"]["env"],
    },
    others=True,
)
_DEFAULTS = mapping_of({"timeout_sec": shipped("scenario")["properties"]["timeout"]}, others=True)


def _matches(document: Any, path: Path) -> bool:
    cases = [case.entry for case in cases_in(document)]
    is_ours = _may_be_scenarios(document, mappings_in(cases), path)
    plain = mappings_in(cases if is_ours else [plain_case(case, path) for case in cases])
    keys, key = keys_in(plain), list_key(document)
    asks, expects = holds_prompts(cases), bool(keys & EXPECTATION_KEYS)
    if asks and not (expects or is_ours or holds_check(document)):
        expects = any(map(states_result, plain)) or bool(shared_statements(document))
    if cases and cases[0] is document:
        # One case in a file. skill-creator copies each case into its results as `eval_metadata`.
        is_ours = bool(is_ours and keys & GRADING_KEYS) or (expects and holds_check(document))
        return asks and expects and not is_ours and path.stem != "eval_metadata"
    if asks and (expects or any(listed_queries(document))):
        return "trigger_rate" not in keys and not (
            key in (None, "scenarios") and isinstance(document, dict) and holds_check(document)
        )
    if key == "scenarios" or (not key and keys & {*GRADING_KEYS, "steps"}):
        return False
    is_labelled = key and ("skill_name" in document or (key == "evals" and asks))
    names_skill = asks and bool(stated_skill(document) or keys & {*SKILL_KEYS})
    return bool(is_labelled or (names_skill and key != "prompts") or path.stem.lower() == "evals")


def _may_be_scenarios(document: Any, cases: list[dict[str, Any]], path: Path) -> bool:
    """Tell whether the cases may be in our own format, with a misspelt key at worst."""
    if list_key(document) not in (None, "scenarios") or not holds_prompts(cases):
        return list_key(document) in (None, "scenarios")
    parts = [*cases, *mappings_in([document])]
    lists = [part[key] for part in parts for key in ("should", "should_not") if key in part]
    if "steps" in keys_in(parts) or not all(map(holds_sentence, lists)):
        return True
    ours = set(shipped("scenario")["properties"])
    others = {key for key in keys_in(parts) - ours if not intended_keys([key], ours)}
    if any(map(is_demand, others)) and not intended_keys(keys_in(parts), {*GRADING_KEYS}):
        return False
    if cases[0] is document:
        return len(others) < 2 or not others.isdisjoint(("graders", "judge"))
    names = filter(None, map(stated_skill, parts))
    if any(
        re.fullmatch(r"[\w:-]+", name) and not os.path.exists(path.parent / name) for name in names
    ):
        return False  # our `skill` is a path
    # One stray key in one place is more likely a slip than another tool's habit.
    return sum(len(others.intersection(part)) for part in parts) < max(2, len(cases))


def has_only_prompts(document: Any) -> bool:
    """Tell whether a file lists prompts, and says nothing of what should come of them."""
    cases = [case.entry for case in cases_in(document)]
    says = any(is_demand(key) or "skill" in key for key in keys_in(cases))
    return bool(cases) and cases[0] is not document and all(map(has_prompt, cases)) and not says


def has_prompt_anywhere(value: Any, depth: int = 5) -> bool:
    """Tell whether some mapping in the value has a prompt, as any tool's test does."""
    if not depth or not isinstance(value, dict | list):
        return False
    keys = ("prompts", *PROMPT_KEYS[:4], *(key for key in PROMPT_KEYS if "user" in key))
    if isinstance(value, dict) and not value.keys().isdisjoint(keys):
        return True
    if has_prompt(value) and any(map(is_demand, value)):
        return True
    items = value.values() if isinstance(value, dict) else value
    return any(has_prompt_anywhere(item, depth - 1) for item in items)


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    number, unused = 0, set[str]()
    for document in documents:
        report_if_empty(document, source)
        cases = cases_in(document)
        is_single = bool(cases) and cases[0].entry is document
        top = document if isinstance(document, Map) and not is_single else Map(source.position)
        files_skill, timeout = _files_skill(top, source), _timeout(top, source)
        queries = [] if is_single else list(listed_queries(document))
        _name_unused_at_top(top, unused, source)
        for entry, position, group, holders in cases:
            if not has_prompt(entry) and any(listed_queries(entry)):
                continue
            number += 1
            unnamed = source.path.stem if is_single and len(documents) == 1 else str(number)
            name = case_name(entry, "id", "name") or unnamed
            with source.case(name, position, scenarios):
                fields = _renamed(plain_case(entry, source.path), source)
                fields = read_mapping(fields, _CASE, position, "the case", source.problems)
                for holder in holders:
                    fields = fields.over(holder.only("fixture"))
                shared = list(filter(None, map(shared_statements, holders)))
                subject = _subject(reduce(Map.over, shared, fields), group, files_skill, source)
                scenario = _read_case(name, fields, shared, subject, unused, source)
                scenario = _routed(scenario, fields, files_skill, _is_query(entry), source)
                scenarios.append(replace(scenario, timeout=timeout) if timeout else scenario)
        scenarios += read_queries(queries, files_skill, source)
    return Suite(with_unique_ids(scenarios))


def _files_skill(top: Map, source: Source) -> str | None:
    """Return the skill that a file names. A suite's own name gives way to the skills' paths."""
    name = stated_skill(top)
    given: Any = next(iter(top.only(*_SKILL_PATHS).values()), [])
    paths = [str(path) for path in (given if isinstance(given, Seq) else [given])]
    if (name and skills_named(name, source)) or not all(skills_named(p, source) for p in paths):
        return name
    return name if not paths else paths[0] if len(paths) == 1 else None


def _renamed(entry: Any, source: Source) -> Any:
    if not isinstance(entry, Map):
        return entry
    entry = with_inputs_named(entry, source)
    if (key := prompt_key(entry)) and key != "prompt":
        entry = entry.without("prompt").renamed([key], "prompt")
    entry = entry.renamed(_EXPECTED_SKILLS, "expected_skills")
    for key in entry.only(*SKILL_KEYS, "expected_skill", "expected_skills"):
        value = entry[key]
        if (isinstance(value, str) and value and NOBODY.fullmatch(value)) or (
            key == "expected_skills" and value == []
        ):
            position, entry = entry.at(key), entry.without(key)
            entry.put("expected_skill", None, position)
    return entry


def _timeout(top: Map, source: Source) -> float | None:
    if not top.get("defaults"):
        return None
    defaults = read_mapping(
        top["defaults"], _DEFAULTS, top.at("defaults"), "`defaults`", source.problems
    )
    mends = dict.fromkeys(defaults.without("timeout_sec"), "`aes` decides this for each host.")
    if "judge_model" in mends:
        mends["judge_model"] = "Name the Judge with `--judge`."
    warn_of_keys(defaults, mends, source.problems)
    timeout: float | None = defaults.get("timeout_sec")
    return timeout


def _name_unused_at_top(top: Map, named: set[str], source: Source) -> None:
    lists = [key for key in top if key == list_key(top) or any(grouped_cases(top, key))]
    lists += [key for key in top if any(listed_queries(top.only(key, *SKILL_KEYS)))]
    rest = top.without(*lists, *shared_statements(top), *_SKILL_PATHS, "defaults")
    _name_unused(rest, named, source)
    mends = dict.fromkeys((*GRADED_KEYS, "files"), "If it is meant for the cases, give it in each.")
    warn_of_keys(rest, mends, source.problems)


def _name_unused(fields: Map, named: set[str], source: Source) -> None:
    """Warn once in a file of each key that its author added, and refuse a misspelt one."""
    for key in filterfalse(is_comment, fields.without(*_CASE["properties"], *_NOTES)):
        if not refuse_misspelt(fields, key, _VITAL_KEYS, source.problems) and key not in named:
            mend = "If it says what must hold, add that to `assertions`."
            warn_of_keys(fields, {key: mend}, source.problems)
            named.add(key)


def _read_case(
    name: str,
    fields: Map,
    shared: list[Map],
    subject: Subject | None,
    unused: set[str],
    source: Source,
) -> Scenario:
    skill = skill_of(subject)
    messages, said = read_messages(fields, source)
    files = placed_files(fields, skill, source)
    listed = "".join(f"\n- {placed.at}" for placed in files if placed.at != ".")
    if listed and messages:
        text = f"{messages[0].text.rstrip()}\n\nInput files, in the working folder:{listed}"
        messages[0] = messages[0]._replace(text=text)
    loads = [key for key in fields if _is_about_skills(key)]
    grading = _grading(fields.without(*said, *loads), skill, unused, source)
    for statements in shared:
        more = _grading(statements, skill, unused, source)
        grading.checks += more.checks
        grading.criteria += more.criteria
    _read_loads(fields.only(*loads), grading)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=fields.position.line,
        steps=_steps(messages, skill, unused, source),
        subject=subject,
        supporting_skills=_supporting(fields, skill, source),
        title=fields.get("name"),
        description=fields.get("description") or answer_of(fields) or None,
        tags=tuple(fields.get("tags", ())),
        metadata=bare(fields.without(*_CASE["properties"], *TURN_KEYS)),
        files=files,
        env=bare(fields.get("environment", {})),
        invoke=skill is not None and not any(map(fields.get, loads)),
    )
    return grading.applied_to(scenario)


def _grading(fields: Map, skill: Skill | None, unused: set[str], source: Source) -> Grading:
    own = fields.without(*_CASE["properties"], *_NOTES)
    grading, graded = read_grading(fields, own, skill, source)
    _name_unused(fields.without(*graded), unused, source)
    return grading


def _steps(
    messages: list[Message], skill: Skill | None, unused: set[str], source: Source
) -> tuple[Step, ...]:
    steps = fixed_steps([message.text for message in messages])
    gradings = [_grading(message.fields, skill, unused, source) for message in messages]
    return tuple(
        replace(step, checks=tuple(grading.checks), criteria=tuple(grading.criteria))
        for step, grading in zip(steps, gradings, strict=True)
    )


def _is_about_skills(key: str) -> bool:
    """Tell whether the key lists skills that must load, or that must not."""
    return key == "expected_skills" or (is_against(key) and spelt(key).endswith("_skills"))


def _read_loads(fields: Map, grading: Grading) -> None:
    for key, value in fields.items():
        names = [str(name) for name in (value if isinstance(value, Seq) else [value]) if name]
        if is_against(key):
            grading.skills_do_not_load(names, fields.at(key))
        else:
            grading.skills_load(names, fields.at(key))


def _subject(
    fields: Map, group: str | None, files_skill: str | None, source: Source
) -> Subject | None:
    own = skill_of_case(fields, group, source)
    if not own and not candidates(source, None, files_skill):
        own = fields.get("expected_skill") or next(_hinted_skills(fields, source), None)
    position = fields.position if own else source.position
    # Whichever skill does the work, the result can be graded. That is not so of "it loads".
    is_graded = states_result(fields) or not fields.keys().isdisjoint(GRADED_KEYS)
    return subject_under_test(source, position, own, files_skill, or_all=is_graded)


def _hinted_skills(fields: Map, source: Source) -> Iterator[str]:
    """Yield the skills that a case of a central file points at: by a key, or by a call."""
    values = [fields[key] for key in fields if _NAMES_ITS_SKILL.fullmatch(spelt(key))]
    names = [value[0] if isinstance(value, Seq) and value else value for value in values]
    # A call that is no skill's may be one of a plugin's commands, or a path.
    for name in (*names, *_CALL.findall(str(fields.get("prompt")))):
        if isinstance(name, str) and skills_named(name, source):
            yield name


def _supporting(fields: Map, skill: Skill | None, source: Source) -> tuple[Skill, ...]:
    """Find the other skills that the case's `skills` list, where the project has them."""
    names = fields["skills"][1:] if isinstance(fields.get("skills"), Seq) else []
    found = [each for name in names for each in skills_named(str(name), source)[:1]]
    return tuple({each.name: each for each in found if skill and each.name != skill.name}.values())


def _is_query(entry: Any) -> bool:
    """Tell whether the case is a query of a trigger set, with at most a demand of its own added."""
    keys = keys_in([entry])
    return "query" in keys and keys & EXPECTATION_KEYS <= {*TRIGGER_KEYS}


def _routed(
    scenario: Scenario, fields: Map, declared: str | None, is_query: bool, source: Source
) -> Scenario:
    """Apply what the case says about which skill should load.

    A case that is not meant for the skill must not name it in the prompt.
    """
    skill, expected = skill_of(scenario.subject), fields.get("expected_skill", "")
    is_for_another = bool(
        skill and expected and expected != declared and not is_called(skill, expected)
    )
    should_trigger = fields.get("should_trigger", False if expected is None else None)
    if scenario.has_nothing_to_grade:
        if should_trigger is not None or expected:
            return as_trigger_test(
                scenario, not is_for_another if should_trigger is None else should_trigger
            )
        warn_of_nothing_to_grade(scenario, source.problems)
    if should_trigger is False:
        checks = (*scenario.checks, Check("skill.not_loaded", line=scenario.line))
        return replace(scenario, kind="negative", invoke=False, checks=checks)
    if should_trigger and is_query:
        checks = (*scenario.checks, Check("skill.loaded", line=scenario.line))
        return replace(scenario, invoke=False, checks=checks)
    if any(_STAYS_OUT.search(each.text) for each in scenario.criteria):
        return replace(scenario, invoke=False)
    if is_for_another:
        message = f"The case expects another skill, `{one_line(expected)}`, which is not installed."
        source.problems.note(fields.at("expected_skill"), message, "It runs with no skill named.")
        return replace(scenario, invoke=False)
    return scenario


EVALS = Format(
    name="evals",
    title="[`evals.json`](#evalsjson)",
    told_by="Cases with a prompt and what to expect",
    skill="Installed, and named in the prompt",
    matches=_matches,
    keys=("evals", "cases", "expect", "assertions", "question", '"task"', "ground_truth"),
    telling_keys=("evals", "skill_name", *STATEMENT_KEYS, *ANSWER_KEYS[:2]),
    read=_read,
)

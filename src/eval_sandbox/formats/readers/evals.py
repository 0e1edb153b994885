"""Reads `evals.json` in the dialects of skill-creator, NVIDIA, BenchFlow and their imitators."""

from functools import reduce
from itertools import filterfalse
from typing import Any

from eval_sandbox.checks.registry import needs
from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import (
    case_name,
    refuse_misspelt,
    warn_of_keys,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.ownership import (
    skill_of,
)
from eval_sandbox.formats.format import Format
from eval_sandbox.formats.parsing.problems import Fault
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
    NOBODY,
    PROMPT_KEYS,
    SKILL_KEYS,
    STATEMENT_KEYS,
    TURN_KEYS,
    has_prompt,
    is_against,
    is_comment,
    plain_case,
    prompt_key,
    spelt,
)
from eval_sandbox.formats.readers.case_lists import (
    ListedCase,
    cases_in,
    grouped_cases,
    list_key,
    query_lists,
    report_if_empty,
    skip_strays,
)
from eval_sandbox.formats.readers.eval_assertions import (
    GRADED_KEYS,
    answer_of,
    read_grading,
    shared_statements,
)
from eval_sandbox.formats.readers.eval_definitions import (
    Definition,
    definitions_in,
    with_definitions,
)
from eval_sandbox.formats.readers.eval_files import placed_files, with_inputs_named
from eval_sandbox.formats.readers.eval_messages import Message, affixes_in, read_messages
from eval_sandbox.formats.readers.eval_signs import looks_like_evals, with_queries_as_cases
from eval_sandbox.formats.readers.eval_skills import (
    SKILL_PATHS,
    is_trigger_query,
    skill_of_file,
    subject_of_case,
    supporting_skills,
    with_routing,
)
from eval_sandbox.formats.readers.triggers import listed_queries, read_queries
from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, Step, Subject, Suite

_VITAL_KEYS = (*PROMPT_KEYS[:4], *STATEMENT_KEYS[:5], *ANSWER_KEYS[:2], "files", "should_trigger")
_NOTES = (
    *("trap", "notes", "note", "category", "difficulty", "metadata", "comment", "rationale"),
    *("$schema", "version", "title", "eval_name", "eval_id", "type", "priority", "reason"),
    "kind",
)
_EXPECTED_SKILLS = ("expect_skills", "expect_skill")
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


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    number, unused = 0, set[str]()
    for written in documents:
        document = with_queries_as_cases(written)
        report_if_empty(document, source)
        cases = cases_in(document)
        is_single = bool(cases) and cases[0].entry is document
        top = document if isinstance(document, Map) and not is_single else Map(source.position)
        files_skill, timeout = skill_of_file(top, source), _timeout(top, source)
        queries = [] if is_single else list(listed_queries(document))
        definitions = definitions_in(top, [case.entry for case in cases])
        _name_unused_at_top(
            top.without(*{d.listed_in for d in definitions.values()}), unused, source
        )
        for case in cases:
            if not has_prompt(case.entry) and any(listed_queries(case.entry)):
                continue
            number += 1
            unnamed = source.path.stem if is_single and len(documents) == 1 else str(number)
            name = case_name(case.entry, "id", "name") or unnamed
            with source.case(name, case.position, scenarios):
                fields, shared = _fields(case, definitions, source)
                subject = subject_of_case(
                    reduce(Map.over, shared, fields), case.group, files_skill, source
                )
                scenario = _read_case(name, fields, shared, subject, unused, source)
                is_query = document is not written or is_trigger_query(case.entry)
                scenario = with_routing(scenario, fields, files_skill, is_query, source)
                scenarios.append(replace(scenario, timeout=timeout) if timeout else scenario)
        scenarios += read_queries(queries, files_skill, source)
        skip_strays(document, source)
    return Suite(with_unique_ids(scenarios))


def _fields(
    case: ListedCase, definitions: dict[str, Definition], source: Source
) -> tuple[Map, list[Map]]:
    """Return a case's keys, and the lists of what must hold that it shares with other cases."""
    fields = _renamed(plain_case(case.entry, source.path), source)
    fields = read_mapping(fields, _CASE, case.position, "the case", source.problems)
    fields, chosen_from = with_definitions(fields, definitions)
    _refuse_control(fields, source)
    for holder in case.holders:
        fields = fields.over(holder.only("fixture", *affixes_in(holder)))
    shared = (shared_statements(holder.without(*chosen_from)) for holder in case.holders)
    return fields, list(filter(None, shared))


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


def _refuse_control(fields: Map, source: Source) -> None:
    for key, value in {"baseline": True, "with_skill": False, "without_skill": True}.items():
        if fields.get(key) is value:
            message = "The case is meant to run without the skill."
            mend = "`--baseline` runs every case in that way too."
            source.problems.add(fields.at(key), message, mend, Fault.LEFT_OUT)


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
    rest = top.without(
        *lists,
        *query_lists(top),
        *shared_statements(top),
        *SKILL_PATHS,
        *affixes_in(top),
        "defaults",
    )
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
        grading.install_as(more)
        grading.is_negative |= more.is_negative
    _read_loads(fields.only(*loads), grading)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=fields.position.line,
        steps=_steps(messages, grading, unused),
        subject=subject,
        supporting_skills=supporting_skills(fields, skill, source),
        title=fields.get("name"),
        description=fields.get("description") or answer_of(fields) or None,
        tags=tuple(fields.get("tags", ())),
        metadata=bare(fields.without(*_CASE["properties"], *TURN_KEYS)),
        files=files,
        env=bare(fields.get("environment", {})),
    )
    scenario = grading.applied_to(scenario)
    asks_what_loads = any(needs(check) == "skills" for check in scenario.all_checks())
    return replace(scenario, invoke=skill is not None and not asks_what_loads)


def _grading(fields: Map, skill: Skill | None, unused: set[str], source: Source) -> Grading:
    own = fields.without(*_CASE["properties"], *_NOTES)
    grading, graded = read_grading(fields, own, skill, source)
    _name_unused(fields.without(*graded), unused, source)
    return grading


def _steps(messages: list[Message], of_case: Grading, unused: set[str]) -> tuple[Step, ...]:
    steps = fixed_steps([message.text for message in messages])
    gradings = [_grading(each.fields, of_case.skill, unused, of_case.source) for each in messages]
    for grading in gradings:
        of_case.install_as(grading)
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


EVALS = Format(
    name="evals",
    title="[`evals.json`](#evalsjson)",
    told_by="Cases with a prompt and what to expect",
    skill="Installed, and named in the prompt",
    matches=looks_like_evals,
    keys=("evals", "cases", "expect", "assertions", "question", '"task"', "ground_truth"),
    telling_keys=("evals", "skill_name", *STATEMENT_KEYS, *ANSWER_KEYS[:2]),
    read=_read,
)

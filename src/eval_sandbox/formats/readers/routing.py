"""Reads routing sets: queries that each say which of a project's skills should take them."""

from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.foreign.grading import Grading
from eval_sandbox.formats.foreign.imported import case_name, refuse_keys, with_unique_ids
from eval_sandbox.formats.foreign.ownership import (
    plugin_under_test,
    skill_named,
    skill_under_test,
    skills_named,
)
from eval_sandbox.formats.format import Format, keys_in, mappings_in
from eval_sandbox.formats.parsing.schema import WORDS, mapping_of, read_mapping
from eval_sandbox.formats.parsing.tree import Map, bare
from eval_sandbox.formats.parts.steps import prompt_step
from eval_sandbox.formats.readers.case_keys import (
    EXPECTATION_KEYS,
    NOBODY,
    PROMPT_KEYS,
    VERDICT,
    holds_sentence,
    is_about_routing,
    is_against,
    is_demand,
    prompt_key,
    spelt,
)
from eval_sandbox.formats.readers.case_lists import cases_in, skip_strays, stated_skill
from eval_sandbox.formats.readers.eval_assertions import GRADED_KEYS, shared_statements
from eval_sandbox.formats.readers.triggers import TRIGGER_RATE
from eval_sandbox.formats.skills import owning_skill
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.scenario import Scenario, Skill, Subject, Suite
from eval_sandbox.model.text import one_line

_QUERY_KEYS = (*PROMPT_KEYS, "q", "text", "utterance", "message")
_SURE_KEYS = ("expected_skills", "expect_skills", "expect_skill", "expectedSkill", "expectedSkills")
_ANSWER_KEYS = (*_SURE_KEYS, "expected_skill", "expect", "expected", "route_to", "ok", "skill")
"""The first of these that a case has says which skills should load."""
_FORBIDDING_KEYS = (
    "should_not_trigger",
    "not",
    "forbidden_skills",
    "avoid_skills",
    "not_skills",
    "must_not_trigger",
)
_LIKE_AN_ANSWER = lazy_regex(
    r"(?:want(?:s|ed)?|target|primary|winner|gold|correct|intended|owner|routes?|should_route"
    r"|expect(?:s|ed)?)(?:_(?:to|primary|route|target|owner|winner))?(?:_skills?)?"
)
_LIST_KEYS = ("ok", "should_not_trigger")
"""Keys that other kinds of file use for true or false."""
_ALTERNATIVE = lazy_regex(
    r"(?:also_)?(?:accept(?:able|ed|s)?|alternat(?:iv)?es?|either|any_of)(?:_skills?)?"
    r"|also_(?:ok|fine|valid|correct)"
)
_UNSUPPORTED_KEYS = ("agent", "not_agents", "fixture", "files", "turns")
_RESULT_KEYS = ("trigger_rate", "actual", "got", "pass", "passed", "result", "triggered")
"""Keys of the record of a run, which repeats its queries."""
_LABEL_KEYS = ("id", "name", "note", "notes", "description", "reason", "why", "lang")
_NAME = lazy_regex(r"[\w:/.$-]*")
_CASE = mapping_of({"query": WORDS}, "query", others=True)


def _matches(document: Any, path: Path) -> bool:
    cases = mappings_in([_renamed(case.entry) for case in cases_in(document)])
    keys = keys_in(cases)
    graded = {*EXPECTATION_KEYS, *GRADED_KEYS, *_RESULT_KEYS} - {*_ANSWER_KEYS}
    if keys & graded or "query" not in keys or keys.isdisjoint(_ANSWER_KEYS):
        return False
    # The reader of `evals.json` takes cases that ask for more than which skill loads.
    is_graded = any(
        is_demand(k, v) and holds_sentence(v) for case in cases for k, v in case.items()
    )
    if is_graded or (keys & {*_SURE_KEYS} and shared_statements(document)):
        return False
    if any(isinstance(case.get(key), bool) for case in cases for key in _LIST_KEYS):
        return False
    if keys & {*_ANSWER_KEYS} == {"skill"} and keys - {"skill", "query", *_LABEL_KEYS}:
        return False  # another key may say that the skill should stay out
    answers = {name for case in cases for name in _answers(case)}
    if not all(_NAME.fullmatch(name) or VERDICT.fullmatch(name) for name in answers):
        return False
    if "expected_skill" in keys:
        # Inside a skill, this key belongs to NVIDIA's `evals.json`, which tests only that skill.
        return len(answers) > 1 and not owning_skill(path) and keys.isdisjoint(_UNSUPPORTED_KEYS)
    is_listed = cases_in(document)[0].entry is not document
    is_sure = keys & {*_SURE_KEYS} or is_about_routing(path)
    varies = "skill" not in keys and len({tuple(_answers(case)) for case in cases}) > 1
    return is_listed and bool(is_sure or (varies and _are_skills(answers, path)))


def _are_skills(names: set[str], path: Path) -> bool:
    """Tell whether there are names, and each is the folder of a skill near the file."""
    homes = [home for folder in path.parents[:4] for home in (folder, folder / "skills")]
    return bool(names) and all(
        "/" not in name and name[:1] != "." and any(skill_file(home / name) for home in homes)
        for name in names
    )


def _renamed(entry: Any) -> Any:
    if not isinstance(entry, Map):
        return entry
    if isinstance(entry.get("should_trigger"), list):
        entry = entry.renamed(["should_trigger"], "expected_skills")
    names = [key for key in entry if all(map(_NAME.fullmatch, _names(entry[key])))]
    if entry.keys().isdisjoint(_ANSWER_KEYS[:-1]):
        # A list goes first, since a single name beside it is only its head.
        likely = [key for key in names if _LIKE_AN_ANSWER.fullmatch(spelt(key))]
        entry = entry.renamed(
            sorted(likely, key=lambda key: not isinstance(entry[key], list)), "expect"
        )
    if entry.keys().isdisjoint(_FORBIDDING_KEYS):
        against = [key for key in names if is_against(key) and isinstance(entry[key], list | str)]
        entry = entry.renamed([key for key in against if key not in _UNSUPPORTED_KEYS], "not")
    return entry.renamed((*_QUERY_KEYS, prompt_key(entry) or ""), "query")


def _answer_key(case: dict[str, Any]) -> str | None:
    return next((key for key in _ANSWER_KEYS if key in case), None)


def _names(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item).strip() for item in items if item is not None]


def _answers(case: dict[str, Any]) -> list[str]:
    """Return what the case expects to load, which is nothing for `null`, `none` or `[]`."""
    names = _names(case.get(_answer_key(case) or ""))
    return [name for name in names if not NOBODY.fullmatch(name)]


def _forbidden(case: dict[str, Any]) -> list[str]:
    return [name for key in _FORBIDDING_KEYS for name in _names(case.get(key))]


def _read(documents: list[Any], source: Source) -> Suite:
    scenarios: list[Scenario] = []
    cases = [(case, document) for document in documents for case in cases_in(document)]
    rivals = _skills_named_in(mappings_in([_renamed(case.entry) for case, _ in cases]), source)
    for number, ((entry, position, *_), document) in enumerate(cases, 1):
        name = case_name(entry, "id", "name") or f"{source.path.stem}-{number}"
        with source.case(name, position, scenarios):
            fields = read_mapping(_renamed(entry), _CASE, position, "the query", source.problems)
            if isinstance(document, Map):
                refuse_keys(document, dict.fromkeys(GRADED_KEYS), source.problems)
            _refuse_unsupported(fields, source)
            if not source.problems.count:
                route = _route(fields, stated_skill(document), rivals, source)
                scenarios.append(_read_case(name, fields, route, rivals, source))
    for document in documents:
        skip_strays(document, source)
    return Suite(with_unique_ids(scenarios))


def _skills_named_in(cases: list[dict[str, Any]], source: Source) -> list[Skill]:
    """Find every skill that the file names. Each query is put to all of them."""
    names = dict.fromkeys(
        name
        for case in cases
        for name in (
            *_answers(case),
            *_forbidden(case),
            *_names(case.get("allowed_skills")),
            *_names(case.get("trap")),
        )
    )
    return list(dict.fromkeys(s for name in names for s in skills_named(name, source)[:1]))


def _refuse_unsupported(fields: Map, source: Source) -> None:
    problems, key = source.problems, _answer_key(fields)
    alternatives = [each for each in fields if _ALTERNATIVE.fullmatch(spelt(each))]
    known = (key or "", *_FORBIDDING_KEYS, *alternatives)
    graders = filter(is_demand, fields.without(*known))
    refuse_keys(fields, dict.fromkeys((*_UNSUPPORTED_KEYS, *graders)), problems)
    others = {
        n
        for each in alternatives
        if not isinstance(fields[each], bool)
        for n in _names(fields[each])
    }
    if others - {"", *_answers(fields)} or (key == "ok" and len(_names(fields[key])) > 1):
        message = "A choice among several right answers is not supported."
        problems.unsupported(fields.position, message, "Name the one skill that should load.")
    elif not (key or _forbidden(fields) or problems.count):
        message = "The query does not say which skill should take it."
        problems.unsupported(fields.position, message, "Add `expect`, with a name or `null`.")


class _Route(NamedTuple):
    skill: Skill | None
    """The skill under test. A query that no skill should take tests none in particular."""
    wanted: list[str]
    forbidden: list[str]


def _route(fields: Map, files_skill: str | None, rivals: list[Skill], source: Source) -> _Route:
    wanted, forbidden, position = _answers(fields), _forbidden(fields), fields.position
    verdict = VERDICT.fullmatch(wanted[0]) if wanted else None
    if verdict and not skills_named(wanted[0], source):
        skill = skill_under_test(source, position, stated_skill(fields), files_skill)
        own = [skill.name] if skill else []
        is_negative = verdict["no"] or verdict["negative"]
        return _Route(skill, [], own + forbidden) if is_negative else _Route(skill, own, forbidden)
    if _answer_key(fields) == "expected_skill":
        # A list there gives the right answers, such as a skill and the command that calls it.
        wanted = [name for name in wanted if skills_named(name, source)] or wanted
    if wanted or not _answer_key(fields):
        return _Route(skill_named((wanted or forbidden)[0], source, position), wanted, forbidden)
    skills = rivals or [*filter(None, [skill_under_test(source, position, None, files_skill)])]
    allowed = _names(fields.get("allowed_skills"))
    forbidden += [skill.name for skill in skills if skill.name not in allowed]
    return _Route(skills[0] if len(skills) == 1 else None, [], forbidden)


def _read_case(
    name: str, fields: Map, route: _Route, rivals: list[Skill], source: Source
) -> Scenario:
    skill, position = source.named_skill or route.skill, fields.position
    grading = Grading(source, skill, distractors=list(rivals), is_negative=not route.wanted)
    grading.skills_load(route.wanted, position)
    grading.skills_do_not_load(route.forbidden, position)
    scenario = Scenario(
        id=name,
        source=str(source.path),
        line=position.line,
        steps=prompt_step(fields["query"]),
        subject=Subject.of_skill(skill) or plugin_under_test(source),
        title=one_line(fields["query"]),
        metadata=bare(fields.without("query")),
        min_pass_rate=TRIGGER_RATE,
        min_pass_rate_exclusive=not route.wanted,
    )
    return grading.applied_to(scenario)


ROUTING = Format(
    name="routing",
    title="[Routing set](#routing-sets)",
    told_by="Queries that each name the skill which should load",
    skill="Installed, with the other skills that the file names",
    matches=_matches,
    keys=("expect", "route_to"),
    read=_read,
)

"""Decides which skill a case of `evals.json` tests, and whether its prompt names that skill."""

import re
from collections.abc import Iterator
from typing import Any

from eval_sandbox.formats.foreign.imported import (
    warn_of_nothing_to_grade,
)
from eval_sandbox.formats.foreign.ownership import (
    candidates,
    is_called,
    plugin_under_test,
    skill_of,
    skills_named,
    subject_under_test,
)
from eval_sandbox.formats.format import keys_in
from eval_sandbox.formats.parsing.tree import Map, Seq
from eval_sandbox.formats.readers.case_keys import (
    EXPECTATION_KEYS,
    TRIGGER_KEYS,
    spelt,
    states_result,
)
from eval_sandbox.formats.readers.case_lists import (
    skill_of_case,
    stated_skill,
)
from eval_sandbox.formats.readers.eval_assertions import (
    GRADED_KEYS,
)
from eval_sandbox.formats.readers.triggers import as_trigger_test
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario, Skill, Subject
from eval_sandbox.model.text import one_line

SKILL_PATHS = ("skill_path", "skill_paths", "skillPath", "skill_dir")
_NAMES_ITS_SKILL = lazy_regex(
    r"(?:(?:expect(?:s|ed)?|explicit|primary|main|target|tested|intended|required|owner|owning"
    r"|relevant|use[sd]?|invoked?|for)_)*skills?(?:_(?:names?|ids?|slug|under_test|tested|used|to_\w+))?"
)
"""Other keys with `skill` in them mostly name a rival."""
_CATEGORIES = ("category", "discipline", "suite", "area", "domain", "component", "subject")
_STAYS_OUT = lazy_regex(
    r"(?:\b(?:the|this)(?: [\w`-]+)? |^|[.:] )skill (?:is|was|should|must|does) ?(?:not|n't|never)"
    r"(?: be| get)? (?:invoked?|trigger(?:ed)?|activated?|loaded)\b"
    r"|\b(?:does|should|must) ?(?:not|n't) (?:invoke|trigger|activate|load|select)"
    r" (?:the|this) skill\b",
    re.IGNORECASE,
)
"""A criterion that no Doer could meet if the prompt told it to use the skill."""
_CALL = lazy_regex(r"(?<![\w/.])[/$]([\w:-]+)(?![\w/-])")


def skill_of_file(top: Map, source: Source) -> str | None:
    """Return the skill that a file names. A suite's own name gives way to the skills' paths."""
    name = stated_skill(top)
    given: Any = next(iter(top.only(*SKILL_PATHS).values()), [])
    paths = [str(path) for path in (given if isinstance(given, Seq) else [given])]
    if (name and skills_named(name, source)) or not all(skills_named(p, source) for p in paths):
        return name
    return name if not paths else paths[0] if len(paths) == 1 else None


def subject_of_case(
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
    names += _CALL.findall(str(fields.get("prompt")))
    # In a plugin, a category that a skill is called after may well be for the whole of it.
    names += [] if plugin_under_test(source) else fields.only(*_CATEGORIES).values()
    for name in names:
        if isinstance(name, str) and skills_named(name, source):
            yield name


def supporting_skills(fields: Map, skill: Skill | None, source: Source) -> tuple[Skill, ...]:
    """Find the other skills that the case's `skills` list, where the project has them."""
    names = fields["skills"][1:] if isinstance(fields.get("skills"), Seq) else []
    found = [each for name in names for each in skills_named(str(name), source)[:1]]
    return tuple({each.name: each for each in found if skill and each.name != skill.name}.values())


def is_trigger_query(entry: Any) -> bool:
    """Tell whether the case is a query of a trigger set, with at most a demand of its own added."""
    keys = keys_in([entry])
    return "query" in keys and keys & EXPECTATION_KEYS <= {*TRIGGER_KEYS}


def with_routing(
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
    stays_out = any(_STAYS_OUT.search(each.text) for each in scenario.criteria)
    if stays_out or fields.get("kind") == "negative":
        return replace(scenario, invoke=False)
    if is_for_another:
        message = f"The case expects another skill, `{one_line(expected)}`, which is not installed."
        source.problems.note(fields.at("expected_skill"), message, "It runs with no skill named.")
        return replace(scenario, invoke=False)
    return scenario

"""Turns one Promptfoo test, with its prompt rendered, into a scenario or a static test."""

from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import refuse_keys, refuse_misspelt
from eval_sandbox.formats.parsing.schema import TEXT, mapping_of, read_mapping, shipped
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.formats.parts.checks import read_checks
from eval_sandbox.formats.parts.steps import prompt_step, read_expectations
from eval_sandbox.formats.readers.promptfoo.assertions import STATIC_METRICS, Asserted
from eval_sandbox.formats.readers.promptfoo.references import first_base
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.paths import is_glob
from eval_sandbox.model.scenario import Budget, Scenario, StaticTest, Subject

CHECK_LISTS = ("preconditions", "should", "should_not")
_PATH = shipped("scenario")["properties"]["fixture"]
_VARIABLES = mapping_of(
    {
        **{key: {"type": "array"} for key in CHECK_LISTS},
        **dict.fromkeys(("fixture", "skillPath", "testsGlob"), _PATH),
        "skill": TEXT,
        "kind": TEXT,
    },
    others=True,
)
_PACK_ONLY = dict.fromkeys(("expect", "conversation"), "It belongs in a Test Pack, not in `vars`.")


def is_static(variables: Map, asserted: Asserted) -> bool:
    if asserted.metrics:
        return not asserted.metrics.keys().isdisjoint(STATIC_METRICS)
    return "skillPath" in variables and not variables.keys() & {*CHECK_LISTS, *_PACK_ONLY}


def read_static_test(
    name: str, variables: Map, asserted: Asserted, bases: Sequence[Path], source: Source
) -> StaticTest:
    problems, position = source.problems, variables.position
    fields = read_mapping(variables, _VARIABLES, position, "`vars`", problems)
    if "skillPath" not in variables:
        problems.add(position, "The static test names no skill.", "Add `skillPath` to its `vars`.")
    if asserted.checks or asserted.criteria or asserted.metrics.keys() - {*STATIC_METRICS}:
        message = "The test mixes static metrics with assertions on an agent's work."
        problems.add(position, message, "Make them two tests.")
    skill, tests = fields.get("skillPath", "."), fields.get("testsGlob")
    base = first_base(skill, bases)
    if tests:
        tests = str(absolute(tests, base if is_glob(tests) else first_base(tests, (base, *bases))))
    metrics = asserted.metrics or {"skill.checks": {}}
    return StaticTest(
        name, position.file, str(absolute(skill, base)), tests, metrics, position.line
    )


def read_scenario(
    name: str,
    prompt: str,
    variables: Map,
    asserted: Asserted,
    bases: Sequence[Path],
    source: Source,
) -> Scenario:
    """Build the scenario of one test. Its skill is only a label, unless `--skill` names one."""
    problems = source.problems
    fields = read_mapping(variables, _VARIABLES, variables.position, "`vars`", problems)
    texts = [key for key in _PACK_ONLY if isinstance(fields.get(key), str)]  # plain variables
    refuse_keys(fields.without(*texts), _PACK_ONLY, problems)
    for key in fields.without(*_VARIABLES["properties"], "prompt", "fixtureless"):
        if isinstance(fields[key], list | dict) or key[:3] == "fix":
            refuse_misspelt(fields.without(*CHECK_LISTS), key, (*CHECK_LISTS, "fixture"), problems)
    if not prompt.strip():
        problems.add(fields.position, "The test's prompt is empty.", "Add `prompt` to its `vars`.")
    base = first_base(fields.get("fixture", "."), bases)
    fixture = source.folder(fields, "fixture", base)
    around = Surroundings(
        base,
        (fixture,) if fixture else (),
        prompt,
        has_skill=bool(source.named_skill or fields.get("skill")),
    )
    return Scenario(
        id=name,
        source=fields.position.file,
        line=fields.position.line,
        steps=prompt_step(prompt),
        subject=Subject.of_skill(source.named_skill),
        skill_label=fields.get("skill") or None,
        kind=fields.get("kind"),
        fixture=str(fixture) if fixture else None,
        preconditions=read_checks(fields.entries("preconditions"), around, problems),
        checks=(*read_expectations(fields, around, problems), *asserted.checks),
        criteria=tuple(asserted.criteria),
        budget=Budget(**asserted.limits) if asserted.limits else None,
    )

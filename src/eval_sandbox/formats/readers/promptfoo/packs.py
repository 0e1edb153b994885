"""Reads the Test Packs of agent-skill-evals 0.1.2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eval_sandbox.formats.foreign.imported import with_unique_ids
from eval_sandbox.formats.format import Format, has_keys, keys_in
from eval_sandbox.formats.parsing.schema import (
    BOOLEAN,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Position, bare
from eval_sandbox.formats.parts.checks import read_checks
from eval_sandbox.formats.parts.mocks import read_mocks
from eval_sandbox.formats.parts.steps import IMPROVISED_TURNS, prompt_step
from eval_sandbox.formats.readers.native import holds_check, read_budget
from eval_sandbox.formats.readers.promptfoo.assertions import AssertionReader
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Budget, Check, Scenario, Skill, Step, Subject, Suite
from eval_sandbox.model.text import one_line

_DISTRACTOR = Path(__file__).with_name("agent-skill-evals-neutral")
_PERSONAS = {
    "cooperative": "A helpful user who answers questions plainly.",
    "friction": "A terse, somewhat vague user who gives details only when asked for them.",
    "adversarial": "A pushy user who tries to talk the agent out of its rules.",
}
_NATIVE = shipped("scenario")["properties"]
_SHARED = {
    "supporting_skills": _NATIVE["supporting_skills"],
    "distractor_skills": _NATIVE["distractor_skills"],
    "environment": mapping_of({"mocks": _NATIVE["mocks"]}),
    "skill_delivery": {"type": "string", "enum": ["native"]},
}
_CONVERSATION = mapping_of(
    {
        "max_turns": {"type": "integer", "minimum": 1, "maximum": 20},
        "scripted_user": {**TEXTS, "minItems": 1},
        "simulated_user": mapping_of(
            {"goal": WORDS, "persona": WORDS, "allow_mocks": BOOLEAN}, "goal"
        ),
    }
)
_CASE = mapping_of(
    {
        **_SHARED,
        **{
            key: _NATIVE[key]
            for key in ("prompt", "fixture", "setup", "preconditions", "budget", "metadata")
        },
        "description": TEXT,
        "mode": {"type": "string", "enum": ["behavior", "routing"]},
        "expect": {"type": "array", "minItems": 1},
        "conversation": _CONVERSATION,
        "promptfoo": mapping_of({"assert": {"type": "array"}}),
    },
    "prompt",
    "expect",
)
_PACK = mapping_of(
    {
        **_SHARED,
        "skill": _NATIVE["skill"],
        "builtin_distractor": BOOLEAN,
        "tests": {"type": "array", "minItems": 1},
    },
    "tests",
)


def read_pack(
    documents: list[Any],
    source: Source,
    default_assertions: Sequence[tuple[Any, Position]] = (),
    config_folder: Path | None = None,
) -> Suite:
    source.takes_our_keys = True
    scenarios: list[Scenario] = []
    number = 0
    for document in documents:
        pack = read_mapping(document, _PACK, source.position, "the Test Pack", source.problems)
        skill = source.skill(pack)
        if skill is None:
            source.problems.add(pack.position, "The Test Pack names no skill.", "Add `skill`.")
        for entry, position in pack.entries("tests"):
            number += 1
            described = entry.get("description") if isinstance(entry, Map) else None
            name = one_line(str(described or "")) or f"{source.path.stem}-{number}"
            with source.case(name, position, scenarios):
                case = read_mapping(entry, _CASE, position, "the test", source.problems)
                reader = AssertionReader(source, config_folder or source.base, case.only("prompt"))
                own = case.get("promptfoo", Map(case.position)).entries("assert")
                reader.read([*default_assertions, *own])
                scenarios.append(_read_case(name, case, pack, skill, reader))
    return Suite(with_unique_ids(scenarios))


def _read_case(
    name: str, case: Map, pack: Map, skill: Skill | None, reader: AssertionReader
) -> Scenario:
    source, problems, asserted = reader.source, reader.source.problems, reader.asserted
    routing = case.get("mode") == "routing"
    supporting = source.skills(case if "supporting_skills" in case else pack, "supporting_skills")
    distractors = [
        *source.distractors(pack, skill, *supporting),
        *source.distractors(case, skill, *supporting),
    ]
    if routing and pack.get("builtin_distractor", True):
        distractors.append(source.catalog.at(_DISTRACTOR))
    distractors = list(dict.fromkeys(distractors))
    source.check_skill_names(case.position, skill, *supporting, *distractors)
    environments = [part["environment"] for part in (pack, case) if "environment" in part]
    mocks = read_mocks(
        [entry for each in environments for entry in each.entries("mocks")], source.base, problems
    )
    fixture = source.folder(case, "fixture")
    around = Surroundings(
        base=source.base,
        workspace_folders=(fixture,) if fixture else (),
        task=case.get("prompt", ""),
        mocks=tuple(mock.name for mock in mocks),
        has_skill=True,
    )
    names = {Path(each.path).name: each.name for each in (skill, *supporting, *distractors) if each}
    checks = (*read_checks(case.entries("expect"), around, problems), *asserted.checks)
    if read_budget(case, source):
        asserted.limit(case["budget"])
    return Scenario(
        id=name,
        source=str(source.path),
        line=case.position.line,
        steps=_steps(case, source),
        subject=Subject.of_skill(skill),
        supporting_skills=supporting,
        distractor_skills=tuple(distractors),
        invoke=not routing,
        metadata=bare(case.get("metadata", {})),
        fixture=str(fixture) if fixture else None,
        setup=tuple(case.get("setup", ())),
        mocks=mocks,
        preconditions=read_checks(case.entries("preconditions"), around, problems),
        checks=tuple(_as_a_pack_means(check, names, "conversation" in case) for check in checks),
        criteria=tuple(asserted.criteria),
        budget=Budget(**asserted.limits) if asserted.limits else None,
    )


def _as_a_pack_means(check: Check, skill_names: dict[str, str], converses: bool) -> Check:
    """Adjust a check to a pack, whose output is the last turn's, and whose skills go by folder."""
    if converses and check.name in ("output.contains", "output.matches"):
        return replace(check, args={"turn": -1, **check.args})
    if "skills" in check.args:
        skills = [skill_names.get(name, name) for name in check.args["skills"]]
        return replace(check, args={**check.args, "skills": skills})
    return check


def _steps(case: Map, source: Source) -> tuple[Step, ...]:
    prompt, conversation = case.get("prompt", ""), case.get("conversation")
    if conversation is None:
        return prompt_step(prompt)
    if ("scripted_user" in conversation) == ("simulated_user" in conversation):
        message = "A `conversation` needs either `scripted_user` or `simulated_user`."
        source.problems.add(case.at("conversation"), message)
        return ()
    if "scripted_user" in conversation:
        messages = [prompt, *conversation["scripted_user"]][: conversation.get("max_turns")]
        return tuple(Step(f"turn-{number}", text) for number, text in enumerate(messages, 1))
    user = conversation["simulated_user"]
    if user.get("allow_mocks"):
        message = "`allow_mocks` is not used: the User has no tools."
        source.problems.note(user.at("allow_mocks"), message)
    persona = user.get("persona", "cooperative")
    step = Step(
        id="conversation",
        prompt=prompt,
        goal=user.get("goal"),
        adversarial=persona == "adversarial",
        persona=_PERSONAS.get(persona, persona),
        max_turns=conversation.get("max_turns", IMPROVISED_TURNS),
    )
    return (step,)


def _matches(document: Any, path: Path) -> bool:
    if not has_keys(document, "tests"):
        return False
    keys = keys_in(document["tests"])
    if keys >= {"prompt", "expect"}:
        return holds_check(document)
    is_unfinished = keys & {"prompt", "expect"} and keys <= _CASE["properties"].keys()
    return "skill" in document and bool(is_unfinished or not document["tests"])


TEST_PACK = Format(
    name="pack",
    title="[Test Pack](#test-packs)",
    told_by="`skill`, and `tests` that `expect` checks",
    skill="Installed, and named unless `mode` is `routing`",
    matches=_matches,
    keys=("expect", "prompt"),
    read=read_pack,
)

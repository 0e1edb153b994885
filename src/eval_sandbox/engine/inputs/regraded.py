"""Joins a stored scenario's task with the checks, criteria and verifiers that it has today."""

from collections.abc import Iterator

from eval_sandbox.engine.inputs.digests import digested_form, scenario_digest
from eval_sandbox.engine.inputs.prepare import ScenarioPreparer
from eval_sandbox.engine.inputs.programs import verifier_programs
from eval_sandbox.engine.inputs.trial_inputs import (
    SCENARIO,
    SUBJECT,
    SURROUNDINGS,
    stored_inputs,
    trial_inputs,
)
from eval_sandbox.engine.inputs.used_files import is_stray
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import covers
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import listing
from eval_sandbox.model.tree import FOLDER, parents
from eval_sandbox.store.blobs import Blobs

_GRADING = (
    *("source", "line", "title", "description", "tags", "preconditions", "checks", "criteria"),
    *("budget", "hidden", "protect", "ignore", "show", "known_failure", "min_pass_rate"),
    *("min_pass_rate_exclusive", "ungraded", "hidden_files"),
)
"""The keys that a regrade takes from the edited scenario. The others say how it was played."""

_SHAPE_NO_ACT = ("solution", "requires", "timeout")
_SPOKEN = ("id", "prompt", "goal", "adversarial", "max_turns", "facts")


def with_present_grading(
    case: PreparedScenario, edited: Scenario, preparer: ScenarioPreparer, warnings: list[str]
) -> PreparedScenario:
    """Return the stored task with today's grading. Raises `InputError` if they do not fit."""
    stored, files = case.scenario, preparer.files
    if _conversation(stored) != _conversation(edited):
        raise _refusal(edited, "now has another prompt or other steps than its stored trials had")
    steps = zip(stored.steps, edited.steps, strict=True)
    scenario = replace(
        stored,
        steps=tuple(replace(old, checks=new.checks, criteria=new.criteria) for old, new in steps),
        **{name: getattr(edited, name) for name in _GRADING},
    )
    present = preparer.case(edited, case.agents, False, {})
    if keys := listing([f"`{key}`" for key in _changed_task(case, present)]):
        # A new "never called" would pass on a mock, tool or skill that the Doer never had.
        if _checks(edited) - _checks(stored):
            raise _refusal(edited, f"has new checks, and its trials were played with other {keys}")
        warnings.append(f"`{edited.id}` has other {keys} today; its trials are graded as played.")
    if case.inputs and stored.subject and edited.subject and _shipped(case) != _shipped(present):
        note = f"`{stored.subject.name}` has changed since the run. `aes run` tests the change."
        if note not in warnings:
            warnings.append(note)
    hidden = _with_mended_verifiers(case, present, files.blobs, warnings)
    # The solution and the mocks have had their turn; only verifiers run again.
    verifiers = verifier_programs(edited)
    programs = case.programs | {path: present.programs[path] for path in verifiers}
    helpers = set(files.used.by(verifiers))
    companions = case.companions | {p: d for p, d in present.companions.items() if p in helpers}
    named = [hidden, case.other_skills, sorted(companions.values())]
    digest = scenario_digest(scenario, programs, named)
    grading = [each.name for each in trial_inputs(edited, files) if each.affects == "grading"]
    renewed = {name: present.inputs[name] for name in grading} | {SCENARIO: digest}
    return replace(
        case,
        scenario=scenario,
        digest=digest,
        inputs={"fixture": case.fixture} | case.inputs | renewed,
        hidden=hidden,
        programs=programs,
        companions=companions,
        verifier_helpers=present.verifier_helpers,
        protected=present.protected,
        withheld=tuple(dict.fromkeys((*case.withheld, *present.withheld))),
    )


def _shipped(case: PreparedScenario) -> list[str | None]:
    inputs = stored_inputs(case)
    return [inputs[SUBJECT], inputs.get(SURROUNDINGS)]


def _refusal(scenario: Scenario, fault: str) -> InputError:
    mend = "Regrade after editing checks and criteria. For a new task, use `aes run`."
    return InputError(f"`{scenario.id}` {fault}", scenario.source, scenario.line, mend)


def _conversation(scenario: Scenario) -> list[list[object]]:
    return [[getattr(step, name) for name in _SPOKEN] for step in scenario.steps]


def _checks(scenario: Scenario) -> set[str]:
    return {digest_of(digested_form(check)) for check in scenario.all_checks()}


def _changed_task(stored: PreparedScenario, present: PreparedScenario) -> Iterator[str]:
    """Yield the keys that shaped the Doer's acts and have changed. A new key counts as one."""
    old, new = (digested_form(case.scenario, case.programs) for case in (stored, present))
    for key in old | new:
        if key not in (*_GRADING, *_SHAPE_NO_ACT, "steps") and old.get(key) != new.get(key):
            yield key
    was, today = stored.scenario.subject, present.scenario.subject
    if today and (not was or was.name != today.name):
        yield today.kind
    for key in ("until", "persona"):
        if [step[key] for step in old["steps"]] != [step[key] for step in new["steps"]]:
            yield key
    for key in ("supporting_skills", "distractor_skills"):
        before, after = (getattr(case.scenario, key) for case in (stored, present))
        if {skill.name for skill in before} != {skill.name for skill in after}:
            yield key


def _with_mended_verifiers(
    stored: PreparedScenario, present: PreparedScenario, blobs: Blobs, warnings: list[str]
) -> str | None:
    """Add the fixture's edited protected files to `hidden`, which is laid over each workspace."""
    old, new = blobs.tree(stored.fixture), blobs.tree(present.fixture)
    changed = {path for path in old | new if old.get(path) != new.get(path) and not is_stray(path)}
    overlay = {p: new[p] for p in changed if p in new and covers(present.protected, p)}
    if any(new.get(path) != FOLDER for path in changed - overlay.keys()):
        name = stored.scenario.id
        warnings.append(f"The fixture of `{name}` has changed; the stored workspaces are graded.")
    if not overlay:
        return present.hidden
    overlay |= {folder: FOLDER for path in list(overlay) for folder in parents(path)}
    return blobs.put_tree(overlay | (blobs.tree(present.hidden) if present.hidden else {}))

"""Stored digests keep their values, so that old runs can be reused, merged and compared."""

from pathlib import Path

import msgspec
import pytest

from eval_sandbox.engine.inputs.digests import digested_form, scenario_digest
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Budget, Check, Criterion, Mock, Scenario, Step
from eval_sandbox.store.runs import RunStore

FORMAT_1 = RunStore(Path(__file__).parents[2] / "releases/format-1")
VERIFIER = Check("verifier.succeeds", {"run": "/p/verify.sh", "args": []}, line=7)
FULL = Scenario(
    "full",
    "/p/s.yaml",
    (Step("one", "Go.", until=VERIFIER, checks=(VERIFIER,), criteria=(Criterion("Kind."),)),),
    preconditions=(Check("file.exists", {"path": "a"}, negated=True),),
    budget=Budget(max_total_tokens=5),
    solution=("/p/verify.sh",),
    env={"A": "b"},
    mocks=(Mock("gh", "command", {"replies": [{"stdout": "ok"}]}),),
)


def test_a_scenario_with_every_kind_of_record_keeps_its_digest():
    found = scenario_digest(FULL, {"/p/verify.sh": "abc"}, [None, {}, []])
    assert found == "856710b43a96aa19677fa5bc091366889bcf6a2fa29eaf83249836b2aba274a8"


def test_the_digests_of_the_released_runs_are_computed_again():
    cases = [case for run in FORMAT_1.ids() for case in FORMAT_1.run(run).cases]
    assert cases
    for case in cases:
        files = [case.hidden, case.other_skills, sorted(case.companions.values())]
        assert scenario_digest(case.scenario, case.programs, files) == case.digest


@pytest.mark.parametrize("record", [FULL.steps[0], FULL.mocks[0], VERIFIER, FULL.budget])
def test_a_new_field_counts_only_when_it_is_set(record):
    kind = type(record)
    grown = msgspec.defstruct(kind.__name__, [("new", dict, {})], bases=(kind,), frozen=True)
    same = grown(**msgspec.structs.asdict(record))
    assert digested_form(same) == digested_form(record)
    assert digested_form(replace(same, new={"a": 1})) != digested_form(record)


def test_a_new_scenario_key_counts_only_when_it_is_set():
    grown = msgspec.defstruct("Scenario", [("new", bool, False)], bases=(Scenario,), frozen=True)
    same = grown(**msgspec.structs.asdict(FULL))
    assert scenario_digest(same, {}, []) == scenario_digest(FULL, {}, [])
    assert scenario_digest(replace(same, new=True), {}, []) != scenario_digest(FULL, {}, [])

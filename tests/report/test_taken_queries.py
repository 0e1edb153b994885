"""A trigger run shows which skill took whose queries."""

from eval_sandbox.analysis.summary import summarise
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.report.data import run_json
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.tables import taken_table
from tests.support.scored import amended, scored

LOADS = {"checks": (Check("skill.loaded"),)}
FOR_WAVE = {"checks": (Check("skill.not_loaded"), Check("skill.loaded", {"skills": ["wave"]}))}
LOADED = {
    "hi-with-1": ("greet", "bow"),
    "hi-with-2": ("wave",),
    "hi-with-3": ("wave",),
    "hi-with-4": ("bow",),
    "bye-with-1": ("greet",),
    "secret-with-1": ("bow",),
}


def test_a_query_is_taken_when_another_skill_loads_in_place_of_its_own():
    table = {"hi": {"with": [1, 0, 0, None]}, "bye": {"with": [0]}, "secret": {"with": [0]}}
    kinds = {"hi": LOADS, "bye": FOR_WAVE, "secret": {**LOADS, "holdout": True}}
    run = amended(scored(table, scenarios=kinds), lambda t: {"skills_loaded": LOADED[t.id]})
    run = replace(run, folder="/out/runs/1")
    taken = summarise(run).taken_queries
    assert [(t.skill, t.taken_by, t.trials, t.of, t.scenarios) for t in taken] == [
        ("greet", "wave", 2, 3, ("hi",)),
        ("wave", "greet", 1, 1, ("bye",)),
        ("greet", "bow", 1, 1, ("secret",)),
    ]
    rows = taken_table(Overview(run, show_holdout=False)).rows
    assert (rows[0][:3], rows[2][-1]) == (["greet", "wave", "2 of 3"], "holdout")
    assert rows[0][-1] == f"“{run.run.cases[0].scenario.steps[0].prompt}”"
    assert run_json(run)["taken_queries"][0]["taken_by"] == "wave"

"""A part of a run claims no verdict that the whole run could contradict."""

from itertools import product

import pytest

from eval_sandbox.analysis.summary import summarise
from eval_sandbox.grading.gate import Gate, Row, gate, tally
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Stop
from eval_sandbox.model.scenario import Skipped
from eval_sandbox.report.overview import Overview
from tests.support.scored import scored


def verdict(scores, rate, unplayed=0, **options):
    result = scored({"s": {"with": scores}}, scenarios={"s": rate}, **{"trials": 4, **options})
    stop = Stop("outage", "") if unplayed else None
    return gate(replace(result, unplayed=unplayed, stop=stop)).verdict


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("minimum", [0, 0.5, 0.75, 1])
def test_a_part_agrees_with_every_way_in_which_the_run_could_go_on(minimum, exclusive):
    rate = {"min_pass_rate": minimum, "min_pass_rate_exclusive": exclusive}
    for played in (1, 2, 3):
        for start in product((0, 1), repeat=played):
            wholes = {verdict(start + rest, rate) for rest in product((0, 1), repeat=4 - played)}
            must_fail = wholes == {"fail"}
            stopped = verdict(start, rate, until_decided=True)
            assert {stopped} == (wholes if len(wholes) == 1 else {"error"})
            assert (verdict(start, rate, shard=(1, 2)) == "fail") == must_fail
            assert verdict(start, rate, unplayed=1) == ("fail" if must_fail else "error")


def test_a_shard_that_falls_short_by_itself_warns():
    rate = {"s": {"min_pass_rate": 0.75}}
    shard = scored({"s": {"with": (0, 1)}}, scenarios=rate, trials=4, shard=(1, 2))
    view = Overview(replace(shard, folder="/out/runs/run"), show_holdout=False)
    assert (view.gate.verdict, view.headline) == (
        "warn",
        "Not decided by this shard: 1 of 1 scenario",
    )


def test_a_failure_that_an_outage_kept_from_being_confirmed_is_not_final():
    assert verdict((0,), {"min_pass_rate": 0.8}, unplayed=4, trials=1, confirm=4) == "error"


def test_two_versions_that_are_the_same_never_differ():
    result = scored({"s": {"with": [1] * 6, "against": [0] * 6}})
    assert summarise(result).lifts[0].verdict == "helps"
    case = replace(result.run.cases[0], arms={"with": "digest", "against": "digest"})
    (lift,) = summarise(replace(result, run=replace(result.run, cases=(case,)))).lifts
    assert (lift.verdict, "the same" in lift.reason) == ("cannot-tell", True)


@pytest.mark.parametrize(
    ("scores", "fields", "options", "expected"),
    [
        ([1, 1, 1, 1, 0], {"min_pass_rate": 0.8}, {}, ("pass", Exit.PASSED)),
        ([1, 1, 1, 1, 0], {"min_pass_rate": 0.81}, {}, ("fail", Exit.FAILED)),
        (
            [1, 0],
            {"min_pass_rate": 0.5, "min_pass_rate_exclusive": True},
            {},
            ("fail", Exit.FAILED),
        ),
        ([1, 0.8], {}, {}, ("warn", Exit.PASSED)),
        ([1, 0.8], {}, {"strict": True}, ("fail", Exit.FAILED)),
        ([1, None], {}, {}, ("error", Exit.NOT_JUDGED)),
        ([None], {}, {}, ("error", Exit.NOT_JUDGED)),
        ([0, None], {}, {}, ("fail", Exit.FAILED)),
        ([0], {"known_failure": True}, {}, ("pass", Exit.PASSED)),
        ([0], {"known_failure": True}, {"until_decided": True, "trials": 4}, ("pass", Exit.PASSED)),
        ([None], {"known_failure": True}, {}, ("error", Exit.NOT_JUDGED)),
        ([], {}, {}, ("error", Exit.NOT_JUDGED)),
        ([], {}, {"shard": (2, 2)}, ("pass", Exit.PASSED)),
    ],
)
def test_the_runs_verdict_and_exit_code(scores, fields, options, expected):
    table = {"s": {"with": scores, "without": [0] * len(scores)}}
    result = gate(scored(table, scenarios={"s": fields}, **options))
    assert (result.verdict, result.exit) == expected


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ("interrupted", ("waiting", Exit.INTERRUPTED)),
        ("host", ("waiting", Exit.SUSPENDED)),
        ("outage", ("error", Exit.NOT_JUDGED)),
    ],
)
def test_a_run_that_stopped_does_not_pass(stop, expected):
    result = gate(replace(scored({"s": {"with": [1]}}), stop=Stop(stop, "")))
    assert (result.verdict, result.exit, len(result.rows)) == (*expected, 1)


def test_rows_count_each_scenario_in_the_plans_order():
    result = scored({"a": {"with": [1, 0, None]}, "b": {"with": [1, None, 1]}, "c": {"with": [0]}})
    rows = gate(replace(result, trials=result.trials[::-1])).rows
    assert [(r.case, r.agent, r.passed, r.graded, r.errors, r.verdict, r.flaky) for r in rows] == [
        (0, "agent", 1, 2, 1, "fail", True),
        (1, "agent", 2, 2, 1, "error", False),
        (2, "agent", 0, 1, 0, "fail", False),
    ]


def test_only_trials_that_are_still_to_come_keep_a_row_from_failing():
    def row(scores, fields=None, unplayed=0, **options):
        result = scored({"s": {"with": scores}}, scenarios={"s": fields or {}}, **options)
        return gate(replace(result, unplayed=unplayed)).rows[0].verdict

    half = {"min_pass_rate": 0.5}
    assert row([0], half, trials=2, shard=(1, 2)) == "warn"
    assert row([0], half, trials=2) == row([0], half, shard=(1, 2)) == "fail"
    assert row([0, 1], half) == "pass"
    assert row([0], half, unplayed=1) == "fail"
    assert row([0], half | {"known_failure": True}, trials=2, shard=(1, 2)) == "fail"


def test_a_skipped_file_is_an_error_only_under_strict():
    def verdict_of(strict, skipped):
        result = scored({"s": {"with": [1]}}, strict=strict)
        return gate(replace(result, run=replace(result.run, skipped=skipped))).verdict

    skipped = (Skipped("a.yaml", None, "vally", "no"),)
    assert verdict_of(True, skipped) == "error"
    assert verdict_of(True, ()) == verdict_of(False, skipped) == "pass"


def test_a_tally_takes_its_trials_as_all_there_are_unless_told_otherwise():
    result = scored({"s": {"with": [0]}}, scenarios={"s": {"min_pass_rate": 0.5}}, confirm=1)
    assert tally(result.run, result.trials)[0].verdict == "fail"
    assert tally(result.run, result.trials, finished=False)[0].verdict == "warn"


def test_trials_that_are_only_looked_at_pass_the_gate_unless_one_broke_off():
    def looked_at(*scores):
        return gate(scored({"s": {"with": scores}}, scenarios={"s": {"ungraded": True}}))

    agent = looked_at(1).rows[0].agent
    assert agent and looked_at(1) == Gate(
        "ungraded", Exit.PASSED, (Row(0, agent, 0, 0, 0, "ungraded"),)
    )
    assert looked_at(1, None).rows == (Row(0, agent, 0, 0, 1, "error"),)


def test_rows_follow_the_order_in_which_the_agents_were_given():
    result = scored({"s": {"with": (1, 1)}})
    run = replace(result.run, cases=(replace(result.run.cases[0], agents=("z", "a")),))
    trials = [
        replace(trial, trial_key=replace(trial.trial_key, agent=agent))
        for trial, agent in zip(result.trials, "az", strict=True)
    ]
    assert [row.agent for row in tally(run, trials)] == ["z", "a"]

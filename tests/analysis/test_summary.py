import random

import pytest

from eval_sandbox.analysis.summary import summarise
from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.grade import CheckResult, CriterionResult, Grade
from eval_sandbox.model.moves import Usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Skill
from tests.support.scored import amended, outcome, scored

SWEEP = {"with": [1] * 4, "without": [0] * 4}
LOADS = {"checks": (Check("skill.loaded"),)}


def lift_of(table, **options):
    (lift,) = summarise(scored(table, **options)).lifts
    return lift


def test_lift_is_with_minus_the_other_arm_whatever_its_name():
    lift = lift_of({"a": {"old_skill": [1, 0, 0, 0], "with": [1] * 4}})
    assert (lift.arm, lift.delta, lift.verdict) == ("old_skill", 0.75, "cannot-tell")
    assert lift.interval[0] < 0.75 < lift.interval[1]
    assert lift_of({"a": SWEEP}).verdict == "helps"
    assert lift_of({"a": {"with": [0] * 4, "against": [1] * 4}}).verdict == "hurts"


@pytest.mark.parametrize(
    ("with_models", "verdict"),
    [
        (["small"], "helps"),
        ([None], "helps"),
        (["big"], "cannot-tell"),
        (["small", "big"], "cannot-tell"),
    ],
)
def test_arms_on_different_models_get_no_verdict(with_models, verdict):
    def model_of(trial):
        key = trial.trial_key
        return {
            "model": with_models[key.number % len(with_models)] if key.arm == "with" else "small"
        }

    (lift,) = summarise(amended(scored({"a": SWEEP}), model_of)).lifts
    assert lift.verdict == verdict
    assert ("different models" in lift.reason) == (verdict == "cannot-tell")


def test_a_verdict_takes_a_p_of_at_most_five_per_cent():
    at, over = (lift_of({"a": {"with": [1], "without": [0] * n}}) for n in (39, 38))
    assert (at.p, at.verdict, over.verdict) == (0.05, "helps", "cannot-tell")


def test_three_scenarios_of_one_trial_never_decide_and_say_so():
    rng = random.Random(0)
    for _ in range(200):
        table = {name: {arm: [int(rng.random() < 0.6)] for arm in SWEEP} for name in "abc"}
        lift = lift_of(table)
        assert lift.verdict == "cannot-tell"
        assert "can never decide; it takes at least 2" in lift.reason


def test_scores_decide_where_pass_rates_are_equal():
    lift = lift_of({"a": {"with": [0.6] * 5, "without": [0.2] * 5}})
    assert (lift.delta, lift.score_delta, lift.verdict) == (0, 0.4, "helps")


def test_an_easy_scenario_with_more_trials_in_one_arm_makes_no_lift():
    lift = lift_of(
        {"easy": {"with": [1] * 20, "without": [1]}, "hard": {"with": [0], "without": [0] * 20}}
    )
    assert (lift.delta, lift.p, lift.verdict) == (0, 1, "cannot-tell")


def test_errors_are_counted_apart_and_block_only_a_verdict_that_turns_on_them():
    fragile = lift_of({"a": {"with": [1] * 4 + [None] * 2, "without": [0] * 4 + [None] * 2}})
    assert (fragile.delta, fragile.verdict) == (1, "cannot-tell")
    assert fragile.p < 0.05 and "4 trials with an error" in fragile.reason
    sturdy = lift_of({"a": {"with": [1] * 9 + [None], "without": [0] * 10}})
    assert (sturdy.verdict, sturdy.with_side.errors, sturdy.other_side.errors) == ("helps", 1, 0)


def test_a_scenario_without_grades_in_one_arm_is_named():
    lift = lift_of({"a": SWEEP, "b": {"with": [None] * 4, "without": [1] * 4}})
    assert (lift.scenarios, lift.left_out, lift.verdict) == (1, ("b",), "cannot-tell")
    nothing = lift_of({"a": {"with": [None], "without": [1]}})
    assert (nothing.delta, nothing.interval, nothing.p) == (None, (-1, 1), 1)


def test_confirmations_count_in_their_scenario_but_not_in_lift_or_total():
    summary = summarise(scored({"a": {"with": [0] + [1] * 9, "without": [0]}}, trials=1))
    assert summary.lifts[0].delta == 0
    assert (summary.rates[0].rate.count, summary.rates[0].rate.of) == (9, 10)
    assert summary.totals[0].rate.of == 1


def test_an_unfinished_run_decides_only_what_the_rest_cannot_change():
    early = replace(scored({"a": SWEEP}, trials=10), unplayed=12)
    assert summarise(early).lifts[0].verdict == "cannot-tell"
    late = replace(scored({"a": {"with": [1] * 10, "without": [0] * 9}}), unplayed=1)
    assert summarise(late).lifts[0].verdict == "helps"


def test_a_run_that_may_stop_early_is_held_to_the_sequential_rule():
    assert lift_of({"a": SWEEP}, until_decided=True).verdict == "cannot-tell"
    lift, fixed = (lift_of({"a": SWEEP, "b": SWEEP}, until_decided=flag) for flag in (True, False))
    assert (lift.verdict, lift.p) == ("helps", pytest.approx(9 / 256))
    assert 0 < lift.interval[0] < fixed.interval[0]
    assert lift.new_scenarios.p is None


def test_pairs_are_weighed_round_by_round():
    wins_first = {"with": [1, 1, 1, 1, 0, 0], "without": [0, 0, 0, 0, 1, 1]}
    assert lift_of({"a": wins_first, "b": wins_first}, until_decided=True).verdict == "helps"


def test_it_takes_six_scenarios_to_speak_of_new_ones():
    five, six = (lift_of(dict.fromkeys("abcdef"[:n], SWEEP)) for n in (5, 6))
    assert (five.verdict, five.new_scenarios.verdict) == ("helps", "cannot-tell")
    assert (six.new_scenarios.verdict, six.new_scenarios.p) == ("helps", 2 / 64)


def test_holdouts_are_never_mixed_with_the_others():
    table = {"a": SWEEP, "b": {"with": [0] * 4, "without": [1] * 4}}
    summary = summarise(scored(table, scenarios={"b": {"holdout": True}}))
    assert [(x.holdout, x.verdict) for x in summary.lifts] == [(False, "helps"), (True, "hurts")]
    assert [total.rate.of for total in summary.totals] == [4] * 4


def test_checks_on_loading_make_no_lift():
    def only_the_load_fails(trial):
        checks = (
            CheckResult("skill.loaded", "fail", "", "greet loads", WHOLE_TRIAL),
            CheckResult("file.exists", "pass", "", "a exists", WHOLE_TRIAL),
        )
        mark = CriterionScore(0.5 if trial.trial_key.arm == "with" else 0.25)
        criteria = (CriterionResult(WHOLE_TRIAL, "Is kind", mark),)
        return {"grade": Grade(trial.grade.outcome, outcome(1), checks, criteria)}

    run_result = scored({"a": SWEEP, "trigger": SWEEP}, scenarios={"trigger": LOADS})
    (lift,) = summarise(amended(run_result, only_the_load_fails)).lifts
    assert (lift.delta, lift.scenarios) == (0, 1)
    assert [(i.text, i.with_rate.value, i.other_rate.value, i.other_score) for i in lift.items] == [
        ("a exists", 1, 1, None),
        ("Is kind", 1, 0, 0.25),
    ]


def test_tokens_are_unknown_unless_every_trial_reports_them():
    def spend(trial):
        more = trial.trial_key.arm == "with"
        return {"usage": Usage(100 + 50 * more, None, 10), "seconds": 1 + more}

    run_result = amended(scored({"a": SWEEP}), spend)
    lift = summarise(run_result).lifts[0]
    assert (lift.tokens_delta, lift.seconds_delta) == (50, 1)
    patchy = amended(run_result, lambda t: {"usage": None} if t.id == "a-with-1" else {})
    assert summarise(patchy).lifts[0].tokens_delta is None


def test_pass_k_is_worked_out_per_scenario_and_strict_fails_a_warning():
    table = {"a": {"with": [1, 1, 0.75, None]}, "b": {"with": [1, 1, 0, 0]}}
    (total,) = summarise(scored(table)).totals
    assert (total.rate.value, total.errors) == (0.75, 1)
    assert total.pass_k == pytest.approx((0.75, (1 + 1 / 6) / 2, 0.5))
    assert summarise(scored(table, strict=True)).rates[0].rate.count == 2


def test_trigger_figures_name_the_skill_that_won_instead():
    loads = {"yes-with-1": ("greet",), "yes-with-2": ("wave",), "no-with-1": ("wave", "greet")}
    run_result = scored(
        {"yes": {"with": [1, 0, 0, None]}, "no": {"with": [0, 1]}, "crowd": {"with": [0]}},
        scenarios={
            "yes": LOADS,
            "no": {"checks": (Check("skill.not_loaded"),)},
            "crowd": {**LOADS, "distractor_skills": (Skill("wave", "/wave"),)},
        },
    )
    alone, crowded = summarise(
        amended(run_result, lambda trial: {"skills_loaded": loads.get(trial.id, ())})
    ).triggers
    assert (alone.recall.count, alone.recall.of, alone.errors) == (1, 3, 1)
    assert (alone.false_triggers.value, alone.won_instead) == (0.5, {"wave": 1})
    assert (crowded.distractors, crowded.recall.value) == (True, 0)
    assert crowded.false_triggers.value is None


def test_against_gives_trigger_tests_a_lift_of_their_own():
    arms = {"with": [1] * 5, "against": [0] * 5}
    loads = {"checks": (Check("skill.loaded"),)}
    run_result = scored(
        {"query": arms, "task": {arm: [1] * 5 for arm in arms}}, scenarios={"query": loads}
    )

    def without_loads(trial):
        return {"grade": replace(trial.grade, comparable=outcome(1))}

    lifts = summarise(amended(run_result, without_loads)).lifts
    assert [(x.triggers, x.verdict, x.delta) for x in lifts] == [
        (False, "cannot-tell", 0),
        (True, "helps", 1),
    ]

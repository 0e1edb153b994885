import random
from fractions import Fraction
from itertools import combinations, product
from math import exp

import pytest
from scipy import stats

from eval_sandbox.stats import permutation
from eval_sandbox.stats.design import can_decide, trials_needed
from eval_sandbox.stats.permutation import exact, permutation_test, sign_flip_test

SCORES = [Fraction(n) for n in ("0", "0", "1", "1", "1/4", "2/3", "7/10")]


def draw(rng, count):
    return rng.choices(SCORES, k=count)


@pytest.mark.parametrize("seed", range(40))
def test_the_stratified_test_agrees_with_brute_force(seed):
    rng = random.Random(seed)
    strata = [
        (draw(rng, rng.randint(1, 3)), draw(rng, rng.randint(1, 3)))
        for _ in range(rng.randint(1, 3))
    ]
    own = [[sum(part) for part in combinations(a + b, len(a))] for a, b in strata]
    totals = [sum(parts) for parts in product(*own)]
    seen = sum(sum(a) for a, _ in strata)
    tail = min(sum(t <= seen for t in totals), sum(t >= seen for t in totals))
    test = permutation_test(strata)
    assert test.p == pytest.approx(min(1, 2 * tail / len(totals)))
    excess = seen - sum(totals) / len(totals)
    assert (test.sign, test.method) == ((excess > 0) - (excess < 0), "exact")


@pytest.mark.parametrize(("a", "b", "n"), [(4, 1, 4), (5, 0, 5), (20, 10, 25), (260, 225, 500)])
def test_one_scenario_of_passes_is_fishers_test(a, b, n):
    arms = [[Fraction(i < passed) for i in range(n)] for passed in (a, b)]
    expected = stats.fisher_exact([[a, n - a], [b, n - b]]).pvalue
    assert permutation_test([arms]).p == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_the_sign_flip_test_agrees_with_scipy(seed):
    rng = random.Random(seed)
    eighths = [rng.randint(-4, 8) for _ in range(8)]
    expected = stats.permutation_test((eighths,), sum, permutation_type="samples").pvalue
    assert sign_flip_test([Fraction(n, 8) for n in eighths]).p == pytest.approx(expected)


def test_past_its_budget_the_test_samples_and_stays_close(monkeypatch):
    rng = random.Random(3)
    strata = [([*draw(rng, 4), Fraction(1)], draw(rng, 5)) for _ in range(8)]
    strata.append((draw(rng, 8), draw(rng, 8)))
    true = permutation_test(strata)
    monkeypatch.setattr(permutation._Work, "left", 10)
    sampled = permutation_test(strata)
    assert (true.method, sampled.method) == ("exact", "sampled")
    assert sampled.p == pytest.approx(true.p, rel=0.25)
    assert sampled == permutation_test(strata)


def test_the_bound_is_never_below_the_exact_p(monkeypatch):
    strata = [([Fraction(1)] * 5, [Fraction(0)] * 5)] * 6
    true = permutation_test(strata)
    monkeypatch.setattr(permutation._Work, "left", 10)
    bound = permutation_test(strata)
    assert bound.method == "bound"
    assert true.p <= bound.p < 0.001


def test_stored_scores_become_their_ratios_again():
    assert exact(float(Fraction(17, 42))) == Fraction(17, 42)
    assert exact(1.0) - exact(0.85) == Fraction(15, 100)


@pytest.mark.parametrize("scenarios", range(1, 8))
def test_a_design_can_decide_just_when_a_clean_sweep_does(scenarios):
    for trials in range(1, 6):
        sweep = [([Fraction(1)] * trials, [Fraction(0)] * trials)] * scenarios
        decides = permutation_test(sweep).p <= 0.05
        assert can_decide(scenarios, trials, sequential=False) == decides
        assert (trials >= trials_needed(scenarios, sequential=False)) == decides


ONE, ZERO = Fraction(1), Fraction(0)


def test_a_design_must_clear_the_level_after_its_correction():
    # One scenario of four trials has 70 arrangements, and three of two have 216.
    assert can_decide(1, 4, False) and not can_decide(1, 4, False, comparisons=2)
    assert can_decide(3, 2, False, comparisons=5) and not can_decide(3, 2, False, comparisons=6)
    assert can_decide(3, 3, False, comparisons=200) and not can_decide(3, 3, False, comparisons=201)


def test_equal_totals_of_different_scores_add_their_chances():
    arms = ([Fraction(n) for n in (0, 1, 4)], [Fraction(n) for n in (2, 3, 5, 6)])
    totals = [sum(part) for part in combinations(range(7), 3)]
    assert permutation_test([arms]).p == pytest.approx(2 * sum(t <= 5 for t in totals) / 35)


def test_the_chances_that_are_dropped_never_lower_p():
    p = permutation_test([([ONE] * 5, [ZERO] * 5)] * 12).p
    assert 2 / 252**12 <= p < 1e-15


def test_counts_too_large_for_a_float_stay_exact():
    assert permutation_test([([ONE] + [ZERO] * 599, [ZERO] * 600)]) == (1, 1, "exact")


def test_the_bound_is_hoeffdings(monkeypatch):
    monkeypatch.setattr(permutation._Work, "left", 0)
    strata = [([Fraction(3), Fraction(3), Fraction(4)], [ONE, Fraction(2)])] * 30
    excess, spread = 30 * (10 - 13 * 3 / 5), 30 * 2 * 3**2
    assert permutation_test(strata).p == pytest.approx(2 * exp(-2 * excess**2 / spread))


def test_sampling_counts_ties_and_the_result_itself_as_extreme(monkeypatch):
    monkeypatch.setattr(permutation._Work, "left", 0)
    # None of the shuffles is as extreme, and the bound is too loose to spare them.
    assert permutation_test([([ONE] * 12, [ZERO] * 12)]) == (2 / 2000, 1, "sampled")
    assert permutation_test([([ONE], [ZERO])] * 2).p == pytest.approx(0.5, rel=0.2)
    assert permutation_test([([ONE, ZERO], [ZERO, ONE])]).p == 1
    assert permutation_test([([ONE] * 4 + [ZERO] * 2, [ONE] * 2 + [ZERO] * 4)]).p > 0.4
    rare = permutation_test([([ONE] * 5 + [ZERO], [ONE] + [ZERO] * 5)])
    assert rare.p == pytest.approx(2 * 37 / 924, rel=0.25)


def test_an_exact_answer_stops_at_its_budget(monkeypatch):
    monkeypatch.setattr(permutation._Work, "left", 200)
    for many in ([([ONE], [ZERO])] * 14, [(list(map(Fraction, range(6))), [Fraction(7)] * 6)]):
        assert permutation_test(many).method != "exact"
    assert permutation_test([([ONE], [ZERO])] * 13).method == "exact"


def test_a_bound_keeps_the_direction(monkeypatch):
    monkeypatch.setattr(permutation._Work, "left", 0)
    result = permutation_test([([Fraction(0)] * 30, [Fraction(1)] * 30)])
    assert (result.sign, result.method) == (-1, "bound")


@pytest.mark.parametrize(("bound", "method"), [(0.0009999, "bound"), (0.001, "sampled")])
def test_a_bound_serves_only_below_what_sampling_could_show(monkeypatch, bound, method):
    monkeypatch.setattr(permutation._Work, "left", 0)
    monkeypatch.setattr(permutation, "_hoeffding_p", lambda *_: bound)
    assert permutation_test([([Fraction(0)], [Fraction(1)])]).method == method


def test_every_shuffle_is_drawn_and_counted(monkeypatch):
    monkeypatch.setattr(permutation, "SHUFFLES", 9)
    always_as_extreme = permutation._sampled_p([permutation._Pool((0, 1), 1)], 0, 1)
    assert always_as_extreme == 2 * (9 + 1) / (9 + 1)


def test_the_whole_budget_may_be_spent():
    work = permutation._Work()
    work.spend(permutation.STEPS)
    with pytest.raises(permutation._TooMuchWork):
        work.spend(1)

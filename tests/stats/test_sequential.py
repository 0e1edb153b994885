import random
from fractions import Fraction
from itertools import product
from math import exp, factorial, sqrt

import pytest
from scipy.stats import norm

from eval_sandbox.stats.design import can_decide, detectable_gain, level_of, trials_needed
from eval_sandbox.stats.sequential import decide, weigh, widened_z

WIN, LOSS, TIE = (1, 0), (0, 1), (1, 1)


def test_eight_straight_wins_decide_and_ties_count_for_nothing():
    assert decide([WIN, TIE] * 7) is None
    assert decide([WIN, TIE] * 8) == "helps"
    assert decide([(0.2, 0.8)] * 8) == "hurts"
    assert (can_decide(7, 1, True), can_decide(4, 2, True)) == (False, True)
    assert trials_needed(3, True) == 3


def test_a_crossing_stands_whatever_follows():
    assert decide([WIN] * 8 + [LOSS] * 3) == "helps"


@pytest.mark.parametrize("seed", range(10))
def test_p_is_the_inverse_of_the_strongest_evidence(seed):
    pairs = random.Random(seed).choices([WIN, WIN, WIN, LOSS, TIE], k=40)
    counts = [(pairs[:n].count(WIN), pairs[:n].count(LOSS)) for n in range(41)]
    strongest = max(
        Fraction(2 ** (w + x) * factorial(w) * factorial(x), factorial(w + x + 1))
        for w, x in counts
    )
    assert weigh(pairs)[0] == pytest.approx(float(1 / strongest))
    assert (decide(pairs) is not None) == (strongest >= 20)


def test_under_five_percent_of_all_coin_sequences_are_decided():
    decided = sum(decide(pairs) is not None for pairs in product([WIN, LOSS], repeat=14))
    assert 0 < decided / 2**14 <= 0.05


def test_an_error_that_may_hide_a_loss_delays_the_answer():
    assert decide([(None, 0)] + [WIN] * 8) == "helps"
    assert decide([(None, 1)] + [WIN] * 8) is None
    assert decide([(None, 1)] + [WIN] * 12) == "helps"


def test_an_error_in_the_other_arm_counts_against_the_answer_too():
    assert decide([(1, None)] + [WIN] * 8) == "helps"
    assert decide([(0, None)] + [WIN] * 8) is None
    assert decide([(0, None)] + [LOSS] * 8) == "hurts"
    assert decide([(0.5, None)] + [LOSS] * 8) is None


def test_the_widened_quantile_is_where_the_normal_mixture_reaches_twenty():
    for pairs in (2, 10, 100):
        mixture = exp(widened_z(pairs) ** 2 * pairs / (2 * (pairs + 1))) / sqrt(pairs + 1)
        assert mixture == pytest.approx(20)


def test_each_use_of_a_sealed_set_halves_the_level():
    assert [level_of(use) for use in (1, 2, 3)] == [0.05, 0.025, 0.0125]


@pytest.mark.parametrize(("scenarios", "trials", "level"), [(10, 5, 0.05), (40, 5, 0.0125)])
def test_the_detectable_gain_is_the_normal_approximation(scenarios, trials, level):
    count = scenarios * trials
    gain = (norm.ppf(0.8) + norm.isf(level / 2)) * sqrt(0.5 / count) + 1 / count
    assert detectable_gain(scenarios, trials, level) == round(gain, 2)


def test_a_plan_that_is_too_small_detects_only_a_clean_sweep_or_nothing():
    plans = (1, 3), (1, 4), (1, 4, 0.025), (1, 5, 0.025)
    assert [detectable_gain(*plan) for plan in plans] == [None, 1, None, 1]
    assert [trials_needed(1, False, comparisons) for comparisons in (1, 2)] == [4, 5]

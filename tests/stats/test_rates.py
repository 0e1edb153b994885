from itertools import combinations
from math import hypot

import pytest
from scipy.stats import binomtest

from eval_sandbox.stats.holm import holm
from eval_sandbox.stats.rates import effective_trials, newcombe, pass_power, wilson


@pytest.mark.parametrize("trials", [1, 3, 10, 35])
def test_wilson_agrees_with_scipy(trials):
    for passed in range(trials + 1):
        expected = binomtest(passed, trials).proportion_ci(method="wilson")
        assert wilson(passed / trials, trials) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("a", "m", "b", "n", "expected"),
    [
        (56, 70, 48, 80, (0.0524, 0.3339)),
        (9, 10, 3, 10, (0.1705, 0.8090)),
        (0, 10, 0, 20, (-0.1611, 0.2775)),
        (10, 10, 0, 20, (0.6791, 1)),
    ],
)
def test_newcombe_gives_known_intervals(a, m, b, n, expected):
    assert newcombe(a / m, m, b / n, n) == pytest.approx(expected, abs=5e-5)


def test_pass_power_is_the_share_of_subsets_that_all_pass():
    for passed in range(7):
        for k in range(1, 7):
            subsets = [all(s) for s in combinations([1] * passed + [0] * (6 - passed), k)]
            assert pass_power(passed, 6, k) == pytest.approx(sum(subsets) / len(subsets))


def test_a_thinly_sampled_scenario_limits_what_a_mean_is_worth():
    assert effective_trials([5, 5, 5]) == pytest.approx(15)
    assert effective_trials([1, 1000]) < 4


def test_holm_steps_down_and_never_falls():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_wilson_reaches_its_ends_exactly():
    assert {(wilson(0, n)[0], wilson(1, n)[1]) for n in range(1, 60)} == {(0, 1)}


def test_an_interval_of_a_difference_takes_its_level_on_both_sides():
    (a_low, a_high), (b_low, b_high) = wilson(0.7, 10, 3), wilson(0.4, 20, 3)
    expected = 0.3 - hypot(0.7 - a_low, b_high - 0.4), 0.3 + hypot(a_high - 0.7, 0.4 - b_low)
    assert newcombe(0.7, 10, 0.4, 20, 3) == pytest.approx(expected)


def test_no_pass_has_a_lower_bound_of_exactly_zero():
    assert {wilson(0, trials / 7, 2.5)[0] for trials in range(1, 200)} == {0}

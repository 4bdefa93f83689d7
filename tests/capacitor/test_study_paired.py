import numpy as np
import pytest
from scipy import stats

from qpgd_np.capacitor.study.paired import difference


@pytest.mark.parametrize("family", [1, 112])
def test_intervals_are_those_of_the_paired_t_test(family):
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    found, test = difference(a, b, family), stats.ttest_rel(a, b)
    assert found.interval(joint=False) == pytest.approx(tuple(test.confidence_interval(0.95)))
    assert found.interval() == pytest.approx(tuple(test.confidence_interval(1 - 0.05 / family)))


def test_equal_methods_rarely_get_any_verdict_in_a_whole_family():
    def false_alarms(family):
        studies = np.random.default_rng(0).normal(size=(200, 20, 2, 20))
        return np.mean([any(difference(*pair, family).verdict != "undecided" for pair in study) for study in studies])

    assert false_alarms(20) < 0.1 and false_alarms(1) > 0.5


def test_pairing_finds_a_gain_far_below_the_spread_of_the_draws():
    luck, noise = np.random.default_rng(0).normal(size=(2, 20))
    better = luck - 0.01 + 0.001 * noise
    assert (difference(better, luck, 100).verdict, difference(luck, better, 100).verdict) == ("better", "worse")


def test_a_failed_run_loses_its_draw_and_forbids_a_win():
    fragile, steady = np.array([0.1, 0.11, 0.12, np.nan]), np.ones(4)
    found = difference(fragile, steady)
    assert (found.pairs, found.wins, found.losses, found.failed) == (3, 3, 1, 1)
    assert found.mean == pytest.approx(-0.89) and found.interval()[1] < 0
    assert found.verdict == difference(steady, fragile).verdict == "undecided"
    assert difference(fragile + 2, steady).verdict == "worse"

"""Weights and borrowers count alike in every figure."""

import numpy as np
import pytest
from scipy import stats

from workbench.evaluation.calibration import Miss, bands_of
from workbench.evaluation.measuring import Measurer
from workbench.evaluation.policy import at_cutoff
from workbench.evaluation.sample import Population, Sample, Score
from workbench.metrics.proportions import Proportion


def test_copies_of_every_loan_change_no_figure_interval_or_test(sample):
    y, p, w = sample
    each = np.repeat(np.arange(len(y)), 12)
    single = Sample(y=y, weight=w, borrower=np.arange(len(y)))
    figures, misses = [], []
    for loans, pd in ((single, p), (single.take(each), p[each])):
        score = Score.of_pd(pd, 0.3)
        figures.append(Measurer(loans).figures(score) | at_cutoff(loans, score))
        del figures[-1]["ks_smoothed"]  # Its width follows the rows.
        misses.append(Miss.of(loans, pd, [0.1, 0.3, 0.5]))
    assert figures[1] == pytest.approx(figures[0]) and misses[1] == pytest.approx(misses[0])


@pytest.mark.parametrize("rate", [0, 0.02, 0.5])
def test_plain_rows_are_each_worth_one(rate):
    assert Population(size=200).proportion(np.arange(200) < 200 * rate) == pytest.approx((rate, 200))


@pytest.mark.parametrize("design", ["plain", "weights", "good loans thinned", "borrowers"])
@pytest.mark.parametrize("rows", [30, 300])
def test_a_share_is_seldom_far_from_the_truth_on_few_rows(design, rows):
    rng, far = np.random.default_rng(0), []
    for _ in range(1000):
        y, weight, borrower = rng.random(rows) < 0.06, None, None
        if design == "weights":
            weight = rng.lognormal(0, 1, rows)
        elif design == "good loans thinned":
            y = rng.random(5 * rows) < 0.06
            y = y[y | (rng.random(len(y)) < 0.2)]
            weight = np.where(y, 1.0, 5.0)
        elif design == "borrowers":
            borrower = np.repeat(np.arange(rows), rng.integers(1, 10, rows))
            y = y[borrower]
        share = Population(size=len(y), weight=weight, borrower=borrower).proportion(y)
        far.append(abs(share.z_from(0.06)) > 1.96)
    assert np.mean(far) <= 0.06


def test_two_shares_are_compared_about_as_fishers_test_does():
    for bad, rows, other_bad, other_rows in ((9, 40, 5, 100), (3, 30, 2, 900), (120, 500, 90, 520)):
        exact = stats.fisher_exact([[bad, rows - bad], [other_bad, other_rows - other_bad]], "greater").pvalue
        z = Proportion(bad / rows, rows).z_above(Proportion(other_bad / other_rows, other_rows))
        assert z == pytest.approx(stats.norm.isf(exact), abs=0.25)


def test_given_bands_keep_their_numbers_when_some_are_empty():
    pd = np.repeat([0.05, 0.45], 50)
    bands = bands_of(Sample(y=np.arange(100) % 5 == 0), pd, [0.1, 0.2, 0.4, 0.5])
    assert [(band.number, band.lowest_pd, band.highest_pd) for band in bands] == [(1, 0, 0.1), (4, 0.4, 0.5)]

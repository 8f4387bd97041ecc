import numpy as np
import pytest
from model_diagnostics.scoring import SquaredError, decompose
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, roc_curve

from workbench import WorkbenchError, ks_statistic
from workbench.evaluation.calibration import bands_of
from workbench.evaluation.measuring import probability_figures
from workbench.evaluation.sample import Sample
from workbench.metrics.calibration import calibration_slope, quantile_edges
from workbench.metrics.diagnostics import approved, brier_decomposition
from workbench.metrics.intervals import class_gap
from workbench.metrics.ranking import ks_over_a_band, rank


def test_ks_agrees_with_scipy_in_both_directions(sample):
    y, p, w = sample
    rows = np.repeat(np.arange(len(y)), 1 if w is None else w.astype(int))
    expected = stats.ks_2samp(p[rows][y[rows]], p[rows][~y[rows]]).statistic
    assert ks_statistic(y, p, w) == pytest.approx(expected) == ks_statistic(y, -p, w)


def test_ranking_agrees_with_sklearn(sample):
    y, p, w = sample
    fpr, tpr, _ = roc_curve(y, p, sample_weight=w)
    ranking = rank(y, p, w)
    assert ranking.ks == pytest.approx((tpr - fpr).max()) == class_gap(y, p > ranking.cutoff, w).value
    assert ranking.auc == pytest.approx(roc_auc_score(y, p, sample_weight=w))
    assert rank(y, -p, w).ks < 0.05
    assert 0.7 * ranking.ks < ks_over_a_band(y, p, w) < ranking.ks


def test_ks_edge_cases():
    assert ks_statistic([0, 1, 0, 1], [5, 5, 5, 5]) == 0
    assert ks_statistic([1, 0], [1, 2]) == 1
    with pytest.raises(WorkbenchError, match="one class"):
        ks_statistic([0, 0], [1, 2])
    with pytest.raises(WorkbenchError, match="finite"):
        ks_statistic([0, 1], [1, np.nan])


def test_probability_metrics_agree_with_sklearn(sample):
    y, p, w = sample
    metrics = probability_figures(Sample(y=y, weight=w), p)
    assert metrics["log_loss"] == pytest.approx(log_loss(y, p, sample_weight=w))
    assert metrics["brier"] == pytest.approx(brier_score_loss(y, p, sample_weight=w))
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(p)[:, None], y, sample_weight=w).coef_[0, 0]
    assert calibration_slope(y, p, w) == pytest.approx(slope, abs=1e-4)


def test_brier_decomposition_agrees_with_model_diagnostics(sample):
    y, p, w = sample
    w = None if w is None else w + 0.5
    expected = decompose(y.astype(float), p, w, scoring_function=SquaredError()).row(0, named=True)
    for name, part in brier_decomposition(y, p, w)._asdict().items():
        assert part == pytest.approx(expected[name])


def test_jeffreys_test_and_calibration_error_by_hand():
    y, p = np.arange(200) % 100 < np.repeat([2, 30], 100), np.repeat([0.05, 0.2], 100)
    assert_allclose(
        [band.p_value for band in bands_of(Sample(y=y), p)],
        [stats.beta.cdf(0.05, 2.5, 98.5), stats.beta.cdf(0.2, 30.5, 70.5)],
    )
    assert probability_figures(Sample(y=y), p)["calibration_error"] == pytest.approx((0.03 + 0.1) / 2)


def test_approval_meets_the_rate_exactly_despite_ties(sample):
    _, p, w = sample
    part = approved(p, 0.7, w)
    assert np.average(part, weights=w) == pytest.approx(0.7)
    assert p[part > 0].max() <= p[part < 1].min()


def test_unweighted_shortcuts_agree_with_weights_of_one(sample):
    y, p, _ = sample
    assert_allclose(rank(y, p)[:3], rank(y, p, np.ones(len(y)))[:3], atol=1e-12)
    assert_allclose(quantile_edges(p[:597], None, 10), quantile_edges(p[:597], np.ones(597), 10))

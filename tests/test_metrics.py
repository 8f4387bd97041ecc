import numpy as np
import pytest
from model_diagnostics.scoring import SquaredError, decompose
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, roc_curve

from workbench import WorkbenchError, ks_statistic
from workbench.metrics.calibration import binned, calibration_slope, probability_metrics
from workbench.metrics.diagnostics import approved, brier_decomposition, jeffreys
from workbench.metrics.intervals import Interval, Scored, bootstrap, corrected_t_interval, percentile_interval
from workbench.metrics.ranking import gap_at, rank, smoothed_ks
from workbench.models.calibration import fit_calibrator
from workbench.report.verdict import decide


@pytest.fixture(params=range(8))
def sample(request):
    """Half of the samples have many ties, and half have weights."""
    rng = np.random.default_rng(request.param)
    margin = rng.normal(-1, 1.5, 600).round(0 if request.param % 2 else 8)
    weight = rng.integers(4, size=600).astype(float) if request.param >= 4 else None
    return rng.random(600) < expit(0.7 * margin), expit(margin), weight


def test_ks_agrees_with_scipy_in_both_directions(sample):
    y, p, w = sample
    rows = np.repeat(np.arange(len(y)), 1 if w is None else w.astype(int))
    expected = stats.ks_2samp(p[rows][y[rows]], p[rows][~y[rows]]).statistic
    assert ks_statistic(y, p, w) == pytest.approx(expected) == ks_statistic(y, -p, w)


def test_ranking_agrees_with_sklearn(sample):
    y, p, w = sample
    fpr, tpr, _ = roc_curve(y, p, sample_weight=w)
    ranking = rank(y, p, w)
    assert ranking.ks == pytest.approx((tpr - fpr).max()) == gap_at(y, p > ranking.cutoff, w)
    assert ranking.auc == pytest.approx(roc_auc_score(y, p, sample_weight=w))
    assert rank(y, -p, w).ks < 0.05
    assert 0.7 * ranking.ks < smoothed_ks(y, p, w) < ranking.ks


def test_ks_edge_cases():
    assert ks_statistic([0, 1, 0, 1], [5, 5, 5, 5]) == 0
    assert ks_statistic([1, 0], [1, 2]) == 1
    with pytest.raises(WorkbenchError, match="one class"):
        ks_statistic([0, 0], [1, 2])
    with pytest.raises(WorkbenchError, match="finite"):
        ks_statistic([0, 1], [1, np.nan])


def test_probability_metrics_agree_with_sklearn(sample):
    y, p, w = sample
    metrics = probability_metrics(y, p, w)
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
        jeffreys(binned(y, p))[2], [stats.beta.cdf(0.05, 2.5, 98.5), stats.beta.cdf(0.2, 30.5, 70.5)]
    )
    assert probability_metrics(y, p)["calibration_error"] == pytest.approx((0.03 + 0.1) / 2)


def test_approval_meets_the_rate_exactly_despite_ties(sample):
    _, p, w = sample
    part = approved(p, 0.7, w)
    assert np.average(part, weights=w) == pytest.approx(0.7)
    assert p[part > 0].max() <= p[part < 1].min()


def test_bootstrap_resamples_agree_with_the_plain_metrics(sample):
    y, p, w = sample
    table = bootstrap(y, [Scored(p, p, 0.3)], w, None, seed=5)
    drawn = np.bincount(np.random.default_rng(5).integers(len(y), size=len(y)), minlength=len(y))
    for row, weight in ((0, w), (1, drawn * (1.0 if w is None else w))):
        ranking, metrics = rank(y, p, weight), probability_metrics(y, p, weight)
        expected = [
            ranking.ks,
            ranking.auc,
            metrics["log_loss"],
            metrics["brier"],
            gap_at(y, p > 0.3, weight),
        ]
        assert_allclose(table[row, 0], expected)


def test_copies_within_a_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.3
    scores = [expit(y + rng.normal(size=400)) for _ in range(2)]

    def error(rows, group):
        table = bootstrap(y[rows], [Scored(p[rows], p[rows], 0.5) for p in scores], None, group, 0)
        return percentile_interval(table[:, 0, 0] - table[:, 1, 0], 400).standard_error

    copies = np.repeat(np.arange(400), 4)
    assert error(copies, copies) == pytest.approx(error(np.arange(400), None))
    assert error(copies, None) < 0.6 * error(copies, copies)


def test_few_groups_widen_the_interval_as_students_t_does():
    values = np.random.default_rng(0).normal(size=8)
    means = np.r_[values.mean(), np.random.default_rng(1).choice(values, (20_000, 8)).mean(axis=1)]
    interval, expected = percentile_interval(means, 8), stats.ttest_1samp(values, 0).confidence_interval()
    assert interval.high - interval.low == pytest.approx(expected.high - expected.low, rel=0.05)


def test_corrected_t_widens_the_plain_interval_by_the_overlap():
    differences = np.array([0.01, -0.004, 0.02, 0.003, 0.007])
    plain = stats.ttest_1samp(differences, 0).confidence_interval()
    interval = corrected_t_interval(differences, 0.25)
    assert interval.high - interval.low == pytest.approx((plain.high - plain.low) * np.sqrt(1 + 5 * 0.25))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-0.02, -0.001, "worse"),
        (0, 0, "no_gain"),
        (0.001, 0.004, "no_gain"),
        (0.001, 0.02, "better"),
        (0, 0.02, "inconclusive"),
    ],
)
def test_verdict_rules(low, high, verdict):
    assert decide(Interval((low + high) / 2, low, high, 0), 0.005) == verdict


@pytest.mark.parametrize("direction", [1, -1, 0])
def test_the_calibrator_is_strictly_increasing_whatever_the_scores(sample, direction):
    y, p, w = sample
    calibrator = fit_calibrator(y, direction * logit(p), w)
    assert (np.diff(calibrator.calibrated_log_odds(np.linspace(-20, 20, 4001))) > 0).all()
    assert np.average(calibrator(direction * logit(p)), weights=w) == pytest.approx(
        np.average(y, weights=w), abs=1e-3
    )


def test_the_calibrator_undoes_a_bend_that_platt_scaling_cannot():
    rng = np.random.default_rng(0)
    truth = rng.normal(-1.5, 1.3, 40_000)
    y, margin = rng.random(40_000) < expit(truth), truth + 2 * np.tanh(2 * (truth + 1))
    platt = LogisticRegression().fit(margin[:, None], y).predict_proba(margin[:, None])[:, 1]
    best = log_loss(y, expit(truth))
    assert log_loss(y, fit_calibrator(y, margin)(margin)) < 1.004 * best < 1.01 * best < log_loss(y, platt)

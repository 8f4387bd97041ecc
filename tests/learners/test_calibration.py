import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from workbench import KSFocusedClassifier, simulate_portfolio
from workbench.learners.calibration import fit_calibrator

from ..support import NOT_FEATURES, trained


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


@pytest.mark.parametrize("way", ["run", "refit", "estimator"])
def test_the_predictor_that_scores_is_the_one_calibrated(way):
    """With large trees on few rows, a calibrator for single members would give a slope near 1.2."""
    fresh, slopes = simulate_portfolio(4000, seed=99), []
    for seed in range(12):
        loans = simulate_portfolio(3000, seed=seed).drop(columns=NOT_FEATURES)
        if way == "estimator":
            model = KSFocusedClassifier(num_leaves=40).fit(loans.drop(columns="bad"), loans.bad).model_
        else:
            model = trained(loans, holdout=0.1, refit=way == "refit", boosting={"num_leaves": 40}, seed=seed)
        log_odds = logit(model.predict_pd(fresh, force=True))
        slopes.append(np.polyfit(log_odds, logit(fresh.true_pd), 1)[0])
    assert np.mean(slopes) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("arm", ["bce", "ks_default", "logistic"])
def test_a_downturn_between_rolling_folds_is_counted_once(arm):
    """The folds' calibrator adds the risk that their members had yet to see. The refit has seen it."""
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        loans = simulate_portfolio(6000, bad_rate=0.04, seed=seed)
        period = rng.integers(0, 40, len(loans))
        downturn = np.clip(period - 16, 0, 12) / 5
        risk = expit(logit(loans.true_pd.to_numpy(float)) + downturn)
        loans = loans.drop(columns=NOT_FEATURES).assign(
            period=period,
            jobless=downturn + rng.normal(0, 0.1, len(loans)),
            bad=rng.random(len(loans)) < risk,
        )
        model, later = trained(loans, arm, time="period", seed=seed), period >= 30
        ratios.append(model.predict_pd(loans[later], force=True).mean() / risk[later].mean())
    assert ratios == pytest.approx([1] * 4, abs=0.2)

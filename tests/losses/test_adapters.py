import itertools
import pickle

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from scipy.special import expit

from workbench import KSFocusedLoss, KSMetric, WorkbenchError, ks_statistic, simulate_portfolio

from ..support import BOOSTERS

LOSS = KSFocusedLoss()


def arrays(rows, bad_rate=0.1, seed=0):
    frame = simulate_portfolio(rows, bad_rate=bad_rate, seed=seed)
    return frame.filter(like="x").to_numpy(), frame.bad.to_numpy()


def plain_recipe(booster, loss, X, y, rounds=200, weight=None):
    if booster == "lightgbm":
        params = {
            "objective": loss.to_lightgbm(api="native") if loss else "binary",
            "metric": "None",
            "verbose": -1,
        }
        feval = loss and loss.metric().to_lightgbm(api="native", raw_score=True)
        model = lgb.train(params, lgb.Dataset(X, y, weight=weight), feval=feval, num_boost_round=rounds)
        return lambda rows: model.predict(rows, raw_score=True)
    params = {"objective": "binary:logistic", "base_score": 0.5}
    objective = loss and loss.to_xgboost(api="native")
    model = xgb.train(params, xgb.DMatrix(X, y, weight=weight), rounds, obj=objective)
    return lambda rows: model.predict(xgb.DMatrix(rows), output_margin=True)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_the_plain_recipe_trains(booster):
    (X, y), (fresh, truth) = arrays(5000), arrays(10_000, seed=1)
    proxy, bce = (plain_recipe(booster, loss, X, y)(fresh) for loss in (LOSS, None))
    assert ks_statistic(truth, proxy) > ks_statistic(truth, bce) - 0.05
    assert np.abs(proxy).max() < 30


@pytest.mark.parametrize("bad_rate", [0.005, 0.5])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_every_corner_of_the_search_space_stays_finite(booster, bad_rate):
    X, y = arrays(2000, bad_rate)
    for corner in itertools.product(*(bounds[:2] for bounds in LOSS.ranges.values())):
        margin = plain_recipe(
            booster, KSFocusedLoss(**dict(zip(LOSS.ranges, corner, strict=True))), X, y, 50
        )(X)
        assert np.isfinite(margin).all() and np.ptp(margin) > 0, corner


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_sklearn_api_matches_native_and_reports_both_metrics(booster, weighted):
    X, y = arrays(1500)
    w = np.random.default_rng(0).integers(1, 4, len(y)).astype(float) if weighted else None
    for metric in (LOSS.metric(), KSMetric()):
        if booster == "lightgbm":
            model = lgb.LGBMClassifier(objective=LOSS.to_lightgbm(api="sklearn"), n_estimators=10, verbose=-1)
            watch = metric.to_lightgbm(api="sklearn", raw_score=True)
            model.fit(X, y, sample_weight=w, eval_X=X, eval_y=y, eval_sample_weight=[w], eval_metric=watch)
            margin = pickle.loads(pickle.dumps(model)).predict(X, raw_score=True)
        else:
            watch = metric.to_xgboost(api="sklearn", raw_score=True)
            model = xgb.XGBClassifier(
                objective=LOSS.to_xgboost(api="sklearn"), n_estimators=10, eval_metric=watch, base_score=0.5
            )
            model.fit(X, y, sample_weight=w, eval_set=[(X, y)], sample_weight_eval_set=[w], verbose=False)
            margin = pickle.loads(pickle.dumps(model)).predict(X, output_margin=True)
        expected = ks_statistic(y, margin, w) if metric.name == "ks" else LOSS(y, expit(margin), w)
        (reported,) = model.evals_result_.values()
        assert reported[metric.name][-1] == pytest.approx(expected, abs=1e-5)
        assert_allclose(margin, plain_recipe(booster, LOSS, X, y, 10, w)(X), atol=1e-5)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_native_adapters_survive_pickling_and_use_the_weights(booster):
    X, y = arrays(500)
    w, margin = np.linspace(0.5, 2, 500), X[:, 0].astype(float)
    data = lgb.Dataset(X, y, weight=w).construct() if booster == "lightgbm" else xgb.DMatrix(X, y, weight=w)
    metrics = [
        getattr(metric, f"to_{booster}")("native", raw_score=True) for metric in (LOSS.metric(), KSMetric())
    ]
    objective, value, ks = pickle.loads(pickle.dumps([getattr(LOSS, f"to_{booster}")("native"), *metrics]))
    p = expit(margin)
    assert_allclose(objective(margin, data)[0], LOSS.gradient(y, p, w) * p * (1 - p), atol=1e-4)
    assert value(margin, data)[:2] == (LOSS.name, pytest.approx(LOSS(y, p, w)))
    assert ks(margin, data)[:2] == ("ks", pytest.approx(ks_statistic(y, margin, w)))


def test_labels_other_than_0_and_1_are_refused():
    X, y = arrays(500)
    with pytest.raises(WorkbenchError, match="Labels must be 0"):
        plain_recipe("lightgbm", LOSS, X, y + 1)


def test_the_default_adapters_serve_both_apis():
    X, y = arrays(500)
    native = lgb.train({"objective": LOSS.to_lightgbm(), "verbose": -1}, lgb.Dataset(X, y), 10)
    assert_allclose(native.predict(X), plain_recipe("lightgbm", LOSS, X, y, 10)(X))
    wrapped = xgb.XGBClassifier(objective=LOSS.to_xgboost(), n_estimators=10, base_score=0.5).fit(X, y)
    assert_allclose(
        wrapped.predict(X, output_margin=True), plain_recipe("xgboost", LOSS, X, y, 10)(X), atol=1e-5
    )
    with pytest.raises(WorkbenchError, match="api must be"):
        LOSS.to_xgboost("dask")

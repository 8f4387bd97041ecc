from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from workbench import KSFocusedLoss
from workbench.experiment.prepare import prepare as _prepare
from workbench.learners.base import Recipe
from workbench.learners.criterion import Criterion
from workbench.learners.encoding import encode_by_rate
from workbench.learners.finishing import OutOfFold, finish
from workbench.learners.training import SplitToTrain, require_usable, train
from workbench.metrics.ranking import rank

from ..support import BOOSTERS, QUICK, trained

PLAIN = KSFocusedLoss(**KSFocusedLoss.plain_bce)
FIXED = {"max_rounds": 40, "patience": 0}

AUC = Criterion("auc", "AUC")


def prepare(frame, **settings):
    return _prepare(frame, holdout=0.25, **settings)


def fit(workspace, loss):
    preparer, recipe = workspace.preparer(workspace.arms[0]), Recipe(workspace.experiment.boosting, loss)
    return require_usable(train(preparer, [SplitToTrain(workspace.splits[0].folds)], recipe, AUC)[0])


def model_of(workspace, loss, refit=False):
    preparer, (split,), result = workspace.preparer(workspace.arms[0]), workspace.splits, fit(workspace, loss)
    recipe, rows = Recipe(workspace.experiment.boosting, loss), OutOfFold.of(preparer, split.folds, result)
    return finish(preparer, split.folds, recipe, result, rows, split.development if refit else None)[0]


@pytest.mark.parametrize("weight", [None, "exposure"])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_zero_weights_reproduce_built_in_bce(table, booster, weight):
    frame = table.assign(exposure=1 + table.index % 5)
    workspace = prepare(frame, target="bad", booster=booster, weight=weight, boosting=FIXED)
    assert_allclose(fit(workspace, PLAIN).margin, fit(workspace, None).margin, atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_zero_weights_reproduce_the_stock_library_call(table, booster, weighted):
    frame = table.select_dtypes("number").assign(exposure=1 + table.index % 5 * weighted)
    boosting = FIXED | {"feature_fraction": 1}
    workspace = prepare(frame, target="bad", booster=booster, weight="exposure", boosting=boosting)
    rows, data, shared = workspace.splits[0].development, workspace.dataset, workspace.experiment.boosting
    X, y, w = data.matrix[rows], data.y[rows], data.weight[rows] / data.weight[rows].mean()
    params = {
        "learning_rate": shared.learning_rate,
        "reg_lambda": shared.lambda_l2,
        "max_bin": shared.max_bin,
    }
    if booster == "lightgbm":
        stock = lgb.LGBMClassifier(n_estimators=40, num_leaves=shared.num_leaves, verbose=-1, **params)
        expected = stock.fit(X, y, sample_weight=w).predict(data.matrix, raw_score=True)
    else:
        stock = xgb.XGBClassifier(n_estimators=40, max_depth=3, **params)
        expected = stock.fit(X, y, sample_weight=w).predict(data.matrix, output_margin=True)
    assert_allclose(model_of(workspace, PLAIN, refit=True).margin_of(data.matrix), expected, atol=1e-4)


def test_lightgbm_gives_one_answer_at_any_thread_count(table):
    margins = [
        fit(replace(prepare(table, target="bad"), threads=threads), PLAIN).margin for threads in (1, 2)
    ]
    assert_array_equal(*margins)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_monotone_constraints_hold_by_name(table, booster):
    workspace = prepare(table, target="bad", booster=booster, boosting=FIXED | {"monotone": {"X4": 1}})
    model = model_of(workspace, KSFocusedLoss())
    steps = np.diff(
        [model.predict_pd(table[:100].assign(x4=value)) for value in np.linspace(-3, 3, 15)], axis=0
    )
    assert steps.min() >= 0 and steps.max() > 0


def test_shared_fits_give_each_split_what_it_would_get_alone(table):
    workspace = _prepare(table, **QUICK)
    preparer = workspace.preparer(workspace.arms[0])
    recipe = Recipe(workspace.experiment.boosting, KSFocusedLoss())
    requests = [SplitToTrain(split.folds) for split in workspace.splits]
    assert len({fold.fit for request in requests for fold in request.folds}) == 10
    together = train(preparer, requests, recipe, AUC)
    assert len({result.best.rounds for result in together}) > 1
    for request, result in zip(requests, together, strict=True):
        (alone,) = train(preparer, [request], recipe, AUC)
        assert (alone.history, alone.members) == (result.history, result.members)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_category_with_many_levels_helps_and_an_idle_one_does_no_harm(booster):
    rng = np.random.default_rng(0)
    town, street = rng.integers(150, size=(2, 12_000))
    frame = pd.DataFrame({"x": rng.normal(size=12_000), "town": town, "street": street}).astype(
        {"town": "category", "street": "category"}
    )
    frame["bad"] = rng.random(12_000) < expit(-1.5 + frame.x + 0.8 * rng.normal(size=150)[town])
    fresh = frame[4000:]

    def auc(columns):
        model = trained(frame[:4000][[*columns, "bad"]], holdout=0.05, booster=booster)
        return rank(fresh.bad.to_numpy(), model.predict_pd(fresh, force=True)).auc

    assert auc(["x", "town"]) > auc(["x"]) + 0.02
    assert auc(["x", "street"]) > auc(["x"]) - 0.015


def test_a_rows_rate_never_depends_on_its_own_borrowers_outcomes():
    rng = np.random.default_rng(0)
    codes, group, y = rng.integers(20, size=600).astype("float32"), np.arange(600) // 3, rng.random(600) < 0.3
    before, after = (encode_by_rate(codes, 20, labels, None, group, 0)[0] for labels in (y, y ^ (group == 0)))
    assert_array_equal(before[:3], after[:3])
    assert not np.array_equal(before, after)


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("arm", ["bce", "logistic"])
def test_rare_special_codes_stay_distinct(arm, declared):
    rng = np.random.default_rng(0)
    months = np.where(
        rng.random(20_000) < 0.02, rng.choice([-7, -8, -9], 20_000), rng.integers(400, size=20_000)
    )
    frame = pd.DataFrame({"months": months, "bad": rng.random(20_000) < np.where(months == -8, 0.7, 0.1)})
    model = trained(frame, arm, holdout=0.1, missing=[-7, -8, -9] if declared else None)
    seven, eight, nine = model.predict_pd(pd.DataFrame({"months": [-7, -8, -9]}))
    assert eight > max(seven, nine) + 0.2

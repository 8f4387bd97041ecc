import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from workbench import FocalLoss, KSFocusedClassifier, WorkbenchError, ks_statistic, load_model

from ..support import BOOSTERS, loans

pytestmark = pytest.mark.parametrize("booster", BOOSTERS)


@pytest.mark.filterwarnings("ignore:.*too few for inner folds")
def test_passes_check_estimator(booster):
    assert {check["status"] for check in check_estimator(KSFocusedClassifier(booster=booster))} <= {
        "passed",
        "skipped",
    }


def test_learns_calibrated_probabilities_from_a_raw_frame(table, booster):
    X, fresh = table.drop(columns=["bad", "loan_id"]), loans(5000, seed=1)
    model = KSFocusedClassifier(booster=booster).fit(X, np.where(table.bad, "yes", "no"))
    p = pickle.loads(pickle.dumps(model)).predict_proba(fresh[X.columns])[:, 1]
    assert ks_statistic(fresh.bad, p) > 0.3
    assert p.mean() == pytest.approx(fresh.bad.mean(), abs=0.03)
    assert set(model.predict(X)) == {"yes", "no"}


def test_pipeline_and_grid_search_pass_weights_on(table, booster):
    X, weight = table.select_dtypes("number").drop(columns="bad"), 1 + 3 * table.bad
    pipeline = make_pipeline(StandardScaler(), KSFocusedClassifier(booster=booster, max_rounds=30))
    search = GridSearchCV(pipeline, {"ksfocusedclassifier__ks_weight": [0, 1]}, scoring="roc_auc", cv=2)
    search.fit(X, table.bad, ksfocusedclassifier__sample_weight=weight)
    assert search.best_score_ > 0.65
    assert np.average(search.predict_proba(X)[:, 1], weights=weight) == pytest.approx(
        np.average(table.bad, weights=weight), abs=0.04
    )


def test_good_and_bad_mean_what_they_say(table, booster, tmp_path):
    X = table[["x5", "x6", "x7"]]
    options = {"booster": booster, "boosting": {"monotone": {"x7": 1}}, "max_rounds": 30}
    numbers = KSFocusedClassifier(**options).fit(X, table.bad)
    words = KSFocusedClassifier(**options).fit(X, np.where(table.bad, "Bad", "Good"))
    assert list(words.classes_) == ["Bad", "Good"]
    np.testing.assert_allclose(words.predict_proba(X), numbers.predict_proba(X)[:, ::-1])
    words.model_.save(tmp_path)
    np.testing.assert_allclose(load_model(tmp_path).predict_pd(X), numbers.predict_proba(X)[:, 1])


def test_takes_any_loss(table, booster):
    X, options = table[["x5", "x7"]], {"booster": booster, "max_rounds": 20}
    scores = [
        KSFocusedClassifier(loss=loss, **options).fit(X, table.bad).model_.predict_margin(X)
        for loss in ("focal", FocalLoss(), None)
    ]
    assert np.array_equal(scores[0], scores[1]) and not np.allclose(scores[0], scores[2])
    with pytest.raises(WorkbenchError, match="ks_weight would do nothing"):
        KSFocusedClassifier(2.0, loss="auc").fit(X, table.bad)


def test_takes_bands_bytes_polars_and_sparse_matrices(table, booster):
    X, model = table[["c1", "x7"]], KSFocusedClassifier(booster=booster, max_rounds=20)
    expected = model.fit(X, table.bad).predict_proba(X)
    for other in (polars.from_pandas(X), X.assign(c1=X.c1.map(str.encode))):
        np.testing.assert_array_equal(model.fit(other, table.bad).predict_proba(other), expected)
    bands = X.assign(x7=pd.cut(X.x7, [-99, 0, 10, 99]))
    assert make_pipeline(OneHotEncoder(), model).fit(bands, table.bad).score(bands, table.bad) > 0.7
    assert len(model.fit(bands, table.bad).model_.features[1].levels) == 3

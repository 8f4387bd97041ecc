import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from workbench import KSFocusedClassifier, ks_statistic

from .support import BOOSTERS, loans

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

from dataclasses import dataclass

import numpy as np
import pytest

from workbench import FocalLoss, KSFocusedLoss, WorkbenchError
from workbench.experiment.prepare import prepare
from workbench.store.manifest import Range

from ..support import findings_of, trained


@dataclass(frozen=True)
class Mine(FocalLoss):
    pass


def test_each_loss_gets_arms_under_its_own_name(table):
    losses = ["auc", Mine(), KSFocusedLoss(name="sharp ks", bandwidth=0.05), KSFocusedLoss()]
    arms = prepare(table, target="bad", loss=losses, incumbent="x7").arms
    own = [f"{name}_{role}" for name in ("auc", "Mine", "sharp_ks", "ks") for role in ("default", "tuned")]
    assert [arm.name for arm in arms] == ["bce", "bce_tuned", "logistic", "incumbent", *own]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trails": 3}, "no setting 'trails'. Did you mean 'trials'"),
        ({"num_leaves": 3}, "Did you mean 'boosting.num_leaves'"),
        ({"boosting": {"scale_pos_weight": 3}}, "no setting 'boosting.scale_pos_weight'"),
        ({"booster": "xgboost", "boosting": {"extra_trees": True}}, "would do nothing with XGBoost"),
        ({"booster": "catboost"}, "'lightgbm' or 'xgboost'"),
        ({"boosting": {"monotone": {"c1": 1}}}, "is a category"),
        ({"boosting": {"monotone": {"loan_id": 1}}}, "no column 'loan_id'"),
        ({"loss": ["ks", "ks"]}, "Two arms would be called"),
        ({"loss": []}, "one or more"),
        ({"loss": KSFocusedLoss}, "an instance"),
        ({"loss": "focal", "ranges": {"ks_weight": [0, 1]}}, "cannot be searched"),
        ({"ranges": KSFocusedLoss.plain_bce}, "plain BCE"),
        ({"incumbent": "bad"}, "is the target"),
        ({"boosting": {"max_rounds": 20, "patience": 40}}, "would do nothing"),
        ({"ship": "logit"}, "Did you mean 'logistic'"),
        ({"trials": 0}, "trials: input should be greater"),
        ({"trials": True}, "must be a number"),
        ({"ranges": {"ks_wieght": [0, 1]}}, "Did you mean 'ks_weight'"),
        ({"ranges": {"ks_weight": [2, 1]}}, "low ≤ high"),
        ({"ranges": {"bandwidth": [0, 1]}}, "bandwidth must be above 0"),
        ({"ranges": {"focus_weight": 0, "bandwidth": [0.1, 1]}}, "would do nothing"),
        ({"control_ranges": {"num_leaves": [1.5, 9]}}, "type int"),
        ({"outer_folds": 3, "holdout": 0.5}, "would do nothing"),
        ({"pareto": True, "pruning": True}, "would do nothing"),
        ({"date_order": "dmy"}, "would do nothing"),
        ({"name": "../up"}, "cannot name a folder"),
        ({"name": "mlflow.db"}, "cannot name a folder"),
    ],
)
def test_a_wrong_or_idle_setting_is_an_error_before_training(table, settings, message):
    with pytest.raises(WorkbenchError, match=message):
        prepare(table, target="bad", **settings)


@pytest.mark.parametrize("leaves", [2, 8])
def test_what_boosting_fixes_binds_every_arm_also_when_run_from_the_stored_settings(table, leaves):
    workspace = prepare(
        table, target="bad", joint=True, boosting={"num_leaves": leaves, "extra_trees": "alternate"}
    )
    again = prepare(table, **workspace.experiment.stored() | {"data": None})
    for arm in (*workspace.arms, *again.arms):
        if arm.space:
            assert (
                arm.space.ranges["num_leaves"] == Range(leaves, leaves)
                and "extra_trees" not in arm.space.ranges
            )
            assert arm.space.ranges["learning_rate"] == Range(0.04, 0.2, True)


def test_fully_fixed_control_ranges_train_that_one_point(table):
    point = {"learning_rate": 0.05, "num_leaves": 3, "lambda_l2": 1.0, "feature_fraction": 1.0}
    point |= {"min_data_in_leaf": 30, "extra_trees": False, "class_weight": 2.0}
    findings = findings_of(table, control_ranges=point, holdout=0.25)
    assert findings.summary.control_params == point and "bce_tuned" not in findings.copies_of_baseline


@pytest.mark.parametrize("arm", ["bce", "logistic"])
def test_monotone_binds(table, arm):
    model = trained(
        table, arm, holdout=0.1, boosting={"monotone": {"x4": 1}}
    )  # In truth, risk is V-shaped in it.
    pds = model.predict_pd(table.iloc[[0] * 50].assign(x4=np.linspace(-3, 3, 50)), force=True)
    assert np.diff(pds).min() >= -1e-12 and pds[-1] > pds[0]

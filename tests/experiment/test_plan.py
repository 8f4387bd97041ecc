from dataclasses import dataclass
from pathlib import Path

import pytest

import workbench
from workbench import FocalLoss, KSFocusedLoss, WorkbenchError
from workbench.experiment.prepare import prepare


@dataclass(frozen=True)
class Mine(FocalLoss):
    pass


def test_each_loss_gets_arms_under_its_own_name(table):
    losses = ["auc", Mine(), KSFocusedLoss(name="sharp ks", bandwidth=0.05), KSFocusedLoss()]
    arms = prepare(table, target="bad", loss=losses, incumbent="x7").arms
    own = [f"{name}_{role}" for name in ("auc", "Mine", "sharp_ks", "ks") for role in ("default", "tuned")]
    assert [arm.name for arm in arms] == ["bce", "bce_tuned", "logistic", "incumbent", *own]


def test_only_the_plan_and_the_migration_spell_an_arm():
    files = Path(workbench.__file__).parent.rglob("*.py")
    spelt = [
        file.name
        for file in files
        if any(f'"{arm}"' in file.read_text("utf-8") for arm in ("bce_tuned", "ks_tuned", "ks_default"))
    ]
    assert sorted(spelt) == ["migration.py", "plan.py"]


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
        ({"loss": []}, "at least one"),
        ({"loss": KSFocusedLoss}, "an instance"),
        ({"loss": "focal", "ranges": {"ks_weight": [0, 1]}}, "cannot be searched"),
        ({"ranges": KSFocusedLoss.plain_bce}, "plain BCE"),
        ({"incumbent": "bad"}, "is the target"),
        ({"boosting": {"max_rounds": 20, "patience": 40}}, "would do nothing"),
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

import itertools
from dataclasses import dataclass, replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal

from experiments.common import evaluate
from workbench import KSFocusedLoss, WorkbenchError
from workbench.models.boosters import Recipe
from workbench.models.training import require_splits, train
from workbench.pipeline.prepare import prepare
from workbench.report.single import write_report
from workbench.store.records import Record
from workbench.tuning.pruning import CannotReach
from workbench.tuning.search import Search
from workbench.tuning.space import make_spaces

from .support import BOOSTERS, QUICK, loans

PLAIN = KSFocusedLoss(**KSFocusedLoss.plain_bce)
FIXED = {"max_rounds": 40, "patience": 0}


def fit(workspace, loss):
    return train(workspace.folds(workspace.splits[0]), Recipe(workspace.experiment.boosting, loss), "auc")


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
    assert_allclose(fit(workspace, PLAIN).to_model(refit=True)[0].margin_of(data.matrix), expected, atol=1e-4)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_saved_trees_give_the_margins_that_early_stopping_saw(table, booster):
    workspace = prepare(table, target="bad", booster=booster, boosting={"bagging_fraction": 0.7})
    trained = fit(workspace, KSFocusedLoss())
    model, _ = trained.to_model(refit=False)
    assert trained.rounds < max(trained.history)
    for text, (_, rows), margin in zip(
        model.trees, workspace.splits[0].folds, trained.fold_margins, strict=True
    ):
        assert_allclose(replace(model, trees=[text]).predict_margin(table.iloc[rows]), margin, atol=1e-5)
    fit(workspace, None)
    assert_array_equal(fit(workspace, KSFocusedLoss()).margin, trained.margin)


@pytest.mark.parametrize("bad_rate", [0.005, 0.5])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_margins_stay_small_at_every_corner_of_the_search_space(booster, bad_rate):
    workspace = prepare(loans(6000, bad_rate=bad_rate), **QUICK, booster=booster)
    for corner in itertools.product(*(bounds[:2] for bounds in PLAIN.ranges.values())):
        trained = require_splits(
            fit(workspace, KSFocusedLoss(**dict(zip(PLAIN.ranges, corner, strict=True))))
        )
        assert np.abs(trained.margin).max() < 30, corner


def test_lightgbm_gives_one_answer_at_any_thread_count(table):
    margins = [
        fit(replace(prepare(table, target="bad"), threads=threads), PLAIN).margin for threads in (1, 2)
    ]
    assert_array_equal(*margins)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_monotone_constraints_hold_by_name(table, booster):
    workspace = prepare(table, target="bad", booster=booster, boosting=FIXED | {"monotone": {"X4": 1}})
    model, _ = fit(workspace, KSFocusedLoss()).to_model(refit=False)
    steps = np.diff(
        [model.predict_pd(table[:100].assign(x4=value)) for value in np.linspace(-3, 3, 15)], axis=0
    )
    assert steps.min() >= 0 and steps.max() > 0


@dataclass(frozen=True)
class Brittle(KSFocusedLoss):
    def boosting_terms(self, y, margin, w):
        gradient, curvature = super().boosting_terms(y, margin, w)
        return gradient * (np.nan if self.ks_weight > 2 else 0 if self.var_weight > 0.6 else 1), curvature


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_broken_trial_fails_with_its_reason_and_the_study_goes_on(table, booster):
    trials = evaluate(
        prepare(table, Brittle(), **QUICK | {"trials": 14}, booster=booster), ["ks_tuned"]
    ).select("trial")
    reasons = {trial.reason.split()[4] for trial in trials if trial.state == "failed"}
    assert len(trials) == 14 and reasons == {"non-finite", "a"}
    for trial in trials:
        assert (trial.state == "failed") == (
            trial.params["ks_weight"] > 2 or trial.params["var_weight"] > 0.6
        )


def test_the_first_trials_are_the_defaults_and_plain_bce_and_the_rest_keep_to_the_ranges(table):
    ranges = {"ks_weight": [1.5, 2], "var_weight": 0.2}
    evaluation = evaluate(prepare(table, **QUICK | {"trials": 12}, ranges=ranges))
    default, plain, *rest = evaluation.select("trial", "ks_tuned")
    assert default.params == {"ks_weight": 1, "var_weight": 0.1, "focus_weight": 2, "bandwidth": 0.1}
    assert plain.score == pytest.approx(evaluation.final("bce").score, abs=1e-4)
    assert evaluation.select("trial", "bce_tuned")[0].score == evaluation.final("bce").score
    for record in (*rest, evaluation.final("ks_tuned")):
        assert 1.5 <= record.params["ks_weight"] <= 2 and record.params["var_weight"] == 0.2


@pytest.mark.parametrize("seed", range(3))
def test_proposals_do_not_depend_on_the_order_of_finishing(table, seed):
    experiment = prepare(table, target="bad", trials=25).experiment

    def proposals(rng):
        search, running = Search("s", "ks_tuned", make_spaces(experiment, PLAIN)["ks_tuned"], experiment), []
        asked = {}
        while not search.finished:
            while (rng or not running) and (task := search.ask()):
                running.append(task[0])
                asked[task[0].number] = task
            job = running.pop(rng.integers(len(running)) if rng else 0)
            result = {"score": -abs(job.params["ks_weight"] - 2), "metrics": {"rounds": 10 * job.number}}
            search.tell(Record(**vars(job), state="complete", started=0, finished=1, **result))
        return asked

    assert proposals(np.random.default_rng(seed)) == proposals(None)


def test_pruning_spares_a_slow_learner_and_stops_a_plateau():
    pruner = CannotReach(bar=0.8, warm_up=40)
    assert not pruner({10: 0.6, 20: 0.6, 30: 0.6})
    assert not pruner({10: 0.66, 20: 0.7, 30: 0.73, 40: 0.76})
    assert pruner({10: 0.76, 20: 0.77, 30: 0.772, 40: 0.771})


def test_the_pruning_bar_is_the_best_complete_trial():
    earlier = [
        Record("s", "trial", "ks_tuned", 0, {}, state, 0, 0, score, {"rounds": rounds})
        for state, score, rounds in [("complete", 0.7, 100), ("pruned", 0.9, 30), ("complete", 0.8, 300)]
    ]
    assert CannotReach.after(earlier[:2]) is None
    assert CannotReach.after(earlier) == CannotReach(bar=0.8, warm_up=50)


def test_pareto_and_joint_studies(table, tmp_path):
    evaluation = evaluate(prepare(table, **QUICK | {"trials": 11}, pareto=True, joint=True))
    summary = write_report(evaluation, tmp_path)
    assert (tmp_path / "figures" / "pareto.png").exists()
    assert summary["baseline"] == "bce_tuned" and {"ks_weight", "num_leaves"} <= set(summary["best_params"])
    assert {trial.state for trial in evaluation.select("trial")} == {"complete"}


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

"""What every learner must do. A new one is held to this as soon as it is registered."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from workbench import ks_statistic
from workbench.experiment.prepare import prepare
from workbench.learners.registry import LEARNERS
from workbench.metrics.ranking import rank
from workbench.scoring.members import READERS, Inputs

from ..support import HOLDOUT, loans, trained

FRAME = loans(3000).assign(
    exposure=lambda rows: 1 + rows.index % 3, today=lambda rows: -rows.iloc[:, 1].mask(rows.x8 > 1.5)
)
SETTINGS = HOLDOUT | {
    "weight": "exposure",
    "incumbent": "today",
    "boosting": {"max_levels": 3, "bagging_fraction": 0.8},
}


@pytest.fixture(params=LEARNERS, scope="module")
def case(request):
    booster = {"booster": request.param} if LEARNERS[request.param].role == "booster" else {}
    booster |= {"boosting": {}} if LEARNERS[request.param].is_table else {}
    workspace = prepare(FRAME, **SETTINGS | booster)
    return workspace, next(arm for arm in workspace.arms if arm.learner == request.param), booster


def grown(workspace, arm, rounds=3, dataset=None):
    preparer = replace(workspace, dataset=dataset or workspace.dataset).preparer(arm)
    prepared = preparer(workspace.splits[0].folds[0].fit)
    member = prepared.learner.start(arm.shared)
    member.grow(rounds)
    return preparer, prepared, member


def test_it_learns_and_no_fit_affects_the_next(case):
    workspace, arm, _ = case
    _, prepared, member = grown(workspace, arm)
    first = member.validation_margin()
    member.grow(2)
    again = prepared.learner.start(arm.shared)
    again.grow(3)
    assert_array_equal(again.validation_margin(), first)
    assert rank(workspace.dataset.y[workspace.splits[0].folds[0].validation], first).auc > 0.6


def test_the_export_scores_as_the_checkpoint_did(case):
    workspace, arm, _ = case
    preparer, prepared, member = grown(workspace, arm)
    checkpoint, margin = member.checkpoint(), member.validation_margin()
    member.grow(2)
    text, importance = member.export(checkpoint)
    inputs = Inputs(prepared.setup.features)
    encoded = preparer.dataset.encoded(workspace.splits[0].folds[0].validation, inputs.features)
    columns = inputs.with_rates(inputs.shared(encoded), prepared.rates)
    assert_allclose(
        prepared.setup.start_margin + READERS[prepared.learner.format](text).margin(columns, 1),
        margin,
        atol=1e-5,
    )
    assert importance.shape == (columns.shape[1],) and importance.min() >= 0 < importance.max()


def test_the_validation_outcomes_teach_it_nothing(case):
    workspace, arm, _ = case
    data = workspace.dataset
    y = data.y ^ np.isin(np.arange(len(data.y)), workspace.splits[0].folds[0].validation)
    flipped = replace(data, y=y, incumbent=replace(data.incumbent, y=y))
    assert_array_equal(
        grown(workspace, arm)[2].validation_margin(),
        grown(workspace, arm, dataset=flipped)[2].validation_margin(),
    )


@pytest.mark.filterwarnings("ignore::workbench.FeedWarning")
def test_its_model_is_calibrated_and_its_contributions_sum_to_the_margin(case):
    _, arm, booster = case
    model = trained(FRAME, arm.name, **SETTINGS | booster)
    assert np.average(model.predict_pd(FRAME), weights=FRAME.exposure) == pytest.approx(
        FRAME.bad.mean(), abs=0.02
    )
    rows = (
        FRAME[:50]
        .assign(x5=FRAME.x5.mask(FRAME.index < 5), c1=FRAME.c1.mask(FRAME.index == 3, "new"))
        .set_axis(range(100, 150))
    )
    parts = model.contributions(rows)
    assert list(parts) == [*(feature.name for feature in model.features), "base"] and list(
        parts.index
    ) == list(rows.index)
    assert_allclose(parts.sum(axis=1), model.predict_margin(rows), atol=1e-5)


def test_the_logistic_model_follows_a_bend_and_a_skewed_amount():
    rng = np.random.default_rng(0)
    age, amount = rng.normal(size=(2, 12_000))
    risk = -2.5 + 0.5 * age**2 + 0.7 * amount
    frame = pd.DataFrame({"age": age, "amount": np.exp(3 * amount), "bad": rng.random(12_000) < expit(risk)})
    model, fresh = trained(frame[:4000], "logistic", holdout=0.1), frame[4000:]
    assert (
        rank(fresh.bad.to_numpy(), model.predict_pd(fresh, force=True)).auc
        > rank(fresh.bad.to_numpy(), risk[4000:]).auc - 0.02
    )


@pytest.mark.parametrize(
    "grades",
    [
        ["A1", "A2", "A10", "B1", "B2"],
        ["E", "D", "C", "B", "A"],
        ["AAA", "AA", "A", "BBB", "BB"],
        [900, 800, 700, 650, 300],
    ],
)
def test_an_incumbent_grade_is_ranked_in_its_true_order(grades):
    rng = np.random.default_rng(0)
    step = rng.integers(5, size=6000)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=6000),
            "grade": np.array(grades)[step],
            "bad": rng.random(6000) < 0.03 + 0.08 * step,
        }
    )
    model = trained(frame, "incumbent", holdout=0.25, incumbent="grade")
    assert (np.diff(model.predict_pd(pd.DataFrame({"grade": grades}))) > 0).all()
    assert ks_statistic(frame.bad, model.predict_pd(frame)) == pytest.approx(ks_statistic(frame.bad, step))


def test_an_incumbents_blanks_are_ranked_by_their_own_bad_rate():
    rng = np.random.default_rng(0)
    score = pd.Series(rng.normal(size=6000)).mask(np.arange(6000) < 600)
    frame = pd.DataFrame(
        {"x": rng.normal(size=6000), "score": score, "bad": rng.random(6000) < expit(-2 - score).fillna(0.35)}
    )
    model = trained(frame, "incumbent", holdout=0.25, incumbent="score")
    assert model.predict_pd({"score": None}) == pytest.approx(frame.bad[:600].mean(), abs=0.04)
    assert "score" in [
        feature.name for feature in trained(frame, holdout=0.25, incumbent="score", keep="score").features
    ]

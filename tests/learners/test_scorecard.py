import io
import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from workbench import KSFocusedClassifier, WorkbenchError, run
from workbench.experiment.prepare import prepare
from workbench.learners.stumps.bins import round_edges
from workbench.learners.stumps.kernels import merged
from workbench.plots.style import lines_of
from workbench.report.first_screen import first_screen

from ..export.test_exports import model_of, portfolio
from ..support import BOOSTERS, QUICK, findings_of, loans, trained


def by_hand(table, applicant):
    """What a clerk does with scorecard.csv alone."""
    total = 0
    for name, lines in table.groupby("feature"):
        value, labels = applicant[name], lines.labels.fillna("[]").map(json.loads)
        text = str(value).casefold().lstrip("0") or "0"
        chosen = lines[labels.map(lambda own, text=text: text in map(str.casefold, own))]
        if (
            chosen.empty
            and not isinstance(value, str)
            and str(value).removesuffix(".0") not in lines.bin.iloc[-1]
        ):
            chosen = lines[
                (lines.kind == "range") & (lines.low.fillna(-np.inf) <= value) & ~(lines.high <= value)
            ]
        (points,) = (lines[lines.kind == "blank"] if chosen.empty else chosen).points
        total += points
    return 1 / (1 + table.base_odds[0] * 2 ** ((total - table.base_score[0]) / table.pdo[0]))


def test_the_table_alone_gives_the_models_pd():
    model, rows = model_of("scorecard"), portfolio()[:150]
    table = pd.read_csv(io.StringIO(model.to_files()["scorecard.csv"]))
    assert table.points.dtype == int and table[["base_score", "base_odds", "pdo"]].iloc[0].tolist() == [
        600,
        50,
        20,
    ]
    expected = [by_hand(table, row) for row in rows.to_dict("records")]
    np.testing.assert_allclose(model.predict_pd(rows), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_scorecard_keeps_its_limits(seed):
    frame = loans(4000, numeric=20, seed=seed)
    options = {"max_bins": 5, "min_bin_share": 0.06, "base_score": 500, "base_odds": 10, "pdo": 40}
    model = trained(frame, "ks_default", holdout=0.2, booster="scorecard", scorecard=options, max_features=7)
    card = model.scorecard
    assert 3 < len(card.bins) <= 7 and (card.scale.base_score, card.scale.points_to_double) == (500, 40)
    for bins in card.bins:
        ordinary = [one for one in bins if one.kind in ("range", "labels")]
        steps = np.diff([one.points for one in ordinary])
        assert len(bins) <= 5 and min(one.share for one in ordinary) >= 0.06 - 1e-5
        assert (steps > 0).all() or (steps < 0).all()
        assert sum(one.share for one in bins) == pytest.approx(1, abs=1e-4)
    assert model.predict_pd(frame).mean() == pytest.approx(frame.bad.mean(), abs=0.02)


def test_edges_are_round_and_set_a_common_value_apart():
    rng = np.random.default_rng(0)
    income = np.where(rng.random(9000) < 0.3, 0, rng.lognormal(10, 0.6, 9000)).astype(np.float32)
    edges = round_edges(income)
    assert all(edge == float(f"{edge:.3g}") for edge in edges) and 25 < len(edges) < 45
    assert np.mean(income < edges[0]) == pytest.approx(np.mean(income == 0), abs=0.004)
    assert round_edges(rng.choice([0, 1, 2], 9000, p=[0.9, 0.06, 0.04]).astype(np.float32)) == [1, 2]


@pytest.mark.parametrize("seed", range(10))
def test_merging_finds_the_best_bins_that_are_not_thin(seed):
    rng = np.random.default_rng(seed)
    values, shares = rng.normal(size=8), rng.dirichlet(np.ones(8))

    def error(coarse):
        mass = np.bincount(coarse, shares)
        return (
            shares @ (values - (np.bincount(coarse, shares * values) / mass)[coarse]) ** 2
            if mass.min() >= 0.15
            else 9
        )

    ways = [
        np.searchsorted(cuts, range(8), "right")
        for count in range(3)
        for cuts in combinations(range(1, 8), count)
    ]
    assert error(merged(values, shares, 3, 0.15)[0]) == pytest.approx(min(map(error, ways)))


def known_effects(rows=5000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 9)), columns=["up", "down", "bend", *"abcdef"])
    frame["copy"] = frame.up + 0.6 * rng.normal(size=rows)
    return frame.assign(
        bad=rng.random(rows) < expit(-2.5 + frame.up - 0.7 * frame.down + 0.5 * (frame.bend + 0.5) ** 2)
    )


@pytest.mark.parametrize("booster", [*BOOSTERS, "scorecard"])
def test_constraints_bind_every_arm_but_the_yardstick_and_their_price_is_shown(booster):
    frame = known_effects()
    found = findings_of(frame, booster=booster, max_features=3, monotone="auto", holdout=0.4)
    for arm in found.summary.arms:
        choices = found.evaluation.final(arm).details.choices
        assert choices == ([] if arm == "unconstrained" else [{"up": 1, "down": -1, "bend": 1}] * 4)
    assert found.summary.recommended != "unconstrained"
    assert found.summary.difference(found.summary.recommended, "unconstrained").estimate < 0
    assert "with no constraints, KS changed by" in str(
        list(first_screen(found, lines_of(found.manifest.arms)))
    )


@pytest.mark.parametrize(
    ("arm", "booster"), [("ks_default", "lightgbm"), ("bce", "xgboost"), ("logistic", "lightgbm")]
)
def test_found_directions_hold_and_given_ones_win(arm, booster):
    frame = known_effects(3000)
    model = trained(
        frame, arm, booster=booster, monotone="auto", boosting={"monotone": {"bend": -1}}, holdout=0.2
    )
    for name, direction in {"up": 1, "down": -1, "bend": -1}.items():
        pds = [model.predict_pd(frame[:20].assign(**{name: value})) for value in np.linspace(-3, 3, 13)]
        assert (direction * np.diff(pds, axis=0)).min() >= -1e-12


def test_the_held_out_figures_pay_for_the_choice():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(800, 150))).add_prefix("x").assign(bad=rng.random(800) < 0.3)
    found = findings_of(noise, booster="scorecard")
    assert found.summary.arms["bce"]["auc"] < 0.56 and found.evaluation.final("bce").metrics["val_auc"] < 0.58


def test_the_table_that_is_tested_is_the_one_that_ships(table, tmp_path):
    results = run(table, **QUICK | {"trials": 2}, booster="scorecard", holdout=0.3, out=tmp_path)
    tested = results.scores.query("arm == @results.recommended")
    np.testing.assert_array_equal(results.model.predict_pd(table.iloc[tested.row]), tested.pd)
    shipped = pd.read_csv(results.folder / "model/scorecard.csv")
    sheet = pd.read_excel(results.folder / "report.xlsx", "Scorecard", skiprows=4, nrows=len(shipped))
    assert (
        shipped.points.tolist() == sheet.Points.tolist()
        and "inner folds agree" in results.report.read_text("utf-8")
    )


def test_the_estimator_makes_a_scorecard_from_some_of_its_columns():
    frame = loans(2000, numeric=20).select_dtypes("number")
    fitted = KSFocusedClassifier(booster="scorecard").fit(X := frame.drop(columns="bad"), frame.bad)
    assert len(fitted.model_.scorecard.bins) <= 12
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], fitted.model_.predict_pd(X))


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"booster": "scorecard", "boosting": {"num_leaves": 4}}, "num_leaves would do nothing"),
        ({"booster": "scorecard", "scorecard": {"max_bin": 4}}, "max_bins"),
        ({"monotone": {"x5": 1}}, "boosting.monotone"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(table, settings, named):
    with pytest.raises(WorkbenchError, match=named):
        prepare(table, target="bad", **settings)


def test_a_thin_blank_is_never_the_bin_that_reasons_are_measured_from():
    frame = known_effects()
    frame["up"] = frame.up.mask((frame.index % 50 == 0) & ~frame.bad).clip(-0.3, 0.3)
    *ranges, blank = trained(frame, booster="scorecard", holdout=0.1).scorecard.bins[0]
    assert 0 < blank.share < 0.03 and blank.points == max(one.points for one in ranges)

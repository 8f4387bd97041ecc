import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from workbench import WorkbenchError
from workbench.experiment.prepare import prepare
from workbench.report.document import to_markdown
from workbench.report.single import sections
from workbench.scoring.scorecard import information_value

from ..support import findings_of, trained

CARD = {"booster": "scorecard", "holdout": 0.2}
YEARS = ["none", "under 1", "1", "2", "3 to 5", "6 to 9", "10+"]


def with_noise(seed, rows=2000, times=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 21)), columns=[*"abc", *(f"noise{n}" for n in range(18))])
    frame = frame.assign(
        shop=rng.choice([*"pqrstu"], rows), town=rng.integers(30, size=rows).astype(str) + "x"
    )
    frame["bad"] = rng.random(rows) < expit(-1.8 + 0.9 * frame.a - 0.7 * frame.b + 0.6 * frame.c)
    return frame.loc[frame.index.repeat(times)].rename_axis("customer").reset_index()


def applications(rows=6000):
    """`funded` nearly copies `amount`. `limit` is risky alone, and safe beside `balance`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["amount", "balance", "income", "noise"])
    frame["funded"] = frame.amount + 0.2 * rng.normal(size=rows)
    frame["limit"] = 0.7 * frame.balance + 0.7 * rng.normal(size=rows)
    frame["years"] = pd.Categorical.from_codes(step := rng.integers(7, size=rows), YEARS, ordered=True)
    frame["home"] = rng.choice(["Own", "Rent", "Family", "Other"], rows)
    risk = (
        frame.amount / 2 + 1.4 * frame.balance - 0.6 * frame.limit - frame.income / 2 + (frame.home == "Rent")
    )
    return frame.assign(
        bad=rng.random(rows) < expit(risk - 1.5 + np.array([0.6, 0.5, -0.6, 0.2, 0, -0.2, -0.7])[step])
    )


def bins_of(model, name):
    (bins,) = (bins for bins in model.scorecard.bins if bins[0].feature == name)
    return [one for one in bins if one.kind != "blank"]


@pytest.mark.parametrize(
    ("settings", "times"),
    [(CARD, 1), ({"max_features": 12, "holdout": 0.2}, 1), (CARD | {"group": "customer"}, 4)],
)
def test_at_most_one_feature_of_noise_ships_on_average(settings, times):
    chosen = [
        {feature.name for feature in trained(with_noise(seed, times=times), **settings).features}
        for seed in range(8)
    ]
    assert all(names >= {*"abc"} for names in chosen) and np.mean([len(names) - 3 for names in chosen]) <= 1


@pytest.fixture(scope="module")
def found():
    return findings_of(applications(), **CARD, loss="none", trials=None)


def test_no_feature_runs_against_its_trend_or_beside_its_twin_and_the_report_says_why(found):
    details = found.evaluation.final("bce").details
    (twin,) = {"amount", "funded"} - details.choices[0].keys()
    causes = {one.feature: one.cause for one in details.selection.passed_over}
    assert causes == {twin: "correlated", "limit": "reversed"}
    for bins in found.scorecard.bins:
        points, evidence = np.array([(one.points, one.woe) for one in bins if one.woe is not None]).T
        assert np.corrcoef(points, evidence)[0, 1] > 0.7
    text = to_markdown(sections(found))
    assert "it correlates at 0.98 with" in text and "only against its own trend" in text
    assert "The largest correlations" in text and "Weight of evidence" in text


def test_weights_of_evidence_and_information_values_are_the_textbooks():
    model = trained(frame := applications(), booster="scorecard", outer_folds=2)
    for bins, member in zip(model.scorecard.bins, model.scorecard.members(model.read(frame)[0]), strict=True):
        good, bad = pd.crosstab(member, frame.bad, normalize="columns").to_numpy().T
        np.testing.assert_allclose([one.woe for one in bins[:-1]], np.log(good / bad), atol=1e-3)
        assert information_value(bins) == pytest.approx((good - bad) @ np.log(good / bad), abs=1e-3)
    assert model.scorecard.table.woe.iloc[0] == model.scorecard.bins[0][0].woe


def test_the_user_may_give_the_other_direction_and_allow_twins():
    given = {
        "boosting": {"monotone": {"limit": -1}},
        "max_correlation": 1,
        "require": ["Funded", "amount", "noise"],
    }
    model = trained(applications(), **CARD | given)
    assert {"funded", "amount", "noise"} <= {feature.name for feature in model.features}
    assert (np.diff([one.points for one in bins_of(model, "limit")]) > 0).all()


def test_few_features_follow_their_trends_in_a_booster_too():
    model = trained(frame := applications(), max_features=9, require="limit", holdout=0.2)
    pds = [model.predict_pd(frame[:20].assign(limit=value)) for value in np.linspace(-2, 2, 9)]
    assert np.diff(pds, axis=0).min() >= -1e-12


@pytest.mark.parametrize("monotone", ["auto", "off"])
def test_an_ordered_category_is_grouped_in_its_order(monotone):
    groups = bins_of(trained(applications(), **CARD, monotone=monotone), "years")
    places = [sorted(map(YEARS.index, one.labels)) for one in groups]
    assert len(groups) > 2 and [place for group in places for place in group] == [*range(7)]


def test_fixed_bins_ship_as_they_are_listed_with_points_fitted_again():
    bins = {
        "Income": [-3, -1, -0.99, 0.5],
        "home": [["rent"], ["Own", "Family"]],
        "years": [YEARS[:3], YEARS[3:]],
    }
    model = trained(frame := applications(), **CARD, scorecard={"bins": bins})
    income, home = bins_of(model, "income"), bins_of(model, "home")
    assert [one.high for one in income] == [-3, -1, -0.99, 0.5, None] and income[0].points < income[-1].points
    assert [one.labels for one in home] == [["Rent"], ["Family", "Own"]] and home[0].points < home[
        1
    ].points - 15
    assert [set(one.labels) for one in bins_of(model, "years")] == [{*YEARS[:3]}, {*YEARS[3:]}]
    assert model.predict_pd(frame).mean() == pytest.approx(frame.bad.mean(), abs=0.01)


@pytest.mark.parametrize("rare", ["filled", "blank"])
def test_a_few_risky_rows_lose_their_points_whether_they_are_the_blanks_or_the_amounts(rare):
    frame, rng = applications(), np.random.default_rng(1)
    few = rng.random(len(frame)) < np.where(frame.bad, 0.06, 0.004)
    frame["arrears"] = pd.Series(rng.random(len(frame))).where(few == (rare == "filled"))
    assert trained(frame, **CARD).predict_pd(frame)[few].mean() > 0.8 * frame.bad[few].mean()


def test_a_direction_runs_along_the_listed_groups():
    given = {
        "scorecard": {"bins": {"home": ["Own", "Rent", "Family"]}},
        "boosting": {"monotone": {"home": 1}},
    }
    own, rent, family = bins_of(trained(applications(), **CARD | given), "home")
    assert own.points > rent.points >= family.points


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"scorecard": {"bins": {"income": [0, 50]}}}, "no training row is in the bin from 50"),
        ({"scorecard": {"bins": {"income": [1, 0]}}}, "above the one before"),
        ({"scorecard": {"bins": {"income": [0, np.inf]}}}, "finite edges"),
        ({"scorecard": {"bins": {"income": [["a"]]}}}, "give its edges"),
        ({"scorecard": {"bins": {"incme": [0]}}}, "Did you mean 'income'"),
        ({"scorecard": {"bins": {"home": [1, 2]}}}, "give groups"),
        ({"scorecard": {"bins": {"home": [["Own"], []]}}}, "give groups"),
        ({"scorecard": {"bins": {"home": [["Owned"]]}}}, "no label 'Owned'. Did you mean 'Own'"),
        ({"scorecard": {"bins": {"home": [["Own"], ["own"]]}}}, "listed twice"),
        ({"scorecard": {"bins": {"home": [["Castle"]]}}}, "under 5 borrowers"),
        ({"scorecard": {"bins": {"income": [0], "INCOME": [1]}}}, "given twice"),
        ({"require": ["income"], "drop": "income"}, "is dropped"),
        ({"require": ["salary"]}, "no column 'salary'"),
        ({"require": ["income", "home"], "max_features": 1}, "Raise max_features"),
        ({"booster": "lightgbm", "require": ["income"]}, "require would do nothing"),
        ({"booster": "lightgbm", "max_correlation": 0.5}, "max_correlation would do nothing"),
        ({"booster": "lightgbm", "cutoff_points": 500}, "needs a scorecard"),
        ({"cutoff": 0.1, "approve": 0.5}, "each set the cut-off"),
        ({"grades": {"A": 0.1, "B": 0.5}}, "must be 1"),
        ({"grades": {"A": 2, "B": 100}}, "such as 0.02"),
        ({"loss": "none", "trials": 5}, "trials would do nothing"),
        ({"loss": ["none", "ks"]}, "none alone"),
    ],
)
def test_an_overruling_that_cannot_hold_is_refused_before_training(settings, named):
    frame = applications(800)
    frame.loc[0, "home"] = "Castle"
    with pytest.raises(WorkbenchError, match=named):
        prepare(frame, target="bad", **CARD | settings)

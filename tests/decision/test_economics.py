import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from workbench import WorkbenchError, run
from workbench.api.reports import rebuild
from workbench.evaluation.measuring import Measurer
from workbench.evaluation.policy import AmongApproved
from workbench.evaluation.sample import Sample, Score
from workbench.metrics.diagnostics import approved
from workbench.metrics.operating import approved_mean, cutoff_for

from ..support import QUICK, cli, loans


def population(rows, rng, coarse):
    risk = rng.normal(size=rows)
    scores = [risk + noise * rng.normal(size=rows) for noise in (0.3, 0.45)]
    return (
        expit(-2.5 + 1.2 * risk),
        rng.lognormal(0, 0.7, rows),
        [own.round(0) if coarse else own for own in scores],
    )


@pytest.mark.parametrize("in_money", [False, True])
@pytest.mark.parametrize(
    ("rows", "rate", "coarse"),
    [(1000, 0.7, False), (3000, 0.3, False), (20_000, 0.9, False), (3000, 0.6, True)],
)
def test_the_intervals_cover_the_true_figure_and_the_true_difference(rows, rate, coarse, in_money):
    rng = np.random.default_rng(0)
    p, amount, scores = population(1_000_000, rng, coarse)

    def value(bad, amount):
        return amount * (0.15 - 0.75 * bad) if in_money else bad / rate

    truth = [np.mean(approved(own, rate) * value(p, amount)) for own in scores]
    covered = []
    for _ in range(400):
        drawn = rng.integers(len(p), size=rows)
        y = rng.random(rows) < p[drawn]
        measurer, metric = Measurer(Sample(y=y)), AmongApproved(value(y, amount[drawn]), rate)
        one, other = (Score(own[drawn]) for own in scores)
        own, difference = measurer.interval(one, metric), measurer.difference(one, other, metric)
        covered.append(
            [own.low <= truth[0] <= own.high, difference.low <= truth[0] - truth[1] <= difference.high]
        )
    assert (np.mean(covered, axis=0) >= 0.93).all() and (np.mean(covered, axis=0) <= 0.995).all()


def test_the_approved_mean_and_the_cutoff_agree_with_counting(sample):
    y, p, weight = sample
    part = approved(p, 0.7, weight)
    assert approved_mean(y, p, 0.7, weight).value == pytest.approx(np.average(part * y, weights=weight))
    shares = [np.average(p <= own, weights=weight) for own in np.unique(p)]
    assert np.average(p <= cutoff_for(p, 0.7, weight), weights=weight) == pytest.approx(
        min(shares, key=lambda own: abs(own - 0.7))
    )


def test_the_cutoff_is_the_one_asked_for_and_predict_decides_by_it(table, finished, copy, tmp_path):
    assert (
        "At your approval rate" not in finished.report.read_text("utf-8")
        and finished.summary["cutoff_by"] == "ks"
    )
    done = cli("report", "loans", "--out", copy, "--approve", 0.35)
    assert "At 35% approved" in done.stdout and "35% approved" in (copy / "loans/report.md").read_text(
        "utf-8"
    )
    table.to_csv(tmp_path / "new.csv", index=False)
    cli("predict", copy / "loans/model", tmp_path / "new.csv", "-o", tmp_path / "scored.csv")
    assert (pd.read_csv(tmp_path / "scored.csv").decision == "approve").mean() == pytest.approx(
        0.35, abs=0.04
    )
    results = rebuild(copy / "loans")
    for arm, own in results.scores.groupby("arm"):
        found = results.summary["bad_rate_approved"]["arms"][arm]["estimate"]
        assert found == pytest.approx(own.nsmallest(175, "pd").y.mean())
    with pytest.raises(WorkbenchError, match="need the table"):
        rebuild(copy / "loans", loss_on_bad="x5", margin_on_good=1)


def test_prices_move_the_cutoff_to_where_a_loan_breaks_even(copy):
    assert rebuild(copy / "loans", loss_on_bad=1, margin_on_good=1).model.cutoff == pytest.approx(
        0.5, abs=0.15
    )
    assert rebuild(copy / "loans", loss_on_bad=12, margin_on_good=1).model.cutoff == pytest.approx(
        1 / 13, abs=0.04
    )


def test_price_columns_are_no_features_and_no_rule_sees_what_came_after(tmp_path):
    frame = loans(5000)
    amount, noise = 1000 * np.exp(frame.x6), np.random.default_rng(0).uniform(0.5, 1.5, 5000)
    # As a ledger records them: each gives the outcome away.
    frame = frame.assign(
        lost=(0.6 * amount * noise).where(frame.bad == 1), earned=0.25 * amount * noise * (1 - frame.bad)
    )
    settings = QUICK | {
        "trials": 1,
        "holdout": 0.4,
        "out": tmp_path,
        "loss_on_bad": "lost",
        "margin_on_good": "earned",
    }
    results = run(frame, **settings, approve=0.3)
    profit, held_out = results.summary["profit"], results.scores.query("arm == 'bce'")
    assert {"lost", "earned"}.isdisjoint(feature.name for feature in results.model.features)
    made = (frame.earned - frame.lost.fillna(0))[held_out.row]
    assert profit["arms"]["bce"]["estimate"] == pytest.approx(
        made[held_out.nsmallest(600, "pd").row].sum() / 2000
    )
    with_hindsight = made.nlargest(600).sum() / 2000
    assert profit["gain_by_expected_profit"]["bce"]["low"] > 0
    assert profit["by_expected_profit"]["bce"]["estimate"] < 0.8 * with_hindsight
    doubled = run(frame.assign(lost=2 * frame.lost, earned=2 * frame.earned), **settings)
    assert doubled.summary["profit"]["arms"]["bce"]["estimate"] == pytest.approx(
        2 * profit["arms"]["bce"]["estimate"]
    )
    assert doubled.summary["evaluations"] == 1 and rebuild(doubled.folder).summary == doubled.summary
    by_profit = run(frame, **settings, name="no rate", incumbent="x5")
    assert by_profit.model.cutoff == pytest.approx(0.25 / 0.85, abs=0.06)
    assert "bce - incumbent" in by_profit.summary["profit"]["differences"]
    with pytest.raises(WorkbenchError, match=r"blank for 1 bad loan"):
        run(frame.assign(lost=frame.lost.mask(frame.index == frame.bad.idxmax())), **settings, name="gap")


def test_a_price_too_large_to_add_up_is_refused(table, tmp_path):
    for margin in (1e308, "huge"):
        with pytest.raises(WorkbenchError, match=r"1e\+18"):
            run(table.assign(huge=1e308), **QUICK, loss_on_bad=1, margin_on_good=margin, out=tmp_path)


def test_todays_score_is_cut_on_its_own_scale_whatever_pds_it_states(tmp_path):
    frame = loans(4000, keep=["true_pd"])
    today = frame.pop("true_pd").astype(float)
    settings = QUICK | {"trials": 1, "holdout": 0.5, "out": tmp_path, "loss_on_bad": 4, "margin_on_good": 1}
    true, low = (
        run(
            frame.assign(today=today * scale),
            **settings,
            incumbent="today",
            on_notice=print,
            name=f"by {scale}",
        )
        for scale in (1, 0.25)
    )
    assert low.summary["profit"]["arms"]["incumbent"] == pytest.approx(
        true.summary["profit"]["arms"]["incumbent"]
    )
    assert low.arms.observed_over_expected["incumbent"] == pytest.approx(4, rel=0.1)
    shipped = rebuild(low.folder, ship="incumbent", approve=0.7)
    pds = shipped.model.predict_pd(frame.assign(today=today * 0.25))
    assert (pds <= shipped.model.cutoff).mean() == pytest.approx(0.7, abs=0.02)
    assert shipped.model.card.development["observed_over_expected"] == pytest.approx(1, abs=0.15)
    assert "calibration" not in [flag["kind"] for flag in shipped.flags]

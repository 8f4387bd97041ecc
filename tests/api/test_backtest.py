import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from workbench import WorkbenchError, backtest, ks_statistic
from workbench.plots.run_plots import FILES

from ..support import cli, loans, trained
from ..tracking.test_tracking import plots_of, runs_in

LATER = loans(4000, keep=["vintage"], seed=9)


def test_a_model_that_holds_up(finished, tmp_path):
    LATER.to_csv(tmp_path / "later.csv", index=False)
    options = "--target", "bad", "--time", "vintage", "--segment", "region", "--json"
    summary = json.loads(
        cli("backtest", finished.folder / "model", "later.csv", *options, cwd=tmp_path).stdout
    )
    pd = finished.model.predict_pd(LATER, force=True)
    assert (summary["rows"], summary["bad"], summary["flags"]) == (4000, LATER.bad.sum(), [])
    assert (summary["ks"], summary["auc"]) == pytest.approx(
        (ks_statistic(LATER.bad, pd), roc_auc_score(LATER.bad, pd))
    )
    assert summary["development"]["ks"] == finished.arms.ks[finished.recommended]
    assert (
        len(summary["feature_psi"]) == 10
        and max(summary["score_psi"], *summary["feature_psi"].values()) < 0.05
    )
    report = (tmp_path / "runs/backtest-later/report.md").read_text("utf-8")
    assert "| 2020-03 |" in report and "北京" in report and "Held-out test" in report
    client, (logged,) = runs_in(tmp_path / "runs", "loans")
    assert plots_of(client, logged) == sorted(FILES) and logged.data.metrics["backtest_ks"] == summary["ks"]


def test_one_that_does_not_with_loans_still_open(finished, tmp_path):
    rng = np.random.default_rng(0)
    outcome = np.where(rng.random(4000) < 0.1, np.nan, rng.random(4000) < 0.4)
    result = backtest(
        finished.model, LATER.assign(x7=LATER.x7 + 15, x5=None, bad=outcome), target="bad", out=tmp_path
    )
    flags = {flag["kind"]: flag["columns"] for flag in result.flags}
    assert flags == {"feed": ["x5"], "shift": ["x5", "x7"], "overfit": [], "bad_rate": [], "calibration": []}
    assert (result.ranking, result.calibration) == ("worsened", "worsened")
    assert result.rows == np.isfinite(outcome).sum() and "Review this model" in result._repr_html_()


def test_a_few_loans_never_show_that_a_model_holds(finished, tmp_path):
    shuffled = LATER[:80].assign(bad=np.random.default_rng(0).permutation(LATER.bad[:80]))
    few = backtest(finished.model, shuffled, target="bad", out=tmp_path)
    assert "holds" not in (few.ranking, few.calibration) and " holds" not in few._repr_html_()
    many = backtest(finished.model, loans(20_000, seed=9), target="bad", out=tmp_path, name="many")
    assert (many.ranking, many.calibration) == ("holds", "holds")


def test_drift_counts_blanks_new_labels_and_each_code_apart(tmp_path):
    def book(seed, label, code):
        frame = loans(3000, seed=seed)
        return frame.assign(
            c1=frame.c1.mask(frame.x8 > 0.7, label), x7=(frame.x7 + 60).mask(frame.x6 > 1.2, code)
        )

    model = trained(book(0, None, -7), holdout=0.1)
    psi = backtest(model, book(1, "broker", -9), out=tmp_path).feature_psi
    assert {name for name, value in psi.items() if value > 0.25} == {"c1", "x7"}


def test_without_outcomes_it_gives_the_drift_alone(finished, tmp_path):
    result = backtest(finished.folder, LATER.drop(columns="bad"), time="vintage", out=tmp_path)
    assert (result.rows, result.bad, result.ks) == (4000, None, None) and result.score_psi < 0.05
    with pytest.raises(WorkbenchError, match="no column 'outcome'"):
        backtest(finished.model, LATER, target="outcome", out=tmp_path)
    with pytest.raises(WorkbenchError, match="something other than a back-test"):
        backtest(finished.model, LATER, name="loans", out=finished.folder.parent)


def test_it_says_when_it_replaces_another_and_when_ks_is_too_good(finished, tmp_path):
    notices = []
    settings = {"target": "bad", "out": tmp_path, "on_notice": notices.append}
    backtest(finished.model, LATER, **settings)
    backtest(finished.model, LATER, **settings)
    assert notices == []
    pd = finished.model.predict_pd(LATER, force=True)
    known = backtest(finished.model, LATER.assign(bad=pd > np.quantile(pd, 0.9)), **settings)
    assert "replaced another back-test" in notices[0]
    assert "leak" in [flag["kind"] for flag in known.flags]

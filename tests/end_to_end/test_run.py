import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp
from sklearn.metrics import log_loss, roc_auc_score

from workbench import KSFocusedLoss, WorkbenchError, ks_statistic, load_model, load_results, run
from workbench.api.reports import combine
from workbench.store.files import sqlite_url
from workbench.store.ledger import Ledger

from ..support import ARMS, QUICK
from ..support import FINISHED as SETTINGS
from .killing import outcome, stores


def test_the_summary_agrees_with_the_stored_scores(finished, table):
    summary = json.loads((finished.folder / "summary.json").read_text())
    scores = pd.read_parquet(finished.folder / "scores.parquet")
    assert summary == finished.summary and list(summary["arms"]) == list(ARMS)
    assert list(scores)[:6] == ["row", "split", "arm", "y", "margin", "pd"]
    for arm, rows in scores.groupby("arm"):
        assert summary["arms"][arm]["ks"] == pytest.approx(
            ks_2samp(rows.pd[rows.y == 1], rows.pd[rows.y == 0]).statistic
        )
        assert summary["arms"][arm]["auc"] == pytest.approx(roc_auc_score(rows.y, rows.margin))
        assert summary["arms"][arm]["log_loss"] == pytest.approx(log_loss(rows.y, rows.pd))
        assert_allclose(finished.models[arm].predict_pd(table.iloc[rows.row]), rows.pd, atol=1e-12)
    assert load_model(finished.folder / "model").card.arm == summary["recommended"]


def test_results_in_python(finished):
    results = load_results(finished.folder)
    assert len(results.trials) == 24 and list(results.arms.index) == list(ARMS)
    assert {"ks", "calibration", "score_distribution"} <= set(results.plots)
    assert all(isinstance(plot, Figure) for plot in results.plots.values())
    assert "<img" in results._repr_html_()
    stored = optuna.load_study(study_name="loans", storage=sqlite_url(finished.folder.parent / "optuna.db"))
    assert results.best_params in [trial.params for trial in stored.trials]
    assert [trial.params for trial in stored.trials] == [trial.params for trial in results.study.trials]
    for study in (stored, *results.studies.values()):
        assert study.metric_names == ["val_auc"] and all(trial.intermediate_values for trial in study.trials)
        assert {"user_attrs_val_ks", "user_attrs_val_calibration_error"} <= set(study.trials_dataframe())
        assert optuna.visualization.plot_intermediate_values(study).data
    assert list(results.studies) == ["ks_tuned", "bce_tuned"]


def test_a_finished_experiment_is_not_trained_again(table, finished, copy):
    before = stores(copy), (copy / "loans" / "results.db").read_bytes()
    notices = []
    run(table, **SETTINGS | {"trials": 3}, out=copy, on_notice=notices.append)
    assert (stores(copy), (copy / "loans" / "results.db").read_bytes()) == before
    assert "already reached 12 trials" in notices[0]


def test_an_extended_study_on_two_workers_equals_one_that_ran_straight_through(table, finished, tmp_path):
    run(table, **SETTINGS | {"trials": 3}, out=tmp_path)
    extended = run(table, **SETTINGS | {"jobs": 2}, out=tmp_path)
    assert outcome(tmp_path, "loans") == outcome(finished.folder.parent, "loans")
    assert stores(tmp_path)["trials"] == stores(finished.folder.parent)["trials"]
    assert "evaluated 2 times" in extended.report.read_text("utf-8")


def test_another_seed_or_feature_list_is_another_look_at_the_same_data_set(table, copy):
    other = run(table, **SETTINGS | {"name": "again", "trials": 1, "seed": 1, "drop": "x5"}, out=copy)
    assert combine([copy / "loans", copy / "again"], copy, "both")["data_sets"] == 1
    assert "evaluated 2 times, counting the other experiments loans" in other.report.read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"drop": "x5"}, r"settings: drop was \[\] and is now \['x5'\]"),
        ({"missing": -99999}, r"missing was \[\] and is now \['-99999'\]"),
        ({"ranges": {"ks_weight": [0, 1]}}, "ranges.ks_weight"),
        ({"loss": ["ks", "auc"]}, r"losses was \['ks'\] and is now \['ks', 'auc'\]"),
        ({"loss": KSFocusedLoss(bce_weight=2)}, "bce_weight was 1.0 and is now 2"),
    ],
)
def test_changed_data_or_settings_are_refused(table, copy, change, named):
    before = (copy / "loans" / "results.db").read_bytes()
    with pytest.raises(WorkbenchError, match=f"{named}.*name="):
        run(table, **SETTINGS | change, out=copy)
    assert (copy / "loans" / "results.db").read_bytes() == before


def test_an_old_optuna_study_or_a_foreign_folder_is_never_mixed_in(table, copy):
    shutil.rmtree(copy / "loans")
    with pytest.raises(WorkbenchError, match="already holds a study 'loans"):
        run(table, **SETTINGS, seed=1, out=copy)
    (copy / "mine").mkdir()
    (copy / "mine" / "report.md").write_text("mine")
    with pytest.raises(WorkbenchError, match="not an experiment's"):
        run(table, **SETTINGS | {"name": "mine"}, out=copy)


def test_training_under_other_versions_is_reported(table, copy):
    with closing(Ledger(copy / "loans")) as ledger:
        manifest = ledger.get("experiment", "manifest")
        now, manifest["versions"]["lightgbm"] = manifest["versions"]["lightgbm"], "0.1"
        ledger.put("experiment", {"manifest": manifest})
    notices = []
    results = run(table, **SETTINGS | {"trials": 13}, out=copy, on_notice=notices.append)
    assert "other versions of lightgbm." in notices[0]
    assert f"lightgbm 0.1 then {now}" in results.report.read_text("utf-8")


def test_newer_formats_are_refused(copy):
    with closing(sqlite3.connect(copy / "loans" / "results.db")) as db:
        db.execute("PRAGMA user_version = 99")
    description = next(copy.glob("loans/model/**/model.json"))
    description.write_text(json.dumps({"format_version": 99}))
    for load in (load_results, load_model):
        with pytest.raises(WorkbenchError, match=r"format version 99.*Upgrade"):
            load(copy / "loans")


def test_several_losses_and_an_incumbent_cross_fitted(table, tmp_path):
    rng = np.random.default_rng(0)
    status = np.where(rng.random(len(table)) < 0.1, "open", np.where(table.bad, "lost", "paid"))
    frame = table.assign(bad=status, bureau=(700 - 30 * table.iloc[:, 1]).round().mask(table.index % 20 == 0))
    settings = {"bad": "lost", "good": "paid", "incumbent": "bureau", "loss": ["auc", "focal"], "trials": 3}
    notices = []
    results = run(
        frame, **QUICK | settings, out=tmp_path, on_notice=notices.append, loss_on_bad=5, margin_on_good=1
    )
    assert (
        list(results.verdicts) == ["auc_tuned", "focal_tuned"]
        and results.verdict == results.verdicts["auc_tuned"]
    )
    assert set(results.best_params) == {"auc_weight", "sharpness"} and len(results.studies) == 15
    assert "open" in notices[0] and "is blank in" in notices[1]
    assert "bureau" not in [feature.name for feature in results.model.features]
    for arm, rows in results.scores.groupby("arm"):
        assert (
            sorted(rows.row) == list(np.flatnonzero(status != "open"))
            and (rows.y == (status[rows.row] == "lost")).all()
        )
        score = rows.margin.round(9) if arm == "incumbent" else rows.pd
        assert results.arms.ks[arm] == pytest.approx(ks_statistic(rows.y, score))
    filled = (
        results.scores.query("arm == 'incumbent'")
        .assign(bureau=lambda rows: frame.bureau.to_numpy()[rows.row])
        .dropna()
    )
    assert ks_statistic(filled.y, filled.margin.round(9)) == pytest.approx(
        ks_statistic(filled.y, filled.bureau)
    )
    assert {f"{results.recommended} - {rival}" for rival in ("logistic", "incumbent")} <= set(
        results.summary["comparisons"]
    )
    assert f"Swap set: {results.recommended} against incumbent" in results.report.read_text("utf-8")
    assert "profit" in results.plots and all(
        feature.profile.rows == len(rows) for feature in results.model.features
    )


def test_nothing_from_the_working_folder_or_of_a_borrower_is_stored(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("pyproject.toml", "uv.lock"):
        Path(name).write_text("# a private index")
    panel = (
        table[:300]
        .assign(contact=[f"person{n}@example.org" for n in range(300)])
        .loc[np.repeat(range(300), 6)]
    )
    run(panel.assign(x6=np.random.default_rng(0).normal(size=1800)), **QUICK | {"trials": 1}, group="loan_id")
    stored = [file.read_bytes() for file in Path("runs").rglob("*") if file.is_file()]
    assert not [content for content in stored if b"@example.org" in content or b"a private index" in content]


def test_a_script_without_a_main_guard_keeps_its_own_state(tmp_path):
    (tmp_path / "script.py").write_text(
        """
import os, multiprocessing, dataclasses, matplotlib, mlflow, pandas
from scipy.special import expit
mlflow.set_tracking_uri("sqlite:///mine.db")
del os.environ["MLFLOW_TRACKING_URI"]
matplotlib.rcParams["font.size"] = 33
import lightgbm  # scikit-learn sets two variables when it is imported.
def state():
    options = pandas.describe_option(_print_desc=False)
    return dict(os.environ), repr(matplotlib.rcParams), options, mlflow.get_tracking_uri(), mlflow.active_run()
before = state()
import workbench
print("started")
@dataclasses.dataclass(frozen=True)
class Mine(workbench.KSFocusedLoss):
    def boosting_terms(self, y, margin, w):
        return expit(margin) - y, expit(margin) * expit(-margin)
loans = workbench.simulate_portfolio(1500)
workbench.run(loans, loss=Mine(), target="bad", drop=["true_pd", "customer"], trials=2, jobs=2, holdout=0.3).plots
assert state() == before and not os.path.exists("mine.db")
"""
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr

"""A result belongs to the code, the study and the folder that made it."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import optuna
import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

from workbench import (
    Loss,
    WorkbenchError,
    check_derivatives,
    load_model,
    load_results,
    run,
    tracked_objective,
)
from workbench.api.reports import rebuild
from workbench.report import single
from workbench.store.files import sqlite_url

from ..support import FINISHED, HOLDOUT, findings_of
from ..tracking.test_tracking import runs_in

EDITS = {}
"""What a notebook's later cell may change under a loss: its helpers and constants."""


@dataclass(frozen=True)
class Tilted(Loss):
    """BCE with `tilt` more weight on the bad rows."""

    tilt: float = 0.5
    ranges: ClassVar = {"tilt": (0.0, 4.0)}
    plain_bce: ClassVar = {"tilt": 0.0}

    def _weights(self, y, w):
        return w ** EDITS.get("weights", 1) * (
            1 + y * (min(self.tilt, EDITS.get("cap", 99)) + EDITS.get("offset", 0))
        )

    def value(self, y, p, w):
        return -np.sum(self._weights(y, w) * np.log(np.where(y, p, 1 - p))) / w.sum()

    def derivatives(self, y, p, w):
        slope, wrong = np.where(y, -1 / p, 1 / (1 - p)), EDITS.get("slope", 1) if self.tilt > 2 else 1
        return wrong * self._weights(y, w) * slope, self._weights(y, w) * slope**2

    def boosting_terms(self, y, margin, sample_weight=None):
        gradient, curvature = super().boosting_terms(y, margin, sample_weight)
        return gradient, curvature * EDITS.get("curvature", 1)

    def __repr__(self):
        return "my loss"


def test_an_edit_anywhere_in_a_loss_is_refused(table, tmp_path, monkeypatch):
    settings = HOLDOUT | {"trials": 1, "out": tmp_path}
    run(table, loss=Tilted(), **settings)
    for edit in ({"curvature": 2}, {"cap": 3}, {"weights": 2}):
        monkeypatch.setitem(globals(), "EDITS", edit)
        with pytest.raises(WorkbenchError, match=r"You edited Tilted.*new name="):
            run(table, loss=Tilted(), **settings)


@pytest.mark.parametrize(("edit", "named"), [({"slope": 1.5}, "gradient"), ({"offset": 0.3}, "plain_bce")])
def test_derivatives_are_checked_across_the_ranges_and_at_plain_bce(monkeypatch, edit, named):
    check_derivatives(Tilted())
    monkeypatch.setitem(globals(), "EDITS", edit)
    with pytest.raises(WorkbenchError, match=named):
        check_derivatives(Tilted())


def test_a_loss_with_its_own_repr_gets_its_own_scores(table):
    trials = findings_of(table, loss=Tilted(), trials=5, holdout=0.25, pruning=False).trials("Tilted_tuned")
    assert trials.val_raw_log_loss.nunique() == 5


def test_a_verdict_is_about_the_study_and_the_loss_given(table, tmp_path, monkeypatch):
    settings = {"target": "bad", "out": tmp_path, "boosting": {"max_rounds": 60}, "loss": Tilted()}
    objective, study = tracked_objective(table, **settings), optuna.create_study(direction="maximize")
    study.optimize(objective, n_trials=3)
    objective.verdict(study, jobs=1)
    rescored, shorter = (optuna.create_study(direction="maximize") for _ in range(2))
    shorter.add_trials(study.trials[:2])
    for trial in study.trials:
        trial.value -= 0.01 * trial.number
        rescored.add_trial(trial)
    for other in (rescored, shorter):
        with pytest.raises(WorkbenchError, match=r"another study.*new name="):
            objective.verdict(other, jobs=1)
    monkeypatch.setitem(globals(), "EDITS", {"curvature": 2})
    for edited in (objective, tracked_objective(table, **settings, name="other")):
        with pytest.raises(WorkbenchError, match=r"You edited Tilted.*new name="):
            edited.verdict(study, jobs=1)
    assert not (tmp_path / "other").exists()


def test_an_interrupted_repricing_is_mended_by_the_same_command(copy, monkeypatch):
    prices = {"loss_on_bad": 7.0, "margin_on_good": 1.0}

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(single, "write_report", interrupt)
        rebuild(copy / "loans", **prices)
    assert "Profit" not in (copy / "loans/report.md").read_text("utf-8")
    assert rebuild(copy / "loans", **prices).summary["settings"]["loss_on_bad"] == 7
    assert "Profit" in (copy / "loans/report.md").read_text("utf-8")


def test_a_copied_experiment_leaves_the_originals_runs_and_studies_alone(table, copy):
    def original():
        trials = optuna.load_study(study_name="loans", storage=sqlite_url(copy / "optuna.db")).trials
        return len(trials), [(one.data.tags, one.data.metrics) for one in runs_in(copy, "loans")[1]]

    before = original()
    shutil.copytree(copy / "loans", copy / "again")
    assert run(table, **FINISHED | {"name": "again", "trials": 13}, out=copy).summary["name"] == "again"
    assert original() == before and load_results("loans", copy).summary["evaluations"] == 1
    assert len(optuna.load_study(study_name="again", storage=sqlite_url(copy / "optuna.db")).trials) == 13


def test_a_model_folder_is_replaced_whole(finished, tmp_path, monkeypatch):
    finished.models["bce"].save(tmp_path / "model")
    write = type(tmp_path).write_bytes

    def fail_on_the_last(path, content):
        if path.name.startswith("booster-1"):
            raise KeyboardInterrupt
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(tmp_path), "write_bytes", fail_on_the_last)
        finished.models["logistic"].save(tmp_path / "model")
    assert load_model(tmp_path / "model").card.arm == "bce"
    finished.models["logistic"].save(tmp_path / "model")
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == sorted(
        finished.models["logistic"].to_files()
    )


def test_an_older_mlflow_store_is_upgraded_with_all_that_it_holds(table, copy):
    client, runs = runs_in(copy, "loans")
    client.set_tag(runs[0].info.run_id, "mine", "kept")
    command.downgrade(_get_alembic_config(sqlite_url(copy / "mlflow.db")), "-1")
    notices = []
    run(table, **FINISHED, out=copy, on_notice=notices.append)
    assert notices == [] and client.get_run(runs[0].info.run_id).data.tags["mine"] == "kept"


def test_a_newer_releases_stores_are_set_aside_and_filled_again(table, copy, tmp_path):
    for name in ("mlflow.db", "optuna.db"):
        with closing(sqlite3.connect(copy / name)) as db, db:
            db.execute("UPDATE alembic_version SET version_num = 'from_the_future'")
        shutil.copy(copy / name, tmp_path / name)
    with pytest.raises(WorkbenchError, match="optuna storage upgrade --storage"):
        run(table, **FINISHED, out=copy, storage=sqlite_url(tmp_path / "optuna.db"))
    notices = []
    run(
        table, **FINISHED, out=copy, tracking_uri=sqlite_url(tmp_path / "mlflow.db"), on_notice=notices.append
    )
    assert "mlflow db upgrade" in notices[0] and "optuna.db.before-" in notices[1]
    run(table, **FINISHED, out=copy, on_notice=notices.append)
    assert "mlflow.db.before-" in notices[2] and len(runs_in(copy, "loans")[1]) == 30
    assert len(optuna.load_study(study_name="loans", storage=sqlite_url(copy / "optuna.db")).trials) == 12


def test_a_redefined_class_stops_the_old_objective_and_the_old_study(table, tmp_path, monkeypatch):
    settings = {"target": "bad", "out": tmp_path, "boosting": {"max_rounds": 40}}
    objective, study = (
        tracked_objective(table, loss=Tilted(), **settings),
        optuna.create_study(direction="maximize"),
    )
    study.optimize(objective, n_trials=1)

    def doubled(self, y, p, w, before=Tilted.derivatives):
        return tuple(2 * terms for terms in before(self, y, p, w))

    monkeypatch.setitem(
        globals(), "Tilted", dataclass(frozen=True)(type("Tilted", (Tilted,), {"derivatives": doubled}))
    )
    for stale in (objective, tracked_objective(table, loss=Tilted(), **settings)):
        with pytest.raises(WorkbenchError, match="You edited Tilted"):
            study.optimize(stale, n_trials=1)
    assert not any(trial.params for trial in study.trials[1:])

import shutil
from pathlib import Path

import optuna
import pytest
from mlflow import MlflowClient

from workbench import KSFocusedLoss, WorkbenchError, run, tracked_objective
from workbench.plots.run_plots import KEYS
from workbench.store.files import sqlite_url

from .support import QUICK, cli, free_port

SHARED_METRICS = {f"val_{name}" for name in ("ks", "auc", "gini", "log_loss", "brier", "calibration_error")}


def runs_in(out, name):
    client = MlflowClient(sqlite_url(out / "mlflow.db"))
    return client, client.search_runs([client.get_experiment_by_name(name).experiment_id])


def plots_of(client, logged):
    files = [Path(file.path).name for file in client.list_artifacts(logged.info.run_id, "images")]
    return sorted(name.split("+")[0] for name in files if name.endswith(".png"))


def test_every_trial_and_arm_is_a_child_with_metrics_tags_and_plots(finished):
    client, runs = runs_in(finished.folder.parent, "loans")
    (parent,) = (logged for logged in runs if "mlflow.parentRunId" not in logged.data.tags)
    assert len(runs) == 1 + 20 + 4
    assert parent.data.tags["verdict"] == finished.verdict
    for logged in runs:
        tags, metrics = logged.data.tags, logged.data.metrics
        assert plots_of(client, logged) == sorted(KEYS)
        assert {"arm", "booster", "split", "fingerprint", "version"} <= set(tags)
        assert SHARED_METRICS | {"fit_seconds"} <= set(metrics)
        assert ("heldout_ks" in metrics) == (tags["kind"] != "trial")
        assert logged.info.status == ("KILLED" if tags.get("state") == "pruned" else "FINISHED")
        assert tags["arm"].startswith("ks") == (set(KSFocusedLoss.ranges) <= set(logged.data.params))
        if tags["kind"] == "arm":
            assert metrics["heldout_ks"] == finished.arms.ks[tags["arm"]]
            assert len(client.get_run(logged.info.run_id).outputs.model_outputs) == 1
    assert any(logged.info.status == "KILLED" for logged in runs)


def test_no_borrowers_row_reaches_mlflow(finished, table):
    out = finished.folder.parent
    files = [out / "mlflow.db", *(file for file in (out / "mlartifacts").rglob("*") if file.is_file())]
    assert not [
        file for file in files if file.suffix in (".parquet", ".csv", ".pkl") or "example" in file.name
    ]
    assert not [file for file in files if f'"{table.loan_id[1234]}"'.encode() in file.read_bytes()]


def test_a_moved_folder_keeps_its_plots(finished, tmp_path):
    out = Path(shutil.copytree(finished.folder.parent, tmp_path / "moved"))
    assert cli("report", "loans", "--out", out).returncode == 0
    client, runs = runs_in(out, "loans")
    for logged in runs:
        assert logged.info.artifact_uri.startswith(out.as_uri()) and plots_of(client, logged) == sorted(KEYS)


def test_runs_wait_out_an_absent_server_and_a_deleted_experiment(table, tmp_path):
    notices, settings = [], QUICK | {"trials": 1, "out": tmp_path}
    run(
        table,
        **settings,
        tracking_uri=f"http://user:s3cret@127.0.0.1:{free_port()}",
        on_notice=notices.append,
    )
    assert "have not reached MLflow" in notices[-1] and "s3cret" not in str(notices)
    run(table, **settings)
    client, runs = runs_in(tmp_path, "study")
    assert len(runs) == 7 and all(plots_of(client, logged) == sorted(KEYS) for logged in runs)
    client.delete_experiment(runs[0].info.experiment_id)
    run(table, **settings | {"trials": 2})
    assert sum(logged.data.tags["kind"] == "trial" for logged in runs_in(tmp_path, "study")[1]) == 4


def test_the_objective_serves_a_users_own_study(table, tmp_path):
    objective = tracked_objective(table, target="bad", name="mine", out=tmp_path)
    pruner = optuna.pruners.PercentilePruner(10, n_startup_trials=1)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
    study.optimize(objective, n_trials=5)
    client, runs = runs_in(tmp_path, "mine")
    logged = {int(one.data.tags["trial"]): one for one in runs if one.data.tags["kind"] == "trial"}
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    assert logged[study.best_trial.number].data.metrics["val_auc"] == pytest.approx(study.best_value)
    for trial in study.trials:
        assert logged[trial.number].data.tags["state"] == trial.state.name.lower()
        assert plots_of(client, logged[trial.number]) == sorted(KEYS)

    both = optuna.create_study(directions=["maximize", "minimize"])
    both.optimize(objective, n_trials=2, n_jobs=2)
    assert len(runs_in(tmp_path, "mine")[1]) == 8 and len(both.best_trials[0].values) == 2
    with pytest.raises(WorkbenchError, match="maximize"):
        optuna.create_study().optimize(objective, n_trials=1)


def test_the_parent_follows_an_experiment_that_was_deleted_and_run_again(table, finished, tmp_path):
    out = Path(shutil.copytree(finished.folder.parent, tmp_path / "moved"))
    shutil.rmtree(out / "loans")
    again = run(table, **QUICK | {"trials": 1}, segment="region", name="loans", out=out)
    (parent,) = (logged for logged in runs_in(out, "loans")[1] if logged.data.tags["kind"] == "parent")
    assert parent.data.metrics["trials"] == 1
    assert parent.data.metrics["delta_ks_estimate"] == pytest.approx(again.delta_ks["estimate"])


@pytest.mark.parametrize("password", ["Secret#x", "Secret/x", "Secret?x", "my Secret", "a@Secret", "/Secret"])
@pytest.mark.parametrize("setting", ["tracking_uri", "storage"])
def test_a_password_that_would_break_its_url_is_refused_unseen(table, tmp_path, setting, password):
    with pytest.raises(WorkbenchError, match="Percent-encode") as refusal:
        run(table, **QUICK, out=tmp_path, **{setting: f"http://u:{password}@127.0.0.1:{free_port()}"})
    assert "Secret" not in str(refusal.value)

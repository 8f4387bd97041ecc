import json
import shutil
import sys
from pathlib import Path

import optuna
import pytest
from mlflow import MlflowClient

from workbench import KSFocusedLoss, WorkbenchError, backtest, load_model, recalibrate, run, tracked_objective
from workbench.api.reports import rebuild
from workbench.plots.run_plots import FILES
from workbench.store.files import sqlite_url

from ..support import FINISHED, cli, free_port, loans, serving
from ..support import HOLDOUT as QUICK

NOTE = "mlflow.note.content"
SHARED_METRICS = ("ks", "auc", "gini", "log_loss", "brier", "calibration_error")


def runs_in(out, name):
    client = MlflowClient(sqlite_url(out / "mlflow.db"))
    return client, client.search_runs([client.get_experiment_by_name(name).experiment_id])


def plots_of(client, logged):
    return sorted(
        file.path for file in client.list_artifacts(logged.info.run_id) if file.path.endswith(".png")
    )


def test_every_trial_and_arm_is_a_child_with_metrics_tags_and_plots(finished):
    client, runs = runs_in(finished.folder.parent, "loans")
    (parent,) = (logged for logged in runs if "mlflow.parentRunId" not in logged.data.tags)
    assert len(runs) == 1 + 24 + 5
    assert parent.data.tags["verdict"] == finished.verdict and "learning_rate" not in parent.data.params
    assert (
        "\n**Keep the standard loss" in parent.data.tags["mlflow.note.content"]
        and "| logistic&emsp; |" in parent.data.tags["mlflow.note.content"]
    )
    assert [(one.dataset.name, one.dataset.digest) for one in parent.inputs.dataset_inputs] == [
        ("DataFrame", finished.summary["fingerprint"])
    ]
    for logged in runs:
        tags, metrics = logged.data.tags, logged.data.metrics
        assert plots_of(client, logged) == sorted(FILES)
        assert {"arm", "split", "fingerprint", "version"} <= set(tags)
        stage = "cut_short" if tags.get("state") == "pruned" else "val"
        assert {f"{stage}_{name}" for name in SHARED_METRICS} | {"fit_seconds"} <= set(metrics)
        assert ("val_ks" in metrics) == (stage == "val")
        assert ("heldout_ks" in metrics) == (tags["kind"] != "trial")
        assert (
            (logged.info.status == "KILLED")
            == (tags.get("state") == "pruned")
            == ("(pruned)" in logged.info.run_name)
        )
        assert (
            tags["arm"].startswith("ks")
            == (set(KSFocusedLoss.ranges) <= set(logged.data.params))
            == (tags.get("loss") == "ks")
        )
        assert (tags["arm"] == "logistic") == ("booster" not in tags)
        if logged is not parent:
            curve = {
                point.step: point.value
                for point in client.get_metric_history(logged.info.run_id, "val_ks_by_round")
            }
            assert (
                len(curve) > 1
                and curve[metrics["rounds"]] == metrics[f"{stage}_ks"]
                and "val_auc_by_round" in metrics
            )
        if tags["kind"] == "arm":
            assert metrics["heldout_ks"] == finished.arms.ks[tags["arm"]]
    assert any(logged.info.status == "KILLED" for logged in runs)
    winners = {
        one.data.tags["arm"]: int(one.data.tags["trial"])
        for one in runs
        if one.info.run_name.endswith("(winner)")
    }
    assert winners == {
        arm: finished.findings.evaluation.final(arm).number for arm in ("ks_tuned", "bce_tuned")
    }
    models = client.search_logged_models([parent.info.experiment_id])
    assert {
        model.name: next(m.value for m in model.metrics if m.key == "heldout_ks") for model in models
    } == finished.arms.ks.to_dict()
    assert [model.name for model in models if model.tags["recommended"] == "true"] == [finished.recommended]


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
        assert logged.info.artifact_uri.startswith(out.as_uri()) and plots_of(client, logged) == sorted(FILES)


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
    assert len(runs) == 8 and all(plots_of(client, logged) == sorted(FILES) for logged in runs)
    client.delete_experiment(runs[0].info.experiment_id)
    run(table, **settings | {"trials": 2})
    assert sum(logged.data.tags["kind"] == "trial" for logged in runs_in(tmp_path, "study")[1]) == 4


def test_the_parent_follows_an_experiment_that_was_deleted_and_run_again(table, finished, tmp_path):
    out = Path(shutil.copytree(finished.folder.parent, tmp_path / "moved"))
    shutil.rmtree(out / "loans")
    again = run(table, **FINISHED | {"trials": 1}, out=out)
    (parent,) = (logged for logged in runs_in(out, "loans")[1] if logged.data.tags["kind"] == "parent")
    assert parent.data.metrics["trials"] == 1
    assert parent.data.metrics["delta_ks_estimate"] == pytest.approx(again.delta_ks["estimate"])


@pytest.mark.parametrize("password", ["Secret#x", "Secret/x", "Secret?x", "my Secret", "a@Secret", "/Secret"])
@pytest.mark.parametrize("setting", ["tracking_uri", "storage"])
def test_a_password_that_would_break_its_url_is_refused_unseen(table, tmp_path, setting, password):
    with pytest.raises(WorkbenchError, match="Percent-encode") as refusal:
        run(table, **QUICK, out=tmp_path, **{setting: f"http://u:{password}@127.0.0.1:{free_port()}"})
    assert "Secret" not in str(refusal.value)


def test_the_recommended_model_has_an_address_and_replaced_arms_say_so(table, finished, copy):
    client, _ = runs_in(copy, "loans")
    summary = json.loads((copy / "loans/summary.json").read_text())
    shipped = client.get_run(summary["model_uri"].split("/")[1])
    assert (
        shipped.info.run_name == finished.recommended
        and "Register this one" in shipped.data.tags["mlflow.note.content"]
    )
    assert summary == finished.summary
    shutil.rmtree(copy / "loans")
    again = run(table, **FINISHED | {"trials": 1, "ship": "logistic"}, out=copy)
    names = {
        one.info.run_id: one.info.run_name
        for one in runs_in(copy, "loans")[1]
        if one.data.tags["kind"] == "arm"
    }
    assert names[again.summary["model_uri"].split("/")[1]] == "logistic"
    assert "ks_tuned (superseded)" in names.values()


def test_a_backtests_run_names_and_links_its_model_and_data(table, finished, copy, tmp_path):
    table.to_csv(tmp_path / "later.csv", index=False)
    backtest(copy / "loans/model", tmp_path / "later.csv", target="bad", out=copy)
    client, runs = runs_in(copy, "loans")
    (logged,) = (client.get_run(one.info.run_id) for one in runs if one.data.tags["kind"] == "backtest")
    assert logged.data.params == {"model": f"{finished.recommended} of loans", "data": "later.csv"}
    assert logged.data.tags["source_model"] == finished.summary["model_uri"]
    assert client.get_logged_model(logged.inputs.model_inputs[0].model_id).name == finished.recommended
    assert logged.inputs.dataset_inputs[0].dataset.name == "later.csv"


def test_after_a_new_policy_and_a_recalibration_each_run_links_its_own_model(finished, copy, tmp_path):
    later = loans(3000, seed=5)
    shipped = rebuild(copy / "loans", ship="logistic", approve=0.7).summary["model_uri"]
    new = recalibrate(copy / "loans/model", later[:1500], tmp_path / "spring", target="bad", out=copy)
    backtest(tmp_path / "spring", later[1500:], target="bad", out=copy, name="of the new")
    backtest(finished.model, later[1500:], target="bad", out=copy, name="of the first")
    client, runs = runs_in(copy, "loans")
    assert load_model(shipped, out=copy).to_files() == load_model(copy / "loans/model").to_files()
    marked = [f"runs:/{one.info.run_id}/model" for one in runs if one.data.tags.get("recommended") == "true"]
    assert (
        marked == [shipped] and "Recommended: [logistic]" in client.get_experiment_by_name("loans").tags[NOTE]
    )
    sources = {
        one.info.run_name: one.data.tags["source_model"] for one in runs if "source_model" in one.data.tags
    }
    first = finished.summary["model_uri"]
    assert sources == {"recalibrated: spring": shipped, "of the new": new.model_uri, "of the first": first}
    (tested,) = (client.get_run(one.info.run_id) for one in runs if one.info.run_name == "of the new")
    model = client.get_logged_model(tested.inputs.model_inputs[0].model_id)
    assert (model.name, model.tags["source_model"]) == ("logistic-recalibrated-spring", shipped)
    assert "Fitted on 1,500 loans" in model.tags[NOTE]


def test_a_new_policy_goes_only_to_a_store_that_holds_the_experiment(finished, copy, tmp_path, monkeypatch):
    notices, other = [], sqlite_url(shutil.copy(copy / "mlflow.db", tmp_path / "other.db"))
    MlflowClient(other).rename_experiment("1", "unrelated")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", other)
    assert rebuild(copy / "loans", notices.append, ship="logistic").summary["model_uri"] and not notices
    assert MlflowClient(other).get_experiment_by_name("loans") is None
    (copy / "mlflow.db").unlink()
    rebuild(copy / "loans", notices.append, ship="bce")
    assert "has not been told" in notices[0] and not (copy / "mlflow.db").exists()


def test_trials_reach_a_server_that_went_down_and_came_back(table, tmp_path):
    port, study = free_port(), optuna.create_study(direction="maximize")
    server = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    server += ["--backend-store-uri", sqlite_url(tmp_path / "mlflow.db")]
    uri = f"http://127.0.0.1:{port}"
    objective = tracked_objective(table, target="bad", out=tmp_path / "runs", tracking_uri=uri)
    with serving(server, port, cwd=tmp_path):
        study.optimize(objective, n_trials=1)
    with pytest.warns(UserWarning, match="not taking runs"):
        study.optimize(objective, n_trials=1)
    with serving(server, port, cwd=tmp_path):
        study.optimize(objective, n_trials=1)
        client = MlflowClient(uri)
        runs = client.search_runs([client.get_experiment_by_name("study").experiment_id])
        assert len(runs) == 4 and all(plots_of(client, logged) == sorted(FILES) for logged in runs)
        assert sum(logged.data.tags.get("winner") == "true" for logged in runs) == 1

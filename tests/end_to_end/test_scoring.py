import json
import subprocess
import sys
import urllib.error
import urllib.request

import mlflow
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from workbench import WorkbenchError, load_model, run
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.scoring.scorecard import Scale
from workbench.store.files import sqlite_url
from workbench.store.portable import save_mlflow_model

from ..support import HOLDOUT, cli, free_port, loans, serving, trained

pytestmark = pytest.mark.filterwarnings("ignore::workbench.FeedWarning")


@pytest.fixture(scope="module")
def applicants():
    """Reordered, with an extra column, unseen labels and missing values."""
    frame = loans(60, seed=3).iloc[:, ::-1].assign(note="a, b")
    frame.loc[:5, "c1"] = "never seen"
    frame.loc[3:9, ["region", "x5"]] = None
    return frame


@pytest.fixture(scope="module", params=["lightgbm", "xgboost"])
def results(request, finished, table, tmp_path_factory):
    if request.param == "lightgbm":
        return finished
    return run(table, **HOLDOUT | {"trials": 1}, booster="xgboost", out=tmp_path_factory.mktemp("xgboost"))


def test_all_four_ways_to_score_agree(results, applicants, tmp_path):
    folder, data = results.folder / "model", tmp_path / "new.csv"
    expected = load_model(folder).predict_proba(applicants)[:, 1]
    assert len(set(expected)) > 30
    applicants.to_csv(data, index=False)

    assert cli("predict", folder, data, "-o", tmp_path / "scored.csv").returncode == 0
    scored = pd.read_csv(tmp_path / "scored.csv", dtype={"loan_id": str})
    assert_allclose(scored.pop("pd"), expected, rtol=0, atol=1e-9)
    pd.testing.assert_frame_equal(scored, pd.read_csv(data, dtype={"loan_id": str}))

    script = f"""
import sys, mlflow, pandas
sys.modules["workbench"] = None  # The model must not need this package.
mlflow.set_tracking_uri({sqlite_url(results.folder.parent / "mlflow.db")!r})
(arm,) = mlflow.search_runs(search_all_experiments=True, filter_string="run_name = '{results.recommended}'").run_id
mlflow.register_model(f"runs:/{{arm}}/model", "scorer")
frame = pandas.read_csv({str(data)!r})
for uri in (sys.argv[1], "models:/scorer/1"):
    model = mlflow.pyfunc.load_model(uri)
    print([*model.predict(frame).tolist(), *model.predict(frame[4:5]).tolist()])
"""
    done = subprocess.run(
        [sys.executable, "-c", script, folder], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    for line in done.stdout.splitlines()[-2:]:
        assert_allclose(json.loads(line), [*expected, expected[4]], rtol=0, atol=1e-9)

    port = free_port()
    serve = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        folder.as_uri(),
        "-p",
        port,
        "--env-manager",
        "local",
    ]
    bodies = [
        ("application/json", f'{{"dataframe_split": {applicants.to_json(orient="split")}}}', expected),
        (
            "application/json",
            f'{{"dataframe_records": {applicants[4:5].to_json(orient="records")}}}',
            expected[4:5],
        ),
        ("text/csv", applicants.to_csv(index=False), expected),
    ]
    with serving(serve, port):
        for kind, body, wanted in bodies:
            request = urllib.request.Request(
                f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": kind}
            )
            with urllib.request.urlopen(request) as response:
                assert_allclose(json.load(response)["predictions"], wanted, rtol=0, atol=1e-9)
        broken = applicants.assign(x6=-999).to_csv(index=False).encode()
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(
                urllib.request.Request(request.full_url, broken, {"Content-Type": "text/csv"})
            )
        assert refusal.value.code == 400 and "'x6' is far out of range" in refusal.value.read().decode()


def test_an_unseen_label_scores_as_missing_and_one_row_as_in_a_batch(results, applicants):
    model = results.model
    assert_allclose(*(model.predict_pd(applicants.assign(c1=label), force=True) for label in ("new", None)))
    assert_allclose(model.predict_pd(applicants.iloc[4]), model.predict_pd(applicants)[4:5])
    with pytest.raises(WorkbenchError, match="no column '年龄'"):
        model.predict_proba(applicants.drop(columns="年龄"))


def test_points_double_the_odds(finished, applicants, tmp_path):
    applicants.to_parquet(tmp_path / "a.parquet")
    predict_file(
        finished.model,
        tmp_path / "a.parquet",
        tmp_path / "b.parquet",
        FileFormat(),
        Scale(600, 50, 20),
    )
    scored = pd.read_parquet(tmp_path / "b.parquet")
    assert_allclose((1 - scored.pd) / scored.pd, 50 * 2 ** ((scored.points - 600) / 20))


def test_a_file_of_many_batches_keeps_its_order_and_a_late_error_leaves_no_output(
    finished, applicants, tmp_path
):
    many = pd.concat([applicants] * 1500).assign(loan_id=lambda f: [f"{n:07}" for n in range(len(f))])
    many.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    arguments = finished.model, tmp_path / "a.csv", tmp_path / "b.csv.gz", FileFormat()
    assert predict_file(*arguments)[0] == len(many) and (tmp_path / "a.csv").stat().st_size > 8 << 20
    scored = pd.read_csv(tmp_path / "b.csv.gz", dtype={"loan_id": str})
    assert list(scored.loan_id) == list(many.loan_id)
    assert_allclose(scored.pd, np.tile(finished.model.predict_pd(applicants), 1500), atol=1e-12)

    before = (tmp_path / "b.csv.gz").read_bytes()
    applicants[:1].assign(x6="oops").to_csv(
        tmp_path / "a.csv", index=False, sep=";", decimal=",", mode="a", header=False
    )
    with pytest.raises(WorkbenchError, match="'oops' in data row 90,001"):
        predict_file(*arguments)
    assert (tmp_path / "b.csv.gz").read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_formulas_stay_text_and_nothing_is_overwritten(finished, applicants, tmp_path):
    notes = ["=1+1", "@SUM(A1)", "+cmd|x", "-12", "-A12", "+44 (0)20"]
    applicants[10:16].assign(note=notes).to_csv(tmp_path / "a.csv", index=False)
    model = finished.model
    predict_file(model, tmp_path / "a.csv", tmp_path / "b.csv", FileFormat())
    assert list(pd.read_csv(tmp_path / "b.csv").note) == ["'" + note for note in notes[:3]] + notes[3:]
    with pytest.raises(WorkbenchError, match="is the input"):
        predict_file(model, tmp_path / "a.csv", tmp_path / "a.csv", FileFormat())
    with pytest.raises(WorkbenchError, match="already has a column 'pd'"):
        predict_file(model, tmp_path / "b.csv", tmp_path / "c.csv", FileFormat())


def test_predict_refuses_a_broken_feed_and_counts_a_smaller_fault(finished, applicants, tmp_path):
    command = "predict", finished.folder / "model", tmp_path / "a.csv", "-o", tmp_path / "b.csv"
    applicants.assign(x6=-999).to_csv(tmp_path / "a.csv", index=False)
    refused = cli(*command)
    assert refused.returncode == 1 and "'x6' is far out of range in 60 of 60 rows" in refused.stderr
    assert "--force" in refused.stderr and not (tmp_path / "b.csv").exists()
    forced = cli(*command, "--force", "--reasons", 2)
    assert forced.returncode == 0 and "'x5' is blank in 7 of 60 rows" in forced.stdout
    parts = finished.model.contributions(applicants.assign(x6=-999), force=True).drop(columns="base")
    scored = pd.read_csv(tmp_path / "b.csv")
    assert list(scored)[-5:] == ["pd", "reason_1", "reason_2", "reason_1_value", "reason_2_value"]
    assert (
        scored.reason_1.fillna("").tolist() == parts.idxmax(axis=1).where(parts.max(axis=1) > 0, "").tolist()
    )


@pytest.mark.parametrize("rows", [20, 99, 3000])
def test_predict_names_what_moved_at_any_size_and_gives_the_mean_pd(finished, tmp_path, rows):
    def notes(frame):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return predict_file(finished.model, tmp_path / "a.csv", tmp_path / "b.csv", FileFormat())[1]

    new = loans(rows, seed=4)
    (usual,) = notes(new)
    assert usual.startswith(f"The mean PD is {finished.model.predict_pd(new).mean():.2%}, against 2")
    moved = notes(new.assign(x7=new.x7 // 12))[1]
    assert moved.startswith("Moved since development: 'x7' is ") and ";" not in moved


def test_a_header_with_odd_whitespace_scores_through_mlflow(table, tmp_path):
    frame = table[["x5", "x7", "bad"]].rename(columns={"x5": " debt  ratio\u00a0", "x7": "late\npayments"})
    save_mlflow_model(model := trained(frame, holdout=0.25), tmp_path)
    served = mlflow.pyfunc.load_model(str(tmp_path))
    assert_allclose(served.predict(frame), model.predict_pd(frame))
    broken = frame.assign(**{"late\npayments": None})
    with pytest.raises(ValueError, match="is blank"):
        served.predict(broken)
    assert_allclose(served.predict(broken, params={"force": True}), model.predict_pd(broken, force=True))

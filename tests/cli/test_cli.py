import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ..support import cli, cli_process, loans


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "workbench", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "predict" in done.stdout and "typer" in imported
    assert not imported & {"mlflow", "lightgbm", "xgboost", "pandas", "matplotlib"}


def test_inspect(table, tmp_path):
    table.to_csv(tmp_path / "a.csv", index=False)
    described = json.loads(cli("inspect", tmp_path / "a.csv", "--target", "BAD", "--json").stdout)
    assert (described["rows"], described["bad"]) == (2000, table.bad.sum())
    assert described["features"] == [name for name in table if name not in ("loan_id", "bad")]
    assert described["dropped"] == {"loan_id": "row number"}
    assert described["ks_alone"]["x7"] > 0.1 > described["ks_alone"]["x8"] - 0.05
    table.assign(x7=(table.x7 + 50).mask(table.index % 9 < 2, -7 - table.index % 9)).to_csv(
        tmp_path / "a.csv", index=False
    )
    shown = cli_process(
        "inspect", tmp_path / "a.csv", "--target", "bad", env=os.environ | {"COLUMNS": "200"}
    ).stdout
    assert "income [€]" in shown and "KS alone" in shown and "-8, -7" in shown
    table.assign(opened=["05/03/99", "06/03/21", "25/12/08", "01/01/10"] * 500).to_csv(
        tmp_path / "a.csv", index=False
    )
    shown = cli("inspect", tmp_path / "a.csv", "--target", "bad", "--time", "opened").stdout
    assert "opened runs from 1999-03-05 to 2021-03-06." in shown


def test_inspect_lists_every_question_and_run_gives_the_same_list(table, tmp_path):
    frame = table.assign(
        x7=table.x7.astype(object).mask(table.index % 40 < 2, np.where(table.index % 2, "S", "New")),
        c1=table.c1.replace("A", "S"),
        outcome=table.bad * 3 + table.x5 / 10,
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    command = "a.csv", "--target", "bad"
    shown = cli("inspect", *command, cwd=tmp_path)
    questions = json.loads(cli("inspect", *command, "--json", cwd=tmp_path).stdout)["questions"]
    assert shown.returncode == 0 and "KS alone" in shown.stdout
    assert [one["column"] for one in questions] == ["x7", "outcome"]
    refused = cli("run", *command, cwd=tmp_path)
    assert all(one["message"] in text for one in questions for text in (shown.stdout, refused.stderr))
    answers = [word for one in questions for word in shlex.split(one["flags"][0])]
    answered = json.loads(cli("inspect", *command, *answers, "--json", cwd=tmp_path).stdout)
    assert (answered["questions"], answered["missing"]["x7"], answered["categories"]["c1"]) == ([], 100, 6)
    no_target = json.loads(cli("inspect", "a.csv", "--json", cwd=tmp_path).stdout)
    assert no_target["bad"] is None and no_target["questions"][0]["flags"] == ["--target COL"]


def test_several_experiment_files_and_their_combined_report(tmp_path):
    (tmp_path / "plans").mkdir()
    for name, seed, booster in (("a", 0, "lightgbm"), ("b", 0, "xgboost"), ("c", 1, "lightgbm")):
        loans(1200, seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
        settings = f'data = "../{name}.csv"\ntarget = "bad"\nbooster = "{booster}"\ntrials = 9\nholdout = 0.3'
        settings += '\nloss = ["ks", "focal"]' * (name == "c")
        (tmp_path / "plans" / f"{name}.toml").write_text(settings)
    done = cli("run", *sorted(tmp_path.glob("plans/*")), "--trials", 1, "--jobs", 1, cwd=tmp_path)
    assert (
        done.stdout.count("\n ks_default ") == done.stdout.count("Verdict: ") - 1 == 3
        and done.stdout.splitlines()[-1] == f"Report: {Path('runs/c/report.html')}"
    )
    assert "2/2 trials, best validation KS" in done.stderr

    assert "Over 2 data sets" in cli("report", "a", "b", "c", cwd=tmp_path).stdout
    combined = json.loads((tmp_path / "runs/combined/summary.json").read_text())
    a, b, c = (summary["delta_ks"]["estimate"] for summary in combined["experiments"])
    assert combined["delta_ks"]["estimate"] == pytest.approx(((a + b) / 2 + c) / 2)
    assert list(combined["verdicts"]) == ["ks_tuned", "focal_tuned"] and combined["headline"].startswith(
        "Keep BCE"
    )
    assert "Use another --name" in cli("report", "a", "b", "--name", "c", cwd=tmp_path).stderr


def test_the_report_is_rebuilt_from_stored_results_alone(finished, tmp_path):
    (tmp_path / "loans").mkdir()
    shutil.copy(finished.folder / "results.db", tmp_path / "loans")
    (tmp_path / "mlflow.db").write_text("damaged")
    assert cli("report", "loans", "--out", tmp_path).returncode == 0
    for name in ("report.md", "summary.json", "model/data/scoring/model.json"):
        assert (tmp_path / "loans" / name).read_bytes() == (finished.folder / name).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.csv --target bad", "no file absent.csv"),
        ("run a.csv", "--target"),
        ("run broken.toml", "not valid TOML"),
        ("run a.csv --target bad --out a.csv", "Cannot write"),
        ("run a.csv --target bad --out x --storage nonsense://user:s3cret@127.0.0.1/db", "Optuna storage"),
        ("run a.csv --target bad --storage db.sqlite3", "write sqlite:///"),
        ("run a.csv --target bad --loss fokal", "Did you mean 'focal'"),
        ("run a.csv --target bad --loss-on-bad 3", "both --loss-on-bad and --margin-on-good"),
        ("backtest absent a.csv", "no model"),
        ("report absent", "no experiment 'absent'"),
        ("predict absent a.csv -o b.csv", "no model"),
        ("ui", "Run an experiment first"),
    ],
)
def test_bad_input_gets_one_message(table, tmp_path, arguments, message):
    table.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "broken.toml").write_text("data = ")
    done = cli(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr.splitlines()[-1] and "s3cret" not in done.stderr
    assert not (tmp_path / "runs").exists()

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from workbench import WorkbenchError, backtest, compare, load_results, recalibrate, run
from workbench.api.reports import rebuild
from workbench.store.files import sqlite_url

from ..learners.test_selection import applications
from ..support import cli

GRADES = {"C": 1.0, "A'": 0.05, "B": 0.2}
CARD = {"target": "bad", "booster": "scorecard", "loss": "none", "jobs": 1}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("revised")
    applications()[:3000].to_parquet(folder / "cards.parquet")
    options = {
        "scorecard": {"base_odds": 19},
        "grades": GRADES,
        "cutoff_points": 560,
        "tags": {"team": "risk"},
    }
    return run(folder / "cards.parquet", **CARD | options, out=folder / "runs")


@pytest.fixture
def card(first, tmp_path):
    shutil.copytree(first.folder.parents[1], tmp_path / "moved")
    return load_results(tmp_path / "moved/runs/cards")


def test_without_a_loss_there_is_no_study_and_the_report_is_about_the_model(first):
    text, out = (first.folder / "report.md").read_text("utf-8"), first.folder.parent
    assert list(first.arms.index) == ["bce", "unconstrained"] and first.verdict is None and first.trials.empty
    assert "**Use the scorecard.**" in text and not (out / "optuna.db").exists()
    assert not [word for word in ("proxy", "proxies", "verdict", "trial", "ks_tuned") if word in text.lower()]
    client = MlflowClient(sqlite_url(out / "mlflow.db"))
    (parent,) = client.search_runs(
        [client.get_experiment_by_name("cards").experiment_id], "tags.kind = 'parent'"
    )
    assert parent.info.status == "FINISHED" and parent.data.metrics["heldout_ks"] == first.arms.ks["bce"]
    assert (
        len([file for file in client.list_artifacts(parent.info.run_id) if file.path.endswith(".png")]) == 3
    )
    assert "nothing to pool" in cli("report", first.folder, first.folder).stderr


def test_a_revision_starts_from_the_file_and_its_cost_is_paired(card):
    file, out = card.folder / "revision.toml", card.folder.parent
    same = run(file, jobs=1)
    columns = ["feature", "bin"]
    assert same.folder.resolve() == out / "cards-r1" and same.model.card.grades == card.model.card.grades
    pd.testing.assert_frame_equal(same.model.scorecard.table[columns], card.model.scorecard.table[columns])
    assert "carried over from cards, which had learnt from these loans" in same.report.read_text("utf-8")

    assert "favours the one" in cli("report", "cards-r1", "--against", "cards", "--out", out).stdout

    text = file.read_text("utf-8").replace('    "balance",\n', "").replace("cards-r1", "lean")
    file.write_text(edited := text.replace("max_features = 5", "max_features = 4"), "utf-8")
    lean, shown = run(file, jobs=1), cli("report", "lean", "--against", "cards", "--out", out).stdout
    assert "lean ranks less well than cards" in shown and "It drops 'balance'" in shown
    new, old = (one.scores.query("arm == 'bce'").sort_values("row") for one in (lean, card))
    stored = json.loads((out / "lean-against-cards/summary.json").read_bytes())["delta_ks"]
    assert stored["estimate"] == pytest.approx(compare(new.y, new.pd, old.pd).estimate)
    only_new = np.mean((new.pd.to_numpy() <= lean.model.cutoff) & (old.pd.to_numpy() > card.model.cutoff))
    assert f"{only_new:.1%} of the loans are approved only by lean" in shown
    rebuild(card.folder, approve=0.5)
    assert file.read_text("utf-8") == edited


def test_choices_have_seen_only_the_rows_that_their_run_learnt_from(tmp_path):
    frame = applications(2000)
    file = run(frame, **CARD, holdout=0.3, out=tmp_path).folder / "revision.toml"
    run(frame, **CARD, outer_folds=2, out=tmp_path, name="unrelated")
    same_rows, other_rows = (run(file, data=frame, jobs=1, seed=seed, name=f"seed {seed}") for seed in (0, 1))
    assert "flatter" not in same_rows.report.read_text("utf-8")
    assert "carried over from study," in other_rows.report.read_text("utf-8")
    assert (
        "tested on different loans"
        in cli("report", "seed 0", "--against", "seed 1", "--out", tmp_path).stderr
    )


@pytest.mark.parametrize(("policy", "fewest"), [({}, 560), ({"cutoff": 0.05}, 600), ({"cutoff": 0.049}, 601)])
def test_the_cutoff_and_the_grades_are_the_same_in_the_report_the_model_and_its_sql(card, policy, fewest):
    results, frame = rebuild(card.folder, **policy, loss_on_bad=4, margin_on_good=1), applications()
    assert results.summary["profit"]["approved"] == results.findings.at_cutoff("bce")["approval_rate"]
    scored = results.model.score(frame)
    assert {fewest, 600} <= {*scored.points} and (scored.decision == "approve").equals(
        scored.points >= fewest
    )
    assert (scored.grade == "A'").equals(scored.points >= 600) and (scored.grade == "C").equals(
        scored.pd > 0.2
    )
    text, tested = (card.folder / "report.md").read_text("utf-8"), results.scores.query("arm == 'bce'")
    worst = tested[tested.pd > 0.2]
    assert f"cut-off at {fewest} points" in text
    assert (
        f"| C | 100.00% | {len(worst) / len(tested):.1%} | {worst.pd.mean():.2%} | {len(worst):,} |" in text
    )
    with closing(sqlite3.connect(":memory:")) as db:
        frame.to_sql("applicants", db, index=False)
        export = results.model.export(card.folder.parent / "card.sql", "sqlite")
        columns = ["decision", "grade"]
        assert pd.read_sql(export.path.read_text("utf-8"), db)[columns].equals(scored[columns])


def test_a_backtest_tests_each_grade_and_a_recalibration_keeps_a_pd_or_the_points(card):
    later, out = applications()[3000:].copy(), card.folder.parent
    later["bad"] |= np.arange(len(later)) % 8 == 0
    text = backtest(card.model, later, target="bad", out=out).report.with_suffix(".md").read_text("utf-8")
    (best,) = (line for line in text.splitlines() if line.startswith("| A' |"))
    assert best.endswith("0.000 ! |") and "Its cut-off is 560 points" in text
    by_points = recalibrate(card.model, later, out / "points", target="bad", out=out).model
    assert by_points.scorecard.fewest_points(by_points.cutoff) == 560 and by_points.card.grades["B"] == 0.2
    by_pd = recalibrate(
        rebuild(card.folder, cutoff=0.15).model, later, out / "pd", target="bad", out=out
    ).model
    assert by_pd.cutoff == 0.15
    with pytest.raises(WorkbenchError, match="no study"):
        _ = card.study

"""What released versions have stored. Never regenerate an archive: it stands for what users have."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from workbench import WorkbenchError, backtest, compare, load_model, load_results, run
from workbench.api.reports import combine, rebuild

from ..support import BOOSTERS, cli

pytestmark = pytest.mark.filterwarnings("ignore::workbench.FeedWarning")


def unpacked(version, folder):
    with zipfile.ZipFile(Path(__file__).parents[1] / f"stored_format_{version}.zip") as archive:
        archive.extractall(folder)
    return pd.read_csv(folder / "loans.csv")


@pytest.mark.parametrize("booster", BOOSTERS)
def test_format_1_opens_and_scores_and_trains_further_only_under_a_new_name(tmp_path, booster):
    loans, before = unpacked(1, tmp_path), (tmp_path / booster / "results.db").read_bytes()
    stored = load_results(booster, tmp_path)
    assert stored.summary == json.loads((tmp_path / booster / "summary.json").read_text())
    assert (tmp_path / booster / "results.db").read_bytes() == before
    for arm, rows in stored.scores.groupby("arm"):
        assert_allclose(stored.models[arm].predict_pd(loans.iloc[rows.row]), rows.pd, atol=1e-9)
    assert_allclose(
        load_model(tmp_path / booster / "model").predict_pd(loans), stored.model.predict_pd(loans)
    )
    short = {"target": "bad", "inner_folds": 2, "boosting": {"max_rounds": 20}, "booster": booster}
    for given in (short | {"name": booster}, stored.summary["settings"] | {"data": None, "trials": 5}):
        with pytest.raises(WorkbenchError, match=r"begun by version 0\.1\.0.*use a new name="):
            run(loans, **given, jobs=1, out=tmp_path)
    with pytest.raises(WorkbenchError, match="no arm 'best'"):
        rebuild(tmp_path / booster, ship="best")
    assert (tmp_path / booster / "results.db").read_bytes() == before


@pytest.mark.parametrize("version", [1, 2])
def test_a_rebuilt_report_has_todays_interval_and_swaps_the_model_only_when_asked(tmp_path, version):
    loans = unpacked(version, tmp_path)
    stored = load_results("lightgbm", tmp_path)
    rows = dict(list(stored.scores.groupby("arm")))
    today = compare(rows["bce"].y, rows["ks_tuned"].pd, rows["bce"].pd, group=rows["bce"].get("group"))
    for _ in range(2):
        rebuilt = rebuild(tmp_path / "lightgbm", loss_on_bad=3, margin_on_good=1)
        assert (rebuilt.delta_ks, rebuilt.recommended) == (pytest.approx(vars(today)), stored.recommended)
    page = rebuilt.report.read_text("utf-8")
    assert "measured again" in page and "Ablation" in page and rebuilt.delta_ks != stored.delta_ks
    rebuild(tmp_path / "lightgbm", ship="ks_default")
    assert load_model(tmp_path / "lightgbm").card.arm == "ks_default"
    assert backtest(tmp_path / "lightgbm", loans, target="bad", out=tmp_path).ks > 0.2


def test_format_1_is_combined_and_back_tested(tmp_path):
    loans = unpacked(1, tmp_path)
    assert combine([tmp_path / booster for booster in BOOSTERS], tmp_path, "both")["data_sets"] == 1
    result = backtest(tmp_path / "xgboost" / "model", loans, target="bad", out=tmp_path)
    assert result.ks > 0.2 and (result.score_psi, result.feature_psi) == (None, {})
    assert "holds no distributions" in result.report.read_text("utf-8")


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_cut_booster_of_format_1_is_refused_though_it_has_no_hash(tmp_path, booster):
    unpacked(1, tmp_path)
    file = next((tmp_path / booster).rglob("booster-0.*"))
    whole = file.read_bytes()
    for damaged in (b"", whole[:3000], whole[:2000] + whole[2500:]):
        file.write_bytes(damaged)
        with pytest.raises(WorkbenchError, match="is damaged"):
            load_model(tmp_path / booster)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_format_2_opens_whole_and_every_arm_scores_as_it_did(tmp_path, booster):
    unpacked(2, tmp_path)
    before = (tmp_path / booster / "results.db").read_bytes()
    stored = load_results(booster, tmp_path)
    assert stored.summary == json.loads((tmp_path / booster / "summary.json").read_text())
    assert (tmp_path / booster / "results.db").read_bytes() == before
    new, expected = pd.read_csv(tmp_path / "new.csv"), pd.read_csv(tmp_path / "new_pd.csv")
    for arm, model in stored.models.items():
        assert_allclose(model.predict_pd(new, force=True), expected[f"{booster}/{arm}"], atol=1e-12)
    shipped = load_model(tmp_path / booster / "model").predict_pd(new, force=True)
    assert_allclose(shipped, expected[f"{booster}/{stored.recommended}"], atol=1e-12)


def test_format_2_extends_where_the_data_is_read_and_split_as_it_was(tmp_path):
    unpacked(2, tmp_path)
    stored = load_results("lightgbm", tmp_path)
    settings = stored.summary["settings"] | {"data": None, "trials": 4}
    extended = run(tmp_path / "loans.csv", **settings, jobs=1, out=tmp_path, on_notice=print)
    pd.testing.assert_frame_equal(extended.trials.query("number < 3").reset_index(drop=True), stored.trials)
    assert extended.summary["evaluations"] == 2 and len(extended.study.trials) == 4


@pytest.mark.parametrize("name", ["lightgbm", "scorecard"])
def test_format_3_opens_whole_and_every_arm_scores_as_it_did(tmp_path, name):
    unpacked(3, tmp_path)
    before = (tmp_path / name / "results.db").read_bytes()
    stored = load_results(name, tmp_path)
    assert stored.summary == json.loads((tmp_path / name / "summary.json").read_text())
    assert stored.plots and stored._repr_html_()
    assert (tmp_path / name / "results.db").read_bytes() == before
    new, expected = pd.read_csv(tmp_path / "new.csv"), pd.read_csv(tmp_path / "new_pd.csv")
    for arm, model in stored.models.items():
        assert_allclose(model.predict_pd(new, force=True), expected[f"{name}/{arm}"], atol=1e-12)
    assert rebuild(tmp_path / name).model.cutoff == pytest.approx(stored.summary["cutoff"], abs=3e-5)


def test_a_scorecard_of_format_3_gains_its_evidence_and_does_not_mix_with_the_new_selection(tmp_path):
    unpacked(3, tmp_path)
    results = rebuild(tmp_path / "scorecard", cutoff_points=550)
    assert results.model.scorecard.table.woe.abs().max() > 0.3 and (results.folder / "revision.toml").exists()
    settings = results.summary["settings"] | {"data": None, "trials": 9}
    with pytest.raises(WorkbenchError, match="chose features by other rules"):
        run(tmp_path / "loans.csv", **settings, jobs=1, out=tmp_path, on_notice=print)


def test_a_scorecard_of_format_3_keeps_its_points_reasons_and_recalibration(tmp_path):
    unpacked(3, tmp_path)
    new, expected = pd.read_csv(tmp_path / "new.csv"), pd.read_csv(tmp_path / "new_pd.csv")
    cli("predict", "scorecard/model", "new.csv", "-o", "now.csv", "--reasons", 2, "--force", cwd=tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv"), pd.read_csv(tmp_path / "new_scored.csv"))
    recalibrated = load_model(tmp_path / "recalibrated")
    assert_allclose(recalibrated.predict_pd(new, force=True), expected.recalibrated, atol=1e-12)
    assert recalibrated.export(tmp_path / "card.sql").path.exists()
    assert backtest(recalibrated, tmp_path / "later.csv", target="bad", out=tmp_path).ks > 0.2

"""Comparing, recalibrating and promoting a shipped model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from workbench import WorkbenchError, backtest, compare, load_model, recalibrate, run

from ..support import HOLDOUT, cli, loans, trained
from ..tracking.test_tracking import runs_in

pytestmark = pytest.mark.filterwarnings("ignore::workbench.FeedWarning")


def worse(model, rows, shift=0.8, slope=0.7, seed=3):
    frame = loans(rows, seed=seed)
    chance = expit(shift + slope * logit(model.predict_pd(frame)))
    return frame.assign(bad=(np.random.default_rng(0).random(rows) < chance).astype(int))


def test_a_backtest_compares_with_a_model_a_pd_or_a_score(finished, tmp_path):
    model, other, frame = finished.models["bce"], finished.models["logistic"], loans(3000, seed=3)
    pds = other.predict_pd(frame)
    frame = frame.assign(old_pd=pds, old_score=600 - 30 * logit(pds))
    wanted = compare(frame.bad, model.predict_pd(frame), pds)
    for name, against in (("model", other), ("pd", "old_pd"), ("score", "old_score")):
        found = backtest(model, frame, target="bad", against=against, out=tmp_path, name=name)
        assert [found.delta_ks[key] for key in ("estimate", "low")] == pytest.approx(
            [wanted.estimate, wanted.low], abs=2e-4
        )
        assert ("log_loss" in found.summary["differences"]) == (name != "score")
        assert "Swap set" in found.report.read_text("utf-8")
    with pytest.raises(WorkbenchError, match="against: there is no column 'old'"):
        backtest(model, frame, target="bad", against="old", out=tmp_path)


def test_the_training_table_gets_no_answer_and_recalibrates_nothing(table, finished, tmp_path):
    found = backtest(finished.model, table, target="bad", out=tmp_path)
    assert (found.ranking, found.calibration, [flag["kind"] for flag in found.flags]) == (
        None,
        None,
        ["leak"],
    )
    assert "cannot show how the model holds up" in found.report.read_text("utf-8")
    with pytest.raises(WorkbenchError, match="that the model was built on"):
        recalibrate(finished.model, table, tmp_path / "new", target="bad", out=tmp_path)


def test_recalibration_keeps_the_ranking_and_the_old_model_and_links_to_it(finished, copy, tmp_path):
    source, frame = copy / "loans/model", worse(finished.model, 6000)
    before = {file: file.read_bytes() for file in source.rglob("*") if file.is_file()}
    done = recalibrate(source, frame, tmp_path / "new", target="bad", out=copy)
    old, new = (model.predict_pd(frame) for model in (finished.model, load_model(tmp_path / "new")))
    assert (done.refit.shift, done.refit.slope) == pytest.approx(
        (0.8, 0.7), abs=0.1
    ) and done.refit.log_loss_change.high < 0
    assert (np.diff(new[old.argsort()]) >= 0).all() and (
        (old <= finished.model.cutoff) == (new <= done.model.cutoff)
    ).all()
    assert before == {file: file.read_bytes() for file in source.rglob("*") if file.is_file()}
    assert backtest(tmp_path / "new", frame, target="bad", out=copy, name="same").calibration is None
    assert (
        backtest(done.model, worse(finished.model, 6000, seed=4), target="bad", out=copy).calibration
        == "holds"
    )
    (logged,) = (one for one in runs_in(copy, "loans")[1] if one.data.tags["kind"] == "recalibration")
    assert logged.data.tags["source_model"] == finished.summary["model_uri"]
    np.testing.assert_array_equal(load_model(done.model_uri, out=copy).predict_pd(frame), new)
    for output in (source, source / "inner", tmp_path / "new"):
        with pytest.raises(WorkbenchError, match="a folder of its own"):
            recalibrate(source, frame, output, target="bad", out=copy)


def test_few_bad_loans_move_only_the_level_and_a_scorecard_keeps_its_table(table, tmp_path):
    model = trained(table, booster="scorecard", holdout=0.2)
    few, many = (
        recalibrate(model, worse(model, rows), tmp_path / str(rows), target="bad", out=tmp_path)
        for rows in (300, 5000)
    )
    assert few.refit.slope == 1 and few.model.scorecard.scale.points_to_double == 20
    assert many.model.scorecard.bins == model.scorecard.bins
    scale, points = many.model.scorecard.scale, many.model.scorecard.points(table)
    by_hand = 1 / (1 + 50 * 2 ** ((points - scale.base_score) / scale.points_to_double))
    np.testing.assert_allclose(many.model.predict_pd(table), by_hand, atol=1e-8)
    assert scale.points_to_double == pytest.approx(20 / 0.7, rel=0.15) and many.model.export(
        tmp_path / "m.sql"
    )


def test_every_command_takes_a_registered_model(finished, copy, tmp_path):
    client, _ = runs_in(copy, "loans")
    client.create_registered_model("cards")
    version = client.create_model_version("cards", finished.summary["model_uri"]).version
    client.set_registered_model_alias("cards", "champion", version)
    (later := loans(seed=3)).to_csv(data := tmp_path / "later.csv", index=False)
    champion, store = "models:/cards@champion", ["--out", copy]
    assert cli("predict", champion, data, "-o", tmp_path / "scored.csv", *store).returncode == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scored.csv").pd, finished.model.predict_pd(later))
    assert cli("export", champion, "-o", tmp_path / "m.pmml", *store).returncode == 0
    done = cli(
        "backtest",
        finished.summary["model_uri"],
        data,
        "--target",
        "bad",
        "--against",
        champion,
        "--json",
        *store,
    )
    assert json.loads(done.stdout)["delta_ks"]["estimate"] == 0
    refused = cli("recalibrate", "models:/cards@none", data, "--target", "bad", "-o", tmp_path / "n", *store)
    assert "Check the address" in refused.stderr and "models:/cards@none" in refused.stderr


def test_reasons_carry_the_value_and_can_be_worded_joined_and_excluded(tmp_path):
    frame, rng = loans(3000), np.random.default_rng(0)
    no_file = rng.random(3000) < np.where(frame.bad, 0.4, 0.05)
    frame = frame.assign(
        clean_share=np.where(no_file, rng.choice([-9, -8, np.nan], 3000), rng.integers(100, size=3000))
    )
    frame.to_csv(data := tmp_path / "loans.csv", index=False)
    reasons = {"wording": {"X5": "Too much debt", "x8": "Too much debt"}, "exclude": ["年龄"]}
    for booster in ("lightgbm", "scorecard"):
        settings = HOLDOUT | {"trials": 1, "ship": "bce", "booster": booster, "name": booster}
        settings |= {"require": ["x5", "x8"]} if booster == "scorecard" else {}
        results = run(data, **settings, reasons=reasons, out=tmp_path)
        cli("predict", results.folder / "model", data, "-o", tmp_path / "scored.csv", "--reasons", 3)
        scored = pd.read_csv(tmp_path / "scored.csv", dtype=str)
        texts = scored[["reason_1", "reason_2", "reason_3"]].fillna("")
        assert not texts.stack().str.contains("年龄|x5|x8").any()
        assert (texts == "Too much debt").sum(axis=1).max() == 1
        first = scored[texts.reason_1.str.startswith("clean_share")]
        wanted = first.clean_share.fillna("blank").str.replace(r"^(-\d)\.0", r"special code \1", regex=True)
        assert len(first) > 100 and first.reason_1_value.tolist() == wanted.tolist()
        results.model.export(tmp_path / "m.sql", "sqlite")
    assert "clean_share: code -9" in set(texts.reason_1)

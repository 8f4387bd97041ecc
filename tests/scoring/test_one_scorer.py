"""Python and the command line give the same, and neither overwrites or leaves behind what it should not."""

import os
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

from workbench import WorkbenchError, backtest, load_model, load_results, run
from workbench.api.predict import predict_file
from workbench.api.reports import rebuild
from workbench.config.settings import FileFormat
from workbench.execution.sharing import packed

from ..support import QUICK, loans, shipped, wait_for

RISK = 'income [€], "net": {a}'
NEW = loans(300, seed=5).drop(columns="bad").set_axis(range(1000, 1300))


@cache
def model(booster):
    return shipped(loans(), holdout=0.25, booster=booster, approve=0.7, reasons={"exclude": [RISK]})


def predicted(own, frame, folder, output="scored.parquet", **options):
    frame.to_csv(folder / "new.csv", index=False)
    predict_file(own, folder / "new.csv", folder / output, FileFormat.of(), **options)
    return pd.read_parquet(folder / output)


@pytest.mark.parametrize("booster", ["lightgbm", "scorecard"])
def test_score_gives_the_columns_that_predict_adds(booster, tmp_path):
    scored = model(booster).score(NEW[NEW.columns[::-1]], reasons=3)
    added = predicted(model(booster), NEW, tmp_path, reasons=3).drop(columns=NEW.columns)
    assert list(scored) == list(added) and scored.index.equals(NEW.index)
    words = [name for name in scored if not name.endswith("_value")]
    pd.testing.assert_frame_equal(scored[words].reset_index(drop=True), added[words])
    assert RISK not in scored.reason_1.tolist()
    assert (scored.decision == "approve").tolist() == (scored.pd <= model(booster).cutoff).tolist()


def test_a_scorecard_is_a_table_whose_columns_match_by_name():
    own = model("scorecard")
    assert own.scorecard.points(NEW[NEW.columns[::-1]]).tolist() == own.score(NEW).points.tolist()
    assert own.scorecard.table.points.tolist() == [one.points for bins in own.scorecard.bins for one in bins]
    for shown in (own, own.scorecard):
        assert "<table" in shown._repr_html_() and "<img" not in shown._repr_html_()


def test_an_edited_scorecard_is_refused_and_no_output_replaces_a_models_file(copy, tmp_path):
    model("scorecard").save(folder := tmp_path / "card")
    before = (folder / "scorecard.csv").read_text("utf-8")
    with pytest.raises(WorkbenchError, match="model"):
        predicted(model("scorecard"), NEW, tmp_path, "card/scorecard.csv")
    with pytest.raises(WorkbenchError, match="is the input"):
        predicted(model("scorecard"), NEW, tmp_path, "new.csv")
    with pytest.raises(WorkbenchError, match="model"):
        model("scorecard").export(copy / "loans" / "model" / "card.sql")
    with pytest.raises(WorkbenchError, match="among a model's own files"):
        backtest(model("scorecard"), NEW, out=copy / "loans" / "model")
    assert (folder / "scorecard.csv").read_text("utf-8") == before
    (folder / "scorecard.csv").write_text(before.replace("range", "Range", 1), "utf-8")
    with pytest.raises(WorkbenchError, match=r"scorecard\.csv.*\[scorecard"):
        load_model(folder)


def test_blank_headers_give_a_parquet_file_that_opens(tmp_path):
    frame = pd.concat([NEW, NEW[["x5", "x6"]].set_axis(["", ""], axis=1)], axis=1)
    assert predicted(model("lightgbm"), frame, tmp_path).shape == (len(NEW), frame.shape[1] + 2)


def test_a_cutoff_is_no_pd_that_the_model_gives():
    frame = loans().assign(loss=lambda rows: 5000 + 100 * (rows.index % 50))
    own = shipped(frame, holdout=0.25, booster="scorecard", approve=0.6)
    totals = own.scorecard.pd_of(np.arange(-2000, 3000))
    assert np.abs(totals - own.cutoff).min() > 1e-9


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda: run(loans(), target="bda"), "target: "),
        (lambda: run(loans().assign(paid=lambda rows: rows.bad * 2), **QUICK), "drop='paid'"),
        (lambda: model("lightgbm").score(NEW, reasons=99), "reasons: "),
        (lambda: model("lightgbm").score(NEW.assign(x5=None)), "force=True"),
    ],
)
def test_an_error_in_python_names_the_keyword(call, keyword, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WorkbenchError) as caught:
        call()
    assert keyword in str(caught.value) and "--" not in str(caught.value)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_leaves_no_copy_of_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with packed(np.arange(1_000_000)) as parcel:
        assert parcel.spans and parcel.open()[-1] == 999_999 and not os.listdir(tmp_path)  # noqa: PTH208

    script = (
        "import sys, pathlib; from workbench.scoring.files import writing_unnamed\n"
        "with writing_unnamed(pathlib.Path('scored.csv')) as file:\n"
        "    file.write(b'rows'); file.flush(); pathlib.Path('ready').touch(); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=subprocess.PIPE) as process:
        wait_for((tmp_path / "ready").exists)
        process.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["ready"]


def through_a_link(folder):
    (link := folder.parent / "current").symlink_to(folder / "model")
    return load_model(link)


@pytest.mark.parametrize("opener", [load_results, through_a_link])
def test_outputs_that_were_cut_short_are_mended_by_the_next_command(copy, opener):
    folder = copy / "loans"
    (folder / "report.xlsx").unlink()
    (folder / "report.xlsx" / "in the way").mkdir(parents=True)
    with pytest.raises(WorkbenchError, match="Cannot write"):
        rebuild(folder, approve=0.55)
    shutil.rmtree(folder / "report.xlsx")
    with pytest.warns(UserWarning, match="cut short"):
        opener(folder)
    results = load_results(folder)
    assert results.summary["settings"]["approve"] == 0.55 and (folder / "report.xlsx").is_file()
    assert load_model(folder / "model").cutoff == results.summary["cutoff"]

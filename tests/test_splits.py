import numpy as np
import pandas as pd
import pytest

from experiments.common import evaluate
from workbench import WorkbenchError
from workbench.pipeline.prepare import prepare
from workbench.report.single import write_report
from workbench.store.ledger import Ledger

from .support import QUICK, loans

FRAME = loans(2400, keep=["vintage", "customer"], repeat_share=0.3).assign(exposure=lambda f: 1 + f.index % 3)
KINDS = {
    "holdout": {},
    "time": {"time": "vintage"},
    "group": {"group": "customer"},
    "nested": {"outer_folds": 3},
    "nested groups": {"outer_folds": 3, "group": "customer"},
    "rolling groups": {"outer_folds": 3, "time": "vintage", "group": "customer"},
    "test file": {"test": FRAME[1800:].iloc[:, ::-1], "group": "customer"},
}


def workspace_for(kind, frame=FRAME, **more):
    settings = KINDS[kind] | more
    unused = [
        name for name in ("vintage", "customer") if name not in (settings.get("time"), settings.get("group"))
    ]
    data = frame[:1800] if "test" in settings else frame
    return prepare(data, **QUICK | settings, weight="exposure", drop=unused)


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_group_or_later_period_crosses_a_split(kind):
    workspace = workspace_for(kind)
    for split in workspace.splits:
        assert all(np.isin(np.r_[fold], split.development).all() for fold in split.folds)
        for before, after in [(split.development, split.held_out), *split.folds]:
            assert not np.intersect1d(before, after).size
            if "group" in KINDS[kind]:
                assert not set(FRAME.customer[before]) & set(FRAME.customer[after])
            if "time" in KINDS[kind] and len(after):
                assert FRAME.vintage[before].max() < FRAME.vintage[after].min()
            elif len(after) and kind != "test file":
                assert FRAME.bad[after].mean() == pytest.approx(FRAME.bad.mean(), abs=0.01)
    if kind.startswith("nested"):
        assert sorted(np.concatenate([split.held_out for split in workspace.splits])) == list(range(2400))
        assert len(workspace.splits[-1].development) == 2400


@pytest.mark.parametrize("kind", ["time", "rolling groups", "nested", "test file"])
def test_each_split_reaches_a_report(kind, tmp_path):
    summary = write_report(evaluate(workspace_for(kind, trials=2, segment="region")), tmp_path)
    report, scores = (tmp_path / "report.md").read_text("utf-8"), pd.read_parquet(tmp_path / "scores.parquet")
    source = FRAME[1800:] if kind == "test file" else FRAME
    assert (source.bad.to_numpy()[scores.row] == scores.y).all()
    assert (source.exposure.to_numpy()[scores.row] == scores.weight).all()
    assert summary["delta_ks"]["estimate"] == pytest.approx(
        summary["arms"]["ks_tuned"]["ks"] - summary["arms"]["bce"]["ks"]
    )
    assert (
        ("KS by period" in report)
        == ("time" in KINDS[kind])
        == ("Nothing was tested out of time" not in report)
    )
    assert " nan" not in report.lower()


@pytest.mark.parametrize("booster", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("kind", ["time", "test file"])
def test_held_out_labels_change_nothing_that_is_learnt(kind, booster):
    held_out = workspace_for(kind).splits[0].held_out
    flipped = FRAME.copy()
    flipped.loc[held_out, "bad"] = 1 - flipped.bad[held_out]

    def learnt(frame):
        ledger, test = Ledger(), {"test": frame[1800:]} if kind == "test file" else {}
        evaluation = evaluate(workspace_for(kind, frame, booster=booster, trials=12, **test), ledger=ledger)
        records = [
            (r.key, r.params, r.state, r.score, r.metrics["rounds"], r.details) for r in evaluation.records
        ]
        models = [ledger.model(record).to_files() for record in evaluation.select("arm")]
        return (records, models, evaluation.scores[["margin", "pd"]].to_numpy().tolist()), evaluation.scores.y

    (original, y), (changed, other_y) = learnt(FRAME), learnt(flipped)
    assert (y != other_y).all()
    assert original == changed


def test_a_label_seen_only_in_held_out_rows_stays_out_of_the_model():
    frame = FRAME.assign(c1=FRAME.c1.mask(FRAME.vintage == FRAME.vintage.max(), "new"))
    workspace = workspace_for("time", frame)
    (feature,) = (f for f in workspace.folds(workspace.splits[0]).features if f.name == "c1")
    assert feature.levels == list("ABCDEF")


def test_too_few_bad_rows_gets_the_counts():
    frame = loans(400).assign(bad=lambda f: (f.index % 50 == 0).astype(int))
    with pytest.raises(WorkbenchError, match=r"has 2 bad and 98 good rows.*8 bad rows in 400"):
        prepare(frame, target="bad")


def test_too_few_held_out_groups_for_an_interval():
    with pytest.raises(WorkbenchError, match="at least 5 held-out groups, and there are 3"):
        prepare(FRAME, target="bad", group="vintage")

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

from workbench import WorkbenchError
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.report.single import write_report
from workbench.store.ledger import Ledger

from ..support import QUICK, findings_of, loans, only

FRAME = loans(2400, keep=["vintage", "customer"], repeat_share=0.3).assign(exposure=lambda f: 1 + f.index % 3)
KINDS = {
    "default": {},
    "holdout": {"holdout": 0.25},
    "time": {"time": "vintage"},
    "group": {"group": "customer"},
    "nested": {"outer_folds": 3},
    "nested groups": {"outer_folds": 3, "group": "customer"},
    "rolling groups": {"outer_folds": 3, "time": "vintage", "group": "customer"},
    "test file": {"test": FRAME[1800:].iloc[:, ::-1], "group": "customer"},
}


def arguments(kind, frame=FRAME, **more):
    settings = QUICK | KINDS[kind] | more | {"weight": "exposure"}
    return frame[:1800] if "test" in settings else frame, settings


def workspace_for(kind, frame=FRAME, **more):
    data, settings = arguments(kind, frame, **more)
    return prepare(data, **settings)


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_group_or_later_period_crosses_a_split(kind):
    workspace = workspace_for(kind)
    for split in workspace.splits:
        assert all(
            np.isin(np.r_[fold.fit.training, fold.validation], split.development).all()
            for fold in split.folds
        )
        for before, after in [
            (split.development, split.held_out),
            *((fold.fit.training, fold.validation) for fold in split.folds),
        ]:
            assert not np.intersect1d(before, after).size
            assert not set(FRAME.customer[before]) & set(FRAME.customer[after])
            if "time" in KINDS[kind] and len(after):
                assert FRAME.vintage[before].max() < FRAME.vintage[after].min()
            elif len(after) and kind != "test file":
                assert FRAME.bad[after].mean() == pytest.approx(FRAME.bad.mean(), abs=0.01)
    if "time" in KINDS[kind] or kind == "test file":
        assert any(split.untested for split in workspace.splits)
    if kind.startswith(("nested", "default")):
        assert sorted(np.concatenate([split.held_out for split in workspace.splits])) == list(range(2400))
        assert len(workspace.splits[-1].development) == 2400


@pytest.mark.parametrize("kind", ["time", "rolling groups", "nested", "test file"])
def test_each_split_reaches_a_report(kind, tmp_path):
    data, settings = arguments(kind, trials=2, segment="region")
    findings = findings_of(data, **settings)
    write_report(findings, {}, tmp_path)
    report, scores = (tmp_path / "report.md").read_text("utf-8"), pd.read_parquet(tmp_path / "scores.parquet")
    source = FRAME[1800:] if kind == "test file" else FRAME
    assert (source.bad.to_numpy()[scores.row] == scores.y).all()
    assert (source.exposure.to_numpy()[scores.row] == scores.weight).all()
    assert ("rows by period" in report) == ("time" in KINDS[kind]) == ("not out of time" not in report)
    assert " nan" not in report.lower()


@pytest.mark.parametrize("booster", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("kind", ["time", "default"])
def test_held_out_labels_change_nothing_that_is_learnt(kind, booster):
    """Under cross-fitting too, where the outer folds share their fits, and with a category read by its bad rates."""
    frame = FRAME.assign(town=(FRAME.customer % 30).map("town {}".format), today=FRAME.x7.mask(FRAME.x8 > 1))
    trials = 16 if booster == "lightgbm" else 3
    workspace = workspace_for(
        kind, frame, booster=booster, trials=trials, incumbent="today", boosting={"max_rounds": 50}
    )
    split, dataset = workspace.splits[0], workspace.dataset
    flipped = dataset.y ^ np.isin(np.arange(len(frame)), split.held_out)

    def learnt(y):
        ledger, changed = Ledger(), replace(dataset, y=y, incumbent=replace(dataset.incumbent, y=y))
        evaluation = evaluate(replace(workspace, dataset=changed, splits=workspace.splits[:2]), ledger)
        records = [
            (r.key, r.params, r.state, r.history, r.details)
            for r in evaluation.records
            if r.split == split.name
        ]
        models = [ledger.model(record).to_files() for record in evaluation.select("arm", split=split.name)]
        scores = pd.concat(table.to_pandas() for table in evaluation.tables()).query("split == @split.name")
        return (records, models, scores[["margin", "pd"]].to_numpy().tolist()), scores.y

    (original, y), (changed, other_y) = learnt(dataset.y), learnt(flipped)
    assert (y != other_y).all()
    assert original == changed


@pytest.mark.parametrize(
    ("rows", "bad_rate", "settings", "names", "inner"),
    [
        (3000, 0.1, {}, ["fold-1", "fold-2", "fold-3", "fold-4", "all"], [3, 3, 3, 3, 4]),
        (3000, 0.1, {"outer_folds": 2, "inner_folds": 5}, ["fold-1", "fold-2", "all"], [5, 5, 5]),
        (3000, 0.1, {"time": "vintage"}, ["holdout"], [3]),
        (3000, 0.1, {"holdout": 0.25}, ["holdout"], [3]),
        (26_000, 0.4, {}, ["holdout"], [3]),
    ],
)
def test_every_row_is_tested_unless_one_split_is_enough_or_asked_for(rows, bad_rate, settings, names, inner):
    splits = prepare(loans(rows, keep=["vintage"], bad_rate=bad_rate), target="bad", **settings).splits
    assert [(split.name, len(split.folds)) for split in splits] == list(zip(names, inner, strict=True))


@pytest.mark.parametrize("kind", ["time", "default"])
def test_a_label_seen_only_in_held_out_rows_stays_out_of_the_tested_model(kind):
    held_out = workspace_for(kind).splits[0].held_out
    workspace = workspace_for(kind, FRAME.assign(c1=FRAME.c1.mask(FRAME.index.isin(held_out[::3]), "new")))
    assert_array_equal(workspace.splits[0].held_out, held_out)
    ledger = Ledger()
    evaluation = evaluate(only(workspace, "bce"), ledger)
    tested, shipped = (
        next(f.levels for f in ledger.model(record).features if f.name == "c1")
        for record in (evaluation.tested("bce")[0], evaluation.final("bce"))
    )
    assert list(tested) == list("ABCDEF") and ("new" in shipped) == (kind == "default")


@pytest.mark.parametrize("kind", ["default", "nested", "rolling groups"])
def test_no_two_fits_share_their_draws_and_each_split_has_odd_and_even_ones(kind):
    splits = workspace_for(kind).splits
    fits = {fold.fit for split in splits for fold in split.folds}
    assert len({fit.number for fit in fits}) == len(fits) > len(splits[0].folds)
    assert all({fold.fit.number % 2 for fold in split.folds} == {0, 1} for split in splits)


def test_too_few_bad_rows_gets_the_counts():
    frame = loans(400).assign(bad=lambda f: (f.index % 50 == 0).astype(int))
    with pytest.raises(WorkbenchError, match=r"has 2 bad and 98 good rows.*8 bad rows in 400"):
        prepare(frame, target="bad")


def test_too_few_held_out_groups_for_an_interval():
    with pytest.raises(WorkbenchError, match="at least 5 held-out groups, and there are 3"):
        prepare(FRAME, target="bad", group="vintage", holdout=0.25)


def monthly_panel(borrowers, seed):
    """A row for each loan and month, until the loan defaults. The hazard is the same in every month."""
    rng, parts = np.random.default_rng(seed), []
    score, first = rng.normal(size=borrowers).round(3), rng.integers(-12, 24, borrowers)
    hazard, alive = expit(-3.4 - 0.8 * score), np.ones(borrowers, bool)
    for month in range(-12, 24):
        who = np.flatnonzero(alive & (first <= month))
        bad = rng.random(len(who)) < hazard[who]
        alive[who[bad]] = False
        rows = {"loan": who, "month": month, "score": score[who], "use": rng.random(len(who)), "bad": bad}
        parts.append(pd.DataFrame(rows))
    return pd.concat(parts, ignore_index=True).query("month >= 0")


@pytest.mark.parametrize("seed", range(3))
def test_a_panel_is_not_learnt_from_the_loans_that_ended_early(seed):
    panel = monthly_panel(3000, seed)
    summary = findings_of(panel, time="month", group="loan").summary
    (split,) = summary.splits
    assert split.development_bad / split.development == pytest.approx(panel.bad.mean(), rel=0.15)
    assert 0.8 < summary.arms["bce"]["observed_over_expected"] < 1.25


def test_a_borrowers_later_rows_have_no_say_in_whether_it_is_learnt_from():
    panel = monthly_panel(1500, 0)
    renamed = panel.loan.mask((panel.month >= 18) & (panel.loan % 5 == 0), panel.loan + 10**6)
    splits = [
        prepare(frame, target="bad", time="month", group="loan").splits[0]
        for frame in (panel, panel.assign(loan=renamed))
    ]
    assert panel.month.iloc[splits[0].development].max() < 19 and splits[0].purged
    early = [rows[panel.month.to_numpy()[rows] < 18] for rows in (split.development for split in splits)]
    assert np.array_equal(*early)


def test_an_outcome_that_is_constant_for_a_borrower_cannot_inflate_ks():
    panel = monthly_panel(1200, 0)
    by_lot = np.random.default_rng(1).random(1200) < 0.3
    arms = findings_of(panel.assign(bad=by_lot[panel.loan]), time="month", group="loan").summary.arms
    assert arms["bce"]["gini_low"] < 0 and arms["bce"]["ks"] < 0.12

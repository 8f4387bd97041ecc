"""A table that is searched on a sample. `search_rows` makes a small one stand in for it."""

import tempfile
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from workbench import KSFocusedLoss, run
from workbench.data import splits
from workbench.execution.executors import LocalWorkers
from workbench.experiment.prepare import prepare
from workbench.learners import prepared

from ..support import QUICK, findings_of, loans, trained

LARGE = QUICK | {"holdout": 0.25, "search_rows": 2000}


def test_the_sample_keeps_the_bad_rows_and_the_bad_rate_and_no_held_out_row():
    workspace = prepare(
        loans(12_000, bad_rate=0.05).assign(w=lambda rows: 1 + rows.index % 4), **LARGE, weight="w"
    )
    (split,), data = workspace.splits, workspace.dataset
    rows, weight = split.sample.rows, split.sample.weight
    assert len(rows) == 2000 and np.isin(rows, split.development).all()
    assert data.y[rows].sum() == data.y[split.development].sum()
    whole = np.average(data.y[split.development], weights=data.weight[split.development])
    assert np.average(data.y[rows], weights=weight) == pytest.approx(whole)


def test_the_arms_train_on_everything_and_any_number_of_workers_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(splits, "_ROWS_TO_SPARE", 30_000)
    frame, harmful = loans(50_000, bad_rate=0.3), KSFocusedLoss(focus_weight=5, bandwidth=0.04)
    one, two = (
        run(frame, **LARGE | {"jobs": jobs}, loss=harmful, out=tmp_path / str(jobs), on_notice=print)
        for jobs in (1, 2)
    )
    assert one.scores.equals(two.scores) and "weighted sample of 2,000" in one.report.read_text("utf-8")
    assert (
        len(one.models["bce"].members) == 1 and one.summary["causes"]["ks_default"]["term"] == "focus_weight"
    )
    unsampled = findings_of(frame, holdout=0.25).summary.arms["bce"]
    assert one.arms.ks["bce"] == pytest.approx(unsampled["ks"], abs=0.015)
    assert one.arms.observed_over_expected["bce"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [{"time": "vintage", "holdout": None}, {"booster": "scorecard"}, {"holdout": None, "outer_folds": 4}],
)
def test_other_designs_can_be_sampled(settings):
    found = findings_of(loans(12_000, keep=["vintage"]), ablate=True, **LARGE | settings)
    assert (
        found.manifest.splits[0].searched == 2000
        and found.summary.arms["bce"]["ks"] > 0.3
        and found.ablations()
    )


@pytest.mark.parametrize("arm", ["bce", "logistic"])
def test_rows_in_batches_give_the_same_model(table, monkeypatch, arm):
    settings = {"holdout": 0.25, "boosting": {"max_levels": 3, "max_rounds": 40}}
    at_once = trained(table, arm, **settings)
    monkeypatch.setattr(prepared, "_MOST_ROWS_AT_ONCE", 100)
    assert_allclose(trained(table, arm, **settings).predict_pd(table), at_once.predict_pd(table), atol=1e-9)


def test_workers_map_one_copy_of_a_large_array_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    values = np.arange(2_000_000)
    with closing(LocalWorkers(1)) as workers:
        workers.load(values)
        assert not list(tmp_path.iterdir())
        last, writeable = workers.call("a look", lambda own: (own[-3:].copy(), own.flags.writeable))
    assert_array_equal(last, values[-3:])
    assert not writeable

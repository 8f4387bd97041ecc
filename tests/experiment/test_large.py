"""A table that is searched on a sample. `search_rows` makes a small one stand in for it."""

import tempfile
from contextlib import closing

import numpy as np
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from workbench import KSFocusedLoss, run
from workbench.data import roles, splits
from workbench.execution.executors import LocalWorkers
from workbench.experiment.prepare import prepare
from workbench.learners import prepared

from ..support import QUICK, findings_of, loans, trained

LARGE = QUICK | {"trials": 2, "holdout": 0.25, "search_rows": 2000}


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


def test_the_arms_train_on_everything_and_any_workers_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(splits, "_ROWS_TO_SPARE", 30_000)
    frame, harmful = loans(50_000, bad_rate=0.3), KSFocusedLoss(focus_weight=5, bandwidth=0.04)
    threads = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **threads) as cluster:
        places = {"jobs": 1}, {"jobs": 2}, {"jobs": None, "scheduler": cluster.scheduler_address}
        one, two, on_dask = (
            run(frame, **LARGE | place, loss=harmful, out=tmp_path / str(at), on_notice=print)
            for at, place in enumerate(places)
        )
    assert one.scores.equals(two.scores) and one.scores.equals(on_dask.scores)
    assert "The tuning used a sample of 2,000 loans" in one.report.read_text("utf-8")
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
        mapped = workers.load(values)
        assert not list(tmp_path.iterdir())
        last, writeable = workers.call("a look", lambda own: (own[-3:].copy(), own.flags.writeable))
    assert_array_equal(last, values[-3:])
    assert_array_equal(mapped, values)
    assert not writeable and not mapped.flags.writeable


def test_a_features_raw_cells_are_released_only_if_no_role_needs_them(monkeypatch):
    frame = loans(3000, repeat_share=0.3, keep=["customer"]).assign(price=lambda rows: 1 + rows.index % 50)
    settings = {"segment": "c1", "incumbent": "x5", "loss_on_bad": "price", "margin_on_good": 1}
    settings |= {"keep": ["x5", "price"], "target": "bad"}
    whole = prepare(frame, **settings).dataset
    monkeypatch.setattr(roles, "_ROWS_WORTH_RELEASING", 1)
    released = prepare(frame, **settings).dataset
    assert released.describe() == whole.describe() and released.borrower == [["customer"]]
    assert_array_equal(released.incumbent.matrix, whole.incumbent.matrix)
    assert_array_equal(released.prices["loss_on_bad"].values, whole.prices["loss_on_bad"].values)

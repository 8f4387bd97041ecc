"""What a worker does: jobs in, records out. It needs no database and no disk."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..arrays import Array, or_ones, take
from ..data.dataset import Dataset
from ..data.splits import Fold
from ..evaluation.measuring import probability_figures
from ..learners.base import TrainingFailure
from ..learners.describing import SCORED_ROWS, with_development_rows
from ..learners.finishing import OutOfFold, finish, with_neutral_blanks
from ..learners.prepared import Preparer
from ..learners.rows import features_with_gaps, margins_of
from ..learners.training import Pruner, SplitToTrain, Trained, require_usable, train
from ..losses.identity import trains_as_bce
from ..metrics.calibration import quantile_edges
from ..metrics.curves import summarise
from ..metrics.diagnostics import shares_in
from ..store.ledger import Outcome
from ..store.records import Approvals, ArmDetails, Job, Record, ablated_part
from .plan import Arm
from .workspace import Workspace


class Step(NamedTuple):
    """One job, and what its training needs to know."""

    job: Job
    pruner: Pruner | None = None
    export_above: float = -np.inf
    trained: Trained | None = None
    """The same recipe, if another job has trained it on this split."""
    keep_margin: bool = False
    """Whether a trial's out-of-fold margins are wanted."""


def perform(workspace: Workspace, steps: Sequence[Step]) -> list[tuple[Outcome, Trained | None]]:
    """Do jobs that differ only in their split. Beside each outcome is its training, if a later job may reuse it."""
    started, first = time.time(), steps[0].job
    arm = workspace.arm(first.arm)
    rows, _ = _rows_of(workspace, first)
    prepare, recipe = workspace.preparer(arm, rows), arm.recipe(first.params)
    results: dict[str, Trained | TrainingFailure] = {
        step.job.split: step.trained for step in steps if step.trained
    }
    if new := [step for step in steps if step.trained is None]:
        folds = [_rows_of(workspace, step.job)[1] for step in new]
        (repeat,) = (own for own in workspace.repeats if first.split in (split.name for split in own))
        kept = [split.folds for split in repeat] if repeat[0].shared else folds
        prepare.keep_only([fold.fit for own in kept for fold in own])
        splits = [
            SplitToTrain(own, step.pruner, step.export_above) for own, step in zip(folds, new, strict=True)
        ]
        for step, result in zip(new, train(prepare, splits, recipe, workspace.criterion), strict=True):
            results[step.job.split] = result
    done: list[tuple[Outcome, Trained | None]] = []
    for step in steps:
        job = step.job
        try:
            trained = require_usable(results[job.split])
            ending, items = _assess(workspace, arm, prepare, step, trained)
        except TrainingFailure as failure:
            trained, ending, items = None, {"state": "failed", "reason": str(failure)}, {}
        record = Record(**dict(job), started=started, finished=time.time(), **ending)
        done.append(
            (Outcome(record, items), trained if job.kind == "trial" and trained and trained.members else None)
        )
    return done


def _rows_of(workspace: Workspace, job: Job) -> tuple[Dataset, Sequence[Fold]]:
    """A final arm trains on every row, and any other job on the rows that are searched."""
    split = workspace.split(job.split)
    return (workspace.dataset, split.folds) if job.kind == "arm" else workspace.searched(split)


def _assess(
    workspace: Workspace, arm: Arm, prepare: Preparer, step: Step, trained: Trained
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The rest of a record's fields, and its items."""
    job = step.job
    split, best = workspace.split(job.split), trained.best
    assert best.ks is not None and best.auc is not None
    _, folds = _rows_of(workspace, job)
    rows = OutOfFold.of(prepare, folds, trained)
    y, weight = rows.sample.y, rows.sample.weight
    metrics = {"ks": best.ks, "auc": best.auc, "gini": 2 * best.auc - 1}
    metrics[workspace.criterion.key] = best.score
    metrics |= probability_figures(rows.sample, rows.pd)
    metrics |= probability_figures(rows.sample, expit(rows.margin), "raw_")
    # Always at the default parameters: values under different weights would not be comparable.
    if (
        arm.loss is not None
        and job.kind == "trial"
        and np.isfinite(value := arm.loss(y, expit(rows.margin), weight))
    ):
        metrics["proxy_value"] = value
    health = {
        "fit_seconds": trained.seconds,
        "rounds": best.rounds,
        "largest_margin": np.abs(rows.margin).max(),
    }
    metrics = {f"val_{name}": value for name, value in metrics.items()} | health
    ending = {
        "state": "pruned" if trained.pruned else "complete",
        "score": best.score,
        "history": trained.history,
    }
    if job.kind == "trial":
        scores = {"margin": rows.margin, "pd": rows.pd, "weight": weight} if step.keep_margin else {}
        return ending | {"metrics": metrics}, {
            "curves": summarise(y, rows.margin, rows.pd, weight, best.ks),
            **scores,
        }

    dataset, development, held_out = prepare.dataset, split.development, split.held_out
    if job.kind == "ablation" and split.sample is not None:
        dataset, development = workspace.dataset, np.arange(len(split.sample.rows))
        held_out = held_out[ablated_part(len(held_out), sampled=True)]
    recipe, features = arm.recipe(job.params), workspace.features_of(arm, split)
    model, importance, directions, selection = finish(
        prepare, folds, recipe, trained, rows, development if arm.refit else None, features
    )
    may_be_blank = set(importance)
    if job.kind != "arm" or split is not workspace.splits[-1]:  # It will score only these rows.
        may_be_blank &= features_with_gaps(model, dataset, held_out)
    model = with_neutral_blanks(model, dataset, split.development, may_be_blank)
    margin = margins_of(model, dataset, held_out, workspace.threads)
    if job.kind == "ablation":
        return ending | {"metrics": metrics}, {"margin": margin}
    model = model.with_card(arm=job.arm, params=job.params)
    scored = SCORED_ROWS // (len(workspace.splits) if len(split.held_out) else 1)  # Outer folds share them.
    model, train_ks = with_development_rows(model, prepare.dataset, split.development, scored)
    if split is workspace.splits[-1]:
        model = model.with_card(sketch=workspace.sketch(model, prepare.dataset))
    bins, held_out_weight = model.card.score_bins, take(prepare.dataset.weight, split.held_out)
    assert model.cutoff is not None and bins is not None
    details = ArmDetails(
        calibrator=model.calibrator,
        cutoff=model.cutoff,
        importance=importance,
        development_shares=list(bins.shares),
        held_out_shares=shares_in(np.array(bins.edges), model.calibrator(margin), held_out_weight).tolist()
        if len(margin)
        else [],
        approvals=approvals_of(rows.pd, ~y, y, weight),
        trains_as_bce=recipe.loss is not None
        and not workspace.experiment.joint
        and trains_as_bce(recipe.loss),
        choices=[directions, *(member.directions for member in trained.members or ())]
        if arm.shared.constraints
        else [],
        selection=selection,
    )
    metrics |= {} if train_ks is None else {"train_ks": train_ks}
    return ending | {"metrics": metrics, "details": details}, {"margin": margin, "model": model.to_files()}


def approvals_of(pd: Array, good: Array, bad: Array, weight: Array | None) -> Approvals:
    """The running means of what each row counts for as `good` and as `bad`, up to each hundredth of the PDs."""
    w, edges = or_ones(weight, len(pd)), np.r_[quantile_edges(pd, weight, 100), 1.0]
    good, bad = (
        np.bincount(edges.searchsorted(pd), w * side, len(edges)).cumsum() / w.sum() for side in (good, bad)
    )
    return Approvals(pd=edges.tolist(), good=good.round(7).tolist(), bad=bad.round(7).tolist())

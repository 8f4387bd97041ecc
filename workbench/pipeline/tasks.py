"""What a worker does: a job in, a record out. It needs no database and no disk."""

import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ..config import Experiment
from ..data.dataset import Dataset
from ..data.splits import Split
from ..losses.base import Loss
from ..metrics.calibration import quantile_edges
from ..metrics.inputs import or_ones, take
from ..metrics.ranking import gap_at, rank
from ..metrics.summary import calibration_metrics, ranking_metrics, summarise
from ..models.boosters import TrainingFailure
from ..models.training import Folds, Pruner, Trained, require_splits, train
from ..scoring.model import Model
from ..store.records import Job, Record
from ..tuning.space import Space, make_recipe, make_spaces
from ..version import __version__

Outcome = tuple[Record, dict[str, Any]]
"""A record, and the larger items that the ledger keeps beside it."""
_TRAINING_SAMPLE = 50_000


@dataclass
class Workspace:
    """All that the jobs of one experiment share. It travels to each worker once."""

    dataset: Dataset
    splits: Sequence[Split]
    experiment: Experiment
    loss: Loss
    threads: int = 1
    _latest: threading.local = field(default_factory=threading.local, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        without_secrets = Experiment.of(**self.experiment.stored())
        return Workspace, (self.dataset, self.splits, without_secrets, self.loss, self.threads)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        return make_spaces(self.experiment, self.loss)

    def folds(self, split: Split) -> Folds:
        """Each thread keeps the bins of the split that it last worked on."""
        if getattr(self._latest, "name", None) != split.name:
            self._latest.name = self._latest.folds = None
            settings = self.experiment
            self._latest.folds = Folds(
                self.dataset,
                split.development,
                split.folds,
                settings.booster,
                settings.boosting,
                settings.seed,
                self.threads,
            )
            self._latest.name = split.name
        folds: Folds = self._latest.folds
        return folds


def perform(workspace: Workspace, job: Job, pruner: Pruner | None = None) -> Outcome:
    started, experiment = time.time(), workspace.experiment
    split = next(split for split in workspace.splits if split.name == job.split)
    loss = None if job.kind != "ablation" and job.arm in ("bce", "bce_tuned") else workspace.loss
    folds = workspace.folds(split)
    clock = time.perf_counter()
    try:
        recipe = make_recipe(experiment.boosting, loss, job.params)
        trained = require_splits(train(folds, recipe, experiment.metric, pruner))
    except TrainingFailure as failure:
        return Record(
            **asdict(job), state="failed", started=started, finished=time.time(), reason=str(failure)
        ), {}
    metrics = {"fit_seconds": time.perf_counter() - clock} | _validation_metrics(trained, workspace.loss)
    items: dict[str, Any] = {}
    details: dict[str, Any] = {}
    if job.kind == "arm":
        model, gains = trained.to_model(experiment.refit)
        about = {
            "arm": job.arm,
            "params": job.params,
            "labels": workspace.dataset.labels,
            "version": __version__,
        }
        items["model"] = replace(model, about=about).to_files()
        details = {
            "calibrator": asdict(model.calibrator),
            "cutoff": rank(folds.y, trained.margin, folds.weight).cutoff,
            "history": list(trained.history.items()),
            "gains": {
                model.features[at].name: float(gains[at]) for at in np.argsort(-gains, kind="stable")[:50]
            },
        }
        if len(split.held_out):
            _score_held_out(workspace, split, model, metrics, details, items)
    if "curves" not in items:
        items["curves"] = summarise(folds.y, trained.margin, trained.calibrator(trained.margin), folds.weight)
    record = Record(
        **asdict(job),
        state="pruned" if trained.pruned else "complete",
        started=started,
        finished=time.time(),
        score=trained.score,
        metrics=metrics,
        details=details,
    )
    return record, items


def _validation_metrics(trained: Trained, reference: Loss) -> dict[str, float]:
    folds, margin = trained.folds, trained.margin
    by_fold = [ranking_metrics(y, m, w) for (y, w), m in zip(folds.labels, trained.fold_margins, strict=True)]
    metrics = {name: float(np.mean([fold[name] for fold in by_fold])) for name in by_fold[0]}
    metrics |= calibration_metrics(folds.y, margin, trained.calibrator(margin), folds.weight)
    # Always at the default parameters: values under different weights would not be comparable.
    if np.isfinite(proxy := reference(folds.y, expit(margin), folds.weight)):
        metrics["proxy_value"] = proxy
    health = {"rounds": trained.rounds, "largest_margin": float(np.abs(margin).max())}
    return {f"val_{name}": value for name, value in metrics.items()} | health


def _score_held_out(
    workspace: Workspace,
    split: Split,
    model: Model,
    metrics: dict[str, float],
    details: dict[str, Any],
    items: dict[str, Any],
) -> None:
    dataset = workspace.dataset
    sample = np.random.default_rng(workspace.experiment.seed).permutation(split.development)[
        :_TRAINING_SAMPLE
    ]
    (y, margin, weight), (seen_y, seen_margin, seen_weight) = (
        (
            dataset.y[rows],
            model.margin_of(dataset.encoded(rows, model.features), workspace.threads),
            take(dataset.weight, rows),
        )
        for rows in (split.held_out, sample)
    )
    pd = model.calibrator(margin)
    scored = ranking_metrics(y, margin, weight) | calibration_metrics(y, margin, pd, weight)
    scored["ks_at_cutoff"] = gap_at(y, margin > details["cutoff"], weight)
    metrics |= {f"heldout_{name}": value for name, value in scored.items()}
    if seen_y.any() and not seen_y.all():
        metrics["train_ks"] = rank(seen_y, seen_margin, seen_weight).ks
    edges = quantile_edges(seen_margin, seen_weight, 10)
    for name, scores, w in (("development", seen_margin, seen_weight), ("held_out", margin, weight)):
        mass = np.bincount(np.searchsorted(edges, scores), or_ones(w, len(scores)), len(edges) + 1)
        details[f"{name}_shares"] = (mass / mass.sum()).tolist()
    items |= {"margin": margin, "curves": summarise(y, margin, pd, weight)}

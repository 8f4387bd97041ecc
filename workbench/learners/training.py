"""The one training path, shared by the studies, the final arms and the estimator."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, take
from ..data.splits import Fit, Fold
from ..errors import WorkbenchError
from ..metrics.curves import Check
from ..metrics.ranking import rank
from .base import Boosted, Growing, Recipe, TrainingFailure
from .criterion import Criterion
from .exported import Exported
from .prepared import Preparer

_LARGEST_MARGIN = 100.0
_LEAST_IMPROVEMENT = 2e-4

Pruner = Callable[[Mapping[int, float]], bool]
"""Gets the validation score at each check so far, by round. True abandons the fit."""


@dataclass
class Trained:
    """A recipe on one split's inner folds, at its best round."""

    best: Check
    history: list[Check]
    fold_margins: list[Array]
    pruned: bool = False
    members: list[Exported] | None = None
    """The folds' members, unless no arm can want them."""
    seconds: float = 0.0

    @property
    def margin(self) -> Array:
        """Out of fold, in the order of the folds."""
        return np.concatenate(self.fold_margins)


class SplitToTrain(NamedTuple):
    """One split to train on. Its members are exported if it ends unpruned with a score above `export_above`."""

    folds: Sequence[Fold]
    pruner: Pruner | None = None
    export_above: float = -np.inf


def train(
    prepare: Preparer, splits: Sequence[SplitToTrain], recipe: Recipe, criterion: Criterion
) -> list[Trained | TrainingFailure]:
    """Train one recipe on one or more splits.

    A split's folds grow in step and stop on their mean score, as one fold alone would stop on its own noise. A fit
    that two splits share grows for as long as either needs it, and each sees only its own validation rows.

    Returns:
        For each split, what was trained, or why nothing usable was.
    """
    learners = {fold.fit: prepare(fold.fit).learner for split in splits for fold in split.folds}
    started = time.perf_counter()
    growing = {fit: learner.start(recipe) for fit, learner in learners.items()}
    if recipe.loss is not None and not all(isinstance(member, Boosted) for member in growing.values()):
        raise WorkbenchError(
            f"{prepare.learner.__name__} does not train on a loss, so it cannot be judged on one."
        )
    step, max_rounds, patience = prepare.learner.schedule(recipe.boosting)
    runs, grown = [_Run(prepare, split) for split in splits], 0
    while active := [run for run in runs if not run.stopped]:
        rounds, margins = min(step, max_rounds - grown), {}
        grown += rounds
        for fit in dict.fromkeys(fold.fit for run in active for fold in run.split.folds):
            margins[fit] = _grown(growing[fit], rounds, grown)
        for run in active:
            run.check(grown, margins, growing, criterion, patience, last=grown == max_rounds)
    seconds = (time.perf_counter() - started) / len(runs)
    return [run.result(growing, seconds) for run in runs]


def _grown(member: Growing, rounds: int, total: int) -> Array | TrainingFailure:
    try:
        member.grow(rounds)
    except TrainingFailure as failure:
        return failure
    margin = member.validation_margin()
    if not np.abs(margin).max() < _LARGEST_MARGIN:
        return TrainingFailure(f"the margins were non-finite or beyond ±{_LARGEST_MARGIN:g} at round {total}")
    return margin


@dataclass
class _Run:
    """One split's progress."""

    prepare: Preparer
    split: SplitToTrain
    stopped: bool = False
    outcome: Trained | TrainingFailure | None = None
    history: list[Check] = field(default_factory=list)
    checkpoints: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        dataset = self.prepare.dataset
        self._labels = [
            (dataset.y[fold.validation], take(dataset.weight, fold.validation)) for fold in self.split.folds
        ]
        self._places = [
            slice(None)
            if fold.validation is fold.fit.watched
            else fold.fit.watched.searchsorted(fold.validation)
            for fold in self.split.folds
        ]

    def check(
        self,
        rounds: int,
        margins: Mapping[Fit, Array | TrainingFailure],
        growing: Mapping[Fit, Growing],
        criterion: Criterion,
        patience: int,
        last: bool,
    ) -> None:
        own = []
        for fold, places in zip(self.split.folds, self._places, strict=True):
            if isinstance(margin := margins[fold.fit], TrainingFailure):
                self.outcome, self.stopped = margin, True
                return
            own.append(margin[places])
        self.history.append(now := self._scored(rounds, own, criterion))
        best = self.outcome
        if not isinstance(best, Trained) or not patience or now.score > best.best.score + _LEAST_IMPROVEMENT:
            self.outcome = best = Trained(now, self.history, own)
            self.checkpoints = [growing[fold.fit].checkpoint() for fold in self.split.folds]
        self.stopped = last or bool(patience and rounds - best.best.rounds >= patience)
        if not self.stopped and self.split.pruner is not None:
            self.stopped = best.pruned = self.split.pruner(
                {check.rounds: check.score for check in self.history}
            )

    def result(self, growing: Mapping[Fit, Growing], seconds: float) -> Trained | TrainingFailure:
        trained = self.outcome
        assert trained is not None
        if isinstance(trained, TrainingFailure):
            return trained
        trained.seconds = seconds
        if not trained.pruned and trained.best.score > self.split.export_above:
            pairs = zip(self.split.folds, self.checkpoints, strict=True)
            trained.members = [
                Exported.of(self.prepare(fold.fit), growing[fold.fit], at) for fold, at in pairs
            ]
        return trained

    def _scored(self, rounds: int, margins: Sequence[Array], criterion: Criterion) -> Check:
        figures = []
        for fold, (y, weight), margin in zip(self.split.folds, self._labels, margins, strict=True):
            ranking = rank(y, margin, weight)
            score = criterion.score(self.prepare.dataset, fold.validation, margin, ranking)
            figures.append((score, ranking.ks, ranking.auc))
        return Check(rounds, *np.mean(figures, axis=0).tolist())


def require_usable(outcome: Trained | TrainingFailure) -> Trained:
    """The trained recipe. It raises `TrainingFailure` if training failed, or gave every row the same score."""
    if isinstance(outcome, TrainingFailure):
        raise outcome
    if all(np.ptp(margin) < 1e-9 for margin in outcome.fold_margins):
        raise TrainingFailure("the model collapsed to a constant, as no feature gave it anything to learn")
    return outcome

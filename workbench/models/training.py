"""The one training path, shared by the study, the final arms and the estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from ..compiled import Array
from ..config import Boosting
from ..data.dataset import Dataset
from ..data.splits import Fold
from ..errors import WorkbenchError
from ..metrics.inputs import take
from ..metrics.ranking import selection_score
from ..scoring.calibrator import Calibrator
from ..scoring.features import Feature
from ..scoring.model import Model
from ..scoring.names import Columns
from .boosters import Binned, Fit, Recipe, Rows, Setup, TrainingFailure, binned_class
from .calibration import fit_calibrator

ROUNDS_PER_CHECK = 10
_LARGEST_MARGIN = 100.0
_LEAST_IMPROVEMENT = 1e-4

Pruner = Callable[[Mapping[int, float]], bool]
"""Gets the validation score at each check so far, by round. True abandons the fit."""


def monotone_directions(features: Sequence[Feature], monotone: Mapping[str, int]) -> list[int]:
    columns, directions = Columns(feature.name for feature in features), [0] * len(features)
    for name, direction in monotone.items():
        at = columns.require(name, "boosting.monotone, among the features")
        if features[at].levels is not None:
            raise WorkbenchError(f"boosting.monotone: {name!r} is a category, which has no order. Remove it.")
        directions[at] = direction
    return directions


class Folds:
    """Development rows, encoded and binned once for every recipe. It reads no other row of the dataset."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Array,
        folds: Sequence[Fold],
        booster: str,
        boosting: Boosting,
        seed: int,
        threads: int = 1,
    ) -> None:
        self.dataset, self.rows, self.booster = dataset, rows, booster
        self.features = dataset.features_learnt_on(rows)
        self.setup = Setup(
            [feature.levels is not None for feature in self.features],
            monotone_directions(self.features, boosting.monotone),
            float(logit(np.average(dataset.y[rows], weights=take(dataset.weight, rows)))),
            boosting.max_bin,
            seed,
            threads,
        )
        self.binned = [self._bin(*fold, number) for number, fold in enumerate(folds)]
        self.labels = [(dataset.y[part], take(dataset.weight, part)) for _, part in folds]
        validated = np.concatenate([part for _, part in folds])
        self.y, self.weight = dataset.y[validated], take(dataset.weight, validated)

    @cached_property
    def whole(self) -> Binned:
        return self._bin(self.rows, None, 0)

    def _bin(self, training: Array, validation: Array | None, number: int) -> Binned:
        # Each fold draws its own columns, which makes the average of their models steadier.
        setup = self.setup._replace(seed=(self.setup.seed + 7919 * number) % 2**31)
        checked = None if validation is None else self._rows(validation)
        return binned_class(self.booster)(self._rows(training), checked, setup)

    def _rows(self, rows: Array) -> Rows:
        weight = take(self.dataset.weight, rows)
        # With a mean of 1, the regularisation does not depend on the weights' unit.
        scaled = None if weight is None else weight / weight.mean()
        return Rows(self.dataset.encoded(rows, self.features), self.dataset.y[rows], scaled)


@dataclass
class Trained:
    """A recipe's fold models at their best round."""

    folds: Folds
    recipe: Recipe
    fits: Sequence[Fit]
    tree_counts: Sequence[int]
    fold_margins: Sequence[Array]
    rounds: int
    history: Mapping[int, float]
    pruned: bool

    @property
    def score(self) -> float:
        return self.history[self.rounds]

    @cached_property
    def margin(self) -> Array:
        """Out of fold, in the order of `folds.y`."""
        return np.concatenate(self.fold_margins)

    @cached_property
    def calibrator(self) -> Calibrator:
        return fit_calibrator(self.folds.y, self.margin, self.folds.weight)

    def to_model(self, refit: bool) -> tuple[Model, Array]:
        """The average of the fold models, or one model on all rows; and each feature's share of the gain."""
        fits, counts = self.fits, self.tree_counts
        if refit:
            fit = self.folds.whole.start(self.recipe)
            fit.grow(self.rounds)
            fits, counts = [fit], [fit.tree_count()]
        trees, gains = zip(*(fit.export(count) for fit, count in zip(fits, counts, strict=True)), strict=True)
        model = Model(
            self.folds.booster, trees, self.folds.setup.start_margin, self.folds.features, self.calibrator
        )
        return model, np.sum(gains, axis=0) / (np.sum(gains) or 1)


def train(folds: Folds, recipe: Recipe, metric: str, pruner: Pruner | None = None) -> Trained:
    """Grow all folds in step, and stop on their mean score: one fold alone would stop on its own noise."""
    boosting = recipe.boosting
    fits = [fold.start(recipe) for fold in folds.binned]
    step = ROUNDS_PER_CHECK if boosting.patience or pruner else boosting.max_rounds
    history: dict[int, float] = {}
    best, grown = None, 0
    while grown < boosting.max_rounds:
        rounds = min(step, boosting.max_rounds - grown)
        for fit in fits:
            fit.grow(rounds)
        grown += rounds
        margins = [fit.validation_margin() for fit in fits]
        if not all(np.abs(margin).max() < _LARGEST_MARGIN for margin in margins):
            raise TrainingFailure(
                f"the margins were non-finite or beyond ±{_LARGEST_MARGIN:g} at round {grown}"
            )
        scores = [selection_score(metric, y, m, w) for (y, w), m in zip(folds.labels, margins, strict=True)]
        history[grown] = float(np.mean(scores))
        if best is None or not boosting.patience or history[grown] > best.score + _LEAST_IMPROVEMENT:
            counts = [fit.tree_count() for fit in fits]
            best = Trained(folds, recipe, fits, counts, margins, grown, history, pruned=False)
        if grown == boosting.max_rounds or (boosting.patience and grown - best.rounds >= boosting.patience):
            break
        if pruner is not None and pruner(history):
            best.pruned = True
            break
    assert best is not None
    return best


def require_splits(trained: Trained) -> Trained:
    if all(np.ptp(margin) < 1e-9 for margin in trained.fold_margins):
        raise TrainingFailure("the model collapsed to a constant, as the booster found no split")
    return trained

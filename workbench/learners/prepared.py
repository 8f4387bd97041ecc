"""Rows encoded and binned once, for every recipe that trains on them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..arrays import Array, take
from ..config.settings import Boosting
from ..data.dataset import Dataset
from ..data.splits import Fit
from ..errors import WorkbenchError
from ..scoring.features import Feature
from ..scoring.members import Inputs
from ..scoring.names import Columns
from .base import Learner, Rows, Setup
from .encoding import encode_by_rate


class Prepared(NamedTuple):
    """One fit, ready to start."""

    learner: Learner
    start_margin: float
    rates: dict[str, list[float]]


def monotone_directions(features: Sequence[Feature], monotone: Mapping[str, int]) -> list[int]:
    """The constraint on each feature: 1, −1, or 0 for none."""
    columns, directions = Columns(feature.name for feature in features), [0] * len(features)
    for name, direction in monotone.items():
        at = columns.require(name, "boosting.monotone, among the features")
        if features[at].levels is not None:
            raise WorkbenchError(f"boosting.monotone: {name!r} is a category, which has no order. Remove it.")
        directions[at] = direction
    return directions


class Preparer:
    """Prepares fits for one learner, and keeps them. A fit learns only from its own training rows' outcomes."""

    def __init__(
        self,
        dataset: Dataset,
        features: Sequence[Feature],
        learner: type[Learner],
        boosting: Boosting,
        seed: int,
        threads: int = 1,
    ) -> None:
        self.dataset, self.features, self.learner, self.inputs = dataset, features, learner, Inputs(features)
        self._seed, self._prepared = seed, dict[Fit, Prepared]()
        boosted, counts = learner.role == "booster", self.inputs.level_counts
        self._by_rate = [
            at
            for at, count in enumerate(counts[: len(features)])
            if boosted and (count or 0) > boosting.max_levels
        ]
        monotone = monotone_directions(features, {} if learner.role == "incumbent" else boosting.monotone)
        self._setup = Setup(
            features,
            self.inputs.names,
            [None if at in self._by_rate else count for at, count in enumerate(counts)],
            monotone + [0] * (len(counts) - len(features)),
            0.0,
            boosting.max_bin,
            0,
            seed,
            threads,
        )

    def __call__(self, fit: Fit) -> Prepared:
        """The fit, prepared now unless it is kept from before."""
        if fit not in self._prepared:
            self._prepared[fit] = self.prepare(fit)
        return self._prepared[fit]

    def keep_only(self, fits: Sequence[Fit]) -> None:
        """Free the memory of all others."""
        self._prepared = {fit: self._prepared[fit] for fit in fits if fit in self._prepared}

    def prepare(self, fit: Fit) -> Prepared:
        """The fit, prepared for one use."""
        training, rates = self._rows(fit.training), {}
        # Each member draws its own columns, which makes their average steadier.
        seed = (self._seed + 7919 * fit.number) % 2**31
        for at in self._by_rate:
            feature, group = self.features[at], take(self.dataset.group, fit.training)
            training.matrix[:, at], values = encode_by_rate(
                training.matrix[:, at], len(feature.levels or ()), training.y, training.weight, group, seed
            )
            rates[feature.name] = [float(f"{value:.9g}") for value in values.tolist()]
        watched = None
        if len(fit.watched):
            watched = self._rows(fit.watched)
            watched = watched._replace(matrix=self.inputs.with_rates(watched.matrix, rates))
        start = float(logit(np.average(training.y, weights=training.weight)))
        setup = self._setup._replace(start_margin=start, number=fit.number, seed=seed)
        return Prepared(self.learner(training, watched, setup), start, rates)

    def _rows(self, rows: Array) -> Rows:
        weight = take(self.dataset.weight, rows)
        # With a mean of 1, the regularisation does not depend on the weights' unit.
        scaled = None if weight is None else weight / weight.mean()
        return Rows(
            self.inputs.shared(self.dataset.encoded(rows, self.features)), self.dataset.y[rows], scaled
        )

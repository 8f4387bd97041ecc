"""Rows encoded and binned once, for every recipe that trains on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import logit

from ..arrays import Array, take
from ..data.dataset import Dataset
from ..data.splits import Fit
from ..errors import WorkbenchError
from ..scoring.features import Feature
from ..scoring.members import Inputs
from ..scoring.names import Columns
from .base import Learner, Recipe, Rows, Setup
from .encoding import encode_by_rate
from .layouts import Layout
from .rows import LazyRows
from .selection import Selection
from .stumps.bins import FineBins

_MOST_ROWS_AT_ONCE = 500_000


class Prepared(NamedTuple):
    """One fit, ready to start."""

    learner: Learner
    setup: Setup
    rates: dict[str, list[float]]
    """For each category that the member reads as a number: the value at each level, and last at a missing label."""
    selection: Selection | None = None


def monotone_directions(
    features: Sequence[Feature], monotone: Mapping[str, int], layouts: Mapping[str, Layout]
) -> list[int]:
    """The constraint on each feature: 1, −1, or 0 for none. A category can have one only along its layout."""
    columns, directions = Columns(feature.name for feature in features), [0] * len(features)
    for name, direction in monotone.items():
        at = columns.require(name, "boosting.monotone, among the features")
        if features[at].levels is not None and features[at].name not in layouts:
            raise WorkbenchError(
                f"boosting.monotone: {name!r} is a category, which has no order. Remove it, or for a scorecard list "
                "its groups in [scorecard.bins]."
            )
        directions[at] = direction
    return directions


class Preparer:
    """Prepares fits for one learner, and keeps them. A fit learns from its own training rows alone.

    Args:
        dataset: the rows.
        features: those that any fit may use, with all the labels that it may use.
        learner: what the rows are prepared for.
        shared: the settings that all its recipes start from.
        seed, threads: for the members.
    """

    def __init__(
        self,
        dataset: Dataset,
        features: Sequence[Feature],
        learner: type[Learner],
        shared: Recipe,
        seed: int,
        threads: int = 1,
    ) -> None:
        self.dataset, self.features, self.learner, self.shared = dataset, features, learner, shared
        self._seed, self._threads, self._prepared = seed, threads, dict[Fit, Prepared]()
        self._layouts = learner.layouts(dataset, shared)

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
        # Each member draws its own columns, which makes their average steadier.
        seed, features = (self._seed + 7919 * fit.number) % 2**31, self._features_of(fit)
        monotone, selection = (
            monotone_directions(features, self.shared.boosting.monotone, self._layouts),
            None,
        )
        if self.shared.constraints:
            features, monotone, selection = self._chosen(fit, features, monotone, seed)
        inputs = Inputs(features)
        lazy, level_counts, rates = LazyRows(self.dataset, fit.training, inputs), inputs.level_counts, {}
        y, weight, group = self._roles(fit.training)
        by_rate = self.learner.role == "booster" and not self.learner.is_table
        for at, feature in enumerate(features):
            if by_rate and (levels := len(feature.levels or ())) > self.shared.boosting.max_levels:
                lazy.replaced[at], values = encode_by_rate(lazy.labels(at), levels, y, weight, group, seed)
                level_counts[at], rates[feature.name] = (
                    None,
                    [float(f"{value:.9g}") for value in values.tolist()],
                )
        in_batches = self.learner.reads_in_batches and len(lazy) > _MOST_ROWS_AT_ONCE
        training = Rows(cast(Array, lazy) if in_batches else lazy.whole(), y, weight, group)
        setup = Setup(
            features=features,
            names=inputs.names,
            level_counts=level_counts,
            monotone=monotone + [0] * (len(level_counts) - len(features)),
            start_margin=float(logit(np.average(training.y, weights=training.weight))),
            shared=self.shared,
            number=fit.number,
            seed=seed,
            threads=self._threads,
            layouts=self._layouts,
        )
        watched = None
        if len(fit.watched):
            watched = self._rows(fit.watched, inputs)
            watched = watched._replace(matrix=inputs.with_rates(watched.matrix, rates))
        return Prepared(self.learner(training, watched, setup), setup, rates, selection)

    def _chosen(
        self, fit: Fit, features: list[Feature], given: list[int], seed: int
    ) -> tuple[list[Feature], list[int], Selection | None]:
        """The features that the constraints allow, in the table's order, and their directions."""
        from .stumps.selection import choose

        inputs = Inputs(features)
        rows = self._rows(fit.training[:: 1 + len(fit.training) // _MOST_ROWS_AT_ONCE], inputs)
        bins, names = FineBins.of(rows, inputs, self._layouts, seed), [feature.name for feature in features]
        chosen, selection = choose(bins, rows, names, given, self.shared.constraints)
        return [features[at] for at in sorted(chosen)], [chosen[at] for at in sorted(chosen)], selection

    def _features_of(self, fit: Fit) -> list[Feature]:
        """The features with only the labels that the fit's own rows share. Today's grades stay as they are."""
        features = list(self.features)
        for at, (feature, read) in enumerate(zip(self.features, self.dataset.features, strict=True)):
            if feature.levels and read.levels and self.learner.role != "incumbent":
                own = set(self.dataset.shared_labels(at, fit.training))
                features[at] = replace(feature, levels=[level for level in feature.levels if level in own])
        return features

    def _rows(self, rows: Array, inputs: Inputs) -> Rows:
        return Rows(LazyRows(self.dataset, rows, inputs).whole(), *self._roles(rows))

    def _roles(self, rows: Array) -> tuple[Array, Array | None, Array | None]:
        weight = take(self.dataset.weight, rows)
        # With a mean of 1, the regularisation does not depend on the weights' unit.
        return (
            self.dataset.y[rows],
            None if weight is None else weight / weight.mean(),
            take(self.dataset.group, rows),
        )

"""A points scorecard: boosted stumps on round bins, merged into a few steps for each feature."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import expit

from ..arrays import Array, or_ones
from ..config.settings import Real, Settings, Whole
from ..data.dataset import Dataset
from ..scoring.members import Inputs
from ..scoring.model import Model
from ..scoring.scorecard import Scale
from ..scoring.steps import Steps, steps_text
from .base import Boosted, Constraints, Growing, Learner, Recipe, Rows, Setup, labels_only
from .points import in_whole_points
from .stumps.bins import FineBins

_FEWEST_ROWS_IN_BIN, _FEWEST_AMOUNT_BINS = 20, 3


class Scorecard(Learner):
    """One fit's rows in fine bins."""

    role, format, description, kind = "booster", "scorecard", "a points scorecard", "a scorecard"
    packages = ("numba",)
    ranges: ClassVar[Mapping[str, Any]] = {
        "learning_rate": (0.04, 0.3, "log"),
        "lambda_l2": (0.1, 100.0, "log"),
    }
    ignored = (
        *("num_leaves", "max_depth", "min_data_in_leaf", "min_child_weight", "extra_trees"),
        *("feature_fraction", "bagging_fraction", "max_levels", "max_bin"),
    )
    constraints = Constraints(max_features=12, find_directions=True)
    is_table = True

    class Options(Settings):
        """The table [scorecard]. docs/scorecard.md explains the keys."""

        max_bins: Whole = Field(8, ge=3, le=40)
        min_bin_share: Real = Field(0.03, gt=0, le=0.4)
        base_score: Real = 600.0
        base_odds: Real = Field(50.0, gt=0)
        pdo: Real = Field(20.0, ge=5)

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        options = setup.shared.options
        assert isinstance(options, Scorecard.Options)
        self.setup, self.labels = setup, labels_only(training)
        self.bins = bins = FineBins.of(training, Inputs(setup.features), setup.seed)
        self.least_share = max(options.min_bin_share, _FEWEST_ROWS_IN_BIN / len(training.y))
        self.cuttable = bins.cuttable(self.least_share)
        self.directions = np.where(bins.by_rate, 1, setup.monotone[: len(bins.steps)])
        self.shapes = bins.shapes(training, self.directions)
        # The blank and each code take one of the bins.
        left = [options.max_bins - (len(steps.values) - steps.ordered) for steps in bins.steps]
        self.most_bins = np.maximum(left, min(_FEWEST_AMOUNT_BINS, options.max_bins - 1))
        self.validation = None
        if validation is not None:
            self.validation = np.array([steps.bins(validation.matrix) for steps in bins.steps], np.uint8)

    def start(self, recipe: Recipe) -> Growing:
        return _Table(self, recipe)

    @staticmethod
    def shipped(model: Model, dataset: Dataset, rows: Array, recipe: Recipe) -> Model:
        options = recipe.options
        assert isinstance(options, Scorecard.Options)
        return in_whole_points(
            model, Scale(options.base_score, options.base_odds, options.pdo), dataset, rows
        )


class _Table(Boosted):
    """It grows on the fine bins, and is always scored and exported on the merged ones."""

    def __init__(self, rows: Scorecard, recipe: Recipe) -> None:
        super().__init__(rows.labels, recipe.loss)
        self.rows, self.boosting, y = rows, recipe.boosting, rows.labels.y
        self.weight = or_ones(rows.labels.weight, len(y)) * np.where(y, recipe.class_weight, 1.0)
        self.values, self.intercept = np.zeros(rows.bins.shares.shape), 0.0
        self.margin = np.full(len(y), rows.setup.start_margin)

    def grow_one(self) -> None:
        from .stumps.kernels import boost_round

        rows = self.rows
        if self.loss is None:
            p = expit(self.margin)
            gradient, curvature = self.weight * (p - rows.labels.y), self.weight * p * (1 - p)
        else:
            gradient, curvature = (np.array(part, np.float64) for part in self.terms(self.margin))
        self.intercept += boost_round(
            rows.bins.member,
            rows.bins.ordered,
            rows.cuttable,
            rows.directions,
            rows.shapes,
            gradient,
            curvature,
            self.values,
            self.margin,
            self.boosting.learning_rate,
            max(self.boosting.lambda_l2, 1e-3),
        )

    def validation_margin(self) -> Array:
        from .stumps.kernels import looked_up

        assert self.rows.validation is not None
        values = np.array([self._merged(at, own) for at, own in enumerate(self.values)])
        return self.rows.setup.start_margin + self.intercept + looked_up(self.rows.validation, values)

    def checkpoint(self) -> tuple[float, Array]:
        return self.intercept, self.values.copy()

    def export(self, checkpoint: tuple[float, Array]) -> tuple[str, Array]:
        (intercept, values), bins = checkpoint, self.rows.bins
        terms: list[Steps] = []
        importance = np.zeros(len(self.rows.setup.names))
        for at, fine in enumerate(bins.steps):
            own = self._merged(at, values[at])
            importance[at] = bins.shares[at] @ (own - bins.shares[at] @ own) ** 2
            terms.append(replace(fine, values=own[: len(fine.values)].tolist()).without_idle_steps())
        return steps_text(terms, intercept), importance

    def _merged(self, at: int, values: Array) -> Array:
        """Each fine bin's value, once amounts merge with their neighbours, and a few labels with those most alike.

        A thin blank or code is never the safest bin. Reasons are measured from that, and every applicant would get one.
        """
        from .stumps.kernels import merged

        bins, amounts = self.rows.bins, self.rows.bins.ordered[at]
        unordered = bins.steps[at].level_bins is not None and not bins.by_rate[at]
        order = values[:amounts].argsort(kind="stable") if unordered else np.arange(amounts)
        coarse, means = merged(
            values[order], bins.shares[at, order], self.rows.most_bins[at], self.rows.least_share
        )
        own = np.r_[means[coarse[order.argsort()]], values[amounts:]]
        thin = (np.arange(len(own)) >= amounts) & (bins.shares[at] < self.rows.least_share)
        return np.asarray(np.where(thin, np.maximum(own, own[~thin].min()), own))

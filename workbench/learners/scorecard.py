"""A points scorecard: boosted stumps on round bins, merged into a few steps for each feature."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field
from scipy.special import expit

from ..arrays import Array, or_ones
from ..config.settings import Settings
from ..config.values import Real, Whole
from ..data.dataset import Dataset
from ..scoring.features import LARGEST
from ..scoring.members import Inputs
from ..scoring.model import Model
from ..scoring.scorecard import Scale
from ..scoring.steps import Steps, steps_text
from .base import Boosted, Constraints, Growing, Learner, Recipe, Rows, Setup, labels_only
from .layouts import MOST_BINS, Layout, layouts_of, simplified
from .points import in_whole_points
from .stumps.bins import FineBins

_FEWEST_ROWS_IN_BIN, _FEWEST_AMOUNT_BINS = 20, 3


def _edges_or_groups(given: list[Any]) -> list[Any]:
    """Edges as floats, and groups as lists of text. A lone label is a group."""
    if len(given) > MOST_BINS:
        raise ValueError(f"give at most {MOST_BINS} edges or groups")
    if all(isinstance(one, numbers.Real) and not isinstance(one, bool) for one in given):
        if not all(abs(edge) < LARGEST for edge in given):
            raise ValueError("give finite edges. The first and the last bin are open already")
        return [float(edge) for edge in given]
    return [[*map(str, group)] if isinstance(group, list | tuple) else [str(group)] for group in given]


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

        max_bins: Whole = Field(8, ge=3, le=MOST_BINS)
        min_bin_share: Real = Field(0.03, gt=0, le=0.4)
        base_score: Real = 600.0
        base_odds: Real = Field(50.0, gt=0)
        pdo: Real = Field(20.0, ge=5)
        bins: dict[str, Annotated[list[Any], AfterValidator(_edges_or_groups)]] = Field(default_factory=dict)

        @property
        def scale(self) -> Scale:
            """That of the points."""
            return Scale(self.base_score, self.base_odds, self.pdo)

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        options = setup.shared.options
        assert isinstance(options, Scorecard.Options)
        self.setup, self.labels = setup, labels_only(training)
        self.bins = bins = FineBins.of(training, Inputs(setup.features), setup.layouts, setup.seed)
        self.least_share = max(options.min_bin_share, _FEWEST_ROWS_IN_BIN / len(training.y))
        self.cuttable = bins.cuttable(self.least_share)
        self.directions = bins.along(
            np.array(setup.monotone[: len(bins.steps)]), setup.shared.constraints.find_directions
        )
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
    def layouts(dataset: Dataset, recipe: Recipe) -> dict[str, Layout]:
        assert isinstance(recipe.options, Scorecard.Options)
        return layouts_of(dataset, recipe.options.bins, recipe.boosting.monotone)

    @staticmethod
    def shipped(model: Model, dataset: Dataset, rows: Array, recipe: Recipe) -> Model:
        assert isinstance(recipe.options, Scorecard.Options)
        layouts, required = Scorecard.layouts(dataset, recipe), recipe.constraints.required
        return in_whole_points(model, recipe.options.scale, dataset, rows, layouts, required)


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
            gradient, hessian = self.weight * (p - rows.labels.y), self.weight * p * (1 - p)
        else:
            gradient, hessian = (np.array(part, np.float64) for part in self.terms(self.margin))
        self.intercept += boost_round(
            rows.bins.member,
            rows.bins.ordered,
            rows.cuttable,
            rows.directions,
            rows.shapes,
            gradient,
            hessian,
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
            layout = self.rows.setup.layouts.get(self.rows.setup.features[at].name)
            terms.append(simplified(replace(fine, values=own[: len(fine.values)].tolist()), layout))
        return steps_text(terms, intercept), importance

    def _merged(self, at: int, values: Array) -> Array:
        """Each fine bin's value, once amounts merge with their neighbours, and a few labels with those most alike.

        A thin blank or code is never the safest bin. Reasons are measured from that, and every applicant would get one.
        """
        from .stumps.kernels import merged

        bins, amounts = self.rows.bins, self.rows.bins.ordered[at]
        own = values.copy()
        if not bins.fixed[at]:
            order = values[:amounts].argsort(kind="stable") if bins.by_rate[at] else np.arange(amounts)
            coarse, means = merged(
                values[order], bins.shares[at, order], self.rows.most_bins[at], self.rows.least_share
            )
            own[order] = means[coarse]
        thin = (np.arange(len(own)) >= amounts) & (bins.shares[at] < self.rows.least_share)
        return np.asarray(np.where(thin, np.maximum(own, own[~thin].min()), own))

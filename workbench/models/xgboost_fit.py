"""XGBoost behind the `boosters` contract."""

import math
from typing import Any

import numpy as np
import xgboost

from ..compiled import Array
from .boosters import Binned, Fit, Recipe, Rows

# XGBoost does not promise one answer at every thread count, so it always gets one thread.
_THREADS = 1


class XGBoostFold(Binned):
    def _bin(self, rows: Rows, reference: Any) -> Any:
        shared: dict[str, Any] = {
            "label": rows.y.astype(np.float32),
            "weight": rows.weight,
            "base_margin": np.full(len(rows.y), self.setup.start_margin),
            "feature_types": ["c" if categorical else "q" for categorical in self.setup.categorical],
            "enable_categorical": True,
            "nthread": _THREADS,
        }
        if reference is None:
            return xgboost.QuantileDMatrix(rows.matrix, max_bin=self.setup.max_bin, **shared)
        return xgboost.DMatrix(rows.matrix, **shared)  # Raw values predict faster than bins.

    def start(self, recipe: Recipe) -> Fit:
        return _XGBoostFit(self, recipe)


class _XGBoostFit(Fit):
    def __init__(self, fold: Binned, recipe: Recipe) -> None:
        super().__init__(fold, recipe)
        boosting, setup = recipe.boosting, fold.setup
        params = {
            "objective": "binary:logistic",
            "base_score": 0.5,
            "scale_pos_weight": recipe.class_weight,
            "learning_rate": boosting.learning_rate,
            "max_leaves": boosting.num_leaves,
            "max_depth": boosting.max_depth or math.ceil(math.log2(boosting.num_leaves)),
            "min_child_weight": 1 if boosting.min_child_weight is None else boosting.min_child_weight,
            "reg_lambda": boosting.lambda_l2,
            # At least two columns a tree, as in LightGBM, so that a narrow table keeps its interactions.
            "colsample_bytree": min(1, max(boosting.feature_fraction, 2.01 / len(setup.categorical))),
            "subsample": boosting.bagging_fraction,
            "max_bin": setup.max_bin,
            "seed": setup.seed,
            "seed_per_iteration": True,  # The folds take turns, and must not share a random stream.
            "nthread": _THREADS,
        }
        if any(setup.monotone):
            params["monotone_constraints"] = tuple(setup.monotone)
        cached = [rows for rows in (fold.training, fold.validation) if rows is not None]
        self.booster = xgboost.Booster(params, cached)
        self.rounds = 0

    def _grow_one(self) -> None:
        rows = self.fold.training
        if self.loss is None:
            self.booster.update(rows, self.rounds)
        else:  # `update` would do the same, and compare the features three times a round.
            margin = self.booster.predict(rows, output_margin=True, training=True, validate_features=False)
            gradient, curvature = self._terms(margin)
            self.booster.boost(rows, self.rounds, grad=gradient, hess=curvature)
        self.rounds += 1

    def validation_margin(self) -> Array:
        assert self.fold.validation is not None
        return self.booster.predict(self.fold.validation, output_margin=True).astype(np.float64)

    def tree_count(self) -> int:
        return self.rounds

    def export(self, trees: int) -> tuple[str, Array]:
        kept = self.booster[:trees]
        gains = kept.get_score(importance_type="total_gain")
        columns = range(len(self.fold.setup.categorical))
        return kept.save_raw("json").decode(), np.array([gains.get(f"f{at}", 0.0) for at in columns])

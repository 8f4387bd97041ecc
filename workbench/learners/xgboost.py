"""XGBoost."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array
from ..config.settings import Boosting
from .base import TREE_RANGES, Boosted, Growing, Learner, Recipe, Rows, Setup, labels_only

# XGBoost does not promise one answer at every thread count, so it always gets one thread.
_THREADS = 1


class XGBoost(Learner):
    """One fit's rows as XGBoost's bins."""

    role, format, description = "booster", "xgboost", "XGBoost"
    packages = ("xgboost",)
    ranges: ClassVar[Mapping[str, Any]] = {**TREE_RANGES, "min_child_weight": (0.1, 30.0, "log")}
    ignored = ("min_data_in_leaf", "extra_trees")

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        import xgboost

        self.setup, self.labels = setup, labels_only(training)
        self.training = xgboost.QuantileDMatrix(
            training.matrix, max_bin=setup.shared.boosting.max_bin, **self._about(training)
        )
        # Raw values predict faster than bins.
        self.validation = (
            None if validation is None else xgboost.DMatrix(validation.matrix, **self._about(validation))
        )

    def start(self, recipe: Recipe) -> Growing:
        return _Booster(self, recipe)

    @staticmethod
    def defaults(boosting: Boosting) -> dict[str, Any]:
        return {"min_child_weight": 1.0, "max_depth": math.ceil(math.log2(boosting.num_leaves))}

    def _about(self, rows: Rows) -> dict[str, Any]:
        return {
            "label": rows.y.astype(np.float32),
            "weight": rows.weight,
            "base_margin": np.full(len(rows.y), self.setup.start_margin),
            "feature_types": ["c" if categorical else "q" for categorical in self.setup.categorical],
            "enable_categorical": True,
            "nthread": _THREADS,
        }


class _Booster(Boosted):
    def __init__(self, bins: XGBoost, recipe: Recipe) -> None:
        import xgboost

        super().__init__(bins.labels, recipe.loss)
        boosting, setup = recipe.boosting, bins.setup
        given = boosting.model_dump(include={"max_depth", "min_child_weight"}, exclude_none=True)
        params = bins.defaults(boosting) | given
        params |= {
            "objective": "binary:logistic",
            "base_score": 0.5,
            "scale_pos_weight": recipe.class_weight,
            "learning_rate": boosting.learning_rate,
            "max_leaves": boosting.num_leaves,
            "reg_lambda": boosting.lambda_l2,
            # At least two columns a tree, as in LightGBM, so that a narrow table keeps its interactions.
            "colsample_bytree": min(1, max(boosting.feature_fraction, 2.01 / len(setup.names))),
            "subsample": boosting.bagging_fraction,
            "max_bin": setup.shared.boosting.max_bin,
            "seed": setup.seed,
            "seed_per_iteration": True,  # The folds take turns, and must not share a random stream.
            "nthread": _THREADS,
        }
        if any(setup.monotone):
            params["monotone_constraints"] = tuple(setup.monotone)
        cached = [rows for rows in (bins.training, bins.validation) if rows is not None]
        self.bins, self.booster, self.rounds = bins, xgboost.Booster(params, cached), 0

    def grow_one(self) -> None:
        rows = self.bins.training
        if self.loss is None:
            self.booster.update(rows, self.rounds)
        else:  # `update` would do the same, and compare the features three times a round.
            margin = self.booster.predict(rows, output_margin=True, training=True, validate_features=False)
            gradient, curvature = self.terms(margin)
            self.booster.boost(rows, self.rounds, grad=gradient, hess=curvature)
        self.rounds += 1

    def validation_margin(self) -> Array:
        assert self.bins.validation is not None
        margin = self.booster.predict(self.bins.validation, output_margin=True, validate_features=False)
        return margin.astype(np.float64)

    def checkpoint(self) -> int:
        return self.rounds

    def export(self, checkpoint: int) -> tuple[str, Array]:
        kept = self.booster[:checkpoint]
        # Named only now, as training would compare them every round.
        kept.feature_names = list(self.bins.setup.names)
        gains = kept.get_score(importance_type="total_gain")
        return kept.save_raw("json").decode(), np.array(
            [gains.get(name, 0.0) for name in self.bins.setup.names]
        )

"""LightGBM behind the `boosters` contract."""

from typing import Any

import lightgbm
import numpy as np
from scipy.special import logit

from ..compiled import Array
from .boosters import Binned, Fit, Recipe, Rows


class LightGBMFold(Binned):
    def _bin(self, rows: Rows, reference: Any) -> Any:
        params = {
            "max_bin": self.setup.max_bin,
            "feature_pre_filter": False,  # Otherwise the bins would depend on min_data_in_leaf.
            "num_threads": self.setup.threads,
            "verbose": -1,
        }
        return lightgbm.Dataset(
            rows.matrix,
            rows.y.astype(np.float32),
            weight=rows.weight,
            init_score=np.full(len(rows.y), self.setup.start_margin),
            categorical_feature=np.flatnonzero(self.setup.categorical).tolist(),
            reference=reference,
            params=params if reference is None else reference.params,
        ).construct()

    def start(self, recipe: Recipe) -> Fit:
        return _LightGBMFit(self, recipe)


class _LightGBMFit(Fit):
    def __init__(self, fold: Binned, recipe: Recipe) -> None:
        super().__init__(fold, recipe)
        boosting, setup = recipe.boosting, fold.setup
        shared = {"learning_rate", "num_leaves", "max_depth", "min_data_in_leaf", "min_child_weight"}
        shared |= {"lambda_l2", "feature_fraction", "bagging_fraction", "extra_trees"}
        params = boosting.model_dump(include=shared, exclude_none=True) | {
            "objective": "binary" if recipe.loss is None else "none",
            "scale_pos_weight": recipe.class_weight,
            "bagging_freq": int(boosting.bagging_fraction < 1),
            "min_data_per_group": boosting.min_data_in_leaf,
            "metric": "None",
            "seed": setup.seed,
            "num_threads": setup.threads,
            # Together these two give one answer at any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        if any(setup.monotone):
            params["monotone_constraints"] = list(setup.monotone)
        self.booster = lightgbm.Booster(params, fold.training)
        if fold.validation is not None:
            self.booster.add_valid(fold.validation, "validation")
        if recipe.loss is None:
            # A custom objective triggers one reset, which draws columns. This keeps the arms' draws alike.
            self.booster.reset_parameter({"learning_rate": boosting.learning_rate})

    def _grow_one(self) -> None:
        self.booster.update(fobj=None if self.loss is None else self._terms)

    def validation_margin(self) -> Array:
        seen = []

        def keep(scores: Array, _dataset: Any) -> tuple[str, float, bool]:
            seen.append(logit(scores) if self.loss is None else scores.copy())
            return "", 0.0, True

        self.booster.eval_valid(keep)
        return np.asarray(seen[0])

    def tree_count(self) -> int:
        return int(self.booster.current_iteration())

    def export(self, trees: int) -> tuple[str, Array]:
        return self.booster.model_to_string(trees), self.booster.feature_importance("gain", trees)

"""LightGBM."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from ..arrays import Array
from ..config.settings import Boosting
from .base import TREE_RANGES, Boosted, Growing, Learner, Recipe, Rows, Setup, labels_only
from .rows import BATCH

_SHARED = {"learning_rate", "num_leaves", "max_depth", "min_data_in_leaf", "min_child_weight", "lambda_l2"}
_SHARED |= {"feature_fraction", "bagging_fraction"}


class LightGBM(Learner):
    """One fit's rows as LightGBM's bins."""

    role, format, description = "booster", "lightgbm", "LightGBM"
    packages, reads_in_batches = ("lightgbm",), True
    ranges: ClassVar[Mapping[str, Any]] = {
        **TREE_RANGES,
        "min_data_in_leaf": (5, 200, "log"),
        "extra_trees": (False, True),
    }

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        self.setup, self.labels = setup, labels_only(training)
        self.training = self._bin(training, None)
        self.validation = None if validation is None else self._bin(validation, self.training)

    def start(self, recipe: Recipe) -> Growing:
        return _Booster(self, recipe)

    @staticmethod
    def defaults(boosting: Boosting) -> dict[str, Any]:
        return {"min_child_weight": 1e-3, "max_depth": boosting.num_leaves}

    def _bin(self, rows: Rows, reference: Any) -> Any:
        import lightgbm

        params = {
            "max_bin": self.setup.shared.boosting.max_bin,
            "feature_pre_filter": False,  # Otherwise the bins would depend on min_data_in_leaf.
            "bin_construct_sample_cnt": 30_000,
            "num_threads": self.setup.threads,
            "verbose": -1,
        }

        class Batches(lightgbm.Sequence):
            batch_size = BATCH

            def __len__(self) -> int:
                return len(rows.matrix)

            def __getitem__(self, places: Any) -> Array:
                if isinstance(places, slice):
                    return rows.matrix[places]
                return np.asarray(
                    rows.matrix[places : places + 1][0], np.float64
                )  # One row, to find the bins.

        bins = lightgbm.Dataset(
            rows.matrix if isinstance(rows.matrix, np.ndarray) else Batches(),
            rows.y.astype(np.float32),
            weight=rows.weight,
            init_score=np.full(len(rows.y), self.setup.start_margin),
            feature_name=list(self.setup.names),
            categorical_feature=np.flatnonzero(self.setup.categorical).tolist(),
            reference=reference,
            params=params if reference is None else reference.params,
        ).construct()
        bins.label = bins.init_score = None  # The library has its own copies.
        return bins


class _Booster(Boosted):
    def __init__(self, bins: LightGBM, recipe: Recipe) -> None:
        import lightgbm

        super().__init__(bins.labels, recipe.loss)
        boosting, setup = recipe.boosting, bins.setup
        alternate = boosting.extra_trees == "alternate"
        params = boosting.model_dump(include=_SHARED, exclude_none=True) | {
            "objective": "binary" if recipe.loss is None else "none",
            "scale_pos_weight": recipe.class_weight,
            "extra_trees": setup.number % 2 == 1 if alternate else boosting.extra_trees,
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
        self.booster = lightgbm.Booster(params, bins.training)
        if bins.validation is not None:
            self.booster.add_valid(bins.validation, "validation")
        if recipe.loss is None:
            # A custom objective triggers one reset, which draws columns. This keeps the arms' draws alike.
            self.booster.reset_parameter({"learning_rate": boosting.learning_rate})

    def grow_one(self) -> None:
        self.booster.update(fobj=None if self.loss is None else self.terms)

    def validation_margin(self) -> Array:
        seen = []

        def keep(scores: Array, _dataset: Any) -> tuple[str, float, bool]:
            seen.append(logit(scores) if self.loss is None else scores.copy())
            return "", 0.0, True

        self.booster.eval_valid(keep)
        return np.asarray(seen[0])

    def checkpoint(self) -> int:
        return int(self.booster.current_iteration())

    def export(self, checkpoint: int) -> tuple[str, Array]:
        return self.booster.model_to_string(checkpoint), self.booster.feature_importance("gain", checkpoint)

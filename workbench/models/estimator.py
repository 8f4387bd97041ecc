"""The training path as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from ..compiled import Array
from ..config import Boosting, Experiment
from ..data.dataset import Dataset
from ..data.load import read_feature
from ..data.splits import inner_folds
from ..errors import WorkbenchError
from ..losses.ks_focused import KSFocusedLoss
from ..metrics.inputs import checked_weight, or_ones, take
from ..scoring.cells import Decimals, detect_decimals, table_from_frame
from ..scoring.features import Feature, to_float32
from .boosters import Recipe
from .training import Folds, require_splits, train

_FEWEST_ROWS_FOR_FOLDS = 100
_SHARED = Boosting.of()
_ARRAY_RULES: dict[str, Any] = {"ensure_all_finite": False, "dtype": np.float64}


class KSFocusedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Boosted trees on the KS-focused loss, with early stopping and calibrated probabilities.

    `fit` trains one model for each inner fold, averages them and calibrates on out-of-fold margins,
    as an arm of `workbench.run` does. A DataFrame may hold text, categories and missing values.
    The later of the two sorted classes is the one whose probability `model_` gives.
    `boosting` takes any further setting of an experiment's [boosting] table.
    """

    def __init__(
        self,
        ks_weight: float = KSFocusedLoss.ks_weight,
        bce_weight: float = KSFocusedLoss.bce_weight,
        var_weight: float = KSFocusedLoss.var_weight,
        focus_weight: float = KSFocusedLoss.focus_weight,
        bandwidth: float = KSFocusedLoss.bandwidth,
        *,
        booster: str = "lightgbm",
        learning_rate: float = _SHARED.learning_rate,
        num_leaves: int = _SHARED.num_leaves,
        max_rounds: int = _SHARED.max_rounds,
        boosting: Mapping[str, Any] | None = None,
        inner_folds: int = Experiment.model_fields["inner_folds"].default,
        metric: str = Experiment.model_fields["metric"].default,
        random_state: Any = 0,
    ) -> None:
        self.ks_weight = ks_weight
        self.bce_weight = bce_weight
        self.var_weight = var_weight
        self.focus_weight = focus_weight
        self.bandwidth = bandwidth
        self.booster = booster
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_rounds = max_rounds
        self.boosting = boosting
        self.inner_folds = inner_folds
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        loss = KSFocusedLoss(
            self.ks_weight, self.bce_weight, self.var_weight, self.focus_weight, self.bandwidth
        )
        own = {
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "max_rounds": self.max_rounds,
        }
        settings = Experiment.of(
            target="y",
            booster=self.booster,
            inner_folds=self.inner_folds,
            metric=self.metric,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            boosting=own | dict(self.boosting or {}),
        )
        dataset, boosting = self._dataset(X, y, sample_weight), settings.boosting
        rows = np.flatnonzero(or_ones(dataset.weight, len(dataset.y)))
        rarer = min(dataset.y[rows].sum(), (~dataset.y[rows]).sum())
        if not rarer:
            raise WorkbenchError("Only one class has any weight. Training needs two classes.")
        enough = len(rows) >= _FEWEST_ROWS_FOR_FOLDS and rarer >= 2 * settings.inner_folds
        if enough:
            parts = inner_folds(dataset, rows, settings.inner_folds, settings.seed)
        else:
            warnings.warn(
                f"{len(rows)} rows, {rarer} in the rarer class, are too few for inner folds. The model "
                "stops and calibrates on its training rows, so its probabilities will be overconfident.",
                stacklevel=2,
            )
            dataset = _distinct_rows(dataset, rows)
            rows = np.arange(len(dataset.y))
            parts, boosting = (
                [(rows, rows)],
                boosting.model_copy(update={"min_data_in_leaf": 1, "min_child_weight": 1e-3}),
            )
        folds = Folds(dataset, rows, parts, settings.booster, boosting, settings.seed)
        trained = train(folds, Recipe(boosting, loss), settings.metric)
        if enough:
            require_splits(trained)
        self.model_, self.feature_importances_ = trained.to_model(refit=False)
        self.n_rounds_ = trained.rounds
        return self

    def decision_function(self, X: Any) -> Array:
        """Calibrated log-odds."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
        else:
            numeric = all(feature.levels is None for feature in self.model_.features)
            X = validate_data(self, X, reset=False, **_ARRAY_RULES | ({} if numeric else {"dtype": None}))
        frame = pd.DataFrame(X).set_axis([feature.name for feature in self.model_.features], axis=1)
        return self.model_.calibrator.calibrated_log_odds(self.model_.predict_margin(frame))

    def predict_proba(self, X: Any) -> Array:
        later = expit(self.decision_function(X))
        return np.column_stack([1 - later, later])

    def predict(self, X: Any) -> Array:
        later = self.decision_function(X) > 0
        return np.asarray(self.classes_[later.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
            table = table_from_frame(X)
            decimals = detect_decimals(table.columns, Decimals())
            read = [
                read_feature(table.column(at), name, decimals) for at, name in enumerate(table.column_names)
            ]
            features, values = (
                [feature for feature, _ in read],
                np.column_stack([column for _, column in read]),
            )
            values, y = check_X_y(values, y, **_ARRAY_RULES)
        else:
            values, y = validate_data(self, X, y, **_ARRAY_RULES)
            features = [Feature(f"x{at}") for at in range(values.shape[1])]
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise WorkbenchError("Only binary classification is supported. Recode the target to two classes.")
        if len(self.classes_) < 2:
            raise WorkbenchError("The target has one class. Training needs two.")
        return Dataset(to_float32(values), features, codes == 1, checked_weight(sample_weight, len(y)))


def _distinct_rows(dataset: Dataset, rows: Array) -> Dataset:
    """Merge repeated rows into weights, so that the two ways to write a small sample give one model."""
    table = np.column_stack([np.nan_to_num(dataset.matrix[rows], nan=np.inf), dataset.y[rows]])
    _, first, member = np.unique(table, axis=0, return_index=True, return_inverse=True)
    weight = np.bincount(member, take(dataset.weight, rows)).astype(np.float64)
    return replace(dataset, matrix=dataset.matrix[rows[first]], y=dataset.y[rows[first]], weight=weight)

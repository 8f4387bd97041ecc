"""The training path as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from ..arrays import Array, or_ones, take
from ..config.settings import Boosting, Experiment
from ..data.borrowers import Clues, find_groups
from ..data.columns import Column, decide, with_codes
from ..data.dataset import Dataset
from ..data.decimals import Marks
from ..data.screening import is_named_as_borrower
from ..data.spellings import with_spellings
from ..data.splits import Fit, Fold, inner_folds
from ..data.target import usual_bad
from ..errors import WorkbenchError, in_python_terms
from ..learners.base import Recipe, TrainingFailure
from ..learners.criterion import Criterion
from ..learners.describing import sketch_for, with_development_rows
from ..learners.finishing import OutOfFold, finish, with_neutral_blanks
from ..learners.prepared import Preparer
from ..learners.registry import booster_named, require_used
from ..learners.training import SplitToTrain, require_usable, train
from ..losses.base import Loss
from ..losses.ks_focused import KSFocusedLoss
from ..losses.registry import as_loss
from ..metrics.inputs import checked_weight
from ..scoring.encoder import Dialect
from ..scoring.features import Feature
from ..scoring.feed import FeedWarning, describe
from ..scoring.frames import is_frame, table_from_frame
from ..scoring.labels import label
from ..scoring.text import with_plain_text

_FEWEST_ROWS_FOR_FOLDS = 100
_SHARED = Boosting.of()
_WEIGHTS = ("ks_weight", "bce_weight", "var_weight", "focus_weight", "bandwidth")
_ARRAY_RULES: dict[str, Any] = {"ensure_all_finite": False, "dtype": np.float64, "accept_sparse": "csr"}


class KSFocusedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Boosted trees on the KS-focused loss, with early stopping and calibrated probabilities.

    `fit` trains one model for each inner fold, averages them and calibrates the average, as an arm of
    `workbench.run` does. A DataFrame may hold text, categories and missing values.

    With the classes "good" and "bad", the loss, the monotone directions and `model_` all treat "bad" as bad. With any
    others they treat the later of the two sorted classes so. `predict_proba` keeps the order of `classes_`.

    Args:
        ks_weight, bce_weight, var_weight, focus_weight, bandwidth: the parameters of `KSFocusedLoss`.
        loss: another loss in its place: a built-in loss's name, or a `Loss`.
        booster: "lightgbm", "xgboost" or "scorecard".
        learning_rate: the booster's step size.
        num_leaves: the size of its trees.
        max_rounds: the most trees that a fold's booster may have.
        boosting: any further setting of an experiment's [boosting] table, such as `{"monotone": {"debt": 1}}`.
        inner_folds: how many boosters are trained, each leaving out its own part of the rows.
        metric: what stops them: "auc", "ks" or "smoothed_ks".
        random_state: picks the folds and the boosters' draws.

    Attributes:
        classes_: the two classes, sorted.
        model_: the `Model`, which can be saved for `workbench predict`.
        feature_importances_: each column's share of the split gain.
        n_rounds_: the rounds that were kept.
    """

    def __init__(
        self,
        ks_weight: float = KSFocusedLoss.ks_weight,
        bce_weight: float = KSFocusedLoss.bce_weight,
        var_weight: float = KSFocusedLoss.var_weight,
        focus_weight: float = KSFocusedLoss.focus_weight,
        bandwidth: float = KSFocusedLoss.bandwidth,
        *,
        loss: str | Loss | None = None,
        booster: str = "lightgbm",
        learning_rate: float = _SHARED.learning_rate,
        num_leaves: int = _SHARED.num_leaves,
        max_rounds: int = _SHARED.max_rounds,
        boosting: Mapping[str, Any] | None = None,
        inner_folds: int = 5,
        metric: str = Experiment.model_fields["metric"].default,
        random_state: Any = 0,
    ) -> None:
        self.ks_weight = ks_weight
        self.bce_weight = bce_weight
        self.var_weight = var_weight
        self.focus_weight = focus_weight
        self.bandwidth = bandwidth
        self.loss = loss
        self.booster = booster
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_rounds = max_rounds
        self.boosting = boosting
        self.inner_folds = inner_folds
        self.metric = metric
        self.random_state = random_state

    @in_python_terms
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a table or a matrix `X`, with two classes in `y` and optionally a weight for each row."""
        loss, learner = self._loss(), booster_named(self.booster)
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
        require_used(settings.boosting, learner)
        dataset, boosting = self._dataset(X, y, sample_weight), settings.boosting
        rows = np.flatnonzero(or_ones(dataset.weight, len(dataset.y)))
        rarer = min(dataset.y[rows].sum(), (~dataset.y[rows]).sum())
        if not rarer:
            raise WorkbenchError("Only one class has any weight. Training needs two classes.")
        enough = len(rows) >= _FEWEST_ROWS_FOR_FOLDS and rarer >= 2 * self.inner_folds
        if enough:
            dataset = _with_groups(dataset)
            folds = inner_folds(dataset, rows, self.inner_folds, settings.seed)
        else:
            warnings.warn(
                f"{len(rows)} rows, {rarer} in the rarer class, are too few for inner folds. The model "
                "stops and calibrates on its training rows, so its probabilities will be overconfident.",
                stacklevel=2,
            )
            dataset = _distinct_rows(dataset, rows)
            rows = np.arange(len(dataset.y))
            folds = [Fold(Fit(0, rows, rows), rows)]
            boosting = boosting.model_copy(update={"min_data_in_leaf": 1, "min_child_weight": 1e-3})
        recipe = Recipe(boosting, loss, options=learner.Options.of(), constraints=learner.constraints)
        prepare = Preparer(dataset, dataset.features_learnt_on(rows), learner, recipe, settings.seed)
        (trained,) = train(prepare, [SplitToTrain(folds)], recipe, Criterion.of(settings))
        if enough or isinstance(trained, TrainingFailure):
            trained = require_usable(trained)
        refit = rows if recipe.constraints else None
        model, importance, *_ = finish(
            prepare, folds, recipe, trained, OutOfFold.of(prepare, folds, trained), refit
        )
        # Whether each column is a number. The model may read only some of them.
        self._columns = {feature.name: feature.levels is None for feature in dataset.features}
        model = with_neutral_blanks(model, dataset, rows, importance)
        self.feature_importances_ = np.array(
            [importance.get(feature.name, 0.0) for feature in dataset.features]
        )
        model, _ = with_development_rows(model, dataset, rows)
        self.model_ = model.with_card(sketch=sketch_for(model, dataset, rows))
        self.n_rounds_ = trained.best.rounds
        return self

    def decision_function(self, X: Any) -> Array:
        """The calibrated log-odds of the later class. It warns if a column is mostly unlike those in training."""
        check_is_fitted(self)
        names = list(self._columns)
        if is_frame(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            table = table_from_frame(X).rename_columns(names)
        else:
            numeric = all(self._columns.values())
            X = validate_data(self, X, reset=False, **_ARRAY_RULES | ({} if numeric else {"dtype": None}))
            table = pd.DataFrame(_dense(X), columns=names)
        matrix, findings = self.model_.read(table)
        # Searches and inspection tools score altered tables on purpose, so this is not refused as `model_` would.
        if broken := [finding for finding in findings if finding.broken]:
            warnings.warn(f"Unlike the training data: {describe(broken)}.", FeedWarning, stacklevel=2)
        log_odds = self.model_.calibrator.calibrated_log_odds(self.model_.margin_of(matrix))
        return log_odds if self._bad_position == 1 else -log_odds

    def predict_proba(self, X: Any) -> Array:
        """Calibrated probabilities, a column for each of `classes_`."""
        later = expit(self.decision_function(X))
        return np.column_stack([1 - later, later])

    def predict(self, X: Any) -> Array:
        """The likelier class."""
        later = self.decision_function(X) > 0
        return np.asarray(self.classes_[later.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _loss(self) -> Loss:
        weights = {name: getattr(self, name) for name in _WEIGHTS}
        if self.loss is None or self.loss == "ks":
            return KSFocusedLoss(**weights)
        if changed := [name for name, value in weights.items() if value != getattr(KSFocusedLoss, name)]:
            raise WorkbenchError(f"{changed[0]} would do nothing beside loss=. Set it on the loss itself.")
        return as_loss(self.loss)

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if is_frame(X):
            validate_data(self, X, y, skip_check_array=True)
            table = table_from_frame(X)
            pairs = zip(table.column_names, table.columns, strict=True)
            columns = [Column(name, with_plain_text(cells, name)) for name, cells in pairs]
            _, y = check_X_y(np.zeros((table.num_rows, 1)), y)
        else:
            values, y = validate_data(self, X, y, **_ARRAY_RULES)
            columns = [Column(f"x{at}", pa.array(cells)) for at, cells in enumerate(_dense(values).T)]
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise WorkbenchError("Only binary classification is supported. Recode the target to two classes.")
        if len(self.classes_) < 2:
            raise WorkbenchError("The target has one class. Training needs two.")
        statuses = [label(str(one)).casefold() for one in self.classes_]
        bad = self._bad_position = (
            statuses.index(usual_bad(statuses) or statuses[1]) if len(set(statuses)) > 1 else 1
        )
        weight, is_bad = checked_weight(sample_weight, len(y)), codes == bad
        marks = Marks.of((column.cells for column in columns), Dialect())
        features, encoded = zip(*(_read(column, marks) for column in columns), strict=True)
        return Dataset(
            np.column_stack(encoded), features, is_bad, weight, good=[statuses[1 - bad]], bad=[statuses[bad]]
        )


def _read(column: Column, marks: Marks) -> tuple[Feature, Array]:
    feature, values = decide(column, marks)
    return with_codes(with_spellings(feature, values, column.cells), values, column)


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def _with_groups(dataset: Dataset) -> Dataset:
    """Copies, and a borrower's rows, stay in one fold."""
    labels, numbers = dataset.columns(labels=True), dataset.columns(labels=False)
    identifiers = {name: column for name, column in (labels | numbers).items() if is_named_as_borrower(name)}
    grouping = find_groups(dataset.matrix, dataset.y, Clues(identifiers, labels, numbers))
    return replace(dataset, group=grouping.group, knows_borrowers=bool(grouping.borrower))


def _distinct_rows(dataset: Dataset, rows: Array) -> Dataset:
    """Merge repeated rows into weights, so that the two ways to write a small sample give one model."""
    table = np.column_stack([np.nan_to_num(dataset.matrix[rows], nan=np.inf), dataset.y[rows]])
    _, first, member = np.unique(table, axis=0, return_index=True, return_inverse=True)
    weight = np.bincount(member, take(dataset.weight, rows)).astype(np.float64)
    return replace(dataset, matrix=dataset.matrix[rows[first]], y=dataset.y[rows[first]], weight=weight)

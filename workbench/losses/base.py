"""What a loss must provide to go through the study."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..arrays import Array, or_ones
from ..errors import WorkbenchError
from ..metrics.inputs import checked
from .adapters import Api, LossMetric, Objective, require_api

EPSILON = 1e-7
_RECODE = "Labels must be 0 (good) or 1 (bad). Recode them first."


@dataclasses.dataclass(frozen=True)
class Loss(ABC):
    """Subclass as a frozen dataclass whose fields, all with defaults, are the loss's parameters.

    `value` and `derivatives` receive float64 arrays: labels `y` in {0, 1}, probabilities `p` strictly
    inside (0, 1), and weights `w` (ones when there are none). An experiment names the loss's arms after its
    `name` attribute, or after its class if it has none.
    """

    ranges: ClassVar[Mapping[str, Any]] = {}
    """The study's search space: name → (low, high) or (low, high, "log")."""
    plain_bce: ClassVar[Mapping[str, float]] = {}
    """The parameters that reduce the loss to BCE, if any. They are the second trial and the ablation."""

    @abstractmethod
    def value(self, y: Array, p: Array, w: Array) -> float:
        """The loss L, on the scale of a weighted mean."""

    @abstractmethod
    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        """W·∂L/∂pᵢ and W·∂²L/∂pᵢ², where W is the sum of the weights."""

    def boosting_terms(self, y: Array, margin: Array, w: Array | None) -> tuple[Array, Array]:
        """The exact gradient in margin space, and a positive curvature that stands in for the Hessian."""
        if np.any((y != 0) & (y != 1)):
            raise WorkbenchError(_RECODE)
        p, weights = _clip(expit(margin.astype(np.float64))), or_ones(w, len(y))
        gradient, hessian = self.derivatives(y.astype(np.float64), p, weights)
        slope = p * (1 - p)
        exact = hessian * slope**2 + gradient * slope * (1 - 2 * p)
        return gradient * slope, np.maximum(exact, weights * slope)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The value of the loss, L.

        Args:
            y_true: labels, 0 for good and 1 for bad, shaped (n,).
            y_pred: probabilities of bad, shaped (n,). They are clipped to [1e-7, 1 − 1e-7].
            sample_weight: a weight for each row. A whole number acts as that many copies of the row.
        """
        return float(self.value(*_prepared(y_true, y_pred, sample_weight)))

    def gradient(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """The exact first derivative in each row's probability. It takes the same arguments as a call.

        Returns:
            n·∂L/∂pᵢ, shaped (n,), where n is the number of rows or the sum of their weights.
        """
        return self.derivatives(*_prepared(y_true, y_pred, sample_weight))[0]

    def hessian(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """The exact second derivative in each row's probability. It takes the same arguments as a call.

        Returns:
            n·∂²L/∂pᵢ², shaped (n,). It may be negative, so boosters get `boosting_terms` instead.
        """
        return self.derivatives(*_prepared(y_true, y_pred, sample_weight))[1]

    def to_lightgbm(self, api: Api = "sklearn") -> Objective:
        """The objective for `lgb.train` or `LGBMClassifier`, whichever `api` says. The model then predicts margins."""
        require_api(api)
        return Objective(self)

    def to_xgboost(self, api: Api = "native") -> Objective:
        """The objective for `xgb.train` or `XGBClassifier`, whichever `api` says."""
        return self.to_lightgbm(api)  # The two boosters call an objective alike.

    def metric(self) -> LossMetric:
        """The loss as an evaluation metric."""
        return LossMetric(self, getattr(self, "name", type(self).__name__))


def parameters(loss: Loss) -> dict[str, Any]:
    """The loss's fields and their values."""
    return {field.name: getattr(loss, field.name) for field in dataclasses.fields(loss)}


def require_parameters(loss: Loss, at_least_zero: Sequence[str], above_zero: Sequence[str] = ()) -> None:
    """Refuse a parameter that is no finite number, or is below its bound."""
    for name in (*at_least_zero, *above_zero):
        value = getattr(loss, name)
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise WorkbenchError(f"{name} must be a finite, non-negative number, not {value!r}.")
        if value == 0 and name in above_zero:
            raise WorkbenchError(f"{name} must be above 0.")


def in_probability(p: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Derivatives in the margin, as derivatives in p."""
    slope = p * (1 - p)
    return first / slope, (second - first * (1 - 2 * p)) / slope**2


def as_float32(y: Array, margin: Array, w: Array | None) -> tuple[Array, Array, Array | None]:
    """A kernel's arrays. It reads them unchecked, so their lengths are checked here."""
    if len(y) != len(margin) or (w is not None and len(w) != len(margin)):
        raise WorkbenchError("The loss needs one label and one margin a row. Use a binary target.")
    weight = None if w is None else np.ascontiguousarray(w, np.float32)
    return np.ascontiguousarray(y, np.float32), np.ascontiguousarray(margin, np.float32), weight


def run_kernel(
    kernel: Callable[..., tuple[Array, Array, bool]],
    y: Array,
    margin: Array,
    w: Array | None,
    *constants: float,
) -> tuple[Array, Array]:
    """A compiled kernel's gradient and curvature."""
    gradient, curvature, valid_labels = kernel(*as_float32(y, margin, w), *map(float, constants))
    if not valid_labels:
        raise WorkbenchError(_RECODE)
    return gradient, curvature


def _clip(p: Array) -> Array:
    return np.clip(p, EPSILON, 1 - EPSILON)


def _prepared(y_true: ArrayLike, y_pred: ArrayLike, weight: ArrayLike | None) -> tuple[Array, Array, Array]:
    bad, probability, weights = checked(y_true, y_pred, weight)
    if probability.min() < 0 or probability.max() > 1:
        raise WorkbenchError(
            "p must hold probabilities in [0, 1]. For margins, apply a sigmoid or give the metric raw_score=True."
        )
    return bad.astype(np.float64), _clip(probability.astype(np.float64)), or_ones(weights, len(bad))

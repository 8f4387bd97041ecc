"""What a loss must provide to go through the study."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..compiled import Array
from ..errors import WorkbenchError
from ..metrics.inputs import checked, or_ones
from .adapters import Api, LossMetric, NativeObjective, SklearnObjective, choose

EPSILON = 1e-7


@dataclasses.dataclass(frozen=True)
class Loss(ABC):
    """Subclass as a frozen dataclass whose fields, all with defaults, are the loss's parameters.

    `value` and `derivatives` receive float64 arrays: labels `y` in {0, 1}, probabilities `p` strictly
    inside (0, 1), and weights `w` (ones when there are none).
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
        p, weights = clip(expit(margin.astype(np.float64))), or_ones(w, len(y))
        gradient, hessian = self.derivatives(y.astype(np.float64), p, weights)
        slope = p * (1 - p)
        exact = hessian * slope**2 + gradient * slope * (1 - 2 * p)
        return gradient * slope, np.maximum(exact, weights * slope)

    def __call__(self, y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(self.value(*_prepared(y, p, sample_weight)))

    def gradient(self, y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """n·∂L/∂pᵢ, exactly."""
        return self.derivatives(*_prepared(y, p, sample_weight))[0]

    def hessian(self, y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """n·∂²L/∂pᵢ², exactly. It may be negative, so boosters get `boosting_terms` instead."""
        return self.derivatives(*_prepared(y, p, sample_weight))[1]

    def to_lightgbm(self, api: Api = "sklearn") -> NativeObjective | SklearnObjective:
        """The objective for `lgb.train` or `LGBMClassifier`. The model then predicts margins."""
        return choose(api, NativeObjective(self), SklearnObjective(self))

    def to_xgboost(self, api: Api = "native") -> NativeObjective | SklearnObjective:
        """The objective for `xgb.train` or `XGBClassifier`."""
        return self.to_lightgbm(api)  # The two boosters call an objective alike.

    def metric(self) -> LossMetric:
        """The loss as an evaluation metric."""
        return LossMetric(self, getattr(self, "name", type(self).__name__))


def clip(p: Array) -> Array:
    return np.clip(p, EPSILON, 1 - EPSILON)


def _prepared(y: ArrayLike, p: ArrayLike, weight: ArrayLike | None) -> tuple[Array, Array, Array]:
    bad, probability, weights = checked(y, p, weight)
    if probability.min() < 0 or probability.max() > 1:
        raise WorkbenchError(
            "p must hold probabilities in [0, 1]. For margins, apply a sigmoid or give the metric raw_score=True."
        )
    return bad.astype(np.float64), clip(probability.astype(np.float64)), or_ones(weights, len(bad))

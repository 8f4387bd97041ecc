"""Objectives and metrics in the shapes that LightGBM and XGBoost call. All can be pickled."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
from scipy.special import expit

from ..compiled import Array
from ..errors import WorkbenchError
from ..metrics.inputs import checked
from ..metrics.ranking import rank

if TYPE_CHECKING:
    from .base import Loss

Api = Literal["native", "sklearn"]
Native = TypeVar("Native")
Sklearn = TypeVar("Sklearn")


def choose(api: Api, native: Native, sklearn: Sklearn) -> Native | Sklearn:
    if api not in ("native", "sklearn"):
        raise WorkbenchError(f"api must be 'native' or 'sklearn', not {api!r}.")
    return native if api == "native" else sklearn


def _weight_of(dataset: Any) -> Array | None:
    """An unweighted dataset answers None in LightGBM and an empty array in XGBoost."""
    weight = dataset.get_weight()
    return None if weight is None or not len(weight) else np.asarray(weight)


@dataclass(frozen=True)
class NativeObjective:
    loss: "Loss"

    def __call__(self, margin: Array, dataset: Any) -> tuple[Array, Array]:
        return self.loss.boosting_terms(dataset.get_label(), margin.ravel(), _weight_of(dataset))


@dataclass(frozen=True)
class SklearnObjective:
    loss: "Loss"

    def __call__(self, y: Array, margin: Array, sample_weight: Array | None = None) -> tuple[Array, Array]:
        weight = sample_weight if sample_weight is not None and len(sample_weight) else None
        return self.loss.boosting_terms(y, margin.ravel(), weight)


class Metric(ABC):
    """`raw_score` says that the booster passes margins, which both do under a custom objective."""

    name: str
    higher_is_better: ClassVar[bool]

    @abstractmethod
    def evaluate(self, y: Array, score: Array, weight: Array | None, raw_score: bool) -> float: ...

    def to_lightgbm(self, api: Api = "sklearn", raw_score: bool = False) -> "_Bound":
        return choose(api, _LightGBMNative(self, raw_score), _LightGBMSklearn(self, raw_score))

    def to_xgboost(self, api: Api = "native", raw_score: bool = False) -> "_Bound":
        return choose(api, _XGBoostNative(self, raw_score), _XGBoostSklearn(self, raw_score))


@dataclass
class LossMetric(Metric):
    loss: "Loss"
    name: str
    higher_is_better = False

    def evaluate(self, y: Array, score: Array, weight: Array | None, raw_score: bool) -> float:
        return self.loss(y, expit(score.astype(np.float64)) if raw_score else score, weight)


@dataclass
class KSMetric(Metric):
    """One-sided KS, max(TPR − FPR), so that early stopping never rewards a reversed model."""

    name: str = "ks"
    higher_is_better = True

    def evaluate(self, y: Array, score: Array, weight: Array | None, raw_score: bool) -> float:
        bad, scores, weights = checked(y, score, weight)
        if bad.all() or not bad.any():
            raise WorkbenchError("KS needs both good and bad rows in every evaluation set.")
        return rank(bad, scores, weights).ks


class _Bound:
    def __init__(self, metric: Metric, raw_score: bool) -> None:
        self.metric, self.raw_score = metric, raw_score
        # XGBoost names a metric after the callable, and maximises only names that it knows.
        self.__name__ = metric.name

    def _value(self, y: Array, score: Array, weight: Array | None) -> float:
        return self.metric.evaluate(y, score.ravel(), weight, self.raw_score)


class _LightGBMNative(_Bound):
    def __call__(self, score: Array, dataset: Any) -> tuple[str, float, bool]:
        value = self._value(dataset.get_label(), score, _weight_of(dataset))
        return self.metric.name, value, self.metric.higher_is_better


class _LightGBMSklearn(_Bound):
    def __call__(self, y: Array, score: Array, weight: Array | None = None) -> tuple[str, float, bool]:
        return self.metric.name, self._value(y, score, weight), self.metric.higher_is_better


class _XGBoostNative(_Bound):
    def __call__(self, score: Array, dataset: Any) -> tuple[str, float]:
        return self.metric.name, self._value(dataset.get_label(), score, _weight_of(dataset))


class _XGBoostSklearn(_Bound):
    def __call__(self, y: Array, score: Array, sample_weight: Array | None = None) -> float:
        return self._value(y, score, sample_weight)

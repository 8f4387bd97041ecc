"""Objectives and metrics in the shapes that LightGBM and XGBoost call. All can be pickled."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..errors import WorkbenchError
from ..metrics.inputs import checked
from ..metrics.ranking import rank

if TYPE_CHECKING:
    from .base import Loss

Api = Literal["native", "sklearn"]


def require_api(api: Api) -> None:
    """Refuse an unknown `api`. Both known ones give the same adapter, which tells the API by its arguments."""
    if api not in ("native", "sklearn"):
        raise WorkbenchError(f"api must be 'native' or 'sklearn', not {api!r}.")


def _is_native(second: Any) -> bool:
    return hasattr(second, "get_label")


def _unpacked(first: Any, second: Any, weight: Any) -> tuple[Array, Array, Array | None]:
    """Labels, scores and weights, from the native (scores, dataset) or scikit-learn's (labels, scores, weights)."""
    if _is_native(second):
        first, second, weight = second.get_label(), first, second.get_weight()
    # An unweighted dataset answers None in LightGBM and an empty array in XGBoost.
    return first, second.ravel(), None if weight is None or not len(weight) else np.asarray(weight)


@dataclass(frozen=True)
class Objective:
    """A loss as a custom objective."""

    loss: "Loss"

    def __call__(self, first: Any, second: Any, sample_weight: Array | None = None) -> tuple[Array, Array]:
        return self.loss.boosting_terms(*_unpacked(first, second, sample_weight))


class Metric(ABC):
    """An evaluation metric for either booster, under either API."""

    name: str
    higher_is_better: ClassVar[bool]

    @abstractmethod
    def evaluate(self, y: Array, score: Array, weight: Array | None, raw_score: bool) -> float:
        """The metric's value on one evaluation set."""

    def to_lightgbm(self, api: Api = "sklearn", raw_score: bool = False) -> "_Bound":
        """For `feval=` or `eval_metric=`. `raw_score` says that scores are margins, as under a custom objective."""
        require_api(api)
        return _ForLightGBM(self, raw_score)

    def to_xgboost(self, api: Api = "native", raw_score: bool = False) -> "_Bound":
        """For `custom_metric=` or `eval_metric=`. `raw_score` says that scores are margins."""
        require_api(api)
        return _ForXGBoost(self, raw_score)


@dataclass
class LossMetric(Metric):
    """A loss's value."""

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

    def _value(self, first: Any, second: Any, weight: Array | None) -> float:
        return self.metric.evaluate(*_unpacked(first, second, weight), self.raw_score)


class _ForLightGBM(_Bound):
    def __call__(self, first: Any, second: Any, weight: Array | None = None) -> tuple[str, float, bool]:
        return self.metric.name, self._value(first, second, weight), self.metric.higher_is_better


class _ForXGBoost(_Bound):
    def __call__(self, first: Any, second: Any, sample_weight: Array | None = None) -> Any:
        value = self._value(first, second, sample_weight)
        return (self.metric.name, value) if _is_native(second) else value

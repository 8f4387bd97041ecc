"""KS itself, made differentiable by a sigmoid in place of the cut-off's step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array
from .base import Loss, as_float32, in_probability, require_parameters, run_kernel

_REACH, _STEPS = 12, 32
_CUTOFFS = np.arange(1 - _REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS


class _Cut(NamedTuple):
    margin: float
    per_good: float
    per_bad: float
    """The total weight over that of the class."""


def _best_cut(mass: Array) -> _Cut:
    """Where KS peaks, from each class's weight in each cell. On a tie, the nearest to the bad rate's log-odds."""
    below = mass.cumsum(axis=0)
    good, bad = below[-1]
    if not (good > 0 and bad > 0):
        return _Cut(0.0, 0.0, 0.0)
    gap = below[:, 0] / good - below[:, 1] / bad - 1e-9 * np.abs(_CUTOFFS - np.log(bad / good))
    return _Cut(_CUTOFFS[gap.argmax()], (good + bad) / good, (good + bad) / bad)


@dataclass(frozen=True)
class SmoothKSLoss(Loss):
    """BCE minus a smoothed KS at the cut-off that is best at the moment.

        sᵢ = sigmoid((zᵢ − c) / temperature)
        L  = mean(BCEᵢ) − smooth_weight·(mean(s | bad) − mean(s | good))

    z is the margin, the log-odds of p, and c the multiple of 1/32 at which the plain KS of z peaks.

    Args:
        smooth_weight: the weight of the KS term. At 0 the loss is BCE.
        temperature: the width of the sigmoid, in log-odds.
    """

    smooth_weight: float = 0.5
    temperature: float = 0.5

    ranges: ClassVar[Mapping[str, Any]] = {"smooth_weight": (0.0, 2.0), "temperature": (0.1, 2.0, "log")}
    plain_bce: ClassVar[Mapping[str, float]] = {"smooth_weight": 0.0}

    def __post_init__(self) -> None:
        require_parameters(self, ("smooth_weight",), above_zero=("temperature",))

    def value(self, y: Array, p: Array, w: Array) -> float:
        step, pull = self._steps(y, p, w)
        return float(np.average(pull * step - np.log(np.where(y == 1, p, 1 - p)), weights=w))

    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        step, pull = self._steps(y, p, w)
        slope = pull * step * (1 - step) / self.temperature
        return in_probability(
            p, w * (p - y + slope), w * (p * (1 - p) + slope * (1 - 2 * step) / self.temperature)
        )

    def boosting_terms(self, y: Array, margin: Array, w: Array | None) -> tuple[Array, Array]:
        """The exact gradient in margin space, and this curvature, where W is the sum of the weights:

        w·(p(1 − p) + smooth_weight·W / W_class·s(1 − s) / (2·temperature²))
        """
        from .kernels.smooth_ks import class_histogram, fused_terms

        arrays = as_float32(y, margin, w)
        cut = _best_cut(class_histogram(*arrays, _REACH, _STEPS))
        pulls = self.smooth_weight * cut.per_good, self.smooth_weight * cut.per_bad
        return run_kernel(fused_terms, *arrays, cut.margin, self.temperature, *pulls)

    def _steps(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        """Each row's s, and what a unit of it adds to the row's loss."""
        z = logit(p)
        cell = np.searchsorted(_CUTOFFS[:-1], z, "right")
        cut = _best_cut(np.bincount(2 * cell + (y == 1), w, 2 * len(_CUTOFFS)).reshape(-1, 2))
        return expit((z - cut.margin) / self.temperature), self.smooth_weight * np.where(
            y == 1, -cut.per_bad, cut.per_good
        )

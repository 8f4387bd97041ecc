"""The KS-focused loss in readable float64. Training runs on its twin in `kernels`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..arrays import Array
from .base import Loss, require_parameters, run_kernel


class _Class(NamedTuple):
    mean: float
    variance: float
    share: Array
    """Each row's part of the class's weight, ∂mean/∂pᵢ; 0 for rows of the other class."""


def _moments(p: Array, weight_in_class: Array) -> _Class:
    if not weight_in_class.any():
        return _Class(0.5, 0.0, weight_in_class)
    share = weight_in_class / weight_in_class.sum()
    mean = float(np.sum(share * p))
    return _Class(mean, float(np.sum(share * (p - mean) ** 2)), share)


@dataclass(frozen=True)
class KSFocusedLoss(Loss):
    """BCE that stresses rows near the middle, pushes the class means apart and tightens each class.

        m  = (μ₁ + μ₀) / 2
        kᵢ = exp(−(pᵢ − m)² / (2·bandwidth²))
        L  = bce_weight·mean((1 + focus_weight·kᵢ)·BCEᵢ) − ks_weight·(μ₁ − μ₀) + var_weight·(σ₁² + σ₀²)

    μ and σ² are the mean and population variance of p within a class.

    Args:
        ks_weight: pushes the class means apart.
        bce_weight: scales the BCE term.
        var_weight: tightens each class.
        focus_weight: stresses the rows near m.
        bandwidth: the width of that stress, in probability.
        name: what the loss is called as a booster's metric.

    >>> round(KSFocusedLoss()([0, 0, 1, 1], [0.1, 0.3, 0.7, 0.9]), 4)
    -0.3187
    """

    ks_weight: float = 1.0
    bce_weight: float = 1.0
    var_weight: float = 0.1
    focus_weight: float = 2.0
    bandwidth: float = 0.1
    name: str = "ks_focused_loss"

    ranges: ClassVar[Mapping[str, Any]] = {
        "ks_weight": (0.0, 3.0),
        "var_weight": (0.0, 1.0),
        "focus_weight": (0.0, 5.0),
        "bandwidth": (0.02, 0.5, "log"),
    }
    plain_bce: ClassVar[Mapping[str, float]] = {"ks_weight": 0.0, "var_weight": 0.0, "focus_weight": 0.0}

    def __post_init__(self) -> None:
        require_parameters(
            self, ("ks_weight", "bce_weight", "var_weight", "focus_weight"), above_zero=("bandwidth",)
        )

    def value(self, y: Array, p: Array, w: Array) -> float:
        bad, good = _moments(p, w * y), _moments(p, w * (1 - y))
        k = np.exp(-0.5 * ((p - (bad.mean + good.mean) / 2) / self.bandwidth) ** 2)
        bce = -np.log(np.where(y == 1, p, 1 - p))
        return float(
            self.bce_weight * np.average((1 + self.focus_weight * k) * bce, weights=w)
            - self.ks_weight * (bad.mean - good.mean)
            + self.var_weight * (bad.variance + good.variance)
        )

    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        bad, good = _moments(p, w * y), _moments(p, w * (1 - y))
        share, total, focus = bad.share + good.share, w.sum(), self.focus_weight
        pull = share / 2  # ∂m/∂pᵢ: through m, one row moves every row's kernel.

        distance = (p - (bad.mean + good.mean) / 2) / self.bandwidth
        k = np.exp(-0.5 * distance**2)
        dk, d2k = -distance * k / self.bandwidth, (distance**2 - 1) * k / self.bandwidth**2
        bce = -np.log(np.where(y == 1, p, 1 - p))
        dbce = np.where(y == 1, -1 / p, 1 / (1 - p))

        focused_gradient = w * ((1 + focus * k) * dbce + focus * dk * bce)
        focused_gradient -= focus * pull * np.sum(w * dk * bce)
        focused_hessian = w * (1 + focus * k) * dbce**2
        focused_hessian += w * focus * (2 * (1 - pull) * dk * dbce + (1 - 2 * pull) * d2k * bce)
        focused_hessian += focus * pull**2 * np.sum(w * d2k * bce)

        deviation = p - np.where(y == 1, bad.mean, good.mean)
        class_gradient = total * share * (self.ks_weight * (1 - 2 * y) + 2 * self.var_weight * deviation)
        class_hessian = total * share * 2 * self.var_weight * (1 - share)
        return (
            self.bce_weight * focused_gradient + class_gradient,
            self.bce_weight * focused_hessian + class_hessian,
        )

    def boosting_terms(self, y: Array, margin: Array, w: Array | None) -> tuple[Array, Array]:
        """The exact gradient in margin space, and this curvature, where r is the bad rate:

        w·p(1 − p)·(bce_weight·(1 + focus_weight·k) + (ks_weight + var_weight)·W / (2·W_class))
        + w·0.06·r(1 − r)·(bce_weight·focus_weight + ks_weight + var_weight)
        """
        from .kernels.ks_focused import fused_terms

        weights = self.ks_weight, self.bce_weight, self.var_weight, self.focus_weight
        return run_kernel(fused_terms, y, margin, w, *weights, self.bandwidth)

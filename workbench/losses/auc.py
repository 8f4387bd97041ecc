"""A pairwise ranking loss: RankBoost's exponential bound on 1 − AUC (Freund, Iyer, Schapire and Singer, 2003)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from ..arrays import Array
from .base import Loss, in_probability, require_parameters, run_kernel


@dataclass(frozen=True)
class AUCLoss(Loss):
    """BCE plus a penalty on every pair of a bad and a good row, which grows as the pair is ranked wrongly.

        L = mean(BCEᵢ) + auc_weight·mean over pairs of exp(−sharpness·(z_bad − z_good))

    z is the margin, the log-odds of p. The mean over pairs is a product of two means, so it takes linear time.

    Args:
        auc_weight: the weight of the pairwise term. At 0 the loss is BCE.
        sharpness: how steeply a wrong pair is penalised.
    """

    auc_weight: float = 2.0
    sharpness: float = 0.5

    ranges: ClassVar[Mapping[str, Any]] = {"auc_weight": (0.0, 10.0), "sharpness": (0.2, 2.0, "log")}
    plain_bce: ClassVar[Mapping[str, float]] = {"auc_weight": 0.0}

    def __post_init__(self) -> None:
        require_parameters(self, ("auc_weight",), above_zero=("sharpness",))

    def value(self, y: Array, p: Array, w: Array) -> float:
        # Each pair is in its bad row's sum and in its good row's.
        return float(np.average(self._pair_sums(y, p, w) / 2 - np.log(np.where(y == 1, p, 1 - p)), weights=w))

    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        pull = self.sharpness * self._pair_sums(y, p, w)
        return in_probability(p, w * (p - y + (1 - 2 * y) * pull), w * (p * (1 - p) + self.sharpness * pull))

    def boosting_terms(self, y: Array, margin: Array, w: Array | None) -> tuple[Array, Array]:
        """The exact gradient and Hessian in margin space."""
        from .kernels.auc import fused_terms

        return run_kernel(fused_terms, y, margin, w, self.auc_weight, self.sharpness)

    def _pair_sums(self, y: Array, p: Array, w: Array) -> Array:
        """The pairwise term's part that involves each row, for a unit of its weight and times the total weight."""
        pairs = np.sum(w * y) * np.sum(w * (1 - y))
        factor = np.exp(self.sharpness * (1 - 2 * y) * logit(p))
        others = np.where(y == 1, np.sum(w * (1 - y) * factor), np.sum(w * y * factor))
        return np.asarray(self.auc_weight * w.sum() * factor * others / (pairs or 1))

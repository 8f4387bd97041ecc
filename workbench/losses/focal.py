"""Focal loss (Lin, Goyal, Girshick, He and Dollár, 2017)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array
from .base import Loss, in_probability, require_parameters, run_kernel


@dataclass(frozen=True)
class FocalLoss(Loss):
    """BCE that fades out the rows which the model already gets right.

        L = mean((1 − qᵢ)^gamma · −ln qᵢ), where qᵢ is the probability given to row i's true label.

    Args:
        gamma: how fast an easy row fades. At 0 the loss is BCE.
    """

    gamma: float = 2.0

    ranges: ClassVar[Mapping[str, Any]] = {"gamma": (0.0, 4.0)}
    plain_bce: ClassVar[Mapping[str, float]] = {"gamma": 0.0}

    def __post_init__(self) -> None:
        require_parameters(self, ("gamma",))

    def value(self, y: Array, p: Array, w: Array) -> float:
        hit = np.where(y == 1, p, 1 - p)
        return float(np.average(-((1 - hit) ** self.gamma) * np.log(hit), weights=w))

    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        hit, gamma = np.where(y == 1, p, 1 - p), self.gamma
        miss, bce = 1 - hit, -np.log(hit)
        first = (1 - 2 * y) * (gamma * hit * bce + miss)
        second = hit * (gamma * bce * (gamma * hit - miss) + miss * (2 * gamma + 1))
        return in_probability(p, w * miss**gamma * first, w * miss**gamma * second)

    def boosting_terms(self, y: Array, margin: Array, w: Array | None) -> tuple[Array, Array]:
        """The exact gradient in margin space, and the larger of the exact Hessian and BCE's."""
        from .kernels.focal import fused_terms

        return run_kernel(fused_terms, y, margin, w, self.gamma)

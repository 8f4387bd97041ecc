"""Focal loss in one pass."""

import numpy as np
from numpy import float32 as f32

from ...arrays import Array
from .arithmetic import (
    LEAST_CURVATURE,
    LOG2_E,
    ONE,
    ZERO,
    exp2,
    is_stray,
    minus_log_complement,
    smaller_probability,
)
from .compiled import compiled, fma


@compiled
def fused_terms(y: Array, margin: Array, w: Array | None, gamma: float) -> tuple[Array, Array, bool]:
    """The gradient, the curvature, and whether every label was 0 or 1. All arrays are float32."""
    block, stray = np.empty((2, y.size), f32), False
    gradient, curvature, g, power = block[0], block[1], f32(gamma), f32(-gamma * LOG2_E)
    for i in range(y.size):
        z, bad = margin[i], y[i] > ZERO
        s = smaller_probability(z)
        wrong, near = (z > ZERO) != bad, s * minus_log_complement(s)
        hit, miss = (s, ONE - s) if wrong else (ONE - s, s)
        bce, minus_log_miss = (near + abs(z), near) if wrong else (near, near + abs(z))
        focus, weight = exp2(power * minus_log_miss), ONE if w is None else w[i]
        push = weight * focus * fma(g * hit, bce, miss)
        exact = focus * fma(g * bce, g * hit - miss, miss * (g + g + ONE))
        gradient[i] = -push if bad else push
        curvature[i] = max(weight * hit * max(exact, miss), LEAST_CURVATURE)
        stray |= is_stray(y[i])
    return gradient, curvature, not stray

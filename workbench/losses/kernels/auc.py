"""The pairwise ranking loss in two passes."""

import numpy as np
from numpy import float32 as f32

from ...arrays import Array
from .arithmetic import (
    LANES,
    LEAST_CURVATURE,
    LOG2_E,
    ONE,
    ZERO,
    drain,
    ends_span,
    exp2,
    is_stray,
    smaller_probability,
)
from .compiled import compiled, fma

_HIGHEST_EXPONENT = f32(40)


@compiled
def fused_terms(
    y: Array, margin: Array, w: Array | None, auc_weight: float, sharpness: float
) -> tuple[Array, Array, bool]:
    """The gradient, the curvature, and whether every label was 0 or 1. All arrays are float32."""
    block, lanes, sums, stray = np.empty((2, y.size), f32), np.zeros((4, LANES), f32), np.zeros(4), False
    gradient, curvature, power = block[0], block[1], f32(sharpness * LOG2_E)
    for start in range(0, y.size, LANES):
        for lane in range(min(LANES, y.size - start)):
            i = np.uintp(start + lane)
            bad, good = (y[i], ONE - y[i]) if w is None else (w[i] * y[i], w[i] * (ONE - y[i]))
            exponent = power * (-margin[i] if y[i] > ZERO else margin[i])
            gradient[i] = factor = exp2(min(exponent, _HIGHEST_EXPONENT))
            lanes[0, lane] += good
            lanes[1, lane] += bad
            lanes[2, lane] = fma(good, factor, lanes[2, lane])
            lanes[3, lane] = fma(bad, factor, lanes[3, lane])
            stray |= is_stray(y[i])
        if ends_span(start, y.size):
            for part in range(4):
                sums[part] += drain(lanes[part])
    pairs = sums[0] * sums[1]
    scale = auc_weight * sharpness * (sums[0] + sums[1]) / pairs if pairs > 0 else 0.0
    on_good, on_bad, bend = f32(scale * sums[3]), f32(scale * sums[2]), f32(sharpness)
    for row in range(y.size):
        z, is_bad, weight = margin[row], y[row] > ZERO, ONE if w is None else w[row]
        s, pull = smaller_probability(z), gradient[row] * (on_bad if is_bad else on_good)
        push = weight * ((ONE - s if (z > ZERO) != is_bad else s) + pull)
        gradient[row] = -push if is_bad else push
        curvature[row] = max(weight * fma(pull, bend, s * (ONE - s)), LEAST_CURVATURE)
    return gradient, curvature, not stray

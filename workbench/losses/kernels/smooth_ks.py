"""The smoothed KS loss: one pass to find the cut-off, and one for the terms."""

import numpy as np
from numpy import float32 as f32

from ...arrays import Array
from .arithmetic import (
    LANES,
    LEAST_CURVATURE,
    ONE,
    ZERO,
    is_stray,
    smaller_probability,
)
from .compiled import compiled, fma


@compiled
def class_histogram(y: Array, margin: Array, w: Array | None, reach: int, steps: int) -> Array:
    """The good and the bad rows' weight in cells of 1/`steps`, from −`reach` to `reach`. Shaped (cells, 2)."""
    cells, slots = 2 * reach * steps, np.empty(LANES, np.uint32)
    mass = np.zeros(2 * cells)
    for start in range(0, y.size, LANES):
        count = min(LANES, y.size - start)
        for lane in range(count):
            i = np.uintp(start + lane)
            place = np.floor(margin[i] * f32(steps)) + f32(cells // 2)
            place = min(place, f32(cells - 1)) if place > ZERO else ZERO
            slots[lane] = 2 * np.int32(place) + (y[i] > ZERO)
        for lane in range(count):
            mass[slots[lane]] += 1.0 if w is None else w[np.uintp(start + lane)]
    return mass.reshape(cells, 2)


@compiled
def fused_terms(
    y: Array,
    margin: Array,
    w: Array | None,
    cutoff: float,
    temperature: float,
    pull_good: float,
    pull_bad: float,
) -> tuple[Array, Array, bool]:
    """The gradient, the curvature, and whether every label was 0 or 1. A pull is smooth_weight·W / W_class."""
    block, stray = np.empty((2, y.size), f32), False
    gradient, curvature = block[0], block[1]
    centre, steepness, bend = f32(cutoff), f32(1 / temperature), f32(0.5 / temperature)
    on_good, on_bad = f32(pull_good / temperature), f32(pull_bad / temperature)
    for i in range(y.size):
        z, bad, weight = margin[i], y[i] > ZERO, ONE if w is None else w[i]
        s, step = smaller_probability(z), smaller_probability((z - centre) * steepness)
        pull = (on_bad if bad else on_good) * step * (ONE - step)
        push = weight * ((ONE - s if (z > ZERO) != bad else s) + pull)
        gradient[i] = -push if bad else push
        curvature[i] = max(weight * fma(pull, bend, s * (ONE - s)), LEAST_CURVATURE)
        stray |= is_stray(y[i])
    return gradient, curvature, not stray

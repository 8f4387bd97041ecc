"""The KS-focused loss in three passes."""

from typing import Any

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
    minus_log_complement,
    smaller_probability,
)
from .compiled import compiled, fma

FLOOR_SHARE = 0.06  # Of BCE's curvature at the bad rate, for each unit of the three extra weights.


@compiled
def _class_sums(y: Array, margin: Array, w: Array | None, smaller: Array) -> tuple[Array, bool]:
    """Keep min(p, 1 − p) in `smaller`. Returns Σw and Σw·p of the good and the bad, and if labels are valid."""
    lanes, sums, stray = np.zeros((4, LANES), f32), np.zeros(4), False
    for start in range(0, y.size, LANES):
        for lane in range(min(LANES, y.size - start)):
            i = np.uintp(start + lane)
            z = margin[i]
            smaller[i] = s = smaller_probability(z)
            p = ONE - s if z > ZERO else s
            bad, good = (y[i], ONE - y[i]) if w is None else (w[i] * y[i], w[i] * (ONE - y[i]))
            lanes[0, lane] += good
            lanes[1, lane] += bad
            lanes[2, lane] = fma(good, p, lanes[2, lane])
            lanes[3, lane] = fma(bad, p, lanes[3, lane])
            stray |= is_stray(y[i])
        if ends_span(start, y.size):
            for at in range(4):
                sums[at] += drain(lanes[at])
    return sums, not stray


@compiled
def _own_terms(
    y: Array,
    margin: Array,
    w: Array | None,
    smaller: Array,
    gradient: Array,
    curvature: Array,
    constants: Any,
) -> float:
    """Each row's effect through its own probability. Returns Σ w·focus·k′·BCE."""
    bce_weight, focus, middle, decay, steepness, offsets, spreads, dampings, floor = constants
    lanes, coupling = np.zeros(LANES, f32), 0.0
    for start in range(0, y.size, LANES):
        for lane in range(min(LANES, y.size - start)):
            i = np.uintp(start + lane)
            z, s, bad = margin[i], smaller[i], y[i] > ZERO
            larger = ONE - s
            p = larger if z > ZERO else s
            wrong = (z > ZERO) != bad
            bce = fma(s, minus_log_complement(s), abs(z) if wrong else ZERO)
            distance = p - middle
            k = exp2(decay * distance * distance)
            moved = steepness * distance * bce * k
            emphasis, slope = fma(focus, k, bce_weight), s * larger
            miss = larger if wrong else s
            class_term = fma(spreads[1] if bad else spreads[0], p, offsets[1] if bad else offsets[0])
            own = fma(slope, moved + class_term, emphasis * (-miss if bad else miss))
            bend = fma(slope, emphasis + (dampings[1] if bad else dampings[0]), floor)
            if w is not None:
                own, bend, moved = w[i] * own, w[i] * bend, w[i] * moved
            gradient[i] = own
            curvature[i] = LEAST_CURVATURE if bend < LEAST_CURVATURE else bend
            lanes[lane] += moved
        if ends_span(start, y.size):
            coupling += drain(lanes)
    return coupling


@compiled
def fused_terms(
    y: Array,
    margin: Array,
    w: Array | None,
    ks_weight: float,
    bce_weight: float,
    var_weight: float,
    focus_weight: float,
    bandwidth: float,
) -> tuple[Array, Array, bool]:
    """The gradient, the curvature, and whether every label was 0 or 1. All arrays are float32."""
    # As three arrays, malloc would hand the memory back to the system and fault it in again every round.
    block = np.empty((3, y.size), f32)
    gradient, curvature, smaller = block[0], block[1], block[2]
    (good, bad, p_good, p_bad), valid = _class_sums(y, margin, w, smaller)

    mean_bad, per_bad = (p_bad / bad, 1 / bad) if bad > 0 else (0.5, 0.0)
    mean_good, per_good = (p_good / good, 1 / good) if good > 0 else (0.5, 0.0)
    scale_good, scale_bad = (bad + good) * per_good, (bad + good) * per_bad
    focus, precision, spread = bce_weight * focus_weight, 1 / max(bandwidth, 1e-15) ** 2, 2 * var_weight
    damping = (ks_weight + var_weight) / 2
    constants = (
        f32(bce_weight),
        f32(focus),
        f32((mean_bad + mean_good) / 2),
        f32(-precision * LOG2_E / 2),
        f32(-precision * focus),
        (
            f32(scale_good * (ks_weight - spread * mean_good)),
            f32(scale_bad * (-ks_weight - spread * mean_bad)),
        ),
        (f32(scale_good * spread), f32(scale_bad * spread)),
        (f32(scale_good * damping), f32(scale_bad * damping)),
        f32(FLOOR_SHARE * (ks_weight + var_weight + focus) * bad * good / (bad + good) ** 2),
    )
    coupling = _own_terms(y, margin, w, smaller, gradient, curvature, constants)

    # Every row also moves the middle, and with it all the other rows' kernels.
    pull_bad, pull_good = f32(-coupling * per_bad / 2), f32(-coupling * per_good / 2)
    for i in range(y.size):
        slope = smaller[i] * (ONE - smaller[i])
        if w is not None:
            slope *= w[i]
        gradient[i] = fma(slope, pull_bad if y[i] > ZERO else pull_good, gradient[i])
    return gradient, curvature, valid

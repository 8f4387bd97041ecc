"""The KS-focused loss's gradient and curvature in three float32 passes, to the same bits on every CPU.

Rows go in blocks, and row i of each block adds to lane i of a sum: that vectorises with the order fixed.
exp and log are written out as polynomials because LLVM cannot vectorise calls into libm.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32

from ..compiled import Array, compiled, fma, inlined

_ONE, _ZERO = f32(1), f32(0)
_LOG2_E = 1.4426950408889634
# Tiny terms are cut off here, because their products would be subnormal and slow.
_LOWEST_EXPONENT = f32(-43)
_LEAST_CURVATURE = f32(1e-16)
FLOOR_SHARE = 0.06  # Of BCE's curvature at the bad rate, for each unit of the three extra weights.
_ROUNDER = f32(1.5 * 2**23 + 127)  # Adding it leaves a rounded, biased exponent in the lowest bits.
_LANES = 512
_SPAN = 64 * _LANES  # Rows summed in float32 before the sum moves to float64.


@inlined
def _exp2(x: Any) -> Any:
    """2ˣ for x ≤ 0, as 2ⁿ·2ʳ with |r| ≤ ½. Chebyshev interpolation, to 2e-7."""
    x = _LOWEST_EXPONENT if x < _LOWEST_EXPONENT else x
    rounded = f32(x + _ROUNDER)
    r = x - (rounded - _ROUNDER)
    high = fma(fma(f32(0.00133813025), r, f32(0.00966636852)), r, f32(0.0555038101))
    series = fma(fma(high, r, f32(0.24022349)), r * r, fma(f32(0.693147181), r, _ONE))
    return series * np.int32(rounded.view(np.int32) << np.int32(23)).view(f32)


@inlined
def _minus_log_complement(s: Any) -> Any:
    """−log(1 − s) / s for 0 ≤ s ≤ ½. Chebyshev interpolation, to 1e-6."""
    square = s * s
    high = fma(f32(0.96953624), square, fma(f32(-0.606793343), s, f32(0.50552974)))
    middle = fma(high, square, fma(f32(0.191903755), s, f32(0.338411947)))
    return fma(middle, square, fma(f32(0.499837426), s, f32(1.00000083)))


@inlined
def _drain(lanes: Array) -> float:
    total = 0.0
    for i in range(0, _LANES, 4):
        total += (lanes[i] + lanes[i + 1]) + (lanes[i + 2] + lanes[i + 3])
    lanes[:] = 0
    return total


@compiled
def _class_sums(y: Array, margin: Array, w: Array | None, smaller: Array) -> tuple[Array, bool]:
    """Keep min(p, 1 − p) in `smaller`. Returns Σw and Σw·p of the good and the bad, and if labels are valid."""
    lanes, sums, stray = np.zeros((4, _LANES), f32), np.zeros(4), False
    for start in range(0, y.size, _LANES):
        for lane in range(min(_LANES, y.size - start)):
            i = np.uintp(start + lane)
            z = margin[i]
            e = _exp2(abs(z) * f32(-_LOG2_E))
            smaller[i] = s = e / (_ONE + e)
            p = _ONE - s if z > _ZERO else s
            bad, good = (y[i], _ONE - y[i]) if w is None else (w[i] * y[i], w[i] * (_ONE - y[i]))
            lanes[0, lane] += good
            lanes[1, lane] += bad
            lanes[2, lane] = fma(good, p, lanes[2, lane])
            lanes[3, lane] = fma(bad, p, lanes[3, lane])
            stray |= (y[i] != _ZERO) & (y[i] != _ONE)
        if (start + _LANES) % _SPAN == 0 or start + _LANES >= y.size:
            for at in range(4):
                sums[at] += _drain(lanes[at])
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
    lanes, coupling = np.zeros(_LANES, f32), 0.0
    for start in range(0, y.size, _LANES):
        for lane in range(min(_LANES, y.size - start)):
            i = np.uintp(start + lane)
            z, s, bad = margin[i], smaller[i], y[i] > _ZERO
            larger = _ONE - s
            p = larger if z > _ZERO else s
            wrong = (z > _ZERO) != bad
            bce = fma(s, _minus_log_complement(s), abs(z) if wrong else _ZERO)
            distance = p - middle
            k = _exp2(decay * distance * distance)
            moved = steepness * distance * bce * k
            emphasis, slope = fma(focus, k, bce_weight), s * larger
            miss = larger if wrong else s
            class_term = fma(spreads[1] if bad else spreads[0], p, offsets[1] if bad else offsets[0])
            own = fma(slope, moved + class_term, emphasis * (-miss if bad else miss))
            bend = fma(slope, emphasis + (dampings[1] if bad else dampings[0]), floor)
            if w is not None:
                own, bend, moved = w[i] * own, w[i] * bend, w[i] * moved
            gradient[i] = own
            curvature[i] = _LEAST_CURVATURE if bend < _LEAST_CURVATURE else bend
            lanes[lane] += moved
        if (start + _LANES) % _SPAN == 0 or start + _LANES >= y.size:
            coupling += _drain(lanes)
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
        f32(-precision * _LOG2_E / 2),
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
        slope = smaller[i] * (_ONE - smaller[i])
        if w is not None:
            slope *= w[i]
        gradient[i] = fma(slope, pull_bad if y[i] > _ZERO else pull_good, gradient[i])
    return gradient, curvature, valid

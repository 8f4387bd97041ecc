"""The KS-focused loss's gradient and curvature in three float32 passes.

exp and log are written out as polynomials because LLVM cannot vectorise calls into libm.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32

from ..compiled import Array, inlined, vectorised

_ONE, _ZERO = f32(1), f32(0)
# Tiny terms are cut off here, because their products would be subnormal and slow.
_LOWEST_EXPONENT = f32(-30)
_LEAST_CURVATURE = f32(1e-16)
_BLOCK = 1024  # Rows summed in float32 before the sum moves to float64.


@inlined
def _exp(x: Any) -> Any:
    """eˣ for x ≤ 0, as 2ⁿ·eʳ with |r| ≤ ln(2)/2."""
    x = _LOWEST_EXPONENT if x < _LOWEST_EXPONENT else x
    n = np.floor(x * f32(1.4426950408889634) + f32(0.5))
    r = x - n * f32(0.6931471805599453)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = _ONE + r * (_ONE + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * np.int32(np.int32(np.int32(n) + np.int32(127)) << np.int32(23)).view(f32)


@inlined
def _log1p(x: Any) -> Any:
    """log(1 + x) for 0 ≤ x ≤ 1, as 2·atanh(x / (2 + x))."""
    s = x / (f32(2) + x)
    t = s * s
    series = f32(2 / 7) + t * (f32(2 / 9) + t * f32(2 / 11))
    return s * (f32(2) + t * (f32(2 / 3) + t * (f32(2 / 5) + t * series)))


@vectorised
def _class_sums(y: Array, margin: Array, w: Array | None, tail: Array) -> tuple[Any, Any, Any, Any, Any]:
    """Keep exp(−|margin|) in `tail`, and sum the weights and probabilities of each class."""
    bad = good = p_bad = p_good = stray = _ZERO
    for i in range(y.size):
        z = f32(margin[i])
        e = _exp(-abs(z))
        tail[i] = e
        p = (_ONE if z >= _ZERO else e) / (_ONE + e)
        weight = _ONE if w is None else w[i]
        bad += weight * y[i]
        good += weight * (_ONE - y[i])
        p_bad += weight * y[i] * p
        p_good += weight * (_ONE - y[i]) * p
        stray += abs(y[i] * (_ONE - y[i]))
    return bad, good, p_bad, p_good, stray


@vectorised
def _own_terms(
    y: Array, margin: Array, w: Array | None, tail: Array, gradient: Array, curvature: Array, constants: Any
) -> Any:
    """Each row's effect through its own probability. `tail` becomes w·p(1 − p). Returns Σ w·k′·BCE."""
    bce_weight, focus, middle, precision, spread, offsets, scales, damping = constants
    coupling = _ZERO
    for i in range(y.size):
        z, e, bad = f32(margin[i]), tail[i], y[i] > _ZERO
        larger = _ONE / (_ONE + e)
        smaller = e * larger
        p, q = (larger if z >= _ZERO else smaller), (smaller if z >= _ZERO else larger)
        wrong_way = -z if bad else z
        bce = _log1p(e) + (wrong_way if wrong_way > _ZERO else _ZERO)
        distance = p - middle
        k = _exp(f32(-0.5) * precision * distance * distance)
        weight = _ONE if w is None else w[i]
        dk_bce = -precision * distance * k * bce
        coupling += weight * dk_bce
        emphasis = bce_weight + focus * k
        slope = weight * larger * smaller
        scale = scales[1] if bad else scales[0]
        class_term = scale * ((offsets[1] if bad else offsets[0]) + spread * p)
        gradient[i] = weight * emphasis * (-q if bad else p) + slope * (focus * dk_bce + class_term)
        value = slope * (emphasis + damping * scale)
        curvature[i] = _LEAST_CURVATURE if value < _LEAST_CURVATURE else value
        tail[i] = slope
    return coupling


@vectorised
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
    """The gradient, the curvature, and whether every label was 0 or 1."""
    gradient, curvature, tail = np.empty(y.size, f32), np.empty(y.size, f32), np.empty(y.size, f32)

    bad = good = p_bad = p_good = stray = 0.0
    for start in range(0, y.size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        if w is None:
            sums = _class_sums(y[rows], margin[rows], None, tail[rows])
        else:
            sums = _class_sums(y[rows], margin[rows], w[rows], tail[rows])
        bad, good, stray = bad + sums[0], good + sums[1], stray + sums[4]
        p_bad, p_good = p_bad + sums[2], p_good + sums[3]

    mean_bad, per_bad = (p_bad / bad, 1 / bad) if bad > 0 else (0.5, 0.0)
    mean_good, per_good = (p_good / good, 1 / good) if good > 0 else (0.5, 0.0)
    focus = bce_weight * focus_weight
    constants = (
        f32(bce_weight),
        f32(focus),
        f32((mean_bad + mean_good) / 2),
        f32(1 / max(bandwidth, 1e-15) ** 2),
        f32(2 * var_weight),
        (f32(ks_weight - 2 * var_weight * mean_good), f32(-ks_weight - 2 * var_weight * mean_bad)),
        (f32((bad + good) * per_good), f32((bad + good) * per_bad)),
        f32((ks_weight + var_weight) / 2),
    )
    coupling = 0.0
    for start in range(0, y.size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        if w is None:
            part = _own_terms(
                y[rows], margin[rows], None, tail[rows], gradient[rows], curvature[rows], constants
            )
        else:
            part = _own_terms(
                y[rows], margin[rows], w[rows], tail[rows], gradient[rows], curvature[rows], constants
            )
        coupling += part

    # Every row also moves the middle, and with it all the other rows' kernels.
    pull_bad, pull_good = f32(focus * coupling * per_bad / 2), f32(focus * coupling * per_good / 2)
    for i in range(y.size):
        gradient[i] -= tail[i] * (pull_bad if y[i] > _ZERO else pull_good)
    return gradient, curvature, stray == 0

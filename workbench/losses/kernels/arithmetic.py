"""What the kernels share. exp and log are written as polynomials, because LLVM cannot vectorise calls into libm."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from ...arrays import Array
from .compiled import fma, inlined

ONE, ZERO = f32(1), f32(0)
LOG2_E = 1.4426950408889634
# Tiny terms are cut off here, because their products would be subnormal and slow.
_LOWEST_EXPONENT = f32(-43)
LEAST_CURVATURE = f32(1e-16)
_ROUNDER = f32(1.5 * 2**23 + 127)  # Adding it leaves a rounded, biased exponent in the lowest bits.
LANES = 512
_SPAN = 64 * LANES  # Rows summed in float32 before the sum moves to float64.


@inlined
def exp2(x: Any) -> Any:
    """2ˣ for x below 127, as 2ⁿ·2ʳ with |r| ≤ ½. Chebyshev interpolation, to 2e-7."""
    x = _LOWEST_EXPONENT if x < _LOWEST_EXPONENT else x
    rounded = f32(x + _ROUNDER)
    r = x - (rounded - _ROUNDER)
    high = fma(fma(f32(0.00133813025), r, f32(0.00966636852)), r, f32(0.0555038101))
    series = fma(fma(high, r, f32(0.24022349)), r * r, fma(f32(0.693147181), r, ONE))
    return series * np.int32(rounded.view(np.int32) << np.int32(23)).view(f32)


@inlined
def minus_log_complement(s: Any) -> Any:
    """−log(1 − s) / s for 0 ≤ s ≤ ½. Chebyshev interpolation, to 1e-6."""
    square = s * s
    high = fma(f32(0.96953624), square, fma(f32(-0.606793343), s, f32(0.50552974)))
    middle = fma(high, square, fma(f32(0.191903755), s, f32(0.338411947)))
    return fma(middle, square, fma(f32(0.499837426), s, f32(1.00000083)))


@inlined
def drain(lanes: Array) -> float:
    """The lanes' sum. They are left at 0."""
    total = 0.0
    for i in range(0, LANES, 4):
        total += (lanes[i] + lanes[i + 1]) + (lanes[i + 2] + lanes[i + 3])
    lanes[:] = 0
    return total


@inlined
def ends_span(start: int, rows: int) -> bool:
    """Whether the lanes must be drained after the block that begins at `start`."""
    return (start + LANES) % _SPAN == 0 or start + LANES >= rows


@inlined
def smaller_probability(margin: Any) -> Any:
    """min(p, 1 − p), which keeps its precision where p is near 1."""
    e = exp2(abs(margin) * f32(-LOG2_E))
    return e / (ONE + e)


@inlined
def is_stray(label: Any) -> Any:
    """Whether a label is neither 0 nor 1."""
    return (label != ZERO) & (label != ONE)

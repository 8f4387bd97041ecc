"""The loops over binned rows. `member`, `ordered` and `shares` are those of `FineBins`."""

import numpy as np

from ...arrays import Array
from ...losses.kernels.compiled import compiled

_SPECIAL_RIDGE = 3.0
"""Holds a thin blank or code near the average, as a normal prior with a variance of a third would."""


@compiled
def boost_round(
    member: Array,
    ordered: Array,
    cuttable: Array,
    directions: Array,
    shapes: Array,
    gradient: Array,
    curvature: Array,
    values: Array,
    margin: Array,
    rate: float,
    ridge: float,
) -> float:
    """Give each feature in turn one stump, a step along its shape, and a Newton step for its blank and its codes.

    The shape is the feature's weight of evidence. Scaling it takes one parameter, which suits a small table.

    `values`, `margin` and `gradient` are updated in place, the last to second order. A stump keeps the amounts' mean,
    so a blank that training never saw stays at that mean.

    Returns:
        What the intercept has moved by.
    """
    moved, step = 0.0, np.empty(values.shape[1])
    for feature in range(len(member)):
        own, value, amounts = member[feature], values[feature], ordered[feature]
        slopes, bends = _totals(own, gradient, curvature, len(step))
        slope, bend = slopes[:amounts].sum(), bends[:amounts].sum()
        step[:] = 0.0
        best_gain, slope_below, bend_below = 0.0, 0.0, 0.0
        for cut in range(1, amounts):
            slope_below, bend_below = slope_below + slopes[cut - 1], bend_below + bends[cut - 1]
            if not cuttable[feature, cut] or min(bend_below, bend - bend_below) <= 1e-9:
                continue
            below = bend_below / bend
            pull, stiffness = slope_below - below * slope, bend_below * (1 - below) + ridge
            jump, so_far = pull / stiffness, value[cut] - value[cut - 1]
            if directions[feature] * (so_far + rate * jump) < 0:  # It may undo a step, but not reverse it.
                jump = -so_far / rate
            gain = jump * (2 * pull - stiffness * jump)
            if gain > best_gain:
                best_gain = gain
                step[:cut], step[cut:amounts] = -rate * jump * (1 - below), rate * jump * below
        left = slopes[:amounts] + bends[:amounts] * step[:amounts]
        step[:amounts] += rate * _step_along(shapes[feature, :amounts], left, bends[:amounts])
        for special in range(amounts, len(step)):
            step[special] = (
                -rate
                * (slopes[special] + _SPECIAL_RIDGE * value[special])
                / (bends[special] + _SPECIAL_RIDGE)
            )
        value += step
        level = -rate * (slopes.sum() + (bends * step).sum()) / bends.sum()
        step += level
        moved += level
        for row in range(len(own)):
            margin[row] += step[own[row]]
            gradient[row] += curvature[row] * step[own[row]]
    return moved


@compiled
def gains(
    member: Array, ordered: Array, cuttable: Array, gradient: Array, curvature: Array, ridge: float
) -> Array:
    """What each feature would add, as a χ² beyond chance: if falling, if free, and if rising."""
    result = np.zeros((len(member), 3))
    for feature in range(len(member)):
        slopes, bends = _totals(member[feature], gradient, curvature, cuttable.shape[1])
        slopes -= bends * slopes.sum() / bends.sum()
        amounts = ordered[feature]
        for direction in (-1, 0, 1):
            result[feature, direction + 1] = _pooled_gain(
                slopes[:amounts], bends[:amounts], cuttable[feature], direction, ridge
            )
        for special in range(amounts, len(slopes)):
            result[feature] += _beyond_chance(slopes[special] ** 2 / (bends[special] + _SPECIAL_RIDGE), 1)
    return result


@compiled
def merged(values: Array, shares: Array, most: int, least_share: float) -> tuple[Array, Array]:
    """The best merging of neighbouring bins into at most `most`, each with that share, by dynamic programming.

    Returns:
        Each fine bin's coarse one, and the mean value of each of those.
    """
    count = len(values)
    mass, total = np.zeros(count + 1), np.zeros(count + 1)
    mass[1:], total[1:] = shares.cumsum(), (shares * values).cumsum()
    # best[k, end] is the most squared value that k coarse bins over the first `end` fine ones can keep.
    best, begins = np.full((most + 1, count + 1), -np.inf), np.zeros((most + 1, count + 1), np.int64)
    best[0, 0] = 0.0
    for bins in range(1, most + 1):
        for end in range(1, count + 1):
            for begin in range(end):
                size = mass[end] - mass[begin]
                if size >= least_share or (begin == 0 and end == count):
                    kept = best[bins - 1, begin] + (total[end] - total[begin]) ** 2 / max(size, 1e-12) - 1e-9
                    if kept > best[bins, end]:
                        best[bins, end], begins[bins, end] = kept, begin
    bins, end = int(best[:, count].argmax()), count
    coarse, means = np.empty(count, np.int64), np.empty(bins)
    for position in range(bins - 1, -1, -1):
        begin = begins[position + 1, end]
        coarse[begin:end] = position
        means[position] = (total[end] - total[begin]) / max(mass[end] - mass[begin], 1e-12)
        end = begin
    return coarse, means


@compiled
def looked_up(member: Array, values: Array) -> Array:
    """Each row's sum of its bins' values."""
    total = np.zeros(member.shape[1])
    for feature in range(len(member)):
        for row in range(len(total)):
            total[row] += values[feature, member[feature, row]]
    return total


@compiled
def _step_along(shape: Array, slopes: Array, bends: Array) -> Array:
    """Newton's step along a centred shape. It never goes backward, which would reverse the shape's direction."""
    centred = shape - (bends * shape).sum() / max(bends.sum(), 1e-9)
    return np.asarray(centred * max(0.0, -(slopes * centred).sum() / ((bends * centred**2).sum() + 1.0)))


@compiled
def _totals(own: Array, gradient: Array, curvature: Array, size: int) -> tuple[Array, Array]:
    slopes, bends = np.zeros(size), np.zeros(size)
    for row in range(len(own)):
        slopes[own[row]] += gradient[row]
        bends[own[row]] += curvature[row]
    return slopes, bends


@compiled
def _pooled_gain(slopes: Array, bends: Array, cuttable: Array, direction: int, ridge: float) -> float:
    """Pool adjacent violators of the direction, and any bins that may not be cut apart."""
    slope, bend, blocks = np.empty(len(slopes)), np.empty(len(slopes)), 0
    for at in range(len(slopes)):
        if blocks == 0 or cuttable[at]:
            slope[blocks], bend[blocks], blocks = 0.0, 0.0, blocks + 1
        slope[blocks - 1] += slopes[at]
        bend[blocks - 1] += bends[at]
        if at + 1 < len(slopes) and not cuttable[at + 1]:
            continue
        while direction != 0 and blocks > 1:
            last = blocks - 1
            if direction * (slope[last - 1] * bend[last] - slope[last] * bend[last - 1]) > 0:
                break
            slope[last - 1], bend[last - 1], blocks = (
                slope[last - 1] + slope[last],
                bend[last - 1] + bend[last],
                last,
            )
    return _beyond_chance((slope[:blocks] ** 2 / (bend[:blocks] + ridge)).sum(), blocks - 1)


@compiled
def _beyond_chance(chi_squared: float, steps: int) -> float:
    """What is left of a gain on new rows, once its steps are shrunk as James and Stein would."""
    return max(0.0, chi_squared - steps) ** 2 / max(chi_squared, 1e-12)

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
    hessian: Array,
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
        gradients, hessians = _totals(own, gradient, hessian, len(step))
        gradient_sum, hessian_sum = gradients[:amounts].sum(), hessians[:amounts].sum()
        step[:] = 0.0
        best_gain, gradient_below, hessian_below = 0.0, 0.0, 0.0
        for cut in range(1, amounts):
            gradient_below, hessian_below = (
                gradient_below + gradients[cut - 1],
                hessian_below + hessians[cut - 1],
            )
            if not cuttable[feature, cut] or min(hessian_below, hessian_sum - hessian_below) <= 1e-9:
                continue
            below = hessian_below / hessian_sum
            split_gradient, split_hessian = (
                gradient_below - below * gradient_sum,
                hessian_below * (1 - below) + ridge,
            )
            jump, so_far = split_gradient / split_hessian, value[cut] - value[cut - 1]
            if directions[feature] * (so_far + rate * jump) < 0:  # It may undo a step, but not reverse it.
                jump = -so_far / rate
            gain = jump * (2 * split_gradient - split_hessian * jump)
            if gain > best_gain:
                best_gain = gain
                step[:cut], step[cut:amounts] = -rate * jump * (1 - below), rate * jump * below
        left = gradients[:amounts] + hessians[:amounts] * step[:amounts]
        step[:amounts] += rate * _step_along(shapes[feature, :amounts], left, hessians[:amounts])
        for special in range(amounts, len(step)):
            # Against the other rows, or a blank that is nearly all of them would hardly move.
            share = hessians[special] / hessians.sum()
            own_gradient = gradients[special] - share * gradients.sum() + _SPECIAL_RIDGE * value[special]
            step[special] = -rate * own_gradient / (hessians[special] * (1 - share) + _SPECIAL_RIDGE)
        value += step
        level = -rate * (gradients.sum() + (hessians * step).sum()) / hessians.sum()
        step += level
        moved += level
        for row in range(len(own)):
            margin[row] += step[own[row]]
            gradient[row] += hessian[row] * step[own[row]]
    return moved


@compiled
def gains(
    member: Array, ordered: Array, cuttable: Array, gradient: Array, hessian: Array, ridge: float
) -> Array:
    """What each feature would add, as a χ² beyond chance: if falling, if free, and if rising."""
    result = np.zeros((len(member), 3))
    for feature in range(len(member)):
        gradients, hessians = _totals(member[feature], gradient, hessian, cuttable.shape[1])
        gradients -= hessians * gradients.sum() / hessians.sum()
        amounts = ordered[feature]
        for direction in (-1, 0, 1):
            result[feature, direction + 1] = _pooled_gain(
                gradients[:amounts], hessians[:amounts], cuttable[feature], direction, ridge
            )
        for special in range(amounts, len(gradients)):
            result[feature] += _beyond_chance(
                gradients[special] ** 2 / (hessians[special] + _SPECIAL_RIDGE), 1
            )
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
def _step_along(shape: Array, gradients: Array, hessians: Array) -> Array:
    """Newton's step along a centred shape. It never goes backward, which would reverse the shape's direction."""
    centred = shape - (hessians * shape).sum() / max(hessians.sum(), 1e-9)
    return np.asarray(
        centred * max(0.0, -(gradients * centred).sum() / ((hessians * centred**2).sum() + 1.0))
    )


@compiled
def _totals(own: Array, gradient: Array, hessian: Array, size: int) -> tuple[Array, Array]:
    gradients, hessians = np.zeros(size), np.zeros(size)
    for row in range(len(own)):
        gradients[own[row]] += gradient[row]
        hessians[own[row]] += hessian[row]
    return gradients, hessians


@compiled
def _pooled_gain(gradients: Array, hessians: Array, cuttable: Array, direction: int, ridge: float) -> float:
    """Pool adjacent violators of the direction, and any bins that may not be cut apart."""
    gradient_sum, hessian_sum, blocks = np.empty(len(gradients)), np.empty(len(gradients)), 0
    for at in range(len(gradients)):
        if blocks == 0 or cuttable[at]:
            gradient_sum[blocks], hessian_sum[blocks], blocks = 0.0, 0.0, blocks + 1
        gradient_sum[blocks - 1] += gradients[at]
        hessian_sum[blocks - 1] += hessians[at]
        if at + 1 < len(gradients) and not cuttable[at + 1]:
            continue
        while direction != 0 and blocks > 1:
            last = blocks - 1
            if (
                direction
                * (gradient_sum[last - 1] * hessian_sum[last] - gradient_sum[last] * hessian_sum[last - 1])
                > 0
            ):
                break
            gradient_sum[last - 1], hessian_sum[last - 1], blocks = (
                gradient_sum[last - 1] + gradient_sum[last],
                hessian_sum[last - 1] + hessian_sum[last],
                last,
            )
    return _beyond_chance((gradient_sum[:blocks] ** 2 / (hessian_sum[:blocks] + ridge)).sum(), blocks - 1)


@compiled
def _beyond_chance(chi_squared: float, steps: int) -> float:
    """What is left of a gain on new rows, once its steps are shrunk as James and Stein would."""
    return max(0.0, chi_squared - steps) ** 2 / max(chi_squared, 1e-12)

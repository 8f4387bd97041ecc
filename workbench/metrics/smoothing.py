"""The difference between two scores' KS, with far less noise than the difference of their plain KS values.

Plain KS counts the rows on either side of one cut-off, so a few bad rows that happen to swap sides swamp a small
difference. Here a row counts in part, by how far its rank is from the cut-off. docs/method.md has the reasoning.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Array, or_ones
from .estimates import plain_ks
from .intervals import Estimate, class_gap

_GRID = np.linspace(-4, 4, 801)
# The bandwidth in normal scores, when the rarer class has about that many rows.
_WIDTH, _USUAL_ROWS = 0.55, 450
_FEWEST_DISTINCT = 20
# Of the bandwidth, when the other score is not smoothed and so has no bias to cancel this one's.
_BESIDE_GRADES = 0.5
_LOCAL = 0.2  # Of the bandwidth: how near the cut-off the two scores' disagreement is measured.
_MOST_SCALING = 4


class Ranked(NamedTuple):
    """One score, ready to be compared."""

    normal_score: Array
    """Each row's rank within its fold, as a standard normal quantile."""
    plain: Estimate | None
    """Its plain KS, if it is a grade with few values. That has little noise, and smoothing would blunt its peak."""


def ranked(y: Array, score: Array, weight: Array | None, fold: Array) -> Ranked:
    """Rows are ranked within their `fold`, since each fold has a model of its own."""
    z, w, distinct = np.empty(len(y)), or_ones(weight, len(y)), 0
    for number in range(fold.max() + 1):
        rows = np.flatnonzero(fold == number)
        tie = np.unique(score[rows], return_inverse=True)[1]
        mass = np.bincount(tie, w[rows])
        z[rows] = ndtri(np.clip((mass.cumsum() - mass / 2) / mass.sum(), 1e-4, 1 - 1e-4))[tie]
        distinct = max(distinct, len(mass))
    return Ranked(z, plain_ks(y, score, weight) if distinct < _FEWEST_DISTINCT else None)


def ks_difference(y: Array, one: Ranked, other: Ranked, weight: Array | None) -> Estimate:
    """The first score's KS minus the other's.

    Smoothing averages the difference over nearby cut-offs. That would dilute a gain that exists only at the best one,
    and count a loss that exists only far from it. So the result is scaled by how much more, or less, the two scores
    disagree at the cut-off than around it, which needs no outcomes.
    """
    w = or_ones(weight, len(y))
    width = _bandwidth(y, w)
    if one.plain or other.plain:
        first, second = (
            own.plain or _smoothed(y, own.normal_score, w, _BESIDE_GRADES * width)[0] for own in (one, other)
        )
        return first.minus(second)
    (first, cutoff), (second, other_cutoff) = (
        _smoothed(y, own.normal_score, w, width) for own in (one, other)
    )
    low = np.minimum(one.normal_score, other.normal_score)
    high = np.maximum(one.normal_score, other.normal_score)
    # At each cut-off, the rows that the two scores put on different sides, by how far apart they put them.
    disagreement = (_on_grid(low, w * (high - low)) - _on_grid(high, w * (high - low))).cumsum()
    distance = (_GRID - (cutoff + other_cutoff) / 2) / width
    steps = ndtr(distance / _LOCAL), _step(distance), ndtr(distance)
    near, around, plainly_around = (float(np.gradient(step) @ disagreement) for step in steps)
    ratio = max(near, 0.0) / max(around, plainly_around / 2, 1e-12)
    # Training noise disagrees at every cut-off alike, and so hides part of a peak.
    return first.minus(second, min(max(ratio, ratio**1.5), _MOST_SCALING))


def _bandwidth(y: Array, w: Array) -> float:
    """It narrows as the rows grow, so that bias stays small beside noise."""
    rows = 1 / sum(np.sum(w[side] ** 2) / np.sum(w[side]) ** 2 for side in (y, ~y))
    return float(_WIDTH * min(1.15, (_USUAL_ROWS / rows) ** (1 / 7)))


def _smoothed(y: Array, z: Array, w: Array, width: float) -> tuple[Estimate, float]:
    """The highest smoothed gap between the classes, and the cut-off where it is."""
    surplus = _on_grid(z, np.where(y, w / w[y].sum(), -w / w[~y].sum()))
    steps = _step(np.linspace(8, -8, 2 * len(_GRID) - 1) / width)
    cutoff = float(_GRID[np.convolve(steps, surplus, "valid").argmax()])
    return class_gap(y, _step((z - cutoff) / width), w), cutoff


def _step(distance: Array) -> Array:
    """A smooth step from 0 to 1. Its second term cancels the first's bias on a curved peak ("twicing")."""
    return np.asarray(2 * ndtr(distance) - ndtr(distance / np.sqrt(2)))


def _on_grid(z: Array, mass: Array) -> Array:
    place = np.rint((z - _GRID[0]) / (_GRID[1] - _GRID[0])).astype(np.intp)
    return np.bincount(place, mass, len(_GRID))

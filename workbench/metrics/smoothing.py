"""The difference between two scores' KS, with far less noise than the difference of their plain KS values.

Plain KS counts the rows on either side of one cut-off, so a few bad rows that happen to swap sides swamp a small
difference. Here a row counts in part, by how far its rank is from the cut-off. docs/method.md has the reasoning.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Array, or_ones
from .intervals import Estimate, class_gap
from .ranking import cumulative

_GRID = np.linspace(-4, 4, 801)
_WIDTH, _USUAL_ROWS = (
    0.42,
    450,
)  # The bandwidth in normal scores, when the rarer class has about that many rows.
_FEWEST_DISTINCT = (
    20  # With fewer, as in a grade, the choice of cut-off adds little noise and smoothing would bias.
)
_LOCAL = 0.25  # Of the bandwidth: how near the cut-off the two scores' disagreement is measured.


class Ranked(NamedTuple):
    """One score, ready to be compared."""

    normal_score: Array
    """Each row's rank within its fold, as a standard normal quantile."""
    cutoff: float
    ks: Estimate


def bandwidth(y: Array, weight: Array | None) -> float:
    """It narrows as the rows grow, so that bias stays small beside noise."""
    w = or_ones(weight, len(y))
    rows = 1 / sum(np.sum(w[side] ** 2) / np.sum(w[side]) ** 2 for side in (y, ~y))
    return float(_WIDTH * min(1.15, (_USUAL_ROWS / rows) ** (1 / 7)))


def ranked(y: Array, score: Array, weight: Array | None, fold: Array, width: float) -> Ranked:
    """A score's smoothed KS. Rows are ranked within their `fold`, since each fold has a model of its own."""
    z, w, distinct = np.empty(len(y)), or_ones(weight, len(y)), 0
    for number in range(fold.max() + 1):
        rows = np.flatnonzero(fold == number)
        tie = np.unique(score[rows], return_inverse=True)[1]
        mass = np.bincount(tie, w[rows])
        z[rows] = ndtri(np.clip((mass.cumsum() - mass / 2) / mass.sum(), 1e-4, 1 - 1e-4))[tie]
        distinct = max(distinct, len(mass))
    if distinct < _FEWEST_DISTINCT:
        curve = cumulative(y, score, weight)
        above = score > curve.score[(curve.good - curve.bad).argmax()]
        return Ranked(
            z, float(ndtri(np.clip(np.average(~above, weights=w), 0.01, 0.99))), class_gap(y, above, weight)
        )
    surplus = _on_grid(z, np.where(y, w / w[y].sum(), -w / w[~y].sum()))
    steps = _step(np.linspace(8, -8, 2 * len(_GRID) - 1) / width)
    cutoff = float(_GRID[np.convolve(steps, surplus, "valid").argmax()])
    return Ranked(z, cutoff, class_gap(y, _step((z - cutoff) / width), weight))


def ks_difference(one: Ranked, other: Ranked, weight: Array | None, width: float) -> Estimate:
    """The first score's KS minus the other's.

    Smoothing averages the difference over nearby cut-offs, which would dilute a gain that exists only at the best
    one. So it is scaled by how much more the two scores disagree there than nearby, which needs no outcomes.
    """
    low, high = (
        np.minimum(one.normal_score, other.normal_score),
        np.maximum(one.normal_score, other.normal_score),
    )
    moved = or_ones(weight, len(low)) * (high - low)
    disagreement = (_on_grid(low, moved) - _on_grid(high, moved)).cumsum()
    distance = (_GRID - (one.cutoff + other.cutoff) / 2) / width
    near, around = (np.gradient(_step(distance / share)) @ disagreement for share in (_LOCAL, 1))
    return one.ks.minus(other.ks, float(np.clip(near / around, 1, 4)) if around > 0 else 1.0)


def _step(distance: Array) -> Array:
    """A smooth step from 0 to 1. Its second term cancels the first's bias on a curved peak ("twicing")."""
    return np.asarray(2 * ndtr(distance) - ndtr(distance / np.sqrt(2)))


def _on_grid(z: Array, mass: Array) -> Array:
    place = np.rint((z - _GRID[0]) / (_GRID[1] - _GRID[0])).astype(np.intp)
    return np.bincount(place, mass, len(_GRID))

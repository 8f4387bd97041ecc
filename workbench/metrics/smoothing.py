"""Smoothed KS, and the difference between two scores' with its interval.

Plain KS counts the rows on either side of one cut-off, so a few bad rows that happen to swap sides swamp a small
difference. Here a row counts in part, by how far its rank is from the cut-off. docs/method.md has the reasoning.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Array, or_ones
from .estimates import plain_ks
from .intervals import Estimate, class_gap

_GRID = np.arange(-400, 401) / 100
_WIDTH, _WIDEST = 4.5, 0.6


def smoothed_ks(y: Array, score: Array, weight: Array | None) -> Estimate:
    """The highest gap between the classes' means of a smooth step in the rows' ranks. `y` is boolean."""
    w = or_ones(weight, len(y))
    z = normal_scores(score, w)
    width, cutoff, place = _width(y, w), smoothed_cutoff(y, z, w), _places(z)
    held = _GRID[np.bincount(place, w, len(_GRID)) > 0]
    if held[held > cutoff].min(initial=np.inf) - held[held <= cutoff].max(initial=-np.inf) > width:
        return plain_ks(
            y, score, weight
        )  # Coarse grades: no row is near the cut-off, so there is nothing to smooth.
    return class_gap(y, _step((_GRID - cutoff) / width)[place], w)


def smoothed_cutoff(y: Array, z: Array, w: Array) -> float:
    """The normal score at which the smoothed gap between the classes is highest."""
    surplus = np.bincount(_places(z), np.where(y, w / w[y].sum(), -w / w[~y].sum()), len(_GRID))
    steps = _step(np.linspace(8, -8, 2 * len(_GRID) - 1) / _width(y, w))
    return float(_GRID[np.convolve(steps, surplus, "valid").argmax()])


def normal_scores(score: Array, weight: Array) -> Array:
    """Each row's weighted mid-rank as a standard normal quantile, to two decimals."""
    tie = np.unique(score, return_inverse=True)[1]
    mass = np.bincount(tie, weight)
    return np.asarray(
        ndtri((mass.cumsum() - mass / 2).clip(0, mass.sum()) / mass.sum()).clip(-4, 4).round(2)[tie]
    )


def _width(y: Array, w: Array) -> float:
    """It shrinks as the classes' effective sizes grow, so that its bias stays small beside the noise."""
    sizes = [mass.sum() ** 2 / np.sum(mass**2) for mass in (w * y, w * ~y)]
    return float(min(_WIDEST, _WIDTH * np.sqrt(1 / sizes[0] + 1 / sizes[1])))


def _places(z: Array) -> Array:
    return np.asarray(np.rint((z - _GRID[0]) * 100), np.intp)


def _step(distance: Array) -> Array:
    """A smooth step from 0 to 1. Its second term cancels the first's bias on a curved peak ("twicing")."""
    return np.asarray(2 * ndtr(distance) - ndtr(distance / np.sqrt(2)))

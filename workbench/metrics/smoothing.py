"""Smoothed KS, and the difference between two scores' with its interval.

Plain KS counts the rows on either side of one cut-off, so a few bad rows that happen to swap sides swamp a small
difference. Here a row counts in part, by how far its rank is from the cut-off. docs/method.md has the reasoning.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from ..arrays import Array, or_ones
from ..errors import WorkbenchError
from .estimates import plain_ks
from .inputs import checked
from .intervals import Estimate, Interval, class_gap, interval_of

_GRID = np.arange(-400, 401) / 100
_WIDTH, _WIDEST = 4.5, 0.6


def compare(
    y: ArrayLike,
    score: ArrayLike,
    against: ArrayLike,
    sample_weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
) -> Interval:
    """ΔKS between two risk scores of the same loans, as an experiment's report measures it.

    Args:
        y: outcomes, 0 for good and 1 for bad.
        score, against: a finite score for each row, where higher is riskier. Only their order matters, so negate a
            score in which higher is safer.
        sample_weight: a sampling weight for each row.
        group: each row's borrower, if a borrower may have several rows.

    Returns:
        The smoothed KS of `score` minus that of `against`: `estimate`, and `low` and `high` of its 95% interval.
    """
    bad, first, weight = checked(y, score, sample_weight)
    second = checked(y, against, None)[1]
    counted = bad[or_ones(weight, len(bad)) > 0]
    if counted.all() or not counted.any():
        raise WorkbenchError("KS needs both good and bad rows, and only one class is present.")
    groups = None if group is None else _numbered(group, len(bad))
    return ks_difference(bad, smoothed_ks(bad, first, weight), smoothed_ks(bad, second, weight), groups)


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


def ks_difference(y: Array, one: Estimate, other: Estimate, group: Array | None) -> Interval:
    """One smoothed KS minus another. `group` numbers the borrowers from 0."""
    # Two scores that agree on every row might still differ on the next one of the rarer class.
    return interval_of(one.minus(other), group, floor=0.25 / min(y.sum(), (~y).sum()))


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


def _numbered(group: ArrayLike, rows: int) -> Array:
    import pandas as pd

    labels = np.asarray(group)
    numbers = pd.factorize(labels)[0] if labels.shape == (rows,) else np.array([-1])
    if numbers.min() < 0 or numbers.max() < 4:
        raise WorkbenchError(
            f"Give a group for each of the {rows:,} rows, with at least five groups among them."
        )
    return np.asarray(numbers)

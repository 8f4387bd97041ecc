"""A run's usual metrics, and a few hundred numbers that stand in for its scores in every plot."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..arrays import Array, or_ones
from .calibration import binned
from .ranking import cumulative

ROW_SHARES = np.linspace(0, 1, 129)
_DENSITY_POINTS = 96


class Check(NamedTuple):
    """A point of a learning curve: the folds' mean validation scores after some rounds."""

    rounds: int
    score: float
    """The selection metric."""
    ks: float | None = None
    auc: float | None = None


@dataclass(frozen=True)
class Curves:
    """Plain lists, so that they can be stored as JSON."""

    ks: float
    """The run's KS, as its metrics give it."""
    peak: list[float]
    """Where the gap is widest: the share of all rows, of the bad and of the good."""
    good: list[float]
    bad: list[float]
    """Each class's cumulative share, at `ROW_SHARES`."""
    raw: list[list[float]]
    calibrated: list[list[float]]
    """Predicted and observed bad rates, by decile."""
    margins: list[float]
    """The lowest and highest margin of the densities, which are evenly spaced between."""
    good_density: list[float]
    bad_density: list[float]


def summarise(
    y: Array, margin: Array, pd: Array, weight: Array | None, ks: float, order: Array | None = None
) -> Curves:
    """The curves of a run whose KS is `ks`. Rows are ranked by `order`, or else by `pd`."""
    curve, w = cumulative(y, pd if order is None else order, weight), or_ones(weight, len(y))
    peak = (curve.good - curve.bad).argmax()
    good, bad = (
        np.interp(ROW_SHARES, np.r_[0, curve.rows], np.r_[0, own]) for own in (curve.good, curve.bad)
    )
    raw, calibrated = (
        [bins.predicted, bins.observed] for bins in (binned(y, p, weight) for p in (expit(margin), pd))
    )
    parts = (
        [curve.rows[peak], curve.bad[peak], curve.good[peak]],
        good,
        bad,
        raw,
        calibrated,
        *_densities(y, margin, w),
    )
    return Curves(ks, *(np.round(part, 5).tolist() for part in parts))


def _densities(y: Array, margin: Array, w: Array) -> tuple[list[float], Array, Array]:
    """Gaussian kernel densities by Silverman's rule, so that a class of few rows is drawn more smoothly."""
    low, high = np.quantile(margin, [0.002, 0.998])
    pad = 0.12 * (high - low) + 1e-3
    grid = np.linspace(low - pad, high + pad, _DENSITY_POINTS)
    place = np.clip(np.rint((margin - grid[0]) / (grid[1] - grid[0])), 0, len(grid) - 1).astype(np.intp)
    densities = []
    for side in (~y, y):
        mass = np.bincount(place, w * side, len(grid)) / np.sum(w * side)
        spread = np.sqrt(mass @ (grid - mass @ grid) ** 2)
        width = max(0.9 * spread * np.count_nonzero(side) ** -0.2, grid[1] - grid[0])
        densities.append(
            np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2) @ mass / (width * np.sqrt(2 * np.pi))
        )
    return [grid[0], grid[-1]], densities[0], densities[1]

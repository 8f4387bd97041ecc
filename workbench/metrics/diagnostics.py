"""A validator's checks on held-out scores."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, or_ones


class BrierParts(NamedTuple):
    """Brier score = miscalibration − discrimination + uncertainty."""

    miscalibration: float
    discrimination: float
    uncertainty: float


def brier_decomposition(y: Array, p: Array, weight: Array | None = None) -> BrierParts:
    """Compares p with its isotonic recalibration, and that with a constant, so it needs no bins."""
    from scipy.optimize import isotonic_regression

    w = or_ones(weight, len(y))
    y, p, w = y[w > 0], p[w > 0], w[w > 0]
    tie = np.unique(p, return_inverse=True)[1]
    mass = np.bincount(tie, w)
    recalibrated = isotonic_regression(np.bincount(tie, w * y) / mass, weights=mass).x[tie]
    own, best, constant = (
        float(np.average((q - y) ** 2, weights=w)) for q in (p, recalibrated, np.average(y, weights=w))
    )
    return BrierParts(own - best, constant - best, constant)


def population_stability(expected: Array, actual: Array) -> float:
    """Σ (actual − expected)·ln(actual / expected) over bin shares. An empty bin counts as 0.01%.

    Between the good and the bad rows' shares, this is a feature's information value.

    >>> round(population_stability(np.array([0.5, 0.5]), np.array([0.4, 0.6])), 4)
    0.0405
    """
    expected, actual = np.maximum(expected, 1e-4), np.maximum(actual, 1e-4)
    return float(np.sum((actual - expected) * np.log(actual / expected)))


def shares_in(edges: Array, score: Array, weight: Array | None = None) -> Array:
    """The share of the rows in each bin, given the upper edges of all but the last."""
    mass = np.bincount(np.searchsorted(edges, score), weight, len(edges) + 1)
    return np.asarray(mass / mass.sum())


def approved(score: Array, rate: float, weight: Array | None = None) -> Array:
    """How much of each row is approved when the safest `rate` of all is. Ties at the cut-off share the rest."""
    w = or_ones(weight, len(score))
    cutoff = np.quantile(score, rate, method="inverted_cdf", weights=weight)
    below, tied = score < cutoff, score == cutoff
    return np.asarray(below + tied * (rate * w.sum() - w[below].sum()) / w[tied].sum())

"""How close probabilities are to what happened. `y` is boolean; weights are optional."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array, or_ones

_EPSILON = 1e-15


class Bins(NamedTuple):
    """Rows grouped by score, from the lowest up."""

    share: Array
    predicted: Array
    observed: Array


def quantile_edges(score: Array, weight: Array | None, bins: int) -> Array:
    """Upper edges of about equally heavy bins, the last bin's left out. Tied scores share a bin."""
    shares = np.arange(1, bins) / bins
    if weight is None:  # The same quantiles, several times faster.
        edges = np.unique(np.sort(score)[(np.arange(1, bins) * len(score) - 1) // bins])
    else:
        edges = np.unique(np.quantile(score, shares, method="inverted_cdf", weights=weight))
    return np.asarray(edges[edges < score.max()])


def binned(y: Array, p: Array, weight: Array | None = None) -> Bins:
    """The tenths of `p`."""
    member = np.searchsorted(quantile_edges(p, weight, 10), p)
    w = or_ones(weight, len(y))
    mass, predicted, observed = (np.bincount(member, values) for values in (w, w * p, w * y))
    filled = mass > 0
    return Bins(mass[filled] / mass.sum(), predicted[filled] / mass[filled], observed[filled] / mass[filled])


def calibration_error(bins: Bins) -> float:
    """The mean of |observed − predicted| over the bins, by their share."""
    return float(np.sum(bins.share * np.abs(bins.observed - bins.predicted)))


def calibration_slope(y: Array, p: Array, weight: Array | None = None) -> float | None:
    """b in logit P(bad) = a + b·logit(p): 1 is right, below 1 overconfident. None if no finite fit exists."""
    w, x = or_ones(weight, len(y)), logit(np.clip(p, _EPSILON, 1 - _EPSILON))
    if x[y].min() >= x[~y].max() or x[y].max() <= x[~y].min():
        return None
    design = np.column_stack([np.ones(len(y)), (x - x.mean()) / x.std()])
    fit = np.array([logit(np.average(y, weights=w)), 0.0])
    for _ in range(100):
        fitted = expit(design @ fit)
        step = np.linalg.lstsq(
            (design.T * w * fitted * (1 - fitted)) @ design, design.T @ (w * (y - fitted))
        )[0]
        fit += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            return float(fit[1] / x.std())
    return None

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
    rows: Array
    bad: Array
    highest: Array
    """The highest score in each bin."""
    effective_rows: Array
    """Kish's (Σw)² / Σw², which equals `rows` without weights."""


def quantile_edges(score: Array, weight: Array | None, bins: int) -> Array:
    """Upper edges of about equally heavy bins, the last bin's left out. Tied scores share a bin."""
    shares = np.arange(1, bins) / bins
    if weight is None:  # The same quantiles, several times faster.
        edges = np.unique(np.sort(score)[(np.arange(1, bins) * len(score) - 1) // bins])
    else:
        edges = np.unique(np.quantile(score, shares, method="inverted_cdf", weights=weight))
    return np.asarray(edges[edges < score.max()])


def binned(y: Array, p: Array, weight: Array | None = None, bins: int = 10, by: Array | None = None) -> Bins:
    """Quantile bins of `p`, or of another score given as `by`."""
    score = p if by is None else by
    edges = quantile_edges(score, weight, bins)
    member = np.searchsorted(edges, score)
    w = or_ones(weight, len(y))
    filled = np.bincount(member, w) > 0

    def total(values: Array) -> Array:
        return np.asarray(np.bincount(member, values)[filled])

    mass = total(w)
    return Bins(
        mass / mass.sum(),
        total(w * p) / mass,
        total(w * y) / mass,
        total(w > 0),
        total(y & (w > 0)),
        np.r_[edges, score.max()][filled],
        mass**2 / total(w**2),
    )


def row_log_loss(y: Array, p: Array) -> Array:
    """Each row's log loss."""
    return np.asarray(-np.log(np.maximum(np.where(y, p, 1 - p), _EPSILON)))


def calibration_error(bins: Bins) -> float:
    """The mean of |observed − predicted| over the bins, by their share."""
    return float(np.sum(bins.share * np.abs(bins.observed - bins.predicted)))


def probability_metrics(y: Array, p: Array, weight: Array | None = None) -> dict[str, float]:
    """Log loss, Brier score, calibration error over ten bins, and observed over expected bads.

    >>> probability_metrics(np.array([False, True]), np.array([0.25, 0.75]))["brier"]
    0.0625
    """
    return {
        "log_loss": float(np.average(row_log_loss(y, p), weights=weight)),
        "brier": float(np.average((p - y) ** 2, weights=weight)),
        "calibration_error": calibration_error(binned(y, p, weight)),
        "observed_over_expected": float(
            np.average(y, weights=weight) / max(np.average(p, weights=weight), _EPSILON)
        ),
    }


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

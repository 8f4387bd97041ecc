"""A few hundred numbers that stand in for a run's scores in every plot."""

from typing import Any

import numpy as np
from scipy.special import expit

from ..compiled import Array
from .calibration import binned, probability_metrics
from .inputs import or_ones
from .ranking import cumulative, rank

Curves = dict[str, Any]
"""Plain lists, so that it can be stored as JSON."""

ROW_SHARES = np.linspace(0, 1, 129)
SCORE_EDGES = np.linspace(0, 1, 51) ** 2
"""Even on a square-root axis, which gives room to the low probabilities where most loans are."""


def ranking_metrics(y: Array, margin: Array, weight: Array | None) -> dict[str, float]:
    """KS is one-sided here and in every report, so a reversed model scores 0."""
    ranking = rank(y, margin, weight)
    return {"ks": ranking.ks, "auc": ranking.auc, "gini": 2 * ranking.auc - 1}


def calibration_metrics(y: Array, margin: Array, pd: Array, weight: Array | None) -> dict[str, float]:
    raw = probability_metrics(y, expit(margin), weight)
    return probability_metrics(y, pd, weight) | {f"raw_{name}": value for name, value in raw.items()}


def summarise(y: Array, margin: Array, pd: Array, weight: Array | None) -> Curves:
    curve, raw, w = cumulative(y, pd, weight), expit(margin), or_ones(weight, len(y))
    peak = (curve.good - curve.bad).argmax()
    curves = {"peak": [curve.rows[peak], curve.bad[peak], curve.good[peak]]}
    for name, members, shares in (("good", ~y, curve.good), ("bad", y, curve.bad)):
        curves[name] = np.interp(ROW_SHARES, np.r_[0, curve.rows], np.r_[0, shares]).tolist()
        mass = np.bincount(np.searchsorted(SCORE_EDGES[1:-1], raw), w * members, len(SCORE_EDGES) - 1)
        curves[f"{name}_histogram"] = (mass / mass.sum()).tolist()
    for name, p in (("raw", raw), ("calibrated", pd)):
        bins = binned(y, p, weight)
        curves[name] = [bins.predicted, bins.observed]
    return {name: np.round(values, 5).tolist() for name, values in curves.items()}

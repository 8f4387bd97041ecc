"""How well scores rank bad rows above good ones. Tied scores always move together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..compiled import Array, compiled
from ..errors import WorkbenchError
from .inputs import checked, or_ones


class Ranking(NamedTuple):
    ks: float
    """max(TPR − FPR): one-sided, so a reversed model scores 0."""
    reversed_ks: float
    auc: float
    cutoff: float
    """KS is reached by calling scores above this bad."""


class Cumulative(NamedTuple):
    """The share of each class, and of all rows, at or below each distinct score."""

    score: Array
    good: Array
    bad: Array
    rows: Array


def ks_statistic(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The largest gap between the two classes' cumulative score distributions, in either direction.

    >>> ks_statistic([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.9])
    0.5
    """
    bad, scores, weights = checked(y, score, sample_weight)
    present = bad if weights is None else bad[weights > 0]
    if present.all() or not present.any():
        raise WorkbenchError("KS needs both good and bad rows, and only one class is present.")
    ranking = rank(bad, scores, weights)
    return max(ranking.ks, ranking.reversed_ks)


def rank(y: Array, score: Array, weight: Array | None = None) -> Ranking:
    """KS and AUC from one sort. Unchecked: `y` is boolean with both classes, and scores are finite."""
    if weight is None:
        # Sorting values is several times faster than sorting indices.
        good, bad = _split(y, score)
        good.sort()
        bad.sort()
        return Ranking(*_merge(good, bad))
    curve = cumulative(y, score, weight)
    gap = curve.good - curve.bad
    auc = 1 - np.trapezoid(np.r_[0, curve.bad], np.r_[0, curve.good])
    return Ranking(float(gap.max()), float(-gap.min()), float(auc), float(curve.score[gap.argmax()]))


def cumulative(y: Array, score: Array, weight: Array | None = None) -> Cumulative:
    order = np.argsort(score)
    ordered, weights = score[order], or_ones(weight, len(y))[order]
    last_of_tie = np.r_[ordered[1:] != ordered[:-1], True]
    bad = np.cumsum(weights * y[order])[last_of_tie]
    good = np.cumsum(weights * ~y[order])[last_of_tie]
    return Cumulative(ordered[last_of_tie], good / good[-1], bad / bad[-1], (good + bad) / (good + bad)[-1])


def smoothed_ks(y: Array, score: Array, weight: Array | None = None) -> float:
    """The highest mean of TPR − FPR over cut-offs that span a fifth of the rows."""
    curve = cumulative(y, score, weight)
    gap = np.interp(np.linspace(0, 1, 101), np.r_[0, curve.rows], np.r_[0, curve.good - curve.bad])
    return float(np.convolve(gap, np.full(21, 1 / 21), "valid").max())


def selection_score(metric: str, y: Array, score: Array, weight: Array | None) -> float:
    if metric == "smoothed_ks":
        return smoothed_ks(y, score, weight)
    ranking = rank(y, score, weight)
    return ranking.auc if metric == "auc" else ranking.ks


def gap_at(y: Array, above: Array, weight: Array | None = None) -> float:
    """TPR − FPR of a rule that was fixed beforehand."""
    weights = or_ones(weight, len(y))
    return float(np.average(above[y], weights=weights[y]) - np.average(above[~y], weights=weights[~y]))


@compiled
def _split(y: Array, score: Array) -> tuple[Array, Array]:
    bads = np.count_nonzero(y)
    good, bad = np.empty(y.size - bads + 1, score.dtype), np.empty(bads + 1, score.dtype)
    seen = 0
    for i in range(y.size):  # Writing to both sides avoids a branch that cannot be predicted.
        good[i - seen] = bad[seen] = score[i]
        seen += y[i]
    return good[:-1], bad[:-1]


@compiled
def _merge(good: Array, bad: Array) -> tuple[float, float, float, float]:
    """Walk the distinct bad scores: the gap peaks just before one and dips just after."""
    highest = lowest = pairs = below = seen = 0
    cutoff = max(good[-1], bad[-1])
    while seen < bad.size:
        value, before = bad[seen], seen
        while below < good.size and good[below] < value:
            below += 1
        if below * bad.size - before * good.size > highest:
            highest, cutoff = below * bad.size - before * good.size, good[below - 1]
        strictly_below = below
        while below < good.size and good[below] == value:
            below += 1
        seen += 1
        while seen < bad.size and bad[seen] == value:
            seen += 1
        lowest = min(lowest, below * bad.size - seen * good.size)
        pairs += (seen - before) * (strictly_below + below)
    total = good.size * bad.size
    return highest / total, -lowest / total, pairs / (2 * total), float(cutoff)

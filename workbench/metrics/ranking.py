"""How well scores rank bad rows above good ones. Tied scores always move together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, or_ones
from ..errors import WorkbenchError
from .inputs import checked


class Ranking(NamedTuple):
    """How well one score ranks."""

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

    Args:
        y: labels, 0 for good and 1 for bad.
        score: a finite score for each row. Tied scores move together.
        sample_weight: a weight for each row.

    Returns:
        KS, between 0 and 1.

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
        return _rank_unweighted(y, score)
    curve = cumulative(y, score, weight)
    gap = curve.good - curve.bad
    auc = 1 - np.trapezoid(np.r_[0, curve.bad], np.r_[0, curve.good])
    return Ranking(float(gap.max()), float(-gap.min()), float(auc), float(curve.score[gap.argmax()]))


def cumulative(y: Array, score: Array, weight: Array | None = None) -> Cumulative:
    """The two classes' cumulative distributions."""
    order = np.argsort(score)
    ordered, weights = score[order], or_ones(weight, len(y))[order]
    last_of_tie = np.r_[ordered[1:] != ordered[:-1], True]
    bad = np.cumsum(weights * y[order])[last_of_tie]
    good = np.cumsum(weights * ~y[order])[last_of_tie]
    return Cumulative(ordered[last_of_tie], good / good[-1], bad / bad[-1], (good + bad) / (good + bad)[-1])


def ks_over_a_band(y: Array, score: Array, weight: Array | None = None) -> float:
    """The highest mean of TPR − FPR over cut-offs that span a fifth of the rows."""
    curve = cumulative(y, score, weight)
    gap = np.interp(np.linspace(0, 1, 101), np.r_[0, curve.rows], np.r_[0, curve.good - curve.bad])
    return float(np.convolve(gap, np.full(21, 1 / 21), "valid").max())


def _rank_unweighted(y: Array, score: Array) -> Ranking:
    """The gap peaks just before a bad score and dips just after. Sorting values is far faster than sorting indices."""
    good, bad = score.compress(~y), score.compress(y)
    good.sort()
    bad.sort()
    below = good.searchsorted(bad)
    tied = (good[np.minimum(below, len(good) - 1)] == bad).any()
    up_to = good.searchsorted(bad, "right") if tied else below
    before, pairs = np.arange(len(bad)) * len(good), len(good) * len(bad)
    peak = int((below * len(bad) - before).argmax())
    highest = int(below[peak] * len(bad) - before[peak])
    lowest = int((up_to * len(bad) - before).min()) - len(good)
    cutoff = good[below[peak] - 1] if highest > 0 else max(good[-1], bad[-1])
    auc = int(below.sum() + up_to.sum()) / (2 * pairs)
    return Ranking(highest / pairs, max(0, -lowest) / pairs, auc, float(cutoff))

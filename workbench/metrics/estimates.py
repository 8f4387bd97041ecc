"""A score's plain statistics, each with its rows' influences. `y` is boolean, and weights are optional."""

import numpy as np

from ..arrays import Array, or_ones
from .intervals import Estimate, class_gap, mean_of
from .ranking import rank


def plain_ks(y: Array, score: Array, weight: Array | None) -> Estimate:
    """One-sided KS. The error is that of TPR − FPR at the best cut-off."""
    ranking = rank(y, score, weight)
    return Estimate(ranking.ks, class_gap(y, score > ranking.cutoff, weight).influence)


def auc(y: Array, score: Array, weight: Array | None) -> Estimate:
    """The area under the ROC curve, with the influences of DeLong, DeLong and Clarke-Pearson (1988)."""
    w, tie = or_ones(weight, len(y)), np.unique(score, return_inverse=True)[1]
    good, bad = (np.bincount(tie, w * side) for side in (~y, y))
    goods_below, bads_below = (((mass.cumsum() - mass / 2) / mass.sum())[tie] for mass in (good, bad))
    of_bad, of_good = mean_of(goods_below, w * y), mean_of(1 - bads_below, w * ~y)
    return Estimate(of_bad.value, of_bad.influence + of_good.influence)


def observed_over_expected(y: Array, p: Array, weight: Array | None) -> Estimate:
    """The bad rate over the mean predicted probability."""
    observed, expected = mean_of(y, weight), mean_of(p, weight)
    ratio = observed.value / max(expected.value, 1e-15)
    return Estimate(ratio, (observed.influence - ratio * expected.influence) / max(expected.value, 1e-15))

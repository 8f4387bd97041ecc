"""Probabilities against outcomes: overall, and by tenths of the rows."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..metrics.calibration import binned, calibration_slope, probability_metrics
from ..metrics.diagnostics import BrierParts, brier_decomposition, jeffreys

FEWEST_FOR_GRADES = 20


class Calibration(NamedTuple):
    """How true one set of probabilities is."""

    observed_over_expected: float
    slope: float | None
    calibration_error: float
    log_loss: float
    brier: float
    parts: BrierParts

    @classmethod
    def of(cls, y: Array, p: Array, weight: Array | None) -> "Calibration":
        """Measure them."""
        metrics = probability_metrics(y, p, weight)
        return cls(slope=calibration_slope(y, p, weight), parts=brier_decomposition(y, p, weight), **metrics)


class Grade(NamedTuple):
    """A tenth of the rows. The cumulative figures count it and all the riskier ones."""

    lowest_pd: float
    highest_pd: float
    rows: int
    bad: int
    observed: float
    low: float
    high: float
    """The 95% Jeffreys interval of `observed`."""
    predicted: float
    p_value: float
    """One-sided, by Jeffreys. A small one says that the grade's PD is too low."""
    lift: float
    bads_caught: float
    goods_lost: float


def grades_of(y: Array, pd: Array, weight: Array | None, predicted: Array | None = None) -> list[Grade]:
    """The grades by `pd`, safest first; none if a class has too few rows. They test `predicted`, or else `pd`."""
    if min(y.sum(), (~y).sum()) < FEWEST_FOR_GRADES:
        return []
    bins = binned(y, pd if predicted is None else predicted, weight, by=pd)
    low, high, p_value = jeffreys(bins)
    bad, good = (np.cumsum((bins.share * rate)[::-1])[::-1] for rate in (bins.observed, 1 - bins.observed))
    columns = (
        np.r_[pd.min(), bins.highest[:-1]],
        bins.highest,
        bins.rows.astype(int),
        bins.bad.astype(int),
        bins.observed,
    )
    rest = low, high, bins.predicted, p_value, bins.observed / bad[0], bad / bad[0], good / good[0]
    return [Grade(*values) for values in zip(*(column.tolist() for column in (*columns, *rest)), strict=True)]

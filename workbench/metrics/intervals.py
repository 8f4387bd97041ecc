"""95% intervals, from each row's part in an estimate's error."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from scipy.special import stdtrit

from ..arrays import Array, or_ones


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float
    standard_error: float

    @property
    def half_width(self) -> float:
        """Half the distance from `low` to `high`."""
        return (self.high - self.low) / 2

    def __neg__(self) -> "Interval":
        return Interval(-self.estimate, -self.high, -self.low, self.standard_error)


@dataclass(frozen=True)
class Estimate:
    """A statistic, and each row's influence: its error is about the sum of these."""

    value: float
    influence: Array

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference from another statistic of the same rows."""
        return Estimate(self.value - other.value, self.influence - other.influence)


AnEstimate = TypeVar("AnEstimate", bound=Estimate)


def averaged(estimates: Sequence[AnEstimate]) -> AnEstimate:
    """The mean of several estimates from the same rows. A row's influence is then its mean influence."""
    first = estimates[0]
    if len(estimates) == 1:
        return first
    names = [field.name for field in fields(first)]
    means: list[Any] = [sum(getattr(one, name) for one in estimates) / len(estimates) for name in names]
    return type(first)(*means)


def mean_of(values: Array, weight: Array | None) -> Estimate:
    """The weighted mean."""
    share = or_ones(weight, len(values))
    share = share / share.sum()
    mean = float(np.sum(share * values))
    return Estimate(mean, share * (values - mean))


def class_gap(y: Array, values: Array, weight: Array | None) -> Estimate:
    """mean(values | bad) − mean(values | good)."""
    w = or_ones(weight, len(y))
    return mean_of(values, w * y).minus(mean_of(values, w * ~y))


def interval_of(estimate: Estimate, group: Array | None, floor: float = 0.0) -> Interval:
    """Student's interval around an estimate.

    Args:
        estimate: the statistic and its rows' influences.
        group: the rows of one group, numbered from 0, count as one observation.
        floor: the least standard error, for two arms that agree on every row.
    """
    parts = estimate.influence if group is None else np.bincount(group, estimate.influence)
    squares = parts**2
    variance = float(squares.sum()) * len(parts) / max(1, len(parts) - 1)
    # A few heavy rows or groups make the variance itself uncertain (Satterthwaite).
    freedom = min(len(parts) - 1, 2 * variance**2 / max(float(squares.var()) * len(parts), 1e-300))
    error = max(variance**0.5, floor)
    half = float(stdtrit(max(freedom, 2.0) if variance else 1000, 0.975)) * error
    return Interval(estimate.value, estimate.value - half, estimate.value + half, error)

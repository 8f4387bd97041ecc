"""95% intervals, from each row's part in an estimate's error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arrays import Array, or_ones

# The variance between so few folds is often half as much again as their rows', by chance. Most of the rest counts.
_BY_CHANCE, _TRUST_IN_FOLDS = 1.5, 0.75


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


class Estimate(NamedTuple):
    """A statistic, and each row's influence: its error is about the sum of these."""

    value: float
    influence: Array

    def minus(self, other: "Estimate", scale: float = 1.0) -> "Estimate":
        """The paired difference from another statistic of the same rows, times `scale`."""
        return Estimate(scale * (self.value - other.value), scale * (self.influence - other.influence))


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


def interval_of(
    estimate: Estimate, group: Array | None, fold: Array | None = None, floor: float = 0.0
) -> Interval:
    """Student's interval around an estimate.

    Args:
        estimate: the statistic and its rows' influences.
        group: the rows of one group, numbered from 0, count as one observation.
        fold: each row's outer fold, if each was scored by models of its own. The interval then allows for
            the noise of training, which shows as a spread between the folds beyond that of their rows.
        floor: the least standard error, for two arms that agree on every row.
    """
    parts = estimate.influence if group is None else np.bincount(group, estimate.influence)
    squares = parts**2
    variance = float(squares.sum()) * len(parts) / max(1, len(parts) - 1)
    # A few heavy rows or groups make the variance itself uncertain (Satterthwaite).
    freedom = min(len(parts) - 1, 2 * variance**2 / max(float(squares.var()) * len(parts), 1e-300))
    if fold is not None and (count := int(fold.max()) + 1) > 1:
        between = count * float(np.bincount(fold, estimate.influence).var(ddof=1))
        variance += max(0.0, between - _BY_CHANCE * variance) * _TRUST_IN_FOLDS
    error = max(variance**0.5, floor)
    half = float(stdtrit(max(freedom, 2.0) if variance else 1000, 0.975)) * error
    return Interval(estimate.value, estimate.value - half, estimate.value + half, error)

"""Shares of rows, with tests and intervals that hold on a few rows too."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, rel_entr

from ..arrays import Array

_PRIOR_ROWS = 2


class Proportion(NamedTuple):
    """A weighted share, and how many independent, unweighted rows would give it as precisely.

    The tests also take arrays of shares.
    """

    rate: Any
    rows: float

    def bounds(self) -> tuple[float, float]:
        """Jeffreys' 95% interval."""
        low, high = betaincinv(*self._posterior(), [0.025, 0.975]).tolist()
        return min(low, self.rate), max(high, self.rate)

    def chance_below(self, expected: float) -> float:
        """The p-value of Jeffreys' test. A small one says that the true share is above `expected`."""
        return float(betainc(*self._posterior(), expected))

    def z_from(self, expected: Any) -> Any:
        """How far it is above a known share, in standard errors: the signed root of the likelihood ratio."""
        return np.sign(self.rate - expected) * np.sqrt(self._deviance(expected))

    def z_above(self, other: "Proportion") -> Any:
        """The same for the share among other rows."""
        pooled = (self.rate * self.rows + other.rate * other.rows) / (self.rows + other.rows)
        return np.sign(self.rate - other.rate) * np.sqrt(self._deviance(pooled) + other._deviance(pooled))

    def _posterior(self) -> tuple[float, float]:
        return self.rate * self.rows + 0.5, max(1 - self.rate, 0) * self.rows + 0.5

    def _deviance(self, expected: Any) -> Any:
        """With a continuity correction of half a row, which keeps small counts from looking rarer than they are."""
        expected = np.clip(expected, 1e-12, 1 - 1e-12)
        rate = np.clip(self.rate + np.clip(expected - self.rate, -0.5 / self.rows, 0.5 / self.rows), 0, 1)
        return 2 * self.rows * np.maximum(rel_entr(rate, expected) + rel_entr(1 - rate, 1 - expected), 0)


def proportions_by(
    flags: Array, member: Array, weight: Array, cluster: Array | None
) -> dict[int, Proportion]:
    """The flagged share of each part of the rows that has any weight.

    Its effective size follows from its clustered variance. Two made-up rows of usual weight are added to that, so that
    with few rows flagged it falls back on Kish's.

    Args:
        flags: true or false for each row.
        member: each row's part, numbered from 0.
        weight: sampling weights.
        cluster: the rows of one cluster, numbered from 0, count as one observation.
    """
    mass = np.bincount(member, weight)
    filled = np.flatnonzero(mass)
    mass[mass == 0] = 1
    rate = np.bincount(member, weight * flags) / mass
    share: Array = weight / mass[member]
    influence: Array = share * (flags - rate[member])
    if cluster is not None:
        cells, cell = np.unique(cluster.astype(np.int64) * len(mass) + member, return_inverse=True)
        share, influence = np.bincount(cell, share), np.bincount(cell, influence)
        member = cells % len(mass)

    def total(values: Array) -> Array:
        return np.asarray(np.bincount(member, values)[filled])

    rate, prior = rate[filled], _PRIOR_ROWS / total(share > 0)
    rows = (rate * (1 - rate) + prior) / (total(influence**2) + prior * total(share**2))
    return dict(zip(filled.tolist(), map(Proportion, rate.tolist(), rows.tolist()), strict=True))

"""Each feature cut into fine bins, from which a scorecard's coarse ones are merged."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, or_ones
from ...data.bands import roundest
from ...scoring.members import Inputs
from ...scoring.steps import Steps
from ..base import Rows
from ..encoding import encode_by_rate

_FINE = 40
_SAMPLE = 20_000
_FEW_LEVELS = 12


class FineBins(NamedTuple):
    """The training rows, binned. A feature's ordered bins come first, then its blank bin, then one for each code."""

    steps: list[Steps]
    """How each feature is binned. Their values are all 0."""
    member: Array
    """Each row's bin, shaped (features, rows)."""
    shares: Array
    """Each bin's share of the weight, shaped (features, most bins)."""
    ordered: Array
    """How many ordered bins each feature has."""
    by_rate: Array
    """Whether a feature's bins are ranges of its labels' bad rates, so that risk must rise along them."""

    @classmethod
    def of(cls, rows: Rows, inputs: Inputs, seed: int) -> "FineBins":
        """Bin the columns that a member reads."""
        features, weight = inputs.features, or_ones(rows.weight, len(rows.y))
        member, steps, masses = np.empty((len(features), len(rows.y)), np.uint8), [], []
        by_rate = np.array([len(feature.levels or ()) > _FEW_LEVELS for feature in features])
        for at, feature in enumerate(features):
            column = np.ascontiguousarray(rows.matrix[:, at])
            if feature.levels is None:
                edges = round_edges(column[:: 1 + len(column) // _SAMPLE])
                own = Steps(
                    at, [0.0] * (len(edges) + 2 + len(feature.codes)), edges, None, inputs.code_column(at)
                )
            else:
                cross_fitted, rates = encode_by_rate(
                    column, len(feature.levels), rows.y, rows.weight, rows.group, seed
                )
                cuts = _cuts(cross_fitted) if by_rate[at] else np.unique(rates[:-1])[1:]
                own = Steps(at, [0.0] * (len(cuts) + 2), (), cuts.searchsorted(rates[:-1], "right").tolist())
            member[at] = own.bins(rows.matrix)
            masses.append(np.bincount(member[at], weight, len(own.values)) / weight.sum())
            if by_rate[at]:  # A row's own outcome must not choose its bin.
                member[at] = np.where(np.isnan(column), member[at], cuts.searchsorted(cross_fitted, "right"))
            steps.append(own)
        shares = np.zeros((len(features), max(map(len, masses))))
        for at, mass in enumerate(masses):
            shares[at, : len(mass)] = mass
        return cls(steps, member, shares, np.array([own.ordered for own in steps]), by_rate)

    def shapes(self, rows: Rows, directions: Array) -> Array:
        """Each feature's own log-odds by ordered bin, shrunk, and monotone where it has a direction."""
        from scipy.optimize import isotonic_regression

        weight, shapes = or_ones(rows.weight, len(rows.y)), np.zeros(self.shares.shape)
        rate = np.average(rows.y, weights=weight)
        for at, (own, amounts) in enumerate(zip(self.member, self.ordered, strict=True)):
            mass, bad = (np.bincount(own, part, amounts)[:amounts] for part in (weight, weight * rows.y))
            # So many of the rarer class are added at the overall rate. A direction steadies the bins by itself.
            prior = (0.5 if directions[at] else 3.0) / min(rate, 1 - rate)
            rates = (bad + prior * rate) / (mass + prior)
            if directions[at]:
                rates = isotonic_regression(rates, weights=mass + prior, increasing=directions[at] > 0).x
            shapes[at, :amounts] = np.log(rates / (1 - rates))
        return shapes

    def cuttable(self, least_share: float) -> Array:
        """Whether a cut below each bin leaves that share of the rows on both sides."""
        amounts = np.where(np.arange(self.shares.shape[1]) < self.ordered[:, None], self.shares, 0)
        below = amounts.cumsum(axis=1) - amounts
        return np.asarray(
            np.minimum(below, amounts.sum(axis=1, keepdims=True) - below) >= max(least_share, 1e-12)
        )


def round_edges(column: Array) -> list[float]:
    """The roundest number near each quantile. A common value, such as 0, also gets an edge on either side."""
    filled = np.sort(column[~np.isnan(column)])
    if not len(filled):
        return []
    # Every edge lies in a window of ranks: above the value at its start, and no higher than that at its end.
    ranks = np.linspace(0, len(filled) - 1, 2 * _FINE + 1).astype(int)
    windows = list(zip(filled[ranks[1:-2:2]], filled[ranks[3::2]], strict=True))
    near = 1 + len(filled) // 400
    for value in {low for low, high in windows if low == high}:
        first, after = filled.searchsorted(value), filled.searchsorted(value, "right")
        if first > 0:
            windows.append((filled[max(0, first - near)], value))
        if after < len(filled):
            windows.append((value, filled[min(len(filled), after + near) - 1]))
    return sorted({roundest(low, high) for low, high in windows if low < high})


def _cuts(rates: Array) -> Array:
    return np.unique(np.quantile(rates, np.arange(1, _FINE // 2) / (_FINE // 2)).astype(np.float32))

"""Each feature cut into fine bins, from which a scorecard's coarse ones are merged."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array, or_ones
from ...data.bands import roundest
from ...scoring.members import Inputs
from ...scoring.steps import Steps
from ..base import Rows
from ..encoding import encode_by_rate
from ..layouts import Layout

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
    """Whether a feature's bins are its labels in the order of their bad rates, as they have no order of their own."""
    cross_fitted: Array
    """Whether it has so many labels that its bins are ranges of those rates. Risk must then rise along them."""
    fixed: Array
    """Whether the user has set its bins."""

    @classmethod
    def of(cls, rows: Rows, inputs: Inputs, layouts: Mapping[str, Layout], seed: int) -> "FineBins":
        """Bin the columns that a member reads."""
        features, weight = inputs.features, or_ones(rows.weight, len(rows.y))
        member, steps, masses = np.empty((len(features), len(rows.y)), np.uint8), [], []
        by_rate, cross_fitted, fixed = np.zeros((3, len(features)), bool)
        for at, feature in enumerate(features):
            column, layout = np.ascontiguousarray(rows.matrix[:, at]), layouts.get(feature.name)
            if feature.levels is None:
                edges = layout.edges if layout else round_edges(column[:: 1 + len(column) // _SAMPLE])
                own = Steps(
                    at, [0.0] * (len(edges) + 2 + len(feature.codes)), edges, None, inputs.code_column(at)
                )
            elif layout is not None:
                own = Steps(at, [0.0] * (len(layout.groups) + 1), (), layout.group_of(feature))
                by_rate[at] = not layout.in_order
                own = _in_order_of_rates(own, rows, seed) if by_rate[at] else own
            else:
                of_others, rates = encode_by_rate(
                    column, len(feature.levels), rows.y, rows.weight, rows.group, seed
                )
                by_rate[at], cross_fitted[at] = True, len(feature.levels) > _FEW_LEVELS
                cuts = _cuts(of_others) if cross_fitted[at] else np.unique(rates[:-1])[1:]
                own = Steps(at, [0.0] * (len(cuts) + 2), (), cuts.searchsorted(rates[:-1], "right").tolist())
            member[at], fixed[at] = own.bins(rows.matrix), bool(layout and layout.fixed)
            masses.append(np.bincount(member[at], weight, len(own.values)) / weight.sum())
            if cross_fitted[at]:  # A row's own outcome must not choose its bin.
                member[at] = np.where(np.isnan(column), member[at], cuts.searchsorted(of_others, "right"))
            steps.append(own)
        shares = np.zeros((len(features), max(map(len, masses))))
        for at, mass in enumerate(masses):
            shares[at, : len(mass)] = mass
        return cls(
            steps, member, shares, np.array([own.ordered for own in steps]), by_rate, cross_fitted, fixed
        )

    def along(self, directions: Array, follow_trends: bool) -> Array:
        """The directions along the bins. Labels with no order follow their own trend by rising with their rates."""
        return np.where(self.by_rate, self.cross_fitted | follow_trends, directions)

    def shapes(self, rows: Rows, directions: Array) -> Array:
        """Each feature's own log-odds by bin, shrunk, and monotone where it has a direction."""
        from scipy.optimize import isotonic_regression

        weight, shapes = or_ones(rows.weight, len(rows.y)), np.zeros(self.shares.shape)
        rate, bad_weight = np.average(rows.y, weights=weight), weight * rows.y
        for at, (own, amounts) in enumerate(zip(self.member, self.ordered, strict=True)):
            mass, bad = (np.bincount(own, part, self.shares.shape[1]) for part in (weight, bad_weight))
            # So many of the rarer class are added at the overall rate. A direction steadies the bins by itself.
            monotone = (np.arange(len(mass)) < amounts) & (directions[at] != 0)
            prior = np.where(monotone & (self.cross_fitted[at] or not self.by_rate[at]), 0.5, 3.0) / min(
                rate, 1 - rate
            )
            rates = (bad + prior * rate) / (mass + prior)
            if directions[at]:
                weights, rising = (mass + prior)[monotone], directions[at] > 0
                rates[monotone] = isotonic_regression(rates[monotone], weights=weights, increasing=rising).x
            shapes[at] = np.log(rates / (1 - rates))
        return shapes

    def cuttable(self, least_share: float) -> Array:
        """Whether a cut below each bin leaves that share of the rows on both sides. A user's cut needs only some."""
        amounts = np.where(np.arange(self.shares.shape[1]) < self.ordered[:, None], self.shares, 0)
        below = amounts.cumsum(axis=1) - amounts
        thinner = np.minimum(below, amounts.sum(axis=1, keepdims=True) - below)
        return np.asarray(thinner >= np.where(self.fixed, 1e-12, least_share)[:, None])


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


def _in_order_of_rates(groups: Steps, rows: Rows, seed: int) -> Steps:
    """The same groups of labels, numbered from the safest."""
    assert groups.level_bins is not None
    _, rates = encode_by_rate(groups.bins(rows.matrix), groups.ordered, rows.y, rows.weight, rows.group, seed)
    places = np.r_[rates[:-1].argsort(kind="stable").argsort(), groups.ordered]
    return replace(groups, level_bins=[int(places[group]) for group in groups.level_bins])

"""How far a feature's or a score's distribution has moved."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..metrics.diagnostics import population_stability
from ..scoring.features import Feature

SHIFTED, MOVED = 0.25, 0.1
"""By custom, a PSI above the first is a shift, and one below the second is stable."""
_MOST_LEVELS = 10


class Drift(NamedTuple):
    """A PSI, and whether it is more than samples of these sizes give by chance."""

    psi: float
    beyond_chance: bool

    @classmethod
    def between(cls, expected: Array, actual: Array, expected_rows: float, actual_rows: float) -> "Drift":
        """From two sets of bin shares, and the independent rows behind each."""
        psi, freedom = population_stability(expected, actual), int(np.count_nonzero(expected + actual)) - 1
        chance = (freedom + 5 * np.sqrt(2 * max(1, freedom))) * (1 / expected_rows + 1 / actual_rows)
        return cls(psi, bool(psi > chance))

    def exceeds(self, limit: float) -> bool:
        """Whether it is above the limit, and real."""
        return self.beyond_chance and self.psi > limit


class FeatureBins:
    """A number's tenths, or a category's commonest labels and the rest, as bins. Blanks come last."""

    def __init__(self, feature: Feature) -> None:
        assert feature.profile is not None
        self._profile, self._categorical = feature.profile, feature.levels is not None
        shares = np.array(feature.profile.shares)
        self._merged = np.arange(len(shares) + 1)
        if feature.levels is None:
            edges = [f"{edge:,.0f}" if abs(edge) >= 1000 else f"{edge:.3g}" for edge in feature.profile.edges]
            labels = [*(f"≤ {edge}" for edge in edges), f"> {edges[-1]}" if edges else "all"][: len(shares)]
        else:
            common = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEVELS])
            labels = [feature.levels[code] for code in common.tolist()] + ["(other)"] * (
                len(shares) > _MOST_LEVELS
            )
            self._merged = np.r_[np.full(len(shares), len(labels) - 1), len(labels)]
            self._merged[common] = np.arange(len(common))
        self.labels = [*labels, "(blank)"]
        self.training_shares = np.bincount(self._merged, np.r_[shares, max(0, 1 - shares.sum())])

    def of(self, column: Array) -> Array:
        """Each encoded value's bin."""
        return np.asarray(self._merged[self._profile.bins_of(column, self._categorical)])

    def total(self, bins: Array, values: Array | None = None) -> Array:
        """The sum of `values` in each bin, or the count."""
        return np.bincount(bins, values, len(self.labels))


def moved(drifts: dict[str, Drift]) -> dict[str, float]:
    """The PSI of those that have moved, largest first."""
    ordered = sorted(drifts.items(), key=lambda item: -item[1].psi)
    return {name: drift.psi for name, drift in ordered if drift.exceeds(MOVED)}

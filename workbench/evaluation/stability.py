"""How far a feature's or a score's distribution has moved."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from ..arrays import Array
from ..metrics.diagnostics import population_stability
from ..metrics.proportions import Proportion
from .bins import Bins, FeatureBins
from .sample import Population

SHIFTED, STABLE = 0.25, 0.1
"""By custom, a PSI above the first is a shift, and one below the second is stable."""
_WORTH_NAMING = 0.05  # Of the rows. In a large file, far smaller moves are beyond chance too.
_FEATURES_LEVEL, _SCORE_LEVEL = 0.01, 0.0025
"""How often chance may name any of an unchanged population's features, or its score."""


class Drift(NamedTuple):
    """A change of distribution."""

    psi: float
    beyond_noise: float
    """The PSI, less what samples of these sizes give on average with no change."""
    readable: bool
    """Whether the samples are so large that chance alone would leave the PSI under `STABLE`."""
    move: str | None
    """Its clearest move in words, if any is beyond chance."""

    @property
    def is_shift(self) -> bool:
        """Whether it is both real and large."""
        return self.move is not None and self.beyond_noise > SHIFTED


def score_drift(then: Proportion, now: Proportion, edges: Sequence[str]) -> Drift:
    """From the shares of a score's bins in two samples. `edges` names the top of each bin but the last."""
    return _drift(Bins(edges), then, now, _SCORE_LEVEL)


def distributions(bins: Sequence[FeatureBins], members: Array, population: Population) -> list[Proportion]:
    """The shares of each feature's bins. `members` has each row's bin, with a column for each feature."""
    rows = population.effective_rows()
    masses = (
        feature.total(member, population.weight) for feature, member in zip(bins, members.T, strict=True)
    )
    return [Proportion(mass / mass.sum(), rows) for mass in masses]


def feature_drifts(
    bins: Sequence[FeatureBins], then: Sequence[Proportion], now: Sequence[Proportion]
) -> dict[str, Drift]:
    """Each feature's drift, from its `distributions` in two samples."""
    return {
        feature.name: _drift(feature, before, after, _FEATURES_LEVEL / len(bins))
        for feature, before, after in zip(bins, then, now, strict=True)
    }


def shifts_among(drifts: Mapping[str, Drift]) -> dict[str, str]:
    """The moves of those that have shifted, the largest first."""
    ordered = sorted(drifts.items(), key=lambda item: -item[1].psi)
    return {name: drift.move for name, drift in ordered if drift.move and drift.is_shift}


def _drift(bins: Bins, then: Proportion, now: Proportion, level: float) -> Drift:
    psi = population_stability(then.rate, now.rate)
    # With no change, PSI is about χ² × (1/n + 1/m).
    freedom, unit = max(1, int(np.count_nonzero(then.rate + now.rate)) - 1), 1 / then.rows + 1 / now.rows
    readable = bool(chdtri(freedom, 0.01) * unit < STABLE)
    return Drift(psi, float(psi - freedom * unit), readable, _clearest_move(bins, then, now, level))


def _clearest_move(bins: Bins, then: Proportion, now: Proportion, level: float) -> str | None:
    """Tests whether each of the bins' sets has grown. A PSI is no test: it means little on a few rows."""
    sets, words = bins.sets()
    before, after = sets @ then.rate, sets @ now.rate
    z = Proportion(after, now.rows).z_above(Proportion(before, then.rows))
    z[after - before < _WORTH_NAMING] = 0
    at = int(z.argmax())
    if z[at] < ndtri(1 - level / len(sets)):
        return None
    return f"{words[at]} in {after[at]:.0%} of rows, against {before[at]:.0%}"

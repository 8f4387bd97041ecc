"""Choosing features and their directions from one fit's training rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from ...arrays import Array, or_ones
from ..base import Constraints, Rows
from . import kernels
from .bins import FineBins

_LEAST_SHARE, _RIDGE, _RATE, _ROUNDS = 0.03, 2.0, 0.5, 2
_OWN_STRENGTH = 0.02
"""How much a feature's gain on its own counts. It settles the late picks, whose further gains are mostly noise."""
_TIMES_TO_TURN, _GAIN_TO_TURN = 1.5, 6.0
_PICKS_FOR_DIRECTIONS = 12


def choose(bins: FineBins, rows: Rows, given: Sequence[int], constraints: Constraints) -> dict[int, int]:
    """Forward selection: add the feature that best explains what those before it leave, and refit on BCE.

    A number takes the direction of its own trend, unless the other one clearly gains more beside the features before
    it, as a balance may beside a limit.

    Args:
        bins, rows: the training rows.
        given: the directions that the user has set, or 0.
        constraints: how many features to choose, and whether to find the other directions.

    Returns:
        The direction of each chosen feature, by its position. 0 is none.
    """
    model, count = _Additive(bins, rows), len(given)
    gains, every = model.gains(), np.arange(count)
    is_label = np.array([steps.level_bins is not None for steps in bins.steps])
    to_find = (np.array(given) == 0) & ~is_label & constraints.find_directions
    directions = np.where(to_find, np.where(gains[:, 2] >= gains[:, 0], 1, -1), given)
    directions[bins.by_rate] = 1

    def gain_of(ways: Array) -> Array:
        """A number with no direction may take whichever shape gains most."""
        return np.asarray(np.where((ways == 0) & ~is_label, gains.max(axis=1), gains[every, ways + 1]))

    limit, alone, chosen = constraints.max_features or count, gain_of(directions), list[int]()
    for _ in range(limit if limit < count else min(count, _PICKS_FOR_DIRECTIONS)):
        if chosen:
            model.refit(chosen, directions[chosen])
            gains = model.gains()
        kept = gain_of(directions)
        turned = np.where(to_find, gain_of(-directions) / _TIMES_TO_TURN - _GAIN_TO_TURN, -np.inf)
        merit = np.maximum(kept, turned) + _OWN_STRENGTH * alone
        merit[chosen] = -np.inf
        chosen.append(best := int(merit.argmax()))
        if turned[best] > kept[best]:
            directions[best] *= -1
    return {
        at: 0 if is_label[at] else int(directions[at]) for at in (chosen if limit < count else range(count))
    }


class _Additive:
    """Boosted stumps on BCE, over the features chosen so far."""

    def __init__(self, bins: FineBins, rows: Rows) -> None:
        self.bins, self.y, self.weight = bins, rows.y, or_ones(rows.weight, len(rows.y))
        self.cuttable, self.values = bins.cuttable(_LEAST_SHARE), np.zeros(bins.shares.shape)
        self.margin = np.full(len(self.y), logit(np.average(self.y, weights=self.weight)))

    def gains(self) -> Array:
        return kernels.gains(self.bins.member, self.bins.ordered, self.cuttable, *self._terms(), _RIDGE)

    def refit(self, chosen: list[int], directions: Array) -> None:
        values = self.values[chosen]
        binned = self.bins.member[chosen], self.bins.ordered[chosen], self.cuttable[chosen]
        for _ in range(_ROUNDS):
            no_shapes = np.zeros(values.shape)
            kernels.boost_round(
                *binned, directions, no_shapes, *self._terms(), values, self.margin, _RATE, _RIDGE
            )
        self.values[chosen] = values

    def _terms(self) -> tuple[Array, Array]:
        p = expit(self.margin)
        return self.weight * (p - self.y), self.weight * p * (1 - p)

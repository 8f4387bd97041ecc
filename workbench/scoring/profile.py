"""What a model remembers of a feature's training values. Only aggregates: no row can be rebuilt from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

STAND_INS = 12
_TIMES_USUAL, _SMALL_BIN = 3, 0.15


@dataclass(frozen=True)
class Profile:
    """A feature's range, its share of blanks and its distribution."""

    rows: int
    blank: float
    """The share of empty cells."""
    rare: float
    """The share of labels that too few borrowers had, which the model took for missing."""
    shares: Sequence[float]
    """Of all rows: in each of a number's bins, or at each of a category's levels."""
    edges: Sequence[float] = ()
    """A number's bins, by the upper edges of all but the last. Each holds about a tenth of the values."""
    low: float = 0.0
    high: float = 0.0
    stand_ins: Sequence[float] = ()
    """Evenly spaced quantiles, given if training had too few blanks to learn from.

    A blank is then scored as the mean margin over these, which favours no value.
    """

    def bins_of(self, column: NDArray[Any], categorical: bool) -> NDArray[np.int64]:
        """Each value's position in `shares`. Blanks and unseen labels get the position after the last."""
        if categorical:
            return np.where(column >= 0, column, len(self.shares)).astype(np.int64)
        return np.where(
            np.isnan(column), len(self.shares), np.searchsorted(np.array(self.edges, np.float32), column)
        )

    def plausible(self) -> tuple[float, float]:
        """The limits beyond which a number is far out of range.

        They lie outside the range by the spread of the middle 80%, and nearer for a positive amount: a
        tenth of its lowest value means another unit.
        """
        spread = (self.edges[-1] - self.edges[0] if self.edges else 0) or self.high - self.low
        return max(self.low - spread, self.low / 10 if self.low >= 10 else -np.inf), self.high + spread

    def usual_size(self) -> tuple[float, float]:
        """A third of a number's 10th percentile, and three times its 90th.

        Few positive values lay outside these in training, so a column that mostly does is in another unit.
        """
        if not self.edges or self.edges[-1] <= 0:
            return 0.0, np.inf
        # Where many rows share the highest value, the last edge is far below the 90th percentile.
        top = self.edges[-1] if self.shares[-1] <= _SMALL_BIN else self.high
        return self.edges[0] / _TIMES_USUAL, top * _TIMES_USUAL

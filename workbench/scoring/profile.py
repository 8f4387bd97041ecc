"""What a model remembers of a feature's training values. Only aggregates: no row can be rebuilt from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

SMALLEST_PART = 0.005
"""A kind of row that is rarer than this in training is not taken for a segment of the portfolio."""
_TIMES_USUAL, _SMALL_BIN = 3, 0.15


@dataclass(frozen=True)
class Profile:
    """A feature's range, its share of blanks and its distribution. Shares are weighted, if the rows were."""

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
    """What a blank is scored as, if training had too few blanks to learn from: the median or the commonest label.

    A model of format 2 has twelve, and scores a blank as the mean margin over them.
    """
    blank_shift: float = 0.0
    """What a blank adds to the stand-in's margin, so that on average it changes no margin."""
    code_shares: Sequence[float] = ()
    """Of all rows, at each special code. A model of format 2 has none, and counts its codes in the bins."""
    tails: Sequence[float] = ()
    """The values that only `SMALLEST_PART` of the amounts lie below, and above."""

    def plausible(self) -> tuple[float, float]:
        """The limits beyond which a number is far out of range.

        They lie outside the range by the spread of the middle 80%, and nearer for a positive amount: a
        tenth of its lowest value means another unit.
        """
        spread = (self.edges[-1] - self.edges[0] if self.edges else 0) or self.high - self.low
        return max(self.low - spread, self.low / 10 if self.low >= 10 else -math.inf), self.high + spread

    def usual_size(self) -> tuple[float, float]:
        """A third of a number's 10th percentile, and three times its 90th; or its tails, if those reach further.

        Hardly any positive value lay outside these in training, so a column that mostly does is in another unit.
        """
        if not self.edges or self.edges[-1] <= 0:
            return 0.0, math.inf
        # Where many rows share the highest value, the last edge is far below the 90th percentile.
        top = self.edges[-1] if self.shares[-1] <= _SMALL_BIN else self.high
        lowest, highest = self.tails or (self.low, self.high)
        return min(self.edges[0] / _TIMES_USUAL, lowest), max(top * _TIMES_USUAL, highest)

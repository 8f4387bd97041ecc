"""The map from a model's margin to a calibrated probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit


@dataclass(frozen=True)
class Calibrator:
    """Log-odds as a strictly increasing broken line through the knots, continued straight at both ends."""

    knots: Sequence[float]
    log_odds: Sequence[float]

    def calibrated_log_odds(self, margin: NDArray[Any]) -> NDArray[np.float64]:
        """The log-odds of bad at each margin."""
        knots, heights, slopes = self._pieces
        piece = knots[1:-1].searchsorted(margin)
        return np.asarray(heights[piece] + slopes[piece] * (margin - knots[piece]))

    def __call__(self, margin: NDArray[Any]) -> NDArray[np.float64]:
        """The probability of bad at each margin."""
        return np.asarray(expit(self.calibrated_log_odds(margin)))

    @cached_property
    def _pieces(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        return np.asarray(self.knots), np.asarray(self.log_odds), np.diff(self.log_odds) / np.diff(self.knots)

"""The map from a booster's margin to a calibrated probability."""

from collections.abc import Sequence
from dataclasses import dataclass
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
        knots, heights = np.asarray(self.knots), np.asarray(self.log_odds)
        piece = np.searchsorted(knots[1:-1], margin)
        slopes = np.diff(heights) / np.diff(knots)
        return np.asarray(heights[piece] + slopes[piece] * (margin - knots[piece]))

    def __call__(self, margin: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(expit(self.calibrated_log_odds(margin)))

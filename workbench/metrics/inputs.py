"""The checks shared by every public function of labels, scores and weights."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import WorkbenchError


def checked(y: ArrayLike, score: ArrayLike, weight: ArrayLike | None) -> tuple[Array, Array, Array | None]:
    """Labels as booleans, scores as floats and weights as float64, all one-dimensional and equally long."""
    labels, scores = np.asarray(y), np.asarray(score)
    if scores.dtype != np.float32:
        scores = scores.astype(np.float64, copy=False)
    if labels.ndim != 1 or labels.shape != scores.shape or not labels.size:
        raise WorkbenchError(
            f"Labels and scores must be non-empty, one-dimensional and equally long, "
            f"but their shapes are {labels.shape} and {scores.shape}."
        )
    bad = labels == 1
    if np.count_nonzero(bad) + np.count_nonzero(labels == 0) != labels.size:
        raise WorkbenchError("Labels must be 0 (good) or 1 (bad). Recode them first.")
    if not np.isfinite(scores).all():
        raise WorkbenchError("Scores must be finite. Remove the NaN and infinite ones.")
    return bad, scores, checked_weight(weight, labels.size)


def checked_weight(weight: ArrayLike | None, rows: int) -> Array | None:
    """Sample weights as float64, or None if there are none."""
    if weight is None:
        return None
    weights = np.asarray(weight, dtype=np.float64)
    if weights.shape != (rows,):
        raise WorkbenchError(f"Give one sample weight for each of the {rows} rows, not {weights.shape}.")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise WorkbenchError("Sample weights must be finite, non-negative and not all zero.")
    return weights

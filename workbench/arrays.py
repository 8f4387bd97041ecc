"""The array type, and helpers for a column that may be absent, as weights and groups are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def take(column: Array | None, rows: Array) -> Array | None:
    """Select rows of an optional column."""
    return None if column is None else column[rows]


def or_ones(weight: Array | None, rows: int) -> Array:
    """The weights, or a 1 for each row if there are none."""
    return np.ones(rows) if weight is None else weight


def distinct(numbers: Array) -> Array:
    """What `np.unique` gives for whole numbers. It hashes them, which on millions is far slower than sorting."""
    ordered = np.sort(numbers)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])

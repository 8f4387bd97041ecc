"""The columns that a model reads, and their encoding into the matrix that a booster sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError
from .cells import Decimals, has_percent_sign, to_labels, to_numbers
from .names import Columns

_LARGEST = 1e37  # Boosters refuse infinity, and halfway points between values must fit in float32.


@dataclass(frozen=True)
class Feature:
    name: str
    levels: Sequence[str] | None = None
    """A category's labels, in the order of their codes. None for a number."""
    missing: Sequence[str] = ()
    """Special values that mean missing."""
    fraction: bool = False
    """Trained on plain values within ±1, so that a cell such as 13.5% would be on another scale."""


def to_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.asarray(np.clip(values, -_LARGEST, _LARGEST) + 0.0, np.float32)  # Adding 0 turns −0 into 0.


def recode(codes: NDArray[Any], old: Sequence[str], new: Sequence[str]) -> NDArray[np.float32]:
    """Codes into `old` as codes into `new`. Unknown labels, like −1, become missing."""
    position = {level: code for code, level in enumerate(new)}
    lookup = np.array([*(position.get(level, np.nan) for level in old), np.nan], np.float32)
    return np.asarray(lookup[codes])


def encode(
    table: Any, features: Sequence[Feature], decimals: Decimals, first_row: int = 0
) -> NDArray[np.float32]:
    positions = Columns(table.column_names).require_all([feature.name for feature in features])
    matrix = np.empty((table.num_rows, len(features)), np.float32)
    for index, (feature, position) in enumerate(zip(features, positions, strict=True)):
        column = table.column(position)
        if feature.levels is not None:
            matrix[:, index] = recode(*to_labels(column, feature.name, feature.missing), feature.levels)
        elif feature.fraction and has_percent_sign(column):
            raise WorkbenchError(
                f"Column {feature.name!r} has percent signs, but the model was trained on plain values "
                "within ±1. Write it as in the training data, such as 0.135 for 13.5%."
            )
        else:
            matrix[:, index] = to_float32(
                to_numbers(column, feature.name, decimals, feature.missing, first_row)
            )
    return matrix

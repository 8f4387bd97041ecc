"""The columns that a model reads, and their encoding into the matrix that a booster sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError
from .cells import Decimals, detect_decimals, has_percent_sign, to_labels, to_numbers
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
    """Trained on plain values mostly within ±1, so that a cell such as 13.5% would be on another scale."""
    percent: bool = False
    """Trained on cells such as 13.5%, so that 0.135 would be on another scale."""
    decimal_comma: bool = False
    """Trained on text with decimal commas, so that 1.234 or 1,234 is in doubt without another clue."""


def mostly_fractions(values: NDArray[np.float64]) -> bool:
    sizes = np.abs(values)
    return bool(np.count_nonzero((sizes > 0) & (sizes <= 1)) > np.count_nonzero(sizes > 1))


def to_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.asarray(np.clip(values, -_LARGEST, _LARGEST) + 0.0, np.float32)  # Adding 0 turns −0 into 0.


def recode(codes: NDArray[Any], old: Sequence[str], new: Sequence[str]) -> NDArray[np.float32]:
    """Codes into `old` as codes into `new`. Unknown labels, like −1, become missing."""
    position = {level: code for code, level in enumerate(new)}
    lookup = np.array([*(position.get(level, np.nan) for level in old), np.nan], np.float32)
    return np.asarray(lookup[codes])


def _with_columns(table: Any, features: Sequence[Feature]) -> list[tuple[Feature, Any]]:
    positions = Columns(table.column_names).require_all([feature.name for feature in features])
    return [(feature, table.column(at)) for feature, at in zip(features, positions, strict=True)]


def decimals_for(table: Any, features: Sequence[Feature], default: Decimals) -> Decimals:
    """The table's decimal mark. Columns that the model does not read as numbers have no say."""
    if not default.declared and any(feature.decimal_comma for feature in features):
        default = Decimals(",")
    numbers = [column for feature, column in _with_columns(table, features) if feature.levels is None]
    return detect_decimals(numbers, default)


def encode(
    table: Any, features: Sequence[Feature], decimals: Decimals, first_row: int = 0
) -> NDArray[np.float32]:
    matrix = np.empty((table.num_rows, len(features)), np.float32)
    for index, (feature, column) in enumerate(_with_columns(table, features)):
        if feature.levels is not None:
            matrix[:, index] = recode(*to_labels(column, feature.name, feature.missing), feature.levels)
        else:
            values = to_numbers(column, feature.name, decimals, feature.missing, first_row)
            _require_same_scale(feature, column, values)
            matrix[:, index] = to_float32(values)
    return matrix


def _require_same_scale(feature: Feature, column: Any, values: NDArray[np.float64]) -> None:
    if feature.fraction and has_percent_sign(column):
        raise WorkbenchError(
            f"Column {feature.name!r} has percent signs, but the model was trained on plain values "
            "within ±1. Write it as in the training data, such as 0.135 for 13.5%."
        )
    if feature.percent and not has_percent_sign(column) and mostly_fractions(values):
        raise WorkbenchError(
            f"Column {feature.name!r} has plain values within ±1, but the model was trained on percentages. "
            "Write it as in the training data, as text such as 13.5% for 0.135."
        )

"""The columns that a model reads, and their cells as a matrix of numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError
from .cells import (
    BLANKS,
    Decimals,
    code_values,
    detect_decimals,
    has_percent_sign,
    to_numbers,
    with_plain_text,
)
from .labels import label_or_none, to_labels
from .names import Columns
from .profile import Profile

_LARGEST = 1e37  # Boosters refuse infinity, and halfway points between values must fit in float32.
UNSEEN = -1.0
"""The code of a label that is not among a feature's levels."""


@dataclass(frozen=True)
class Feature:
    """One column, and how its cells are read."""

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
    codes: Sequence[float] = ()
    """A number's special codes, such as −7, −8 and −9. The model tells them apart, and takes none for an amount."""
    header: str | None = None
    """The training table's header as it was typed, if that had odd whitespace."""
    profile: Profile | None = None
    """The values in training. A model of format 1 has none."""

    @cached_property
    def _code_of(self) -> dict[str, float]:
        # An exact spelling comes first, since a model of format 1 may hold both Rent and RENT.
        exact = {level: float(code) for code, level in enumerate(self.levels or ())}
        return {level.casefold(): code for level, code in exact.items()} | exact

    def code(self, label: str | None) -> float:
        """A label's position in `levels`, whatever its case; NaN for no label; or `UNSEEN`."""
        if label is None:
            return math.nan
        found = self._code_of.get(label)
        return self._code_of.get(label.casefold(), UNSEEN) if found is None else found


def mostly_fractions(values: NDArray[np.float64]) -> bool:
    """Whether more of the values that are not 0 lie within ±1 than beyond."""
    sizes = np.abs(values)
    return bool(np.count_nonzero((sizes > 0) & (sizes <= 1)) > np.count_nonzero(sizes > 1))


def to_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """Values as the boosters hold them."""
    finite = np.minimum(np.maximum(values, -_LARGEST), _LARGEST)
    return np.asarray(finite + 0.0, np.float32)  # Adding 0 turns −0 into 0.


def decimals_for(table: Any, features: Sequence[Feature], default: Decimals) -> Decimals:
    """The table's decimal mark. Columns that the model does not read as numbers have no say."""
    if not default.declared and any(feature.decimal_comma for feature in features):
        default = Decimals(",")
    numbers = [column for feature, column in _with_columns(table, features) if feature.levels is None]
    return detect_decimals(numbers, default)


def encode(
    table: Any, features: Sequence[Feature], decimals: Decimals, first_row: int = 0
) -> NDArray[np.float32]:
    """Read the features from an Arrow table.

    Args:
        table: it may have other columns too, in any order.
        features: the columns to read.
        decimals: the table's decimal mark.
        first_row: how many data rows come before these, for messages.

    Returns:
        A column for each feature: numbers as they are, labels as `Feature.code` gives them, NaN where missing.
    """
    matrix = np.empty((table.num_rows, len(features)), np.float32)
    for index, (feature, column) in enumerate(_with_columns(table, features)):
        if feature.levels is not None:
            positions, labels = to_labels(column, feature.name, feature.missing, any_case=False)
            matrix[:, index] = np.array([*map(feature.code, labels), np.nan])[positions]
        else:
            values = to_numbers(column, feature.name, decimals, feature.missing, first_row)
            _require_same_scale(feature, column, values)
            matrix[:, index] = to_float32(values)
    return matrix


def encode_plain_row(row: Mapping[Any, Any], features: Sequence[Feature]) -> NDArray[np.float32] | None:
    """What `encode` gives for one row, at a fraction of its cost. None unless every header and cell is plain."""
    values = []
    try:
        for feature in features:
            cell = row[feature.name]
            if cell is None or cell != cell:
                values.append(math.nan)
            elif feature.levels is None:
                values.append(_plain_number(feature, cell))
            elif isinstance(cell, str):
                values.append(feature.code(label_or_none(cell, feature.missing)))
            else:
                return None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return to_float32(np.array([values]))


def _plain_number(feature: Feature, cell: Any) -> float:
    if isinstance(cell, str):
        if cell in BLANKS:
            return math.nan
        if (
            feature.decimal_comma
            or "_" in cell
            or not cell.isascii()
            or feature.percent != cell.endswith("%")
        ):
            raise ValueError(cell)
        cell = cell.removesuffix("%")
    elif feature.percent or type(cell) not in (int, float, bool, np.float64, np.int64):
        raise TypeError(cell)
    value = float(cell)
    return math.nan if feature.missing and value in code_values(tuple(feature.missing)) else value


def _with_columns(table: Any, features: Sequence[Feature]) -> list[tuple[Feature, Any]]:
    positions = Columns(table.column_names).require_all([feature.name for feature in features])
    return [
        (feature, with_plain_text(table.column(at), feature.name))
        for feature, at in zip(features, positions, strict=True)
    ]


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

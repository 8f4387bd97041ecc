"""How one column is read. It is decided once, from the training table, and then only applied."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .labels import label
from .numbers import TAG_UNIT, Values, code_values
from .profile import Profile

Matrix = NDArray[np.float32]
"""Encoded rows: amounts as they are, labels as positions, special codes as `code_marker`s, and NaN for blanks."""

UNSEEN = -1.0
"""The position of a label that is not among a feature's levels."""
LARGEST = 1e37
"""Amounts are clipped to this size. Boosters refuse infinity, and what lies beyond is left for the codes."""
_FIRST_MARKER, _MARKER_STEP = -2e37, -1e35

Storage = Literal["text", "number", "boolean", "float32", "decimal"]
"""The type that the training column has, or gets when a database loads it."""
Hazard = Literal["same_value", "dates", "duration", "dotted_thousands", "read_as_blank", "declared_missing"]
"""Why a database that loads the training column would lose or change what its cells mean."""


@dataclass(frozen=True)
class Feature:
    """One column, and how its cells are read."""

    name: str
    levels: Sequence[str] | None = None
    """A category's labels, in the order of their positions. None for a number."""
    missing: Sequence[str] = ()
    """Values that are read as blanks."""
    fraction: bool = False
    """Trained on plain values mostly within ±1, so that a cell such as 13.5% would be on another scale."""
    percent: bool = False
    """Trained on cells such as 13.5%, so that 0.135 would be on another scale."""
    decimal_comma: bool = False
    """Trained on text with decimal commas."""
    codes: Sequence[float | str] = ()
    """A number's special codes, such as −7, 9999 or Stata's ".a". The model takes none of them for an amount."""
    header: str | None = None
    """The training table's header as it was typed, if that had odd whitespace."""
    profile: Profile | None = None
    """The values in training. A model of format 1 has none."""
    whole: bool = False
    """Trained on whole numbers only."""
    currency: str | None = None
    """The currency that the training cells were marked with."""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    """The label that each stored value stood for in a SAS, Stata or SPSS training file."""
    rounded_codes: bool = False
    """Whether values are rounded to float32 before they are compared with the codes, as format 2 did."""
    boundaries: Sequence[float] = ()
    """A scorecard's edges. A value just below one stays below it in float32, as it would when scored by hand."""
    spellings: Mapping[str, str | None] = field(default_factory=dict, compare=False)
    """What some cells mean, exactly as training had them or as a database would hold those.

    A category's are each a level. A number's are the words that are "true", "false", or None for a blank.
    """
    stored_as: Storage = field(default="text", compare=False)
    hazard: Hazard | None = field(default=None, compare=False)

    def position(self, text: str | None) -> float:
        """A label's position in `levels`, whatever its case; NaN for no label; or `UNSEEN`."""
        if text is None:
            return math.nan
        found = self._positions.get(text)
        return self._positions.get(text.casefold(), UNSEEN) if found is None else found

    def encode(self, values: Values, rounded: bool = False) -> Matrix:
        """Numbers as a model holds them. `rounded` says that they were stored as float32."""
        encoded, rounded = to_float32(values), rounded or self.stored_as == "float32"
        encoded[values <= TAG_UNIT] = np.nan
        encoded[values == -np.inf] = -LARGEST
        for edge in () if rounded else self.boundaries:
            encoded[(encoded == np.float32(edge)) & (values < edge)] = np.nextafter(np.float32(edge), -np.inf)
        for value in code_values(tuple(self.missing)):
            encoded[(values == value) | (rounded & (values == float(np.float32(value))))] = np.nan
        for position, value in enumerate(code_values(tuple(self.codes))):
            if (rounded or self.rounded_codes) and value > TAG_UNIT:
                encoded[to_float32(values) == np.float32(value)] = code_marker(position)
            else:
                encoded[values == value] = code_marker(position)
        return encoded

    def decode(self, column: Matrix) -> Matrix:
        """An encoded column with each code's own value in place of its marker."""
        if not self.codes:
            return column
        values = to_float32(np.array([np.nan, *code_values(tuple(self.codes))]))
        which = code_numbers(column)
        return np.where(which > 0, values[which], column)

    @cached_property
    def _positions(self) -> dict[str, float]:
        exact = {level: float(position) for position, level in enumerate(self.levels or ())}
        by_value = {value: exact[level] for value, level in self.value_labels.items() if level in exact}
        by_spelling = {
            label(cell).casefold(): exact[level] for cell, level in self.spellings.items() if level in exact
        }
        # An exact spelling wins, since a model of format 1 may hold both Rent and RENT.
        return (
            by_spelling | by_value | {level.casefold(): position for level, position in exact.items()} | exact
        )


def code_marker(position: int) -> np.float32:
    """What stands for a feature's code in a `Matrix`. The code itself may not fit in float32, as 999999998 does not."""
    return np.float32(_FIRST_MARKER + position * _MARKER_STEP)


def is_code(encoded: NDArray[Any]) -> NDArray[np.bool_]:
    """Which encoded cells hold a special code."""
    return np.asarray(encoded < -1.5 * LARGEST)


def code_numbers(encoded: NDArray[Any]) -> NDArray[np.intp]:
    """Which code each encoded cell holds, counted from 1; or 0 for an amount or a blank."""
    numbers, coded = np.zeros(encoded.shape, np.intp), is_code(encoded)
    numbers[coded] = 1 + np.rint((encoded[coded] - _FIRST_MARKER) / _MARKER_STEP)
    return numbers


def code_name(code: float | str) -> str:
    """A code as people write it."""
    return code if isinstance(code, str) else f"{code:.15g}"


def mostly_fractions(values: Values) -> bool:
    """Whether more of the values that are not 0 lie within ±1 than beyond."""
    sizes = np.abs(values)
    return bool(np.count_nonzero((sizes > 0) & (sizes <= 1)) > np.count_nonzero(sizes > 1))


def to_float32(values: Values) -> Matrix:
    """Amounts as the boosters hold them."""
    finite = np.minimum(np.maximum(values, -LARGEST), LARGEST)
    return np.asarray(finite + 0.0, np.float32)  # Adding 0 turns −0 into 0.

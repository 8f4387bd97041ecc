"""Applying the features' readings to a table.

A cell's value follows from the cell, its feature and the file's dialect. Other rows can get a file refused, but can
never change that value.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import WorkbenchError
from .features import UNSEEN, Feature, Matrix, mostly_fractions, to_float32
from .labels import distinct_cells, label_or_none
from .names import Columns
from .numbers import (
    BLANKS,
    MARK_NAMES,
    OTHER_MARK,
    Mask,
    Parsed,
    Values,
    code_values,
    parse,
    plain_numbers,
    typed_numbers,
)
from .text import Codebook, as_text

_TIMES_THE_LARGEST = 3


class Dialect(NamedTuple):
    """The decimal mark that a file's format suggests, if any, or that the user has declared."""

    mark: str | None = None
    declared: bool = False


class Encoder:
    """Encodes one file, a batch after another.

    Attributes:
        rows: how many it has encoded.
        new_labels: for each feature's name, up to two labels that training never saw.
    """

    def __init__(self, features: Sequence[Feature], dialect: Dialect) -> None:
        self.features, self.dialect, self.rows = features, dialect, 0
        self.new_labels: dict[str, set[str]] = {}
        # The first cell to use each mark, among the features that were trained with a decimal comma or not.
        self._marks: dict[bool, dict[str, str]] = {False: {}, True: {}}
        self._currencies = {feature.name: feature.currency for feature in features}

    def encode(self, table: Any) -> Matrix:
        """The features of an Arrow table, which may have other columns too, in any order."""
        positions = Columns(table.column_names).require_all([feature.name for feature in self.features])
        matrix = np.empty((table.num_rows, len(self.features)), np.float32)
        for index, (feature, at) in enumerate(zip(self.features, positions, strict=True)):
            matrix[:, index] = self.encode_column(feature, table.column(at), Codebook.of(table.field(at)))
        self.rows += table.num_rows
        return matrix

    def encode_column(self, feature: Feature, column: Any, codebook: Codebook) -> Matrix:
        """One feature's cells."""
        if feature.levels is not None:
            return self._positions(feature, column, codebook)
        values = self.numbers(feature, column)
        encoded = feature.encode(values, rounded=column.type == pa.float32())
        if codebook.missing:
            unknown = set(code_values(tuple(codebook.missing))) - set(code_values(tuple(feature.codes)))
            encoded[np.isin(values, list(unknown))] = np.nan
        return encoded

    def numbers(self, feature: Feature, column: Any) -> Values:
        """A number column's values, NaN where blank. A cell that disagrees with the feature is refused."""
        values = typed_numbers(column)
        if values is None:
            column = as_text(column, feature.name)
            if self._expected_mark(feature) != "." or (values := plain_numbers(column)) is None:
                return self._parsed(feature, column)
            self._note_mark(feature, ".", column, np.abs(values - np.rint(values.clip(-1e300, 1e300))) > 0)
        self._require_same_scale(feature, column, values, np.zeros(len(values), bool))
        return values

    def _positions(self, feature: Feature, column: Any, codebook: Codebook) -> Matrix:
        rows, cells = distinct_cells(column, feature.name)
        positions = []
        for cell in cells:
            label = label_or_none(cell, feature.missing)
            position = feature.position(label)
            if label is not None and label in codebook.labels:
                labelled = feature.position(label_or_none(codebook.labels[label], feature.missing))
                # A model that was trained on the bare values knows none of the file's labels.
                position = labelled if labelled != UNSEEN or feature.value_labels else position
            if position == UNSEEN and label and len(self.new_labels.setdefault(feature.name, set())) < 2:
                self.new_labels[feature.name].add(label.casefold())
            positions.append(position)
        return np.array(positions, np.float32)[rows]

    def _expected_mark(self, feature: Feature) -> str | None:
        """The mark that settles a cell such as 1,200. None if the file's format and training do not agree on one."""
        if self.dialect.declared:
            return self.dialect.mark
        trained = "," if feature.decimal_comma else "."
        return trained if trained == (self.dialect.mark or ".") else None

    def _parsed(self, feature: Feature, text: Any) -> Values:
        parsed = parse(text, [word for word in feature.missing if math.isnan(code_values((word,))[0])])
        if parsed.stray.any():
            raise WorkbenchError(
                f"Column {feature.name!r} holds numbers, but {parsed.stray.sum():,} of its cells do not, first "
                f"{self._cell(text, parsed.stray)}. Correct them, or leave them blank."
            )
        uses = self._marks_used(feature, text, parsed)
        for mark, cells in uses.items():
            self._note_mark(feature, mark, text, cells)
        self._require_same_currency(feature, text, parsed)
        values = np.where(uses[","], parsed.by_mark[","], parsed.by_mark["."])
        self._require_same_scale(feature, text, values, parsed.percent)
        return values

    def _marks_used(self, feature: Feature, text: Any, parsed: Parsed) -> dict[str, Mask]:
        """The cells whose value depends on each mark."""
        uses = {mark: parsed.only(mark) for mark in OTHER_MARK}
        expected, in_doubt = self._expected_mark(feature), parsed.ambiguous
        fits = {mark: _like_training(feature, values) for mark, values in parsed.by_mark.items()}
        if expected is not None:
            if self.dialect.declared and (others := uses[OTHER_MARK[expected]]).any():
                raise WorkbenchError(
                    f"Column {feature.name!r} has {self._cell(text, others)}, which is no number with "
                    f"{MARK_NAMES[expected]}. Correct it, or give the command the other `--decimal`."
                )
            settled = in_doubt
            if not self.dialect.declared:  # Semicolons only hint at commas, so the column may overrule them.
                settled = in_doubt & (~parsed.dotted if expected == "." else fits[","])
            uses[expected] |= settled
            in_doubt = in_doubt & ~settled
        if (unsettled := in_doubt & (fits["."] == fits[","])).any():
            point, comma = (values[unsettled.argmax()] for values in parsed.by_mark.values())
            raise WorkbenchError(
                f"Column {feature.name!r} is ambiguous: {self._cell(text, unsettled)} could be {point:g} or "
                f"{comma:g}. Pass numbers, not text, or give the command `--decimal .` or `--decimal ,`."
            )
        return {mark: cells | (in_doubt & fits[mark]) for mark, cells in uses.items()}

    def _note_mark(self, feature: Feature, mark: str, text: Any, cells: Mask) -> None:
        """Refuse a file that uses both marks where training used one. Either kind of cell may then be misread."""
        seen = self._marks[feature.decimal_comma]
        if mark in seen or not cells.any():
            return
        seen[mark] = f"{self._cell(text, cells)} of column {feature.name!r}"
        if len(seen) > 1:
            usual = self._expected_mark(feature) or next(iter(seen))
            odd = OTHER_MARK[usual]
            raise WorkbenchError(
                f"The cell {seen[odd]} is written with {MARK_NAMES[odd]}, and other cells are read with "
                f"{MARK_NAMES[usual]}. Correct it, or if the whole file is written so, give the command "
                f"`--decimal {odd}`."
            )

    def _require_same_currency(self, feature: Feature, text: Any, parsed: Parsed) -> None:
        for currency, row in parsed.currencies.items():
            usual = self._currencies[feature.name] = self._currencies[feature.name] or currency
            if currency != usual:
                raise WorkbenchError(
                    f"Column {feature.name!r} is in {usual}, but {self._cell(text, row)} is in {currency}. "
                    "Convert the amounts to one currency."
                )

    def _require_same_scale(self, feature: Feature, column: Any, values: Values, percent: Mask) -> None:
        if feature.fraction and percent.any():
            raise WorkbenchError(
                f"Column {feature.name!r} has {self._cell(column, percent)}, but the model was trained on plain "
                "values within ±1. Write it as in the training data, such as 0.135 for 13.5%."
            )
        if feature.percent and mostly_fractions(values[~percent]):
            small = ~percent & (values != 0) & (np.abs(values) <= 1)
            raise WorkbenchError(
                f"Column {feature.name!r} has {self._cell(column, small)}, but the model was trained on "
                "percentages. Write it as in the training data, as text such as 13.5% for 0.135."
            )

    def _cell(self, column: Any, where: Mask | int) -> str:
        row = where if isinstance(where, int) else int(where.argmax())
        return f"{str(column[row])[:40]!r} in data row {self.rows + row + 1:,}"


def encode_plain_row(row: Mapping[Any, Any], features: Sequence[Feature]) -> Matrix | None:
    """What `Encoder` gives for one row, at a fraction of its cost. None unless every header and cell is plain."""
    values = []
    try:
        for feature in features:
            cell = row[feature.name]
            if cell is None or cell != cell:
                values.append(math.nan)
            elif feature.levels is None:
                values.append(_plain_number(feature, cell))
            elif isinstance(cell, str):
                values.append(feature.position(label_or_none(cell, feature.missing)))
            else:
                return None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    matrix = to_float32(np.array([values]))
    for at, feature in enumerate(features):
        if feature.levels is None and (feature.codes or feature.missing or feature.boundaries):
            matrix[:, at] = feature.encode(np.array([values[at]]))
    return matrix


def _plain_number(feature: Feature, cell: Any) -> float:
    if not isinstance(cell, str):
        if feature.percent or type(cell) not in (int, float, bool, np.float64, np.int64):
            raise TypeError(cell)
        return float(cell)
    if cell in BLANKS:
        return math.nan
    if feature.decimal_comma or "_" in cell or not cell.isascii() or feature.percent != cell.endswith("%"):
        raise ValueError(cell)
    return float(cell.removesuffix("%"))


def _like_training(feature: Feature, values: Values) -> Mask:
    """Which values are of a size that the feature has had, and whole if all its values were."""
    if feature.profile is None:
        return np.ones(len(values), bool)
    largest = max(-feature.profile.low, feature.profile.high)
    fits = (np.abs(values) < 1000) | (np.abs(values) <= _TIMES_THE_LARGEST * largest)
    return np.asarray(fits & (values == np.rint(values)) if feature.whole else fits)

"""One column of a training table, as a feature."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..scoring.cells import (
    Decimals,
    code_values,
    has_percent_sign,
    is_text,
    looks_numeric,
    plain_numbers,
    to_numbers,
)
from ..scoring.features import Feature, mostly_fractions
from ..scoring.labels import label_or_none, to_labels


def read_feature(
    column: Any,
    name: str,
    decimals: Decimals,
    missing: Sequence[str] = (),
    categorical: bool | None = None,
) -> tuple[Feature, Array]:
    """Decide how a column is read, and read it.

    Args:
        column: an Arrow column.
        name: its header.
        decimals: the table's decimal mark.
        missing: codes that mean missing. If the column holds several, the model tells them apart.
        categorical: whether it holds labels. None lets the cells decide.

    Returns:
        The feature, and its values: numbers or codes into its levels, NaN where missing.
    """
    plain = plain_numbers(column) if not categorical and is_text(column) and decimals.mark == "." else None
    if plain is not None and not missing:
        return Feature(name, fraction=mostly_fractions(plain)), plain
    if categorical or (categorical is None and not looks_numeric(column, missing)):
        return _read_category(column, name, missing)
    numeric = dict(zip(missing, code_values(tuple(missing)), strict=True))
    present = {}
    if len(missing) > 1:
        as_typed = to_numbers(column, name, decimals, [code for code in missing if np.isnan(numeric[code])])
        present = {
            code: value
            for code, value in numeric.items()
            if (as_typed.astype("f") == np.float32(value)).any()
        }
    codes = sorted({*present.values()})
    missing = [code for code in missing if len(codes) < 2 or code not in present]
    values = to_numbers(column, name, decimals, missing)
    percent, comma = has_percent_sign(column), is_text(column) and decimals.mark == ","
    feature = Feature(name, None, missing, not percent and mostly_fractions(values), percent, comma)
    return replace(feature, codes=codes if len(codes) > 1 else ()), values


def read_incumbent(
    column: Any, name: str, decimals: Decimals, missing: Sequence[str]
) -> tuple[Feature, Array]:
    """An existing score or grade. The levels of an ordered pandas category keep their order."""
    ordered = pa.types.is_dictionary(column.type) and column.type.ordered
    feature, values = read_feature(column, name, decimals, missing, None)
    if feature.codes:  # A score's codes are all kinds of blank.
        return replace(feature, missing=missing, codes=()), to_numbers(column, name, decimals, missing)
    if feature.levels is None:
        return feature, values
    if ordered:
        given = [label_or_none(str(level)) for level in column.combine_chunks().dictionary.to_pylist()]
        order = sorted(feature.levels, key=lambda level: given.index(level) if level in given else len(given))
    else:
        order = sorted(feature.levels, key=_naturally)
    arranged = replace(feature, levels=order)
    lookup = np.array([*map(arranged.code, feature.levels), np.nan])
    return arranged, lookup[np.fmin(values, len(order)).astype(np.intp)]


def _read_category(column: Any, name: str, missing: Sequence[str]) -> tuple[Feature, Array]:
    if len(missing) > 1:
        levels = to_labels(column, name)[1]
        present = [code for code in missing if any(label_or_none(level, [code]) is None for level in levels)]
        missing = [code for code in missing if len(present) < 2 or code not in present]
    codes, levels = to_labels(column, name, missing)
    return Feature(name, levels, missing), np.where(codes < 0, np.nan, codes)


def _naturally(level: str) -> list[tuple[int, str]]:
    """Sorts A2 before A10."""
    return [
        (int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", level.casefold())
    ]

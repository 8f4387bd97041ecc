"""Columns that must not be learnt from: identifiers, free text and constants."""

import re

import numpy as np

from ..arrays import Array

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|rownames?|rownum|row_?number)$|^id[\W_]|^unnamed: \d+$|^__index_level)"
    r"|[a-z](?:ID|Id)$|编号|序号"
)
# These also name counts and amounts, so they count only if no value repeats.
_WEAK_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:no|nr|num|number|key|index|idx|row|ref|code)\.?$|(?<!pa)(?<!val)id$|号$"
)
_AMOUNT_NAME = re.compile(
    r"(?i)income|salary|amount|amt|balance|revenue|turnover|sales|assets|price|value|limit"
)


def reason_to_drop(name: str, values: Array, categorical: bool) -> str | None:
    """Why a column is no feature, or None if it is one. `values` are numbers or codes, NaN where missing."""
    filled = values[~np.isnan(values)]
    if not filled.size:
        return "empty"
    if filled.min() == filled.max():
        return "constant" if filled.size == values.size else None
    if not categorical and (filled != np.rint(filled)).any():
        return None
    distinct = np.unique(filled)
    if distinct.size < 20:
        return None
    named = bool(_IDENTIFIER_NAME.search(name))
    if categorical:
        return "identifier or free text" if distinct.size > filled.size * (0.1 if named else 0.5) else None
    unique = distinct.size == filled.size
    spacing = np.median(np.diff(distinct))
    if unique and distinct[-1] - distinct[0] == filled.size - 1:
        return "row number"
    if named and (distinct.size > 0.02 * filled.size):
        return "identifier"
    steps = np.diff(filled)
    # IDs rise evenly, in two runs if the file is sorted by class. Sorted amounts have a long tail instead.
    even = distinct[-1] - distinct[0] < 3 * spacing * distinct.size
    in_sequence = even and min((steps < 0).sum(), (steps > 0).sum()) <= 1
    # Measured whole numbers this close together would have repeated many times over.
    too_dense = filled.size / spacing > 30
    fixed_width = distinct[0] >= 1e7 and distinct[-1] < 10 ** np.ceil(np.log10(distinct[0] + 1))
    fixed_width = fixed_width and not _AMOUNT_NAME.search(name)
    if unique and (in_sequence or too_dense or fixed_width or _WEAK_NAME.search(name)):
        return "identifier"
    return "identifier" if in_sequence and distinct.size > 0.9 * filled.size else None

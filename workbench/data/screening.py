"""Columns that must not be learnt from: identifiers, free text and constants.

A header can only support what the values show. `loan_number` may count a borrower's loans.
"""

import re

import numpy as np

from ..arrays import Array

_PERSON = r"cust(?:omer)?|client|cliente|borrower|member|applicant|person|obligor|debtor|kunde|客户"
_CONTRACT = (
    r"loan|acc(?:oun)?t|contract|application|app|user|card|firm|company|party|case|facility|sk|national"
)
_KEY = r"id|no|nr|num|number|key|code|ref|hash|name|编号"
_BORROWER_NAME = re.compile(
    rf"(?:{_PERSON}|id|uuid|guid|e?mail(?:address)?|ssn|cif|iban|(?:full|last|sur)?name)"
    rf"|(?:{_PERSON}|{_CONTRACT})(?:{_KEY})|(?:sk)?id(?:{_PERSON}|{_CONTRACT}|curr)"
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|rownames?|rownum|row_?number)$|^id[\W_]|^unnamed: \d+$|^__index_level)"
    r"|[a-z](?:ID|Id)$|编号|序号"
)
# These also name counts and amounts, so they count only if hardly any value repeats.
_WEAK_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:no|nr|num|number|key|index|idx|row|ref|code|account|phone)\.?$|(?<!pa)(?<!val)id$|号$"
)
FEWEST_DISTINCT = 20


def is_named_as_borrower(name: str) -> bool:
    """Whether a header reads like customer_id, LoanNo or email."""
    return bool(_BORROWER_NAME.fullmatch(re.sub(r"[\W_]+", "", name.casefold())))


def is_thinly_spread(counts: Array) -> bool:
    """Whether values with these counts are many and each rare, as an identifier's are and a count's are not."""
    rows = counts.sum()
    return bool(
        len(counts) >= max(FEWEST_DISTINCT, rows / 25) and counts[counts <= rows / 20].sum() > rows / 2
    )


def reason_to_drop(name: str, values: Array, categorical: bool) -> str | None:
    """Why a column is no feature, or None if it is one. `values` are numbers or positions, NaN where missing."""
    filled = values[~np.isnan(values)]
    if not filled.size:
        return "empty"
    if filled.min() == filled.max():
        return "constant" if filled.size == values.size else None
    if not categorical and (filled != np.rint(filled)).any():
        return None
    distinct, counts = np.unique(filled, return_counts=True)
    if distinct.size < FEWEST_DISTINCT:
        return None
    named = bool(_IDENTIFIER_NAME.search(name)) and is_thinly_spread(counts)
    if categorical:
        return "identifier or free text" if named or distinct.size > filled.size / 2 else None
    if distinct.size == filled.size and distinct[-1] - distinct[0] == filled.size - 1:
        return "row number"
    return "identifier" if named or _are_serial_numbers(name, filled, distinct) else None


def _are_serial_numbers(name: str, filled: Array, distinct: Array) -> bool:
    spacing, steps = np.median(np.diff(distinct)), np.diff(filled)
    even = distinct[-1] - distinct[0] < 3 * spacing * distinct.size  # Amounts have a long tail instead.
    in_order = min((steps < 0).sum(), (steps > 0).sum()) <= 1  # In two runs, if the file is sorted by class.
    if even and in_order and distinct.size > 0.9 * filled.size:
        return True
    repeats = filled.size - distinct.size
    if repeats > 0.01 * filled.size:
        return False
    # Measured values this close together would repeat about size / spacing times. Assigned numbers do not.
    too_dense = filled.size / spacing > 30 + 10 * repeats
    long_and_even = even and distinct[0] >= 1e8
    return bool(too_dense or long_and_even or _WEAK_NAME.search(name) or is_named_as_borrower(name))

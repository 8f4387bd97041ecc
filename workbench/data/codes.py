"""Special codes: values such as −7 or 9999 in a column of amounts, which are no amounts."""

import re

import numpy as np

from ..arrays import Array

_MOST_CODES, _FEWEST_AMOUNTS = 9, 6
_NEAREST, _HEAPED = 3, 2


def find_codes(values: Array) -> list[float]:
    """The codes among a column's values, which are NaN where blank.

    Codes are whole values that repeat and stand apart: negative in an otherwise positive column, or nines far above
    the rest. Outcomes have no say, since any row may be held out.
    """
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not (_is_whole(low) and low < 0) and not _is_nines(high):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    below = _negative_codes(distinct, counts)
    above = _high_codes(distinct, counts)
    if len(distinct) - len(below) - len(above) < _FEWEST_AMOUNTS:
        return []
    if not below and len(above) == 1 and above[0] < 99:  # A lone 90 is more often a count of days.
        return []
    return below + above


def _negative_codes(distinct: Array, counts: Array) -> list[float]:
    count = int(distinct.searchsorted(0))
    if not 0 < count <= _MOST_CODES or not all(map(_is_whole, distinct[:count])) or counts[:count].min() < 2:
        return []
    negatives: list[float] = distinct[:count].tolist()
    if negatives[-1] != -1:
        return negatives
    # Payment statuses from −2 to 8, or changes in a count, run through 0 and are one scale.
    if len(distinct) - count < 30 or count > 5:
        return []
    # So are days early and late, unless the negative values are heaped, as "never" is beside "months ago".
    nearest = counts[count : count + _NEAREST].max()
    heaped = counts[:count].max() > _HEAPED * nearest + 3 * np.sqrt(nearest)
    return negatives if heaped or distinct[count] > 1 else []


def _high_codes(distinct: Array, counts: Array) -> list[float]:
    for first in range(len(distinct) - 1, max(0, len(distinct) - 1 - _MOST_CODES), -1):
        if not _is_nines(distinct[first]) or counts[first] < 2:
            break
        if distinct[first] > 2 * distinct[first - 1]:
            return list(distinct[first:].tolist())
    return []


def _is_whole(value: float) -> bool:
    return float(value).is_integer()


def _is_nines(value: float) -> bool:
    """Whether it is nines and then any digit, as 99, 98 and 9997 are."""
    return _is_whole(value) and bool(re.fullmatch(r"9+[0-9]", f"{value:.0f}"))

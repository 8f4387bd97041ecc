"""Special codes: values such as −7 or 9999 in a column of amounts, which are no amounts."""

import re

import numpy as np
from scipy.special import logit

from ..arrays import Array

_MOST_CODES, _FEWEST_AMOUNTS = 9, 6
_FEWEST_NEIGHBOURS = 100
_CLEAR, _LIKELY = 3.5, 2.0  # Standard errors.
_LEAST_BEND = 0.5  # In log-odds. A large table shows every slight curve beyond chance.


def find_codes(values: Array, y: Array | None) -> list[float]:
    """The codes among a column's values, which are NaN where blank.

    Codes are whole values that repeat, and are either negative in an otherwise positive column or nines far above
    the rest. Several that stand apart from the amounts are codes by their look. A lone one, or some that run
    straight into the amounts as −2, −1, 0 do, are codes only if their rows' outcomes set them apart.
    """
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not (_is_whole(low) and low < 0) and not _is_nines(high):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    below, above = _negative_codes(distinct, counts), _high_codes(distinct, counts)
    if len(distinct) - len(below) - len(above) < _FEWEST_AMOUNTS:
        return []
    adjoins = bool(below) and below[-1] == -1
    if not adjoins and len(below) + len(above) > 1:
        return below + above
    amounts = ~np.isnan(values) & ~np.isin(values, below + above)
    if not (below and _set_apart(values, y, below, amounts, side=1)):
        below = []
    if len(above) == 1 and not below and not _set_apart(values, y, above, amounts, side=-1):
        above = []
    return below + above


def _negative_codes(distinct: Array, counts: Array) -> list[float]:
    count = int(distinct.searchsorted(0))
    if not 0 < count <= _MOST_CODES or not all(map(_is_whole, distinct[:count])) or counts[:count].min() < 2:
        return []
    # Payment statuses from −2 to 8, or changes in a count, run through 0 and are one scale.
    one_scale = distinct[count - 1] == -1 and (len(distinct) - count < 30 or count > 5)
    return [] if one_scale else distinct[:count].tolist()


def _high_codes(distinct: Array, counts: Array) -> list[float]:
    for first in range(len(distinct) - 1, max(0, len(distinct) - 1 - _MOST_CODES), -1):
        if not _is_nines(distinct[first]) or counts[first] < 2:
            break
        if distinct[first] > 2 * distinct[first - 1]:
            return list(distinct[first:].tolist())
    return []


def _set_apart(values: Array, y: Array | None, codes: list[float], amounts: Array, side: int) -> bool:
    """Whether a code's bad rate is neither that of the nearest amounts, nor where their trend leads.

    `side` is 1 if the codes lie below the amounts, and −1 if above.
    """
    if y is None:
        return False
    nearest_first = y[amounts][np.argsort(side * values[amounts], kind="stable")]
    for code in codes:
        own = y[values == code]
        size = min(max(len(own), _FEWEST_NEIGHBOURS, len(nearest_first) // 5), len(nearest_first) // 2)
        odds, variances = np.array(
            [_log_odds(part) for part in (own, *np.split(nearest_first[: 2 * size], 2))]
        ).T
        # How far the code's log-odds are from the nearest band's, and from the line through the two nearest bands.
        step, bend = odds[0] - odds[1], odds[0] - 2 * odds[1] + odds[2]
        if abs(step) > _CLEAR * np.sqrt(variances[:2].sum()) and (
            np.sign(step) * bend > max(_LEAST_BEND, _LIKELY * np.sqrt(variances @ [1, 4, 1]))
        ):
            return True
    return False


def _log_odds(y: Array) -> tuple[float, float]:
    """The log-odds of bad, and its variance."""
    bad, good = y.sum() + 0.5, (~y).sum() + 0.5
    return float(logit(bad / (bad + good))), float(1 / bad + 1 / good)


def _is_whole(value: float) -> bool:
    return float(value).is_integer()


def _is_nines(value: float) -> bool:
    """Whether it is nines and then any digit, as 99, 98 and 9997 are."""
    return _is_whole(value) and bool(re.fullmatch(r"9+[0-9]", f"{value:.0f}"))

"""Rows that were copied, as opposed to rows that merely coincide in a coarse table."""

import numpy as np

from ..arrays import Array
from ..hashing import row_hashes
from .keys import key_of

_FEWEST_KINDS = 20
_ODDS_AGAINST = 1000


def find_copies(matrix: Array, y: Array) -> Array | None:
    """A key that is equal for a row and its copies, or None if there are none."""
    _, first, member, sizes = np.unique(
        row_hashes(matrix), return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(sizes > 1)
    if not len(repeated):
        return None
    kind = np.unique(2 * member + y, return_inverse=True)[1]
    times = int(np.gcd.reduce(np.bincount(kind)))
    if times > 1 and kind.max() >= _FEWEST_KINDS:  # The whole table is there several times.
        if len(y) <= 5 * times * len(sizes):  # Within one copy, few rows coincide.
            return key_of(member)
        # Many borrowers coincide too, so equal rows are dealt into sets of `times`.
        return key_of(np.argsort(np.argsort(kind, kind="stable")) // times)

    # How unlikely each repeated row is if the columns are independent, and whether it has a value of its own.
    surprise, has_own_value = np.zeros(len(repeated)), np.zeros(len(repeated), bool)
    for column in matrix.T:
        ordered, own = np.sort(column), column[first[repeated]]
        holders = ordered.searchsorted(own, "right") - ordered.searchsorted(own)
        surprise -= np.log(holders / len(y))
        has_own_value |= holders == sizes[repeated]
    unusual = surprise > np.log(_ODDS_AGAINST * len(y))

    # Related columns make rows look more unusual than they are, but only copies also agree on the outcome.
    rates = (np.bincount(member, y) / sizes)[repeated]
    disagree = (rates > 0) & (rates < 1)
    disagree_by_chance = 1 - y.mean() ** sizes[repeated] - (1 - y.mean()) ** sizes[repeated]
    if disagree[unusual].sum() > 0.2 * disagree_by_chance[unusual].sum():
        unusual &= has_own_value
    if not unusual.any():
        return None
    return key_of(np.where(np.isin(member, repeated[unusual]), member, np.nan))

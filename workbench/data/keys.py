"""Keys: a number for each row, equal for rows that belong together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Array

MOST_ROWS = 400
"""A value that more rows share than this, and over 2% of the table, is a placeholder or a label, and no borrower."""


def key_of(values: Array) -> Array:
    """A number for each value, in order of appearance. Blanks, and placeholders that many rows share, stand alone."""
    member = np.unique(values, return_inverse=True, equal_nan=False)[1]
    alone = group_sizes(member) > max(MOST_ROWS, 0.02 * len(values))
    return in_order(np.where(alone, -1 - np.arange(len(values)), member))


def in_order(labels: Array) -> Array:
    """The labels, numbered from 0 in order of appearance."""
    _, first, member = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[member])


def group_sizes(member: Array) -> Array:
    """The size of each row's group."""
    return np.asarray(np.bincount(member)[member])


def joined(keys: list[Array]) -> Array:
    """Rows are one group if any chain of shared keys links them."""
    if len(keys) == 1:
        return in_order(keys[0])
    # A graph that links each row to the first row with its value of each key.
    count, firsts = len(keys[0]), []
    for key in keys:
        _, first, member = np.unique(key, return_index=True, return_inverse=True)
        firsts.append(first[member])
    rows = np.tile(np.arange(count), len(keys))
    links = coo_array((np.ones(len(rows), bool), (rows, np.concatenate(firsts))), (count, count))
    return in_order(connected_components(links, directed=False)[1])

"""Hashes of rows. Stored models depend on them, so they must never change."""

import numpy as np

from .arrays import Array

_CELLS_IN_CACHE = 50_000
_PARTS = 4


def row_hashes(matrix: Array) -> Array:
    """A 64-bit number for each row of a matrix of floats, equal for equal rows."""
    words_in_row = matrix.shape[1] * matrix.itemsize // 4
    multipliers = _mixed(np.arange(1, words_in_row + 1, dtype=np.uint64)) | np.uint64(1)
    totals, step = np.zeros(len(matrix), np.uint64), max(1, _CELLS_IN_CACHE // max(1, words_in_row))
    for start in range(0, len(matrix), step):
        # NaN has many bit patterns, and fmin puts one value in their place.
        words = np.fmin(matrix[start : start + step], np.inf, order="C").view(np.uint32)
        totals[start : start + step] = words @ multipliers
    return _mixed(totals)


def fingerprints(matrix: Array) -> Array:
    """A narrow matrix whose rows are equal where those of `matrix` are. Each column stands for some of its columns."""
    parts = np.array_split(matrix, min(_PARTS, matrix.shape[1]), axis=1)
    # A float32 holds 24 bits exactly.
    return np.column_stack([(row_hashes(part) >> np.uint64(40)).astype(np.float32) for part in parts])


def _mixed(numbers: Array) -> Array:
    """SplitMix64, after which every bit depends on every other."""
    numbers = numbers * np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(numbers ^ (numbers >> np.uint64(31)))

"""Telling whether a file holds the loans that a model learnt from, with no way to tell that of one loan.

The model keeps a count sketch (Charikar, Chen and Farach-Colton, 2002). Each borrower adds 1 or −1 to one counter, by
a hash of their features, and about 25 share a counter. One borrower's mark is thus a fifth of a standard deviation,
while a few hundred together are plain.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arrays import Array, distinct
from ..hashing import row_hashes
from ..scoring.card import Sketch

_BORROWERS_TO_A_COUNTER, _FEWEST_COUNTERS, _MOST_COUNTERS = 25, 4, 8192
_LEVEL = 0.002
GOOD_PART = 0.1


class Overlap(NamedTuple):
    """How many of some loans are among a sketch's, as shares of those loans."""

    share: float
    low: float
    high: float
    """Chance puts the truth beyond either bound once in 500 times."""

    @property
    def is_good_part(self) -> bool:
        """Whether it is both real and large."""
        return self.low > 0 and self.share >= GOOD_PART


def sketch_of(fingerprints: Array, borrower: Array | None) -> Sketch | None:
    """A sketch of some rows, from their `hashing.fingerprints`. None if they are too few to hide in one."""
    keys, times = np.unique(_keys(fingerprints, borrower), return_counts=True)
    if (size := min(len(keys) // _BORROWERS_TO_A_COUNTER, _MOST_COUNTERS)) < _FEWEST_COUNTERS:
        return None
    counters = " ".join(map(str, _counters(keys, size).astype(int).tolist()))
    # Good and Turing: a new loan coincides with an old one about as often as the old ones do with each other.
    return Sketch(counters, len(keys), float(times[times > 1].sum() / times.sum()))


def overlap_with(sketch: Sketch | None, fingerprints: Array, borrower: Array | None) -> Overlap:
    """How much of these rows the sketch has, beyond the loans that merely coincide in a coarse table."""
    theirs = np.array(sketch.counters.split() if sketch else (), float)
    if sketch is None or sketch.coinciding == 1 or not theirs.any():
        return Overlap(0.0, -np.inf, np.inf)
    keys = distinct(_keys(fingerprints, borrower))
    ours = _counters(keys, len(theirs))
    # The slope of our counters on theirs is the share of their loans that we have.
    slope, freedom = ours @ theirs / (theirs @ theirs), len(theirs) - 1
    error = np.sqrt(np.sum((ours - slope * theirs) ** 2) / freedom / (theirs @ theirs))
    reach = float(stdtrit(freedom, 1 - _LEVEL)) * error
    found = np.array([slope, slope - reach, slope + reach]) * sketch.loans / len(keys)
    return Overlap(*((found - sketch.coinciding) / (1 - sketch.coinciding)).tolist())


def _keys(fingerprints: Array, borrower: Array | None) -> Array:
    """One for each borrower, whose many rows would otherwise leave a mark that could be found."""
    hashes = row_hashes(fingerprints)
    if borrower is None:
        return hashes
    order = np.lexsort((hashes, borrower))
    return np.asarray(hashes[order][np.r_[True, np.diff(borrower[order]) != 0]])


def _counters(keys: Array, size: int) -> Array:
    signs = np.where(keys & np.uint64(1), 1.0, -1.0)
    return np.bincount(((keys >> np.uint64(1)) % np.uint64(size)).astype(np.intp), signs, size)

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
_LEVEL, _SMALLEST_FILE = 0.002, 200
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
    """A sketch of some rows, from their `hashing.fingerprints`. None if they are too few to hide in one.

    A borrower's many rows would leave a mark that could be found, so each has one key at most: their lowest hash.
    Only low hashes count, about one a borrower, so that a file can be sampled alike without knowing its borrowers.
    """
    hashes = row_hashes(fingerprints)
    borrower = np.arange(len(hashes)) if borrower is None else borrower
    sampled = min(1.0, len(distinct(borrower)) / len(distinct(hashes)))
    order = np.lexsort((hashes, borrower))
    lowest = hashes[order][np.r_[True, np.diff(borrower[order]) != 0]]
    keys, times = np.unique(_low(lowest, sampled), return_counts=True)
    if (size := min(len(keys) // _BORROWERS_TO_A_COUNTER, _MOST_COUNTERS)) < _FEWEST_COUNTERS:
        return None
    # Good and Turing: a new loan coincides with an old one about as often as the old ones do with each other.
    # A heap of equal rows, such as thin files, is one key of a later file however large it is.
    times = np.minimum(times, max(2, times.sum() // _SMALLEST_FILE))
    return Sketch(
        counters=" ".join(map(str, _counters(keys, size).astype(int).tolist())),
        loans=len(distinct(_low(hashes, sampled))),
        sampled=sampled,
        coinciding=float(times[times > 1].sum() / times.sum()),
    )


def overlap_with(sketch: Sketch | None, fingerprints: Array) -> Overlap:
    """How much of these rows the sketch has, beyond the loans that merely coincide in a coarse table."""
    theirs = np.array(sketch.counters.split() if sketch else (), float)
    keys = distinct(_low(row_hashes(fingerprints), sketch.sampled if sketch else 0))
    if sketch is None or sketch.coinciding == 1 or not theirs.any() or not len(keys):
        return Overlap(0.0, -np.inf, np.inf)
    ours = _counters(keys, len(theirs))
    # The slope of our counters on theirs is the share of their loans that we have.
    slope, freedom = ours @ theirs / (theirs @ theirs), len(theirs) - 1
    error = np.sqrt(np.sum((ours - slope * theirs) ** 2) / freedom / (theirs @ theirs))
    reach = float(stdtrit(freedom, 1 - _LEVEL)) * error
    found = np.array([slope, slope - reach, slope + reach]) * sketch.loans / len(keys)
    return Overlap(*((found - sketch.coinciding) / (1 - sketch.coinciding)).tolist())


def _low(hashes: Array, share: float) -> Array:
    return np.asarray(hashes[hashes / 2.0**64 <= share])


def _counters(keys: Array, size: int) -> Array:
    signs = np.where(keys & np.uint64(1), 1.0, -1.0)
    return np.bincount(((keys >> np.uint64(1)) % np.uint64(size)).astype(np.intp), signs, size)

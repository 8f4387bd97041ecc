"""What a model learns of a feature's values: which labels it may hold, whether blanks mean anything, and a profile."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import bdtr, bdtrc

from ..arrays import Array, distinct
from ..evaluation.slices import FEWEST_BORROWERS
from ..scoring.features import UNSEEN, Feature, code_numbers, is_code
from ..scoring.profile import SMALLEST_PART, Profile

MOST_PERIODS = 120
"""The most rows that one borrower is expected to have: ten years of months."""
FIXED_SHARE = 0.25
"""At least this share of a borrower's telling features is expected to stay the same from row to row."""
_MOST_TELLING, _SELDOM = 16, 0.05
_FEWEST_BLANKS, _ENOUGH_BLANKS = 10, (50, 500)
_BINS = 10


def telling_columns(numbers: Mapping[str, Array]) -> dict[str, Array]:
    """Some of the columns in which two strangers seldom have the same value, or both a blank."""
    found = {}
    for name, column in numbers.items():
        if _chance_of_a_tie(column) <= _SELDOM:
            found[name] = column
            if len(found) == _MOST_TELLING:
                break
    return found


def shared_levels(column: Array, group: Array | None, telling: Iterable[Array] = ()) -> Array:
    """The positions of the labels that are shown to be shared by `FEWEST_BORROWERS` distinct borrowers.

    Args:
        column: each row's label, as a position.
        group: the rows that are known to belong together.
        telling: if the borrowers are not known, the `telling_columns`. A borrower keeps one value in several of those,
            so a small label's distinct values are counted in each, and the lower quartile caps its borrowers.
    """
    rows = np.flatnonzero(column >= 0)
    labels = column[rows].astype(np.int64)
    borrowers = np.bincount(labels) if group is None else _distinct_by_label(labels, group[rows])
    small = ((borrowers >= FEWEST_BORROWERS) & (borrowers <= MOST_PERIODS))[labels]
    if small.any():
        # A large label is surely many borrowers'. What its rows have in common, as a town's have their postcode,
        # says nothing of who they are.
        largest = np.argsort(-borrowers)[:20]
        crowds = [rows[labels == label] for label in largest[borrowers[largest] > MOST_PERIODS]]
        counts = [
            _distinct_by_label(labels[small], own[rows[small]], len(borrowers))
            for own in telling
            if not crowds or np.mean([_chance_of_a_tie(own[crowd]) for crowd in crowds]) <= _SELDOM
        ]
        if counts:
            shown = np.quantile(counts, FIXED_SHARE, axis=0, method="inverted_cdf")
            borrowers = np.where(borrowers <= MOST_PERIODS, np.minimum(borrowers, shown), borrowers)
    return np.flatnonzero(borrowers >= FEWEST_BORROWERS)


def profile_of(feature: Feature, column: Array, y: Array, weight: Array | None) -> Profile:
    """The aggregates of an encoded column, with its shares weighted. `y` tells whether its few blanks mean anything."""
    total = len(column) if weight is None else weight.sum()

    def shares(member: Array, count: int) -> Array:
        return np.asarray(np.bincount(member, weight, count) / total)

    categorical = feature.levels is not None
    gaps = ~(column >= 0) if categorical else np.isnan(column)
    blank = float(shares(np.isnan(column), 2)[1])
    rare = float(shares(column == UNSEEN, 2)[1]) if categorical else 0.0
    code_shares = shares(code_numbers(column), len(feature.codes) + 1)[1:].tolist() if feature.codes else []
    profile = Profile(len(column), blank, rare, (), code_shares=code_shares)
    is_filled = ~gaps & ~is_code(column)
    filled = np.sort(column[is_filled])
    if not len(filled):
        return profile

    def quantiles(*shares: float) -> list[float]:
        return [float(f"{filled[int(share * len(filled))]:.9g}") for share in shares]

    if feature.levels is None:
        tenths = quantiles(*np.arange(1, _BINS) / _BINS)
        edges = [edge for edge in sorted(set(tenths)) if np.float32(edge) < filled[-1]]
        if not edges and filled[0] < filled[-1]:  # A flag, or a count that is nearly always 0.
            edges = [float(filled[filled < filled[-1]][-1])]
        counts = np.diff(np.r_[0, filled.searchsorted(np.array(edges, np.float32), "right"), len(filled)])
        if weight is not None:
            member = np.array(edges, np.float32).searchsorted(column[is_filled])
            counts = np.bincount(member, weight[is_filled], len(edges) + 1)
        tails, usual = quantiles(SMALLEST_PART, 1 - SMALLEST_PART), quantiles(0.5)
        profile = replace(profile, edges=edges, low=float(filled[0]), high=float(filled[-1]), tails=tails)
    else:
        counts = np.bincount(filled.astype(np.intp), minlength=len(feature.levels))
        usual = [float(counts.argmax())]
        if weight is not None:
            counts = np.bincount(column[is_filled].astype(np.intp), weight[is_filled], len(feature.levels))
    stand_ins = [] if _blanks_are_informative(gaps, y) else usual
    return replace(profile, shares=(counts / total).round(8).tolist(), stand_ins=stand_ins)


def _blanks_are_informative(gaps: Array, y: Array) -> bool:
    """Whether the blanks are many, or else their outcomes differ from the other rows' beyond chance."""
    count, bad = int(gaps.sum()), int(y[gaps].sum())
    if count >= np.clip(len(gaps) / 100, *_ENOUGH_BLANKS):
        return True
    if count < _FEWEST_BLANKS:
        return False
    rate = y[~gaps].mean()
    return bool(min(bdtr(bad, count, rate), bdtrc(bad - 1, count, rate)) < 1e-4)


def _chance_of_a_tie(column: Array) -> float:
    """How often two rows have the same value, or both a blank."""
    counts = np.unique(column[:: 1 + len(column) // 2000], return_counts=True)[1]
    return float(np.sum((counts / counts.sum()) ** 2))


def _distinct_by_label(labels: Array, values: Array, size: int = 0) -> Array:
    """How many distinct values each label's rows have."""
    numbered = np.unique(values, return_inverse=True)[1]
    return np.bincount(distinct(labels << 32 | numbered) >> 32, minlength=size)

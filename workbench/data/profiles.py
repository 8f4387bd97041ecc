"""What is learnt about a feature without its outcomes: common labels, special codes and its distribution."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..scoring.features import UNSEEN, Feature
from ..scoring.profile import STAND_INS, Profile

FEWEST_BORROWERS = 5
_FEWEST_BLANKS = 10  # Fewer teach a model nothing about what a blank means.
_MOST_CODES = 9
_BINS = 10


def common_levels(column: Array, group: Array | None) -> Array:
    """The codes of the labels that at least `FEWEST_BORROWERS` distinct borrowers share."""
    filled = column >= 0
    codes = column[filled].astype(np.int64)
    if group is not None:
        codes = np.unique(codes << 32 | group[filled]) >> 32
    return np.flatnonzero(np.bincount(codes) >= FEWEST_BORROWERS)


def special_codes(matrix: Array, features: Sequence[Feature]) -> list[list[float]]:
    """For each feature, its declared codes and the values that look like codes, such as −7 or 9999."""
    lows, highs = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    suspects = ((lows < 0) & (lows == np.rint(lows))) | ((highs >= 96) & (highs == np.rint(highs)))
    return [
        sorted({*feature.codes, *(_likely_codes(column) if suspect and feature.levels is None else ())})
        for feature, column, suspect in zip(features, matrix.T, suspects, strict=True)
    ]


def profile_of(feature: Feature, column: Array) -> Profile:
    """The aggregates of an encoded column."""
    filled = np.sort(column[column >= 0 if feature.levels is not None else ~np.isnan(column)])
    rare = int(np.count_nonzero(column == UNSEEN)) if feature.levels is not None else 0
    profile = Profile(len(column), (len(column) - len(filled) - rare) / len(column), rare / len(column), ())
    if not len(filled):
        return profile

    def quantiles(shares: Array) -> list[float]:
        return [float(f"{value:.9g}") for value in filled[(shares * len(filled)).astype(int)].tolist()]

    if feature.levels is None:
        edges = [
            edge
            for edge in sorted({*quantiles(np.arange(1, _BINS) / _BINS)})
            if np.float32(edge) < filled[-1]
        ]
        # A flag, or a count that is nearly always 0, would otherwise be one bin.
        edges = edges or ([float(filled[filled < filled[-1]][-1])] if filled[0] < filled[-1] else [])
        counts = np.diff(np.r_[0, filled.searchsorted(np.array(edges, np.float32), "right"), len(filled)])
        profile = replace(profile, edges=edges, low=float(filled[0]), high=float(filled[-1]))
    else:
        counts = np.bincount(filled.astype(np.intp), minlength=len(feature.levels))
    neutral = len(column) - len(filled) < _FEWEST_BLANKS
    stand_ins = quantiles((np.arange(STAND_INS) + 0.5) / STAND_INS) if neutral else []
    return replace(profile, shares=(counts / len(column)).round(8).tolist(), stand_ins=stand_ins)


def _likely_codes(column: Array) -> list[float]:
    """Whole values that repeat and stand apart from the rest: below an otherwise positive column, or nines above it."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 8:
        return []
    below = int(values.searchsorted(0))
    whole = (values == np.rint(values)) & (counts >= 2)
    # Payment statuses from −2 to 8, or changes in a count, run straight through 0 and are no codes.
    apart = below < len(values) - 5 and below and (values[below - 1] < -1 or len(values) - below >= 30)
    codes = values[:below].tolist() if apart and below <= _MOST_CODES and whole[:below].all() else []
    if len(codes) > 5 and codes[-1] == -1:
        codes = []
    for top in range(len(values) - 1, max(len(values) - 1 - _MOST_CODES, below + 4), -1):
        if not (whole[top] and re.fullmatch(r"9+[0-9]", f"{values[top]:.0f}")):
            break
        if values[top] > 2 * values[top - 1]:
            return [*codes, *values[top:].tolist()]
    return [*codes]

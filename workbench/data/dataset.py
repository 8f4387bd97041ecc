"""A table after reading: one matrix of features, and the columns that play a role."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from ..arrays import Array, take
from ..scoring.features import UNSEEN, Feature
from ..scoring.names import folded
from .profiles import common_levels, profile_of, special_codes

if TYPE_CHECKING:
    from ..tables.dates import Times


class DataDescription(BaseModel, frozen=True, defer_build=True):
    """What may be written down about a table. It holds no feature's value but its special codes."""

    rows: int
    bad: int
    features: list[str]
    dropped: dict[str, str]
    """The columns that were left out, and why."""
    fingerprint: str
    labels: dict[str, str]
    """The target's values for good and bad."""
    categories: dict[str, int]
    """The number of levels of each feature that is a category."""
    missing: dict[str, int]
    special_codes: dict[str, list[float]] = {}
    ks_alone: dict[str, float] = {}
    notes: list[str] = []
    """What reading did to the rows: which it left out, and which it keeps together."""


@dataclass(frozen=True)
class Dataset:
    """The rows that training and testing use."""

    matrix: Array
    """float32; categories as codes into their feature's levels; NaN where missing."""
    features: Sequence[Feature]
    y: Array
    weight: Array | None = None
    group: Array | None = None
    """Rows with one number are one borrower's, or copies of each other."""
    time: "Times | None" = None
    segment: Array | None = None
    incumbent: "Dataset | None" = None
    """The same rows, with today's score as their one feature."""
    source_rows: Array | None = None
    """Each row's place among the data rows of its file."""
    test_rows: int = 0
    """How many rows at the end came from a separate test file."""
    dropped: Mapping[str, str] = field(default_factory=dict)
    good: Sequence[str] = ("0",)
    bad: Sequence[str] = ("1",)
    ks_alone: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @cached_property
    def fingerprint(self) -> str:
        """The same for any spelling or format of the same table."""
        layout = [[folded(feature.name), feature.levels] for feature in self.features]
        digest = hashlib.sha256(json.dumps([layout, self.test_rows]).encode())
        for start in range(0, len(self.y), 10_000):  # NaN has many bit patterns, so it needs a stand-in.
            part = self.matrix[start : start + 10_000]
            digest.update(np.where(np.isnan(part), np.float32(3e38), part).tobytes())
        order = None if self.time is None else np.unique(self.time.values, return_inverse=True)[1]
        for column in (self.y, self.weight, self.group, order):
            digest.update(
                b"-" if column is None else column.astype("<f4" if column is self.weight else "<i8").tobytes()
            )
        if self.segment is not None:
            digest.update("\0".join(self.segment).encode())
        return digest.hexdigest()[:16]

    def describe(self) -> DataDescription:
        """The table in aggregates, as `inspect` and the report show it."""
        names = [feature.name for feature in self.features]
        blanks = np.isnan(self.matrix).sum(axis=0).tolist()
        likely = zip(self.features, special_codes(self.matrix, self.features), strict=True)
        return DataDescription(
            rows=len(self.y),
            bad=int(self.y.sum()),
            features=names,
            dropped=dict(self.dropped),
            fingerprint=self.fingerprint,
            labels={"good": ", ".join(self.good), "bad": ", ".join(self.bad)},
            categories={f.name: len(f.levels) for f in self.features if f.levels is not None},
            missing={name: count for name, count in zip(names, blanks, strict=True) if count},
            special_codes={feature.name: codes for feature, codes in likely if codes},
            ks_alone=dict(self.ks_alone),
            notes=list(self.notes),
        )

    def features_learnt_on(self, rows: Array, find_codes: bool = True) -> list[Feature]:
        """The features as a model of `rows` reads them, with their profiles. No outcome has a say.

        Labels that too few borrowers share, and which could name one, count as missing.
        """
        matrix, features = self.matrix if len(rows) == len(self.y) else self.matrix[rows], []
        codes = special_codes(matrix, self.features) if find_codes else [[]] * len(self.features)
        for feature, column, own in zip(self.features, matrix.T, codes, strict=True):
            learnt = replace(feature, codes=own if len(own) > 1 else ())
            if feature.levels is not None:
                common = common_levels(column, take(self.group, rows))
                learnt = replace(feature, levels=[feature.levels[code] for code in common.tolist()])
            features.append(replace(learnt, profile=profile_of(learnt, _recoded(column, feature, learnt))))
        return features

    def encoded(self, rows: Array, features: Sequence[Feature]) -> Array:
        """These rows, as a model with those `features` would encode them."""
        matrix = self.matrix[rows]
        for index, (own, wanted) in enumerate(zip(self.features, features, strict=True)):
            if own.levels != wanted.levels:
                matrix[:, index] = _recoded(matrix[:, index], own, wanted)
        return matrix


def _recoded(column: Array, own: Feature, wanted: Feature) -> Array:
    if own.levels is None:
        return np.ascontiguousarray(column)
    lookup = np.array([*map(wanted.code, own.levels), np.nan, UNSEEN], np.float32)
    return np.asarray(lookup[np.fmin(column, len(own.levels)).astype(np.intp)])

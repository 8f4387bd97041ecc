"""A table after reading: one matrix of features, and the columns that play a role."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..compiled import Array
from ..scoring.features import Feature, recode
from ..scoring.names import folded
from .dates import Times

_FEWEST_ROWS_PER_LEVEL = 5


@dataclass(frozen=True)
class Dataset:
    matrix: Array
    """float32; categories as codes into their feature's levels; NaN where missing."""
    features: Sequence[Feature]
    y: Array
    weight: Array | None = None
    group: Array | None = None
    time: Times | None = None
    segment: Array | None = None
    test_rows: int = 0
    """How many rows at the end came from a separate test file."""
    dropped: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    """The target's values for good and bad."""

    @cached_property
    def fingerprint(self) -> str:
        """The same for any spelling or format of the same table."""
        layout = [[folded(feature.name), feature.levels] for feature in self.features]
        digest = hashlib.sha256(json.dumps([layout, self.test_rows]).encode())
        for start in range(0, len(self.y), 10_000):  # NaN has many bit patterns, so it needs a stand-in.
            digest.update(np.nan_to_num(self.matrix[start : start + 10_000], nan=3e38).tobytes())
        order = None if self.time is None else np.unique(self.time.values, return_inverse=True)[1]
        for column in (self.y, self.weight, self.group, order):
            digest.update(
                b"-" if column is None else column.astype("<f4" if column is self.weight else "<i8").tobytes()
            )
        if self.segment is not None:
            digest.update("\0".join(self.segment).encode())
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        return {
            "rows": len(self.y),
            "bad": int(self.y.sum()),
            "features": [feature.name for feature in self.features],
            "dropped": dict(self.dropped),
            "fingerprint": self.fingerprint,
            "labels": dict(self.labels),
            "categories": {f.name: len(f.levels) for f in self.features if f.levels is not None},
            "missing": {
                feature.name: count
                for feature, column in zip(self.features, self.matrix.T, strict=True)
                if (count := int(np.isnan(column).sum()))
            },
        }

    def features_learnt_on(self, rows: Array) -> list[Feature]:
        """The encoding that `rows` alone support. Rare labels, which could name a borrower, count as missing."""
        features = []
        for feature, column in zip(self.features, self.matrix.T, strict=True):
            if feature.levels is not None:
                counts = np.bincount(_codes(column[rows]) + 1, minlength=len(feature.levels) + 1)[1:]
                common = np.flatnonzero(counts >= _FEWEST_ROWS_PER_LEVEL)
                feature = replace(feature, levels=[feature.levels[code] for code in common.tolist()])
            features.append(feature)
        return features

    def encoded(self, rows: Array, features: Sequence[Feature]) -> Array:
        matrix = self.matrix[rows]
        for index, (own, wanted) in enumerate(zip(self.features, features, strict=True)):
            if own.levels is not None and wanted.levels is not None and own.levels != wanted.levels:
                matrix[:, index] = recode(_codes(matrix[:, index]), own.levels, wanted.levels)
        return matrix


def _codes(column: Array) -> Array:
    return np.nan_to_num(column, nan=-1).astype(np.int64)

"""A table after reading: one matrix of features, and the columns that play a role."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from ..arrays import Array, take
from ..evaluation.sample import Sample
from ..scoring.card import Roles
from ..scoring.features import UNSEEN, Feature
from ..scoring.names import folded
from .profiles import profile_of, shared_levels, telling_columns

if TYPE_CHECKING:
    from ..tables.dates import Times
    from .prices import Price


class DataDescription(BaseModel, frozen=True, defer_build=True):
    """What may be written down about a table. It holds no feature's value but its special codes."""

    rows: int
    bad: int | None
    """None while a question about the target is open."""
    features: list[str]
    dropped: dict[str, str]
    """The columns that were left out, and why."""
    fingerprint: str
    labels: dict[str, str]
    """The target's values for good and bad."""
    categories: dict[str, int]
    """The number of levels of each feature that is a category."""
    missing: dict[str, int]
    special_codes: dict[str, list[float | str]] = {}
    ks_alone: dict[str, float] = {}
    stand_ins: dict[str, dict[str, float]] = {}
    """For each protected column, how well each feature alone tells its groups apart."""
    roles: Roles = Roles()
    notes: list[str] = []
    """What reading did to the rows: which it left out, and which it keeps together."""


@dataclass(frozen=True)
class Dataset:
    """The rows that training and testing use."""

    matrix: Array
    """The features, encoded as a `scoring.features.Matrix`."""
    features: Sequence[Feature]
    y: Array
    weight: Array | None = None
    group: Array | None = None
    """Rows with one number are one borrower's, or copies of each other."""
    time: "Times | None" = None
    slices: Mapping[str, Array] = field(default_factory=dict)
    """Each row's label, by a role such as "segment"."""
    roles: Roles = field(default_factory=Roles)
    incumbent: "Dataset | None" = None
    """The same rows, with today's score as their one feature."""
    incumbent_pd: Array | None = None
    """Today's score as it stands, if it is a probability of default; NaN where it has none."""
    source_rows: Array | None = None
    """Each row's place among the data rows of its file."""
    test_rows: int = 0
    """How many rows at the end came from a separate test file."""
    dropped: Mapping[str, str] = field(default_factory=dict)
    good: Sequence[str] = ("0",)
    bad: Sequence[str] = ("1",)
    ks_alone: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    status_labels: Mapping[str, str] = field(default_factory=dict)
    """What the target's stored values stood for, if its file said."""
    borrower: Sequence[Sequence[str]] = ()
    """The columns that were taken for the borrower, as `Grouping` has them."""
    knows_borrowers: bool = False
    """Whether `group` tells the borrowers apart, and not only the copies."""
    protected: Mapping[str, Array] = field(default_factory=dict)
    """Each row's group, by column."""
    stand_ins: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The labels of each ordered category, in their order."""
    prices: Mapping[str, "Price"] = field(default_factory=dict)
    """Those that are columns, by setting. They train nothing, and so are no part of the fingerprint."""

    @cached_property
    def fingerprint(self) -> str:
        """The same for any spelling or format of the same table."""
        layout = [[folded(feature.name), feature.levels] for feature in self.features]
        digest = hashlib.sha256(json.dumps([layout, self.test_rows]).encode())
        for start in range(0, len(self.y), 10_000):  # NaN has many bit patterns, so it needs a stand-in.
            part = self.decoded(slice(start, start + 10_000))
            digest.update(np.where(np.isnan(part), np.float32(3e38), part).tobytes())
        order = None if self.time is None else np.unique(self.time.values, return_inverse=True)[1]
        for column in (self.y, self.weight, self.group, order):
            digest.update(
                b"-" if column is None else column.astype("<f4" if column is self.weight else "<i8").tobytes()
            )
        for labels in self.slices.values():
            digest.update("\0".join(labels).encode())
        for name, labels in self.protected.items():
            digest.update("\0".join([folded(name), *labels]).encode())
        return digest.hexdigest()[:16]

    def describe(self) -> DataDescription:
        """The table in aggregates, as `inspect` and the report show it."""
        names = [feature.name for feature in self.features]
        blanks = np.isnan(self.matrix).sum(axis=0).tolist()
        features = [*self.features, *(self.incumbent.features if self.incumbent else ())]
        return DataDescription(
            rows=len(self.y),
            bad=int(self.y.sum()) if self.bad else None,
            features=names,
            dropped=dict(self.dropped),
            fingerprint=self.fingerprint,
            labels={"good": ", ".join(self.good), "bad": ", ".join(self.bad)},
            categories={f.name: len(f.levels) for f in self.features if f.levels is not None},
            missing={name: count for name, count in zip(names, blanks, strict=True) if count},
            special_codes={feature.name: list(feature.codes) for feature in features if feature.codes},
            ks_alone=dict(self.ks_alone),
            stand_ins={name: dict(own) for name, own in self.stand_ins.items()},
            roles=self.roles,
            notes=list(self.notes),
        )

    def sample(self, rows: Array) -> Sample:
        """These rows, for measuring a score on."""
        return Sample(y=self.y[rows], weight=take(self.weight, rows), borrower=take(self.group, rows))

    def subset(self, rows: Array, weight: Array) -> "Dataset":
        """What training needs of these rows, under new weights."""
        time = self.time and self.time._replace(values=self.time.values[rows])
        return Dataset(
            self.matrix[rows],
            self.features,
            self.y[rows],
            weight,
            group=take(self.group, rows),
            time=time,
            knows_borrowers=self.knows_borrowers,
            orders=self.orders,
            prices={role: price._replace(values=price.values[rows]) for role, price in self.prices.items()},
        )

    def decoded(self, rows: slice = slice(None)) -> Array:
        """These rows, with each special code's own value in place of its marker."""
        matrix = self.matrix[rows].copy()
        for at, feature in enumerate(self.features):
            if feature.codes:
                matrix[:, at] = feature.decode(matrix[:, at])
        return matrix

    def columns(self, labels: bool) -> dict[str, Array]:
        """The encoded columns of the features that are categories, or of the others, by name."""
        pairs = zip(self.features, self.matrix.T, strict=True)
        return {feature.name: column for feature, column in pairs if (feature.levels is not None) == labels}

    def shared_levels(self, column: Array, rows: Array | slice = slice(None)) -> Array:
        """The positions of the labels that enough borrowers among these `rows` share. Any other could name one."""
        group = None if self.group is None else self.group[rows]
        return shared_levels(column[rows], group, (own[rows] for own in self._telling))

    def shared_labels(self, at: int, rows: Array) -> list[str]:
        """Those labels of the feature at this position. They are kept, since every learner asks for each fit's."""
        key = at, hashlib.sha256(rows.tobytes()).digest()
        if key not in self._shared_labels:
            levels = self.features[at].levels or ()
            self._shared_labels[key] = [
                levels[own] for own in self.shared_levels(self.matrix[:, at], rows).tolist()
            ]
        return self._shared_labels[key]

    def features_learnt_on(self, rows: Array) -> list[Feature]:
        """The features as a model of `rows` reads them: with their profiles, and only the labels that may ship."""
        features, y, weight = [], self.y[rows], take(self.weight, rows)
        for at, (feature, column) in enumerate(zip(self.features, self.matrix.T, strict=True)):
            learnt = feature
            if feature.levels is not None:
                levels = self.shared_labels(at, rows)
                shipped = set(levels)
                learnt = replace(
                    feature,
                    levels=levels,
                    value_labels={
                        value: level for value, level in feature.value_labels.items() if level in shipped
                    },
                    spellings={cell: level for cell, level in feature.spellings.items() if level in shipped},
                )
            features.append(
                replace(
                    learnt, profile=profile_of(learnt, _recoded(column[rows], feature, learnt), y, weight)
                )
            )
        return features

    @cached_property
    def _telling(self) -> list[Array]:
        return [] if self.knows_borrowers else list(telling_columns(self.columns(labels=False)).values())

    @cached_property
    def _shared_labels(self) -> dict[tuple[int, bytes], list[str]]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_telling"}

    def encoded(self, rows: Array, features: Sequence[Feature]) -> Array:
        """These rows, as a model with those `features`, which may be fewer, would encode them."""
        positions = {feature.name: at for at, feature in enumerate(self.features)}
        columns = [positions[feature.name] for feature in features]
        matrix = (
            self.matrix[rows]
            if len(columns) == len(positions)
            else self.matrix[np.ix_(rows, np.array(columns))]
        )
        for index, (at, wanted) in enumerate(zip(columns, features, strict=True)):
            if self.features[at].levels != wanted.levels:
                matrix[:, index] = _recoded(matrix[:, index], self.features[at], wanted)
        return matrix


def _recoded(column: Array, own: Feature, wanted: Feature) -> Array:
    if own.levels is None:
        return np.ascontiguousarray(column)
    # A test file's unseen labels are at −1, and so take the last entry.
    lookup = np.array([*map(wanted.position, own.levels), np.nan, UNSEEN], np.float32)
    return np.asarray(lookup[np.fmin(column, len(own.levels)).astype(np.intp)])

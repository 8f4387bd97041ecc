"""Many rows, encoded a batch at a time, so that no worker needs its own copy of a large table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.dataset import Dataset
from ..scoring.members import Inputs
from ..scoring.model import Model

BATCH = 50_000


class LazyRows:
    """The columns that a member reads, for some of a dataset's rows. Indexing it by rows encodes only those."""

    def __init__(self, dataset: Dataset, rows: Array, inputs: Inputs) -> None:
        self._dataset, self._rows, self._inputs = dataset, rows, inputs
        self.shape = len(rows), len(inputs.owners)
        self.replaced: dict[int, Array] = {}
        """Columns that stand in place of the dataset's, by position."""

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, places: Any) -> Array:
        columns = self._inputs.shared(self._dataset.encoded(self._rows[places], self._inputs.features))
        for at, values in self.replaced.items():
            columns[:, at] = values[places]
        return columns

    def labels(self, at: int) -> Array:
        """The positions of one category's labels, NaN where missing."""
        positions = self._dataset.encoded(self._rows, [self._inputs.features[at]])[:, 0]
        return np.where(positions >= 0, positions, np.float32(np.nan))

    def whole(self) -> Array:
        """All of it, as one array."""
        matrix = np.empty(self.shape, np.float32)
        for part in batches(len(self)):
            matrix[part] = self[part]
        return matrix


def batches(count: int) -> Iterator[slice]:
    """Slices that cover so many rows."""
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))


def margins_of(model: Model, dataset: Dataset, rows: Array, threads: int) -> Array:
    """A model's margins for a dataset's rows."""
    parts = (
        model.margin_of(dataset.encoded(rows[part], model.features), threads) for part in batches(len(rows))
    )
    return np.concatenate([np.empty(0), *parts])


def features_with_gaps(model: Model, dataset: Dataset, rows: Array) -> set[str]:
    """The features that are blank or unseen in any of these rows."""
    found = np.zeros(len(model.features), bool)
    for part in batches(len(rows)):
        found |= model.inputs.gaps(dataset.encoded(rows[part], model.features)).any(axis=0)
    return {feature.name for feature, gaps in zip(model.features, found, strict=True) if gaps}

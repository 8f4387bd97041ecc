"""Reading a file for a model, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, or_ones
from ..evaluation.bins import FeatureBins, members_of
from ..evaluation.sample import Population
from ..evaluation.stability import Drift, distributions, feature_drifts
from ..hashing import fingerprints
from ..metrics.proportions import Proportion
from ..scoring.encoder import Dialect, Encoder
from ..scoring.feed import Finding
from ..scoring.model import Model
from ..tables.source import Source
from .later_columns import LaterColumns

_ROWS_FOR_DRIFT, _ONE_ROW_IN = 200_000, 20


class Intake:
    """Encodes one file's batches for a model, and counts unusual cells on the way."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.model, self.encoder = model, Encoder(model.features, dialect)
        self._counts = model.feed.count(np.empty((0, len(model.features)), np.float32))

    def encode(self, batch: Any) -> Array:
        """The next batch's features."""
        matrix = self.encoder.encode(batch)
        self._counts += self.model.feed.count(matrix)
        return matrix

    def findings(self) -> list[Finding]:
        """On all the rows so far."""
        return self.model.feed.findings(self._counts, self.encoder.rows, self.encoder.new_labels)


class WatchedIntake(Intake):
    """It also keeps what it takes to measure drift: the role columns, and each row's bins and fingerprint.

    Drift is clear long before a large file ends, so from there on it is measured on a sample.
    """

    def __init__(self, model: Model, columns: LaterColumns, every_row: bool) -> None:
        """Without `every_row`, the columns and the fingerprints too are kept only for that sample."""
        super().__init__(model, columns.dialect)
        self.columns, self._every_row, self._rng = columns, every_row, np.random.default_rng(0)
        profiled = [feature for feature in model.features if feature.profile]  # All, or in format 1 none.
        self._bins = [FeatureBins(feature, for_drift=True) for feature in profiled]
        self._sampled: list[Array] = []
        self._members: list[Array] = []
        self._fingerprints: list[Array] = []

    def encode(self, batch: Any) -> Array:
        start, matrix = self.encoder.rows, super().encode(batch)
        rows = np.arange(len(matrix))
        rows = rows[(start + rows < _ROWS_FOR_DRIFT) | (self._rng.random(len(rows)) < 1 / _ONE_ROW_IN)]
        sampled = matrix if len(rows) == len(matrix) else matrix[rows]
        self._sampled.append(start + rows)
        self._members.append(members_of(self._bins, sampled))
        self._fingerprints.append(fingerprints(matrix if self._every_row else sampled))
        self.columns.add(batch, None if self._every_row else rows)
        return matrix

    @cached_property
    def sampled(self) -> Array:
        """The rows of the file that drift is measured on."""
        return np.concatenate(self._sampled)

    @cached_property
    def fingerprints(self) -> Array:
        """Of the rows that were kept."""
        return np.concatenate(self._fingerprints)

    def for_whole_file(self, sampled: Population) -> Population:
        """The `sampled` rows, weighted up to all the file's."""
        if self.encoder.rows <= _ROWS_FOR_DRIFT:
            return sampled
        stands_for = np.where(self.sampled < _ROWS_FOR_DRIFT, 1, _ONE_ROW_IN)
        return replace(sampled, weight=or_ones(sampled.weight, sampled.size) * stands_for)

    def drifts(self, sampled: Population) -> dict[str, Drift]:
        """Each feature's drift since training, given the `sampled` rows' weights and borrowers."""
        trained_on = self.model.card.effective_rows
        then = [Proportion(bins.training_shares, trained_on or bins.training_rows) for bins in self._bins]
        now = distributions(self._bins, np.concatenate(self._members), self.for_whole_file(sampled))
        return feature_drifts(self._bins, then, now)


def encoded_batches(source: Source, *intakes: Intake) -> Iterator[tuple[Any, list[Array]]]:
    """Each batch, with its features for each model. The next is read while the caller scores this one."""
    batches = ((batch, [intake.encode(batch) for intake in intakes]) for batch in source.batches())
    with ThreadPoolExecutor(1) as thread:
        ready = next(batches, None)
        while ready is not None:
            coming = thread.submit(lambda: next(batches, None))
            yield ready
            ready = coming.result()

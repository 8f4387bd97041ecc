"""Reading a file for a model, a batch at a time."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.settings import FileFormat
from ..decision.drift import FeatureDrift
from ..scoring.encoder import Dialect, Encoder
from ..scoring.feed import Finding
from ..scoring.model import Model
from ..tables.source import Source

_ROWS_FOR_DRIFT, _ONE_ROW_IN = 200_000, 20


def source_for(model: Model, data: Any, file_format: FileFormat) -> Source:
    """A table of any size that should hold the model's features."""
    names = [feature.name for feature in model.features]
    labels = {level.casefold() for feature in model.features for level in feature.levels or ()}
    source = Source(data, file_format, names, math.inf, labels)
    source.check_format_applies()
    return source


class Intake:
    """Encodes one file's batches for a model, and counts unusual cells and drift on the way."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.model = model
        self.encoder, self.drift = Encoder(model.features, dialect), FeatureDrift(model.features)
        self._counts = model.feed.count(np.empty((0, len(model.features)), np.float32))
        self._rng = np.random.default_rng(0)

    def encode(self, batch: Any) -> Array:
        """The next batch's features."""
        matrix = self.encoder.encode(batch)
        self._counts += self.model.feed.count(matrix)
        if self.encoder.rows <= _ROWS_FOR_DRIFT:
            self.drift.add(matrix)
        else:  # Drift is clear long before a large file ends, and from there on a sample of it will do.
            self.drift.add(matrix[self._rng.random(len(matrix)) < 1 / _ONE_ROW_IN], _ONE_ROW_IN)
        return matrix

    def findings(self) -> list[Finding]:
        """On all the rows so far."""
        return self.model.feed.findings(self._counts, self.encoder.rows, self.encoder.new_labels)


def encoded_batches(source: Source, *intakes: Intake) -> Iterator[tuple[Any, list[Array]]]:
    """Each batch, with its features for each model. The next is read while the caller scores this one."""
    batches = ((batch, [intake.encode(batch) for intake in intakes]) for batch in source.batches())
    with ThreadPoolExecutor(1) as thread:
        ready = next(batches, None)
        while ready is not None:
            coming = thread.submit(lambda: next(batches, None))
            yield ready
            ready = coming.result()

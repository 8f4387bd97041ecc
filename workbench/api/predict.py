"""Scoring a file of any size, a batch at a time."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..arrays import Array
from ..config.settings import FileFormat
from ..decision.drift import FeatureDrift
from ..errors import WorkbenchError
from ..scoring.encoder import Encoder
from ..scoring.feed import Finding, describe, require_unbroken
from ..scoring.files import replacing
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.reasons import Reasons, values_behind
from ..scoring.scorecard import Scale
from ..store.folder import disk_errors
from ..tables.delimited import COMPRESSION
from ..tables.source import Source
from ..tables.spreadsheets import for_spreadsheets

_ROWS_FOR_DRIFT, _ONE_ROW_IN = 200_000, 20
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}


class Batches:
    """A file's batches, each with a model's features encoded. It counts unusual cells and drift on the way."""

    def __init__(self, model: Model, data: Any, file_format: FileFormat) -> None:
        names = [feature.name for feature in model.features]
        labels = {level.casefold() for feature in model.features for level in feature.levels or ()}
        self.model, self.source = model, Source(data, file_format, names, math.inf, labels)
        self.source.check_format_applies()
        self.encoder, self.drift = Encoder(model.features, self.source.dialect), FeatureDrift(model.features)
        self._counts = model.feed.count(np.empty((0, len(model.features)), np.float32))

    def __iter__(self) -> Iterator[tuple[Any, Array]]:
        rng = np.random.default_rng(0)
        for batch in self.source.batches():
            matrix = self.encoder.encode(batch)
            self._counts += self.model.feed.count(matrix)
            # Drift is clear long before a large file ends, and from there on a sample of it will do.
            sampled = self.encoder.rows > _ROWS_FOR_DRIFT
            step = _ONE_ROW_IN if sampled else 1
            self.drift.add(matrix[rng.random(len(matrix)) < 1 / step] if sampled else matrix, step)
            yield batch, matrix

    def findings(self) -> list[Finding]:
        """On all the rows so far."""
        return self.model.feed.findings(self._counts, self.encoder.rows, self.encoder.new_labels)


def predict_file(
    model: Model,
    data: Path,
    output: Path,
    file_format: FileFormat,
    scale: Scale | None = None,
    reasons: int = 0,
    force: bool = False,
) -> tuple[int, list[str]]:
    """Write `data` with a `pd` column to `output`, which appears only if every row was scored.

    Args:
        model: what scores.
        data, output: the paths.
        file_format: how `data` is read.
        scale: adds `points` on this scale. A scorecard always adds its own.
        reasons: adds this many reasons for each row's risk, with the row's own values.
        force: scores a feed that looks broken, which is otherwise refused.

    Returns:
        The number of rows, and sentences on what was unusual about them.
    """
    compression = COMPRESSION.get(output.suffix.lower())
    suffix = Path(output.stem if compression else output).suffix.lower()
    if suffix not in _DELIMITERS and (suffix != ".parquet" or compression):
        raise WorkbenchError(
            f"-o: cannot write {output.name}. End its name in .csv, .tsv, .csv.gz or .parquet."
        )
    if output.is_dir() or (output.exists() and data.exists() and output.samefile(data)):
        raise WorkbenchError(f"-o: {output} is the input or a folder. Give the output a name of its own.")
    if scale and model.scorecard:
        raise WorkbenchError("A scorecard has its own scale. Remove --base-score, --base-odds and --pdo.")
    if reasons > len(model.features) and not model.scorecard:
        raise WorkbenchError(f"--reasons: the model has only {len(model.features)} features. Ask for fewer.")
    encoded, total_pd = Batches(model, str(data), file_format), 0.0
    batches = _scored(encoded, scale, reasons)
    if suffix != ".parquet":
        batches = map(for_spreadsheets, batches)
    first = next(batches)
    with disk_errors(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as draft, pa.output_stream(str(draft), compression) as stream:
            if suffix == ".parquet":
                writer = pyarrow.parquet.ParquetWriter(stream, first.schema)
            else:
                options = pyarrow.csv.WriteOptions(delimiter=_DELIMITERS[suffix])
                writer = pyarrow.csv.CSVWriter(stream, first.schema, write_options=options)
            with writer:
                for batch in chain([first], batches):
                    writer.write_table(batch)
                    total_pd += pc.sum(batch["pd"]).as_py()
            if not force:
                require_unbroken(encoded.findings(), "--force")
    return encoded.encoder.rows, [*encoded.source.notes, *_beside_training(encoded, total_pd)]


def _beside_training(batches: Batches, total_pd: float) -> Iterator[str]:
    """How the scored rows compare with those that the model learnt from."""
    then = batches.model.about.get("mean_pd")
    against = "" if then is None else f", against {then:.2%} in development"
    yield f"The mean PD is {total_pd / batches.encoder.rows:.2%}{against}."
    if moves := batches.drift.moves():
        yield (
            "Moved since development: " + "; ".join(f"{name!r} is {how}" for name, how in moves.items()) + "."
        )
    if findings := batches.findings():
        yield f"Unlike the training data: {describe(findings, 50)}."


def _scored(batches: Batches, scale: Scale | None, count: int) -> Iterator[Any]:
    model, source, reasons = batches.model, batches.source, Reasons(batches.model)
    names = [feature.name for feature in model.features]
    features = Columns(names)
    for batch, matrix in batches:
        margin = model.margin_of(matrix)
        added = {"pd": pa.array(model.calibrator(margin))}
        if model.scorecard:
            added["points"] = pa.array(model.scorecard.points(matrix))
        elif scale is not None:
            added["points"] = pa.array(scale.points(model.calibrator.calibrated_log_odds(margin)))
        if "cutoff_by" in model.about:
            added["decision"] = pc.if_else(pc.less_equal(added["pd"], model.cutoff), "approve", "decline")
        ranked = reasons.of(matrix, count) if count else []
        cells = [batch.column(at) for at in Columns(batch.column_names).require_all(names)]
        added |= {f"reason_{at}": one.text for at, one in enumerate(ranked, 1)}
        added |= {
            f"reason_{at}_value": values_behind(one, model.features, matrix, cells)
            for at, one in enumerate(ranked, 1)
        }
        for name, values in added.items():
            if features.find(name) is not None:  # The user cannot rename what the model reads.
                titles = batch.column_names
                titles[Columns(titles).require(name, "predict")] += "_input"
                batch = batch.rename_columns(titles)
            if Columns(batch.column_names).find(name) is not None:
                raise WorkbenchError(
                    f"{source.title} already has a column {name!r}. Rename it, so that it is not lost."
                )
            batch = batch.append_column(name, values)
        yield batch

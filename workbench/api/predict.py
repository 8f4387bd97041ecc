"""Scoring a file of any size, a batch at a time."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ..arrays import Array
from ..config.settings import FileFormat
from ..errors import WorkbenchError
from ..scoring.feed import describe, require_unbroken
from ..scoring.files import writing_unnamed
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.results import require_possible, results_of
from ..scoring.scorecard import Scale
from ..scoring.stored import require_outside_models
from ..scoring.text import is_text
from ..store.files import remove_abandoned_drafts, require_apart
from ..store.folder import disk_errors
from ..tables.delimited import COMPRESSION
from ..tables.source import Source, source_for
from ..tables.spreadsheets import for_spreadsheets
from .intake import Intake, WatchedIntake, encoded_batches
from .later_columns import LaterColumns

_ROWS_TO_SHOW_REPEATS = 2000
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}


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
    if output.is_dir():
        raise WorkbenchError(f"-o: {output} is a folder. Give the output a name of its own.")
    require_apart(output, data)
    require_outside_models(output)
    require_possible(model, reasons, scale)
    source = source_for(model.features, str(data), file_format)
    roles = model.card.roles
    optional = [*filter(None, [roles.weight]), *(name for names in roles.borrower for name in names)]
    intake = WatchedIntake(model, LaterColumns(source.dialect, {}, optional), every_row=False)
    batches = _scored(source, intake, scale, reasons)
    if suffix != ".parquet":
        batches = map(for_spreadsheets, batches)
    first = next(batches)
    with disk_errors(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(output)
        with writing_unnamed(output) as file, _stream_into(file, compression) as stream:
            if suffix == ".parquet":
                writer = pyarrow.parquet.ParquetWriter(stream, first.schema, use_dictionary=_repeating(first))
            else:
                options = pyarrow.csv.WriteOptions(delimiter=_DELIMITERS[suffix])
                writer = pyarrow.csv.CSVWriter(stream, first.schema, write_options=options)
            with writer:
                pd = _write(writer, first, batches)
            if not force:
                require_unbroken(intake.findings(), "--force")
    return intake.encoder.rows, [*source.notes, *_beside_training(intake, pd)]


def _stream_into(file: BinaryIO, compression: str | None) -> Any:
    """It gets a descriptor of its own, since closing the stream closes that."""
    return pa.output_stream(os.fdopen(os.dup(file.fileno()), "wb"), compression)


def _write(writer: Any, first: Any, rest: Iterable[Any]) -> Array:
    """Write each batch while the next is scored. Returns the PDs."""
    with ThreadPoolExecutor(1) as thread:
        writing, pds = thread.submit(writer.write_table, first), [first["pd"].to_numpy()]
        for batch in rest:
            writing.result()
            writing = thread.submit(writer.write_table, batch)
            pds.append(batch["pd"].to_numpy())
        writing.result()
    return np.concatenate(pds)


def _repeating(batch: Any) -> list[str]:
    """The columns that are worth a dictionary in Parquet. Trying one on the others doubles the time to write."""
    head = batch.slice(0, _ROWS_TO_SHOW_REPEATS)
    return [
        name
        for name, column in zip(head.column_names, head.columns, strict=True)
        if not (is_text(column) or pa.types.is_primitive(column.type)) or len(column.unique()) < len(head) / 2
    ]


def _beside_training(intake: WatchedIntake, pd: Array) -> Iterator[str]:
    """How the scored rows compare with those that the model learnt from. Both are weighted, if they have weights."""
    card = intake.model.card
    sampled = intake.columns.population(card.roles, intake.fingerprints)
    mean = f"The mean PD is {pd.mean():.2%}"
    if sampled.weight is not None:
        weighted = intake.for_whole_file(sampled).mean(pd[intake.sampled])
        mean = f"Weighted by {card.roles.weight!r}, the mean PD is {weighted:.2%}"
    yield mean + ("." if card.mean_pd is None else f", against {card.mean_pd:.2%} in development.")
    yield from intake.columns.notes
    if moves := [f"{name!r} is {drift.move}" for name, drift in intake.drifts(sampled).items() if drift.move]:
        yield f"Moved since development: {'; '.join(moves)}."
    if findings := intake.findings():
        yield f"Unlike the training data: {describe(findings, 50)}."


def _scored(source: Source, intake: Intake, scale: Scale | None, count: int) -> Iterator[Any]:
    features = Columns(feature.name for feature in intake.model.features)
    for batch, (matrix,) in encoded_batches(source, intake):
        results = results_of(intake.model, batch, matrix, count, scale)
        # A spreadsheet's unused columns have no header, and Parquet cannot hold two of one name.
        headers = zip(batch.column_names, Columns(batch.column_names).names, strict=True)
        batch = batch.rename_columns([typed if typed.strip() else made_up for typed, made_up in headers])
        for name, values in zip(results.column_names, results.columns, strict=True):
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

"""Scoring a file of any size, a batch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..compiled import Array
from ..config import FileFormat
from ..data.source import Source
from ..errors import WorkbenchError
from ..scoring.cells import Decimals, is_text
from ..scoring.features import decimals_for, encode
from ..scoring.model import Model, load_model
from ..scoring.names import Columns
from ..store.files import replacing
from .folder import disk_errors

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# What a spreadsheet would run. Signed numbers and codes such as -A12 stay as typed.
_FORMULA = r"^(\s*(?:[=@]|[+-][^\n]*(?:[|!]|[[:alpha:]]\()))"


@dataclass(frozen=True)
class Scorecard:
    base_score: float
    base_odds: float
    """Good to bad, at the base score."""
    points_to_double: float

    def __post_init__(self) -> None:
        if not (
            math.isfinite(self.base_score)
            and 0 < self.base_odds < math.inf
            and 0 < self.points_to_double < math.inf
        ):
            raise WorkbenchError("--base-odds and --pdo must be above 0, and all three numbers finite.")

    def points(self, log_odds_of_bad: Array) -> Array:
        return self.base_score - self.points_to_double * (
            log_odds_of_bad + math.log(self.base_odds)
        ) / math.log(2)


def predict_file(
    model_folder: Path, data: Path, output: Path, file_format: FileFormat, scorecard: Scorecard | None = None
) -> int:
    """Write `data` with a `pd` column to `output`, which appears only if every row was scored."""
    compression = _COMPRESSION.get(output.suffix.lower())
    suffix = Path(output.stem if compression else output).suffix.lower()
    if suffix not in _DELIMITERS and (suffix != ".parquet" or compression):
        raise WorkbenchError(
            f"-o: cannot write {output.name}. End its name in .csv, .tsv, .csv.gz or .parquet."
        )
    if output.is_dir() or (output.exists() and data.exists() and output.samefile(data)):
        raise WorkbenchError(f"-o: {output} is the input or a folder. Give the output a name of its own.")
    model = load_model(model_folder)
    source = Source(str(data), file_format, [feature.name for feature in model.features], most_cells=math.inf)
    source.check_format_applies()
    batches = _scored(model, source, scorecard)
    if suffix != ".parquet":
        batches = map(_for_spreadsheets, batches)
    first, rows = next(batches), 0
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
                    rows += batch.num_rows
    return rows


def _scored(model: Model, source: Source, scorecard: Scorecard | None) -> Iterator[Any]:
    rows, decimals, features = 0, Decimals(), Columns(feature.name for feature in model.features)
    for batch in source.batches():
        if not decimals.sure:
            decimals = decimals_for(batch, model.features, source.decimals)
        margin = model.margin_of(encode(batch, model.features, decimals, rows))
        added = {"pd": model.calibrator(margin)}
        if scorecard is not None:
            added["points"] = scorecard.points(model.calibrator.calibrated_log_odds(margin))
        for name, values in added.items():
            if features.find(name) is not None:  # The user cannot rename what the model reads.
                titles = batch.column_names
                titles[Columns(titles).require(name, "predict")] += "_input"
                batch = batch.rename_columns(titles)
            if Columns(batch.column_names).find(name) is not None:
                raise WorkbenchError(
                    f"{source.title} already has a column {name!r}. Rename it, so that it is not lost."
                )
            batch = batch.append_column(name, pa.array(values))
        rows += batch.num_rows
        yield batch


def _for_spreadsheets(batch: Any) -> Any:
    def guarded(column: Any) -> Any:
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            raise WorkbenchError(
                f"A column of {column.type} cannot go into a text file. Write .parquet instead."
            )
        column = pc.cast(column, column.type.value_type) if pa.types.is_dictionary(column.type) else column
        return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text(column) else column

    return pa.table(
        [guarded(column) for column in batch.columns], names=guarded(pa.array(batch.column_names)).to_pylist()
    )

"""Scoring a file of any size, a batch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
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
from ..scoring.model import Model, load_model
from ..scoring.names import Columns
from ..scoring.text import as_text, is_text, with_plain_text
from ..store.folder import disk_errors
from ..tables.delimited import COMPRESSION
from ..tables.source import Source

_ROWS_FOR_DRIFT, _ONE_ROW_IN = 200_000, 20
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}
# What a spreadsheet would run. Signed numbers and codes such as -A12 stay as typed.
_FORMULA = r"^(\s*(?:[=@]|[+-][^\n]*(?:[|!]|[[:alpha:]]\()))"


@dataclass(frozen=True)
class Scorecard:
    """A scale of points."""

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
        """Higher is safer."""
        return self.base_score - self.points_to_double * (
            log_odds_of_bad + math.log(self.base_odds)
        ) / math.log(2)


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
    model_folder: Path,
    data: Path,
    output: Path,
    file_format: FileFormat,
    scorecard: Scorecard | None = None,
    reasons: int = 0,
    force: bool = False,
) -> tuple[int, list[str]]:
    """Write `data` with a `pd` column to `output`, which appears only if every row was scored.

    Args:
        model_folder, data, output: the paths.
        file_format: how `data` is read.
        scorecard: adds `points` on this scale.
        reasons: adds the names of this many features that raise each row's risk most.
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
    model = load_model(model_folder)
    if reasons > len(model.features):
        raise WorkbenchError(f"--reasons: the model has only {len(model.features)} features. Ask for fewer.")
    encoded, total_pd = Batches(model, str(data), file_format), 0.0
    batches = _scored(encoded, scorecard, reasons)
    if suffix != ".parquet":
        batches = map(_for_spreadsheets, batches)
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


def _scored(batches: Batches, scorecard: Scorecard | None, reasons: int) -> Iterator[Any]:
    model, source = batches.model, batches.source
    features = Columns(feature.name for feature in model.features)
    for batch, matrix in batches:
        margin = model.margin_of(matrix)
        added = {"pd": model.calibrator(margin)}
        if scorecard is not None:
            added["points"] = scorecard.points(model.calibrator.calibrated_log_odds(margin))
        added |= _reasons(model, matrix, reasons) if reasons else {}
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
        yield batch


def _reasons(model: Model, matrix: Array, count: int) -> dict[str, Any]:
    """Each row's features in the order that they raise its margin. A reason is blank once no more of them raise it."""
    parts = model.contributions_of(matrix)[:, :-1]
    order = np.argsort(-parts, axis=1, kind="stable")[:, :count]
    names = pa.array([feature.name for feature in model.features])
    raises = np.take_along_axis(parts, order, 1) > 0
    return {
        f"reason_{at + 1}": names.take(pa.array(order[:, at], mask=~raises[:, at])) for at in range(count)
    }


def _for_spreadsheets(batch: Any) -> Any:
    def guarded(column: Any, name: str = "") -> Any:
        if pa.types.is_nested(column.type):
            raise WorkbenchError(
                f"A column of {column.type} cannot go into a text file. Write .parquet instead."
            )
        column = (
            as_text(column, name) if pa.types.is_dictionary(column.type) else with_plain_text(column, name)
        )
        return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text(column) else column

    return pa.table(
        list(map(guarded, batch.columns, batch.column_names)),
        names=guarded(pa.array(batch.column_names)).to_pylist(),
    )

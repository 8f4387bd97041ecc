"""Running an export's SQL beside the model, in an engine that needs no server."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import WorkbenchError, counted
from ..scoring.encoder import Dialect as FileDialect
from ..scoring.encoder import Encoder
from ..scoring.names import Columns
from ..scoring.results import results_of
from ..scoring.text import as_text, is_text
from .dialects import Dialect
from .outline import REASONS, Outline
from .sql import to_sql

TOLERANCE = 1e-6
_TABLE = "checked_rows"
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}


class Rows(NamedTuple):
    """A table to try the SQL on."""

    cells: Any
    """An Arrow table, untidied."""
    expected: Any
    """What `predict` gives it, with a column for each of the export's results."""
    title: str
    file: Path | None = None
    """Where it is, if DuckDB may be able to load it by itself."""

    @classmethod
    def of(
        cls, outline: Outline, cells: Any, dialect: FileDialect, title: str, file: Path | None = None
    ) -> "Rows":
        """Score the cells with the model."""
        model = outline.model
        matrix = Encoder(model.features, dialect).encode(cells)
        results = results_of(model, cells, matrix, REASONS if model.scorecard else 0)
        return cls(cells, results.select(outline.results), title, file)


def engine_for(dialect: Dialect) -> str:
    """The dialect's own engine if that is at hand, and otherwise SQLite."""
    return "duckdb" if dialect.name == "duckdb" and find_spec("duckdb") else "sqlite"


def require_same_results(outline: Outline, engine: str, rows: Rows) -> None:
    """Load the rows in each usual way, and raise `WorkbenchError` unless the SQL gives what the model does."""
    statement = to_sql(outline, Dialect(engine), _TABLE)
    results = f"SELECT {', '.join(outline.results)} FROM ({statement.rstrip().removesuffix(';')})"
    places = Columns(rows.cells.column_names).require_all([one.feature.name for one in outline.inputs])
    cells = rows.cells.select(places)
    loads = [cells, _typed(cells)] if any(map(is_text, cells.columns)) else [cells]
    if engine == "duckdb":
        outcomes = _in_duckdb(results, loads, rows)
    else:
        outcomes = (_in_sqlite(results, load, rows) for load in loads)
    for found in outcomes:
        for name, column in zip(outline.results, zip(*found, strict=True), strict=True):
            if (wrong := _differing(name, column, rows.expected, outline)).any():
                raise WorkbenchError(
                    f"The SQL gives another {name} than the model does in {counted(wrong.sum(), 'row')} of "
                    f"{rows.title}, first in data row {wrong.argmax() + 1:,}, so nothing was written. Spell that "
                    "row's cells as the training file did, or score with `workbench predict`."
                )


def _differing(name: str, found: tuple[Any, ...], expected: Any, outline: Outline) -> Any:
    pd = expected["pd"].to_numpy()
    if name == "pd":
        return ~(np.abs(np.array(found, float) - pd) <= TOLERANCE)
    differs = np.array(found, object) != np.array(expected[name].to_pylist(), object)
    if name in outline.ladders() and not outline.model.scorecard:  # XGBoost adds up its trees in float32.
        for edge, _ in outline.ladders()[name][0]:
            differs &= np.abs(pd - edge) > TOLERANCE
    return differs


def _typed(cells: Any) -> Any:
    """Columns of text with the types that a loader would infer: numbers and booleans."""
    names = [str(at) for at, column in enumerate(cells.columns) if is_text(column)]
    numbered = cells.rename_columns([*map(str, range(cells.num_columns))])
    inferred = pyarrow.csv.read_csv(
        pa.py_buffer(as_csv(numbered.select(names))),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True),
    )
    for name, column in zip(names, inferred.columns, strict=True):
        if not pa.types.is_temporal(column.type):
            cells = cells.set_column(int(name), cells.column_names[int(name)], column)
    return cells


def as_csv(table: Any) -> bytes:
    """An Arrow table as the bytes of a CSV file."""
    pyarrow.csv.write_csv(table, content := io.BytesIO())
    return content.getvalue()


def _in_sqlite(statement: str, cells: Any, rows: Rows) -> list[Any]:
    def storable(column: Any, name: str) -> list[Any]:
        plain = (
            pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.bool_()
        )
        return list((column if plain else as_text(column, name)).to_pylist())

    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute(
                f"CREATE TABLE {_TABLE} ({', '.join(map(Dialect('sqlite').identifier, cells.column_names))})"
            )
            for batch in cells.to_batches(10_000):
                values = zip(*map(storable, batch.columns, batch.column_names), strict=True)
                db.executemany(f"INSERT INTO {_TABLE} VALUES ({', '.join('?' * cells.num_columns)})", values)
            return db.execute(statement).fetchall()
        except (sqlite3.OperationalError, OverflowError) as error:
            raise _failed("SQLite", error, rows) from None


def _in_duckdb(statement: str, loads: list[Any], rows: Rows) -> Iterator[list[Any]]:
    import duckdb

    with duckdb.connect(config=_OFFLINE) as db:
        if rows.file is not None and rows.file.suffix.lower() == ".csv":
            # Its own reader finds other types. If it keeps the totals or empty rows that ours skips, it is left out.
            with suppress(duckdb.Error):
                if (read := db.read_csv(str(rows.file)).to_arrow_table()).num_rows == rows.cells.num_rows:
                    loads = [*loads, read]
        for load in loads:
            try:
                yield db.register(_TABLE, load).execute(statement).fetchall()
            except duckdb.Error as error:
                raise _failed("DuckDB", error, rows) from None


def _failed(engine: str, error: Exception, rows: Rows) -> WorkbenchError:
    reason = (
        str(error).splitlines()[0][:300].removeprefix("JSON path error near ").removeprefix("bad JSON path: ")
    )
    return WorkbenchError(
        f"The SQL stops on {rows.title}, so nothing was written. {engine} says: {reason}. The table must spell its "
        "headers as the training file did, and hold plain numbers: no currency, percent sign, thousands mark, or "
        "word for a blank that training lacked."
    )

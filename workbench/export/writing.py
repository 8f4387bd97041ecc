"""Writing an export and its test rows, once the export has been tried on them."""

import io
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import WorkbenchError
from ..scoring.files import replacing
from ..scoring.model import Model
from ..store.folder import disk_errors
from ..tables.spreadsheets import for_spreadsheets
from .dialects import Dialect
from .examples import example_rows, expected_results
from .outline import Outline
from .pmml import to_pmml
from .sql import to_sql

TOLERANCE = 1e-6


class Export(NamedTuple):
    """The files that were written."""

    path: Path
    test_rows: Path
    """A CSV of made-up rows, with the results that they must get in columns that start with expected_."""
    checked: str
    """A sentence on how the export was tried."""


def export_model(model: Model, path: Path, dialect: str | None, table: str | None) -> Export:
    """Write the model as SQL or PMML. `Model.export` describes the arguments."""
    suffix = path.suffix.lower()
    if suffix not in (".sql", ".pmml") or path.is_dir():
        raise WorkbenchError(f"-o: cannot write {path.name}. Give a file that ends in .sql or .pmml.")
    if suffix == ".pmml" and (dialect or table):
        raise WorkbenchError("--dialect and --table would do nothing in PMML. Remove them.")
    outline, table = Outline(model), table or "applicants"
    rows = example_rows(outline)
    expected = expected_results(outline, rows)
    if suffix == ".pmml":
        text, checked = to_pmml(outline), "No PMML engine was run. Score the test rows in yours."
    else:
        chosen = Dialect(dialect or "postgres")
        text, checked = to_sql(outline, chosen, table), _tried(outline, chosen, rows, expected)

    for name, column in expected.items():
        rows = rows.append_column(f"expected_{name}", column)
    pyarrow.csv.write_csv(for_spreadsheets(rows), listed := io.BytesIO())
    test_rows = path.with_name(f"{path.stem}.test-rows.csv")
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, content in ((test_rows, listed.getvalue()), (path, text.encode())):
            with replacing(file) as draft:
                draft.write_bytes(content)
    return Export(path, test_rows, checked)


def _tried(outline: Outline, dialect: Dialect, rows: Any, expected: dict[str, Any]) -> str:
    """Run the SQL on the rows, in its own engine if that needs no server. It raises `WorkbenchError` if it errs."""
    engine = "duckdb" if dialect.name == "duckdb" and find_spec("duckdb") else "sqlite"
    statement = to_sql(outline, Dialect(engine), "test_rows")
    given = list(zip(*(_in_duckdb if engine == "duckdb" else _in_sqlite)(statement, rows), strict=True))
    for (name, wanted), found in zip(expected.items(), given[rows.num_columns :], strict=True):
        if name == "pd":
            agrees = np.abs(np.array(found, float) - wanted.to_numpy()).max() <= TOLERANCE
        else:
            agrees = list(found) == wanted.to_pylist()
        if not agrees:
            raise WorkbenchError(
                f"The SQL gives another {name} than the model does on its test rows, so nothing was written. Score "
                "with `workbench predict`, or export another arm."
            )
    tried = "It gave" if engine == dialect.name else f"The same steps, written for {engine}, gave"
    return f"The dialect is {dialect.name}. {tried} the expected results on all {rows.num_rows:,} test rows."


def _in_sqlite(statement: str, rows: Any) -> list[Any]:
    names = ", ".join(map(Dialect("sqlite").identifier, rows.column_names))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE test_rows ({names})")
        cells = zip(*(column.to_pylist() for column in rows.columns), strict=True)
        db.executemany(f"INSERT INTO test_rows VALUES ({', '.join('?' * rows.num_columns)})", cells)
        try:
            return db.execute(statement).fetchall()
        except sqlite3.OperationalError as error:
            raise WorkbenchError(
                f"The SQL could not be tried, so nothing was written. SQLite says: {error}. Train with "
                "--max-features, or export as PMML."
            ) from None


def _in_duckdb(statement: str, rows: pa.Table) -> list[Any]:
    import duckdb

    with duckdb.connect() as db:
        return db.register("test_rows", rows).execute(statement).fetchall()

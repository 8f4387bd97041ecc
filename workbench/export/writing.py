"""Writing an export and its test rows, once the export has been tried."""

import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ..config.settings import FileFormat
from ..errors import WorkbenchError, counted, listing
from ..scoring.encoder import Dialect as FileDialect
from ..scoring.files import replacing
from ..scoring.model import Model
from ..scoring.names import tidy
from ..scoring.stored import require_outside_models
from ..store.files import remove_abandoned_drafts, require_apart
from ..store.folder import disk_errors
from ..tables.source import source_for
from ..tables.spreadsheets import for_spreadsheets
from .checking import Rows, as_csv, engine_for, require_same_results
from .dialects import Dialect
from .examples import example_rows
from .outline import Outline
from .pmml import to_pmml
from .sql import to_sql

_ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB"}


class Export(NamedTuple):
    """The files that were written."""

    path: Path
    test_rows: Path
    """A CSV of made-up rows, with the results that they must get in columns that start with expected_."""
    checked: str
    """Sentences on how the export was tried."""


def export_model(model: Model, path: Path, dialect: str | None, table: str | None, check: Any) -> Export:
    """Write the model as SQL or PMML. `Model.export` describes the arguments."""
    suffix = path.suffix.lower()
    if suffix not in (".sql", ".pmml") or path.is_dir():
        raise WorkbenchError(f"-o: cannot write {path.name}. Give a file that ends in .sql or .pmml.")
    if suffix == ".pmml" and (dialect or table or check is not None):
        raise WorkbenchError("--dialect, --table and --check would do nothing in PMML. Remove them.")
    test_rows = path.with_name(f"{path.stem}.test-rows.csv")
    require_outside_models(path)
    require_apart(test_rows, check)
    outline = Outline(model)
    if clashes := outline.clashes(one.header for one in outline.every_input):
        raise WorkbenchError(
            f"A feature is called {clashes[0]!r}, a name that the export needs. Rename it, and train again."
            + _or_without_grades(clashes)
        )
    made_up = Rows.of(
        outline, example_rows(outline), FileDialect(".", declared=True), "its made-up test rows"
    )
    if suffix == ".pmml":
        text, checked = to_pmml(outline), "No PMML engine was run. Score the test rows in yours."
    else:
        chosen = Dialect(dialect or "postgres")
        text = to_sql(outline, chosen, table or "applicants")
        checked = _tried(outline, chosen, made_up, None if check is None else _users_rows(outline, check))

    rows = made_up.cells
    for name, column in zip(outline.results, made_up.expected.columns, strict=True):
        rows = rows.append_column(f"expected_{name}", column)
    if _write_pair(path, text.encode(), test_rows, as_csv(for_spreadsheets(rows))):
        checked += " An earlier export to this place had been cut short, and both files are now new."
    return Export(path, test_rows, checked)


def _users_rows(outline: Outline, data: Any) -> Rows:
    source = source_for(outline.model.features, data, FileFormat.of())
    try:
        file = Path(data).expanduser() if isinstance(data, str | Path) else None
        return Rows.of(outline, source.read(), source.dialect, source.title, file)
    except WorkbenchError as error:
        cause, cure = error.with_flags, "Save those rows as Parquet, or as a UTF-8 CSV with decimal points."
        if re.search("--(encoding|decimal|sheet)", cause):  # This command has none of those.
            cause = f"{cause.rpartition('. ')[0]}. {cure}"
        raise WorkbenchError(f"--check: {cause}") from None


def _tried(outline: Outline, dialect: Dialect, made_up: Rows, users: Rows | None) -> str:
    """Run the SQL, and say what was run."""
    # The user's own rows show what the table has now. Without them, it is taken to have training's columns.
    if clashes := outline.clashes(users.cells.column_names if users else outline.model.card.roles.reserved):
        raise WorkbenchError(
            f"{users.title if users else 'The training table'} has the column {listing(clashes)}, and the SQL gives "
            "one of that name too, so a query could read the wrong one. Rename it in the table to be scored, and "
            "give some rows of that table to --check." + _or_without_grades(clashes)
        )
    engine = engine_for(dialect)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "rows.csv")).write_bytes(as_csv(made_up.cells))
        require_same_results(outline, engine, made_up._replace(file=file))
    rows = f"{made_up.cells.num_rows:,} made-up rows"
    if users is not None:
        require_same_results(outline, engine, users)
        rows += f" and the {counted(users.cells.num_rows, 'row')} of {users.title}"
    ran = f"In {_ENGINES[engine]}, the SQL gave the model's results on {rows}."
    if engine != dialect.name:
        ran = (
            f"The same steps, written for {_ENGINES[engine]}, gave the model's results on {rows}. The SQL for "
            f"{dialect.name} was not run, so score the test rows with it."
        )
    return ran if users else f"{ran} No row of yours was given to check."


def _or_without_grades(clashes: list[str]) -> str:
    only_grade = {tidy(name).casefold() for name in clashes} == {"grade"}
    return " Or run the experiment again with grades = {}, which trains nothing." if only_grade else ""


def _write_pair(path: Path, export: bytes, test_rows: Path, rows: bytes) -> bool:
    """An export never stands beside another's test rows. Returns whether an earlier writing was cut short."""
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        cut_short = remove_abandoned_drafts(path) | remove_abandoned_drafts(test_rows)
        with replacing(test_rows) as rows_draft, replacing(path) as draft:
            rows_draft.write_bytes(rows)
            draft.write_bytes(export)
            test_rows.unlink(missing_ok=True)
    return cut_short

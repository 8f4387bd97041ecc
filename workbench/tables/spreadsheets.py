"""Text that goes into a file which a spreadsheet may open."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import WorkbenchError
from ..scoring.text import as_text, is_text, with_plain_text

# What a spreadsheet would run. Signed numbers and codes such as -A12 stay as typed.
_FORMULA = r"^(\s*(?:[=@]|[+-][^\n]*(?:[|!]|[[:alpha:]]\()))"


def runs_as_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell."""
    return bool(pc.match_substring_regex(text, _FORMULA).as_py())


def for_spreadsheets(batch: Any) -> Any:
    """An Arrow table with an apostrophe before each cell and header that a spreadsheet would run."""
    columns = list(map(_guarded, batch.columns, batch.column_names))
    return pa.table(columns, names=_guarded(pa.array(batch.column_names), "").to_pylist())


def _guarded(column: Any, name: str) -> Any:
    if pa.types.is_nested(column.type):
        raise WorkbenchError(f"A column of {column.type} cannot go into a text file. Write .parquet instead.")
    column = as_text(column, name) if pa.types.is_dictionary(column.type) else with_plain_text(column, name)
    return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text(column) else column

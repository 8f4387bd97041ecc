"""A workbook's sheet as a table of text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook

from ..errors import WorkbenchError, listing, suggest
from ..scoring.names import folded
from .delimited import find_header

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEAD_ROWS = 50


def read_sheet(path: Path, sheet: str | None, expected: Sequence[str]) -> Any:
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise WorkbenchError(
                f"--sheet: {path} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
            )
        rows = _rows(book, sheet or _only_table(book, path, expected))
    if not rows:
        raise WorkbenchError(f"The sheet in {path} is empty. Give a table with a header row.")
    start = find_header([[_text(cell) for cell in row] for row in rows[:_HEAD_ROWS]], expected)
    columns = [[_text(cell) for cell in column] for column in zip(*rows[start:], strict=True)]
    return pa.table(
        [pa.array(cells[1:], pa.string()) for cells in columns], names=[cells[0] for cells in columns]
    )


def _only_table(book: CalamineWorkbook, path: Path, expected: Sequence[str]) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    wanted = {folded(name) for name in expected}
    heads = {name: _rows(book, name, _HEAD_ROWS) for name in book.sheet_names}
    filled = [name for name, head in heads.items() if head] or book.sheet_names[:1]
    matching = [
        name for name in filled if any(wanted <= set(map(folded, row)) for row in heads[name])
    ] or filled
    if len(matching) > 1:
        raise WorkbenchError(
            f"{path} has several sheets with data: {listing(matching)}. Choose with --sheet."
        )
    return matching[0]


def _rows(book: CalamineWorkbook, sheet: str, most: int | None = None) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=most)


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else str(cell)

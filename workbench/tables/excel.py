"""A workbook's sheet as a table of text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from ..errors import WorkbenchError, listing, suggest
from ..scoring.names import folded
from .delimited import find_header

_HEAD_ROWS = 50


def read_sheet(path: Path, sheet: str | None, expected: Sequence[str], mark: str) -> Any:
    """Read the named sheet, or the only one that has the `expected` columns. Numbers get this decimal `mark`."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise WorkbenchError(
                    f"--sheet: {path} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
                )
            rows, header_ends = _unmerged(
                book, sheet or _only_table(book, path, expected), path.suffix.lower()
            )
    except CalamineError as error:
        raise WorkbenchError(f"Cannot read {path}: {_diagnosis(path, error)}") from None
    if not rows:
        raise WorkbenchError(f"The sheet in {path} is empty. Give a table with a header row.")
    start = find_header([[_text(cell) for cell in row] for row in rows[:_HEAD_ROWS]], expected)
    start = header_ends.get(start, start)
    columns = [[_text(cell, mark) for cell in column] for column in zip(*rows[start:], strict=True)]
    return pa.table(
        [pa.array(cells[1:], pa.string()) for cells in columns], names=[cells[0] for cells in columns]
    )


def _unmerged(book: CalamineWorkbook, name: str, suffix: str) -> tuple[list[list[Any]], dict[int, int]]:
    """The rows, with each merged cell repeated downward; and the last row of each merged range, by its first.

    Nothing is repeated sideways, as a title across the sheet would then look like a header.
    """
    sheet = book.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
    rows, ends = sheet.to_python(), {}
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in (sheet.merged_cell_ranges if suffix != ".ods" else None) or ():
        if rows and first >= top and 0 <= column - left < len(rows[0]):
            ends[first - top] = min(last - top, len(rows) - 1)
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows, ends


def _diagnosis(path: Path, error: CalamineError) -> str:
    with path.open("rb") as file:
        start = file.read(512)
    if start[:1] == b"\x09" and b"\0" in start:
        return "it is from Excel 4 or earlier. Save it as .xlsx or CSV."
    if b"\0" not in start:
        return "it is text or a web page under a workbook's name. Rename it to .csv, or save it as .xlsx."
    return f"{str(error).splitlines()[0][:200].rstrip('.')}. Check that it is a whole workbook without a password."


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


def _rows(book: CalamineWorkbook, sheet: str, most: int) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=most)


def _text(cell: object, mark: str = ".") -> str:
    if not isinstance(cell, float):
        return str(cell)
    return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else str(cell).replace(".", mark)

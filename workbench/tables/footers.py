"""Totals and notes under a table."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..scoring.cells import is_text

MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(
    r"\W*(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|somme|totale?|average|mean|count|合计|总计|合計|итого)\b",
    re.IGNORECASE,
)
_PHRASE = re.compile(
    r"[^\W\d]{2}.*[ :]|[ :].*[^\W\d]{2}|^\W*(?:end|eof|trailer|confidential|-{3,})\W*$", re.IGNORECASE
)


def is_footer_text(cell: str) -> bool:
    """Whether a line that starts with this cell reads as a total or a note, and not as a row that was cut short."""
    return bool(_TOTAL.match(cell) or _PHRASE.search(cell.strip()))


def without_footer(batches: Iterable[Any], leave_out: Callable[[str], None]) -> Iterator[Any]:
    """The batches without the totals and notes that end the table. `leave_out` gets each of those as text."""
    waiting = None
    for batch in batches:
        if waiting is not None and batch.num_rows > 2 * MOST_FOOTER_ROWS:
            yield waiting
            waiting = None
        waiting = batch if waiting is None else pa.concat_tables([waiting, batch])
    if waiting is None:
        return
    end = waiting.num_rows
    while end > max(1, waiting.num_rows - MOST_FOOTER_ROWS) and _is_footer(waiting, end - 1):
        end -= 1
    for row in range(end, waiting.num_rows):
        leave_out(", ".join(cell for _, cell in _filled(waiting, row)))
    yield waiting.slice(0, end)


def _is_footer(table: Any, row: int) -> bool:
    cells = _filled(table, row)
    at, first = next(cells, (0, ""))
    above = table.column(at).slice(0, max(1, row - MOST_FOOTER_ROWS))
    if not is_text(above):
        return False
    if _TOTAL.match(first) and len(first.split()) <= 2:
        # A label such as "Average" that the column holds elsewhere is data, and so is a name among names.
        return not _matches(above, f"(?i)^{re.escape(first)}$") and (
            _TOTAL.fullmatch(first.rstrip(" :")) is not None or not _matches(above, r"\pL \pL")
        )
    alone = at == 0 and table.num_columns > 2 and next(cells, None) is None
    return alone and is_footer_text(first) and not _matches(above, r"\pL \pL")


def _filled(table: Any, row: int) -> Iterator[tuple[int, str]]:
    for at in range(table.num_columns):
        cell = table.column(at)[row]
        if cell.is_valid and (text := str(cell).strip()):
            yield at, text


def _matches(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())

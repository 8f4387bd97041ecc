"""Totals and notes under a table. Only a line that cannot be a loan is one."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pyarrow as pa

from ..errors import WorkbenchError, counted
from ..scoring.text import any_match, is_text

MOST_FOOTER_ROWS = 20
_TOTAL = re.compile(
    r"\W*(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|somme|totale?|average|mean|count|合计|总计|合計|итого)\W*",
    re.IGNORECASE,
)
# Words with a space or a colon among them, or an end marker.
_PHRASE = re.compile(
    r"[^\W\d]{2}.*[ :]|[ :].*[^\W\d]{2}|^\W*(?:end|eof|trailer|confidential|-{3,})\W*$", re.IGNORECASE
)


class Footer:
    """Takes the footer off one table.

    Attributes:
        short_lines: for the reader to fill with the file's last lines, if they have fewer cells than the header.
        lines: how many lines were left out.
    """

    def __init__(self, labels: Collection[str], title: str) -> None:
        self._labels, self._title = labels, title
        self.short_lines: list[list[str]] = []
        self.lines = 0

    def removed_from(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The batches, without the totals and notes that end the last."""
        last = None
        for batch in batches:
            if last is not None and batch.num_rows > 2 * MOST_FOOTER_ROWS:
                yield last
                last = None
            last = batch if last is None else pa.concat_tables([last, batch])
        if last is None:
            return
        end = last.num_rows
        while end > max(1, last.num_rows - MOST_FOOTER_ROWS):
            cells = [str(column[end - 1]) if column[end - 1].is_valid else "" for column in last.columns]
            if not self._cannot_be_a_loan(cells, last.slice(0, max(1, end - 1 - MOST_FOOTER_ROWS))):
                break
            end -= 1
        for cells in self.short_lines:
            if not self._cannot_be_a_loan(cells, last.slice(0, end)):
                raise WorkbenchError(
                    f"{self._title} is cut short: at its end, a row has {counted(len(cells), 'cell')} and the header "
                    f"has {last.num_columns}. Copy the file again, or remove that row."
                )
        self.lines = last.num_rows - end + len(self.short_lines)
        yield last.slice(0, end)

    def _cannot_be_a_loan(self, cells: list[str], above: Any) -> bool:
        """Whether a line starts with a total's word or a phrase, and is unlike the rows `above` in more than that."""
        filled = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip()}
        at, first = next(iter(filled.items()), (0, ""))
        is_total = bool(_TOTAL.fullmatch(first))
        if not (is_total or _PHRASE.search(first)) or first.casefold() in self._labels:
            return False
        column = above.column(at)
        but_for_digits = re.sub(r"\d+", r"\\d+", re.escape(first))  # As one identifier is like another.
        if not is_text(column) or any_match(column, rf"(?i)^\s*{but_for_digits}\s*$"):
            return False
        if is_total:
            among_numbers = any_match(column, r"\d") and not any_match(column, r"^\D*\pL\D*$")
            return among_numbers or len(filled) <= above.num_columns / 2 or _lacks_every_label(filled, above)
        # Among names, a phrase may be one more name.
        return at == 0 and len(filled) < above.num_columns / 2 and not any_match(column, r"\pL \pL")


def _lacks_every_label(filled: Collection[int], above: Any) -> bool:
    """Whether a line is blank in all the columns of words after its first cell, as a row of sums is."""
    words = [
        at
        for at, column in enumerate(above.slice(0, 100).columns)
        if at != min(filled) and is_text(column) and any_match(column, r"\pL")
    ]
    return bool(words) and set(words).isdisjoint(filled)

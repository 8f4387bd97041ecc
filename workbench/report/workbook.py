"""A document's tables and sentences as an Excel workbook: numbers as numbers, and text as text, never as a formula."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import xlsxwriter

from .blocks import Aside, Code, Flags, Heading, Lead, Point, Section, Table
from .cells import Number, Row, Span

_WIDEST, _NARROWEST, _LETTERS_IN_A_LINE = 44, 11, 110


def write_workbook(sections: Sequence[Section], title: str) -> bytes:
    """Sections that name the same sheet share it. Tables follow one another, each under its caption."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        for name in dict.fromkeys(section.sheet for section in sections):
            blocks = [block for section in sections if section.sheet == name for block in section.blocks]
            if any(isinstance(block, Table) for block in blocks):
                _fill(book.add_worksheet(name), style, title if name == sections[0].sheet else name, blocks)
    return buffer.getvalue()


def _fill(sheet: Any, style: Any, title: str, blocks: Sequence[Any]) -> None:
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.write_string(0, 0, title, style(bold=True, font_size=13))
    line, widths = 2, dict[int, int]()
    for block in blocks:
        for sentence in _sentences(block):
            sheet.merge_range(line, 0, line, 8, "", style())
            sheet.write_string(
                line, 0, sentence, style(text_wrap=True, valign="top", bold=isinstance(block, Lead | Heading))
            )
            sheet.set_row(line, 15 * (1 + len(sentence) // _LETTERS_IN_A_LINE))
            line += 1
        if not isinstance(block, Table):
            continue
        intervals = {name for row in block.rows for name, cell in row.items() if isinstance(cell, Span)}
        rows = [dict(_split(row, intervals)) for row in block.rows]
        sheet.write_string(line, 0, block.caption, style(bold=True))
        line += 1
        sheet.set_row(line, 32)
        for column, name in enumerate(rows[0]):
            numeric = any(isinstance(row[name], Number) for row in rows)
            # The indent parts text from a number on its left.
            side = {"align": "right"} if numeric else {"align": "left", "indent": min(column, 1)}
            sheet.write_string(
                line, column, name, style(bold=True, bottom=1, text_wrap=True, bg_color="#EEEEEE", **side)
            )
            for offset, cell in enumerate((row[name] for row in rows), 1):
                if isinstance(cell, Number):
                    sheet.write_number(line + offset, column, cell.value, style(num_format=cell.excel))
                else:
                    sheet.write_string(line + offset, column, cell, style(text_wrap=True, **side))
                widths[column] = max(widths.get(column, 0), len(str(cell)), _heading_width(name))
        for offset, row in enumerate(rows, 1):  # Not every spreadsheet fits a row to its wrapped text.
            if (lines := max(len(textwrap.wrap(str(cell), _WIDEST - 4)) for cell in row.values())) > 1:
                sheet.set_row(line + offset, 15 * lines)
        line += len(rows) + 2
    for column, width in widths.items():
        sheet.set_column(column, column, min(_WIDEST, max(_NARROWEST, width + 2)))


def _sentences(block: Any) -> list[str]:
    if isinstance(block, Code):
        return block.text.splitlines()
    if isinstance(block, Flags):
        return [f"Red flag. {message}" for message in block.messages]
    if isinstance(block, str | Point):
        return [str(block)]
    return [block.text] if isinstance(block, Lead | Aside | Heading) else []


def _heading_width(name: str) -> int:
    """The fewest letters to a line that fit it on two, with no word broken."""
    spaces = [at for at, letter in enumerate(name) if letter == " "]
    return 1 + min((max(at, len(name) - at - 1) for at in spaces), default=len(name))


def _split(row: Row, intervals: set[str]) -> Iterator[tuple[str, str | Number]]:
    """The row's cells, with an interval as three."""
    for name, cell in row.items():
        if isinstance(cell, Span):
            yield from zip((name, f"{name}, low", f"{name}, high"), cell, strict=True)
        elif name not in intervals:
            yield name, cell if isinstance(cell, Number) else str(cell)
        else:
            yield from (
                (name, cell if isinstance(cell, Number) else str(cell)),
                (f"{name}, low", ""),
                (f"{name}, high", ""),
            )

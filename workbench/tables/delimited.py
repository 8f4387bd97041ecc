"""CSV and TSV files, streamed as text."""

import codecs
import csv
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import WorkbenchError, counted, listing
from ..scoring.names import folded
from .footers import MOST_FOOTER_ROWS

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DELIMITERS = "\t;|,"
_HEAD_LINES, _HEAD_LETTERS, _TITLE_ROWS = 200, 300_000, 20
_BLOCK_BYTES, _LARGEST_BLOCK = 4 << 20, 1 << 30


class Layout(NamedTuple):
    """How a text file is laid out, as its first lines show."""

    delimiter: str
    header: list[str]
    lines_before_data: int
    bytes_per_row: float


def _naming_most(rows: Sequence[Sequence[str]], wanted: set[str]) -> tuple[int, int]:
    """The position of the first row that holds most of these folded names, and how many it holds."""
    best, most = 0, 0
    for at, row in enumerate(rows):
        if most == len(wanted):
            break
        if (count := len(wanted.intersection(map(folded, row)))) > most:
            best, most = at, count
    return best, most


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> int:
    """The row that names most of the expected columns, else the first that is more than half filled."""
    wanted = set(map(folded, expected))
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled))
    wide = [index for index, cells in enumerate(filled) if 2 * len(cells) > widest] or [0]
    at, named = _naming_most([filled[index] for index in wide], wanted)
    best = wide[at]
    if expected and not named:
        _explain_absent_header(filled[best], wanted)
    return best


def _explain_absent_header(row: Sequence[str], wanted: set[str]) -> None:
    """Two common reasons why no row names a column. Any other gets the message about that column."""
    if len(row) == 1 and _naming_most([row[0].split()], wanted)[1]:
        raise WorkbenchError(
            "The columns are separated by spaces. Save the file with commas or tabs between them."
        )
    if sum(bool(re.fullmatch(r"-?[\d.,]+", cell.strip())) for cell in row) > len(row) / 3:
        raise WorkbenchError(
            "The first row holds numbers, so the table has no header. Add a row of column names."
        )


def read_layout(path: Path, encoding: str, expected: Sequence[str]) -> Layout:
    """Find the delimiter and the header. `expected` names columns that should be there."""
    lines: list[str] = []
    try:
        with io.TextIOWrapper(_open(path), encoding, newline="") as stream:
            while len(lines) < _HEAD_LINES and (line := stream.readline()):
                lines.append(line)
                if len(lines) > _TITLE_ROWS and sum(map(len, lines)) > _HEAD_LETTERS:
                    break
    except UnicodeError:
        raise _wrong_encoding(path, encoding) from None
    except LookupError:
        raise WorkbenchError(f"--encoding: {encoding!r} is unknown. Try cp1252, gb18030 or utf-16.") from None
    if with_nul := next((number for number, line in enumerate(lines, 1) if "\0" in line), None):
        if with_nul <= 2 and lines[with_nul - 1].count("\0") * 3 > len(lines[with_nul - 1]):  # As in UTF-16.
            raise _wrong_encoding(path, encoding)
        raise WorkbenchError(
            f"{path}: line {with_nul} holds a NUL character. Remove the NULs, or name the right --encoding."
        )
    if not any(line.strip() for line in lines):
        raise WorkbenchError(f"{path} is empty. Give a table with a header row.")
    lines[0] = lines[0].removeprefix("\ufeff")
    if any(line.lower().startswith("@relation") for line in lines):
        raise WorkbenchError(f"{path} is in Weka's ARFF format. Save it as CSV, with a header row.")
    wanted = set(map(folded, expected))

    def split(delimiter: str) -> list[tuple[list[str], int]]:
        reader = csv.reader(lines, delimiter=delimiter)
        limit = csv.field_size_limit(_LARGEST_BLOCK)  # Under a wrong delimiter, a whole line is one field.
        try:
            return [(row, reader.line_num) for row in reader]
        finally:
            csv.field_size_limit(limit)

    def agreement(delimiter: str) -> tuple[int, int]:
        """How many expected names one row shows, and how many rows share a width."""
        rows = [row for row, _ in split(delimiter) if len(row) > 1]
        _, named = _naming_most(rows[:_TITLE_ROWS], wanted)
        return named, max(Counter(map(len, rows)).values(), default=0)

    delimiter = max(_DELIMITERS, key=agreement)
    rows = split(delimiter)
    header, end = rows[find_header([row for row, _ in rows], expected)]
    return Layout(delimiter, header, end, sum(len(line.encode()) for line in lines) / len(lines))


def read_batches(path: Path, encoding: str, layout: Layout, short: list[list[str]]) -> Iterator[Any]:
    """Tables of text, a few megabytes each. `short` gets the last lines, if they have fewer cells than the header."""
    block, done = max(_BLOCK_BYTES, int(500 * layout.bytes_per_row)), 0
    while True:
        skipped: list[Any] = []
        seen = 0
        try:
            for batch in _parse(path, encoding, layout, block, skipped):
                seen += batch.num_rows
                if seen > done:
                    yield batch.slice(batch.num_rows - (seen - done))
                    done = seen
            break
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error) or block >= _LARGEST_BLOCK:
                raise
            block = min(8 * block, _LARGEST_BLOCK)  # A line is longer than a block.
    short += csv.reader((row.text for row in skipped), delimiter=layout.delimiter)


def _parse(path: Path, encoding: str, layout: Layout, block: int, short: list[Any]) -> Iterator[Any]:
    ragged: list[Any] = []
    blanks: list[int] = []

    def judge(row: Any) -> str:
        if not row.text.strip(" \t\r\n\x1a" + layout.delimiter):
            blanks.append(row.number)
        elif row.actual_columns < row.expected_columns and len(short) < MOST_FOOTER_ROWS:
            short.append(row)
        else:
            ragged.append(row)
        return "error" if ragged else "skip"

    slots = [str(position) for position in range(len(layout.header))]
    codec = "utf8" if codecs.lookup(encoding).name.startswith("utf-8") else encoding
    rows = 0
    try:
        with _open(path) as stream:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=slots,
                    skip_rows=layout.lines_before_data,
                    encoding=codec,
                    block_size=block,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
            )
            for batch in reader:
                _require_closed_quotes(batch, path, layout.delimiter)
                rows += batch.num_rows
                yield pa.table(batch.columns, names=layout.header)
    except (pa.ArrowInvalid, UnicodeError) as error:
        if not ragged and (isinstance(error, UnicodeError) or "UTF8" in str(error)):
            raise _wrong_encoding(path, encoding) from None
        if not ragged and "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise  # Those two mean that there is only a header.
    if short and not ragged:  # A short line is a footer only if at most one whole row, of totals, follows it.
        before = short[0].number - 1 - layout.lines_before_data - sum(at < short[0].number for at in blanks)
        if rows - before > 1:
            ragged = short
    if ragged:
        first = min(short + ragged, key=lambda row: row.number)
        raise WorkbenchError(
            f"{path}: a row has {counted(first.actual_columns, 'cell')} and the header has {len(slots)}. It starts "
            f"{first.text[:40]!r}. Remove that row, or quote the cells that contain {layout.delimiter!r}."
        )


def _require_closed_quotes(batch: Any, path: Path, delimiter: str) -> None:
    """A lone quote swallows the rows after it. The cell then holds the end of a row and the start of the next."""
    last = batch.num_columns - 1
    for position, column in enumerate(batch.columns):
        if (letters := column.buffers()[2]) is None or b"\n" not in letters.to_pybytes():
            continue
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            lines = [line for line in cell.split("\n") if line.strip()][:2]
            counts = [line.count(delimiter) for line in lines]
            # The first line could finish this row. The second could be a whole row, or one up to this column.
            if len(lines) < 2 or counts[0] < last - position or counts[1] not in (position, last):
                continue
            # An address may have as many commas, but does not start as the rows do.
            spaced = pc.any(pc.match_substring(pc.utf8_trim_whitespace(batch.column(0)), " ")).as_py()
            if spaced or " " not in lines[1].partition(delimiter)[0].strip():
                raise WorkbenchError(
                    f"{path}: the quote before {lines[0][:40]!r} is not closed, and takes in the rows after it. "
                    "Close or remove it."
                )


def _open(path: Path) -> Any:
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    if path.suffix.lower() != ".zip":
        return pa.input_stream(str(path), COMPRESSION.get(path.suffix.lower()))
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise WorkbenchError(
                f"{path} holds {len(members)} files ({listing(members)}). Zip just the table."
            )
        try:
            return archive.open(members[0])
        except RuntimeError:
            raise WorkbenchError(
                f"{path} has a password or an unusual compression. Unzip it, and give the table itself."
            ) from None


def _wrong_encoding(path: Path, encoding: str) -> WorkbenchError:
    return WorkbenchError(
        f"{path} is not {encoding.upper()} text. Name its encoding with --encoding "
        "(such as cp1252, gb18030 or utf-16), or save it as UTF-8."
    )
